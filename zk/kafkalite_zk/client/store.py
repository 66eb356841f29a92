"""A `Store` on a real ZooKeeper: opens one session, and keeps it connected until it ends."""

import logging
import os
import random
import socket
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, aclosing, asynccontextmanager
from functools import partial
from typing import Any

import trio
from kazoo.exceptions import NoAuthError
from kazoo.protocol.serialization import Exists, Sync

from kafkalite.net.tls_errors import explain_tls_failure, refuses_certificate
from kafkalite.store.interface import Denied, StoreError, Unreachable, Untrusted
from kafkalite.store.session import Acl, Request, Session
from kafkalite_zk.access import ANONYMOUS, Access
from kafkalite_zk.client import messages
from kafkalite_zk.client.connection import Connection, ConnectResponse
from kafkalite_zk.client.protection import OPEN, Protection
from kafkalite_zk.connect_string import ConnectString, parse_connect_string

log = logging.getLogger(__name__)

# Seconds between rounds of the servers. The delay doubles while none of them answers.
_FIRST_RETRY_DELAY = 0.02
_MAX_RETRY_DELAY = 0.25

# A server that is starting may accept a connection and never answer, so the first wait for a
# handshake is short. It doubles after each timeout, for the sake of servers that are only slow.
_FIRST_HANDSHAKE_TIMEOUT = 0.25
_TLS_EXTRA_TIME = 2.0  # more, for a JVM's first TLS handshake is slow

# kazoo pings an idle server up to 0.4 s apart, however short the session timeout.
_MIN_SILENCE = 0.6

# After this many seconds of trying to close a session, it is left to expire.
_CLOSE_TIMEOUT = 1.0


@asynccontextmanager
async def open_kazoo_store(
    connect: str,
    *,
    session_timeout: float,
    connection_timeout: float,
    access: Access = ANONYMOUS,
    protection: Protection | None = None,
    read_only: bool = False,
) -> AsyncIterator["KazooSession"]:
    """Open a session. `connect` is `host:port[,host:port...][/chroot]`; the chroot is created.

    With `read_only` it is not, and a server that is in read-only mode will do.
    """
    target, address = parse_connect_string(connect), connect.strip()
    session = KazooSession(protection)
    reconnector = _Reconnector(session, target, access, session_timeout, read_only)
    # A nursery would wrap every exception from the caller's block in an ExceptionGroup.
    trio.lowlevel.spawn_system_task(reconnector.run, name=f"ZooKeeper session on {connect}")
    try:
        try:
            with trio.fail_after(connection_timeout) as reconnector.opening:
                await session.wait_connected()
                if target.chroot and not read_only:
                    await session.ensure(target.chroot)
        except trio.TooSlowError:
            causes = "; ".join(dict.fromkeys(reconnector.failures.values())) or "no answer"
            if reconnector.untrusted:
                raise Untrusted(f"cannot use ZooKeeper at {address}: {causes}") from None
            raise Unreachable(
                f"cannot reach ZooKeeper at {address} within {connection_timeout:g} s: {causes}"
            ) from None
        except StoreError as error:
            kind = Untrusted if isinstance(error, Denied) else Unreachable
            raise kind(f"cannot use ZooKeeper at {address}: {error}") from None
        session.chroot = target.chroot
        yield session
    finally:
        await reconnector.close()


class KazooSession(Session):
    def __init__(self, protection: Protection | None) -> None:
        super().__init__()
        self._protection = protection

    def acl_for(self, path: str) -> Acl:
        return self._protection.acl(path) if self._protection else OPEN

    async def protect(self) -> None:
        if self._protection:
            await self._protection.apply(self)

    async def join_protection(self) -> None:
        """For a tool, in a tree that brokers have protected: give new nodes the same ACLs."""
        if self._protection:
            await self._protection.join(self)


class _CredentialsRefused(OSError):
    """One side did not accept the other's credentials."""


class _Reconnector:
    """Keeps a session connected, to one server after another."""

    def __init__(
        self,
        session: KazooSession,
        target: ConnectString,
        access: Access,
        timeout: float,
        read_only: bool,
    ) -> None:
        self.failures: dict[tuple[str, int], str] = {}  # the latest, for each server
        self.untrusted: set[tuple[str, int]] = set()  # those whose failure was over credentials
        self.opening = trio.CancelScope()  # the owner's wait for the first connection
        self._session = session
        self._access = access
        self._read_only = read_only
        self._servers = random.sample(target.servers, len(target.servers))  # to spread the load
        self._timeout = timeout
        self._granted: ConnectResponse | None = None
        self._connection: Connection | None = None  # set while it carries the session
        self._seen_zxid = 0
        self._last_connected = trio.current_time()
        self._handshake_timeouts = dict.fromkeys(self._servers, _FIRST_HANDSHAKE_TIMEOUT)
        self._retry_delay = _FIRST_RETRY_DELAY
        self._scope = trio.CancelScope()
        self._finished = trio.Event()

    async def run(self) -> None:
        try:
            with self._scope:
                while True:
                    for server in self._servers:
                        await self._try_server(server)
                    await trio.sleep(self._retry_delay)
                    self._retry_delay = min(2 * self._retry_delay, _MAX_RETRY_DELAY)
        finally:
            self._finished.set()

    async def close(self) -> None:
        self._session.close()
        if self._connection:
            self._connection.close_session()
        # If the connection is down just now, the next one closes the session.
        self._scope.relative_deadline = _CLOSE_TIMEOUT if self._granted else 0
        with trio.CancelScope(shield=True):
            await self._finished.wait()

    async def _try_server(self, server: tuple[str, int]) -> None:
        try:
            addresses = await trio.socket.getaddrinfo(*server, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            self.failures[server] = f"the name {server[0]} does not resolve"
            return
        for family, _, _, _, address in addresses:
            try:
                await self._connect(server, family, address)
            except trio.TooSlowError:
                self.failures[server] = "no answer"
                doubled = 2 * self._handshake_timeouts[server]
                self._handshake_timeouts[server] = min(doubled, max(self._timeout / 3, 1))
            except OSError as error:
                cause = os.strerror(error.errno).lower() if error.errno else str(error)
                self.failures[server] = cause
                self._handshake_timeouts[server] = _FIRST_HANDSHAKE_TIMEOUT
                if isinstance(error, _CredentialsRefused):
                    if self._granted and server not in self.untrusted:
                        log.warning("Cannot return to ZooKeeper at %s:%d: %s", *server, cause)
                    self.untrusted.add(server)
                    if len(self.untrusted) == len(set(self._servers)):
                        self.opening.cancel()  # every server has refused, so stop waiting
                    await trio.sleep(_MAX_RETRY_DELAY)  # handshakes cost the server too

    async def _connect(self, server: tuple[str, int], family: int, address: Any) -> None:
        deadline = trio.current_time() + self._handshake_timeouts[server]
        # A server refuses, without a word, a client that has seen more than it has. That keeps
        # reads from going back in time, but a server that lost its data would refuse for ever.
        overdue = trio.current_time() - self._last_connected > self._timeout
        with ExitStack() as stack:
            sock = stack.enter_context(socket.socket(family))
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with trio.fail_at(deadline), trio.socket.from_stdlib_socket(sock.dup()) as connecting:
                await connecting.connect(address)
            if sock.getsockname() == sock.getpeername():
                # Trying a closed local port often enough ends in a socket connected to itself.
                raise OSError("connection refused")
            if self._access.tls:
                deadline += _TLS_EXTRA_TIME
                with trio.fail_at(deadline):
                    sock = stack.enter_context(await _start_tls(sock, self._access.tls, server[0]))
            seen_zxid = 0 if overdue else self._seen_zxid
            connection = Connection(
                sock, self._access, self._timeout, self._granted, seen_zxid, self._read_only
            )
            async with aclosing(connection):
                with trio.fail_at(deadline):
                    await connection.handshake_done.wait()
                granted, error = connection.granted, connection.buffered.error
                # In TLS 1.3 a server refuses a certificate only after the client has finished.
                if isinstance(error, ssl.SSLError) and refuses_certificate(error):
                    raise _CredentialsRefused(explain_tls_failure(error))
                if granted is None or (granted.expired and self._granted is None):
                    hint = "it distrusts this client" if self._access.tls else "it expects TLS"
                    causes = f"not ZooKeeper, no quorum, at its limit, or {hint}"
                    raise OSError(f"the server hung up ({causes})")
                if granted.expired and not (self._session.session_id or self._session.ended):
                    self._granted = None  # Nothing has used it, so a new one can take its place.
                    raise OSError("the session expired before it could be used")
                if granted.expired:
                    self._scope.cancel()
                    self._session.on_expired()
                    return
                self._granted, self._timeout = granted, granted.timeout
                self.failures.pop(server, None)
                await self._run_session(connection, granted)
        if self._connection:
            self.untrusted.discard(server)
            self._on_disconnected(server, connection)
        else:
            self.failures[server] = "the server dropped the session (it may want another login)"

    async def _run_session(self, connection: Connection, granted: ConnectResponse) -> None:
        # A write that lost its reply may have reached another member of the ensemble. After a
        # sync this one has it too, if it ever will, so reading back is decisive.
        # A read-only server refuses a sync, so there any read shows that the session is accepted.
        first = Exists("/", None) if self._read_only else Sync("/")
        connection.send(first, partial(self._on_synced, connection, granted))
        # kazoo takes every request for a ping, so a busy client would never notice silence.
        limit = max(granted.timeout * 2 / 3, _MIN_SILENCE)
        ended = connection.ended
        while not ended.is_set() and (left := connection.last_heard + limit - time.monotonic()) > 0:
            with trio.move_on_after(left):
                await ended.wait()

    def _on_synced(self, connection: Connection, granted: ConnectResponse, result: Any) -> None:
        if isinstance(result, Exception) and not isinstance(result, NoAuthError):
            connection.abort()
            return
        if connection.zxid < self._seen_zxid:
            log.warning("ZooKeeper has lost writes that it acknowledged; ending the session")
            self._session.on_expired()
        self._connection = connection
        if self._session.ended:
            connection.close_session()
            return
        log.info("ZooKeeper session %#x is connected", granted.session_id)
        transport = _Transport(self._session, connection)
        self._session.on_connected(granted.session_id, granted.timeout, transport.send)

    def _on_disconnected(self, server: tuple[str, int], connection: Connection) -> None:
        self._connection = None
        if self._session.ended and connection.closed_session:
            self._scope.cancel()
            return
        log.info("Lost the connection to ZooKeeper at %s:%d", *server)
        # Counter 0 of an epoch is no transaction. Only a new leader shows it, not its followers.
        if connection.zxid & 0xFFFFFFFF:
            self._seen_zxid = max(self._seen_zxid, connection.zxid)
        self._last_connected = trio.current_time()
        self._handshake_timeouts[server] = _FIRST_HANDSHAKE_TIMEOUT
        self._retry_delay = _FIRST_RETRY_DELAY
        self._session.on_disconnected()


async def _start_tls(plain: socket.socket, context: ssl.SSLContext, host: str) -> ssl.SSLSocket:
    """Shake hands on the loop, where it can be cancelled. The result takes `plain` over."""
    plain.setblocking(False)
    with ExitStack() as on_failure:
        sock = context.wrap_socket(plain, server_hostname=host, do_handshake_on_connect=False)
        on_failure.enter_context(sock)
        while True:
            try:
                sock.do_handshake()
            except ssl.SSLWantReadError:
                await trio.lowlevel.wait_readable(sock)
            except ssl.SSLWantWriteError:
                await trio.lowlevel.wait_writable(sock)
            except (ssl.SSLEOFError, ConnectionError):
                raise OSError("the server hung up on TLS (is that its secureClientPort?)") from None
            except ssl.SSLError as error:
                raise _CredentialsRefused(explain_tls_failure(error)) from None
            else:
                on_failure.pop_all()
                return sock


class _Transport:
    """Passes a session's requests to one connection, and its replies and events back."""

    def __init__(self, session: KazooSession, connection: Connection) -> None:
        self._session = session
        self._connection = connection
        self._failed = False

    def send(self, request: Request) -> None:
        session = self._session
        message = messages.encode(request, session.chroot, session.acl_for, self._on_event)
        self._connection.send(message, partial(self._on_result, request))

    def _on_result(self, request: Request, result: Any) -> None:
        if self._failed:
            return  # replies are matched by order, which a missing one has upset
        try:
            reply = messages.decode(request, result)
        except messages.Unanswered:
            self._failed = True
            self._connection.abort()
        else:
            self._session.on_reply(reply)

    def _on_event(self, event: Any) -> None:
        if change := messages.CHANGES.get(event.type):
            self._session.on_change(change, event.path.removeprefix(self._session.chroot) or "/")
