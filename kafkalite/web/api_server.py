"""A server for programs to call: its own routes, with a login, TLS, health checks and metrics."""

import base64
import contextlib
import hmac
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from http import HTTPStatus
from types import SimpleNamespace
from typing import Self

import trio
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, ProcessCollector, generate_latest
from prometheus_client.core import Metric
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kafkalite.net.network import Address
from kafkalite.system.metric_families import Durations, counter, histogram
from kafkalite.web.access import AccessControl
from kafkalite.web.app import make_app
from kafkalite.web.errors import ErrorReply, HttpError, plain_error
from kafkalite.web.server import listen, serve_app, url
from kafkalite.web.settings import HOST_NAME, LISTENERS, HttpSettings

_LIVE, _READY = "/health/live", "/health/ready"


class ApiServer:
    """Takes its ports when it is made, so its addresses are known before it serves.

    `urls` are for this machine's clients, and `advertised_url` is for the other servers.
    """

    def __init__(self, name: str, settings: HttpSettings) -> None:
        self._name = name
        self._settings = settings
        with contextlib.ExitStack() as opened:
            self._sockets = [
                (scheme, opened.enter_context(listen(*address, setting=LISTENERS)))
                for scheme, address in settings.listeners
            ]
            self.close = opened.pop_all().close
        self.urls = [url(socket, scheme) for scheme, socket in self._sockets]
        scheme, first = self._sockets[0]
        address = Address(settings.advertised_host(), first.getsockname()[1])
        self.advertised_url = f"{scheme}://{address}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def serve(
        self,
        routes: Sequence[Route],
        *,
        obstacles: Callable[[], Sequence[str]] = tuple,
        metrics: Callable[[], Iterable[Metric]] = tuple,
        error_reply: ErrorReply = plain_error,
    ) -> None:
        """Serve until cancelled. `obstacles` says why the server is not ready, in sentences."""
        meter = _RequestMeter()
        process = ProcessCollector(registry=None)

        async def live(request: Request) -> Response:
            return PlainTextResponse("live\n")

        async def ready(request: Request) -> Response:
            found = obstacles()
            status = HTTPStatus.SERVICE_UNAVAILABLE if found else HTTPStatus.OK
            return PlainTextResponse("".join(f"{line}\n" for line in found or ["ready"]), status)

        async def scrape(request: Request) -> Response:
            families = [*metrics(), *meter.families(), *process.collect()]
            text = generate_latest(SimpleNamespace(collect=lambda: families))
            return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

        routes = [Route(_LIVE, live), Route(_READY, ready), Route("/metrics", scrape), *routes]
        app = meter.around(make_app(self._name, routes, {}, _Login(self._settings), error_reply))
        async with trio.open_nursery() as nursery:
            for scheme, socket in self._sockets:
                tls = self._settings.tls if scheme == "https" else None
                nursery.start_soon(serve_app, app, socket, tls, error_reply)


class _Login(AccessControl):
    """HTTP basic, which the clients of the registry, ksqlDB and Connect all send."""

    UNKNOWN_HOST = f"The server does not answer to this host name. Give it as {HOST_NAME}."
    BODY_TYPE = None  # Clients send many. A browser names its origin with every POST.

    def __init__(self, settings: HttpSettings) -> None:
        names = [address.host for _, address in settings.listeners]
        super().__init__(settings.advertised_host(), names=names)
        self._settings = settings
        self._logins = [f"{name}:{word}".encode() for name, word in settings.passwords.items()]

    def check_host(self, request: Request) -> None:
        # A foreign page has no password. It could get the browser to show a certificate, but only
        # to a name that the server's own certificate has.
        if not self._settings.has_login(request.scope["scheme"]):
            super().check_host(request)

    def check_viewer(self, request: Request) -> None:
        if not self._logins or request.scope["raw_path"].decode() in (_LIVE, _READY):
            return
        kind, _, encoded = request.headers.get("authorization", "").partition(" ")
        with contextlib.suppress(ValueError):
            given = base64.b64decode(encoded)
            matches = [hmac.compare_digest(given, login) for login in self._logins]
            if kind.lower() == "basic" and any(matches):
                return
        problem = "Wrong name or password" if kind else "This server needs a name and a password"
        challenge = {"WWW-Authenticate": f'Basic realm="{self._settings.realm}", charset="UTF-8"'}
        raise HttpError(f"{problem}, by HTTP basic login.", HTTPStatus.UNAUTHORIZED, challenge)


class _RequestMeter:
    """Requests are labelled by their route's pattern, so callers cannot add labels."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, ...]] = Counter()
        self._durations: defaultdict[tuple[str, ...], Durations] = defaultdict(Durations)

    def around(self, app: ASGIApp) -> ASGIApp:
        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            start = time.perf_counter()

            async def note(message: Message) -> None:
                if message["type"] == "http.response.start":
                    route = scope["route"].path if "route" in scope else ""
                    self._counts[route, str(int(message["status"]))] += 1
                    self._durations[route,].add(time.perf_counter() - start)
                await send(message)

            await app(scope, receive, note)

        return measured

    def families(self) -> list[Metric]:
        counts, durations = self._counts, self._durations
        return [
            counter("http_requests", "HTTP requests answered.", counts, ["route", "status"]),
            histogram("http_request_seconds", "Time until a reply begins.", durations, ["route"]),
        ]
