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


async def report_regularly(admin: Admin, app_id: str, status: Callable[[], WorkerStatus]) -> None:
    last = WorkerStatus()
    while True:
        with contextlib.suppress(KafkaError):
            async with _producer(admin) as producer:
                while True:
                    now = status()
                    is_old = now.updated >= last.updated + _UNCHANGED_INTERVAL_MS
                    if is_old or now != replace(last, updated=now.updated):
                        await InfoWriter(producer, app_id).report(now)
                        last = now
                    await trio.sleep(_INTERVAL)
        await trio.sleep(_INTERVAL)


async def report_last(admin: Admin, app_id: str, status: WorkerStatus) -> None:
    with contextlib.suppress(KafkaError), trio.move_on_after(_PATIENCE):
        async with _producer(admin) as producer:
            await InfoWriter(producer, app_id).report(status)


def _producer(admin: Admin) -> Producer:
    return Producer(admin, idempotent=False, linger=0, delivery_timeout=_PATIENCE)
