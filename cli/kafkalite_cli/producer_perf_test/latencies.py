"""The producer perf test's arithmetic, and its two kinds of line."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from kafkalite_cli.shared.output import MB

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
