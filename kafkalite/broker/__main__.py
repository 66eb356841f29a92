"""A broker as a process: `python -m kafkalite.broker server.properties`."""

import sys
from collections.abc import Sequence

import trio

from kafkalite.broker.broker import Broker, run_broker
from kafkalite.broker.config import read_config
from kafkalite.broker.host import BrokerError
from kafkalite.broker.log.directories import open_directories
from kafkalite.broker.membership.registration import check_cluster_id
from kafkalite.broker.process.main import real_host, run_process
from kafkalite.broker.store_access import zookeeper_connector
from kafkalite.broker.takeover.data_directory import is_kafkas
from kafkalite.broker.takeover.plan import inspect


async def _serve(
    file: str,
    overrides: Sequence[str],
    stop_requested: trio.Event,
    task_status: trio.TaskStatus[Broker] = trio.TASK_STATUS_IGNORED,
) -> None:
    config = read_config(file, overrides)
    host = real_host(zookeeper_connector(config))
    await run_broker(config, host, stop_requested, task_status=task_status)


async def _check(file: str, overrides: Sequence[str]) -> str:
    config = read_config(file, overrides)
    host, paths = real_host(zookeeper_connector(config)), config.log_dirs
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
