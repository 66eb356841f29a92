"""Compaction: of the records that share a key, only the latest is kept.

A pass first reads the log to decide each record's fate, then rewrites the segments without those
that go. Offsets never change; they only gain gaps. A tombstone goes `delete.retention.ms` after
every replica has dropped the values that it deletes (`replication/tombstones.py`).

An aborted transaction's records supersede nothing, and go at the first pass. A marker goes in
steps, each durable before the next: its transaction's last batch, then its entry among the log's
aborts, and `delete.retention.ms` later the marker itself. In any other order, readers would take
aborted records for committed ones, or the reverse.

This is Python work for every record. A thread would slow the loop more, so it runs on the loop and
gives way after each small slice. While it is keeping up, and records are being written, it also
rests then: every replica compacts at about the same time, and they may be sharing their cores.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass

from kafkalite.broker.log.aborted_transactions import AbortedTransaction
from kafkalite.broker.log.key_map import KeyMap, Scratch, identity
from kafkalite.broker.log.log import Log
from kafkalite.broker.log.offset_gaps import placeholder
from kafkalite.broker.log.rewriting import MAX_TIME_MS, expand, keys_in, rewrite, without_records
from kafkalite.broker.log.segment import Batch, DamagedSegment, Segment
from kafkalite.broker.log.slices import BYTES_PER_WORK, Slices
from kafkalite.broker.log.swap import CLEANED_SUFFIX, swap_in
from kafkalite.protocol.batch import BatchHeader, read_header
from kafkalite.protocol.parts import Buffer
from kafkalite.system.chunks import chunks

_SCRATCH_FILE = f"{0:020d}.keys{CLEANED_SUFFIX}"  # a name that Kafka too would clear away
_WORK_PER_BATCH = 8
_MAX_MERGED_SEGMENTS = 32  # they are deleted in one step

_DROP, _VALUE, _TOMBSTONE = range(3)  # a record's fate: only the first is false


@dataclass(frozen=True, slots=True)
class CompactionPolicy:
    min_lag_ms: int
    max_lag_ms: int
    min_dirty_ratio: float
    delete_retention_ms: int
    buffer_bytes: int
    min_cleaned_offset: float = math.inf  # every replica has been compacted up to here
    has_lagging_replica: bool = False  # which may hold a transaction's records, but not its marker
    hurry_at: float = -math.inf  # by trio's clock: from then on, no rests

    def is_cleaned_everywhere(self, offset: int) -> bool:
        """Whether no replica needs a tombstone or marker at this offset."""
        return offset < self.min_cleaned_offset and not self.has_lagging_replica


class _LogChanged(Exception):
    """The log was truncated, trimmed or deleted during the pass, which is simply dropped."""


def cleanable_end(log: Log, policy: CompactionPolicy) -> int | None:
    """The offset up to which the log should be compacted now, if it should be."""
    now_ms, compaction = log.storage.now_ms(), log.compaction

    def is_overdue(segment: Segment) -> bool:
        return bool(segment.size) and now_ms - segment.oldest_time_ms() > policy.max_lag_ms

    active, wanted = log.segments[-1], log.cleaning_wanted_to
    if is_overdue(active) or active.base_offset < wanted <= log.stable_offset:
        log.roll()
    clean_bytes, clean_end, dirty, dirty_end = 0, 0, [], 0
    for segment, following in zip(log.segments, log.segments[1:], strict=False):
        if following.base_offset <= compaction.cleaned_offset:
            clean_bytes, clean_end = clean_bytes + segment.size, following.base_offset
        elif following.base_offset > log.stable_offset:
            break  # a record that may yet be truncated or aborted must not supersede another
        elif policy.min_lag_ms and now_ms - segment.newest_time_ms() < policy.min_lag_ms:
            break
        else:
            dirty.append(segment)
            dirty_end = following.base_offset
    dirty_bytes = sum(segment.size for segment in dirty)
    if dirty and (
        dirty_bytes >= policy.min_dirty_ratio * (clean_bytes + dirty_bytes)
        or is_overdue(dirty[0])
        or compaction.cleaned_offset < wanted <= dirty_end
    ):
        return dirty_end
    # Not the dirty part too, whose tombstones would call for yet another pass, and so on.
    due_ms, waiting = compaction.tombstones_due_ms, compaction.waiting_offset
    if clean_end and (
        (due_ms is not None and due_ms <= now_ms)
        or (waiting is not None and policy.is_cleaned_everywhere(waiting))
    ):
        return clean_end
    return None


async def compact(log: Log, policy: CompactionPolicy, end_offset: int) -> None:
    """One pass. The log must just have been checkpointed, so that recovery never replays it."""
    try:
        await _Pass(log, policy).run(end_offset)
    except _LogChanged:
        return
    except DamagedSegment as error:
        log.note_damage(error)


class _Pass:
    def __init__(self, log: Log, policy: CompactionPolicy) -> None:
        self._log = log
        self._policy = policy
        self._generation = log.generation
        self._now_ms = log.storage.now_ms()
        self._slices = Slices(policy.hurry_at, self._check_generation, lambda: log.storage.appends)
        self._fates = bytearray()  # of every record, in order
        self._first_numbers: dict[Segment, int] = {}  # where each segment's begin among those
        self._aborts: defaultdict[int, list[AbortedTransaction]] = defaultdict(list)  # by producer
        self._in_transaction: set[int] = set()  # producers with a batch since their last marker
        self._spent_aborts: set[int] = set()  # by their markers' offsets
        self._due_ms: int | None = None
        self._waiting_offset: int | None = None

    async def run(self, end_offset: int) -> None:
        log = self._log
        segments = [s for s in log.segments if s.base_offset < end_offset]
        for abort in log.producers.aborts.before(log.end_offset):
            self._aborts[abort.producer_id].append(abort)
            await self._slices.spend(1)
        await self._decide_fates(segments, has_dirty=log.compaction.cleaned_offset < end_offset)
        # Neighbours that earlier passes have shrunk are merged.
        max_bytes = log.config.segment_bytes
        for group in chunks(segments, lambda s: s.size, max_bytes, _MAX_MERGED_SEGMENTS):
            if group := [segment for segment in group if self._is_retained(segment)]:
                await self._rewrite(group)
        log.producers.aborts.forget(self._spent_aborts)
        compaction = log.compaction
        compaction.cleaned_offset = max(compaction.cleaned_offset, end_offset)
        compaction.tombstones_due_ms, compaction.waiting_offset = self._due_ms, self._waiting_offset

    # Reading

    async def _decide_fates(self, segments: list[Segment], *, has_dirty: bool) -> None:
        log = self._log
        scratch = Scratch(log.storage.disk, f"{log.directory}/{_SCRATCH_FILE}")
        keys = KeyMap(self._supersede, self._policy.buffer_bytes, scratch, self._slices)
        try:
            for segment in filter(self._is_retained, segments):
                self._first_numbers[segment] = len(self._fates)
                async with aclosing(self._batches([segment])) as batches:
                    async for header, batch in batches:
                        await self._decide_batch(header, batch, keys if has_dirty else None)
            await keys.finish()
        finally:
            if not log.is_closed:
                with suppress(OSError):  # the next start removes it
                    scratch.remove()

    async def _decide_batch(self, header: BatchHeader, batch: Buffer, keys: KeyMap | None) -> None:
        fates = self._fates
        if header.is_control or self._is_aborted(header):
            fates += bytes([_VALUE if header.is_control else _DROP]) * header.record_count
            return
        data = await expand(header, batch, self._slices)
        for step, nulls, work in keys_in(data, header.record_count):
            first = len(fates)
            fates += bytes([_VALUE]) * len(step)
            for number in nulls:
                fates[first + number] = _TOMBSTONE
            entries = [(identity(k), n) for n, k in enumerate(step, first) if k is not None]
            if len(entries) < len(step):
                for number, key in enumerate(step, first):
                    if key is None:
                        fates[number] = _DROP
            if keys:
                await keys.add(entries)
            await self._slices.spend(work)

    def _supersede(self, number: int) -> None:
        self._fates[number] = _DROP

    def _is_aborted(self, header: BatchHeader) -> bool:
        """Whether the batch is a record or the marker of a transaction that is listed as such."""
        aborts = self._aborts.get(header.producer_id, []) if header.is_transactional else []
        found = bisect_left(aborts, header.base_offset, key=lambda abort: abort.marker_offset)
        return found < len(aborts) and aborts[found].first_offset <= header.last_offset

    # Rewriting

    async def _rewrite(self, group: list[Segment]) -> None:
        log, disk = self._log, self._log.storage.disk
        for segment in group:
            end_offset = segment.index.next_offset
            log.check_joins_next(segment, end_offset)
        number = self._first_numbers[group[0]]
        cleaned = Segment.create(disk, log.directory, group[0].base_offset, CLEANED_SUFFIX)
        try:
            async with aclosing(self._batches(group)) as batches:
                async for header, batch in batches:
                    fates = self._fates[number : number + header.record_count]
                    number += header.record_count
                    kept = await self._clean(header, batch, fates)
                    # From an empty batch, a new replica learns where a segment or epoch ends.
                    if not kept and (
                        header.next_offset == end_offset
                        or log.epochs.at(header.base_offset - 1) != header.leader_epoch
                    ):
                        offsets = range(header.base_offset, header.next_offset)
                        kept = placeholder(offsets, header.leader_epoch, header.max_timestamp)
                    if kept:
                        cleaned.append([(read_header(kept), kept)])
            await disk.sync(cleaned.path)
            self._check_current(group[0])
            swap_in(disk, cleaned, group, end_offset)
        except (_LogChanged, OSError):
            if not log.is_closed:
                disk.remove(cleaned.path)
            raise
        log.replace_segments(group, cleaned)

    async def _clean(self, header: BatchHeader, batch: Buffer, fates: bytearray) -> Buffer | None:
        if header.is_control:
            return await self._clean_marker(header, batch, fates)
        if header.is_transactional:
            self._in_transaction.add(header.producer_id)
        if self._has_expired(header):
            fates = fates.replace(bytes([_TOMBSTONE]), bytes([_DROP]))
        if not any(fate in fates for fate in (_VALUE, _TOMBSTONE)):
            # A new replica needs the producer's sequence.
            return without_records(header) if self._log.producers.wrote_last(header) else None
        horizon = self._keep_until(header) if _TOMBSTONE in fates else None
        if _DROP not in fates and header.has_delete_horizon == (horizon is not None):
            return batch
        return await rewrite(header, batch, fates, horizon, self._slices)

    async def _clean_marker(
        self, header: BatchHeader, batch: Buffer, fates: bytearray
    ) -> Buffer | None:
        if header.producer_id in self._in_transaction:
            self._in_transaction.remove(header.producer_id)
            return batch
        if is_listed := self._is_aborted(header):
            self._spent_aborts.add(header.base_offset)
        if self._log.producers.wrote_last(header):
            return batch
        if self._has_expired(header) and not is_listed:
            return None
        if (horizon := self._keep_until(header)) is None or header.has_delete_horizon:
            return batch
        return await rewrite(header, batch, fates, horizon, self._slices)

    def _has_expired(self, header: BatchHeader) -> bool:
        return (
            header.has_delete_horizon
            and header.base_timestamp <= self._now_ms
            and self._policy.is_cleaned_everywhere(header.last_offset)
        )

    def _keep_until(self, header: BatchHeader) -> int | None:
        """The delete horizon for a tombstone or marker that stays. It also plans the next pass.

        It is stamped once, when no replica needs it, and goes when readers too have had time to see
        it (KIP-534). File times would be reset by every rewrite, and by a new replica.
        """
        horizon = header.base_timestamp if header.has_delete_horizon else None
        if not self._policy.is_cleaned_everywhere(header.last_offset):
            if self._waiting_offset is None:
                self._waiting_offset = header.last_offset
            return horizon
        if horizon is None:
            horizon = min(self._now_ms + self._policy.delete_retention_ms, MAX_TIME_MS)
        self._due_ms = horizon if self._due_ms is None else min(self._due_ms, horizon)
        return horizon

    # Keeping in step with the log

    async def _batches(self, segments: list[Segment]) -> AsyncGenerator[Batch, None]:
        for segment in segments:
            await self._slices.spend(_WORK_PER_BATCH)
            self._check_current(segment)
            for header, batch in segment.batches(0):
                yield header, batch
                await self._slices.spend(_WORK_PER_BATCH + header.size // BYTES_PER_WORK)
                self._check_current(segment)

    def _is_retained(self, segment: Segment) -> bool:
        return segment.base_offset >= self._log.segments[0].base_offset

    def _check_generation(self) -> None:
        if self._log.generation != self._generation:
            raise _LogChanged

    def _check_current(self, segment: Segment) -> None:
        self._check_generation()
        if not self._is_retained(segment):
            raise _LogChanged
