"""A broker with fault hooks, as a process on a real ZooKeeper."""

import sys
from collections.abc import Sequence

import trio

from kafkalite.broker.config import read_config
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.process.main import real_host, run_process
from kafkalite.broker.store_access import zookeeper_connector
from kafkalite.net.network import Address
from kafkalite.testing._hooks import run_with_hooks
from kafkalite.testing._links import ZooKeeperRelay


async def _serve(
    file: str,
    overrides: Sequence[str],
    stop_requested: trio.Event,
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    config = read_config(file, overrides)
    relay = ZooKeeperRelay(Address.parse(config.settings[config_keys.ZOOKEEPER_CONNECT]))
    async with trio.open_nursery() as nursery:
        address = await nursery.start(relay.run)
        relayed = read_config(file, [*overrides, f"zookeeper.connect={address}"])
        host = real_host(zookeeper_connector(relayed))
        await run_with_hooks(config, host, stop_requested, relay.set_cut, task_status)
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    sys.exit(run_process(_serve))
