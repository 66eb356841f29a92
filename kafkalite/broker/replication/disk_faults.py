"""Telling the controller what this broker's disks cannot do, so that other replicas take over."""

import math
from functools import partial

import trio

from kafkalite.broker.log.directories import LogDirectories
from kafkalite.broker.log.slices import visit
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import (
    REPORT_DAMAGE,
    WITHDRAW,
    DamagedReplica,
    DamageReport,
    ReplicaDiskState,
    Withdrawal,
)
from kafkalite.broker.metadata.model import DiskState, PartitionKey, Topic
from kafkalite.broker.replication.controller_link import ControllerLink

_RECHECK_INTERVAL = 1.0
_CALL_TIMEOUT = 5.0


def disk_state_of(directories: LogDirectories, key: PartitionKey, topic_id: bytes) -> DiskState:
    if directories.is_offline(key, topic_id):
        return DiskState.OFFLINE
    # With one directory, it is the whole broker that withdraws.
    holder = directories.holder(key, topic_id) if len(directories.all) > 1 else None
    return DiskState.READ_ONLY if holder and holder.health.write_error else DiskState.HEALTHY


async def report_disk_faults(
    cache: MetadataCache, directories: LogDirectories, controller: ControllerLink
) -> None:
    """It keeps on telling, since a new controller knows nothing of what the last one was told."""
    has_withdrawn, deadline = False, trio.current_time()
    while True:
        if not await directories.health_changed.wait(deadline):
            for directory in directories.online:
                directory.health.try_to_resume()
        takes_writes = [not directory.health.write_error for directory in directories.online]
        if not any(takes_writes):
            has_withdrawn = True
            if cache.is_active(cache.broker_id):
                await controller.tell(WITHDRAW, Withdrawal(cache.identity), _CALL_TIMEOUT)
        elif has_withdrawn:
            back = Withdrawal(cache.identity, withdrawn=False)
            has_withdrawn = await controller.tell(WITHDRAW, back, _CALL_TIMEOUT) is None
        disk_states = await _changed_disk_states(cache, directories)
        if (damaged := _damaged(cache, directories)) or disk_states:
            report = DamageReport(cache.identity, damaged, disk_states)
            await controller.tell(REPORT_DAMAGE, report, _CALL_TIMEOUT)
        is_healthy = all(takes_writes) and not (has_withdrawn or damaged or disk_states)
        deadline = math.inf if is_healthy else trio.current_time() + _RECHECK_INTERVAL


async def _changed_disk_states(
    cache: MetadataCache, directories: LogDirectories
) -> list[ReplicaDiskState]:
    """The replicas whose disk state is not what the controller has published."""
    found = []

    def compare(topic: Topic, index: int) -> None:
        key, state = (topic.name, index), topic.partitions[index]
        if cache.broker_id in state.replicas:
            disk_state = disk_state_of(directories, key, topic.id)
            if disk_state != state.disk_state_of(cache.broker_id):
                found.append(ReplicaDiskState(key, topic.id, disk_state))

    for topic in list(cache.topics.values()):
        await visit(topic.partitions, partial(compare, topic))
        await trio.lowlevel.checkpoint()
    return found


def _damaged(cache: MetadataCache, directories: LogDirectories) -> list[DamagedReplica]:
    return [
        DamagedReplica(key, topic_id, state.leader_epoch, key in directory.unreadable)
        for directory in directories.online
        for key, topic_id in directory.damaged().items()
        if (state := cache.partition(key)) and len(state.replicas) > 1
        if cache.broker_id in state.replicas  # or nothing would ever replace it
    ]
