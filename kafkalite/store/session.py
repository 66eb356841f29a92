"""The client's half of a session, shared by both stores: the queue of calls, and the watchers.

A transport carries requests to a server and reports back, in the server's order and on the trio
loop, through the `on_*` methods. That one order is what makes watches reliable: a watcher is
noted when its read's reply arrives, which is before any event that the read could have missed.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, cast

import trio

from kafkalite.store.checks import check_path, check_write
from kafkalite.store.interface import (
    ConnectionLost,
    Node,
    Op,
    SessionExpired,
    Store,
    StoreError,
    Watcher,
)

# Enough to fill a pipeline. Calls beyond it wait here, where a broken connection cannot lose them.
MAX_IN_FLIGHT = 128

# This many reads go in one request, or are queued at a time. Other calls get their turn in between.
_READ_BATCH = 256
# So many such requests are sent together. A busy loop takes milliseconds over each round trip.
_BATCHES_AT_ONCE = 16
# The same for reads that take a request each. A failover's calls may be waiting behind them.
_PIPELINE_DEPTH = 32


class View(Enum):
    """What a read asks for. Only EXISTS leaves a watch on a node that is missing."""

    DATA = auto()
    CHILDREN = auto()
    EXISTS = auto()
    STAT = auto()  # the data with the whole stat, which only a real ZooKeeper keeps


class Change(Enum):
    """`views` are the watches that it fires. An EXISTS watch counts as a DATA watch."""

    DATA = (View.DATA,)  # the node was created or set
    CHILDREN = (View.CHILDREN,)
    DELETED = (View.DATA, View.CHILDREN)

    def __init__(self, *views: View) -> None:
        self.views = views


@dataclass(frozen=True, slots=True)
class Read:
    view: View
    path: str
    watch: bool

    @property
    def watched_view(self) -> View:
        return View.DATA if self.view is View.EXISTS else self.view


@dataclass(frozen=True, slots=True)
class ReadMany:
    """The data of several nodes in one round trip. ZooKeeper sets no watch for this."""

    paths: Sequence[str]


@dataclass(frozen=True, slots=True)
class Write:
    ops: tuple[Op, ...]


class AclEntry(NamedTuple):
    permissions: int
    scheme: str
    id: str


Acl = frozenset[AclEntry]


@dataclass(frozen=True, slots=True)
class AclRequest:
    """Reads a node's ACL, or replaces it. Like a read, it can safely be sent again."""

    path: str
    replacement: Acl | None = None


Request = Read | ReadMany | Write | AclRequest
DataAndStat = tuple[bytes | None, dict[str, int]]

# None answers a read of a missing node; True, a write that applied or an EXISTS that found one.
Reply = Node | list[Node | None] | list[str] | DataAndStat | Acl | bool | StoreError | None


@dataclass(slots=True)
class _Call:
    request: Request
    watcher: Watcher | None = None
    diverted_from: Read | None = None  # the caller's read, while an EXISTS stands in for it
    abandoned: bool = False
    reply: Reply = None
    done: trio.Event = field(default_factory=trio.Event)

    def finish(self, reply: Reply) -> None:
        self.reply = reply
        self.done.set()


class Session(Store):
    def __init__(self) -> None:
        self.chroot = ""  # the transport prefixes it to every path, so it counts toward sizes
        self.session_id = 0  # until it first connects
        self.session_timeout = 0.0
        self._send: Callable[[Request], None] | None = None  # None while disconnected
        self._unsent: deque[_Call] = deque()
        self._in_flight: deque[_Call] = deque()
        self._watchers: dict[str, list[tuple[View, Watcher]]] = {}
        self._connected = trio.Event()  # each of these two is replaced when the other is set
        self._disconnected = trio.Event()
        self._ended = trio.Event()
        self._end_reason = ""

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

    @property
    def is_connected(self) -> bool:
        return self._send is not None

    async def wait_connected(self) -> None:
        await self._connected.wait()

    async def wait_disconnected(self) -> None:
        await self._disconnected.wait()

    async def get(self, path: str, watch: Watcher | None = None) -> Node | None:
        [node] = await self._perform([_read(View.DATA, path, watch)])
        return cast(Node | None, node)

    async def get_many(
        self, paths: Sequence[str], watch: Callable[[str], Watcher] | None = None
    ) -> list[Node | None]:
        if not paths:
            await self._perform([])
        if watch is not None:
            return cast(list[Node | None], await self._read_each(View.DATA, paths, watch))
        for path in paths:
            check_path(path)
        starts = range(0, len(paths), _READ_BATCH)
        calls = [_Call(ReadMany(paths[start : start + _READ_BATCH])) for start in starts]
        nodes: list[Node | None] = []
        for start in range(0, len(calls), _BATCHES_AT_ONCE):
            for batch in await self._perform(calls[start : start + _BATCHES_AT_ONCE]):
                nodes += cast(list[Node | None], batch)
        return nodes

    async def children(self, path: str, watch: Watcher | None = None) -> list[str]:
        [names] = await self._perform([_read(View.CHILDREN, path, watch)])
        return sorted(cast(list[str] | None, names) or [])

    async def children_of_many(
        self, paths: Sequence[str], watch: Callable[[str], Watcher] | None = None
    ) -> list[list[str]]:
        replies = await self._read_each(View.CHILDREN, paths, watch)
        return [sorted(cast(list[str] | None, names) or []) for names in replies]

    async def _read_each(
        self, view: View, paths: Sequence[str], watch: Callable[[str], Watcher] | None
    ) -> list[Reply]:
        replies: list[Reply] = []
        for start in range(0, len(paths), _PIPELINE_DEPTH):
            batch = paths[start : start + _PIPELINE_DEPTH]
            replies += await self._perform([_read(view, p, watch and watch(p)) for p in batch])
        return replies

    async def write(self, *ops: Op) -> None:
        check_write(ops, self.chroot)
        await self._perform([_Call(Write(ops))] if ops else [])

    async def pipeline(
        self, requests: Sequence[Request], *, return_errors: bool = False
    ) -> list[Reply]:
        """Send requests that set no watch, without waiting for each reply before the next."""
        replies: list[Reply] = []
        for start in range(0, len(requests), _READ_BATCH):
            calls = [_Call(request) for request in requests[start : start + _READ_BATCH]]
            replies += await self._perform(calls, return_errors)
        return replies

    async def wait_expired(self) -> None:
        await self._ended.wait()

    async def _perform(self, calls: list[_Call], return_errors: bool = False) -> list[Reply]:
        if self.ended or not calls:
            await trio.lowlevel.checkpoint()
            if self.ended:
                raise SessionExpired(self._end_reason)
            return []
        # Not a full checkpoint: calls must reach the server in the order they were made.
        await trio.lowlevel.checkpoint_if_cancelled()
        self._unsent += calls
        self._send_queued()
        try:
            await calls[-1].done.wait()
            for call in calls:
                if not call.done.is_set():
                    await call.done.wait()
        except BaseException:
            for call in calls:
                call.abandoned = True
            self._unsent = deque(call for call in self._unsent if not call.abandoned)
            raise
        for call in calls:
            if isinstance(call.reply, StoreError) and not return_errors:
                raise call.reply
        return [call.reply for call in calls]

    def _send_queued(self) -> None:
        while self._send and self._unsent and len(self._in_flight) < MAX_IN_FLIGHT:
            call = self._unsent.popleft()
            self._in_flight.append(call)
            self._send(call.request)

    def on_connected(
        self, session_id: int, timeout: float, send: Callable[[Request], None]
    ) -> None:
        if self.ended:
            return
        if self._disconnected.is_set():
            self._disconnected = trio.Event()
        self.session_id, self.session_timeout, self._send = session_id, timeout, send
        self._connected.set()
        self._send_queued()

    def on_reply(self, reply: Reply) -> None:
        """Answer the oldest request in flight."""
        if self.ended:
            return
        call = self._in_flight.popleft()
        if call.abandoned or call.watcher is None or isinstance(reply, StoreError):
            call.finish(reply)
        else:
            self._on_watched_reply(call, call.watcher, reply)
        self._send_queued()

    def _on_watched_reply(self, call: _Call, watcher: Watcher, reply: Reply) -> None:
        read = cast(Read, call.request)
        if reply is None and call.diverted_from is None:
            # The node is missing, so the server kept no watch. Ask in the one way that keeps one.
            call.request, call.diverted_from = Read(View.EXISTS, read.path, watch=True), read
            self._unsent.appendleft(call)
        elif reply is not None and call.diverted_from is not None:
            # It was created between the two requests.
            call.request, call.diverted_from = call.diverted_from, None
            self._unsent.appendleft(call)
        else:
            watchers = self._watchers.setdefault(read.path, [])
            if (read.watched_view, watcher) not in watchers:
                watchers.append((read.watched_view, watcher))
            call.finish(reply)

    def on_change(self, change: Change, path: str) -> None:
        due: list[Watcher] = []
        for view, watcher in self._watchers.pop(path, []):
            if view not in change.views:
                self._watchers.setdefault(path, []).append((view, watcher))
            elif watcher not in due:
                due.append(watcher)
        for watcher in due:
            watcher()

    def on_disconnected(self) -> None:
        """The connection broke. The transport reports nothing more from it."""
        self._lose_connection()
        while self._in_flight:
            call = self._in_flight.pop()
            if isinstance(call.request, Write):
                path = call.request.ops[-1].path
                call.finish(ConnectionLost(f"lost {self.name}'s reply to a write of {path}"))
            elif not call.abandoned:
                self._unsent.appendleft(call)
        self._fire_all()

    def on_expired(self) -> None:
        self._end("has expired")
        self._fire_all()

    def close(self) -> None:
        """The owner is leaving. Its watchers are not called: what they refer to may be gone."""
        self._end("was closed")
        self._watchers.clear()

    def _end(self, how: str) -> None:
        if self.ended:
            return
        self._end_reason = f"{self.name} session {self.session_id:#x} {how}"
        self._ended.set()
        self._lose_connection()
        for queue in (self._in_flight, self._unsent):
            while queue:
                queue.popleft().finish(SessionExpired(self._end_reason))

    def _lose_connection(self) -> None:
        if self.is_connected:
            self._send, self._connected = None, trio.Event()
            self._disconnected.set()

    def _fire_all(self) -> None:
        for path in list(self._watchers):
            self.on_change(Change.DELETED, path)  # the change that fires every kind of watch


def _read(view: View, path: str, watcher: Watcher | None) -> _Call:
    check_path(path)
    return _Call(Read(view, path, watch=watcher is not None), watcher)
