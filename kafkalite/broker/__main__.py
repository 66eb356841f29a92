"""A broker as a process: `python -m kafkalite.broker server.properties`."""

import sys
from collections.abc import Sequence
from functools import partial

import trio

from kafkalite.broker.broker import Broker, run_broker
from kafkalite.broker.config import read_config
from kafkalite.broker.process import real_host, run_process
from kafkalite.metadata import table
from kafkalite_zk.kazoo_store import open_kazoo_store


async def _serve(
    file: str,
    overrides: Sequence[str],
    stop_requested: trio.Event,
    task_status: trio.TaskStatus[Broker] = trio.TASK_STATUS_IGNORED,
) -> None:
    config = read_config(file, overrides)
    connect_store = partial(
        open_kazoo_store,
        config.settings[table.ZOOKEEPER_CONNECT],
        session_timeout=config.settings[table.SESSION_TIMEOUT_MS] / 1000,
        connection_timeout=config.settings[table.CONNECTION_TIMEOUT_MS] / 1000,
    )
    await run_broker(config, real_host(connect_store), stop_requested, task_status=task_status)


if __name__ == "__main__":
    sys.exit(run_process(_serve))
