"""Where a cursor with no offset goes. The first of these that applies decides:

1. After a truncation, back to where the leader's log differs from what was fetched.
2. To its group's commit, unless that was made for a deleted topic of the same name.
3. To where the partition ended at the first start, if "latest" was asked for (`latest.py`).
4. To the earliest offset, which is the only other place that passes over nothing.

With `offset_reset="error"`, only a commit will do.
"""

from dataclasses import dataclass

import trio

from kafkalite.client._cluster import Cluster, backoff
from kafkalite.client._consumer.committer import Committer
from kafkalite.client._consumer.cursor import Cursor, OutOfRange, Recreated, Truncated
from kafkalite.client._consumer.fetcher import Fetcher
from kafkalite.client._consumer.latest import LatestOffsets
from kafkalite.client._errors import KafkaError, is_rebalance, refusal
from kafkalite.client._log import logger
from kafkalite.client._model import Commit, are_different_topics
from kafkalite.client._offsets import NAMED_TIMES, ask_leaders
from kafkalite.protocol.errors import ErrorCode

_RECREATED = "Its topic was deleted and created again"


@dataclass
class PositionFinder:
    _cluster: Cluster
    _fetcher: Fetcher
    _committer: Committer
    _latest: LatestOffsets
    _offset_reset: str

    async def run(self) -> None:
        while True:
            await self._fetcher.needs_offsets.wait()
            failures = 0
            while self._waiting():
                known = [cursor for cursor in self._waiting() if self._identify(cursor)]
                if await self._resume(known):
                    await self._reset([c for c in known if c.is_waiting and not c.may_resume])
                self._fetcher.changed.set()
                self._fetcher.on_change()
                if self._waiting():
                    self._cluster.refresh_soon()
                    await trio.sleep(backoff(failures))
                    failures += 1

    def _waiting(self) -> list[Cursor]:
        return [cursor for cursor in self._fetcher.cursors.values() if cursor.is_waiting]

    def _identify(self, cursor: Cursor) -> bool:
        """An offset means nothing until we know which topic of that name it is in."""
        if topic := self._cluster.topics.get(cursor.partition.topic):
            cursor.adopt(topic.topic_id)
        return bool(topic)

    async def _resume(self, cursors: list[Cursor]) -> bool:
        """Returns whether the coordinator, if there is one, has answered."""
        commits, asking = {}, [cursor for cursor in cursors if cursor.may_resume]
        try:
            if cursors:
                await self._latest.store()
            if self._committer.coordinator and asking:
                partitions = [cursor.partition for cursor in asking]
                commits = await self._committer.coordinator.fetch_commits(partitions, stable=True)
        except KafkaError as error:
            for cursor in cursors:
                if error.retriable or is_rebalance(error):
                    self._fetcher.note_stall(cursor, str(error))
                elif cursor.is_waiting:
                    cursor.error = error
            return False
        for cursor in asking:
            if cursor.may_resume:  # The application may have sought in the meantime.
                self._resume_at(cursor, commits.get(cursor.partition))
        return True

    def _resume_at(self, cursor: Cursor, commit: Commit | None) -> None:
        is_recreated = isinstance(cursor.reset, Recreated)
        if commit and are_different_topics(commit.topic_id, cursor.topic_id):
            cursor.reset, commit = Recreated(), None
        elif commit and is_recreated and commit.topic_id != cursor.topic_id:
            commit = None  # It does not say which topic it is for.
        cursor.resume_at(commit, self._committer.progress_when_lost(cursor, commit))
        if not cursor.is_waiting:
            self._latest.take(cursor)
            if is_recreated:
                self._report(cursor, _RECREATED)

    async def _reset(self, cursors: list[Cursor]) -> None:
        if self._offset_reset == "error":
            for cursor in cursors:
                detail = f"{_cause(cursor)}. Seek, or change offset_reset"
                code = ErrorCode.OFFSET_OUT_OF_RANGE
                cursor.error = refusal(code, f"read {cursor.partition}", detail)
            return
        others = []
        for cursor in cursors:
            if isinstance(reset := cursor.reset, Truncated):
                cause = _cause(cursor)
                cursor.go_back_to_divergence(reset)
                self._report(cursor, cause)
            elif not reset and self._latest.is_pending(cursor.partition):
                self._fetcher.note_stall(cursor, "No leader has said where it ends.")
            elif end := self._latest.take(cursor):
                cursor.start_at(end.offset, end.leader_epoch)
            else:
                others.append(cursor)
        await self._go_to_earliest(others)

    async def _go_to_earliest(self, cursors: list[Cursor]) -> None:
        starts = await self._ask(cursors, "earliest")
        is_latest = self._offset_reset == "latest"
        if is_latest:
            starts = await self._commit_starts(await self._apply_seeks(starts))
        new = []
        for cursor, offset in starts.items():
            if cursor.is_waiting and not cursor.may_resume:
                reset, cause = cursor.reset, _cause(cursor, offset)
                cursor.start_at(offset, self._cluster.leader_epoch(cursor.partition))
                if reset:
                    self._report(cursor, cause)
                else:
                    new.append(cursor.partition)
        if new and is_latest:
            more = f" and {len(new) - 1} more" if len(new) > 1 else ""
            logger.warning(
                "Reading %s%s from the beginning: no offset is committed there, "
                "and 'latest' is only for a first start.",
                min(new),
                more,
            )

    async def _apply_seeks(self, starts: dict[Cursor, int]) -> dict[Cursor, int]:
        """To seek beyond the end is to ask that all before it be passed over."""
        sought = {
            cursor: reset.offset
            for cursor, start in starts.items()
            if cursor.is_sought and isinstance(reset := cursor.reset, OutOfRange)
            if reset.offset >= start
        }
        ends = await self._ask(list(sought), "latest")
        others = {cursor: start for cursor, start in starts.items() if cursor not in sought}
        return others | {cursor: min(end, sought[cursor]) for cursor, end in ends.items()}

    async def _commit_starts(self, starts: dict[Cursor, int]) -> dict[Cursor, int]:
        """These may be the group's only partitions. With no commit, it would look new."""
        held = self._fetcher.cursors
        commits = {
            cursor.partition: Commit(offset, topic_id=cursor.topic_id)
            for cursor, offset in starts.items()
            if cursor.committed is None and held.get(cursor.partition) is cursor
            if not isinstance(cursor.reset, OutOfRange)
        }
        try:
            await self._latest.commit_starts(commits)
        except KafkaError as error:
            for cursor in starts:
                self._fetcher.note_stall(cursor, str(error))
            return {}
        return starts

    async def _ask(self, cursors: list[Cursor], time: str) -> dict[Cursor, int]:
        partitions = [cursor.partition for cursor in cursors]
        offsets, errors = await ask_leaders(
            self._cluster, partitions, NAMED_TIMES[time], self._fetcher.read_committed
        )
        for cursor in cursors:
            if (error := errors.get(cursor.partition)) and error.retriable:
                self._fetcher.note_stall(cursor, str(error))
            elif error and cursor.is_waiting:
                cursor.error = error
        return {c: offset for c in cursors if (offset := offsets.get(c.partition)) is not None}

    def _report(self, cursor: Cursor, cause: str) -> None:
        logger.warning("Resetting %s to offset %d. %s.", cursor.partition, cursor.position, cause)


def _cause(cursor: Cursor, new_offset: int = 0) -> str:
    match cursor.reset:
        case Recreated():
            return _RECREATED
        case Truncated(offset, divergence):
            return f"Its log was truncated, and has lost offsets {divergence} to {offset - 1}"
        case OutOfRange(offset) if offset < new_offset:
            return f"Offsets {offset} to {new_offset - 1} were deleted before they could be read"
        case OutOfRange(offset):
            return f"Offset {offset} is not in its log"
    return "The consumer has no offset within its log"
