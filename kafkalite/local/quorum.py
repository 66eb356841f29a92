"""Formatting and reading the quorum of a local cluster in KRaft mode."""

import contextlib
import random
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import trio

from kafkalite.broker.config import ConfigError, read_config
from kafkalite.broker.log.os_disk import OsDisk
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.quorum.formatting import first_znodes, format_node
from kafkalite.local.errors import ClusterError
from kafkalite.net.calls import PEER_FAILURES, Empty
from kafkalite.net.peer import Dialer
from kafkalite.net.tcp import TcpNetwork
from kafkalite.store.interface import StoreError
from kafkalite.store.raft.link import QuorumClient
from kafkalite.store.raft.messages import Member
from kafkalite.store.raft.wire import DESCRIBE, Status

T = TypeVar("T")

_TIMEOUT_S = 5.0
_STATUS_TIMEOUT_S = 1.0


def _run(work: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    """On another thread, so the caller may have a loop running."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(trio.run, work, *arguments).result()


def format_directory(file: Path, cluster_id: str) -> None:
    try:
        config = read_config(str(file))
        assert config.quorum
        members = {node: Member(address) for node, address in config.quorum.static_voters.items()}
        image = first_znodes(cluster_id, {})
        _run(format_node, OsDisk(), config, cluster_id, members, image, random.SystemRandom())
    except (ConfigError, UnusableData) as error:
        raise ClusterError(str(error)) from None


def _with_client(file: Path, cluster_id: str, work: Callable[[QuorumClient], Awaitable[T]]) -> T:
    """With the login of the node whose file it is."""
    quorum = read_config(str(file)).quorum
    assert quorum

    async def run() -> T:
        dialer = Dialer(TcpNetwork(), cluster_id, quorum.listener_name, quorum.credentials)
        async with trio.open_nursery() as nursery:
            return await work(QuorumClient(dialer, quorum.static_voters.values(), -1, nursery))

    return _run(run)


def read_znodes(file: Path, cluster_id: str, root: str) -> dict[str, bytes]:

    async def walk(client: QuorumClient) -> dict[str, bytes] | StoreError:
        found, level = dict[str, bytes](), ["/" + root.strip("/")]
        try:
            async with client.connect(_TIMEOUT_S, _TIMEOUT_S) as store:
                while level:
                    with trio.fail_after(_TIMEOUT_S):
                        nodes = await store.get_many(level)
                        names = await store.children_of_many(level)
                    found |= {p: node.data for p, node in zip(level, nodes, strict=True) if node}
                    below = zip(level, names, strict=True)
                    level = [f"{path.rstrip('/')}/{name}" for path, each in below for name in each]
        except trio.TooSlowError:
            return StoreError("The quorum has stopped answering")
        except StoreError as error:
            return error
        return dict(sorted(found.items()))

    if isinstance(found := _with_client(file, cluster_id, walk), StoreError):
        raise ClusterError(f"{found}.")
    return found


def read_voters(file: Path, cluster_id: str) -> dict[int, Status | None]:
    """Each voter's own view, or None if it does not answer."""

    async def ask_all(client: QuorumClient) -> dict[int, Status | None]:
        addresses = dict(enumerate(client.addresses, 1))
        views: dict[int, Status | None] = dict.fromkeys(addresses)

        async def ask(voter: int) -> None:
            with contextlib.suppress(*PEER_FAILURES), await client.dial(addresses[voter]) as peer:
                views[voter] = await peer.call(DESCRIBE, Empty())

        with trio.move_on_after(_STATUS_TIMEOUT_S):
            async with trio.open_nursery() as nursery:
                for voter in addresses:
                    nursery.start_soon(ask, voter)
        return views

    return _with_client(file, cluster_id, ask_all)
