"""`find` and `tail`. They print what they can, and fail if the answer may be incomplete."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import click
import trio

from kafkalite.client import Admin, Consumer, KafkaError, TopicInfo
from kafkalite.records.pages import Pager
from kafkalite.records.query import Query
from kafkalite.records.scan import Match, Scan, Span
from kafkalite.records.stream import stream
from kafkalite_cli.records.printing import write
from kafkalite_cli.shared import stdout
from kafkalite_cli.shared.command import fail_if_any, warn
from kafkalite_cli.shared.output import records_phrase
from kafkalite_cli.shared.progress import showing_progress

if TYPE_CHECKING:
    from kafkalite.registry import Registry

_BYTES_IN_MEMORY = 32 * 1024 * 1024  # shared among the partitions, which are all read at once
_MAX_FETCH_BYTES = 1024 * 1024
_TRANSACTION_WAIT = 3.0  # Most transactions are over by then.
_POLL_INTERVAL = 0.2


@dataclass
class Finder:
    query: Query
    encode: Callable[[Scan, Sequence[Match], int], bytes]
    registry: "Registry | None" = None
    first: int | None = None
    last: int | None = None
    follows: bool = False
    count: int = 0
    partition_count: int = 0

    async def run(self, arguments: dict[str, Any]) -> None:
        async with Admin(**arguments) as admin:
            (topic,) = await admin.describe_topics(self.query.topic)
            self.partition_count = len(topic.partitions)
            size = min(_BYTES_IN_MEMORY // max(self.partition_count, 1), _MAX_FETCH_BYTES)
            consumer: Consumer
            async with Consumer(**arguments, read_committed=False, fetch_size=size) as consumer:
                scan = Scan(admin, consumer, topic, self.query, registry=self.registry)
                spans = await scan.spans(scan.partitions)
                if self.query.read_committed and not self.follows:
                    await _wait_for_transactions(scan, spans)
                await self._search(scan, spans)
                await _require_same(admin, topic)
                problems = [*scan.problems.values(), *scan.losses]
                if self.follows:
                    fail_if_any(problems)
                    await self._follow(scan, topic, {i: stop for i, (_, stop) in spans.items()})
        fail_if_any(problems if self.count == self.first else problems + _held_back(scan))
        if not self.count:
            click.echo(f"No match among {records_phrase(scan.scanned)}.", err=True)

    async def _search(self, scan: Scan, spans: dict[int, Span]) -> None:
        total = sum(stop - start for start, stop in spans.values())
        if self.last is None:
            async with showing_progress(
                total, lambda: scan.scanned, is_wanted=not sys.stdout.isatty()
            ):
                await stream(scan, spans, partial(self._print, scan), self.first or math.inf)
        else:
            pager = Pager(scan, lambda match: match)
            async with showing_progress(total, lambda: scan.scanned):
                newest = await pager.page(dict(spans), self.last, oldest_first=False)
            await self._print(scan, newest[::-1])

    async def _follow(self, scan: Scan, topic: TopicInfo, after: dict[int, int]) -> None:
        known: list[str] = []
        held_since: dict[str, float] = {}
        while True:
            await trio.sleep(_POLL_INTERVAL)
            try:
                topic = await _require_same(scan.admin, topic)
                self.partition_count = len(topic.partitions)  # which may have grown
                scan = Scan(scan.admin, scan.consumer, topic, self.query, registry=self.registry)
                spans = await scan.spans(scan.partitions, after)
                after |= await stream(scan, spans, partial(self._print, scan), math.inf)
                now = trio.current_time()
                held_since = {text: held_since.get(text, now) for text in _held_back(scan)}
                problems = [*scan.problems.values(), *scan.losses]
                problems += [
                    text for text, at in held_since.items() if now > at + _TRANSACTION_WAIT
                ]
            except KafkaError as error:
                if not error.retriable:
                    raise
                problems = [str(error)]
            for problem in problems:
                if problem not in known:
                    warn(problem)
            known = problems

    async def _print(self, scan: Scan, matches: list[Match]) -> None:
        if matches:
            await write(self.encode(scan, matches, self.partition_count), stdout.unbuffered())
            self.count += len(matches)


def _held_back(scan: Scan) -> list[str]:
    return [
        f"An open transaction holds back {scan.named(index)} from offset {start} on. "
        "Add --isolation-level read_uncommitted to look there too."
        for index, (start, _) in scan.held.items()
        if scan.query.read_committed
    ]


async def _wait_for_transactions(scan: Scan, spans: dict[int, Span]) -> None:
    """Stretches the spans over what was held back. `scan.held` keeps only what still is."""
    ends = {index: end for index, (_, end) in scan.held.items()}
    deadline = trio.current_time() + _TRANSACTION_WAIT
    while ends and trio.current_time() < deadline:
        await trio.sleep(_POLL_INTERVAL)
        for index, (start, stop) in (await scan.spans(list(ends))).items():
            spans[index] = start, stop
            if stop >= ends[index]:
                del ends[index]
                scan.held.pop(index, None)


async def _require_same(admin: Admin, topic: TopicInfo) -> TopicInfo:
    (now,) = await admin.describe_topics(topic.name)
    if now.id != topic.id:
        raise click.ClickException(f"{topic.name} has been deleted and created again.")
    return now
