"""One log, with producers that write transactions to it."""

from collections import Counter

from kafkalite.broker.log.cleaner import CompactionPolicy, cleanable_end, compact
from kafkalite.protocol.batch import split_batches
from kafkalite.protocol.markers import Marker, build_marker, read_marker
from kafkalite.protocol.records import read_records
from tests.support.logs import Bench, append_as_leader

RETENTION_MS = 500


class Ledger(Bench):
    def __init__(self, **options):
        super().__init__(**options)
        self.sequences = Counter()

    def send(self, producer, *values):
        sequence = self.sequences[producer]
        self.sequences[producer] += len(values)
        ids = {"producer_id": producer, "producer_epoch": 0, "base_sequence": sequence}
        return self.append(*values, is_transactional=True, **ids)

    def end(self, producer, commit, epoch=0, coordinator_epoch=0):
        batch = build_marker(Marker(producer, epoch, commit, coordinator_epoch), self.now_ms)
        return append_as_leader(self.log, memoryview(batch), 0)

    def read_committed(self, offset=0, max_bytes=300):
        """What a consumer makes of its fetches."""
        log, found = self.log, []
        while offset < log.stable_offset:
            parts = log.read(offset, log.stable_offset, max_bytes)
            listed, skipping = log.aborts_in(offset, parts[-1]), set()
            for header, batch in split_batches(b"".join(parts)):
                skipping |= {a.producer_id for a in listed if a.first_offset <= header.last_offset}
                listed = [a for a in listed if a.first_offset > header.last_offset]
                if header.is_control:
                    if not read_marker(batch).is_commit:
                        skipping.discard(header.producer_id)
                elif not (header.is_transactional and header.producer_id in skipping):
                    found += [(r.key, r.value) for r in read_records(batch)]
                offset = header.next_offset
        return found

    def markers(self):
        return [header.base_offset for header, _ in self.log.batches(0) if header.is_control]

    async def clean(self, **options):
        """One pass, whether or not it is due."""
        log = self.log
        log.roll()
        log.advance_high_watermark(log.end_offset)
        policy = CompactionPolicy(0, 2**62, 0, RETENTION_MS, 10**7, **options)
        log.compaction.tombstones_due_ms = 0
        if (end := cleanable_end(log, policy)) is not None:
            assert await self.flusher.rewrite_checkpoint(log)
            await compact(log, policy, end)
