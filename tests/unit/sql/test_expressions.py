"""Operators, conversions and limits, one row at a time."""

import re
from decimal import Decimal

import pytest

from kafkalite.sql import SqlError
from kafkalite.sql._values import limits
from tests.support.generated_docs import DOCS
from tests.support.sql_expressions import Rows

PAGE = (DOCS / "sql/types.md").read_text().replace(r"\|", "|")
EXAMPLES = re.findall(r"\| `([^`]+)` \| `([^`]+)` \|$", PAGE, re.MULTILINE)
COLUMNS = "n INT, big BIGINT, d DECIMAL(4, 2), x DOUBLE, s STRING, b BOOLEAN"
ROW = (7, 2**63 - 1, Decimal("99.99"), 0.5, "fig", True)
NULLS = (None,) * len(ROW)


def test_the_examples_in_the_docs():
    assert len(EXAMPLES) > 25
    assert [(text, Rows().json(text)) for text, _ in EXAMPLES] == EXAMPLES


@pytest.mark.parametrize(
    ("text", "type", "json"),
    [
        ("n + 2 * 3 - 1", "INTEGER", "12"),
        ("-n % 4", "INTEGER", "-3"),
        ("big - n", "BIGINT", "9223372036854775800"),
        ("n * x", "DOUBLE", "3.5"),
        ("x / 0", "DOUBLE", '"Infinity"'),
        ("d + d", "DECIMAL(5, 2)", "199.98"),
        ("d * 1.5", "DECIMAL(7, 3)", "149.985"),
        ("d / 7.0", "DECIMAL(9, 6)", "14.284286"),
        ("ROUND(d)", "DECIMAL(3, 0)", "100"),
        ("TRUNC(d)", "DECIMAL(2, 0)", "99"),
        ("TRUNC(d, 1)", "DECIMAL(4, 2)", "99.90"),
        ("ARRAY[n, big, '3']", "ARRAY<BIGINT>", "[7,9223372036854775807,3]"),
        ("CASE WHEN b THEN n ELSE x END", "DOUBLE", "7.0"),
        ("FROM_UNIXTIME(n) > '1970-01-01'", "BOOLEAN", "true"),
        ("TRANSFORM(ARRAY[1], n => REDUCE(ARRAY[2], n, (a, c) => a + c))", "ARRAY<INTEGER>", "[3]"),
    ],
)
def test_types_and_values(text, type, json):
    rows = Rows(COLUMNS)
    assert (str(rows.compile(text).type), rows.json(text, *ROW), rows.log) == (type, json, [])


@pytest.mark.parametrize(
    ("value", "texts"),
    [
        (None, ["n + 1", "d * 2", "s + 'a'", "-x", "NOT b", "b OR FALSE", "UCASE(s)"]),
        (False, ["n = 1", "n <> 1", "n = big", "n IN (1, NULL)", "s LIKE '%'", "b AND FALSE"]),
        (True, ["NOT (n = 1)", "n IS NOT DISTINCT FROM big", "b OR TRUE", "s IS NULL"]),
    ],
)
def test_nulls(value, texts):
    rows = Rows(COLUMNS)
    assert {text: rows.value(text, *NULLS) for text in texts} == dict.fromkeys(texts, value)
    assert rows.log == []


@pytest.mark.parametrize(
    ("text", "json", "reason"),
    [
        ("n / 0", "null", "division by zero"),
        ("big + 1", "null", "out of range for BIGINT"),
        ("CAST(d AS DECIMAL(2, 1))", "null", "too large for DECIMAL(2, 1)"),
        ("IFNULL(CAST(s AS INT), -1)", "-1", "'fig' is not a whole number"),
        ("ARRAY[n, n / 0]", "[7,null]", "division by zero"),
        ("TRANSFORM(ARRAY[n, NULL], v => v + 1)", "null", "an operand is NULL"),
        ("LPAD(s, 2000000000, 'x')", "null", "longer than 10,000,000"),
        ("GENERATE_SERIES(1, big)", "null", "more than 1,000,000 items"),
        ("REGEXP_EXTRACT('((a{999}){999}){999}', s)", "null", "more than 100000 repeats"),
        ("REDUCE(GENERATE_SERIES(1, 99), s, (t, v) => t + t)", "null", "longer than 10,000,000"),
    ],
)
def test_a_failure_is_null_and_is_logged_once(text, json, reason):
    rows = Rows(COLUMNS)
    assert rows.json(text, *ROW) == json
    (logged,) = rows.log
    assert reason in logged


def test_nested_lambdas_are_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", 0.05)
    rows, many = Rows(), "GENERATE_SERIES(1, 100000)"
    assert rows.value(f"FILTER({many}, a => REDUCE({many}, 0, (t, b) => b) = a)") in (None, [])
    assert "a lambda took more than 0.05 seconds" in rows.log


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("1 + UCAS(s)", 5, "There is no function UCAS. Did you mean UCASE?"),
        ("LEN(n)", 1, "LEN does not take (INTEGER). It has: LEN(text S) -> INTEGER."),
        ("s * 2", 1, "There is no STRING * INTEGER."),
        ("n = NULL", 1, "Use IS NULL"),
        ("b AND n", 7, "AND needs BOOLEAN, but this is INTEGER."),
        ("n IN (1, 'one')", 10, "'one' is not a number"),
        ("STRUCT(colour := 1)->color", 22, "Did you mean COLOUR?"),
        ("CAST(s AS INTEGR)", 11, "Did you mean INTEGER?"),
        ("SUM(n)", 1, "SUM is an aggregate function"),
        ("DATEADD(WEEKS, 1, '2024')", 9, "The unit must be one of"),
    ],
)
def test_refusals(text, column, message):
    with pytest.raises(SqlError) as refusal:
        Rows(COLUMNS).compile(text)
    assert message in refusal.value.message
    assert refusal.value.at == (1, column)
