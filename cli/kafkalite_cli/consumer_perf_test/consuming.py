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
# The wall clock is read once, so that setting it cannot bend a rate.
_EPOCH = time.time() - time.perf_counter()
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


def _now() -> float:
    return _EPOCH + time.perf_counter()


@dataclass
class ConsumerRun:
    topic: str
    count: int
    timeout: float
    report: Report
    records: int = 0
    size: int = 0
    rebalancing: float = 0.0

    async def run(self, consumer: Consumer) -> None:
        async with consumer:
            await consumer.partitions(self.topic)  # A misspelt name fails now, not by timing out.
            if self.report.has_header:
                click.echo(self.report.header())
            async with showing_progress(self.count, lambda: self.records) as print_line:
                try:
                    await self._read(consumer, print_line)
                except trio.Cancelled:
                    self._print_row(print_line)
                    raise
                if self.records > self._reported.records or not self.report.interval:
                    self._print_row(print_line)
            await finish_last_records(consumer)
        if self.records < self.count:
            raise click.ClickException(
                f"Read {self.records} of {self.count} records, then none for "
                f"{self.timeout * 1000:.0f} ms (--timeout). The rates include that wait."
            )

    async def _read(self, consumer: Consumer, print_line: PrintLine) -> None:
        self._joining_since = _now()
        self._reported = Totals(self._joining_since)
        await consumer.subscribe(self.topic, on_assign=self._joined, on_revoke=self._rejoining)
        interval = self.report.interval
        while self.records < self.count:
            wanted = min(self.count - self.records, _RECORDS_PER_POLL)
            records = await consumer.poll(timeout=self.timeout, max_records=wanted)
            if not records:
                return
            self.records += len(records)
            self.size += sum(len(each.key or b"") + len(each.value or b"") for each in records)
            if interval and _now() - self._reported.time >= interval:
                self._print_row(print_line)

    async def _rejoining(self, partitions: list[TopicPartition]) -> None:
        self._joining_since = _now()

    async def _joined(self, partitions: list[TopicPartition]) -> None:
        # A cooperative member can gain partitions without having stopped to give any up.
        if self._joining_since:
            self.rebalancing += _now() - self._joining_since
            self._joining_since = 0

    def _print_row(self, print_line: PrintLine) -> None:
        totals = Totals(_now(), self.records, self.size, self.rebalancing)
        print_line(self.report.row(self._reported, totals))
        self._reported = totals
