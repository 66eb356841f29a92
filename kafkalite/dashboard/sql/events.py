"""What the page is told of a run as it happens, as one JSON event on each line.

Values go as text, since JavaScript would round a BIGINT or a DECIMAL.
"""

from collections.abc import Awaitable, Callable
from http import HTTPStatus

import msgspec
import trio
from msgspec import Struct
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from kafkalite.records.escapes import visible

MAX_ROWS = 500

Emit = Callable[[Struct], Awaitable[None]]


class Begin(Struct, tag="begin"):
    text: str
    left: int  # statements after this one
    is_endless: bool


class Note(Struct, tag="note"):
    text: str


class Table(Struct, tag="table"):
    title: str
    columns: list[str]  # none, if each row is a name and its value
    rows: list[list[str]]
    total: int


class Columns(Struct, tag="columns"):
    names: list[str]
    types: list[str]


class Row(Struct, omit_defaults=True):
    cells: list[str | None]
    is_deleted: bool = False


class Rows(Struct, tag="rows"):
    rows: list[Row]
    total: int  # so far, with those that were passed over


class Failure(Struct, tag="failure"):
    message: str
    line: int | None = None
    column: int | None = None


class Done(Struct, tag="done"):
    """Without this or a `Failure`, the reply was cut off."""


def clip(text: str, limit: int = 1000) -> str:
    more = f"… ({len(text):,} characters)" if len(text) > limit else ""
    return visible(text[:limit]) + more


class EventStream(Response):
    """`run` gives the last event. It lasts only as long as the page is listening."""

    def __init__(self, run: Callable[[Emit], Awaitable[Done | Failure]]) -> None:
        self._run = run

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def emit(event: Struct) -> None:
            line = msgspec.json.encode(event) + b"\n"
            await send({"type": "http.response.body", "body": line, "more_body": True})

        async def end_when_page_leaves() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            nursery.cancel_scope.cancel()

        headers = [(b"content-type", b"application/x-ndjson")]
        await send({"type": "http.response.start", "status": HTTPStatus.OK, "headers": headers})
        async with trio.open_nursery() as nursery:
            nursery.start_soon(end_when_page_leaves)
            await emit(await self._run(emit))
            await send({"type": "http.response.body"})
            nursery.cancel_scope.cancel()
