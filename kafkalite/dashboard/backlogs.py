"""Counts the records that a group has left, where the broker cannot say which offsets hold one.

Apache Kafka gives only a log's ends. Its last offsets may be markers and aborted records, behind
which a group that has read everything would seem to wait for ever.
"""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import trio

from kafkalite.client import Consumer, KafkaError, TopicPartition

FETCH_BYTES = 64 * 1024

_MAX_RECORDS = 200  # A group with more left is behind in any case.
_MAX_BYTES = 1024 * 1024
_TIMEOUT = 3.0
_MAX_COUNTS_AT_A_TIME = 50
_RECOUNT_AFTER = 60.0  # since compaction changes a count, and a failure may pass


class Backlog(NamedTuple):
    partition: TopicPartition
    topic_id: bytes
    start: int
    end: int


class Backlogs:
    def __init__(self, new_consumer: Callable[[], Consumer[bytes, bytes]]) -> None:
        self._new_consumer = new_consumer
        self._counts: dict[Backlog, int | None] = {}
        self._due_at: dict[Backlog, float] = {}

    def count(self, backlog: Backlog) -> int | None:
        return self._counts.get(backlog)

    async def refresh(self, wanted: set[Backlog]) -> None:
        """Only those that were wanted last time too are read, so a busy group costs nothing."""
        now, known = trio.current_time(), self._due_at
        due = sorted((each for each in wanted if known.get(each, now) < now), key=known.__getitem__)
        self._counts = {each: count for each, count in self._counts.items() if each in wanted}
        self._due_at = {each: known.get(each, now) for each in wanted}
        if due:
            async with self._new_consumer() as consumer:
                for backlog in due[:_MAX_COUNTS_AT_A_TIME]:
                    self._due_at[backlog] = trio.current_time() + _RECOUNT_AFTER
                    self._counts[backlog] = await _count(consumer, backlog)


async def _count(consumer: Consumer[bytes, bytes], backlog: Backlog) -> int | None:
    """The records of an open transaction count, as they do where a broker gives the figure."""
    count = size = 0
    with trio.move_on_after(_TIMEOUT), contextlib.suppress(KafkaError):
        async for batch in consumer.read_batches({backlog.partition: (backlog.start, backlog.end)}):
            if count > _MAX_RECORDS or size > _MAX_BYTES:
                return None
            if batch.state != "aborted":
                count += len(batch.records)
                size += sum(len(record.value or b"") for record in batch.records)
        return count
    return None
