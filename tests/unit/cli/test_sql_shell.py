"""What kl-sql makes of its input, and how it lays out tables."""

import random

import pytest
from rich.cells import cell_len

from kafkalite.sql import SqlError
from kafkalite.sql._remote.script import steps
from kafkalite_cli.sql.grid import Grid, fit
from kafkalite_cli.sql.source import Source


def statements(text):
    return [" ".join(step.text.split()) for step in steps(Source(text).statements(), {})]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffSET CLI WRAP OFF\r\nSELECT exit\r\nFROM s;\r\nexit",
        "SET CLI WRAP OFF -- short\rSELECT exit FROM s;;\r\rexit;\r",
        "ksql> SET CLI WRAP OFF\nksql> SELECT \\\nexit\nFROM\u00a0s; /* done; */\nksql> exit\n",
    ],
)
def test_scripts_as_people_save_and_paste_them(text):
    assert statements(text) == ["SET CLI WRAP OFF;", "SELECT exit FROM s;", "exit;"]


def test_a_string_is_left_alone_but_for_its_line_endings():
    (step,) = steps(Source("SELECT ';\r\nexit\r\nksql> \\\r\n';").statements(), {})
    assert step.text == "SELECT ';\nexit\nksql> \\\n';"


@pytest.mark.parametrize(
    ("is_complete", "texts"),
    [
        (True, ["", "-- note", "exit", "SHOW STREAMS; -- note", "SHOW STREAMS;\noutput json"]),
        (False, ["SELECT 1", "SELECT ';", "SELECT 1 -- ;", "SELECT\nexit", "SHOW STREAMS; SHOW"]),
    ],
)
def test_when_enter_runs_a_statement(is_complete, texts):
    assert [Source(text).is_complete() for text in texts] == [is_complete] * len(texts)


def test_the_mark_stands_under_the_mistake_in_any_text():
    pieces = ["ksql>", "exit", "a", "表", "\x1b", "\t", "\r\n", "\r", "\\", ";", " ", "--"]
    for seed in range(500):
        source = Source("".join(random.Random(seed).choices(pieces, k=8)) + "\n?")
        with pytest.raises(SqlError) as refusal:
            list(steps(source.statements(), {}))
        _, line, mark = source.explain(refusal.value).split("\n")
        marked = next(line[n:] for n in range(99) if cell_len(line[:n]) == mark.index("^"))
        assert marked[0] in "?\\>", source
        assert "\x1b" not in line


def test_only_the_widest_columns_are_narrowed():
    assert fit([3, 50, 10, 80], 66) == [3, 20, 10, 20]
    assert fit([3, 50], 66) == [3, 50]


@pytest.mark.parametrize(
    ("overflow", "text"),
    [
        ("wrap", "| 表表  | a |\n| 表b   |   |\n"),
        ("cut", "| 表... | a |\n"),
        ("keep", "| 表表表b | a |\n"),
    ],
)
def test_a_cell_that_is_too_wide(overflow, text):
    assert Grid([5, 1], overflow).row(["表表表b", "a"]) == text
