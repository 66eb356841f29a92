"""The JSON calls that the page makes."""

from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus
from typing import TypeVar

import msgspec
import trio
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kafkalite.client import KafkaError
from kafkalite.dashboard import (
    applications,
    changes,
    group_views,
    quorum,
    records,
    resets,
    views,
    znodes,
)
from kafkalite.dashboard.connectors import ConnectorAction, Connectors
from kafkalite.dashboard.guard import Guard
from kafkalite.dashboard.monitor import Monitor
from kafkalite.dashboard.selection import Selection
from kafkalite.dashboard.sql.runs import Runs, Script
from kafkalite.dashboard.subjects import Subjects
from kafkalite.web.app import json_response
from kafkalite.web.errors import HttpError

Body = TypeVar("Body")

_MAX_SEARCHES = 4


def make_routes(
    monitor: Monitor,
    guard: Guard,
    read_znode: znodes.ZnodeSource,
    subjects: Subjects,
    sql: Runs,
    connectors: Connectors,
) -> list[Route]:
    searches = trio.CapacityLimiter(_MAX_SEARCHES)

    def route(method: str, name: str, answer: Callable[[Request], Awaitable[object]]) -> Route:
        async def endpoint(request: Request) -> Response:
            monitor.note_viewer()
            try:
                reply = await answer(request)
                return reply if isinstance(reply, Response) else json_response(reply)
            except KafkaError as error:
                status = HTTPStatus.SERVICE_UNAVAILABLE if error.retriable else HTTPStatus.CONFLICT
                raise HttpError(str(error), status) from None

        return Route(f"/api/{name}", endpoint, methods=[method])

    def view(name: str, select: Callable[[Monitor, Selection], object]) -> Route:
        async def answer(request: Request) -> object:
            return select(monitor, _read_selection(request))

        return route("GET", name, answer)

    def fetched(name: str, fetch: Callable[[Selection], Awaitable[object]]) -> Route:
        """A view of what the monitor does not follow, which is asked for only now."""
        return route("GET", name, lambda request: fetch(_read_selection(request)))

    def change(name: str, make: Callable[[Monitor, Body], Awaitable[str]], of: type[Body]) -> Route:
        async def answer(request: Request) -> str:
            guard.check_change(request)
            result = await make(monitor, await _read_body(request, of))
            monitor.poll_now()
            return result

        return route("POST", name, answer)

    async def summary(request: Request) -> object:
        return msgspec.structs.asdict(views.summary(monitor)) | {
            "access": guard.rights(request),
            "controls_brokers": monitor.processes is not None,
            "is_kraft": monitor.is_kraft,
            "has_registry": subjects.is_connected,
            "has_sql": sql.is_connected,
            "has_connect": connectors.is_connected,
        }

    async def search(request: Request) -> records.Results:
        query = await _read_body(request, records.Search)
        async with searches:
            return await records.search(monitor, subjects.registry, query)

    async def look_up(request: Request) -> records.Found:
        query = await _read_body(request, records.Lookup)
        async with searches:
            return await records.look_up(monitor, subjects.registry, query)

    async def tree(request: Request) -> object:
        return await znodes.tree(read_znode, await _read_body(request, znodes.TreeRequest))

    async def plan_reset(request: Request) -> object:
        return await resets.plan(monitor, await _read_body(request, resets.Target))

    async def run_sql(request: Request) -> Response:
        return sql.start(await _read_body(request, Script), partial(guard.check_change, request))

    return [
        route("GET", "summary", summary),
        view("partitions", views.partitions),
        view("events", views.events),
        view("groups", group_views.groups),
        view("group", group_views.group),
        fetched("subjects", subjects.listed),
        fetched("subject", subjects.one),
        fetched("schema", subjects.by_id),
        fetched("topic-subjects", subjects.of_topic),
        fetched("applications", partial(applications.applications, monitor)),
        fetched("application", partial(applications.application, monitor)),
        fetched("quorum", partial(quorum.voters, monitor)),
        fetched("sql-catalogue", sql.catalogue),
        fetched("connectors", connectors.listed),
        fetched("connector", connectors.one),
        route("POST", "sql", run_sql),
        route("POST", "records", search),
        route("POST", "record", look_up),
        route("POST", "znodes", tree),
        route("POST", "plan-reset", plan_reset),
        change("create-topic", changes.create_topic, changes.NewTopic),
        change("send-record", partial(changes.send_record, subjects), changes.NewRecord),
        change("reset-offsets", resets.reset_offsets, resets.Reset),
        change("broker", changes.act_on_broker, changes.BrokerAction),
        change("connector-action", connectors.act, ConnectorAction),
    ]


def _read_selection(request: Request) -> Selection:
    query = {key: value for key, value in request.query_params.items() if value}
    return msgspec.convert(query, Selection, strict=False)


async def _read_body(request: Request, of: type[Body]) -> Body:
    return msgspec.json.decode(await request.body(), type=of)
