"""A consumer's side of a transaction: its offsets go in, and it goes back if they do not commit."""

from collections.abc import Callable

from kafkalite.client._consumer.assignment import Assignment
from kafkalite.client._consumer.cursor import Cursor, OutOfRange
from kafkalite.client._coordinator import ConsumedOffsets
from kafkalite.client._errors import refusal
from kafkalite.client._model import ConsumerGroupMetadata
from kafkalite.protocol.errors import ErrorCode


class TransactionalReader:
    """`member` returns None while the consumer has lost its place in the group."""

    def __init__(
        self, assignment: Assignment, group: str, member: Callable[[], ConsumerGroupMetadata | None]
    ) -> None:
        self._assignment = assignment
        self._group = group
        self._member = member
        self._taken: dict[Cursor, tuple[int | None, int]] = {}  # from and to which offset

    def take(self) -> ConsumedOffsets:
        """Account for every record handed over since the last transaction."""
        assignment, member = self._assignment, self._member()
        # Their next owner reads those records again, so what was made of them must not commit.
        is_lost = assignment.has_lost_records
        assignment.has_lost_records = False
        if not member:
            is_lost |= any(c.handed_from is not None for c in assignment.cursors.values())
        if is_lost:
            detail = "Partitions that were read have been taken from this consumer"
            action = f"commit for group {self._group!r}"
            error = refusal(ErrorCode.ILLEGAL_GENERATION, action, detail)
            return ConsumedOffsets(self._group, ConsumerGroupMetadata(), {}, error)
        for cursor in assignment.cursors.values() if member else ():
            position = cursor.position
            if position is None and isinstance(cursor.reset, OutOfRange):
                position = cursor.reset.offset
            if position is not None and (position, None) != (cursor.committed, cursor.handed_from):
                self._taken[cursor] = cursor.handed_from, position
                cursor.handed_from = None
        offsets = {c.partition: c.commit_at(end) for c, (_, end) in self._taken.items()}
        return ConsumedOffsets(self._group, member or ConsumerGroupMetadata(), offsets)

    def settle(self, is_committed: bool | None) -> None:
        """None means that only the group's coordinator will be able to tell."""
        assignment = self._assignment
        if is_committed:
            for cursor, (_, end) in self._taken.items():
                cursor.committed = end
                cursor.skipped = {offset for offset in cursor.skipped if offset > end}
            return
        assignment.has_lost_records = False
        for cursor in assignment.cursors.values():
            start, end = self._taken.get(cursor, (None, 0))
            if start is not None and is_committed is None:
                assignment.go_back_by_outcome(cursor, start, end)
            elif (offset := cursor.handed_from if start is None else start) is not None:
                assignment.go_back(cursor, offset)
            cursor.handed_from = None
