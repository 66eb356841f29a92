"""The partitions that a consumer holds, and how far the application has got in each.

Partitions change hands only while the application is inside `poll`. It has then finished with every
record that it was handed, so the positions are safe to commit, and callbacks run in its own task.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

import trio

from kafkalite.client.consumer.cursor import Cursor, Decode
from kafkalite.client.consumer.fetcher import Fetcher
from kafkalite.client.errors import BadRecordError
from kafkalite.client.model import Record, TopicPartition

Step = Callable[[], Awaitable[None]]


class Assignment:
    def __init__(
        self,
        fetcher: Fetcher,
        decode_key: Decode | None,
        decode_value: Decode | None,
        on_news: Callable[[], None],
    ) -> None:
        self.cursors = fetcher.cursors
        # For each partition, the first record that the application may still be working on.
        self.unfinished: Sequence[Record[Any, Any]] = ()
        self.is_polling = False
        self.polled_at = 0.0
        self._fetcher = fetcher
        self._decoders = decode_key, decode_value
        self._on_news = on_news
        self._step: tuple[Step, trio.Event] | None = None

    @property
    def partitions(self) -> list[TopicPartition]:
        return sorted(self.cursors)

    def add(self, partitions: Iterable[TopicPartition]) -> None:
        for partition in partitions:
            if partition not in self.cursors:
                self.cursors[partition] = Cursor(partition, *self._decoders)
        self._fetcher.needs_offsets.set()

    def remove(self, partitions: Iterable[TopicPartition]) -> None:
        for partition in partitions:
            if cursor := self.cursors.pop(partition, None):
                cursor.records.clear()
        self._fetcher.changed.set()

    def seek(self, cursor: Cursor, offset: int) -> None:
        cursor.seek(offset)
        self._fetcher.changed.set()
        self._on_news()

    def positions(self) -> dict[TopicPartition, int]:
        """Past every record that has been handed over."""
        return {p: at for p, cursor in self.cursors.items() if (at := cursor.position) is not None}

    def finished(self) -> dict[TopicPartition, int]:
        """Past only those that the application has finished with."""
        offsets = self.positions()
        for record in self.unfinished:
            partition = TopicPartition(record.topic, record.partition)
            if partition in offsets:
                offsets[partition] = min(offsets[partition], record.offset)
        return offsets

    def next_ready(self, *, quietly: bool = False) -> Cursor | None:
        """A cursor with decoded records. Partitions take turns, so that none starves.

        With `quietly`, an error is left for a later call, so that records in hand are not lost.
        """
        for partition, cursor in self.cursors.items():
            had_bytes = cursor.buffered_bytes
            try:
                is_ready = cursor.fill()
            except BadRecordError:
                if quietly:
                    return None
                raise
            if had_bytes != cursor.buffered_bytes:
                self._fetcher.on_drained()
            if is_ready:
                self.cursors[partition] = self.cursors.pop(partition)
                return cursor
            if (error := cursor.error) and not quietly:
                if not isinstance(error, BadRecordError):  # The next poll tries again.
                    cursor.error = None
                    self._fetcher.changed.set()
                    self._fetcher.needs_offsets.set()
                raise error.with_traceback(None)
        return None

    async def in_poll(self, step: Step) -> None:
        """Have the application's next poll run `step`, and wait until it has."""
        done = trio.Event()
        self._step = step, done
        self._on_news()
        await done.wait()

    async def run_step(self) -> bool:
        """A step that is cancelled stays pending, so each must bear being run again."""
        if not self._step:
            return False
        step, done = self._step
        try:
            await step()
        except Exception:  # A callback's fault is raised once, and the rebalance goes on.
            self._step = None
            done.set()
            raise
        self._step = None
        done.set()
        return True
