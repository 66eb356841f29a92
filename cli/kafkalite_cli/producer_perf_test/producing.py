"""Sends the perf test's records, and times each from its `send` to its acknowledgement."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from time import perf_counter

import click
import trio

from kafkalite.client import Delivery, Producer
from kafkalite_cli.shared.output import MB
from kafkalite_cli.shared.progress import PrintLine, showing_progress

_REPORTING_INTERVAL = 5.0
_PERCENTILES = {"50th": 500, "95th": 950, "99th": 990, "99.9th": 999}  # in thousandths


class Stats:
    """Acknowledged records since `start`. Times are in seconds."""

    def __init__(self, start: float) -> None:
        self.start = start
        self.count = 0
        self._size = 0
        self._total_ms = self._max_ms = 0.0
        # How many took each whole number of milliseconds, which stays small however long the run.
        self._latencies: Counter[int] = Counter()

    def add(self, sent_at: Sequence[float], size: int, now: float) -> None:
        self.count += len(sent_at)
        self._size += size
        latencies = [(now - then) * 1000 for then in sent_at]
        self._total_ms += sum(latencies)
        self._max_ms = max([self._max_ms, *latencies])
        self._latencies.update(map(round, latencies))

    def window_line(self, now: float) -> str:
        return f"{self._line(now, rate_digits=1, latency_digits=1)}."

    def total_line(self, now: float) -> str:
        latencies = sorted(self._latencies)
        ranks = list(accumulate(self._latencies[latency] for latency in latencies))
        percentiles = ", ".join(
            f"{latencies[bisect_right(ranks, self.count * share // 1000)]} ms {name}"
            for name, share in _PERCENTILES.items()
        )
        return f"{self._line(now, rate_digits=6, latency_digits=2)}, {percentiles}."

    def _line(self, now: float, rate_digits: int, latency_digits: int) -> str:
        elapsed = now - self.start
        return (
            f"{self.count} records sent, {self.count / elapsed:.{rate_digits}f} records/sec "
            f"({self._size / MB / elapsed:.2f} MB/sec), "
            f"{self._total_ms / self.count:.{latency_digits}f} ms avg latency, "
            f"{self._max_ms:.{latency_digits}f} ms max latency"
        )


@dataclass
class Load:
    topic: str
    values: Iterator[bytes]
    count: int
    rate: float  # records a second
    transaction_duration: float  # 0 for no transactions


async def produce(producer: Producer, load: Load) -> None:
    async with producer, showing_progress(load.count, lambda: total.count) as print_line:
        total = Stats(perf_counter())
        try:
            async with trio.open_nursery() as nursery:
                window = Stats(total.start)
                await _Run(producer, load, total, window, print_line, nursery).send_all()
        except* trio.Cancelled:
            if total.count:
                print_line(total.total_line(perf_counter()))
            raise
        ended = perf_counter()
    click.echo(total.total_line(ended))


@dataclass(slots=True)
class _Batch:
    sent_at: list[float] = field(default_factory=list)
    size: int = 0


@dataclass
class _Run:
    producer: Producer
    load: Load
    total: Stats
    window: Stats  # since the last line that was printed
    print_line: PrintLine
    nursery: trio.Nursery
    sent: int = 0
    in_flight: dict[object, _Batch] = field(default_factory=dict)

    async def send_all(self) -> None:
        if not (duration := self.load.transaction_duration):
            await self._send_for(math.inf)
            await self.producer.flush()
        while self.sent < self.load.count:
            async with self.producer.transaction():
                await self._send_for(duration)

    async def _send_for(self, duration: float) -> None:
        load = self.load
        deadline = perf_counter() + duration
        while self.sent < load.count:
            due = self.total.start + self.sent / load.rate
            if (now := perf_counter()) < due:
                await trio.sleep(due - now)
                now = perf_counter()
            value = next(load.values)
            self._track(await self.producer.send(load.topic, value), now, len(value))
            self.sent += 1
            if now >= deadline:
                return

    def _track(self, delivery: Delivery, sent_at: float, size: int) -> None:
        # One waiter a batch. One a record would cost more than sending it, and one for all would
        # charge a slow partition's delay to the records of the others.
        if not (batch := self.in_flight.get(delivery._outcome)):
            batch = self.in_flight[delivery._outcome] = _Batch()
            self.nursery.start_soon(self._confirm, delivery)
        batch.sent_at.append(sent_at)
        batch.size += size

    async def _confirm(self, delivery: Delivery) -> None:
        await delivery.wait()
        now = perf_counter()
        batch = self.in_flight.pop(delivery._outcome)
        for stats in (self.total, self.window):
            stats.add(batch.sent_at, batch.size, now)
        if now - self.window.start >= _REPORTING_INTERVAL:
            self.print_line(self.window.window_line(now))
            self.window = Stats(now)
