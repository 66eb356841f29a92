import shutil
import signal
from types import SimpleNamespace

import pytest

from tests.bench import __main__ as bench
from tests.bench import growth, latency, results
from tests.bench.arena import FULL, Arena
from tests.support.history import Violation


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


@pytest.mark.parametrize(
    ("stolen", "kept"), [([0, 0], 0), ([0.2, 0.01, 0], 1), ([0.2, 0.1, 0.3, 0], 1)]
)
def test_a_disturbed_round_is_played_again_for_a_while(monkeypatch, stolen, kept):
    attempts = []

    def play(_):
        attempts.append({"attempt": len(attempts), "beside": {}})
        return attempts[-1]

    clock = SimpleNamespace(monotonic=lambda: 15 * len(attempts))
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
    monkeypatch.setitem(bench.SCENARIOS, "slow", scenario)
    for _ in range(2):
        kept, failed = bench._run("slow", arena)
        assert (kept["verdict"], failed["verdict"]) == (results.MET, results.FAILED)
        assert "out of time" in failed["note"]
    assert alarms == [bench._LIMIT_S] * 2


def test_too_small_a_disk_is_refused_before_it_is_filled(arena, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=12e9))
    monkeypatch.setattr(growth, "Kafkalite", lambda directory: pytest.fail("a cluster was started"))
    with pytest.raises(Violation, match=r"needs 32 GB of disk, and .* has 12\.0"):
        next(growth.log(arena))
