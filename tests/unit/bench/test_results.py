import re
import shutil
import xml.etree.ElementTree as ET

import pytest

from tests.bench import page, results, text
from tests.bench.rows import Row
from tests.support.generated_docs import DOCS
from tests.support.history import Violation


def side(*samples):
    return results.summary("side", [{"value": each} for each in samples], "value")


def saved(result, scenario="compare/produce-1kb", form="plain Python", mode="full"):
    return {**result, "scenario": scenario, "form": form, "machine": "a machine", "mode": mode}


def test_a_side_is_its_median_and_spread():
    rounds = [{"rate": rate, "beside": {"cpu": cpu}} for rate, cpu in [(9, 1), (1, 7), (2, 3)]]
    summary = results.summary("ours", rounds, "rate")
    assert (summary["low"], summary["median"], summary["high"]) == (1, 2, 9)
    assert summary["beside"] == {"cpu": 3}


@pytest.mark.parametrize(
    ("ours", "base", "target", "ratio", "verdict"),
    [
        ((10, 20, 90), (9, 10, 11), {"at_least": 1}, 2, results.MET),
        ((10,), (10,), {"at_least": 1}, 1, results.MET),
        ((9,), (8, 10, 11), {"at_least": 1}, 0.9, results.TIED),
        ((11,), (8, 10, 11), {"at_most": 1}, 1.1, results.TIED),
        ((7,), (8, 10, 11), {"at_least": 1}, 0.7, results.MISSED),
        ((1, 5, 12), (8, 10, 11), {"at_least": 1}, 0.5, results.MISSED),  # our noise earns nothing
        ((6,), (5, 10, 11), {"at_least": 0.7}, 0.6, results.MISSED),  # only 1x can be tied
        ((2,), (10,), {"at_most": 1 / 5}, 0.2, results.MET),
        ((3,), (10,), {"at_most": 1 / 5}, 0.3, results.MISSED),
    ],
)
def test_verdicts(ours, base, target, ratio, verdict):
    result = results.ratio("row", "s", side(*ours), side(*base), **target)
    assert (result["ratio"], result["verdict"]) == (pytest.approx(ratio), verdict)
    assert target.items() <= result.items()
    assert results.is_bad(result) == (verdict == results.MISSED)


@pytest.mark.parametrize(
    ("value", "limit", "ratio", "verdict"),
    [
        (1, 2, 0.5, results.MET),
        (3, 2, 1.5, results.MISSED),
        (0, 0, 0, results.MET),
        (1, 0, 1, results.MISSED),
        (None, 2, None, results.UNJUDGED),
    ],
)
def test_fixed_limits(value, limit, ratio, verdict):
    result = results.from_row(Row("row", value, "s", limit))
    assert (result["ratio"], result["verdict"]) == (ratio, verdict)


def test_no_rival_gives_no_verdict_and_a_failure_fails_the_run():
    assert results.ratio("row", "s", side(1), None, at_most=1)["verdict"] == results.UNJUDGED
    assert results.is_bad(results.failure("row", "records were lost"))


def test_a_later_run_replaces_only_its_own_scenario_and_form():
    failed, other = saved({"name": "failed"}), saved({"name": "other"}, "growth/log")
    again, compiled = saved({"name": "again"}), saved({"name": "again"}, form="compiled")
    assert results.merge([failed, other], [compiled], [again]) == [again, other, compiled]


def test_numbers_have_three_digits_and_no_exponent():
    shown = [text.number(each) for each in (0, 0.00012345, 0.5, 9.996, 100, 123456.7)]
    assert shown == ["0", "0.000123", "0.5", "10", "100", "123,457"]


def kafka(*samples, warm=True, **beside):
    return side(*samples) | {"label": "Kafka", "warm": warm, "beside": beside}


@pytest.mark.parametrize(
    ("warm", "ours", "verdict"),
    [(False, 9, results.NOT_WARM), (None, 9, results.UNJUDGED), (None, 1, results.MISSED)],
)
def test_no_ratio_is_shown_unless_kafka_was_warm(tmp_path, warm, ours, verdict):
    result = saved(results.ratio("Row", "MB/s", side(ours), kafka(4, warm=warm), at_least=1))
    assert (result["ratio"], result["verdict"]) == (None, verdict)
    assert f"{ours / 4}x" not in text.as_lines(result)
    assert f"| Row | {ours} MB/s | 4 MB/s |  |" in published(tmp_path, result)
    assert "Row" not in (tmp_path / "performance.svg").read_text()


def test_a_quick_run_compares_only_with_the_same_row_of_an_earlier_quick_run():
    def run(rate, mode="quick", name="Row"):
        return saved(results.ratio(name, "MB/s", side(rate), kafka(1), at_least=1), mode=mode)

    others = [run(2, mode="alone"), run(3, name="Other")]
    first = results.against_earlier(run(10), others)
    assert (first["ratio"], first["base"]) == (None, None)
    second = results.against_earlier(run(12), [*others, first])
    assert (second["ratio"], second["verdict"]) == (1.2, results.UNJUDGED)
    assert "the run before: 10 MB/s" in text.as_lines(second)


def published(directory, *measured):
    shutil.copy(DOCS / "reference/performance.md", directory)
    page.publish(measured, directory)
    return (directory / "performance.md").read_text()


def test_the_page_shows_a_loss_as_plainly_as_a_win(tmp_path):
    win = results.ratio("Quick", "s", side(1, 1), kafka(4), at_most=1 / 2)
    loss = results.ratio("Slow <&>", "MB/s", side(1, 2, 3), side(8), at_least=1)
    failure = results.failure("Broken", "records were lost")
    written = published(tmp_path, *map(saved, [win, loss, failure]))
    assert "| Quick | 1 s | 4 s | 0.25x | at most 0.5x: met |  |" in written
    assert "2 MB/s (1 to 3) | side: 8 MB/s | **0.25x, behind** | at least 1x: **missed**" in written
    assert "| Broken | **failed** |  |  |  | records were lost |" in written

    drawn = ET.parse(tmp_path / "performance.svg").getroot()
    assert {"Slow <&> (side)", "4x better", "4x worse"} <= {each.text for each in drawn}
    bars = {each.get("class"): each for each in drawn if each.tag.endswith("rect")}
    (x, width), (loss_x, loss_width) = (
        (float(bars[kind].get("x")), float(bars[kind].get("width"))) for kind in ("win", "loss")
    )
    assert (loss_x + loss_width, loss_width) == (x, width)


def test_a_run_of_stream_processing_leaves_the_other_tables(tmp_path):
    before = (DOCS / "reference/performance.md").read_text().split("## Stream processing")[0]
    row = saved(results.ratio("Row", "s", side(1), kafka(8), at_most=1))
    written = published(tmp_path, row | {"scenario": "compare/streams-filter"})
    assert written.startswith(before)
    assert "| Row | 1 s | 8 s |" in written


@pytest.mark.parametrize("unlike", [{"mode": "quick"}, {"form": "compiled"}, {"machine": "other"}])
def test_only_one_full_run_is_published(tmp_path, unlike):
    row = saved(results.ratio("Row", "s", side(1), kafka(8), at_most=1))
    with pytest.raises(Violation, match="one full run"):
        published(tmp_path, row, row | unlike)


@pytest.mark.parametrize(
    ("beside", "note"),
    [
        ({"broker_cores": 1, "driver_cores": 0.5}, None),
        ({"broker_cores": 0.5, "driver_cores": 1.4}, "client uses more CPU.* ratio of 0.25x"),
        ({"disk_wait_cores": 0.5}, "waits for the disk"),
        ({"idle_rival_cores": 0.2}, "the idle side took 0.2 cores"),
        ({"other_cores": 0.9}, "other programs took 0.9 cores"),
    ],
)
def test_a_row_says_when_it_measures_something_else_than_the_brokers(beside, note):
    ours = side(2, 2) | {"beside": beside}
    notes = text.notes(results.ratio("Row", "MB/s", ours, kafka(1, broker_cores=1), at_least=1))
    assert [bool(re.search(note, each)) for each in notes] == ([True] if note else [])


def test_the_runs_output_has_the_target_the_verdict_and_the_spread():
    loss = results.ratio("Slow", "MB/s", side(1, 2, 3), side(16), at_least=1)
    output = " ".join(text.as_lines(loss).split())
    assert output == "MISSED Slow 0.125x, at least 1x side: 2 MB/s (1 to 3) side: 16 MB/s"
