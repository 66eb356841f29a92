"""ksqlDB's bodies for errors and for rows, and the reply that sends rows as they come."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from http import HTTPStatus
from typing import Any, Literal

import trio
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from kafkalite.client import KafkaError
from kafkalite.registry import RegistryError
from kafkalite.sql._errors import SqlError
from kafkalite.sql._syntax.secrets import masked
from kafkalite.sql._types import Columns
from kafkalite.sql._values.documents import encode_json, to_document
from kafkalite.streams import StreamsError
from kafkalite.streams._runtime.retries import plain_errors
from kafkalite.web.errors import HttpError

logger = logging.getLogger("kafkalite.sql")

JSON = "application/vnd.ksql.v1+json"
DELIMITED = "application/vnd.ksqlapi.delimited.v1"
EXPECTED = SqlError, HttpError, KafkaError, StreamsError, RegistryError

_PLAIN_TYPES = {"BOOLEAN", "INTEGER", "BIGINT", "STRING", "DECIMAL"}


class WrongRoute(SqlError):
    """A query was sent to the route for statements."""


def error_body(error: Exception, statement: str | None = None) -> tuple[dict[str, Any], int]:
    """Also the HTTP status, which is the first three digits of the code."""
    match error:
        case SqlError():
            code = 40002 if isinstance(error, WrongRoute) else 40001
        case HttpError():
            code = error.status * 100
        case KafkaError(retriable=True):
            code = 50300
        case KafkaError() if statement:  # The brokers refuse what it asks for.
            code = 40001
        case _:
            code = 50000
    body: dict[str, Any] = {"@type": "generic_error", "error_code": code, "message": str(error)}
    if statement is not None:
        body |= {"@type": "statement_error", "statementText": masked(statement), "entities": []}
    if isinstance(error, SqlError) and error.at:
        body |= error.at._asdict()
    return body, code // 100


def reply(body: object, status: int = HTTPStatus.OK) -> Response:
    return Response(encode_json(body), status, media_type="application/json")


def refuse(error: Exception, statement: str | None = None) -> Response:
    return reply(*error_body(error, statement))


def row_encoder(columns: Columns) -> Callable[[Sequence[Any]], bytes]:
    """Makes the function that gives a row as a JSON array."""
    if all(type.name in _PLAIN_TYPES for _, type in columns):
        return encode_json
    converters = [to_document(type) for _, type in columns]
    return lambda row: encode_json([each(it) for each, it in zip(converters, row, strict=True)])


class RowReply(Response):
    """Runs `produce`, which adds lines to the reply and flushes them, until the client leaves.

    An error before the first flush is an HTTP error. A later one is the last line.
    """

    def __init__(
        self,
        produce: Callable[["RowReply"], Awaitable[None]],
        statement: str,
        route: Literal["query", "query-stream"],
        is_delimited: bool,
        warns: bool = False,
    ) -> None:
        self._warns = warns
        self.route, self.is_delimited = route, is_delimited
        self.held_bytes = 0
        self.caveats: list[str] = []  # warnings that are to follow the header
        self._produce, self._statement = produce, statement
        self._lines: list[bytes] = []
        self._has_begun = False

    def add_header(self, query_id: str | None, columns: Columns, **more: object) -> None:
        header: dict[str, object] = {
            "queryId": query_id,
            "columnNames": [name for name, _ in columns],
            "columnTypes": [str(type) for _, type in columns],
        }
        if self.route == "query":
            schema = ", ".join(f"{backquoted(name)} {type}" for name, type in columns)
            given = {name: value for name, value in more.items() if value is not None}
            header = {"header": {**header, "schema": schema, **given}}
        self.add_line(encode_json(header))
        for message in self.caveats:
            self.add_warning(message)

    def add_row(self, row: bytes, is_deleted: bool = False) -> None:
        if self.route == "query":
            row = b'{"row":{"columns":%b%b}}' % (row, b',"tombstone":true' * is_deleted)
        self.add_line(row)

    def add_final_message(self, message: str) -> None:
        if self.route == "query":
            self.add_line(encode_json({"finalMessage": message}))

    def add_warning(self, message: str) -> None:
        if self._warns:
            self.add_line(encode_json({"warning": {"message": message}}))

    def add_line(self, line: bytes) -> None:
        self._lines.append(line)
        self.held_bytes += len(line)

    async def flush(self, *, even_if_empty: bool = False) -> None:
        """Waits while the client is behind. An empty line shows that work goes on."""
        if self._lines or even_if_empty:
            await self._send_lines(is_last=False)

    async def _send_lines(self, *, is_last: bool) -> None:
        lines, self._lines, self.held_bytes = self._lines, [], 0
        if self.is_delimited:
            body = b"\n".join(lines) + b"\n" * (bool(lines) or not is_last)
        else:
            body = self._as_array(lines, is_last)
        if not self._has_begun:
            self._has_begun = True
            headers = [(b"content-type", (DELIMITED if self.is_delimited else JSON).encode())]
            headers += [(b"content-length", b"%d" % len(body))] * is_last
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": body, "more_body": not is_last})

    def _as_array(self, lines: list[bytes], is_last: bool) -> bytes:
        """Clients read /query by lines, so a line must end at once, before another is known of."""
        start = b"" if self._has_begun else b"["
        if self.route == "query-stream":
            return (start or b"," * bool(lines)) + b",".join(lines) + b"]" * is_last
        if not is_last:
            return start + (b"".join(line + b",\n" for line in lines) or b"\n")
        return start + b",\n".join(lines or [b'{"finalMessage":"Query Completed"}']) + b"]"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            nursery.cancel_scope.cancel()

        self._send = send
        try:
            with plain_errors():
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(watch)
                    await self._produce(self)
                    nursery.cancel_scope.cancel()
        except Exception as error:
            if not isinstance(error, EXPECTED):
                logger.exception("A query failed")
            failure = error if isinstance(error, EXPECTED) else _BUG
            if not self._has_begun:
                return await refuse(failure, self._statement)(scope, receive, send)
            body, _ = error_body(failure)
            self.add_line(encode_json({"errorMessage": body} if self.route == "query" else body))
        return await self._send_lines(is_last=True)


_BUG = HttpError("The SQL server failed. Its log says why.", HTTPStatus.INTERNAL_SERVER_ERROR)


def backquoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"
