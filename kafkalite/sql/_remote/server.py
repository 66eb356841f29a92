"""Calls to a SQL server. Whatever goes wrong is an `HttpError`."""

import contextlib
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec

from kafkalite.net.urls import Login, split_login
from kafkalite.sql._remote.answers import Event, Failure, read_line
from kafkalite.web.errors import HttpError

if TYPE_CHECKING:
    import httpx2

USUAL_URL = "http://localhost:8088"

_CONNECT_TIMEOUT = 3.0
_MAX_LINE_BYTES = 16 * 1024 * 1024
_JSON = "application/vnd.ksql.v1+json"
_DELIMITED = "application/vnd.ksqlapi.delimited.v1"


class Refusal(HttpError):
    """The server has answered, and will not run the statement."""


class SqlServer:
    """The login may also be in the address. A bad address raises a ValueError."""

    def __init__(
        self, url: str, login: Login | None = None, tls: ssl.SSLContext | None = None
    ) -> None:
        self.url, self._login = split_login(url, login, USUAL_URL)
        self.has_login = self._login is not None
        self._tls = tls
        self._http: httpx2.AsyncClient | None = None

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()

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

    @contextlib.contextmanager
    def understanding(self) -> Iterator[None]:
        """For code that takes an answer apart."""
        try:
            yield
        except (ValueError, LookupError, TypeError, RecursionError):
            message = f"{self.url} does not answer as a SQL server does."
            raise HttpError(message, HTTPStatus.BAD_GATEWAY) from None

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, path: str, body: object, accept: str
    ) -> AsyncIterator["httpx2.Response"]:
        import httpx2  # Only now: it takes megabytes, and most dashboards have no SQL server.

        if not self._http:
            has_tls = urlsplit(self.url).scheme == "https"
            self._http = httpx2.AsyncClient(
                auth=self._login,
                # Loading the system's certificates is slow. An empty context trusts nobody.
                verify=self._tls or has_tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT),
                trust_env=False,
            )
        headers = {"content-type": _JSON, "accept": accept}
        content = None if body is None else msgspec.json.encode(body)
        reply = None
        try:
            async with self._http.stream(
                method, self.url + path, content=content, headers=headers
            ) as reply:
                if not reply.is_success:
                    raise self._refusal(reply.status_code, await reply.aread())
                yield reply
        except httpx2.RequestError as error:
            problem = "broke off its answer" if reply else f"does not answer: {_reason(error)}"
            message = f"The SQL server at {self.url} {problem}."
            raise HttpError(message, HTTPStatus.SERVICE_UNAVAILABLE) from None

    def _refusal(self, status: int, content: bytes) -> HttpError:
        if status == HTTPStatus.UNAUTHORIZED:
            lack = "refuses the name or the password" if self._login else "needs a login"
            return HttpError(f"The SQL server at {self.url} {lack}.", HTTPStatus.BAD_GATEWAY)
        with self.understanding():
            return Refusal(str(msgspec.json.decode(content)["message"]), HTTPStatus.CONFLICT)


def _reason(error: BaseException) -> str:
    """The library's own error is often blank, and a bad certificate is named only by its cause."""
    while not str(error) and (cause := error.__cause__ or error.__context__):
        error = cause
    return (str(error) or type(error).__name__).removesuffix(".")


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
