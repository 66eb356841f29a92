"""Follows the znodes in which a cluster records who is alive and who leads."""

from collections.abc import Callable
from typing import NoReturn

from kafkalite.metadata import znodes
from kafkalite.net.wakeup import Wakeup
from kafkalite_zk.store import Node, Store


class ZnodeWatch:
    """Calls `report` with a path and its value in words: for all at first, then on each change."""

    def __init__(self, store: Store, states: list[str], report: Callable[[str, str], None]) -> None:
        self._store = store
        self._states = states
        self._report = report
        self._reported: dict[str, str] = {}
        self._changed = Wakeup()

    async def run(self) -> NoReturn:
        while True:
            await self._changed.wait()
            await self.look()

    async def look(self) -> None:
        watcher = self._changed.set
        ids = await self._store.children(znodes.BROKER_IDS, watcher)
        paths = [znodes.CONTROLLER, *self._states]
        nodes = await self._store.get_many(paths, lambda _: watcher)
        values = {znodes.BROKER_IDS: f"brokers {','.join(ids)}"}
        values |= {path: _describe(path, node) for path, node in zip(paths, nodes, strict=True)}
        for path, value in values.items():
            if value != self._reported.get(path):
                self._reported[path] = value
                self._report(path, value)


def _describe(path: str, node: Node | None) -> str:
    if node is None:
        return "deleted"
    if path == znodes.CONTROLLER:
        return f"broker {znodes.decode(path, node, znodes.ControllerZnode).brokerid}"
    state = znodes.decode(path, node, znodes.StateZnode)
    leader = f"leader {state.leader}" if state.leader >= 0 else "no leader"
    return f"{leader}, ISR {','.join(map(str, state.isr))}"
