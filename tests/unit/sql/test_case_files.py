"""`kl-sql test`, which is worth only as much as it is strict."""

import copy
import json
import re

import pytest

from kafkalite.sql import SqlError
from kafkalite.sql._cases import read_cases, run_case
from kafkalite.sql._functions import Functions
from tests.support.commands import refusal, run
from tests.support.generated_docs import DOCS

CASE = {
    "name": "totals",
    "format": ["JSON", "AVRO"],
    "statements": [
        "CREATE STREAM s (k STRING KEY, d DECIMAL(4, 2), x DOUBLE) "
        "WITH (kafka_topic='s', value_format='{FORMAT}');",
        "CREATE TABLE t AS SELECT k, SUM(d) d, MAX(x) x, COUNT(*) n, COLLECT_LIST(k) ks FROM s "
        "WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k;",
    ],
    "inputs": [
        {"topic": "s", "key": "é", "value": {"d": 1.25, "x": 0.5}, "timestamp": 1500},
        {
            "topic": "s",
            "key": "b",
            "value": {"d": 2.75},
            "headers": [{"KEY": "h", "VALUE": "YQ=="}],
        },
    ],
    "outputs": [
        {
            "topic": "T",
            "key": "é",
            "value": {"D": 1.25, "x": 0.5000001, "N": 1, "KS": ["é"]},
            "timestamp": 1500,
            "window": {"start": 1000, "end": 2000, "type": "time"},
        },
        {
            "topic": "T",
            "key": "b",
            "value": {"D": 2.75, "X": None, "N": 1, "KS": ["b"]},
            "window": {"start": 0, "end": 1000, "type": "time"},
            "headers": [{"KEY": "h", "VALUE": "YQ=="}],
        },
    ],
    "post": {
        "sources": [
            {
                "name": "T",
                "type": "table",
                "keyFormat": {"format": "KAFKA", "windowType": "TUMBLING", "windowSize": 1000},
            }
        ]
    },
}
TEXT = json.dumps({"tests": [CASE]}, ensure_ascii=False, indent=1)
GONE = object()


@pytest.fixture
def verdict(tmp_path):
    def verdict(content):
        path = tmp_path / "cases.json"
        data = json.dumps({"tests": [content]}).encode() if isinstance(content, dict) else content
        path.write_bytes(data)
        [case] = read_cases(path)
        return run_case(case, Functions())

    return verdict


def changed(path, value):
    part = case = copy.deepcopy(CASE)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in steps:
        part = part[step]
    if value is GONE:
        del part[last]
    else:
        part[last] = value
    return case


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_right_case_passes_however_it_is_saved(verdict, encoding):
    assert verdict(TEXT.replace("\n", "\r\n").encode(encoding)) is None


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        ("outputs.0.key", "e", 'Record 1 of T has the key "é", not "e"'),
        ("outputs.0.key", GONE, "the key"),
        ("outputs.0.value", None, "the value"),
        ("outputs.0.value.N", 2, "the value"),
        ("outputs.0.value.N", True, "the value"),
        ("outputs.0.value.N", GONE, "the value"),
        ("outputs.0.value.MORE", None, "the value"),
        ("outputs.0.value.x", 0.50001, "the value"),
        ("outputs.0.value.KS", ["é", "é"], "the value"),
        ("outputs.1.value.X", 0, "Record 2"),
        ("outputs.0.timestamp", 1501, "the timestamp 1500, not 1501"),
        ("outputs.0.window.end", 2001, "the window"),
        ("outputs.0.window.type", "session", "the window"),
        ("outputs.0.window", GONE, "the window"),
        ("outputs.1.headers", GONE, "the headers"),
        ("outputs.1.headers.0.VALUE", "Yg==", "the headers"),
        ("outputs.1", GONE, "T has 2 records, not 1"),
        ("inputs.1", GONE, "T has 1 records, not 2"),
        ("outputs", CASE["outputs"][::-1], "Record 1"),
        ("outputs", [], "T has 2 records, not 0"),
        ("outputs.1.topic", "U", "records"),
        ("inputs.0.topic", "z", "No stream or table is on the topic z"),
        ("inputs.0.value.d", "a lot", "Offset 0 of s failed to decode"),
        ("format", ["JSON", "KAFKA"], "With KAFKA: Statement 1 was refused"),
        ("post.sources.0.type", "stream", "The kind of T"),
        ("post.sources.0.valueFormat", "JSON", "With AVRO: The value format of T"),
        ("post.sources.0.keyFormat.windowSize", 1, "The window of T"),
        ("post.sources.0.schema", "k STRING KEY, d INT", "T has (K STRING PRIMARY KEY"),
        ("expectedException", {}, "Nothing was refused"),
        ("statements.1", "SHOW STREAMS;", "A case cannot have this statement"),
        ("outputs.0.timestmap", 1, "Did you mean timestamp?"),
        ("output", [], "Did you mean outputs?"),
        ("statements", "CREATE", "Expected `array`, got `str` - at `$.statements`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_difference_fails(verdict, path, value, reason):
    assert reason in verdict(changed(path, value))


def test_a_decimals_scale_is_compared(verdict):
    assert "the value" in verdict(TEXT.replace('"D": 1.25', '"D": 1.250').encode())


def test_a_refusal_may_be_held_to_its_reason(verdict):
    case = {"name": "a", "statements": ["DROP STREAM s;"]}
    assert verdict(case | {"expectedException": {"contains": "no stream S"}}) is None
    assert "another reason" in verdict(case | {"expectedException": {"contains": "Syntax"}})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is not JSON"),
        (b'{"tests": [\n{},]}', "line 2 column"),
        (b"[" * 100_000, "is not JSON"),
        (b'{"tests": []}', "lists no cases"),
        (TEXT.encode("cp1252"), "not text in UTF-8"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_is_refused(verdict, data, message):
    with pytest.raises(SqlError, match=message):
        verdict(data)


def test_the_command(tmp_path):
    good, bad = tmp_path / "good.json", tmp_path / "bad.json"
    good.write_text(
        re.search(r"```json\n(.*?)```", (DOCS / "sql/language.md").read_text(), re.S)[1]
    )
    bad.write_text(json.dumps({"tests": [changed("outputs.1", GONE)]}))
    assert run("kl-sql", "test", good).stdout == "2 of 2 cases passed.\n"
    result = run("kl-sql", "test", "--json", good, bad, check=False)
    first, _, last = json.loads(result.stdout)
    assert (result.returncode, first["passed"], set(first)) == (1, True, {"file", "name", "passed"})
    reason = "With JSON: T has 2 records, not 1."
    assert last == {"file": str(bad), "name": "totals", "passed": False, "reason": reason}
    assert "missing.json" in refusal("kl-sql", "test", tmp_path / "missing.json")
