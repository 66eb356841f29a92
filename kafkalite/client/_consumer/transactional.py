"""A consumer's side of a transaction: its offsets go in, and it goes back if they do not commit."""

from collections.abc import Callable, Mapping

from kafkalite.client._consumer.assignment import Assignment
from kafkalite.client._consumer.cursor import Cursor, OutOfRange
from kafkalite.client._coordinator import ConsumedOffsets
from kafkalite.client._errors import refusal
from kafkalite.client._model import Commit, ConsumerGroupMetadata, TopicPartition
from kafkalite.client._options import as_offsets
from kafkalite.protocol.errors import ErrorCode


class TransactionalReader:
    """While the consumer has lost its place in the group, `member` returns why."""

    def __init__(
        self, assignment: Assignment, group: str, member: Callable[[], ConsumerGroupMetadata | str]
    ) -> None:
        self._assignment = assignment
        self._group = group
        self._member = member
        self._taken: dict[Cursor, tuple[int | None, Commit]] = {}  # from where, and to where

    def take(self, offsets: Mapping[TopicPartition, int] | None = None) -> ConsumedOffsets:
        """Account for every record handed over since the last transaction, or up to `offsets`."""
        assignment, member = self._assignment, self._member()
        chosen = None if offsets is None else as_offsets(offsets)
        # Their next owner reads those records again, so what was made of them must not commit.
        is_lost = assignment.has_lost_records
        assignment.has_lost_records = False
        if isinstance(member, str):
            is_lost |= any(c.handed_from is not None for c in assignment.cursors.values())
            is_lost |= bool(chosen)
        if is_lost:
            detail = "Partitions that were read have been taken from this consumer"
            detail += f". {member}" if isinstance(member, str) else ""
            action = f"commit for group {self._group!r}"
            error = refusal(ErrorCode.ILLEGAL_GENERATION, action, detail)
            return ConsumedOffsets(self._group, ConsumerGroupMetadata(), {}, error)
        if isinstance(member, str):
            return ConsumedOffsets(self._group, ConsumerGroupMetadata(), {})
        if chosen is None:
            self._take_positions()
        else:
            self._take_chosen(chosen)
        commits = {cursor.partition: commit for cursor, (_, commit) in self._taken.items()}
        return ConsumedOffsets(self._group, member, commits)

    def _take_positions(self) -> None:
        for cursor in self._assignment.cursors.values():
            position = cursor.position
            if position is None and isinstance(cursor.reset, OutOfRange):
                position = cursor.reset.offset
            if position is not None and (position, None) != (cursor.committed, cursor.handed_from):
                self._taken[cursor] = cursor.handed_from, cursor.commit_at(position)
                cursor.handed_from = None

    def _take_chosen(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Records from these offsets on stay with the application, for a later transaction."""
        cursors = self._assignment.cursors
        if strangers := offsets.keys() - cursors.keys():
            raise ValueError(f"{min(strangers)} is not assigned to the transaction's consumer")
        self._assignment.has_chosen_offsets = True
        for cursor in cursors.values():
            position = cursor.position
            if (offset := offsets.get(cursor.partition)) is not None:
                start = position if cursor.handed_from is None else cursor.handed_from
                self._taken[cursor] = start, cursor.commit_at(offset)
                is_behind = position is not None and offset < position
                cursor.handed_from = int(offset) if is_behind else None

    def settle(self, is_committed: bool | None) -> None:
        """None means that only the group's coordinator will be able to tell."""
        assignment = self._assignment
        if is_committed:
            for cursor, (_, commit) in self._taken.items():
                cursor.note_stored(commit)
                cursor.skipped = {offset for offset in cursor.skipped if offset > commit.offset}
            return
        assignment.has_lost_records = False
        for cursor in assignment.cursors.values():
            start, commit = self._taken.get(cursor, (None, Commit(0)))
            if start is not None and is_committed is None:
                assignment.go_back_by_outcome(cursor, start, commit.offset)
            elif (offset := cursor.handed_from if start is None else start) is not None:
                assignment.go_back(cursor, offset)
            cursor.handed_from = None
