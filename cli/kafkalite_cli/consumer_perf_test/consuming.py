"""Reads the perf test's records and reports the rates, with the time spent joining kept apart."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import click
import trio

from kafkalite.client import Consumer, TopicPartition
from kafkalite_cli.shared.committing import finish_last_records
from kafkalite_cli.shared.output import MB
from kafkalite_cli.shared.progress import PrintLine, showing_progress

_RECORDS_PER_POLL = 2000
_COLUMNS = (
    "data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, "
    "rebalance.time.ms, fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec"
)


class Totals(NamedTuple):
    """What had been done by `time`, which is in seconds since 1970."""

    time: float
    records: int = 0
    size: int = 0
    rebalancing: float = 0.0


@dataclass
class Report:
    show_time: Callable[[datetime], str]
    interval: float | None  # None for one row, at the end
    has_header: bool

    def header(self) -> str:
        return f"{'time, threadId' if self.interval else 'start.time, end.time'}, {_COLUMNS}"

    def row(self, before: Totals, after: Totals) -> str:
        """Amounts count from the start of the test, and rates and times from `before`."""
        start, end = (self.show_time(datetime.fromtimestamp(t.time)) for t in (before, after))
        megabytes, records = (after.size - before.size) / MB, after.records - before.records
        elapsed, rebalancing = after.time - before.time, after.rebalancing - before.rebalancing
        fetching = max(elapsed - rebalancing, 0)
        return (
            f"{f'{end}, 0' if self.interval else f'{start}, {end}'}, "
            f"{after.size / MB:.4f}, {_rate(megabytes, elapsed)}, "
            f"{after.records}, {_rate(records, elapsed)}, "
            f"{rebalancing * 1000:.0f}, {fetching * 1000:.0f}, "
            f"{_rate(megabytes, fetching)}, {_rate(records, fetching)}"
        )


def _rate(amount: float, seconds: float) -> str:
    return f"{amount / seconds if seconds > 0 else 0:.4f}"


class ConsumerRun:
    def __init__(self, topic: str, count: int, timeout: float, report: Report) -> None:
        self._topic = topic
        self._count = count
        self._timeout = timeout
        self._report = report
        self._records = self._size = 0
        self._rebalancing = 0.0
        # The wall clock is read once, so that setting it cannot bend a rate.
        self._epoch = time.time() - time.perf_counter()
        self._reported = self._totals()
        self._joining_since = self._reported.time

    async def run(self, consumer: Consumer) -> None:
        async with consumer:
            await consumer.partitions(self._topic)  # A misspelt name fails now, not by timing out.
            if self._report.has_header:
                click.echo(self._report.header())
            async with showing_progress(self._count, lambda: self._records) as print_line:
                try:
                    await self._read(consumer, print_line)
                except trio.Cancelled:
                    self._print_row(print_line)
                    raise
                if self._records > self._reported.records or not self._report.interval:
                    self._print_row(print_line)
            await finish_last_records(consumer)
        if self._records < self._count:
            raise click.ClickException(
                f"Read {self._records} of {self._count} records, then none for "
                f"{self._timeout * 1000:.0f} ms (--timeout). The rates include that wait."
            )

    async def _read(self, consumer: Consumer, print_line: PrintLine) -> None:
        self._reported = self._totals()
        self._joining_since = self._reported.time
        await consumer.subscribe(self._topic, on_assign=self._joined, on_revoke=self._rejoining)
        interval = self._report.interval
        while self._records < self._count:
            wanted = min(self._count - self._records, _RECORDS_PER_POLL)
            records = await consumer.poll(timeout=self._timeout, max_records=wanted)
            if not records:
                return
            self._records += len(records)
            self._size += sum(len(each.key or b"") + len(each.value or b"") for each in records)
            if interval and self._now() - self._reported.time >= interval:
                self._print_row(print_line)

    async def _rejoining(self, partitions: list[TopicPartition]) -> None:
        self._joining_since = self._now()

    async def _joined(self, partitions: list[TopicPartition]) -> None:
        # A cooperative member can gain partitions without having stopped to give any up.
        if self._joining_since:
            self._rebalancing += self._now() - self._joining_since
            self._joining_since = 0

    def _print_row(self, print_line: PrintLine) -> None:
        before, self._reported = self._reported, self._totals()
        print_line(self._report.row(before, self._reported))

    def _totals(self) -> Totals:
        return Totals(self._now(), self._records, self._size, self._rebalancing)

    def _now(self) -> float:
        return self._epoch + time.perf_counter()
