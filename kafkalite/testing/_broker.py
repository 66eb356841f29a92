"""A broker with fault hooks, as a process on a real ZooKeeper or in KRaft mode."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import trio

from kafkalite.broker.config import BrokerConfig, read_config
from kafkalite.broker.host import Host, no_store
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.process.main import real_host, run_process
from kafkalite.broker.quorum.formatting import read_cluster_id
from kafkalite.broker.quorum.roles import run_node
from kafkalite.broker.store_access import zookeeper_connector
from kafkalite.net.network import Address
from kafkalite.net.peer import Dialer
from kafkalite.store.raft.link import QuorumClient
from kafkalite.testing._hooks import run_with_hooks
from kafkalite.testing._links import CuttableNetwork, ZooKeeperRelay


async def _serve(
    file: str,
    overrides: Sequence[str],
    stop_requested: trio.Event,
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    config = read_config(file, overrides)
    if config.quorum:
        return await _serve_in_kraft_mode(config, stop_requested, task_status)
    relay = ZooKeeperRelay(Address.parse(config.settings[config_keys.ZOOKEEPER_CONNECT]))
    async with trio.open_nursery() as nursery:
        address = await nursery.start(relay.run)
        relayed = read_config(file, [*overrides, f"zookeeper.connect={address}"])
        host = real_host(zookeeper_connector(relayed))
        await run_with_hooks(config, host, stop_requested, relay.set_cut, task_status)
        nursery.cancel_scope.cancel()
    return None


async def _serve_in_kraft_mode(
    config: BrokerConfig, stop_requested: trio.Event, task_status: trio.TaskStatus[Any]
) -> None:
    """The broker gets a link to the quorum that can be cut. A voter beside it is not affected."""
    quorum, host, is_cut = config.quorum, real_host(no_store), [False]
    assert quorum
    network = CuttableNetwork(host.network, lambda port: is_cut[0])
    cluster_id = read_cluster_id(host.disk, config)
    dialer = Dialer(network, cluster_id, quorum.listener_name, quorum.credentials)
    async with trio.open_nursery() as nursery:
        client = QuorumClient(dialer, quorum.addresses, quorum.node_id, nursery)
        connect = partial(client.connect, quorum.session_timeout, quorum.patience)

        async def run(config: BrokerConfig, host: Host, stop: trio.Event, **options: Any) -> None:
            host = replace(host, connect_store=connect)
            await run_with_hooks(config, host, stop, partial(is_cut.__setitem__, 0), **options)

        await run_node(config, host, stop_requested, run=run, task_status=task_status)
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    sys.exit(run_process(_serve))
