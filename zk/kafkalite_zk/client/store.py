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
from kazoo.protocol.serialization import Sync

from kafkalite.net.tls_errors import explain_tls_failure, refuses_certificate
from kafkalite.store.interface import Denied, Store, StoreError, Unreachable, Untrusted
from kafkalite.store.session import Acl, Request, Session
from kafkalite_zk.access import ANONYMOUS, Access
from kafkalite_zk.client import messages as kazoo_messages
from kafkalite_zk.client.link import Grant, Link
from kafkalite_zk.client.protection import OPEN, Protection
from kafkalite_zk.connect_string import ConnectString, parse_connect_string

log = logging.getLogger(__name__)

# Seconds between rounds of the servers. The delay doubles while none of them answers.
_FIRST_RETRY_DELAY = 0.02
_MAX_RETRY_DELAY = 0.25

# A server that is starting may accept a connection and never answer, so the first wait for a
# handshake is short. It doubles after each timeout, for the sake of servers that are only slow.
_FIRST_PATIENCE = 0.25
_TLS_PATIENCE = 2.0  # more, for a JVM's first TLS handshake is slow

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
) -> AsyncIterator[Store]:
    """Open a session. `connect` is `host:port[,host:port...][/chroot]`; the chroot is created."""
    target = parse_connect_string(connect)
    session = _KazooSession(protection)
    keeper = _Keeper(session, target, access, session_timeout)
    # A nursery would wrap every exception from the caller's block in an ExceptionGroup.
    trio.lowlevel.spawn_system_task(keeper.run, name=f"ZooKeeper session on {connect}")
    try:
        try:
            with trio.fail_after(connection_timeout) as keeper.opening:
                await session.wait_opened()
                if target.chroot:
                    await session.ensure(target.chroot)
        except trio.TooSlowError:
            causes = "; ".join(dict.fromkeys(keeper.failures.values())) or "no answer"
            if keeper.distrust:
                raise Untrusted(f"cannot use ZooKeeper at {connect.strip()}: {causes}") from None
            raise Unreachable(
                f"cannot reach ZooKeeper at {connect.strip()} within {connection_timeout:g} s: "
                + causes
            ) from None
        except StoreError as error:
            kind = Untrusted if isinstance(error, Denied) else Unreachable
            raise kind(f"cannot use ZooKeeper at {connect.strip()}: {error}") from None
        session.chroot = target.chroot
        yield session
    finally:
        await keeper.close()


class _KazooSession(Session):
    def __init__(self, protection: Protection | None) -> None:
        super().__init__()
        self._protection = protection

    def acl_for(self, path: str) -> Acl:
        return self._protection.acl(path) if self._protection else OPEN

    async def protect(self) -> None:
        if self._protection:
            await self._protection.apply(self)

    async def join_protection(self) -> None:
        if self._protection:
            await self._protection.join(self)


class _Distrust(OSError):
    """One side did not accept the other's credentials."""


class _Keeper:
    """Carries a session over one connection after another."""

    def __init__(
        self, session: _KazooSession, target: ConnectString, access: Access, timeout: float
    ) -> None:
        self.failures: dict[tuple[str, int], str] = {}  # the latest, for each server
        self.distrust: set[tuple[str, int]] = set()  # those whose failure was over credentials
        self.opening = trio.CancelScope()  # the owner's wait for the first connection
        self._session = session
        self._access = access
        self._servers = random.sample(target.servers, len(target.servers))  # to spread the load
        self._timeout = timeout
        self._grant: Grant | None = None
        self._link: Link | None = None  # set while it carries the session
        self._seen_zxid = 0
        self._last_connected = trio.current_time()
        self._patience = dict.fromkeys(self._servers, _FIRST_PATIENCE)
        self._retry_delay = _FIRST_RETRY_DELAY
        self._scope = trio.CancelScope()
        self._finished = trio.Event()

    async def run(self) -> None:
        try:
            with self._scope:
                while True:
                    for server in self._servers:
                        await self._visit(server)
                    await trio.sleep(self._retry_delay)
                    self._retry_delay = min(2 * self._retry_delay, _MAX_RETRY_DELAY)
        finally:
            self._finished.set()

    async def close(self) -> None:
        self._session.close()
        if self._link:
            self._link.close_session()
        # If the connection is down just now, the next one closes the session.
        self._scope.relative_deadline = _CLOSE_TIMEOUT if self._grant else 0
        with trio.CancelScope(shield=True):
            await self._finished.wait()

    async def _visit(self, server: tuple[str, int]) -> None:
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
                self._patience[server] = min(2 * self._patience[server], max(self._timeout / 3, 1))
            except OSError as error:
                cause = os.strerror(error.errno).lower() if error.errno else str(error)
                self.failures[server] = cause
                self._patience[server] = _FIRST_PATIENCE
                if isinstance(error, _Distrust):
                    if self._grant and server not in self.distrust:
                        log.warning("Cannot return to ZooKeeper at %s:%d: %s", *server, cause)
                    self.distrust.add(server)
                    if len(self.distrust) == len(self._patience):
                        self.opening.cancel()  # waiting longer would not change their minds
                    await trio.sleep(_MAX_RETRY_DELAY)  # handshakes cost the server too

    async def _connect(self, server: tuple[str, int], family: int, address: Any) -> None:
        deadline = trio.current_time() + self._patience[server]
        # A server refuses, without a word, a client that has seen more than it has. That keeps
        # reads from going back in time, but a server that lost its data would refuse for ever.
        overdue = trio.current_time() - self._last_connected > self._timeout
        with ExitStack() as stack:
            sock = stack.enter_context(socket.socket(family))
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with trio.fail_at(deadline), trio.socket.from_stdlib_socket(sock.dup()) as dialler:
                await dialler.connect(address)
            if sock.getsockname() == sock.getpeername():
                # Dialling a closed local port often enough ends in a socket connected to itself.
                raise OSError("connection refused")
            if self._access.tls:
                deadline += _TLS_PATIENCE
                with trio.fail_at(deadline):
                    sock = stack.enter_context(await _start_tls(sock, self._access.tls, server[0]))
            seen_zxid = 0 if overdue else self._seen_zxid
            link = Link(sock, self._access, self._timeout, self._grant, seen_zxid)
            async with aclosing(link):
                with trio.fail_at(deadline):
                    await link.greeted.wait()
                # In TLS 1.3 a server refuses a certificate only after the client has finished.
                if isinstance(link.error, ssl.SSLError) and refuses_certificate(link.error):
                    raise _Distrust(explain_tls_failure(link.error))
                if link.grant is None or (link.grant.expired and self._grant is None):
                    hint = "it distrusts this client" if self._access.tls else "it expects TLS"
                    raise OSError(
                        f"the server hung up (not ZooKeeper, no quorum, at its limit, or {hint})"
                    )
                if link.grant.expired:
                    self._expire()
                    return
                self._grant, self._timeout = link.grant, link.grant.timeout
                self.failures.pop(server, None)
                await self._carry(link, link.grant)
        if self._link:
            self.distrust.discard(server)
            self._on_disconnected(server)
        else:
            self.failures[server] = "the server dropped the session (it may want another login)"

    async def _carry(self, link: Link, grant: Grant) -> None:
        # A write that lost its reply may have reached another member of the ensemble. After a
        # sync this one has it too, if it ever will, so reading back is decisive.
        link.send(Sync("/"), partial(self._on_synced, link, grant))
        # kazoo takes every request for a ping, so a busy client would never notice silence.
        limit = max(grant.timeout * 2 / 3, _MIN_SILENCE)
        while not link.ended.is_set() and (left := link.last_heard + limit - time.monotonic()) > 0:
            with trio.move_on_after(left):
                await link.ended.wait()

    def _on_synced(self, link: Link, grant: Grant, result: Any) -> None:
        if isinstance(result, Exception):
            link.abort()
            return
        if link.zxid < self._seen_zxid:
            log.warning("ZooKeeper has lost writes that it acknowledged; ending the session")
            self._session.on_expired()
        self._link = link
        if self._session.ended:
            link.close_session()
            return
        log.info("ZooKeeper session %#x is connected", grant.session_id)
        carrier = _Carrier(self._session, link)
        self._session.on_connected(grant.session_id, grant.timeout, carrier.send)

    def _on_disconnected(self, server: tuple[str, int]) -> None:
        assert self._link is not None
        link, self._link = self._link, None
        if self._session.ended and link.closed_session:
            self._scope.cancel()
            return
        log.info("Lost the connection to ZooKeeper at %s:%d", *server)
        # Counter 0 of an epoch is no transaction. Only a new leader shows it, not its followers.
        if link.zxid & 0xFFFFFFFF:
            self._seen_zxid = max(self._seen_zxid, link.zxid)
        self._last_connected = trio.current_time()
        self._patience[server], self._retry_delay = _FIRST_PATIENCE, _FIRST_RETRY_DELAY
        self._session.on_disconnected()

    def _expire(self) -> None:
        self._scope.cancel()
        self._session.on_expired()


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
                raise _Distrust(explain_tls_failure(error)) from None
            else:
                on_failure.pop_all()
                return sock


class _Carrier:
    """Passes a session's requests to one link, and the link's replies and events back."""

    def __init__(self, session: _KazooSession, link: Link) -> None:
        self._session = session
        self._link = link
        self._failed = False

    def send(self, request: Request) -> None:
        session = self._session
        message = kazoo_messages.encode(request, session.chroot, session.acl_for, self._on_event)
        self._link.send(message, partial(self._on_result, request))

    def _on_result(self, request: Request, result: Any) -> None:
        if self._failed:
            return  # replies are matched by order, which a missing one has upset
        try:
            reply = kazoo_messages.decode(request, result)
        except kazoo_messages.Unanswered:
            self._failed = True
            self._link.abort()
        else:
            self._session.on_reply(reply)

    def _on_event(self, event: Any) -> None:
        if change := kazoo_messages.CHANGES.get(event.type):
            self._session.on_change(change, event.path.removeprefix(self._session.chroot) or "/")
