"""A broker as a process: `python -m kafkalite.broker server.properties`."""

import sys
from collections.abc import Sequence
from functools import partial

import trio

from kafkalite.broker.broker import Broker, run_broker
from kafkalite.broker.config import BrokerConfig, read_config
from kafkalite.broker.host import BrokerError, Host
from kafkalite.broker.membership import check_cluster_id
from kafkalite.broker.process import real_host, run_process
from kafkalite.log.config import Storage
from kafkalite.log.directory import open_directory
from kafkalite.log.health import Health
from kafkalite.metadata import table
from kafkalite.takeover.data_directory import is_kafkas
from kafkalite.takeover.plan import inspect
from kafkalite_zk.kazoo_store import open_kazoo_store


async def _serve(
    file: str,
    overrides: Sequence[str],
    stop_requested: trio.Event,
    task_status: trio.TaskStatus[Broker] = trio.TASK_STATUS_IGNORED,
) -> None:
    config = read_config(file, overrides)
    await run_broker(config, _host(config), stop_requested, task_status=task_status)


async def _check(file: str, overrides: Sequence[str]) -> str:
    config = read_config(file, overrides)
    host, path = _host(config), config.log_dir
    if not is_kafkas(host.disk, path):
        raise BrokerError(f"Kafka has left nothing to take over in {path}. Check log.dirs.")
    storage = Storage(host.disk, host.now_ms, Health(host.disk, path))
    with open_directory(storage, path, config.broker_id, host.rng) as directory:
        async with host.connect_store() as store:
            await check_cluster_id(store, directory)
            plan = await inspect(store, storage, directory, config.settings)
    return f"{path} can be taken over.{f' {plan.must_wait}' if plan.must_wait else ''}"


def _host(config: BrokerConfig) -> Host:
    connect_store = partial(
        open_kazoo_store,
        config.settings[table.ZOOKEEPER_CONNECT],
        session_timeout=config.settings[table.SESSION_TIMEOUT_MS] / 1000,
        connection_timeout=config.settings[table.CONNECTION_TIMEOUT_MS] / 1000,
    )
    return real_host(connect_store)


if __name__ == "__main__":
    sys.exit(run_process(_serve, _check))
