"""Just enough of an HTTP/1.1 server: whole requests in, whole responses out."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Protocol
from urllib.parse import parse_qsl

import h11
import trio

_MAX_BODY_BYTES = 2 * 1024 * 1024
_PEER_TIMEOUT = 30.0

_POLICY = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
]


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes
    local_address: str


@dataclass(frozen=True)
class Response:
    body: bytes
    content_type: str
    status: int = HTTPStatus.OK


class Stream(Protocol):
    async def receive_some(self) -> bytes | bytearray: ...

    async def send_all(self, data: bytes) -> None: ...


async def converse(
    stream: Stream, answer: Callable[[Request], Awaitable[Response]], local_address: str = ""
) -> None:
    connection = h11.Connection(h11.SERVER)
    with contextlib.suppress(trio.BrokenResourceError, trio.TooSlowError, OSError):
        try:
            while request := await _receive(stream, connection, local_address):
                await _send(stream, connection, await answer(request), request.method != "HEAD")
                if connection.our_state is not h11.DONE:
                    return
                connection.start_next_cycle()
        except h11.RemoteProtocolError as error:
            refusal = Response(str(error).encode(), "text/plain", error.error_status_hint)
            with contextlib.suppress(h11.LocalProtocolError):
                await _send(stream, connection, refusal, True)


async def _receive(
    stream: Stream, connection: h11.Connection, local_address: str
) -> Request | None:
    head, body = None, bytearray()
    with trio.fail_after(_PEER_TIMEOUT):
        while not isinstance(event := connection.next_event(), h11.EndOfMessage):
            await trio.lowlevel.checkpoint()  # one read may hold thousands of requests, or chunks
            if event is h11.NEED_DATA:
                connection.receive_data(bytes(await stream.receive_some()))
            elif isinstance(event, h11.Request):
                head = event
            elif isinstance(event, h11.Data):
                body += event.data
                if len(body) > _MAX_BODY_BYTES:
                    raise h11.RemoteProtocolError("The request is too large.", 413)
            else:
                return None
    assert head
    path, _, query = head.target.decode("latin-1").partition("?")
    return Request(
        head.method.decode(),
        path,
        dict(parse_qsl(query)),
        {name.decode(): value.decode("latin-1") for name, value in head.headers},
        bytes(body),
        local_address,
    )


async def _send(
    stream: Stream, connection: h11.Connection, response: Response, with_body: bool
) -> None:
    headers = [
        ("content-type", response.content_type),
        ("content-length", str(len(response.body))),
        *_POLICY,
    ]
    reason = HTTPStatus(response.status).phrase
    head = h11.Response(status_code=response.status, reason=reason, headers=headers)
    events = [head, h11.Data(response.body if with_body else b""), h11.EndOfMessage()]
    with trio.fail_after(_PEER_TIMEOUT):
        await stream.send_all(b"".join(connection.send(event) or b"" for event in events))
