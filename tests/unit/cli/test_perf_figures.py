"""The figures that a perf test shows agree with each other, and with what is happening."""

import io
import re

import trio

from kafkalite_cli.producer_perf_test.producing import Stats
from kafkalite_cli.shared.progress import showing_progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_longest_latency_is_never_below_the_mean():
    stats = Stats(start=0.0)
    stats.add([0.0], 1, now=0.0074)
    assert "7.40 ms avg latency, 7.40 ms max latency" in stats.total_line(now=1.0)


async def test_the_bars_rate_falls_to_nothing_in_a_stall(monkeypatch, autojump_clock):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    began = trio.current_time()

    def shown():
        return re.findall(r"([\d,]+)/s", terminal.getvalue())[-1]

    async with showing_progress(9000, lambda: round(1000 * min(trio.current_time() - began, 2))):
        await trio.sleep(1.9)
        assert shown() == "1,000"
        await trio.sleep(6)
        assert shown() == "0"
