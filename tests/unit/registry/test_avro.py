import io
import json
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import fastavro
import pytest

from kafkalite.registry import MemoryRegistry, RegistryError, Schema
from tests.support.schemas import avro, random_avro_pair, random_value, record

MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}


def codec_of(document):
    registry = MemoryRegistry()
    return registry.codec(registry.register("s", avro(document)))


def logical(kind, name):
    return {"type": kind, "logicalType": name}


def test_generated_values_agree_with_fastavro_and_resolve_where_the_verdict_says_so():
    draw, compared, resolved = random.Random(1), 0, 0
    for _ in range(400):
        old, new = random_avro_pair(draw)
        try:
            codec, reader = codec_of(old), codec_of(new)
            value = random_value(draw, codec.definition)
            data = codec.encode(value)
        except (RegistryError, RecursionError):
            continue
        assert (
            codec.decode(data)
            == fastavro.schemaless_reader(io.BytesIO(data[5:]), json.loads(codec.schema.text))
            == value
        )
        for standard in False, True:
            assert codec.from_json(codec.to_json(data, standard=standard)) == data
        assert codec.encode(codec.decode(data, raw=True)) == data
        compared += 1
        registry = MemoryRegistry()
        registry.register("s", codec.schema)
        if not registry.check("s", reader.schema):
            reader.encode(codec.decoder_for(reader.definition)(data))
            resolved += 1
    assert compared > 200
    assert resolved > 80


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        (MONEY, Decimal("-1.28"), "-1.28"),
        (logical("int", "date"), date(1969, 12, 31), '"1969-12-31"'),
        (logical("int", "time-millis"), time(1, 2, 3), '"01:02:03"'),
        (
            logical("long", "timestamp-micros"),
            datetime(2025, 1, 31, tzinfo=UTC),
            '"2025-01-31T00:00:00Z"',
        ),
        (logical("string", "uuid"), UUID(int=1), f'"{UUID(int=1)}"'),
    ],
)
def test_logical_types(kind, value, text):
    codec = codec_of(record(v=kind))
    data = codec.encode({"v": value})
    assert fastavro.schemaless_reader(io.BytesIO(data[5:]), record(v=kind)) == {"v": value}
    assert (codec.decode(data), codec.to_json(data)) == ({"v": value}, f'{{"v":{text}}}')
    assert codec.from_json(codec.to_json(data)) == data


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("long", 1.9),
        ("int", 2**31),
        ("int", True),
        ("boolean", "no"),
        ("float", 1e39),
        ("string", b"x"),
        (["null", "int"], "x"),
        (MONEY, Decimal("1.001")),
        (MONEY, Decimal("1000")),
        (logical("long", "timestamp-millis"), datetime(2025, 1, 31)),
        (record("Inner", a="int"), {"a": 1, "typo": 2}),
        (record("Inner", a="int"), {}),
    ],
)
def test_a_value_that_would_be_changed_is_refused_by_its_field(kind, value):
    with pytest.raises(ValueError, match=r"^field v"):
        codec_of(record(v=kind)).encode({"v": value})


def test_a_changed_scale_is_allowed_but_read_rightly():
    registry = MemoryRegistry()
    old = registry.codec(registry.register("s", avro(record(v=MONEY))))
    new = registry.codec(registry.register("s", avro(record(v=MONEY | {"scale": 3}))))
    assert old.decoder_for(new.definition)(old.encode({"v": Decimal("1.5")})) == {
        "v": Decimal("1.5")
    }


MILLIS = logical("long", "timestamp-millis")
RENAMED = record(v=("int", 0))
RENAMED["fields"].append({"name": "old", "type": "int", "aliases": ["v"]})


@pytest.mark.parametrize(
    ("old", "new", "written", "read"),
    [
        (logical("int", "time-millis"), logical("long", "time-micros"), time(12), time(12)),
        (record(v="int"), RENAMED, {"v": 7}, {"v": 0, "old": 7}),
        (record(v=MILLIS), record(), {"v": 2**63 - 1}, {}),
        (record(), record(v=(["bytes", "string"], "a")), {}, {"v": b"a"}),
    ],
)
def test_what_a_newer_schema_reads(old, new, written, read):
    codec = codec_of(old)
    assert codec.decoder_for(codec_of(new).definition)(codec.encode(written)) == read


def test_a_record_in_a_union_is_not_taken_for_one_with_more_fields():
    codec = codec_of([record("Made", id="int", by=("string", "")), record("Gone", id="int")])
    assert codec.to_json(codec.encode({"id": 1})) == '{"Gone":{"id":1}}'
    assert codec.to_json(codec.from_json('{"id": 1}')) == '{"Gone":{"id":1}}'
    assert codec.decode(codec.encode(("Made", {"id": 1}))) == {"id": 1, "by": ""}


@pytest.mark.parametrize("text", ['"12.34"', '"5"', '"-1,000"', '".5"'])
def test_a_decimal_in_quotes_is_not_taken_for_its_bytes(text):
    with pytest.raises(ValueError, match="no quotes"):
        codec_of(["null", MONEY]).from_json(text)


def test_every_decimal_survives_avros_json():
    codec = codec_of(MONEY)
    assert codec.to_json(codec.encode(Decimal("0.65")), standard=True) == '"A"'
    for cents in *range(-130, 130), *range(0x3030, 0x3040):
        data = codec.encode(Decimal(cents) / 100)
        assert codec.from_json(codec.to_json(data, standard=True)) == data


def test_a_number_too_large_for_a_double_is_not_infinity():
    with pytest.raises(ValueError, match="not a double"):
        codec_of("double").from_json("1e999")


def test_small_inputs_cannot_stand_for_huge_work():
    with pytest.raises(ValueError, match="take no bytes"):
        codec_of({"type": "array", "items": "null"}).decode(b"\0\0\0\0\1\xfe\xff\xff\xff\x0f\0")
    with pytest.raises(ValueError, match="nested"):
        codec_of(record(next=["null", "Order"])).decode(b"\0\0\0\0\1" + b"\2" * 10**5 + b"\0")
    doubling = record("R0", a=("int", 1))
    for level in range(1, 31):
        doubling = record(f"R{level}", a=(doubling, {}), b=(f"R{level - 1}", {}))
    with pytest.raises(RegistryError, match="defaults expand"):
        codec_of(doubling)
    twins = record("A", n=["int", "A", record("B", n=["int", "A", "B"])])
    with pytest.raises(ValueError, match="too many alternatives"):
        codec_of(twins).encode(json.loads('{"n":' * 40 + '"x"' + "}" * 40))


def test_comments_are_passed_over_and_a_typing_fault_is_pointed_at():
    registry, plain = MemoryRegistry(), '{"type":"int","see":"http://a/*b*/\\"//"}'
    id = registry.register("s", Schema(f'/* "a\n */ {plain} // b'))
    assert registry.schema(id).text == plain
    with pytest.raises(RegistryError, match="line 2, column 7: it has a left double quotation"):
        registry.register("s", Schema('/* é\n é */{\u201ctype\u201d: "int"}'))


@pytest.mark.parametrize(("kind", "size", "top"), [("int", 4, 0x0F), ("long", 9, 1)])
def test_a_number_with_too_many_bits_is_refused(kind, size, top):
    codec, start = codec_of(kind), b"\0\0\0\0\1" + b"\xff" * size
    assert codec.decode(start + bytes([top])) == -(2**31 if kind == "int" else 2**63)
    with pytest.raises(ValueError, match="bits"):
        codec.decode(start + bytes([top + 1]))
