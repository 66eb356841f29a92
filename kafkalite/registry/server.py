"""Runs the registry: the routes of `_server.api` over HTTP, and its state in a topic."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any

import msgspec
import trio
from prometheus_client.core import Metric
from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.routing import Route

from kafkalite import __version__
from kafkalite.client import KafkaError, Security
from kafkalite.compacted import Change, CompactedTopic
from kafkalite.registry._model import CONTENT_TYPE, Code, RegistryError
from kafkalite.registry._server.api import ROUTES, Handler
from kafkalite.registry._server.request import Defaults, Request
from kafkalite.registry._server.state import State
from kafkalite.system.metric_families import counter, gauge
from kafkalite.web.api_server import ApiServer
from kafkalite.web.errors import HttpError
from kafkalite.web.settings import HttpSettings

logger = logging.getLogger(__name__)

DEFAULT_PORT = 8081

_CATCH_UP_TIMEOUT = 2.0  # After this, a read is answered from what the server knows.
_BY_ID = ("/schemas/ids/{id}", "/schemas/ids/{id}/schema", "/schemas/guids/{guid}")


@dataclass(frozen=True)
class Settings:
    http: HttpSettings
    bootstrap: str
    security: Security | None = None
    topic: str = "_schemas"
    replication_factor: int = 3
    level: str = "BACKWARD"
    can_change_mode: bool = True


async def serve(settings: Settings, on_ready: Callable[[list[str]], None]) -> None:
    """Until cancelled. `on_ready` is given its URLs, once it has read the whole topic."""
    with ApiServer("registry", settings.http) as server:
        service = _Service(settings)
        async with trio.open_nursery() as nursery:
            hooks: dict[str, Any] = {"obstacles": service.obstacles, "metrics": service.metrics}
            nursery.start_soon(
                partial(server.serve, service.routes(), error_reply=_refuse, **hooks)
            )
            await nursery.start(service.topic.run)
            service.finish_loading()
            on_ready(server.urls)


class _Service:
    def __init__(self, settings: Settings) -> None:
        self._state = State()
        self._defaults = Defaults(settings.level, settings.can_change_mode)
        self.topic = CompactedTopic(
            settings.bootstrap,
            settings.topic,
            self._state.apply,
            security=settings.security,
            replication_factor=settings.replication_factor,
            client_id="schema-registry",
        )
        self._is_loaded = False

    def finish_loading(self) -> None:
        if lost := self.topic.start:
            # Each id took a record, so those that were lost are no higher than the first offset.
            self._state.last_id = max(self._state.last_id, lost)
            logger.warning(
                "Topic %s begins at offset %d, so schemas may have been lost. New ids follow %d.",
                self.topic.name,
                lost,
                self._state.last_id,
            )
        self._is_loaded = True

    def obstacles(self) -> list[str]:
        return [] if self._is_loaded else [f"The registry is still reading {self.topic.name}."]

    def metrics(self) -> Iterator[Metric]:
        state = self._state
        yield gauge("registry_schemas", "Schemas that have an id.", len(state.uses))
        yield gauge("registry_subjects", "Subjects, also soft-deleted.", len(state.subjects))
        yield gauge("registry_position", "The next offset to read.", self.topic.position)
        yield counter("registry_unreadable_records", "Records skipped.", state.unreadable)

    def routes(self) -> list[Route]:
        answers: dict[tuple[str, str], Callable[[HttpRequest], Awaitable[Any]]] = {
            ("GET", "/v1/metadata/id"): self._cluster_id,
            ("GET", "/v1/metadata/version"): _version,
        }
        for (method, path), handler in ROUTES.items():
            answer = self._read if method == "GET" else self._write
            answers[method, path] = partial(answer, handler)
        return [
            Route(spelling, self._endpoint(answer), methods=[method])
            for (method, path), answer in answers.items()
            for spelling in {path, path.rstrip("/") + "/"}
        ]

    def _endpoint(self, answer: Callable[[HttpRequest], Awaitable[Any]]) -> Callable[..., Any]:
        async def endpoint(http: HttpRequest) -> Response:
            try:
                for obstacle in self.obstacles():
                    raise RegistryError(obstacle, HTTPStatus.SERVICE_UNAVAILABLE)
                return _reply(await answer(http))
            except RegistryError as error:
                refusal = error
            except KafkaError as error:
                code = Code.TIMED_OUT if error.retriable else Code.STORE_FAILED
                refusal = RegistryError(f"The registry's store failed. {error}", code)
            return _reply({"error_code": refusal.code, "message": str(refusal)}, refusal.status)

        return endpoint

    def _request(self, http: HttpRequest, body: bytes = b"") -> Request:
        return Request(self._state, self._defaults, http.path_params, http.query_params, body)

    async def _read(self, handler: Handler, http: HttpRequest) -> Any:
        request = self._request(http)

        async def answer() -> Any:
            if "format" not in request.query:
                return handler(request)
            async with self.topic.frozen:  # It may run protoc.
                return await trio.to_thread.run_sync(handler, request)

        is_by_id = http.scope["route"].path in _BY_ID
        if is_by_id and not request.flag("fetchMaxId"):  # An id's schema never changes.
            try:
                return await answer()
            except RegistryError:
                pass
        is_fresh = await self._catch_up()
        try:
            return await answer()
        except RegistryError as error:
            if error.status == HTTPStatus.NOT_FOUND and not is_fresh:
                # A client would give a record up, though another server may know its schema.
                message = f"{error} But the registry cannot reach Kafka, so it may be out of date."
                raise RegistryError(message, Code.TIMED_OUT) from None
            raise

    async def _catch_up(self) -> bool:
        with trio.move_on_after(_CATCH_UP_TIMEOUT):
            try:
                await self.topic.catch_up()
            except KafkaError:
                return False
            return True
        return False

    async def _write(self, handler: Handler, http: HttpRequest) -> Any:
        body = await http.body()

        async def decide() -> tuple[list[Change], Any]:
            request = self._request(http, body)
            reply = await trio.to_thread.run_sync(handler, request)  # Parsing can take long.
            return request.changes, reply

        return await self.topic.write(decide)

    async def _cluster_id(self, http: HttpRequest) -> dict[str, Any]:
        cluster = await self.topic.admin.describe_cluster()
        clusters = {"kafka-cluster": cluster.id, "schema-registry-cluster": "schema-registry"}
        return {"scope": {"path": [], "clusters": clusters}}


async def _version(http: HttpRequest) -> dict[str, str]:
    return {"version": __version__, "commitId": "kafkalite"}


def _reply(value: object, status: int = HTTPStatus.OK) -> Response:
    body = value if isinstance(value, bytes) else msgspec.json.encode(value)
    return Response(body, status, media_type=CONTENT_TYPE)


def _refuse(error: HttpError) -> Response:
    return _reply({"error_code": int(error.status), "message": str(error)}, error.status)
