"""The HTTP listener: /metrics, /health/live and /health/ready."""

import contextlib
import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from http import HTTPStatus

import trio
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, ProcessCollector, generate_latest
from prometheus_client.core import Metric

from kafkalite.broker.api.context import Services
from kafkalite.broker.log_throttle import LogThrottle
from kafkalite.broker.metrics.families import Durations, histogram
from kafkalite.broker.metrics.http import Response, serve_http
from kafkalite.broker.metrics.lag import group_families
from kafkalite.broker.metrics.readiness import obstacles
from kafkalite.broker.metrics.requests import RequestMeter
from kafkalite.broker.metrics.state import broker_families, partition_families
from kafkalite.net.network import Listener, Socket

logger = logging.getLogger(__name__)

MAX_CONNECTIONS = 16

_SCRAPE_REUSED_FOR = 1.0  # so that no number of scrapers can keep the brokers busy
_TICK = 0.1
_PATHS = "/metrics, /health/live and /health/ready"


class Endpoints:
    def __init__(self, services: Services, stop_requested: trio.Event) -> None:
        self._services = services
        self._stop_requested = stop_requested
        self._meter = services.meter = RequestMeter()
        self._process = ProcessCollector(registry=None)
        self._loop_delays = Durations()
        self._scraping = trio.Lock()
        self._last_scrape = b""
        self._scraped_at = -math.inf
        self._connections: dict[trio.CancelScope, None] = {}
        self._failures = LogThrottle(logger, logging.ERROR)

    async def serve(self, listeners: Sequence[Listener]) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._time_the_loop)
            for listener in listeners:
                nursery.start_soon(self._accept, listener, nursery)

    async def _time_the_loop(self) -> None:
        while True:
            due = trio.current_time() + _TICK
            await trio.sleep_until(due)
            self._loop_delays.add(trio.current_time() - due)

    async def _accept(self, listener: Listener, nursery: trio.Nursery) -> None:
        while True:
            socket = await listener.accept()
            # The oldest gives way, so that idle connections cannot keep a health check out.
            if len(self._connections) >= MAX_CONNECTIONS:
                oldest = next(iter(self._connections))
                del self._connections[oldest]
                oldest.cancel()
            scope = trio.CancelScope()
            self._connections[scope] = None
            nursery.start_soon(self._serve_connection, socket, scope)

    async def _serve_connection(self, socket: Socket, scope: trio.CancelScope) -> None:
        try:
            with scope, contextlib.closing(socket):
                await serve_http(socket, self._answer)
        except Exception:  # watching a broker must never end it
            self._failures.log("Cannot answer %s over HTTP", socket.peer, exc_info=True)
        finally:
            self._connections.pop(scope, None)

    async def _answer(self, method: str, path: str) -> Response:
        if method not in ("GET", "HEAD"):
            return _text(["Use GET."], HTTPStatus.METHOD_NOT_ALLOWED)
        match path:
            case "/metrics":
                return Response(await self._scrape(), CONTENT_TYPE_PLAIN_0_0_4)
            case "/health/live":
                return _text(["live"])
            case "/health/ready":
                found = await obstacles(self._services, self._stop_requested)
                return _text(found, HTTPStatus.SERVICE_UNAVAILABLE) if found else _text(["ready"])
        return _text([f"There are only {_PATHS}."], HTTPStatus.NOT_FOUND)

    async def _scrape(self) -> bytes:
        async with self._scraping:
            if trio.current_time() - self._scraped_at >= _SCRAPE_REUSED_FOR:
                self._last_scrape = await self._render()
                self._scraped_at = trio.current_time()
            return self._last_scrape

    async def _render(self) -> bytes:
        families = [
            *await group_families(self._services),  # first, as it may wait for other brokers
            *await partition_families(self._services),
            *broker_families(self._services),
            *self._meter.families(),
            histogram("loop_delay_seconds", "How late a timer fires.", {(): self._loop_delays}),
            *self._process.collect(),
        ]
        pieces = []
        for family in families:
            await trio.lowlevel.checkpoint()
            pieces.append(generate_latest(_Collected(family)))
        return b"".join(pieces)


def _text(lines: Iterable[str], status: int = HTTPStatus.OK) -> Response:
    body = "".join(f"{line}\n" for line in lines)
    return Response(body.encode(), "text/plain; charset=utf-8", status)


@dataclass(frozen=True)
class _Collected:
    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]
