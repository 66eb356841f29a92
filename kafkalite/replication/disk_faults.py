"""Telling the controller what this broker's disk cannot do, so that other replicas take over."""

import contextlib
import math
from typing import TypeVar

import trio

from kafkalite.log.directory import LogDirectory
from kafkalite.metadata.cache import MetadataCache
from kafkalite.metadata.control import (
    REPORT_DAMAGE,
    WITHDRAW,
    DamagedReplica,
    DamageReport,
    Withdrawal,
)
from kafkalite.net.peer import Call, Empty
from kafkalite.protocol.errors import ApiError
from kafkalite.replication.controller_link import ControllerLink

Arguments = TypeVar("Arguments")

_RECHECK_INTERVAL = 1.0
_CALL_TIMEOUT = 5.0


async def report_disk_faults(
    cache: MetadataCache, directory: LogDirectory, controller: ControllerLink
) -> None:
    """It keeps on telling, since a new controller knows nothing of what the last one was told."""

    async def tell(call: Call[Arguments, Empty], arguments: Arguments) -> bool:
        with trio.move_on_after(_CALL_TIMEOUT), contextlib.suppress(ApiError):
            await controller.call(call, arguments)
            return True
        return False

    health, has_withdrawn = directory.health, False
    while True:
        if health.write_error:
            has_withdrawn = True
            if cache.is_active(cache.broker_id):
                await tell(WITHDRAW, Withdrawal(cache.identity))
        elif has_withdrawn:
            has_withdrawn = not await tell(WITHDRAW, Withdrawal(cache.identity, withdrawn=False))
        if damaged := [
            DamagedReplica(key, topic_id, state.leader_epoch, key in directory.unreadable)
            for key, topic_id in directory.damaged().items()
            if (state := cache.partition(key)) and len(state.replicas) > 1
        ]:
            await tell(REPORT_DAMAGE, DamageReport(cache.identity, damaged))
        deadline = trio.current_time() + _RECHECK_INTERVAL if has_withdrawn or damaged else math.inf
        if not await health.changed.wait(deadline):
            health.try_to_resume()
