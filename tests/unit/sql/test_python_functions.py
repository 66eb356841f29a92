import re
import textwrap

import pytest

from kafkalite.sql._functions import Functions
from kafkalite.sql._functions.python import BadFunctions
from tests.support.generated_docs import DOCS
from tests.support.sql_expressions import Rows

IMPORTS = """
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated
from kafkalite.sql.functions import aggregate, scalar, table
"""


@pytest.fixture
def load(tmp_path):
    def load(code, schema=""):
        (tmp_path / "json.py").write_text(IMPORTS + textwrap.dedent(code))
        return Rows(schema, Functions([str(tmp_path)]))

    return load


def test_the_example_in_the_docs(load):
    page = (DOCS / "sql/python-functions.md").read_text()
    rows = load(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], "title STRING")
    assert rows.value("CELSIUS(212)") == 100
    assert rows.table("WORDS(title)", "ripe figs")[1] == ["ripe", "figs"]
    letters = rows.aggregate("LETTERS(title)")
    state = letters.call.merge(letters.fold([("fig",), (None,)]), letters.fold([("pear",)]))
    assert letters.call.result(state) == 7
    assert letters.call.result(letters.fold([("fig",)], state, "remove")) == 4


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        ("Annotated[int, 'INTEGER']", "1"),
        ("Annotated[Decimal, 3, 2]", "1.50"),
        ("bytes", "TO_BYTES('ff', 'hex')"),
        ("datetime", "FROM_UNIXTIME(1234)"),
        ("date", "FROM_DAYS(-3)"),
        ("time", "CAST('09:30' AS TIME)"),
        ("dict[str, list[bool]]", "MAP('a' := ARRAY[TRUE, NULL])"),
        ("Point", "STRUCT(x := 1E0)"),
    ],
)
def test_each_type_comes_back_as_it_went(load, hint, value):
    rows = load(f"""
        @dataclass
        class Point:
            x: float
        @scalar
        def same(value: {hint}) -> {hint}:
            return value
    """)
    assert rows.compile(f"SAME({value})").type == rows.compile(value).type
    assert (rows.json(f"SAME({value})"), rows.log) == (rows.json(value), [])


def test_nulls_defaults_and_repeats(load):
    rows = load("""
        @scalar
        def show(a: str | None, b: int = 5, *rest: int) -> str:
            return f"{a} {b} {rest}"
    """)
    assert rows.value("SHOW(NULL)") == "None 5 ()"
    assert rows.value("SHOW('a', 1, 2, 3)") == "a 1 (2, 3)"
    assert rows.value("SHOW('a', NULL)") is None


def test_a_function_cannot_change_the_row(load):
    rows = load("@scalar\ndef last(a: list[int]) -> int: return a.pop()", "a ARRAY<BIGINT>")
    assert rows.value("ARRAY[LAST(a), LAST(a)]", [1, 2]) == [2, 2]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return 1 // 0", "BAD raised ZeroDivisionError"),
        ("raise SystemExit", "BAD raised SystemExit"),
        ("return '1'", "'1' was returned in place of BIGINT"),
        ("return 2**63", "out of range for BIGINT"),
    ],
)
def test_a_failure_is_null_and_is_logged(load, body, reason):
    rows = load(f"@scalar\ndef bad() -> int: {body}")
    assert rows.value("BAD()") is None
    assert reason in rows.log[0]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def f(): pass", "has nothing marked"),
        ("def f(:", "cannot be loaded: SyntaxError"),
        ("@scalar\ndef f(x) -> int: pass", "f: x needs a type hint"),
        ("@scalar\ndef f(x: set) -> int: pass", "SQL has no type for set"),
        ("@scalar\ndef ucase(x: str) -> str: pass", "there is already a function UCASE"),
        ("@table\ndef f() -> int: pass", "must return Iterator"),
        ("@aggregate\n@dataclass\nclass A: pass", "it needs a method add"),
    ],
)
def test_a_file_that_is_wrong(load, code, message):
    with pytest.raises(BadFunctions, match=message):
        load(code)
