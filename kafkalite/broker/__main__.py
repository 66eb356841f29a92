"""A broker as a process: `python -m kafkalite.broker server.properties`."""

import sys
from collections.abc import Sequence
from typing import Any

import trio

from kafkalite.broker.broker import run_broker
from kafkalite.broker.config import BrokerConfig, read_config
from kafkalite.broker.host import BrokerError, Host, no_store
from kafkalite.broker.log.directories import open_directories
from kafkalite.broker.membership.registration import check_cluster_id
from kafkalite.broker.process.main import real_host, run_process
from kafkalite.broker.takeover.data_directory import is_kafkas
from kafkalite.broker.takeover.plan import inspect


async def _serve(
    file: str,
    overrides: Sequence[str],
    stop_requested: trio.Event,
    task_status: trio.TaskStatus[Any] = trio.TASK_STATUS_IGNORED,
) -> None:
    config = read_config(file, overrides)
    # Each mode loads only its own store.
    if config.quorum:
        from kafkalite.broker.quorum.roles import run_node

        await run_node(config, real_host(no_store), stop_requested, task_status=task_status)
    else:
        await run_broker(config, _zookeeper_host(config), stop_requested, task_status=task_status)


def _zookeeper_host(config: BrokerConfig) -> Host:
    from kafkalite.broker.store_access import zookeeper_connector

    return real_host(zookeeper_connector(config))


async def _check(file: str, overrides: Sequence[str]) -> str:
    config = read_config(file, overrides)
    if config.quorum:
        raise BrokerError("Kafka's data can be taken over only in ZooKeeper mode.")
    host, paths = _zookeeper_host(config), config.log_dirs
    if not any(is_kafkas(host.disk, path) for path in paths):
        where = ",".join(paths)
        raise BrokerError(f"Kafka has left nothing to take over in {where}. Check log.dirs.")
    with open_directories(host.disk, host.now_ms, paths, config.broker_id, host.rng) as directories:
        async with host.connect_store() as store:
            await check_cluster_id(store, directories)
            plan = await inspect(store, directories, config.settings)
    return f"{directories} can be taken over.{f' {plan.must_wait}' if plan.must_wait else ''}"


if __name__ == "__main__":
    sys.exit(run_process(_serve, _check))
