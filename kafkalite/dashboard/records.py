"""One page of a topic's records. Browsing, searching and tailing are all this.

Nothing is kept between pages: each answer says which offsets are left, and the next question hands
them back. A page takes a bounded time, and holds one fetch and a page's worth of matches.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

import trio
from msgspec import Struct
from msgspec.structs import replace

from kafkalite.client import Admin, Consumer, KafkaError
from kafkalite.dashboard.monitor import CLIENT_ID, Monitor
from kafkalite.protocol.ids import format_id
from kafkalite.records.escapes import visible
from kafkalite.records.formats import Choice, Shown, show
from kafkalite.records.pages import Pager, split_at
from kafkalite.records.query import Number, Query
from kafkalite.records.registered import Schemas
from kafkalite.records.scan import Match, NoSuchPartition, Reading, Scan, Span
from kafkalite.registry import Registry, is_wire_format
from kafkalite.web.errors import HttpError

PAGE_SIZE = 50

_TIME_BUDGET = 2.0
_BUDGET_FOR_LATE = 0.25
_BROKER_TIMEOUT = 3.0
_FETCH_BYTES = 256 * 1024
_MAX_PROBLEMS = 5


class _Limits(NamedTuple):
    """For a key, a value, and the headers together."""

    bytes: int
    characters: int
    headers: int
    schema_bytes: int  # A schema can read only the whole.


_IN_A_LIST = _Limits(64 * 1024, 16 * 1024, 32, 1024 * 1024)
_ALONE = _Limits(1024 * 1024, 1024 * 1024, 2000, 16 * 1024 * 1024)


class Left(Struct):
    """What has not been looked through."""

    spans: dict[int, Span] = {}
    late: dict[int, Span] = {}  # past `until`, but for any record that came late
    unknown: list[int] = []  # partitions whose leader has yet to say where they end


class Search(Query, frozen=True):
    oldest_first: bool = False
    topic_id: str | None = None  # If the topic has another by now, the two below are ignored.
    left: Left | None = None  # from the last answer, for its next page
    after: dict[int, Number] | None = None  # the last answer's `ends`, for what has come since


class Lookup(Query, frozen=True):
    offset: Number = 0
    topic_id: str | None = None
    is_raw: bool = False


class Found(Struct):
    partition: int
    offset: int
    timestamp: int
    state: str
    key: Shown
    value: Shown
    headers: list[tuple[str, Shown]]
    header_count: int


class Results(Struct):
    topic_id: str
    records: list[Found]
    scanned: int
    left: Left | None
    ends: dict[int, int]
    held: dict[int, Span]
    problems: list[str]  # which may pass
    notes: list[str]  # which stay true
    unread: list[str]  # why some records were neither shown nor searched by their schemas


class _Clipped(NamedTuple):
    """Only the matches that make it onto the page are worth decoding."""

    match: Match
    sizes: list[int]  # of the whole key, value and header values
    header_count: int


async def search(monitor: Monitor, registry: Registry | None, query: Search) -> Results:
    # An idle page only asks whether the topic is still the same, which needs no connection.
    known = monitor.layout.topics.get(query.topic)
    if query.left == Left() and known and (topic_id := format_id(known.id)) == query.topic_id:
        return Results(topic_id, [], 0, None, {}, {}, [], [], [])
    async with _scanning(monitor, registry, query) as (scan, topic_id):
        if query.topic_id not in (None, topic_id):
            query = replace(query, left=None, after=None)
        left = query.left or Left(unknown=scan.partitions)
        if not {*left.spans, *left.late, *left.unknown} <= set(scan.partitions):
            raise HttpError("Those offsets are from another search. Search again.")
        deadline = trio.current_time() + _TIME_BUDGET
        spans = await scan.spans(left.unknown, query.after or {})
        left.unknown = [index for index in left.unknown if index not in spans]
        left.spans |= spans
        if query.until is not None and query.after is None:
            await _set_aside_late(scan, left, spans, query.until)
        clip = partial(_clip, scan.schemas, _IN_A_LIST)
        page = await _page(Pager(scan, clip), left, query.oldest_first, deadline)
    records = []
    for clipped in page:
        await trio.lowlevel.checkpoint()
        records.append(_show(clipped, query, scan.schemas, _IN_A_LIST))
    ends = {**(query.after or {}), **{index: end for index, (_, end) in spans.items()}}
    rest = left if left.spans or left.late or left.unknown else None
    unread = list(scan.schemas.problems if scan.schemas else ())
    remarks = _problems(scan), _notes(scan, unread), unread[:_MAX_PROBLEMS]
    return Results(topic_id, records, scan.scanned, rest, ends, scan.held, *remarks)


async def look_up(monitor: Monitor, registry: Registry | None, query: Lookup) -> Found:
    """One record, with far more of it than a list has room for."""
    async with _scanning(monitor, registry, query) as (scan, topic_id):
        matches = await Reading(scan, scan.partitions[0], query.offset, query.offset + 1).step()
    if not matches or query.topic_id not in (None, topic_id):
        raise HttpError("That record is no longer in the log.")
    header_format: Choice = "auto"
    if query.is_raw:
        header_format = "binary"
        query = replace(query, key_format="binary", value_format="binary")
    clipped = _clip(scan.schemas, _ALONE, matches[0])
    return await trio.to_thread.run_sync(_show, clipped, query, scan.schemas, _ALONE, header_format)


@asynccontextmanager
async def _scanning(
    monitor: Monitor, registry: Registry | None, query: Query
) -> AsyncIterator[tuple[Scan, str]]:
    options: dict[str, Any] = {
        "client_id": CLIENT_ID,
        "security": monitor.security,
        "timeout": _BROKER_TIMEOUT,
    }
    addresses = monitor.addresses()
    consumer: Consumer = Consumer(
        addresses, read_committed=False, fetch_size=_FETCH_BYTES, **options
    )
    async with Admin(addresses, **options) as admin, consumer:
        (topic,) = await admin.describe_topics(query.topic)
        try:
            scan = Scan(admin, consumer, topic, query, monitor.is_answering, registry)
        except NoSuchPartition as error:
            raise HttpError(str(error)) from None
        yield scan, topic.id


async def _set_aside_late(scan: Scan, left: Left, spans: dict[int, Span], until: int) -> None:
    """So that a search of the past need not begin with all that has been written since."""
    with trio.move_on_after(_TIME_BUDGET / 2):
        for index, (start, stop) in spans.items():
            try:
                middle = await split_at(scan, index, (start, stop), until)
            except KafkaError as error:
                scan.problems[index] = str(error)
            else:
                left.spans[index], left.late[index] = (start, middle), (middle, stop)
    left.late = {index: span for index, span in left.late.items() if span[0] < span[1]}


async def _page(
    pager: Pager[_Clipped], left: Left, oldest_first: bool, deadline: float
) -> list[_Clipped]:
    had_spans = bool(left.spans)
    page = await pager.page(left.spans, PAGE_SIZE, oldest_first=oldest_first, deadline=deadline)
    if left.spans or not left.late or len(page) == PAGE_SIZE:
        return page
    if had_spans:  # What has been found should not wait for what is seldom there.
        deadline = trio.current_time() + _BUDGET_FOR_LATE
    late = await pager.page(left.late, PAGE_SIZE - len(page), oldest_first=True, deadline=deadline)
    if not late:
        return page
    return sorted(page + late, key=lambda c: c.match.record.timestamp, reverse=not oldest_first)


def _problems(scan: Scan) -> list[str]:
    problems = [problem for _, problem in sorted(scan.problems.items())]
    if (more := len(problems) - _MAX_PROBLEMS) > 0:
        problems[_MAX_PROBLEMS:] = [f"{more} more cannot be read."]
    return problems


def _notes(scan: Scan, unread: list[str]) -> list[str]:
    notes = [loss for loss in scan.losses if loss not in unread][:_MAX_PROBLEMS]
    if scan.has_hidden_aborted:
        notes.append("Records of aborted transactions are left out.")
    if scan.has_gaps:
        notes.append("Offsets skip a transaction's marker, and what compaction has removed.")
    return notes


def _clip(schemas: Schemas | None, limits: _Limits, match: Match) -> _Clipped:
    def start(data: bytes) -> bytes:
        is_needed = schemas and is_wire_format(data) and len(data) <= limits.schema_bytes
        return data if is_needed else data[: limits.bytes]

    whole = match.record
    headers = whole.headers[: limits.headers]
    share = limits.bytes // (len(headers) or 1)
    record = replace(
        whole,
        key=whole.key and start(whole.key),
        value=whole.value and start(whole.value),
        headers=[(_shorten(name, share), data and data[:share]) for name, data in headers],
    )
    parts = whole.key, whole.value, *(data for _, data in headers)
    return _Clipped(Match(record, match.state), [len(p or b"") for p in parts], len(whole.headers))


def _shorten(name: str, limit: int) -> str:
    return name if len(name) <= limit else f"{name[:limit]}…"


def _show(
    clipped: _Clipped,
    query: Query,
    schemas: Schemas | None,
    limits: _Limits,
    header_format: Choice = "auto",
) -> Found:
    (record, state), (key_size, value_size, *sizes), header_count = clipped
    limit = limits.characters
    return Found(
        record.partition,
        record.offset,
        record.timestamp,
        state,
        show(record.key, query.key_format, size=key_size, limit=limit, schemas=schemas),
        show(record.value, query.value_format, size=value_size, limit=limit, schemas=schemas),
        [
            (visible(name), show(data, header_format, size=size, limit=limit))
            for (name, data), size in zip(record.headers, sizes, strict=True)
        ],
        header_count,
    )
