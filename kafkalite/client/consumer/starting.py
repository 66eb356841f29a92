"""Where a cursor with no offset starts: at its group's commit, or else where the policy says."""

from collections.abc import Callable

import trio

from kafkalite.client.cluster import Cluster, backoff
from kafkalite.client.consumer.cursor import Cursor
from kafkalite.client.consumer.fetcher import Fetcher
from kafkalite.client.coordinator import GroupCoordinator
from kafkalite.client.errors import KafkaError, refusal
from kafkalite.client.offsets import NAMED_TIMES, ask_leaders
from kafkalite.protocol.errors import ErrorCode


class Starter:
    def __init__(
        self,
        cluster: Cluster,
        fetcher: Fetcher,
        coordinator: GroupCoordinator | None,
        offset_reset: str,
        read_committed: bool,
        on_news: Callable[[], None],
    ) -> None:
        self._cluster = cluster
        self._fetcher = fetcher
        self._coordinator = coordinator
        self._offset_reset = offset_reset
        self._read_committed = read_committed
        self._on_news = on_news

    async def run(self) -> None:
        while True:
            await self._fetcher.needs_offsets.wait()
            failures = 0
            while self._waiting():
                await self._resume([cursor for cursor in self._waiting() if cursor.may_resume])
                await self._reset([cursor for cursor in self._waiting() if not cursor.may_resume])
                self._fetcher.changed.set()
                self._on_news()
                if self._waiting():
                    self._cluster.refresh_soon()
                    await trio.sleep(backoff(failures))
                    failures += 1

    def _waiting(self) -> list[Cursor]:
        return [c for c in self._fetcher.cursors.values() if c.fetch_offset is None and not c.error]

    async def _resume(self, cursors: list[Cursor]) -> None:
        committed = {}
        if self._coordinator and cursors:
            try:
                partitions = [cursor.partition for cursor in cursors]
                committed = await self._coordinator.fetch_offsets(partitions, stable=True)
            except KafkaError as error:
                for cursor in cursors:
                    if cursor.may_resume and not error.retriable:
                        cursor.error = error
                return
        for cursor in cursors:
            if cursor.may_resume:  # The application may have sought in the meantime.
                cursor.resume_at(committed.get(cursor.partition))

    async def _reset(self, cursors: list[Cursor]) -> None:
        if self._offset_reset == "error":
            for cursor in cursors:
                cursor.error = refusal(
                    ErrorCode.OFFSET_OUT_OF_RANGE,
                    f"read {cursor.partition}",
                    "The consumer has no offset within its log. Seek, or change offset_reset",
                )
            return
        offsets, errors = await ask_leaders(
            self._cluster,
            [cursor.partition for cursor in cursors],
            NAMED_TIMES[self._offset_reset],
            self._read_committed,
        )
        for cursor in cursors:
            if cursor.fetch_offset is None:
                cursor.fetch_offset = offsets.get(cursor.partition)
                if (error := errors.get(cursor.partition)) and not error.retriable:
                    cursor.error = error
