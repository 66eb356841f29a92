import shutil
import signal
from types import SimpleNamespace

import pytest

from tests.bench import __main__ as bench
from tests.bench import growth, results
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
        return len(order)

    assert arena.alternate(["ours", "theirs"], play) == {"ours": [1, 4, 5], "theirs": [2, 3, 6]}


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
