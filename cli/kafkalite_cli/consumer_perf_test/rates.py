"""The consumer perf test's arithmetic, and its two kinds of row."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from kafkalite_cli.shared.output import MB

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
