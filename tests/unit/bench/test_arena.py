import contextlib
import itertools
import shutil
import signal
import subprocess
import time
from types import SimpleNamespace

import psutil
import pytest

from tests.bench import __main__ as bench
from tests.bench import growth, latency, results, usage
from tests.bench.arena import FULL, Arena, against_kafka
from tests.support.history import Violation

_PASS_S = 3


@pytest.fixture
def arena(tmp_path, monkeypatch):
    monkeypatch.setattr("os.sync", lambda: None)
    monkeypatch.setattr("tests.bench.usage.wait_quiet", lambda processes: None)
    return Arena(tmp_path, FULL)


def test_the_sides_take_turns_to_go_first(arena):
    order = []

    def play(side):
        order.append(side)
        return {"turn": len(order)}

    played = arena.alternate(["ours", "theirs"], play)
    turns = {side: [each["turn"] for each in rounds] for side, rounds in played.items()}
    assert turns == {"ours": [1, 4, 5], "theirs": [2, 3, 6]}


class Side:
    """A cluster whose passes give these pairs of rate and JIT cores, and then the last for ever."""

    def __init__(self, label, *passes):
        self.label, self.played = label, 0
        self._passes = itertools.chain(passes, itertools.repeat(passes[-1]))

    def metered(self):
        return contextlib.nullcontext({})

    def play(self):
        self.played += 1
        rate, jit_cores = next(self._passes)
        return {"records_per_s": rate, "beside": {"jit_cores": jit_cores}}


def compared(arena, monkeypatch, kafka):
    ours = Side("kafkalite", (100, 0))
    clock = SimpleNamespace(monotonic=lambda: _PASS_S * kafka.played)
    monkeypatch.setattr("tests.bench.arena.time", clock)
    monkeypatch.setattr(arena, "clusters", lambda: [ours, kafka])
    monkeypatch.setattr(arena, "_prime", lambda cluster: None)
    played = arena.compare(Side.play, "records_per_s")
    return against_kafka("row", "records/s", played, "records_per_s", at_least=1)


@pytest.mark.parametrize(
    "lead_in",
    [
        [(10, 0.6), (20, 0.5), (30, 0.2)],
        [(10, 0), (10, 0), (10, 0), (20, 0), (30, 0), (40, 0)],  # quiet compilers, a rising rate
        [(10, 0), (10, 0), (10, 0), (10, 0.4), (10, 0.4)],  # they set to work in the rounds
    ],
)
def test_only_rounds_of_a_warm_kafka_count(arena, monkeypatch, lead_in):
    result = compared(arena, monkeypatch, Side("Kafka", *lead_in, (50, 0.01)))
    assert (result["ratio"], result["verdict"]) == (2, results.MET)
    assert (result["base"]["samples"], result["ours"]["samples"]) == ([50] * 3, [100] * 3)


def test_a_kafka_that_never_gets_warm_gives_no_ratio_and_fails_the_run(arena, monkeypatch):
    result = compared(arena, monkeypatch, Side("Kafka", (10, 0.2)))
    assert (result["ratio"], result["verdict"]) == (None, results.NOT_WARM)
    assert results.is_bad(result)


def test_rows_that_never_get_warm_cannot_drag_the_run_out(arena, monkeypatch):
    kafka = Side("Kafka", (10, 0.2))
    for _ in range(20):
        compared(arena, monkeypatch, kafka)
    assert _PASS_S * kafka.played < 20 * (FULL.row_s + 5 * _PASS_S) + 3 * FULL.row_s


@pytest.mark.parametrize(("taken", "kept"), [([0.1], 0), ([0.6, 0.1], 1), ([0.6, 0.3, 0.9], 1)])
def test_a_round_that_other_programs_disturbed_is_played_again(arena, taken, kept):
    attempts = [{"beside": {"other_cores": cores}} for cores in taken]
    left = list(attempts)
    assert arena.alternate(["ours"], lambda _: left.pop(0), 1) == {"ours": [attempts[kept]]}
    assert not left


def test_a_paused_process_goes_on_after_the_block_or_after_the_limit():
    def wait_for(stopped):
        while (process.status() == psutil.STATUS_STOPPED) != stopped:
            time.sleep(0.001)

    with psutil.Popen(["cat"], stdin=subprocess.PIPE) as process:
        with usage.paused([process], at_most_s=60):
            wait_for(stopped=True)
        wait_for(stopped=False)
        with usage.paused([process], at_most_s=0.01):
            process.stdin.close()
            assert process.wait(30) == 0


@pytest.mark.parametrize(
    ("stolen", "kept"), [([0, 0], 0), ([0.2, 0.01, 0], 1), ([0.2, 0.1, 0.3, 0], 1)]
)
def test_a_disturbed_round_is_played_again_for_a_while(monkeypatch, stolen, kept):
    attempts = []

    def play(_):
        attempts.append({"attempt": len(attempts), "beside": {}})
        return attempts[-1]

    clock = SimpleNamespace(monotonic=lambda: 2.5 * len(attempts))
    monkeypatch.setattr("tests.bench.latency.time", clock)
    monkeypatch.setattr("tests.bench.usage.TheftMeter.cores", lambda _: stolen[len(attempts) - 1])
    outcome = latency.calmly(play)("ours")
    assert (outcome["attempt"], len(attempts)) == (kept, len(stolen) - 1)


def test_a_scenario_that_fails_keeps_its_rows_and_the_next_has_a_time_limit(arena, monkeypatch):
    def scenario(_):
        yield {"verdict": results.MET}
        raise Violation("out of time")

    alarms = []
    monkeypatch.setattr(signal, "alarm", alarms.append)
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)
    monkeypatch.setitem(bench.SCENARIOS, "compare/slow", scenario)
    for _ in range(2):
        kept, failed = bench._run("compare/slow", arena)
        assert (kept["verdict"], failed["verdict"]) == (results.MET, results.FAILED)
        assert "out of time" in failed["note"]
    assert alarms == [bench._LIMITS_S["compare"], 0] * 2


def test_too_small_a_disk_is_refused_before_it_is_filled(arena, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=12e9))
    monkeypatch.setattr(growth, "Kafkalite", lambda directory: pytest.fail("a cluster was started"))
    with pytest.raises(Violation, match=r"needs 32 GB of disk, and .* has 12\.0"):
        next(growth.log(arena))
