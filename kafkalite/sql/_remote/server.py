"""Calls to a SQL server. Whatever goes wrong is an `HttpError`."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import msgspec

from kafkalite.sql._remote.answers import Event, Failure, read_line
from kafkalite.web.errors import HttpError
from kafkalite.web.remote import Refusal, RemoteServer

if TYPE_CHECKING:
    import httpx2

USUAL_URL = "http://localhost:8088"

_MAX_LINE_BYTES = 16 * 1024 * 1024
_JSON = "application/vnd.ksql.v1+json"
_DELIMITED = "application/vnd.ksqlapi.delimited.v1"


class SqlServer(RemoteServer):
    NOUN, USUAL_URL, BODY_TYPE = "SQL server", USUAL_URL, _JSON

    async def info(self) -> dict[str, Any]:
        """Its version and service id."""
        async with self._request("GET", "/info", None, _JSON) as reply:
            content = await reply.aread()
        with self.understanding():
            return msgspec.json.decode(content, type=dict[str, dict[str, Any]])["KsqlServerInfo"]

    async def execute(self, text: str, properties: Mapping[str, str]) -> list[dict[str, Any]]:
        """What the server says of each statement. None may be a SELECT or a PRINT."""
        body = {"ksql": text, "streamsProperties": properties}
        async with self._request("POST", "/ksql", body, _JSON) as reply:
            content = await reply.aread()
        with self.understanding():
            entities = msgspec.json.decode(content, type=list[dict[str, Any]])
            for entity in entities:
                if (status := entity.get("commandStatus")) and status["status"] == "ERROR":
                    raise Refusal(status["message"], HTTPStatus.CONFLICT)
        return entities

    @contextlib.asynccontextmanager
    async def query(
        self, text: str, properties: Mapping[str, str]
    ) -> AsyncIterator[AsyncIterator[list[Event]]]:
        """A SELECT's or a PRINT's answer, as much at a time as has come. Leaving ends the query."""
        body = {"ksql": text, "streamsProperties": properties, "warnings": True, "fresh": True}
        async with (
            self._request("POST", "/query", body, _DELIMITED) as reply,
            contextlib.aclosing(_lines(reply)) as lines,
            contextlib.aclosing(self._events(lines)) as events,
        ):
            yield events

    async def _events(
        self, batches: AsyncIterator[list[bytes]]
    ) -> AsyncGenerator[list[Event], None]:
        async for lines in batches:
            events: list[Event] = []
            for line in lines:
                with self.understanding():
                    event = read_line(line)
                if isinstance(event, Failure):
                    yield events
                    raise Refusal(event.message, HTTPStatus.CONFLICT)
                events.append(event)
            yield events


async def _lines(reply: "httpx2.Response") -> AsyncGenerator[list[bytes], None]:
    rest = bytearray()
    async for chunk in reply.aiter_bytes():
        whole, newline, start = chunk.rpartition(b"\n")
        if newline:
            yield [line for line in bytes(rest + whole).split(b"\n") if line.strip()]
            rest.clear()
        rest += start
        if len(rest) > _MAX_LINE_BYTES:
            raise HttpError(f"A row has more than {_MAX_LINE_BYTES >> 20} MiB.")
    if rest.strip():
        yield [bytes(rest)]
