"""The partitions that a consumer holds, and how far the application has got in each.

Partitions change hands only while the application is inside `poll`. It has then finished with every
record that it was handed, so the positions are safe to commit, and callbacks run in its own task.
A position is reset only there too, so that the application never commits the offsets of records in
hand for a log in which they mean something else.
"""

import contextlib
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import trio
from msgspec.structs import replace

from kafkalite.client._consumer.cursor import Cursor, Recreated
from kafkalite.client._consumer.decoding import Decode
from kafkalite.client._consumer.fetcher import Fetcher
from kafkalite.client._consumer.lookups import Lookups
from kafkalite.client._consumer.record import Record
from kafkalite.client._errors import BadRecordError, KafkaError
from kafkalite.client._model import TopicPartition
from kafkalite.client._serializers import LookupNeeded
from kafkalite.protocol.ids import NO_ID

Step = Callable[[], Awaitable[None]]
Run = tuple[Cursor, list[Record[Any, Any]]]

_DECODING_SLICE = 0.004  # which also limits what a highly compressed fetch grows to at once
# Bytes for one poll. As objects they take ten times as much, which the collector goes through.
_MAX_DESERIALIZED = 1024 * 1024


class Assignment:
    def __init__(
        self, fetcher: Fetcher, decode_key: Decode | None, decode_value: Decode | None
    ) -> None:
        self.cursors = fetcher.cursors
        # For each partition, the first record that the application may still be working on.
        self.unfinished: Sequence[Record[Any, Any]] = ()
        # Those whose `on_assign` has not succeeded, and so may not be where they should start.
        self.unprepared: Sequence[TopicPartition] = ()
        self.has_lost_records = False  # Some went with their partition, in no transaction yet.
        # A transaction in `on_revoke` has left its other records to their next owner.
        self.has_chosen_offsets = False
        self.is_polling = False
        self.polled_at = 0.0
        self.has_changed = False  # A cursor that was found empty may no longer be.
        self.lookups: Lookups  # once the consumer is open
        self._round_robin: OrderedDict[TopicPartition, None] = OrderedDict()  # for their turns
        self._fetcher = fetcher
        self._decoders = decode_key, decode_value
        self._step: tuple[Step, trio.CancelScope, trio.Event] | None = None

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
                if cursor.handed_from is not None and not self.has_chosen_offsets:
                    self.has_lost_records = True
        self._fetcher.changed.set()

    def await_on_assign(self, partitions: Sequence[TopicPartition]) -> None:
        """These partitions, and no others, may yet be moved by `on_assign`."""
        for each, is_deferred in (self.unprepared, False), (partitions, True):
            for partition in each:
                if cursor := self.cursors.get(partition):
                    cursor.is_deferred = is_deferred
        self.unprepared = partitions
        self._fetcher.needs_offsets.set()

    def seek(self, cursor: Cursor, offset: int) -> None:
        if cursor.next_id != NO_ID:
            cursor = self._replace(cursor)
        cursor.seek(offset)
        self._fetcher.changed.set()
        self._fetcher.on_change()

    def go_back(self, cursor: Cursor, offset: int) -> None:
        cursor.move(offset)
        self._fetcher.changed.set()
        self._fetcher.on_change()

    def go_back_by_outcome(self, cursor: Cursor, start: int, end: int) -> None:
        """Go to `end` if a commit of it turns out to have succeeded, and otherwise to `start`."""
        cursor.move(None)
        cursor.may_resume, cursor.in_doubt = True, (start, end)
        self._fetcher.needs_offsets.set()

    def set_paused(self, cursors: Iterable[Cursor], is_paused: bool) -> None:
        for cursor in cursors:
            cursor.is_paused, cursor.stalled_since = is_paused, None
        self._fetcher.changed.set()
        self._fetcher.on_change()

    def note_commit(self, offsets: Mapping[TopicPartition, int]) -> None:
        """The application's own commit stands until it seeks, or finishes a record beyond it."""
        self.unfinished = [
            replace(record, offset=max(record.offset, offsets.get(record.topic_partition, 0)))
            for record in self.unfinished
        ]
        for partition, offset in offsets.items():
            if cursor := self.cursors.get(partition):
                cursor.chosen = None if offset == cursor.position else offset

    def finish(self) -> None:
        """The application is done with the records that it was last handed."""
        for record in self.unfinished:
            cursor = self.cursors.get(record.topic_partition)
            if cursor and cursor.chosen is not None and (cursor.position or 0) >= cursor.chosen:
                cursor.chosen = None
        self.unfinished = ()

    def hand_back(self) -> None:
        """The records that were last handed over are to count as unread."""
        for record in self.unfinished:
            cursor = self.cursors.get(record.topic_partition)
            if cursor and record.offset < (cursor.position or 0):
                self.go_back(cursor, record.offset)
        self.unfinished = ()
        for cursor in self.cursors.values():  # So are any batches that had no records.
            cursor.reported = None

    def positions(self) -> dict[TopicPartition, int]:
        """Past every record that has been handed over."""
        return {p: at for p, cursor in self.cursors.items() if (at := cursor.position) is not None}

    def finished(self) -> dict[TopicPartition, int]:
        """Past only those that the application has finished with."""
        offsets = self.positions()
        for partition in self.unprepared:
            offsets.pop(partition, None)
        for record in self.unfinished:
            if (partition := record.topic_partition) in offsets:
                offsets[partition] = min(offsets[partition], record.offset)
        return offsets | {p: c.chosen for p, c in self.cursors.items() if c.chosen is not None}

    def take(self, cursor: Cursor | None, limit: int) -> list[Run]:
        """Hand over runs of records, starting with those of a cursor that is ready."""
        runs = []
        self.unfinished = firsts = []
        room = _MAX_DESERIALIZED
        while cursor:
            count = min(limit, room // size + 1) if (size := cursor.record_size) else limit
            self.decode_ahead(cursor, count)
            firsts.append(cursor.records[0])
            runs.append((cursor, run := cursor.hand_over(count)))
            limit -= len(run)
            room -= len(run) * cursor.record_size
            cursor = self.next_ready(quietly=True) if limit and room > 0 else None
        return runs

    def decode_ahead(self, cursor: Cursor, count: int) -> None:
        """Have this many records ready, time allowing. Any trouble comes up again in its turn."""
        had_bytes, now = cursor.buffered_bytes, trio.lowlevel.current_clock().current_time
        with contextlib.suppress(BadRecordError, LookupNeeded):
            cursor.decode_until(count, now, now() + _DECODING_SLICE)
        if had_bytes != cursor.buffered_bytes:
            self._fetcher.on_drained()

    def with_news(self) -> Iterator[Cursor]:
        """Those whose position or ends have moved since they were last reported in a Batch."""
        for cursor in self.cursors.values():
            if cursor.ends and not (cursor.is_paused or cursor.reset):
                position = cursor.position
                if position is not None and (position, *cursor.ends) != cursor.reported:
                    yield cursor

    def next_ready(self, *, quietly: bool = False) -> Cursor | None:
        """A cursor with decoded records. Partitions take turns, so that none starves.

        With `quietly`, an error is left for a later call, so that records in hand are not lost.
        """
        for cursor in self._turns():
            if cursor.is_paused:
                continue
            if cursor.next_id != NO_ID:
                if not quietly:
                    self._replace(cursor)
                continue
            had_bytes, error = cursor.buffered_bytes, cursor.error
            try:
                cursor.fill()
            except BadRecordError as bad:
                error = bad
            except LookupNeeded as needed:
                self.lookups.start(needed, cursor.partition, cursor.position)
                continue
            if had_bytes != cursor.buffered_bytes:
                self._fetcher.on_drained()
            if cursor.records:
                self._round_robin.move_to_end(cursor.partition)
                return cursor
            if quietly:
                self.has_changed |= bool(error or cursor.reset)
                continue
            if error:
                self._raise(cursor, error)
            elif cursor.reset and cursor.fetch_offset is not None:
                cursor.fetch_offset = None
                self._fetcher.needs_offsets.set()
        return None

    def _turns(self) -> Iterator[Cursor]:
        """A cursor that is passed over leaves the line, so that idle ones cost a poll nothing.

        They come back when a cursor changes, and once more before the caller is left to wait.
        """
        for is_last_round in self.has_changed, True:
            if is_last_round:
                self._round_robin.update(dict.fromkeys(self.cursors))
                self.has_changed = False
            while self._round_robin:
                if cursor := self.cursors.get(partition := next(iter(self._round_robin))):
                    yield cursor
                del self._round_robin[partition]
            if is_last_round:
                return

    def _raise(self, cursor: Cursor, error: KafkaError) -> None:
        self._fetcher.changed.set()
        if not isinstance(error, BadRecordError):  # The next poll tries again.
            cursor.error = None
            self._fetcher.needs_offsets.set()
        elif not cursor.should_raise(error):
            return
        raise error.with_traceback(None)

    def _replace(self, old: Cursor) -> Cursor:
        """Start afresh on the topic that has taken the name."""
        old.records.clear()
        new = self.cursors[old.partition] = Cursor(old.partition, *self._decoders)
        new.topic_id, new.former_id = old.next_id, old.topic_id
        new.is_paused, new.reset = old.is_paused, Recreated()
        self.unfinished = [r for r in self.unfinished if r.topic_partition != old.partition]
        self._fetcher.needs_offsets.set()
        return new

    async def in_poll(self, step: Step) -> None:
        """Have the application's next poll run `step`, and wait until it has."""
        # Shielded, since polls that are cancelled sooner than it takes would never get past it.
        scope, done = trio.CancelScope(shield=True), trio.Event()
        self._step = step, scope, done
        self._fetcher.on_change()
        try:
            await done.wait()
        finally:  # The consumer as a whole is stopping, or the step is over.
            self._step = None
            scope.cancel()

    async def run_step(self) -> bool:
        """A callback's fault is raised once, and the rebalance goes on."""
        if not self._step:
            return False
        (step, scope, done), self._step = self._step, None
        try:
            with scope:
                await step()
        finally:
            done.set()
        await trio.lowlevel.checkpoint()
        return True
