"""One page of a topic's records. Browsing, searching and tailing are all this.

Nothing is kept between pages: each answer says which offsets are left, and the next question hands
them back. A page takes a bounded time, and holds one fetch and a page's worth of matches.
"""

import contextlib
import heapq
import itertools
from collections import deque
from collections.abc import Iterator
from typing import Annotated, Generic, TypeVar

import trio
from msgspec import Meta, Struct

from kafkalite.client import BadRecordError, KafkaError, Record, TopicPartition, UnavailableError
from kafkalite.client._cluster import Cluster
from kafkalite.client._consumer.cursor import Cursor
from kafkalite.client._consumer.fetcher import send_fetch
from kafkalite.client._errors import check
from kafkalite.client._offsets import NAMED_TIMES, ask_leaders
from kafkalite.dashboard.monitor import Monitor
from kafkalite.dashboard.payloads import KEPT_BYTES, Shown, show
from kafkalite.protocol.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from kafkalite.web.errors import HttpError

PAGE_SIZE = 50

_TIME_BUDGET = 2.0
_BROKER_TIMEOUT = 3.0
_FETCH_BYTES = 256 * 1024
_MAX_WINDOW = 20_000
_MAX_HEADERS = 32
_HEADER_BYTES = 512

Number = Annotated[int, Meta(ge=0, le=2**62)]
Span = tuple[Number, Number]  # offsets, from the first up to but not including the second
Clipped = tuple[bytes | None, int]  # the start of a key or value, and the size of the whole
Data = TypeVar("Data", Clipped, Shown)


class Search(Struct, frozen=True):
    topic: str
    partition: int | None = None
    key: str = ""
    value: str = ""
    header: str = ""  # part of "name=value"
    since: Number | None = None
    until: Number | None = None
    oldest_first: bool = False
    read_committed: bool = True  # or else aborted and open transactions' records are included
    left: dict[int, Span] | None = None  # from the last answer, for its next page
    after: dict[int, Number] | None = None  # the last answer's `ends`, for what has come since


class Found(Struct, Generic[Data]):
    partition: int
    offset: int
    timestamp: int
    key: Data
    value: Data
    headers: list[tuple[str, Data]]
    header_count: int


class Results(Struct):
    records: list[Found[Shown]]
    scanned: int
    left: dict[int, Span]
    ends: dict[int, int]
    problems: list[str]


_Match = Found[Clipped]  # Only those that make it onto the page are worth decoding.


async def search(monitor: Monitor, query: Search) -> Results:
    partitions = [
        partition
        for partition in monitor.cluster.partitions([query.topic])
        if query.partition in (None, partition.partition)
    ]
    if not partitions:
        what = "topic" if query.partition is None else f"partition {query.partition} of"
        raise HttpError(f"There is no {what} {query.topic!r}.")
    scan = _Scan(monitor.cluster, query)
    readable = []
    for partition in partitions:
        info = monitor.layout.partitions[partition]
        if monitor.is_answering(info.leader):
            readable.append(partition)
        else:
            scan.problems.append(f"{partition} has no leader that answers.")
    return await scan.run(readable)


class _Scan:
    def __init__(self, cluster: Cluster, query: Search) -> None:
        self.problems: list[str] = []
        self._cluster = cluster
        self._query = query
        self._terms = [text.encode().lower() for text in (query.key, query.value, query.header)]
        self._scanned = 0

    async def run(self, partitions: list[TopicPartition]) -> Results:
        query = self._query
        left = dict(query.left) if query.left is not None else await self._spans(partitions)
        ends = {**(query.after or {}), **{index: end for index, (_, end) in left.items()}}
        todo = [p for p in partitions if (span := left.get(p.partition)) and span[0] < span[1]]
        deadline = trio.current_time() + _TIME_BUDGET
        kept: list[_Match] = []
        for done, partition in enumerate(todo):
            now = trio.current_time()
            if now >= deadline:
                break
            share = now + (deadline - now) / (len(todo) - done)
            try:
                matches = await self._read(partition, left, share)
            except KafkaError as error:
                self.problems.append(str(error))
                continue
            merged = heapq.merge(
                kept, matches, key=lambda m: m.timestamp, reverse=not query.oldest_first
            )
            kept = list(itertools.islice(merged, PAGE_SIZE))
            for match in merged:  # These did not fit, so the next page must find them again.
                index, offset = match.partition, match.offset
                left[index] = min(left[index][0], offset), max(left[index][1], offset + 1)
        left = {index: span for index, span in left.items() if span[0] < span[1]}
        return Results(list(map(_show, kept)), self._scanned, left, ends, self.problems[:5])

    async def _spans(self, partitions: list[TopicPartition]) -> dict[int, Span]:
        """`until` cannot shorten a span, since a record may be older than those before it."""
        query = self._query
        ends = await self._offsets(partitions, NAMED_TIMES["latest"])
        first = NAMED_TIMES["earliest"] if query.since is None else query.since
        starts = await self._offsets(partitions, first)
        spans = {}
        for partition, end in ends.items():
            if end is not None and partition in starts:
                start = starts[partition]
                seen = (query.after or {}).get(partition.partition, 0)
                start = max(end if start is None else start, seen)
                spans[partition.partition] = start, end
        return spans

    async def _offsets(
        self, partitions: list[TopicPartition], time: int
    ) -> dict[TopicPartition, int | None]:
        read_committed = self._query.read_committed
        with _broker_timeout():
            offsets, errors = await ask_leaders(self._cluster, partitions, time, read_committed)
        self.problems += [text for e in errors.values() if (text := str(e)) not in self.problems]
        return offsets

    async def _read(
        self, partition: TopicPartition, left: dict[int, Span], deadline: float
    ) -> list[_Match]:
        """Matches in the order asked for. What has been looked through is taken out of `left`."""
        start, stop = left[partition.partition]
        matches: list[_Match] = []
        window = PAGE_SIZE
        # A log reads only forwards, so going back is done in windows, which grow while time allows.
        while start < stop and len(matches) < PAGE_SIZE:
            began = trio.current_time()
            if self._query.oldest_first:
                found, start = await self._fetch(partition, start, stop)
                matches += itertools.islice(found, PAGE_SIZE + 1)
                if len(matches) > PAGE_SIZE:
                    start = matches[PAGE_SIZE].offset
                    del matches[PAGE_SIZE:]
            else:
                first = position = max(start, stop - window)
                newest: deque[_Match] = deque(maxlen=PAGE_SIZE - len(matches))
                with trio.move_on_at(deadline) if window > PAGE_SIZE else contextlib.nullcontext():
                    while position < stop:
                        found, position = await self._fetch(partition, position, stop)
                        newest.extend(found)
                if position < stop:
                    break
                matches += reversed(newest)
                stop = newest[0].offset if len(matches) == PAGE_SIZE else first
                window = min(window * 4, _MAX_WINDOW)
            if 2 * trio.current_time() - began >= deadline:
                break
        left[partition.partition] = start, stop
        return matches

    async def _fetch(
        self, partition: TopicPartition, start: int, stop: int
    ) -> tuple[Iterator[_Match], int]:
        """The matches in one fetch, and the offset to go on from."""
        if not (leader := self._cluster.leader(partition)):
            raise UnavailableError(f"{partition} has no leader.")
        wanted = FetchPartition(
            partition.partition, fetch_offset=start, partition_max_bytes=_FETCH_BYTES
        )
        topics = [
            FetchTopic(partition.topic, self._cluster.topics[partition.topic].topic_id, [wanted])
        ]
        request = FetchRequest(topics=topics, isolation_level=int(self._query.read_committed))
        with _broker_timeout():
            response = await send_fetch(self._cluster, leader, request)
        check(response.error_code, f"read {partition}")
        answer = response.responses[0].partitions[0]
        check(answer.error_code, f"read {partition}")
        cursor = Cursor(partition, None, None)
        cursor.seek(start)
        if isinstance(answer.records, bytes | bytearray | memoryview):
            cursor.add(answer.records, answer.aborted_transactions or ())
        reached = cursor.fetch_offset or 0
        if cursor.error and reached <= start:
            raise cursor.error
        return self._matches_in(cursor, stop), min(reached, stop) if reached > start else stop

    def _matches_in(self, cursor: Cursor, stop: int) -> Iterator[_Match]:
        try:
            while cursor.fill():
                record = cursor.records.popleft()
                if record.offset >= stop:
                    return
                self._scanned += 1
                if self._is_match(record):
                    yield _shorten(record)
        except BadRecordError as error:
            self.problems.append(str(error))

    def _is_match(self, record: Record) -> bool:
        query, (key, value, header) = self._query, self._terms
        return (
            (not key or key in (record.key or b"").lower())
            and (not value or value in (record.value or b"").lower())
            and (
                not header
                or any(header in (f"{n}=".encode() + (v or b"")).lower() for n, v in record.headers)
            )
            and (query.since is None or record.timestamp >= query.since)
            and (query.until is None or record.timestamp <= query.until)
        )


@contextlib.contextmanager
def _broker_timeout() -> Iterator[None]:
    with trio.move_on_after(_BROKER_TIMEOUT):
        yield
        return
    raise UnavailableError(f"A leader did not answer within {_BROKER_TIMEOUT:g} s.")


def _shorten(record: Record) -> _Match:
    key, value = _clip(record.key, KEPT_BYTES), _clip(record.value, KEPT_BYTES)
    first, count = record.headers[:_MAX_HEADERS], len(record.headers)
    headers = [(name[:_HEADER_BYTES], _clip(data, _HEADER_BYTES)) for name, data in first]
    return Found(record.partition, record.offset, record.timestamp, key, value, headers, count)


def _clip(data: bytes | None, limit: int) -> Clipped:
    return data and data[:limit], len(data or b"")


def _show(match: _Match) -> Found[Shown]:
    key, value = show(*match.key), show(*match.value)
    headers = [(name, show(*clipped)) for name, clipped in match.headers]
    return Found(
        match.partition, match.offset, match.timestamp, key, value, headers, match.header_count
    )
