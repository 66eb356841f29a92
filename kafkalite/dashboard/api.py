"""Answers HTTP requests: the page's own files, and the JSON calls that it makes."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import trio

from kafkalite.client import KafkaError
from kafkalite.dashboard import changes, records, views, znodes
from kafkalite.dashboard.errors import DashboardError
from kafkalite.dashboard.guard import Guard
from kafkalite.dashboard.monitor import Monitor
from kafkalite.net.http import Request, Response

logger = logging.getLogger(__name__)

_MAX_SEARCHES = 4
_CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}

# GET, with a `Selection` in the query string. They wait for nothing.
_VIEWS: dict[str, Callable[[Monitor, views.Selection], object]] = {
    "/api/partitions": views.partitions,
    "/api/events": views.events,
    "/api/groups": views.groups,
    "/api/group": views.group,
}


class _Call(NamedTuple):
    """POST, with JSON in the body."""

    handle: Callable[[Any], Awaitable[object]]
    body: type
    is_change: bool = True


class Api:
    def __init__(self, monitor: Monitor, guard: Guard, read_znode: znodes.ZnodeSource) -> None:
        self._monitor = monitor
        self._guard = guard
        self._files = _read_files()
        self._searches = trio.CapacityLimiter(_MAX_SEARCHES)
        self._calls = {
            "/api/records": _Call(self._search, records.Search, is_change=False),
            "/api/znodes": _Call(
                partial(znodes.tree, read_znode), znodes.TreeRequest, is_change=False
            ),
            "/api/create-topic": _Call(partial(changes.create_topic, monitor), changes.NewTopic),
            "/api/send-record": _Call(partial(changes.send_record, monitor), changes.NewRecord),
            "/api/reset-offsets": _Call(partial(changes.reset_offsets, monitor), changes.Reset),
            "/api/broker": _Call(partial(changes.act_on_broker, monitor), changes.BrokerAction),
        }

    async def answer(self, request: Request) -> Response:
        try:
            self._guard.check_host(request)
            if request.method in ("GET", "HEAD") and request.path in self._files:
                return self._files[request.path]
            self._guard.check_site(request)
            self._guard.check_viewer(request)
            return _json(await self._call(request))
        except DashboardError as error:
            return _json({"error": str(error)}, error.status)
        except KafkaError as error:
            status = HTTPStatus.SERVICE_UNAVAILABLE if error.retriable else HTTPStatus.CONFLICT
            return _json({"error": str(error)}, status)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            return _json({"error": f"Bad request: {error}"}, HTTPStatus.BAD_REQUEST)
        except Exception:
            # One bad request must not take the page away from everybody else.
            logger.exception("Cannot answer %s %r", request.method, request.path)
            message = "The dashboard failed. Its log says why."
            return _json({"error": message}, HTTPStatus.INTERNAL_SERVER_ERROR)

    async def _call(self, request: Request) -> object:
        monitor = self._monitor
        monitor.note_viewer()
        if request.method == "GET" and request.path == "/api/summary":
            return msgspec.structs.asdict(views.summary(monitor)) | {
                "access": self._guard.access(request),
                "controls_brokers": monitor.processes is not None,
            }
        if request.method == "GET" and (view := _VIEWS.get(request.path)):
            return view(monitor, msgspec.convert(request.query, views.Selection, strict=False))
        if request.method == "POST" and (call := self._calls.get(request.path)):
            if call.is_change:
                self._guard.check_change(request)
            result = await call.handle(msgspec.json.decode(request.body, type=call.body))
            if call.is_change:
                monitor.hurry()
            return result
        raise DashboardError(f"There is nothing to {request.method} here.", HTTPStatus.NOT_FOUND)

    async def _search(self, query: records.Search) -> records.Results:
        async with self._searches:
            return await records.search(self._monitor, query)


def _json(value: object, status: int = HTTPStatus.OK) -> Response:
    return Response(msgspec.json.encode(value), "application/json", status)


def _read_files() -> dict[str, Response]:
    """Read once, so that no request's path ever reaches the file system."""
    root = Path(__file__).with_name("static")
    files = {
        f"/{path.relative_to(root).as_posix()}": Response(path.read_bytes(), content_type)
        for path in root.rglob("*")
        if (content_type := _CONTENT_TYPES.get(path.suffix))
    }
    return files | {"/": files["/index.html"]}
