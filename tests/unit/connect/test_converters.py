"""The converters that need no registry. tests/compat/connect compares them with Java's."""

import json
import math
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from kafkalite.connect import DataError, Record, Schema, infer_schema
from tests.support.connect_data.generated import any_plain, any_schema, any_struct, any_value
from tests.support.connect_data.plugins import plugin, read, write

JSON = plugin("JsonConverter")
PLAIN = plugin("JsonConverter", {"schemas.enable": "false"})
TEXT = Schema("string")


def test_json_gives_back_each_schema_and_value():
    numeric = plugin("JsonConverter", {"decimal.format": "numeric"})
    for seed in range(150):
        rng = random.Random(seed)
        schema = rng.choice([any_schema, any_struct])(rng)
        value, converter = any_value(rng, schema), rng.choice([JSON, numeric])
        assert repr(read(converter, write(converter, schema, value))) == repr((schema, value))
        plain = any_plain(rng)
        assert read(JSON, write(JSON, None, plain)) == (None, plain)


def test_logical_types_are_stored_as_connect_has_them():
    schema = Schema.struct(
        {"n": Schema.decimal(2), "d": Schema.date(), "t": Schema.time(), "at": Schema.timestamp()}
    )
    at = datetime(1970, 1, 1, 0, 0, 2, tzinfo=UTC)
    value = {"n": Decimal("12.34"), "d": date(1970, 1, 3), "t": time(0, 0, 1), "at": at}
    assert write(PLAIN, schema, value) == b'{"n":"BNI=","d":2,"t":1000,"at":2000}'


def test_null_stays_null_unless_defaults_are_asked_for():
    schema = Schema.struct({"a": Schema("int8", optional=True, default=5)})
    filling = plugin("JsonConverter", {"replace.null.with.default": "true"})
    for value in {"a": None}, {}:
        data = write(JSON, schema, value)
        assert read(JSON, data)[1] == {"a": None}
        assert read(filling, data)[1] == read(JSON, write(filling, schema, value))[1] == {"a": 5}
    assert read(JSON, data.replace(b'{"a":null}', b"{}"))[1] == {"a": 5}


def test_a_tombstone_stays_one_whatever_its_schema():
    assert write(JSON, Schema.struct({"a": TEXT}), None) is None
    assert read(JSON, None) == (None, None)


@pytest.mark.parametrize(
    "value",
    [
        {"id": 1},
        {"schema": "v1", "payload": 1},
        {"schema": {"type": "object"}, "payload": {}},
        {"schema": None, "payload": 1, "more": 2},
        {"schema": {"type": "string"}, "payload": "x", "more": 2},
        {"payload": {"schema": None}},
        [2**70, "payload"],
    ],
)
def test_plain_json_needs_no_envelope(value):
    converter = plugin("JsonConverter")
    assert read(converter, b'{"schema":{"type":"string"},"payload":"x"}') == (TEXT, "x")
    text = json.dumps(value, separators=(",", ":")).encode()
    assert read(converter, text) == read(converter, b"\xef\xbb\xbf" + text + b"\n") == (None, value)


def test_an_envelope_may_be_laid_out_in_any_way_and_is_plain_data_without_schemas():
    data = b'{ "payload": "x",\n "schema": {"type": "string", "optional": false} }\n'
    assert read(JSON, data) == (TEXT, "x")
    assert read(PLAIN, data) == (None, json.loads(data))


def test_numbers_keep_their_value():
    data = b"[18446744073709551617,0.1,0.10000000000000001,99999999999999.99,1e999]"
    numbers = [2**64 + 1, 0.1, 0.1, Decimal("99999999999999.99"), Decimal("1e999")]
    assert repr(read(PLAIN, data)[1]) == repr(numbers)
    assert write(PLAIN, None, {"a": [math.nan, -math.inf]}) == b'{"a":["NaN","-Infinity"]}'
    doubles = Schema.array(Schema("double"))
    assert repr(read(JSON, write(JSON, doubles, [math.nan, math.inf]))[1]) == "[nan, inf]"


def test_a_key_has_the_bytes_that_java_gives_it():
    keys = plugin("JsonConverter", {"schemas.enable": "false"}, is_key=True)
    assert write(keys, TEXT, "é😀\x1f\\u00ab") == rb'"%b\uD83D\uDE00\u001F\\u00ab"' % "é".encode()
    assert write(keys, Schema("double"), 1e7) == b"1.0E7"


def test_a_fields_name_may_be_any_text():
    schema = Schema.struct({'a "b"\\\n': Schema.decimal(1, optional=True), "": TEXT})
    value = {'a "b"\\\n': Decimal("1.5"), "": "x"}
    assert read(JSON, write(JSON, schema, value)) == (schema, value)


@pytest.mark.parametrize(
    ("part", "value", "reason"),
    [
        (Schema("int8"), {"a": 128}, r"<= 127 - at `\$.a`"),
        (Schema("int8"), {"a": True}, "got `bool`"),
        (TEXT, {"a": None}, "got `null`"),
        (TEXT, {"a": "x", "b": 1}, "unknown field `b`"),
        (TEXT, {"a": "\ud800"}, "surrogates"),
        (Schema("bytes"), {"a": "YQ=="}, "field a: expected bytes"),
        (Schema("double"), {}, "field a: it is null"),
        (Schema("float"), {"a": 1e39}, "too large"),
        (Schema.decimal(1), {"a": Decimal("1.25")}, "more digits after the point"),
        (Schema.decimal(1), {"a": Decimal("NaN")}, "finite"),
        (Schema.array(Schema.date()), {"a": [datetime(2024, 1, 1)]}, "expected a date"),
    ],
)
def test_a_value_that_does_not_fit_its_schema_is_refused(part, value, reason):
    with pytest.raises(DataError, match=reason):
        write(JSON, Schema.struct({"a": part}), value)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "not JSON"),
        (b"\0\0\0\0\1x", "registry"),
        (b'{"a": NaN}', "not JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"schema":{"type":"struct"},"payload":{}}', "schemas.enable=false"),
        (b'{"schema":{"type":"int8"},"payload":null}', "got `null`"),
        (b'{"schema":{"type":"bytes"},"payload":"%"}', "not base64"),
    ],
    ids=range(7),
)
def test_bad_json_is_refused_with_its_cause(data, reason):
    with pytest.raises(DataError, match=reason):
        read(JSON, data)


def test_a_batch_says_which_records_are_bad():
    records = [Record("t", value, TEXT) for value in ("a", 1, None, "b")]
    encoded, bad = PLAIN.encode_all(records)
    assert (encoded, list(bad)) == ([b'"a"', None, None, b'"b"'], [1])
    decoded, bad = PLAIN.decode_all("t", [b"1", b"{", b"2"])
    assert ([value for _, value in decoded], list(bad)) == ([1, None, 2], [1])


@pytest.mark.parametrize(
    "data", [b"", b"007", b"1.10", b"-0", b" 1", b"null", b'{"a": 1}', b'[1,"a"]', b"\xff", b"1E5"]
)
def test_a_header_is_written_as_it_was_read(data):
    headers = plugin("SimpleHeaderConverter")
    schema, value = read(headers, data)
    assert value == data if schema == Schema("bytes") else write(headers, schema, value) == data


def test_a_schema_is_inferred_from_all_the_values():
    def optional(kind):
        return Schema(kind, optional=True)

    values = [{"a": 1, "b": None, "c": [], "e": 2**70}, None, {"a": 1.5, "d": [{"x": "y"}]}]
    inner = Schema.struct({"x": optional("string")}, optional=True)
    assert infer_schema(values).by_name == {
        "a": optional("double"),
        "e": Schema.decimal(0, optional=True),
        "d": Schema.array(inner, optional=True),
    }
    assert infer_schema([2**53 + 1, 0.25]) == Schema.decimal(2, optional=True)
    assert infer_schema([None]) is None
    with pytest.raises(DataError, match=r"the field a\.b has no one type: it holds bool and int"):
        infer_schema([{"a": {"b": 1}}, {"a": {"b": True}}])
