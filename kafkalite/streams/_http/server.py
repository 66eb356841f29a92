"""The routes of a worker."""

from collections.abc import Callable
from http import HTTPStatus
from itertools import islice
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kafkalite.streams._http import metrics
from kafkalite.streams._http.gathering import Gathering, Options, Share
from kafkalite.streams._http.values import KeyType, as_json, parse_key
from kafkalite.streams._runtime import NotReadyError, Worker, WorkerStatus
from kafkalite.streams._state.readers import Reader
from kafkalite.streams._topology import StoreSpec
from kafkalite.web.api_server import ApiServer
from kafkalite.web.app import json_response
from kafkalite.web.errors import HttpError
from kafkalite.web.peers import Peers, was_forwarded
from kafkalite.web.settings import HttpSettings

T = TypeVar("T", bound=Options)

MOST_ROWS = 10_000


class _KeyOptions(Options):
    type: KeyType = "text"
    start: int | None = msgspec.field(name="from", default=None)
    end: int | None = msgspec.field(name="to", default=None)
    as_of: int | None = None


class _ListOptions(Options):
    limit: Annotated[int, Meta(ge=1, le=MOST_ROWS)] = 100


class _Store(Struct):
    name: str
    windowed: bool
    partitions: int


class WorkerServer(ApiServer):
    """Make it before the worker, whose `endpoint` is this server's `advertised_url`."""

    def __init__(self, settings: HttpSettings) -> None:
        super().__init__("worker", settings)

    async def serve_worker(self, worker: Worker) -> None:
        async with Peers(self._settings) as peers:
            queries = _Queries(worker, peers)
            routes = [
                Route("/status", queries.status),
                Route("/stores", queries.stores),
                Route("/stores/{store}", queries.rows),
                Route("/stores/{store}/{key:path}", queries.key),
            ]
            await self.serve(
                routes,
                obstacles=lambda: obstacles(worker.status()),
                metrics=lambda: metrics.families(worker.app.id, worker.status()),
            )


def obstacles(status: WorkerStatus) -> list[str]:
    if status.state == "running":
        return []
    restoring = [t for t in status.tasks if t.role == "active" and t.state == "restoring"]
    return [f"The worker's state is {status.state}."] + [
        f"Task {task.subtopology}/{task.partition} is being restored"
        + ("." if task.to_restore is None else f", with {task.to_restore} offsets to go.")
        for task in restoring
    ]


class _Queries:
    def __init__(self, worker: Worker, peers: Peers) -> None:
        self._worker, self._peers = worker, peers

    async def status(self, request: Request) -> Response:
        return json_response(self._worker.status())

    async def stores(self, request: Request) -> Response:
        specs = self._specs().values()
        return json_response([_Store(s.name, s.is_windowed, s.partitions) for s in specs])

    async def rows(self, request: Request) -> Response:
        spec, options = self._spec(request), _options(request, _ListOptions)

        def read(reader: Reader) -> list[Any]:
            found = islice(reader.items(), options.limit + 1)
            if spec.is_windowed:
                return [{"key": at.key} | _window(at, value) for at, value in found]
            return [{"key": key, "value": value} for key, value in found]

        gathering = self._gathering(request, spec, options, read)
        if was_forwarded(request):
            return json_response(gathering.local(range(spec.partitions)))
        shares = await gathering.gather(range(spec.partitions))
        rows = [row for share in shares for row in share.rows]
        reply = {"rows": rows[: options.limit], "more": len(rows) > options.limit}
        return json_response(reply | _staleness(shares))

    async def key(self, request: Request) -> Response:
        spec, options = self._spec(request), _options(request, _KeyOptions)
        text = request.path_params["key"]
        key = parse_key(text, options.type, spec)
        if not spec.is_windowed and (options.start, options.end) != (None, None):
            raise HttpError(f"{spec.name} has no windows, so leave out from and to.")
        if options.as_of is not None and not spec.layout.is_versioned:
            raise HttpError(f"{spec.name} has no history, so leave out as_of.")

        def read(reader: Reader) -> list[Any]:
            if spec.is_windowed:
                return [_window(*each) for each in reader.windows(key, options.start, options.end)]
            value = (
                reader.get(key) if options.as_of is None else reader.get_as_of(key, options.as_of)
            )
            return [] if value is None else [value]

        certain = spec.partition(key)
        possible = range(spec.partitions) if certain is None else [certain]
        gathering = self._gathering(request, spec, options, read)
        if was_forwarded(request):
            return json_response(gathering.local(possible))
        # Where a producer chose the partition, it has nearly always chosen the usual one.
        likely = spec.likely_partition(key) if certain is None else certain
        shares = await gathering.gather([likely])
        if not shares[0].rows:
            shares += await gathering.gather(each for each in possible if each != likely)
        rows = [row for share in shares for row in share.rows]
        if not (rows or spec.is_windowed):
            hint = " If its keys are not text, add ?type=json." if options.type == "text" else ""
            raise HttpError(f"{spec.name} has no key {key!r}.{hint}", HTTPStatus.NOT_FOUND)
        found = {"windows": rows} if spec.is_windowed else {"value": rows[0]}
        return json_response({"key": as_json(key), **found, **_staleness(shares)})

    def _gathering(
        self, request: Request, spec: StoreSpec, options: Options, read: Callable[[Reader], Any]
    ) -> Gathering:
        return Gathering(self._worker, self._peers, request, spec.name, options, read)

    def _specs(self) -> dict[str, StoreSpec]:
        try:
            stores = self._worker.topology.stores
        except NotReadyError as error:
            raise HttpError(str(error), HTTPStatus.SERVICE_UNAVAILABLE) from None
        return {name: spec for name, spec in stores.items() if spec.queryable}

    def _spec(self, request: Request) -> StoreSpec:
        name, specs = request.path_params["store"], self._specs()
        if name not in specs:
            message = f"There is no store {name!r}. There are: {', '.join(specs) or 'none'}."
            raise HttpError(message, HTTPStatus.NOT_FOUND)
        return specs[name]


def _options(request: Request, kind: type[T]) -> T:
    known = kind.__struct_encode_fields__
    if unknown := sorted(request.query_params.keys() - set(known)):
        raise HttpError(f"There is no parameter {unknown[0]!r}. There are: {', '.join(known)}.")
    return msgspec.convert(dict(request.query_params), kind, strict=False)


def _window(window: Any, value: object) -> dict[str, object]:
    return {"start": window.start, "end": window.end, "value": value}


def _staleness(shares: list[Share]) -> dict[str, bool]:
    return {"stale": True} if any(share.is_stale for share in shares) else {}
