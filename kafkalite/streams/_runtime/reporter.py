"""Publishes a worker's status in the info topic. The work does not depend on this."""

import contextlib
from collections.abc import Callable

import trio
from msgspec.structs import replace

from kafkalite.client import Admin, KafkaError, Producer
from kafkalite.streams._runtime.info import InfoWriter
from kafkalite.streams._runtime.status import WorkerStatus

_INTERVAL = 1.0
_UNCHANGED_INTERVAL_MS = 5000
_PATIENCE = 2.0


class Reporter:
    def __init__(self, admin: Admin, app_id: str, status: Callable[[], WorkerStatus]) -> None:
        self.consumed: set[str] = set()  # the topics in which the worker has committed offsets
        self.topic_ids: dict[str, str] = {}
        self._admin, self._app_id, self._status = admin, app_id, status
        self._last = WorkerStatus()
        self._noted: set[str] = set()

    async def run(self) -> None:
        while True:
            with contextlib.suppress(KafkaError):
                async with self._producer() as producer:
                    while True:
                        await self._report(InfoWriter(producer, self._app_id))
                        await trio.sleep(_INTERVAL)
            await trio.sleep(_INTERVAL)

    async def report_last(self) -> None:
        with contextlib.suppress(KafkaError), trio.move_on_after(_PATIENCE):
            async with self._producer() as producer:
                await self._report(InfoWriter(producer, self._app_id))

    async def _report(self, writer: InfoWriter) -> None:
        for topic in sorted((self.consumed & self.topic_ids.keys()) - self._noted):
            await writer.note_consumed(topic, self.topic_ids[topic])
            self._noted.add(topic)
        now, last = self._status(), self._last
        is_old = now.updated >= last.updated + _UNCHANGED_INTERVAL_MS
        if is_old or now != replace(last, updated=now.updated):
            await writer.report(now)
            self._last = now

    def _producer(self) -> Producer:
        return Producer(
            self._admin,
            idempotent=False,
            linger=0,
            delivery_timeout=_PATIENCE,
            auto_create_topics=False,
        )
