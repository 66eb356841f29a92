"""Follows the znodes in which a cluster records who is alive and who leads."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import msgspec
import trio

from kafkalite.broker.metadata import znodes
from kafkalite.local.cluster import LocalCluster
from kafkalite.net.wakeup import Wakeup
from kafkalite.store.interface import Store
from kafkalite_zk.client.store import open_kazoo_store

_POLL_INTERVAL_S = 0.02  # The embedded store keeps watches only within its own process.

# The ids of the registered brokers, and the data of each path that was asked for.
_Reading = tuple[list[str], list[bytes | None]]


@contextlib.asynccontextmanager
async def watching_znodes(
    cluster: LocalCluster, states: list[str], report: Callable[[str, str], None]
) -> AsyncIterator[None]:
    """Calls `report` with a path and its value in words: for all at first, then on each change."""
    paths, changed = [znodes.CONTROLLER, *states], Wakeup()
    reported: dict[str, str] = {}
    read: Callable[[], Awaitable[_Reading]]
    wait: Callable[[], Awaitable[object]]

    async def look() -> None:
        ids, found = await read()
        values = {znodes.BROKER_IDS: f"brokers {','.join(ids)}"}
        values |= {path: _describe(path, data) for path, data in zip(paths, found, strict=True)}
        for path, value in values.items():
            if value != reported.get(path):
                reported[path] = value
                report(path, value)

    async def follow() -> None:
        while True:
            await wait()
            await look()

    async with contextlib.AsyncExitStack() as stack:
        if cluster.is_embedded:
            read, wait = partial(_poll, cluster, paths), partial(trio.sleep, _POLL_INTERVAL_S)
        else:
            opening = open_kazoo_store(cluster.zookeeper, session_timeout=30, connection_timeout=30)
            store = await stack.enter_async_context(opening)
            read, wait = partial(_read_and_watch, store, paths, changed.set), changed.wait
        await look()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(follow)
            yield
            nursery.cancel_scope.cancel()


async def _read_and_watch(store: Store, paths: list[str], watcher: Callable[[], None]) -> _Reading:
    ids = await store.children(znodes.BROKER_IDS, watcher)
    nodes = await store.get_many(paths, lambda _: watcher)
    return ids, [node.data if node else None for node in nodes]


async def _poll(cluster: LocalCluster, paths: list[str]) -> _Reading:
    tree, prefix = await trio.to_thread.run_sync(cluster.znodes), f"{znodes.BROKER_IDS}/"
    ids = [path.removeprefix(prefix) for path in tree if path.startswith(prefix)]
    return ids, [tree.get(path) for path in paths]


def _describe(path: str, data: bytes | None) -> str:
    if data is None:
        return "deleted"
    if path == znodes.CONTROLLER:
        return f"broker {msgspec.json.decode(data, type=znodes.ControllerZnode).brokerid}"
    state = msgspec.json.decode(data, type=znodes.StateZnode)
    leader = f"leader {state.leader}" if state.leader >= 0 else "no leader"
    return f"{leader}, ISR {','.join(map(str, state.isr))}"
