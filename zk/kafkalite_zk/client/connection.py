"""One TCP connection to ZooKeeper, spoken by kazoo on one thread and reported on the trio loop.

Left to itself kazoo reconnects, replays queued requests, opens a new session after an expiry, and
reports replies, watches and state changes on three threads in no fixed order. So each `Connection`
has a client of its own, which is handed one connected socket and ends with it. All use of kazoo's
private names is in this file.
"""

import contextlib
import itertools
import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import trio
from kazoo.client import KazooClient
from kazoo.handlers.threading import SequentialThreadingHandler
from kazoo.protocol.connection import CLOSE_RESPONSE, ConnectionHandler
from kazoo.protocol.serialization import CloseInstance, Connect

from kafkalite_zk.access import Access
from kafkalite_zk.client.sockets import BufferedSocket, WakeupPipe

# kazoo logs a warning for every failed attempt, and passwords when debugging.
_MUTED = logging.Logger("kazoo", level=logging.CRITICAL + 1)


@dataclass(frozen=True, slots=True)
class ConnectResponse:
    """A server's answer to the handshake."""

    session_id: int
    password: bytes
    timeout: float

    @property
    def expired(self) -> bool:
        return self.timeout <= 0


class Connection:
    def __init__(
        self,
        sock: socket.socket,
        access: Access,
        timeout: float,
        resume: ConnectResponse | None,
        seen_zxid: int,
        read_only: bool,
    ) -> None:
        """Start the handshake. A server that has not yet reached `seen_zxid` hangs up."""
        self.granted: ConnectResponse | None = None
        self.handshake_done = trio.Event()  # the handshake has been answered, or never will be
        self.ended = trio.Event()  # nothing more will be reported
        self.last_heard = time.monotonic()  # kept by the thread, so a stalled loop is no silence
        self.zxid = 0  # the newest that this server has shown
        self.closed_session = False  # the server has confirmed `close_session`
        self.buffered = BufferedSocket(sock)

        self._socket = sock
        self._token = trio.lowlevel.current_trio_token()
        self._reports: deque[Callable[[], None]] = deque()
        self._handler = _Handler(self, WakeupPipe(lambda: len(self._client._queue)))
        self._client = KazooClient(
            timeout=timeout,
            client_id=resume and (resume.session_id, resume.password),
            handler=self._handler,
            connection_retry={"max_tries": 1},
            auth_data=[("digest", access.digest)] if access.digest else [],
            read_only=read_only,
            logger=_MUTED,
        )
        self._client.last_zxid = seen_zxid
        self._client._connection = _ConnectionHandler(self, self._client)
        self._client.start_async()

    def send(self, request: Any, on_result: Callable[[Any], None]) -> None:
        """Queue one of kazoo's requests. Its result, or its exception, comes on the trio loop."""

        def report(result: Any) -> None:
            self.report(partial(on_result, result))

        # Not an AsyncResult, whose callback could be linked after a later event's.
        self._client._call(request, SimpleNamespace(set=report, set_exception=report))

    def close_session(self) -> None:
        """The connection ends once the server has answered."""
        self.send(CloseInstance, lambda _: None)

    def abort(self) -> None:
        """Hang up, which leaves the session open."""
        with contextlib.suppress(OSError):
            # An SSLSocket's own method would first turn encryption off, while the thread reads.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    async def aclose(self) -> None:
        self.abort()
        # Every wait of the thread's is on the socket, so it ends at once.
        with trio.CancelScope(shield=True):
            await self.ended.wait()
            while self._handler.thread.is_alive():
                await trio.sleep(0.001)
        self._client.close()

    def report(self, callback: Callable[[], None]) -> None:
        """Queue a callback for the trio loop. They run in order, after `wake_loop`."""
        self._reports.append(callback)

    def wake_loop(self) -> None:
        if self._reports:
            self._token.run_sync_soon(self._drain)

    def _drain(self) -> None:
        while self._reports:
            self._reports.popleft()()


class _Handler(SequentialThreadingHandler):  # type: ignore[misc]
    """Gives kazoo its sockets, and has it do everything on the connection's thread."""

    thread: threading.Thread

    def __init__(self, connection: Connection, wakeup: WakeupPipe) -> None:
        super().__init__()
        self._connection = connection
        self._wakeup = wakeup

    def start(self) -> None:
        """Start no worker threads."""

    def create_connection(self, **_: Any) -> BufferedSocket:
        return self._connection.buffered

    def create_socket_pair(self) -> tuple[WakeupPipe, WakeupPipe]:
        return self._wakeup, self._wakeup

    def dispatch_callback(self, callback: Any) -> None:
        self._connection.report(partial(callback.func, *callback.args))

    def select(
        self, readers: list[Any], writers: list[Any], _: list[Any], timeout: float | None
    ) -> tuple[list[Any], list[Any], list[Any]]:
        """Pass on what has piled up, both ways, only when kazoo has nothing left to do."""
        ready = [reader for reader in readers if reader.pending()]
        if not ready and not writers:
            self._connection.wake_loop()
            self._connection.buffered.flush()
            ready = super().select(readers, [], [], timeout)[0]
            if self._wakeup in ready:
                self._wakeup.drain()
        return ready, writers, []

    def spawn(self, func: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                func()
            except Exception:
                # Bytes that kazoo cannot parse are one more way for a connection to break.
                logging.getLogger(__name__).debug("kazoo's connection failed", exc_info=True)
            finally:
                self._connection.report(self._connection.handshake_done.set)
                self._connection.report(self._connection.ended.set)
                self._connection.wake_loop()

        self.thread = threading.Thread(target=run, name="kazoo", daemon=True)
        self.thread.start()
        return self.thread


class _ConnectionHandler(ConnectionHandler):  # type: ignore[misc]
    """Reports what kazoo keeps to itself: the granted timeout, and each sign of life."""

    def __init__(self, connection: Connection, client: Any) -> None:
        super().__init__(client, client._conn_retry.copy(), logger=_MUTED)
        self._connection = connection

    def _expand_client_hosts(self) -> list[tuple[str, str, int]]:
        return [("", "", 0)]  # one attempt, on the socket that the handler holds

    def _server_pinger(self) -> Iterator[bool]:
        return itertools.repeat(False)  # on a read-only server, kazoo would look for another

    def _invoke(self, timeout: float, request: Any, xid: int | None = None) -> Any:
        if not isinstance(request, Connect):
            return super()._invoke(timeout, request, xid)
        answer, zxid = super()._invoke(None, request)  # The connection's owner keeps the time.
        seconds = answer.time_out / 1000
        self._connection.granted = ConnectResponse(answer.session_id, answer.passwd, seconds)
        self._connection.last_heard = time.monotonic()
        self._connection.report(self._connection.handshake_done.set)
        return answer, zxid

    def _read_header(self, timeout: float) -> Any:
        header, buffer, offset = super()._read_header(timeout)
        self._connection.last_heard = time.monotonic()
        self._connection.zxid = max(self._connection.zxid, header.zxid)
        return header, buffer, offset

    def _read_response(self, header: Any, buffer: bytes, offset: int) -> Any:
        outcome = super()._read_response(header, buffer, offset)
        self._connection.closed_session = outcome == CLOSE_RESPONSE
        return outcome
