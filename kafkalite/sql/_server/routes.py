"""ksqlDB's HTTP routes, and the one on which servers ask each other for a table's rows."""

import contextlib
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus
from typing import Literal, TypeVar

import msgspec
import trio
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kafkalite import __version__
from kafkalite.sql._errors import SqlError
from kafkalite.sql._planning.plans import PushQuery
from kafkalite.sql._planning.pull import PullQuery
from kafkalite.sql._server import inserts
from kafkalite.sql._server.lookups import KeyLookups
from kafkalite.sql._server.printing import print_topic
from kafkalite.sql._server.pull import PEER_ROUTE, PeerRequest, Pull
from kafkalite.sql._server.replies import DELIMITED, EXPECTED, RowReply, error_body, refuse, reply
from kafkalite.sql._server.scripts import Script, read_steps
from kafkalite.sql._server.service import Service
from kafkalite.sql._settings import Session, read_settings
from kafkalite.sql._syntax.statements import Print, Select
from kafkalite.sql._values.documents import encode_json
from kafkalite.web.errors import HttpError

_SHORT = 1000  # characters: it is quicker to plan such a query than to hand it to a thread

T = TypeVar("T")
Handler = Callable[[Request], Awaitable[Response]]
Values = dict[str, str | int | float | bool] | None


class _Statements(msgspec.Struct, rename="camel"):
    """The routes differ in these names, and ksqlDB's documentation mixes them."""

    ksql: str = ""
    sql: str = ""
    streams_properties: Values = None
    properties: Values = None
    session_variables: Values = None
    # These two are our own.
    warnings: bool = False
    fresh: bool = False

    @property
    def text(self) -> str:
        if not (text := self.ksql or self.sql):
            raise HttpError('Give the statement as "ksql", or to /query-stream as "sql".')
        return text

    def session(self) -> Session:
        variables = {name: str(value) for name, value in (self.session_variables or {}).items()}
        given = {**(self.streams_properties or {}), **(self.properties or {})}
        return Session(read_settings(given), variables)


class _Close(msgspec.Struct, rename="camel"):
    query_id: str


class _Target(msgspec.Struct):
    target: str


class Routes:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._lookups = KeyLookups(service.engine)

    def all(self) -> list[Route]:
        posts: dict[str, Handler] = {
            "/query": partial(self._query, "query"),
            "/query-stream": partial(self._query, "query-stream"),
            "/ksql": self._ksql,
            "/inserts-stream": self._inserts,
            "/close-query": self._close_query,
            PEER_ROUTE: self._peer_rows,
        }
        return [
            *(Route(path, self._guarded(each), methods=["POST"]) for path, each in posts.items()),
            Route("/", self._guarded(self._info)),
            Route("/info", self._guarded(self._info)),
            Route("/healthcheck", self._guarded(self._healthcheck)),
        ]

    def _guarded(self, handler: Handler) -> Handler:
        async def endpoint(request: Request) -> Response:
            for obstacle in self._service.obstacles():
                raise HttpError(obstacle, HTTPStatus.SERVICE_UNAVAILABLE)
            try:
                return await handler(request)
            except EXPECTED as error:
                return refuse(error)

        return endpoint

    async def _ksql(self, request: Request) -> Response:
        body = msgspec.json.decode(await request.body(), type=_Statements)
        script = Script(self._service, body.text)
        try:
            await script.run(body.session())
        except EXPECTED as error:
            refusal, status = error_body(error, script.statement)
            return reply(refusal | {"entities": script.entities}, status)
        return reply(script.entities)

    async def _query(self, route: Literal["query", "query-stream"], request: Request) -> Response:
        service, accept = self._service, request.headers.get("accept", "")
        body = msgspec.json.decode(await request.body(), type=_Statements)
        text = body.text
        wants_array = "json" in accept or route == "query"
        is_delimited = DELIMITED in accept or not wants_array
        try:
            query, asked, session = await self._plan(text, body.session())
        except SqlError as error:
            return refuse(error, text)
        if isinstance(query, Print):
            return RowReply(partial(self._print, query), text, route, is_delimited=True)

        async def produce(reply: RowReply) -> None:
            if isinstance(query, PullQuery) or query.is_bounded:
                source = query.table if isinstance(query, PullQuery) else query.sources[0]
                freshness = service.persistent.freshness
                reply.caveats = await freshness.until_written(source, is_fresh=body.fresh)
            if isinstance(query, PushQuery):
                return await service.push.answer(query, reply)
            pull = Pull(query, service.persistent, reply)
            return await pull.answer(request, service.peers, asked, session.settings)

        return RowReply(produce, text, route, is_delimited, body.warnings)

    async def _plan(
        self, text: str, session: Session
    ) -> tuple[PushQuery | PullQuery | Print, str, Session]:
        """Also the query's own text and session, once SET and DEFINE have been carried out."""
        if known := self._lookups.find(text):
            return known, text, session
        statement, session = await _briefly(text, _read_query, text, session)
        if isinstance(statement, Print):
            return statement, text, session
        plan = partial(_briefly, text, self._service.engine.select, statement, session.settings)
        query = None
        if statement.emit is None:  # If it can be planned, it waits for no news of other servers.
            with contextlib.suppress(SqlError):
                query = await plan()
        if not query:
            await self._service.commands.catch_up()
            query = await plan()
        if isinstance(query, PullQuery):
            self._lookups.remember(text, statement, query)
        return query, statement.text, session

    async def _print(self, statement: Print, reply: RowReply) -> None:
        with self._service.push.opening(None):
            await print_topic(statement, self._service.engine, self._service.admin, reply)

    async def _peer_rows(self, request: Request) -> Response:
        asked = msgspec.json.decode(await request.body(), type=PeerRequest)
        query, _, _ = await self._plan(asked.statement, Session(read_settings(asked.properties)))
        if not isinstance(query, PullQuery):
            raise SqlError("Servers ask each other only pull queries on tables.")

        async def produce(reply: RowReply) -> None:
            await Pull(query, self._service.persistent, reply).answer_peer(asked)

        return RowReply(produce, asked.statement, "query-stream", is_delimited=True)

    async def _close_query(self, request: Request) -> Response:
        id = msgspec.json.decode(await request.body(), type=_Close).query_id
        if not (opened := self._service.push.open.get(id.upper())):
            raise HttpError(f"This server has no push query {id[:100]}.")
        opened.end()
        return Response()

    async def _inserts(self, request: Request) -> Response:
        service, body = self._service, await request.body()
        lines = [line for line in body.removeprefix(BOM_UTF8).splitlines() if line.strip()]
        name = msgspec.json.decode(lines[0] if lines else b"{}", type=_Target).target
        await service.commands.catch_up()
        target = inserts.find_target(service.engine, name)
        acks = await inserts.insert_lines(service.engine, service.producer, target, lines[1:])
        accept = request.headers.get("accept", "")
        if "json" in accept and DELIMITED not in accept:
            return reply(acks)
        return Response(b"".join(encode_json(ack) + b"\n" for ack in acks), media_type=DELIMITED)

    async def _info(self, request: Request) -> Response:
        service = self._service
        info = {
            "version": __version__,
            "kafkaClusterId": service.cluster_id,
            "ksqlServiceId": service.settings.service_id,
            "serverStatus": "DEGRADED" if service.commands.broken else "RUNNING",
        }
        return reply({"KsqlServerInfo": info})

    async def _healthcheck(self, request: Request) -> Response:
        is_whole, has_kafka = not self._service.commands.broken, await self._service.reaches_kafka()
        checks = {"metastore": is_whole, "kafka": has_kafka, "commandRunner": is_whole}
        body = {
            "isHealthy": is_whole and has_kafka,
            "details": {name: {"isHealthy": passes} for name, passes in checks.items()},
        }
        return reply(body, HTTPStatus.OK if body["isHealthy"] else HTTPStatus.SERVICE_UNAVAILABLE)


def _read_query(text: str, session: Session) -> tuple[Select | Print, Session]:
    match read_steps(text, session):
        case [(Select() | Print() as statement, session)]:
            return statement, session
    raise SqlError("This route takes one SELECT or PRINT. Send other statements to /ksql.")


async def _briefly(text: str, work: Callable[..., T], *arguments: object) -> T:
    """Work on a long statement goes to a thread, so as not to hold up the running queries."""
    if len(text) <= _SHORT:
        return work(*arguments)
    return await trio.to_thread.run_sync(work, *arguments)
