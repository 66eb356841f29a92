"""Decoded records that the application's thread may take without the portal's lock.

The lock costs twice as much as decoding a small record. So one turn with it allows the next few
records to be taken off their cursor, each in a single step that no other thread can interrupt.
Whoever holds the lock next must `end` the loan before looking at the consumer.
"""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from kafkalite.client._consumer.assignment import Assignment
from kafkalite.client._consumer.record import Record

_MAX_RECORDS = 256


class Loan:
    """Each step of `records` takes one from the left of `source`."""

    def __init__(self, assignment: Assignment, source: deque[Record[Any, Any]]) -> None:
        self._assignment = assignment
        self._source, self._size = source, len(source)
        self._lent = list(islice(source, _MAX_RECORDS))
        self._permits = [source] * len(self._lent)
        self.records: Iterator[Record[Any, Any]] = map(deque.popleft, self._permits)

    def stop(self) -> None:
        """Let no more be taken. This much needs no lock."""
        self._permits.clear()

    def end(self, now: float) -> None:
        """To take a record was to finish the one before it, and counts as a poll."""
        self.stop()
        if self._lent and (taken := self._size - len(self._source)) > 0:
            self._assignment.unfinished = self._lent[taken - 1 : taken]
            self._assignment.polled_at = now
        self._lent = []
