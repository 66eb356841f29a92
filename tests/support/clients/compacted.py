"""A topic with all that compaction can leave behind for a reader to stumble over."""

import contextlib

from kafkalite.client import blocking
from tests.support.wait import wait_until

_SETTINGS = {
    "cleanup.policy": "compact",
    "segment.bytes": 4000,
    "min.cleanable.dirty.ratio": 0,
    "max.compaction.lag.ms": 200,
    "delete.retention.ms": 0,
}
_LONG_MS = 10**9


class _Abort(Exception):
    pass


class CompactedTopic:
    """Partition 0 has many segments, some with nothing left, runs of empty batches, and markers
    with and without their records. Its end is not compacted, so it has aborted batches too.
    Partition 1 ends in an empty batch, where a tombstone was.
    """

    def __init__(self, servers, witness, name):
        self._servers, self._witness, self._name = servers, witness, name
        self._table = {}
        self._uncompacted = []

    def fill(self):
        admin, name = self._witness.admin, self._name
        admin.alter_configs("topic", name, _SETTINGS)
        with blocking.Producer(self._servers, transactional_id=name, linger=0) as transactional:
            for number in range(12):
                for _ in range(3):  # each producer's last batch stays, even if empty
                    with blocking.Producer(self._servers, linger=0) as producer:
                        self._note(self._send(producer, 0, "hot"))
                if number % 4 == 0:
                    self._note(self._transact(transactional, f"kept{number}", commit=True))
                self._note(self._transact(transactional, "hot", commit=True))
                self._transact(transactional, "kept0", commit=False)
            with blocking.Producer(self._servers, linger=0) as producer:
                for key in "first", "second":
                    self._note(self._send(producer, 1, key))
                self._send(producer, 1, "deleted")
                producer.send(name, None, key=b"deleted", partition=1).wait()
            wait_until(self._is_compacted, "the cleaner", 120)
            lags = {"min.compaction.lag.ms": _LONG_MS, "max.compaction.lag.ms": _LONG_MS}
            admin.alter_configs("topic", name, lags)
            wait_until(
                lambda: self._witness.setting(name, "min.compaction.lag.ms") == str(_LONG_MS),
                "the cleaner to be held back",
            )
            self._uncompacted.append(self._transact(transactional, "aborted", commit=False))
            self._note(self._transact(transactional, "late", commit=True))

    def add_a_record_to_each_partition(self):
        with blocking.Producer(self._servers, linger=0) as producer:
            for partition in 0, 1:
                self._note(self._send(producer, partition, "last"))

    def records(self, *, with_aborted=False):
        return sorted([*self._table.values(), *(self._uncompacted if with_aborted else ())])

    def _send(self, producer, partition, key):
        value = "v" * 900
        sent = producer.send(self._name, value.encode(), key=key.encode(), partition=partition)
        return partition, sent.wait().offset, key, value

    def _transact(self, producer, key, *, commit):
        with contextlib.suppress(_Abort), producer.transaction():
            record = self._send(producer, 0, key)
            if not commit:
                raise _Abort
        return record

    def _note(self, record):
        self._table[record[0], record[2]] = record

    def _is_compacted(self):
        stored = [
            (partition, record.offset)
            for partition in (0, 1)
            for _, records in self._witness.batches(self._name, partition)
            for record in records
        ]
        return stored == [record[:2] for record in self.records()]
