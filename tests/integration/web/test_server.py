"""A client that is slow, or sends nonsense, loses only its own connection."""

import contextlib
import json

import pytest
import trio
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from kafkalite.web import server
from kafkalite.web.access import AccessControl
from kafkalite.web.app import make_app

TIMEOUT = 0.3
LARGE = 64 * 1024 * 1024  # more than the sockets' buffers hold


async def length(request):
    return Response(str(len(await request.body())))


async def slow(request):
    await trio.sleep(2 * TIMEOUT)
    return Response("done")


async def quiet(request):
    async def rows():
        yield b"first"
        await trio.sleep(2 * TIMEOUT)
        yield b"second"

    return StreamingResponse(rows())


async def large(request):
    return Response(bytes(LARGE))


async def bug(request):
    raise KeyError("a detail")


@contextlib.asynccontextmanager
async def serving():
    """Gives a function that connects, and sends its argument."""

    async def connect(data):
        stream = await trio.open_tcp_stream(*listener.getsockname())
        streams.callback(stream.socket.close)
        await stream.send_all(data)
        return stream

    endpoints = length, slow, quiet, large, bug
    routes = [Route(f"/{f.__name__}", f, methods=["POST"]) for f in endpoints]
    app = make_app("example", routes, {"/": Response("page")}, AccessControl("127.0.0.1"))
    with server.listen("127.0.0.1", 0) as listener, contextlib.ExitStack() as streams:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(server.serve_app, app, listener)
            with trio.fail_after(20):
                yield connect
            nursery.cancel_scope.cancel()


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(server, "CLIENT_TIMEOUT", TIMEOUT)


def request(line, body=b"", *headers, connection="close"):
    lines = [f"{line} HTTP/1.1", "Host: localhost", f"Connection: {connection}", *headers]
    lines += ["Content-Type: application/json", f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(lines).encode("latin-1") + body


async def read_all(stream):
    return b"".join([data async for data in stream])


async def reply(stream):
    head, _, body = (await read_all(stream)).partition(b"\r\n\r\n")
    assert b"\r\nx-content-type-options: nosniff" in head
    return int(head.split()[1]), body.decode()


async def test_a_body_may_reach_the_limit_but_not_pass_it():
    limit = server.MAX_BODY_BYTES
    async with serving() as connect:
        stream = await connect(request("POST /length", bytes(limit)))
        assert await reply(stream) == (200, str(limit))
        for size in limit + 1, 4 * limit:
            assert (await reply(await connect(request("POST /length", bytes(size)))))[0] == 413


@pytest.mark.parametrize("line", ["POST /other", "POST /length/", "GET /length", "POST /"])
async def test_a_request_that_fits_no_route_is_not_found(line):
    async with serving() as connect:
        status, body = await reply(await connect(request(line, bytes(1024 * 1024))))
    assert (status, body) == (404, f'{{"error":"There is nothing to {line.split()[0]} here."}}')


async def test_a_bug_is_logged_without_the_token_and_not_shown(caplog):
    async with serving() as connect:
        sent = request("POST /bug?token=sesame", b"", "Authorization: Bearer sesame")
        status, body = await reply(await connect(sent))
    assert (status, json.loads(body)) == (500, {"error": "The example failed. Its log says why."})
    assert ("a detail" in caplog.text, "sesame" in caplog.text) == (True, False)


@pytest.mark.parametrize(
    "data",
    [
        b"not HTTP\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: upgrade, \xff"
        b"\r\n\r\n",
    ],
)
async def test_a_malformed_request_ends_only_its_connection(data, caplog):
    async with serving() as connect:
        assert b"page" not in await read_all(await connect(data))
        assert await reply(await connect(request("GET /"))) == (200, "page")
    assert not caplog.text


async def test_http2_is_refused():
    async with serving() as connect:
        stream = await connect(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        assert (await read_all(stream)).startswith(b"HTTP/1.1 4")


@pytest.mark.parametrize("settings", ["AAMAAABk", "a"], ids=["valid", "malformed"])
async def test_an_offer_of_http2_is_ignored(settings):
    offer = f"Connection: close, upgrade\r\nUpgrade: h2c\r\nHTTP2-Settings: {settings}"
    async with serving() as connect:
        stream = await connect(f"GET / HTTP/1.1\r\nHost: localhost\r\n{offer}\r\n\r\n".encode())
        assert await reply(stream) == (200, "page")


async def test_a_websocket_is_refused():
    headers = "Upgrade: websocket", "Sec-WebSocket-Key: a2V5", "Sec-WebSocket-Version: 13"
    async with serving() as connect:
        stream = await connect(request("GET /", b"", *headers, connection="upgrade"))
        assert (await stream.receive_some()).startswith(b"HTTP/1.1 403")


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"GET / HT",
        request("POST /length", b"body")[:-1],
        request("GET /", connection="keep-alive"),
    ],
)
async def test_a_silent_client_is_dropped(short_timeout, data):
    async with serving() as connect:
        assert (b"page" in await read_all(await connect(data))) == (b"keep-alive" in data)


async def test_a_client_that_does_not_read_is_dropped(short_timeout):
    async with serving() as connect:
        stream = await connect(request("POST /large"))
        await stream.receive_some()
        # This one takes longer than the timeout, which does not apply to the server's own work.
        assert await reply(await connect(request("POST /slow"))) == (200, "done")
        assert len(await read_all(stream)) < LARGE / 2


async def test_a_streamed_reply_may_be_quiet_for_longer_than_the_timeout(short_timeout):
    async with serving() as connect:
        assert b"second" in await read_all(await connect(request("POST /quiet")))


async def test_a_client_that_does_not_read_cannot_delay_stopping(monkeypatch):
    monkeypatch.setattr(server, "CLIENT_TIMEOUT", float("inf"))
    async with serving() as connect:
        stream = await connect(request("POST /large"))
        received = b""
        while b"\0" not in received:
            received += await stream.receive_some()
        kept_open = trio.SocketStream(stream.socket.dup())
    async with kept_open:
        assert len(await read_all(kept_open)) < LARGE / 2


async def test_a_client_that_has_finished_sending_is_answered_and_closed(monkeypatch):
    monkeypatch.setattr(server, "CLIENT_TIMEOUT", float("inf"))
    async with serving() as connect:
        stream = await connect(request("GET /", connection="keep-alive"))
        received = b""
        while not received.endswith(b"page"):
            received += await stream.receive_some()
        await stream.send_eof()
        assert await read_all(stream) == b""

        stream = await connect(request("POST /length", b"body", connection="keep-alive"))
        await stream.send_eof()
        assert await reply(stream) == (200, "4")
