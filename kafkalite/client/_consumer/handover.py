"""How records pass from a consumer's cursors to the application: by poll, or one at a time."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

import trio

from kafkalite.client._consumer.assignment import Assignment, Run
from kafkalite.client._consumer.cursor import Cursor
from kafkalite.client._consumer.loan import Loan
from kafkalite.client._consumer.record import Batch, Record, TransactionState
from kafkalite.client._options import require_int, require_seconds

ITERATION_SLICE = 0.003  # how long records may be handed out without a wait
_MAX_STOCK = 8192


class Handover:
    def __init__(self, assignment: Assignment, require_open: Callable[[], None]) -> None:
        self.waiters = trio.lowlevel.ParkingLot()
        self.current: Cursor | None = None  # where iteration is, unless a poll came since
        self.has_met_break = False  # since the last record was handed over
        self.slice_ends_at = 0.0
        self._assignment = assignment
        self._require_open = require_open
        self._failure: Exception | None = None
        self._stocked: Cursor | None = None  # where records were last decoded ahead
        self._stock = 1  # and how many

    def wake(self) -> None:
        self._assignment.has_changed = True
        self.waiters.unpark_all()

    def fail(self, error: Exception) -> None:
        """Every poll from now on raises it."""
        self._failure = error
        self.wake()

    def note_break(self) -> None:
        self.has_met_break = True

    def hand_back(self) -> None:
        """The application may not have dealt with its last records, so they count as unread."""
        self.current = None
        self._assignment.hand_back()

    async def poll(self, timeout: float | None, max_records: int) -> list[Record[Any, Any]]:
        records: list[Record[Any, Any]] = []
        for _, run in await self._take(timeout, max_records):
            records += run
        return records

    async def poll_batches(
        self, timeout: float | None, max_records: int, state: TransactionState | None
    ) -> list[Batch[Any, Any]]:
        by_cursor: dict[Cursor, list[Record[Any, Any]]] = {}
        for cursor, run in await self._take(timeout, max_records, wants_news=True):
            by_cursor.setdefault(cursor, []).extend(run)
        for cursor in self._assignment.with_news():
            by_cursor.setdefault(cursor, [])
        return [Batch(c.partition, records, *c.report(), state) for c, records in by_cursor.items()]

    async def _take(
        self, timeout: float | None, max_records: int, *, wants_news: bool = False
    ) -> list[Run]:
        timeout = math.inf if timeout is None else timeout
        require_seconds("timeout", timeout)
        require_int("max_records", max_records, 1)
        cursor = await self._wait_for_records(trio.current_time() + timeout, wants_news)
        self.current = None
        return self._assignment.take(cursor, max_records)

    async def next_record(self) -> Record[Any, Any]:
        self.current = await self._wait_for_records(math.inf)
        assert self.current
        self._stock_up(self.current, 1)
        self.slice_ends_at = trio.current_time() + ITERATION_SLICE
        record = self.next_decoded()
        assert record
        return record

    def _stock_up(self, cursor: Cursor, step: int) -> None:
        """Decode about as many records as the application gets through between two waits.

        Any fewer would cost more waits, and any more would fill memory, partition by partition.
        """
        has_run_out = self._stocked is not None and len(self._stocked.records) < step
        self._stock = min(2 * self._stock, _MAX_STOCK) if has_run_out else self._stock // 2 or 1
        self._stocked = cursor
        self._assignment.decode_ahead(cursor, self._stock)

    async def poll_and_stock_up(
        self, timeout: float | None, max_records: int
    ) -> list[Record[Any, Any]]:
        """For the forms in which a wait means a hop between threads."""
        records = await self.poll(timeout, max_records)
        if len(records) == max_records:
            self._stock_up(self._assignment.cursors[records[-1].topic_partition], max_records)
        return records

    def poll_decoded(self, count: int) -> list[Record[Any, Any]]:
        """A poll that needs no waiting, or else nothing."""
        if not (cursor := self._stocked) or len(cursor.records) < count or cursor.is_paused:
            return []
        self._assignment.finish()
        self.current, self._assignment.unfinished = None, (cursor.records[0],)
        return cursor.hand_over(count)

    def next_decoded(self) -> Record[Any, Any] | None:
        if (cursor := self.current) and (records := cursor.records) and not cursor.is_paused:
            if cursor.chosen is not None:  # Otherwise the next line is all that it takes.
                self._assignment.finish()
            self.has_met_break = False
            self._assignment.unfinished = (records[0],)
            if cursor.handed_from is None:
                cursor.handed_from = records[0].offset
            return records.popleft()
        return None

    def lend(self) -> Loan:
        """The records after the one just handed over, unless they must `finish` one by one."""
        cursor = self.current
        is_plain = cursor and cursor.chosen is None and not cursor.is_paused
        return Loan(self._assignment, cursor.records if cursor and is_plain else deque())

    async def _wait_for_records(self, deadline: float, wants_news: bool = False) -> Cursor | None:
        self._require_open()
        assignment = self._assignment
        if assignment.is_polling:
            raise RuntimeError("another task, or a callback's caller, is polling this consumer")
        assignment.finish()
        if assignment.unprepared:
            assignment.await_on_assign(())
        assignment.is_polling = True
        try:
            await trio.lowlevel.checkpoint()
            while True:
                if self._failure:
                    raise self._failure.with_traceback(None)
                if await assignment.run_step():
                    continue
                assignment.lookups.raise_failure()
                if (cursor := assignment.next_ready()) or trio.current_time() >= deadline:
                    return cursor
                if wants_news and any(assignment.with_news()):
                    return None
                with trio.move_on_at(deadline):
                    await self.waiters.park()
        finally:
            assignment.is_polling = False
            assignment.polled_at = trio.current_time()
