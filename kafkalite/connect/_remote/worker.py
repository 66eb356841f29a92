"""Calls to Kafka Connect's REST API. No answer or error that it returns holds a password."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, Literal

import msgspec
import trio

from kafkalite.connect._errors import Problem
from kafkalite.connect._remote.secrets import masked, scrubbed
from kafkalite.connect._remote.status import CLASS, ConnectorStatus, read_status
from kafkalite.net.urls import path_part
from kafkalite.web.errors import HttpError
from kafkalite.web.remote import Refusal, RemoteServer

_TIMEOUT = 100.0  # A worker gives up by itself after 90 s.
_RETRY_FOR, _RETRY_PAUSE = 30.0, 0.25
_REBALANCING = re.compile(r"rebalanc|stale configuration|no known leader", re.IGNORECASE)

Config = Mapping[str, str]


class Plugin(msgspec.Struct):
    class_name: str = msgspec.field(name="class")
    type: str = "unknown"
    version: str | None = None


class ConnectWorker(RemoteServer):
    """Any worker of a group answers for all. A `Refusal` has the worker's own status."""

    NOUN, USUAL_URL = "Connect worker", "http://localhost:8083"

    async def cluster_id(self) -> str:
        """Of the brokers that it works with."""
        answer = await self._call("GET", "/")
        with self.understanding():
            return str(answer["kafka_cluster_id"])

    async def names(self) -> list[str]:
        answer = await self._call("GET", "/connectors")
        with self.understanding():
            return sorted(msgspec.convert(answer, list[str]))

    async def connectors(self) -> list[ConnectorStatus]:
        answer = await self._call("GET", "/connectors?expand=info&expand=status")
        with self.understanding():
            known = msgspec.convert(answer, dict[str, dict[str, Any]])
            found = [read_status(each["info"], each.get("status")) for each in known.values()]
        for name in set(await self.names()) - known.keys():  # Java omits one with no status yet.
            found += filter(None, [await self.connector(name)])
        return sorted(found, key=lambda each: each.name)

    async def connector(self, name: str) -> ConnectorStatus | None:
        if (info := await self._find(_path(name))) is None:
            return None
        status = await self._find(f"{_path(name)}/status")
        with self.understanding():
            return read_status(info, status)

    async def topics(self, name: str) -> list[str]:
        """Those that it has used, unless the worker does not keep track."""
        try:
            answer = await self._call("GET", f"{_path(name)}/topics")
        except Refusal:
            return []
        with self.understanding():
            return sorted(map(str, answer[name]["topics"]))

    async def plugins(self) -> list[Plugin]:
        answer = await self._call("GET", "/connector-plugins")
        with self.understanding():
            return msgspec.convert(answer, list[Plugin])

    async def validate(self, config: Config) -> list[Problem]:
        path = f"/connector-plugins/{path_part(config.get(CLASS, '').strip())}/config/validate"
        answer = await self._call("PUT", path, config, config)
        with self.understanding():
            return [
                Problem(str(value["name"]), scrubbed(str(text), config), kind == "warnings")
                for value in (dict(each["value"] or {}) for each in answer["configs"])
                for kind in ("errors", "warnings")
                for text in value.get(kind) or ()
            ]

    async def create(self, config: Config, initial_state: str | None = None) -> dict[str, Any]:
        body: dict[str, object] = {"name": config["name"], "config": config}
        if initial_state:
            body["initial_state"] = initial_state
        return self._info(await self._call("POST", "/connectors", body, config))

    async def replace(self, config: Config) -> dict[str, Any]:
        return self._info(
            await self._call("PUT", f"{_path(config['name'])}/config", config, config)
        )

    async def set_state(self, name: str, action: Literal["pause", "resume", "stop"]) -> None:
        await self._call("PUT", f"{_path(name)}/{action}")

    async def restart(self, name: str, *, only_failed: bool = False) -> None:
        """With its tasks."""
        query = f"includeTasks=true&onlyFailed={str(only_failed).lower()}"
        await self._call("POST", f"{_path(name)}/restart?{query}")

    async def reset_offsets(self, name: str) -> None:
        await self._call("DELETE", f"{_path(name)}/offsets")

    async def offsets(self, name: str) -> list[dict[str, Any]]:
        answer = await self._call("GET", f"{_path(name)}/offsets")
        with self.understanding():
            return msgspec.convert(answer["offsets"], list[dict[str, Any]])

    async def delete(self, name: str) -> None:
        await self._call("DELETE", _path(name))

    def _info(self, answer: Any) -> dict[str, Any]:
        with self.understanding():
            return {**answer, "config": masked(msgspec.convert(answer["config"], dict[str, str]))}

    async def _find(self, path: str) -> Any:
        try:
            return await self._call("GET", path)
        except Refusal as refusal:
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    async def _call(
        self, method: str, path: str, body: object = None, config: Config | None = None
    ) -> Any:
        """A worker refuses most calls during a rebalance, which every change sets off."""
        last_try = trio.current_time() + _RETRY_FOR
        with trio.move_on_after(_TIMEOUT):
            while True:
                try:
                    async with self._request(method, path, body, self.BODY_TYPE) as reply:
                        content = await reply.aread()
                    with self.understanding():
                        return msgspec.json.decode(content) if content else None
                except Refusal as refusal:
                    if not _is_momentary(refusal) or trio.current_time() > last_try:
                        raise Refusal(_message(refusal, config or {}), refusal.status) from None
                await trio.sleep(_RETRY_PAUSE)
        message = f"The {self.NOUN} at {self.url} has not answered in {_TIMEOUT:g} s."
        raise HttpError(message, HTTPStatus.GATEWAY_TIMEOUT)

    def _passed_on(self, status: int) -> HTTPStatus:
        return HTTPStatus(status)


def _is_momentary(refusal: Refusal) -> bool:
    text = str(refusal)
    may_pass = refusal.status == HTTPStatus.CONFLICT or refusal.status >= 500
    return may_pass and bool(_REBALANCING.search(text)) and "already exists" not in text


def _message(refusal: Refusal, config: Config) -> str:
    """Java follows an unknown class with pages about the known ones."""
    return scrubbed(str(refusal).partition(", available connectors are: PluginDesc")[0], config)


def _path(name: str) -> str:
    if not name:
        raise Refusal("A connector's name cannot be empty.")
    return f"/connectors/{path_part(name)}"
