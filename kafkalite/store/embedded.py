"""A ZooKeeper in memory, on one trio loop, whose links to its clients break on command.

It uses no threads, no randomness and only trio's clock, so a seeded simulation replays exactly.
It needs no task from its caller. Call everything but the constructors from that one loop.
"""

import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

import trio

from kafkalite.store.interface import Store, StoreError, Unreachable
from kafkalite.store.session import AclRequest, Reply, Request, Session, Write
from kafkalite.store.timers import Timers
from kafkalite.store.tree import Changes, Tree
from kafkalite.store.watches import Watches


class _Direction:
    """One direction of a connection. Messages are delayed, but never overtake each other."""

    def __init__(self, timers: Timers, latency: Callable[[], float] | None) -> None:
        self._timers = timers
        self._latency = latency
        self._last_arrival = float("-inf")
        self.broken = False

    def send(self, deliver: Callable[[], None]) -> None:
        delay = self._latency() if self._latency else 0.0
        self._last_arrival = max(self._last_arrival, trio.current_time() + delay)
        self._timers.call_at(self._last_arrival, lambda: None if self.broken else deliver())


@dataclass(slots=True)
class _Connection:
    to_server: _Direction
    to_client: _Direction
    watches: Watches


@dataclass(slots=True, eq=False)
class _ServerSession:
    """The server's half of a session."""

    id: int
    timeout: float
    owner: Session
    connection: _Connection | None = None
    expires_at: float | None = None  # None while the server hears from the owner


class EmbeddedZooKeeper:
    def __init__(self, timers: Timers | None = None, tree: Tree | None = None) -> None:
        self._tree = tree or Tree()
        self._timers = timers or Timers()
        self._sessions: dict[int, _ServerSession] = {}
        self._session_ids = itertools.count(1)

    def client(
        self,
        session_timeout: float = 6.0,
        *,
        connection_timeout: float | None = None,
        latency: Callable[[], float] | None = None,
    ) -> "EmbeddedClient":
        """Add one machine's link. `latency` gives the seconds that each message takes, each way.

        As in Kafka, the connection timeout defaults to the session timeout.
        """
        if connection_timeout is None:
            connection_timeout = session_timeout
        return EmbeddedClient(self, session_timeout, connection_timeout, latency)

    def _open_session(self, owner: Session, timeout: float) -> _ServerSession:
        session = _ServerSession(next(self._session_ids), timeout, owner)
        self._sessions[session.id] = session
        return session

    def _write(self, session: _ServerSession, write: Write) -> Reply:
        try:
            self._fire_watches(self._tree.apply(write.ops, session.id))
        except StoreError as error:
            return error
        return True

    def _fire_watches(self, changes: Changes) -> None:
        for change, path in changes:
            for session in self._sessions.values():
                if (connection := session.connection) and connection.watches.fire(change, path):
                    connection.to_client.send(partial(session.owner.on_change, change, path))

    def _disconnect(self, session: _ServerSession) -> None:
        """Drop what is in flight, and end the session unless its owner is back in time."""
        if session.connection:
            session.connection.to_server.broken = session.connection.to_client.broken = True
            session.connection = None
        if session.expires_at is None and session.id in self._sessions:
            session.expires_at = trio.current_time() + session.timeout
            self._timers.call_at(session.expires_at, partial(self._end_if_overdue, session))

    def _end_if_overdue(self, session: _ServerSession) -> None:
        if session.expires_at is not None and session.expires_at <= trio.current_time():
            self._end(session)

    def _end(self, session: _ServerSession) -> None:
        if self._sessions.pop(session.id, None):
            self._fire_watches(self._tree.remove_ephemerals(session.id))


@dataclass(eq=False)
class EmbeddedClient:
    """One machine's link to an `EmbeddedZooKeeper`. A fault strikes all of its sessions."""

    _server: EmbeddedZooKeeper
    _session_timeout: float
    _connection_timeout: float
    _latency: Callable[[], float] | None
    _sessions: list[_ServerSession] = field(default_factory=list)
    _cut: bool = False
    _crashed: bool = False
    _lost_replies: list[bool] = field(default_factory=list)  # for each, whether its write applies

    @asynccontextmanager
    async def connect(self, owner: Session | None = None) -> AsyncIterator[Store]:
        """A `Connector`."""
        session = self._server._open_session(owner or Session(), self._session_timeout)
        self._sessions.append(session)
        try:
            self._connect(session)
            with trio.move_on_after(self._connection_timeout) as opening:
                await session.owner.wait_connected()
            if opening.cancelled_caught:
                raise Unreachable(
                    f"cannot reach the embedded ZooKeeper within {self._connection_timeout:g} s"
                )
            yield session.owner
        finally:
            self._sessions.remove(session)
            session.owner.close()
            # Over a dead link the server never hears of the close, and waits out the timeout.
            if not self._cut or not session.owner.session_id:
                self._server._end(session)
            self._server._disconnect(session)

    def cut(self) -> None:
        """Break the link. Calls wait, and a write in flight raises `ConnectionLost`.

        The server ends the session after its timeout. The owner learns of that after `heal`.
        """
        if not self._cut:
            self._cut = True
            for session in self._sessions:
                self._reconnect(session)

    def heal(self) -> None:
        if self._cut and not self._crashed:
            self._cut = False
            for session in self._sessions:
                self._connect(session)

    def expire(self) -> None:
        """Have the server end the session now."""
        for session in self._sessions:
            if session.owner.session_id:
                self._server._end(session)
                self._reconnect(session)

    def crash(self) -> None:
        """The process died. It hears nothing more, and its session lingers until the timeout."""
        self._cut = self._crashed = True
        for session in self._sessions:
            self._server._disconnect(session)

    def lose_next_reply(self, applied: bool) -> None:
        """Break the connection under the next write, after the server has seen it or before."""
        self._lost_replies.append(applied)

    def _reconnect(self, session: _ServerSession) -> None:
        self._server._disconnect(session)
        if not self._crashed:
            session.owner.on_disconnected()
            self._connect(session)

    def _connect(self, session: _ServerSession) -> None:
        if self._cut or session.owner.ended:
            return
        to_server, to_client = (_Direction(self._server._timers, self._latency) for _ in range(2))
        session.connection = _Connection(to_server, to_client, Watches())
        to_server.send(partial(self._handshake, session, session.connection))

    def _handshake(self, session: _ServerSession, connection: _Connection) -> None:
        if not session.owner.session_id:  # It is not open yet, so it cannot have expired.
            self._server._sessions[session.id] = session
        if session.id not in self._server._sessions:
            connection.to_client.send(session.owner.on_expired)
            return
        session.expires_at = None

        def send(request: Request) -> None:
            connection.to_server.send(partial(self._serve, session, connection, request))

        accept = partial(session.owner.on_connected, session.id, session.timeout, send)
        connection.to_client.send(accept)

    def _serve(self, session: _ServerSession, connection: _Connection, request: Request) -> None:
        assert not isinstance(request, AclRequest)  # nobody else can reach this tree
        if not isinstance(request, Write):
            reply = connection.watches.read(self._server._tree, request)
        elif not self._lost_replies:
            reply = self._server._write(session, request)
        else:
            if self._lost_replies.pop(0):
                self._server._write(session, request)
            self._reconnect(session)
            return
        connection.to_client.send(partial(session.owner.on_reply, reply))
