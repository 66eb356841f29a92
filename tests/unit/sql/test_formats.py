"""Rows in keys and values, in the formats that need no registry and in those that do."""

import json
import math
import random
from decimal import Decimal

import pytest

from kafkalite.registry import MemoryRegistry
from kafkalite.sql import SqlError
from kafkalite.sql._formats import Format, infer_columns, register_schema, row_codec
from kafkalite.sql._values.documents import parse_json, row_reader
from tests.support.sql_expressions import columns

SIMPLE = (
    "a BOOLEAN, b INT, c BIGINT, d DOUBLE, e STRING, f BYTES, g DECIMAL(40, 8), h TIME, i DATE, "
    "j TIMESTAMP"
)
SIMPLE_ROW = (
    *(True, -(2**31), 2**63 - 1, 1e-9, ' "é",\n', b"\0\xff"),
    *(Decimal("-12345678901234567890123456789012.00000010"), 86_399_999, -1, -1),
)
NESTED = (
    f"{SIMPLE}, k ARRAY<DECIMAL(3, 1)>, l MAP<STRING, STRUCT<x DATE, y ARRAY<BYTES>>>, "
    "m STRUCT<x DOUBLE, y STRUCT<z STRING>>"
)
NESTED_ROW = (
    *SIMPLE_ROW,
    *([Decimal("1.0")], {"Key": {"X": 3, "Y": [b"a"]}}, {"X": math.inf, "Y": {"Z": "z"}}),
)


def codec(name, schema, registry=None, **options):
    format = Format(name, **options)
    format.check(columns(schema))
    return row_codec(format, columns(schema), "t", registry or MemoryRegistry())


@pytest.mark.parametrize("name", ["JSON", "JSON_SR", "AVRO", "PROTOBUF", "PROTOBUF_NOSR"])
def test_every_type_survives(name):
    rows = codec(name, NESTED)
    for _ in range(2):  # JSON reads the second with what it learnt from the first.
        assert repr(rows.decode(rows.encode(NESTED_ROW))) == repr(NESTED_ROW)


@pytest.mark.parametrize("name", ["JSON_SR", "AVRO", "PROTOBUF"])
def test_columns_are_inferred_as_they_were_registered(name):
    registry = MemoryRegistry()
    register_schema(Format(name), columns(NESTED), "t", registry)
    assert infer_columns(Format(name), "t", registry)[1] == columns(NESTED)
    register_schema(Format(name), columns(f"{NESTED}, added INT"), "t", registry)
    with pytest.raises(SqlError, match="incompatible"):
        register_schema(Format(name), columns("a STRING, b STRING"), "t", registry)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("JSON", "JSON_SR", "AVRO", "DELIMITED")),
        ("PROTOBUF", {"nullable_representation": "OPTIONAL"}),
        ("PROTOBUF_NOSR", {"nullable_representation": "wrapper"}),
    ],
)
def test_nulls_survive(name, options):
    rows = codec(name, SIMPLE, **options)
    for row in SIMPLE_ROW, (None,) * len(SIMPLE_ROW):
        assert rows.decode(rows.encode(row)) == row


def test_protobuf_has_defaults_in_place_of_nulls():
    rows = codec("PROTOBUF_NOSR", "a INT, b STRING, c STRUCT<x INT>, d ARRAY<INT>")
    assert rows.encode((150, None, None, None)) == b"\x08\x96\x01"
    assert rows.decode(b"") == (0, "", None, [])
    with pytest.raises(ValueError, match="D"):
        rows.encode((1, "", None, [None]))


@pytest.mark.parametrize(
    ("name", "schema", "options", "row", "data"),
    [
        ("KAFKA", "a INT", {}, (-2,), b"\xff\xff\xff\xfe"),
        ("KAFKA", "a BIGINT", {}, (1,), b"\0\0\0\0\0\0\0\1"),
        ("KAFKA", "a DOUBLE", {}, (1.5,), b"\x3f\xf8\0\0\0\0\0\0"),
        ("KAFKA", "a STRING", {}, ("é",), b"\xc3\xa9"),
        ("JSON", "a INT", {}, (1,), b'{"A":1}'),
        ("JSON", "a INT", {"wrap": False}, (1,), b"1"),
        ("JSON", "a STRING", {"is_key": True}, ("k",), b'"k"'),
        ("JSON", 'a INT, `b"` INT', {"is_key": True}, (1, 2), b'{"A":1,"b\\"":2}'),
        ("JSON", "a DECIMAL(4, 2), b DOUBLE", {}, (Decimal("1.50"), -math.inf), None),
        ("DELIMITED", "a INT, b INT, c STRING", {}, (-1, -1, "a b"), b'"-1",-1,a b'),
        ("DELIMITED", "a STRING, b STRING", {"delimiter": "TAB"}, ("a,b", "c\td"), b'a,b\t"c\td"'),
        ("DELIMITED", "a STRING, b STRING", {"delimiter": "SPACE"}, ("a b", "c d"), b'"a b" "c d"'),
        ("AVRO", "a INT", {"is_key": True}, (1,), b"\0\0\0\0\1\2"),
        ("PROTOBUF", "a INT", {"is_key": True}, (1,), b"\0\0\0\0\1\0\x08\1"),
    ],
)
def test_bytes(name, schema, options, row, data):
    rows = codec(name, schema, **options)
    data = data or b'{"A":1.50,"B":"-Infinity"}'
    assert (rows.encode(row), rows.decode(data)) == (data, row)


@pytest.mark.parametrize("name", ["KAFKA", "JSON", "AVRO", "JSON_SR"])
def test_an_unwrapped_null_is_a_null_value(name):
    assert codec(name, "a INT", wrap=False).encode((None,)) is None


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("DELIMITED", b'\xef\xbb\xbf"7",fig\r\n'),
        ("DELIMITED", b' 7 ,"fig" \n'),
        ("JSON", b'\xef\xbb\xbf{"a": "7", "B": "fig", "more": [1]}\r\n'),
        ("JSON", b'{"a": 7.0, "b": "fig"}'),
    ],
)
def test_records_as_people_save_them(name, data):
    assert codec(name, "a INT, b STRING").decode(data) == (7, "fig")


@pytest.mark.parametrize(
    ("name", "schema", "data", "message"),
    [
        ("KAFKA", "a INT", b"12345", "INTEGER takes 4 bytes .* has 5"),
        ("DELIMITED", "a INT, b INT", b"1,2,3", "3 fields in place of 2"),
        ("DELIMITED", "a INT, b INT", b"1,2\n3,4", "field 2 has a stray quote or line break"),
        ("DELIMITED", "a INT, b INT", b'1,"2', "field 2 has a stray quote"),
        ("DELIMITED", "a INT, b INT", b"1,two", "B: 'two' is not a whole number"),
        ("JSON", "a INT", b'{"a": 2147483648}', "a: 2147483648 is out of range for INTEGER"),
        ("JSON", "a DECIMAL(3, 1)", b'{"a": 1.25}', "more decimal places"),
        ("JSON", "a INT", b'{"a": 12.99}', "a: 12.99 has a fraction"),
        ("JSON", "a ARRAY<BIGINT>", b'{"a": [1, 0.5]}', "a: 0.5 has a fraction"),
        ("JSON", "a BOOLEAN", b'{"a": "true"}', "cannot be read as BOOLEAN"),
        ("JSON", "a BIGINT", b'{"a": 1e999999999}', "out of range"),
        ("JSON", "a INT", b"[1]", "cannot be read as an object"),
        ("JSON", "a INT", b"[" * 100_000, "not JSON"),
        ("AVRO", "a INT", b'{"a": 1}', "does not begin with a schema's id"),
        ("AVRO", "a INT", b"\0\0\0\0\x09\2", "schema 9"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unreadable_records(name, schema, data, message):
    with pytest.raises(ValueError, match=message):
        codec(name, schema).decode(data)


@pytest.mark.parametrize(
    ("name", "schema", "options", "message"),
    [
        ("JSNO", "a INT", {}, "Did you mean JSON"),
        ("NONE", "a INT", {"is_key": True}, "no key column"),
        ("KAFKA", "a INT, b INT", {}, "holds one column"),
        ("KAFKA", "a BOOLEAN", {}, "has no BOOLEAN"),
        ("KAFKA", "a INT", {"wrap": True}, "WRAP_SINGLE_VALUE=true"),
        ("DELIMITED", "a ARRAY<INT>", {}, "has no ARRAY"),
        ("DELIMITED", "a INT", {"delimiter": "||"}, "one other character"),
        ("JSON", "a INT", {"delimiter": ";"}, "VALUE_DELIMITER is for DELIMITED"),
        ("JSON", "a INT, b INT", {"wrap": False}, "one column"),
        ("JSON", "a ARRAY<MAP<INT, INT>>", {}, "keys must be STRING"),
        ("AVRO", "a STRUCT<`1st` INT>", {}, "unlike `1st`"),
        ("PROTOBUF", "`a = 1; int32 b` INT", {}, "a name needs"),
        ("PROTOBUF", "a INT", {"full_name": "a {} message b"}, "full name"),
        ("PROTOBUF", "a INT", {"wrap": False}, "WRAP_SINGLE_VALUE=false"),
        ("PROTOBUF", "a ARRAY<ARRAY<INT>>", {}, "must be in a STRUCT"),
    ],
)
def test_refusals(name, schema, options, message):
    with pytest.raises(SqlError, match=message):
        codec(name, schema, **options)


def outcome(read, data):
    try:
        return repr(read(data))
    except ValueError:
        return "refused"


@pytest.mark.parametrize("seed", range(20))
def test_what_json_has_learnt_never_changes_a_row(seed):
    chance = random.Random(seed)
    schema = "ab INT, cd STRING, ef ARRAY<DOUBLE>, gh STRUCT<x INT>, ij MAP<STRING, TIME>"
    schema += ", `Ab` INT" * (seed % 5 == 0)
    usual = {"ab": 1, "cd": "x", "ef": [1, 2.5, None], "gh": {"x": 1}, "ij": {"k": 5}, "other": 0}
    odd = [None, True, 2**40, 1.5, "7", "x", [], ["1"], {}, {"X": "2"}, {"k": -1}]
    decode, read = codec("JSON", schema).decode, row_reader(columns(schema))
    for _ in range(150):
        entries = [
            (
                chance.choice([key] * 12 + [key.upper(), key.title()]),
                value if chance.random() < 0.95 else chance.choice(odd),
            )
            for key, value in chance.choices(list(usual.items()), k=5)
        ]
        data = json.dumps(dict(entries)).encode()
        assert outcome(decode, data) == outcome(read, parse_json(data)), data
