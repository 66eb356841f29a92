"""Clients that get and set a few znodes, and write down a history for Porcupine."""

import contextlib
import itertools

import trio

from kafkalite.store.interface import (
    ANY_VERSION,
    BadVersion,
    ConnectionLost,
    SessionExpired,
    Set,
    Unreachable,
)

PATHS = ["/a", "/b"]
READER = 3  # This client never waits for a write, so it goes on asking a leader that is cut off.
_NEVER = 2**62


class Registers:
    def __init__(self, connect, rng, pause):
        """`connect` takes a client's number and its session's timeout."""
        self.history = []
        self._connect, self._rng, self._pause = connect, rng, pause
        self._clock = (
            itertools.count()
        )  # All clients are on one loop, so this is real time's order.

    async def create(self):
        async with self._connect(0, 30) as store:
            for path in PATHS:
                await store.ensure(path)

    def count(self, **fields):
        return sum(fields.items() <= op.items() for op in self.history)

    async def run(self, client):
        """Clients that give up on a leader at different times can be at two leaders at once."""
        while True:
            with contextlib.suppress(SessionExpired, Unreachable):
                async with self._connect(client, [1, 20][client % 2]) as store:
                    await self._use(client, store)

    async def _use(self, client, store):
        rng, versions, open_writes = self._rng, dict.fromkeys(PATHS, 0), []
        while True:
            await trio.sleep(rng.expovariate(1 / self._pause))
            path = rng.choice(PATHS)
            op = {"client": client, "path": path, "began": next(self._clock), "ended": _NEVER}
            if rng.random() < 0.5 or client == READER:
                node = await store.get(path)
                versions[path], op["ended"] = node.version, next(self._clock)
                found = {"kind": "get", "value": node.data.decode(), "version": node.version}
                self.history.append(op | found)
                while open_writes:  # Each has applied by now, or it never will.
                    open_writes.pop()["ended"] = op["ended"]
                continue
            version = rng.choice([ANY_VERSION, versions[path]])
            op |= {"kind": "set", "value": str(op["began"]), "version": version}
            self.history.append(op)
            op["outcome"] = "unknown"
            try:
                await store.write(Set(path, op["value"].encode(), version))
                op |= {"outcome": "applied", "ended": next(self._clock)}
            except BadVersion:
                op |= {"outcome": "refused", "ended": next(self._clock)}
            except ConnectionLost:
                open_writes.append(op)
