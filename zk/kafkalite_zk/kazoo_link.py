"""One TCP connection to ZooKeeper, spoken by kazoo on one thread and reported on the trio loop.

Left to itself kazoo reconnects, replays queued requests, opens a new session after an expiry, and
reports replies, watches and state changes on three threads in no fixed order. So each `Link` has a
client of its own, which is handed one connected socket and ends with it. All use of kazoo's
private names is in this file.
"""

import contextlib
import logging
import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import trio
from kazoo.client import KazooClient
from kazoo.handlers.threading import SequentialThreadingHandler
from kazoo.handlers.utils import selector_select
from kazoo.protocol.connection import CLOSE_RESPONSE, ConnectionHandler
from kazoo.protocol.serialization import CloseInstance, Connect

# kazoo logs a warning for every failed attempt, and a session's password when debugging.
_muted = logging.Logger("kazoo", level=logging.CRITICAL + 1)


@dataclass(frozen=True, slots=True)
class Grant:
    """A server's answer to the handshake."""

    session_id: int
    password: bytes
    timeout: float

    @property
    def expired(self) -> bool:
        return self.timeout <= 0


class Link:
    def __init__(
        self, sock: socket.socket, timeout: float, resume: Grant | None, seen_zxid: int
    ) -> None:
        """Start the handshake. A server that has not yet reached `seen_zxid` hangs up."""
        self.grant: Grant | None = None
        self.greeted = trio.Event()  # the handshake has been answered, or never will be
        self.ended = trio.Event()  # nothing more will be reported
        self.last_heard = time.monotonic()  # kept by the thread, so a stalled loop is no silence
        self.zxid = 0  # the newest that this server has shown
        self.closed_session = False  # the server has confirmed `close_session`

        self._socket = sock  # kazoo closes its copy when it likes; `abort` needs one that lasts
        self._token = trio.lowlevel.current_trio_token()
        self._reports: deque[Callable[[], None]] = deque()
        self._drain_is_due = False
        self._handler = _Handler(self, sock.dup())
        self._client = KazooClient(
            timeout=timeout,
            client_id=resume and (resume.session_id, resume.password),
            handler=self._handler,
            connection_retry={"max_tries": 1},
            logger=_muted,
        )
        self._client.last_zxid = seen_zxid
        self._client._connection = _Connection(self, self._client)
        self._client.start_async()

    def send(self, request: Any, on_result: Callable[[Any], None]) -> None:
        """Queue one of kazoo's requests. Its result, or its exception, comes on the trio loop."""
        self._client._call(request, _Result(self, on_result))

    def close_session(self) -> None:
        """The link ends once the server has answered."""
        self.send(CloseInstance, lambda _: None)

    def abort(self) -> None:
        """Hang up, which leaves the session open."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    async def aclose(self) -> None:
        self.abort()
        # The thread waits on nothing but the socket, so it ends at once.
        with trio.CancelScope(shield=True):
            await self.ended.wait()
            while self._handler.thread.is_alive():
                await trio.sleep(0.001)
        self._client.close()
        self._handler.connected_socket.close()

    def report(self, callback: Callable[[], None]) -> None:
        """Run a callback on the trio loop, in order. A burst of them wakes the loop once."""
        self._reports.append(callback)
        if not self._drain_is_due:
            self._drain_is_due = True
            self._token.run_sync_soon(self._drain)

    def _drain(self) -> None:
        self._drain_is_due = False
        while self._reports:
            self._reports.popleft()()


class _Result:
    """Stands in for an AsyncResult, whose callback could be linked after a later event's."""

    def __init__(self, link: Link, on_result: Callable[[Any], None]) -> None:
        self._link = link
        self._on_result = on_result

    def set(self, value: Any) -> None:
        self._link.report(partial(self._on_result, value))

    set_exception = set


class _Handler(SequentialThreadingHandler):  # type: ignore[misc]
    """Gives kazoo its socket, and has it do everything on the connection's thread."""

    thread: threading.Thread

    def __init__(self, link: Link, connected_socket: socket.socket) -> None:
        super().__init__()
        self._link = link
        self.connected_socket = connected_socket

    def start(self) -> None:
        """Start no worker threads."""

    def create_connection(self, **_: Any) -> socket.socket:
        return self.connected_socket

    def dispatch_callback(self, callback: Any) -> None:
        self._link.report(partial(callback.func, *callback.args))

    def select(self, *args: Any) -> Any:
        return selector_select(*args, selectors_module=_Poll)

    def spawn(self, func: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                func()
            except Exception:
                # Bytes that kazoo cannot parse are one more way for a connection to break.
                logging.getLogger(__name__).debug("kazoo's connection failed", exc_info=True)
            finally:
                self._link.report(self._link.greeted.set)
                self._link.report(self._link.ended.set)

        self.thread = threading.Thread(target=run, name="kazoo", daemon=True)
        self.thread.start()
        return self.thread


class _Poll:
    """kazoo makes a new selector for each wait, which with epoll costs three more system calls."""

    EVENT_READ = selectors.EVENT_READ
    EVENT_WRITE = selectors.EVENT_WRITE
    DefaultSelector = getattr(selectors, "PollSelector", selectors.DefaultSelector)


class _Connection(ConnectionHandler):  # type: ignore[misc]
    """Tells the link what kazoo keeps to itself: the granted timeout, and each sign of life."""

    def __init__(self, link: Link, client: Any) -> None:
        super().__init__(client, client._conn_retry.copy(), logger=_muted)
        self._link = link

    def _expand_client_hosts(self) -> list[tuple[str, str, int]]:
        return [("", "", 0)]  # one attempt, on the socket that the handler holds

    def _invoke(self, timeout: float, request: Any, xid: int | None = None) -> Any:
        if not isinstance(request, Connect):
            return super()._invoke(timeout, request, xid)
        answer, zxid = super()._invoke(None, request)  # the link's owner decides how long to wait
        self._link.grant = Grant(answer.session_id, answer.passwd, answer.time_out / 1000)
        self._link.last_heard = time.monotonic()
        self._link.report(self._link.greeted.set)
        return answer, zxid

    def _read_header(self, timeout: float) -> Any:
        header, buffer, offset = super()._read_header(timeout)
        self._link.last_heard = time.monotonic()
        self._link.zxid = max(self._link.zxid, header.zxid)
        return header, buffer, offset

    def _read_response(self, header: Any, buffer: bytes, offset: int) -> Any:
        outcome = super()._read_response(header, buffer, offset)
        self._link.closed_session = outcome == CLOSE_RESPONSE
        return outcome
