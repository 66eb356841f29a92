"""Just enough HTTP/1.1 for scrapers and health checks, so that a broker loads no web framework."""

import contextlib
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import NamedTuple

import h11
import trio

from kafkalite.net.network import Socket

_CLIENT_TIMEOUT = 30.0
_HEADERS = [
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
]


class Response(NamedTuple):
    body: bytes
    content_type: str
    status: int = HTTPStatus.OK


async def serve_http(socket: Socket, answer: Callable[[str, str], Awaitable[Response]]) -> None:
    """Until the client leaves. `answer` is given each request's method and path."""
    connection = h11.Connection(h11.SERVER)
    with contextlib.suppress(trio.BrokenResourceError, trio.TooSlowError, OSError):
        try:
            while request := await _receive(socket, connection):
                method, path = request.method.decode(), request.target.decode().partition("?")[0]
                await _send(socket, connection, await answer(method, path), method != "HEAD")
                if (connection.our_state, connection.their_state) != (h11.DONE, h11.DONE):
                    return
                connection.start_next_cycle()
        except h11.RemoteProtocolError as error:
            refusal = Response(str(error).encode(), "text/plain", error.error_status_hint)
            with contextlib.suppress(h11.LocalProtocolError):
                await _send(socket, connection, refusal, True)


async def _receive(socket: Socket, connection: h11.Connection) -> h11.Request | None:
    """No body is wanted. A request that has one is answered without it, and is the last."""
    request = None
    with trio.fail_after(_CLIENT_TIMEOUT):
        while True:
            await trio.lowlevel.checkpoint()  # one read may hold thousands of requests
            event = connection.next_event()
            if event is h11.NEED_DATA:
                connection.receive_data(bytes(await socket.receive()))
            elif isinstance(event, h11.Request):
                request = event
            else:
                return request


async def _send(
    socket: Socket, connection: h11.Connection, response: Response, with_body: bool
) -> None:
    headers = [
        ("content-type", response.content_type),
        ("content-length", str(len(response.body))),
        *_HEADERS,
    ]
    reason = HTTPStatus(response.status).phrase
    head = h11.Response(status_code=response.status, reason=reason, headers=headers)
    events = [head, h11.Data(response.body if with_body else b""), h11.EndOfMessage()]
    with trio.fail_after(_CLIENT_TIMEOUT):
        await socket.send([b"".join(connection.send(event) or b"" for event in events)])
