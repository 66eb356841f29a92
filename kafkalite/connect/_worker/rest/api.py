"""The routes: what each takes from a request, and the status and form of its reply."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import trio
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kafkalite import __version__
from kafkalite.client import KafkaError
from kafkalite.connect._errors import ConnectError
from kafkalite.connect._worker import config_state, log_levels
from kafkalite.connect._worker.config_state import LevelRequest, RestartRequest
from kafkalite.connect._worker.rest import bodies, offsets, plugins
from kafkalite.connect._worker.rest.connectors import Connectors
from kafkalite.connect._worker.units import Unit
from kafkalite.connect._worker.worker import Worker
from kafkalite.web.app import json_response
from kafkalite.web.errors import HttpError

Handler = Callable[[Request], Awaitable[Any]]

KAFKA_VERSION = "3.9.2"  # Clients choose what to ask by it.
_REQUEST_TIMEOUT = 90.0
_CATCH_UP_TIMEOUT = 2.0  # After this, a read is answered from what the worker knows.
_STARTING = "Worker is still starting up."


def refuse(error: HttpError) -> Response:
    return json_response({"error_code": int(error.status), "message": str(error)}, error.status)


class Api:
    def __init__(self, worker: Worker) -> None:
        self.is_started = False
        self.connectors = Connectors(worker)
        self._host, self._mode = worker.host, worker.host.mode
        self._cluster_id = ""

    def obstacles(self) -> list[str]:
        obstacle = self._mode.obstacle if self.is_started else _STARTING
        return [obstacle] if obstacle else []

    def routes(self) -> list[Route]:
        one = "/connectors/{name}"
        handlers: dict[tuple[str, str], Handler] = {
            ("GET", "/"): self._root,
            ("GET", "/connectors"): self._list,
            ("POST", "/connectors"): self._create,
            ("GET", one): self._info,
            ("DELETE", one): self._delete,
            ("GET", f"{one}/config"): self._config,
            ("PUT", f"{one}/config"): self._put_config,
            ("PATCH", f"{one}/config"): self._patch_config,
            ("GET", f"{one}/status"): self._status,
            ("POST", f"{one}/restart"): self._restart,
            ("PUT", f"{one}/pause"): self._pause,
            ("PUT", f"{one}/resume"): self._resume,
            ("PUT", f"{one}/stop"): self._stop,
            ("GET", f"{one}/tasks"): self._tasks,
            ("GET", f"{one}/tasks-config"): self._tasks_config,
            ("GET", f"{one}/tasks/{{task:int}}/status"): self._task_status,
            ("POST", f"{one}/tasks/{{task:int}}/restart"): self._restart_task,
            ("GET", f"{one}/topics"): self._topics,
            ("PUT", f"{one}/topics/reset"): self._reset_topics,
            ("GET", f"{one}/offsets"): self._offsets,
            ("PATCH", f"{one}/offsets"): self._alter_offsets,
            ("DELETE", f"{one}/offsets"): self._reset_offsets,
            ("GET", "/connector-plugins"): self._plugins,
            ("GET", "/connector-plugins/{name}/config"): self._definitions,
            ("PUT", "/connector-plugins/{name}/config/validate"): self._validate,
            ("GET", "/admin/loggers"): self._loggers,
            ("GET", "/admin/loggers/{name}"): self._logger,
            ("PUT", "/admin/loggers/{name}"): self._set_logger,
        }
        endpoints = {place: self._endpoint(handler) for place, handler in handlers.items()}
        endpoints["GET", "/health"] = self._health
        routes = [
            Route(spelling, endpoint, methods=[method])
            for (method, path), endpoint in endpoints.items()
            for spelling in {path, path.rstrip("/") + "/"}
        ]
        methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
        return routes + [Route(p, _wrong_method, methods=methods) for p in {r.path for r in routes}]

    def _endpoint(self, handler: Handler) -> Handler:
        async def endpoint(request: Request) -> Response:
            if not self.is_started:
                raise HttpError(_STARTING, HTTPStatus.SERVICE_UNAVAILABLE)
            try:
                with trio.move_on_after(_REQUEST_TIMEOUT):
                    if request.url.path.startswith("/connectors"):
                        await self._catch_up()
                    reply = await handler(request)
                    return reply if isinstance(reply, Response) else json_response(reply)
                message = "Request timed out"
            except (KafkaError, ConnectError) as error:
                message = self._host.redactor.redact(str(error))
            raise HttpError(message, HTTPStatus.INTERNAL_SERVER_ERROR)

        return endpoint

    async def _catch_up(self) -> bool:
        with trio.move_on_after(_CATCH_UP_TIMEOUT):
            try:
                await self._mode.catch_up()
            except KafkaError:
                return False
            return True
        return False

    async def _health(self, request: Request) -> Response:
        status, word = HTTPStatus.OK, "healthy"
        message = "Worker has completed startup and is ready to handle requests."
        if not self.is_started:
            status, word, message = HTTPStatus.SERVICE_UNAVAILABLE, "starting", _STARTING
        elif obstacle := self._mode.obstacle:
            status, word, message = HTTPStatus.INTERNAL_SERVER_ERROR, "unhealthy", obstacle
        return json_response({"status": word, "message": message}, status)

    async def _root(self, request: Request) -> object:
        self._cluster_id = self._cluster_id or (await self._mode.admin.describe_cluster()).id
        commit = f"kafkalite-{__version__}"
        return {"version": KAFKA_VERSION, "commit": commit, "kafka_cluster_id": self._cluster_id}

    async def _list(self, request: Request) -> object:
        if "expand" not in request.query_params:
            return sorted(self._mode.config.connectors)
        return await self.connectors.expand(request.query_params.getlist("expand"))

    async def _create(self, request: Request) -> Response:
        name, config, state = bodies.creation(await request.body())
        return _created(request, name, await self.connectors.create(name, config, state))

    async def _info(self, request: Request) -> object:
        return await self.connectors.info(_name(request))

    async def _delete(self, request: Request) -> Response:
        await self.connectors.delete(_name(request))
        return Response(status_code=HTTPStatus.NO_CONTENT)

    async def _config(self, request: Request) -> object:
        return (await self.connectors.info(_name(request)))["config"]

    async def _put_config(self, request: Request) -> object:
        name, config = _name(request), bodies.config(await request.body())
        is_new, info = await self.connectors.put(name, config)
        return _created(request, name, info) if is_new else info

    async def _patch_config(self, request: Request) -> object:
        return await self.connectors.patch(_name(request), bodies.patch(await request.body()))

    async def _status(self, request: Request) -> object:
        return self.connectors.status(_name(request))

    async def _restart(self, request: Request) -> Response:
        flags = _flag(request, "includeTasks"), _flag(request, "onlyFailed")
        status = await self.connectors.restart(RestartRequest(Unit(_name(request)), *flags))
        if any(flags):
            return json_response(status, HTTPStatus.ACCEPTED)
        return Response(status_code=HTTPStatus.NO_CONTENT)

    async def _pause(self, request: Request) -> Response:
        await self.connectors.set_target(_name(request), "PAUSED")
        return Response(status_code=HTTPStatus.ACCEPTED)

    async def _resume(self, request: Request) -> Response:
        await self.connectors.set_target(_name(request), "STARTED")
        return Response(status_code=HTTPStatus.ACCEPTED)

    async def _stop(self, request: Request) -> Response:
        await self.connectors.set_target(_name(request), "STOPPED")
        return Response(status_code=HTTPStatus.NO_CONTENT)

    async def _tasks(self, request: Request) -> object:
        name = _name(request)
        configs = enumerate(await self.connectors.task_configs(name))
        return [{"id": {"connector": name, "task": task}, "config": it} for task, it in configs]

    async def _tasks_config(self, request: Request) -> object:
        name = _name(request)
        configs = enumerate(await self.connectors.task_configs(name))
        return {f"{name}-{task}": config for task, config in configs}

    async def _task_status(self, request: Request) -> object:
        return self.connectors.task_status(Unit(_name(request), request.path_params["task"]))

    async def _restart_task(self, request: Request) -> Response:
        unit = Unit(_name(request), request.path_params["task"])
        await self.connectors.restart(RestartRequest(unit))
        return Response(status_code=HTTPStatus.NO_CONTENT)

    async def _topics(self, request: Request) -> object:
        return {_name(request): {"topics": self.connectors.topics(_name(request))}}

    async def _reset_topics(self, request: Request) -> Response:
        await self.connectors.reset_topics(_name(request))
        return Response(status_code=HTTPStatus.ACCEPTED)

    async def _offsets(self, request: Request) -> object:
        found = await offsets.read(self.connectors, _name(request))
        return {"offsets": [{"partition": place, "offset": offset} for place, offset in found]}

    async def _alter_offsets(self, request: Request) -> object:
        await offsets.change(self.connectors, _name(request), bodies.offsets(await request.body()))
        return {"message": "The offsets for this connector have been altered successfully"}

    async def _reset_offsets(self, request: Request) -> object:
        await offsets.change(self.connectors, _name(request), None)
        return {"message": "The offsets for this connector have been reset successfully"}

    async def _plugins(self, request: Request) -> object:
        return await plugins.listed(connectors_only=_flag(request, "connectorsOnly", default=True))

    async def _definitions(self, request: Request) -> object:
        return await plugins.definitions(_name(request))

    async def _validate(self, request: Request) -> object:
        await self._catch_up()
        return await plugins.validate(
            self._host, _name(request), bodies.config(await request.body())
        )

    async def _loggers(self, request: Request) -> object:
        return log_levels.describe_all()

    async def _logger(self, request: Request) -> object:
        if found := log_levels.describe(_name(request)):
            return found
        raise HttpError(f"Logger {_name(request)} not found.", HTTPStatus.NOT_FOUND)

    async def _set_logger(self, request: Request) -> object:
        name, level = _name(request), bodies.config(await request.body()).get("level")
        if level is None:
            raise HttpError("Desired 'level' parameter was not specified in request.")
        if level.upper() not in log_levels.LEVELS:
            raise HttpError(f"invalid log level '{level}'.", HTTPStatus.NOT_FOUND)
        if request.query_params.get("scope", "").lower() != "cluster":
            return log_levels.set_level(name, level)
        record = config_state.level_record(LevelRequest(name, level))
        await self._mode.write(lambda: ([record], None))
        return Response(status_code=HTTPStatus.NO_CONTENT)


async def _wrong_method(request: Request) -> Response:
    raise HttpError("HTTP 405 Method Not Allowed", HTTPStatus.METHOD_NOT_ALLOWED)


def _name(request: Request) -> str:
    return str(request.path_params["name"])


def _flag(request: Request, name: str, *, default: bool = False) -> bool:
    text = request.query_params.get(name, str(default)).lower()
    if text not in ("true", "false"):
        raise HttpError(f"{name} must be true or false.")
    return text == "true"


def _created(request: Request, name: str, info: object) -> Response:
    response = json_response(info, HTTPStatus.CREATED)
    response.headers["location"] = f"{request.base_url}connectors/{quote(name, safe='')}"
    return response
