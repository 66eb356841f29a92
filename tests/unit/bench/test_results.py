import shutil

import pytest

from tests.bench import page, results, text
from tests.bench.rows import Row
from tests.support.generated_docs import DOCS


def side(*samples):
    return results.summary("side", [{"value": each} for each in samples], "value")


def saved(result, scenario="compare/produce-1kb", form="plain Python"):
    return {**result, "scenario": scenario, "form": form, "machine": "a machine", "quick": False}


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


def published(directory, *measured):
    shutil.copy(DOCS / "reference/performance.md", directory)
    page.publish(measured, directory)
    return (directory / "performance.md").read_text()


def test_the_page_shows_a_loss_as_plainly_as_a_win(tmp_path):
    win = results.ratio("Quick", "s", side(1), side(8) | {"label": "Kafka"}, at_most=1 / 5)
    loss = results.ratio("Slow", "MB/s", side(1, 2, 3), side(16), at_least=1)
    failure = results.failure("Broken", "records were lost")
    written = published(tmp_path, *map(saved, [win, loss, failure]))
    assert "| Quick | 1 s | 8 s | 0.125x |  |" in written
    assert "| Slow | 2 MB/s | side: 16 MB/s | 0.125x |  |" in written
    assert "| Broken | **failed** |  |  | records were lost |" in written


def test_the_page_says_where_kafka_was_not_warm(tmp_path):
    cold = side(1) | {"label": "Kafka", "beside": {"jit_cores": 0.5}}
    row = saved(results.ratio("Row", "MB/s", side(2), cold, at_least=1))
    assert "| Row | 2 MB/s | 1 MB/s | 2x | Kafka not warm |" in published(tmp_path, row)


def test_the_page_repeats_no_figure(tmp_path):
    kill = saved(results.ratio("Again", "s", side(1), side(8), at_most=1), "compare/kill-leader")
    limit = saved(results.limited("Again", "ms", side(1), 10))
    assert "Again" not in published(tmp_path, kill, limit)


def test_the_runs_output_has_the_target_the_verdict_and_the_spread():
    loss = results.ratio("Slow", "MB/s", side(1, 2, 3), side(16), at_least=1)
    output = " ".join(text.as_lines(loss).split())
    assert output == "MISSED Slow 0.125x, at least 1x side: 2 MB/s (1 to 3) side: 16 MB/s"
