"""Listens, and serves an application with limits on each connection.

Hypercorn speaks HTTP on each connection, but its own `serve` is not used. There, an error on one
connection ends the whole server, and a client that stops reading keeps the process from exiting.
"""

import contextlib
import errno
import logging
import math
import os
import socket
from http import HTTPStatus

import trio
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from hypercorn.utils import wrap_app
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from kafkalite.net.network import Address
from kafkalite.net.tls_contexts import Tls
from kafkalite.web.errors import ErrorReply, HttpError, plain_error

MAX_BODY_BYTES = 2 * 1024 * 1024
CLIENT_TIMEOUT = 30.0  # to take a reply and send the whole of the next request

_SECURITY_HEADERS = {
    b"content-security-policy": (
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        b"require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    b"x-content-type-options": b"nosniff",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"same-origin",
    b"cache-control": b"no-store",
}


def listen(host: str, port: int, setting: str | None = None) -> socket.socket:
    """The address came from the `setting`, or else from --host and --port."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        remedy = f"Check {setting or '--host and --port'}."
        if error.errno == errno.EADDRINUSE:
            remedy = f"Choose another with {setting or '--port'}."
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown host"
        raise HttpError(f"Cannot listen on {host}:{port}: {cause}. {remedy}") from None


def url(listener: socket.socket, scheme: str = "http") -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{scheme}://{Address(host, port)}"


async def serve_app(
    app: ASGIApp,
    listener: socket.socket,
    tls: Tls | None = None,
    error_reply: ErrorReply = plain_error,
) -> None:
    """Serve until cancelled."""

    async def serve_connection(stream: trio.SocketStream) -> None:
        await _Connection(app, stream, tls, error_reply).serve()

    listeners = [trio.SocketListener(trio.socket.from_stdlib_socket(listener))]
    await trio.serve_listeners(serve_connection, listeners)


class _Config(Config):
    errorlog = logging.getLogger(__name__)
    keep_alive_timeout = math.inf  # `_Connection` keeps the time.

    def response_headers(self, protocol: str) -> list[tuple[bytes, bytes]]:
        return list(_SECURITY_HEADERS.items())


async def _stay_on_http1(request: object) -> None:
    """An offer to upgrade is ignored, and HTTP/2's own greeting is refused as a bad request."""


class _Connection(TCPServer):
    def __init__(
        self, app: ASGIApp, stream: trio.SocketStream, tls: Tls | None, error_reply: ErrorReply
    ) -> None:
        secured = tls and trio.SSLStream(
            stream, tls.context(), server_side=True, https_compatible=True
        )
        answer = wrap_app(self._answer, 0, "asgi")  # type: ignore[arg-type]
        super().__init__(answer, _Config(), WorkerContext(None), {}, secured or stream)  # type: ignore[arg-type]
        self._app = app
        self._error_reply = error_reply
        self._socket = stream.socket
        self._timeout = trio.CancelScope(relative_deadline=CLIENT_TIMEOUT)
        self._answering = trio.CancelScope()

    async def serve(self) -> None:
        try:
            with self._timeout:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._close_when_cancelled)
                    await self.run()
                    self._timeout.cancel()
        except* Exception:
            pass  # The client sent something malformed. The error may quote a token: no log.

    async def _close_when_cancelled(self) -> None:
        # Hypercorn shields its writes from cancellation, so only closing interrupts one.
        with contextlib.closing(self._socket):
            await trio.sleep_forever()

    async def _read_data(self) -> None:
        # Hypercorn has no setting to turn HTTP/2 off. Our limits are for one request at a time.
        self.protocol.protocol._check_protocol = _stay_on_http1  # type: ignore[union-attr,method-assign]
        await super()._read_data()
        await self.context.terminated.set()  # The client has left, so wait for no more requests.
        self._answering.cancel()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The application gets whole requests, and may take as long as the client waits."""
        # Only a browser, which names an origin, is sure to have left when it stops sending.
        if b"origin" not in dict(scope["headers"]):
            return await self._pass_on(scope, receive, send)
        with trio.CancelScope() as self._answering:
            if not self.context.terminated.is_set():
                await self._pass_on(scope, receive, send)
        return None

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await WebSocketClose()(scope, receive, send)
        body = bytearray()
        try:
            async for chunk in Request(scope, receive).stream():
                if len(body) <= MAX_BODY_BYTES:  # Any more is dropped, so that the refusal is read.
                    body += chunk
        except ClientDisconnect:
            return None
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        async def send_in_time(message: Message) -> None:
            self._timeout.relative_deadline = CLIENT_TIMEOUT
            await send(message)
            if message["type"] == "http.response.start" or message.get("more_body"):
                self._timeout.deadline = math.inf  # A streamed reply may be quiet for long.

        app = self._app
        if len(body) > MAX_BODY_BYTES:
            message = f"That is too large: a request may have {MAX_BODY_BYTES >> 20} MiB at most."
            app = self._error_reply(HttpError(message, HTTPStatus.REQUEST_ENTITY_TOO_LARGE))
        self._timeout.deadline = math.inf
        return await app(scope, receive_again, send_in_time)
