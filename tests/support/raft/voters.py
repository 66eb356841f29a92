"""A voter on the test's own loop, with real sockets and a real disk."""

import contextlib
import random
from dataclasses import replace

import trio

from kafkalite.broker.config import make_config
from kafkalite.broker.host import no_store
from kafkalite.broker.process.main import real_host
from kafkalite.broker.quorum.formatting import format_node
from kafkalite.broker.quorum.roles import run_node
from kafkalite.net.network import Address
from kafkalite.net.peer import Dialer
from kafkalite.net.tcp import TcpNetwork
from kafkalite.store.raft.link import QuorumClient
from kafkalite.store.raft.messages import Member
from kafkalite.store.tree import Tree
from tests.support.ports import free_port

CLUSTER_ID = "tested"


def controller_settings(node_id, directory, voters):
    """`voters` has each one's "host:port"."""
    return {
        "process.roles": "controller",
        "node.id": str(node_id),
        "listeners": f"CONTROLLER://{voters[node_id]}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": ",".join(f"{node}@{at}" for node, at in voters.items()),
        "log.dirs": str(directory),
    }


class _Detour(TcpNetwork):
    def __init__(self, address):
        super().__init__()
        self._address = address

    async def connect(self, address):
        return await super().connect(self._address or address)


def quorum_client(addresses, nursery, *, always_at=None):
    network = _Detour(always_at and Address.parse(always_at))
    dialer = Dialer(network, CLUSTER_ID, "CONTROLLER")
    return QuorumClient(dialer, map(Address.parse, addresses), -1, nursery)


@contextlib.asynccontextmanager
async def lone_voter(directory):
    """Yields its address. Its tree starts empty."""
    address = f"127.0.0.1:{free_port()}"
    config = make_config(controller_settings(1, directory, {1: address}))
    host = replace(real_host(no_store), rng=random.Random(0))
    members = {1: Member(Address.parse(address))}
    await format_node(host.disk, config, CLUSTER_ID, members, Tree().image(), host.rng)
    async with trio.open_nursery() as nursery:
        await nursery.start(run_node, config, host, trio.Event())
        yield address
        nursery.cancel_scope.cancel()
