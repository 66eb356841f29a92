"""Avro, JSON Schema and Protobuf, on a registry in memory."""

import json
import random
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from kafkalite.connect import DataError, Outage, Schema
from kafkalite.connect._converters import registered
from kafkalite.registry import MemoryRegistry, RegistryError
from tests.support.connect_data.generated import any_struct, any_value, fits_protobuf
from tests.support.connect_data.plugins import in_memory, plugin, read, write
from tests.support.ports import free_port
from tests.support.schemas import avro, json_schema, proto, record

NAMES = ["AvroConverter", "JsonSchemaConverter", "ProtobufConverter"]
TEXT = Schema("string")
ROW = Schema.struct({"id": Schema("int32")}, name="shop.Row")
JSON = plugin("JsonConverter")


def optional(kind):
    return Schema(kind, optional=True)


@pytest.mark.parametrize("name", NAMES)
def test_a_value_comes_back_with_its_schema(name):
    converter, rng = in_memory(name), random.Random(0)
    structs = [any_struct(rng) for _ in range(30)]  # in one schema, as protoc is slow to start
    if name == "ProtobufConverter":
        structs = list(filter(fits_protobuf, structs))
    schema = Schema.struct((f"f{n}", struct) for n, struct in enumerate(structs))
    for _ in range(10):
        value = any_value(rng, schema)
        found, back = read(converter, write(converter, schema, value))
        assert read(JSON, write(JSON, found, back))[1] == value
        assert found == schema or name == "ProtobufConverter"  # It has no defaults or versions.


@pytest.mark.parametrize("name", NAMES)
def test_null_stays_null_and_a_key_may_be_bare(name):
    schema = Schema.struct({"a": Schema("int8", optional=True, default=5), "b": TEXT})
    converter = in_memory(name, is_key=True)
    for value in {"a": None, "b": ""}, {"b": ""}:
        assert read(converter, write(converter, schema, value))[1] == {"a": None, "b": ""}
    with pytest.raises(DataError, match="b"):
        write(converter, schema, {"a": 1})
    assert read(converter, write(converter, TEXT, "k", "u")) == (TEXT, "k")
    assert converter.registry.subjects() == ["t-key", "u-key"]


@pytest.mark.parametrize("name", NAMES)
def test_a_schema_grows_for_values_that_have_none(name):
    converter = in_memory(name)
    values = [{"id": 1, "note": None}, {"id": 2, "note": "x"}, {"id": 3}, {"note": "y"}]
    found = [read(converter, write(converter, None, value))[1] for value in values]
    assert found == [{"id": 1}, values[1], {"id": 3, "note": None}, {"id": None, "note": "y"}]
    assert converter.registry.versions("t-value") == [1, 2]
    with pytest.raises(DataError, match="no one type"):
        write(converter, None, {"id": "four"})


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("number", [2**53 + 1, Decimal("0.12345678901234567890123")])
def test_an_inferred_double_rounds_no_later_number(name, number):
    converter = in_memory(name)
    write(converter, None, {"a": [1.5]})
    if name == "JsonSchemaConverter":
        assert read(converter, write(converter, None, {"a": [number]}))[1] == {"a": [number]}
    else:  # In these formats a double cannot become a decimal.
        with pytest.raises(DataError, match="refused the schema"):
            write(converter, None, {"a": [number]})


@pytest.mark.parametrize("name", NAMES)
def test_an_inferred_schema_outlasts_a_restart(name):
    first, at = in_memory(name), datetime(2024, 1, 1, tzinfo=UTC)
    whole = {"a": 1.5, "b": "x", "c": {"d": [1], "at": at, "e": Decimal("1.25")}}
    write(first, None, whole)
    second = in_memory(name, registry=first.registry)
    assert read(second, write(second, None, {"a": 2}))[1] == {"a": 2.0, "b": None, "c": None}
    assert read(second, write(second, None, whole))[1] == whole
    assert first.registry.versions("t-value") == [1]


def test_protobuf_has_the_same_bytes_for_a_null_array_and_an_empty_one():
    converter = in_memory("ProtobufConverter")
    schema = Schema.struct({"a": Schema.array(TEXT, optional=True)})
    data = write(converter, schema, {"a": None})
    assert data == write(converter, schema, {"a": []})
    assert not converter.registry.codec_of(data).definition.fields[0].has_presence


def test_an_unreachable_registry_is_an_outage(monkeypatch):
    monkeypatch.setattr(registered, "_TIMEOUT", 0.01)
    converter = plugin(NAMES[0], {"schema.registry.url": f"http://127.0.0.1:{free_port()}"})
    with pytest.raises(Outage, match="does not answer"):
        write(converter, ROW, {"id": 1})
    with pytest.raises(Outage, match="does not answer"):
        read(converter, b"\0\0\0\0\1\2")
    converter.close()


@pytest.mark.parametrize("code", [401, 40301, 404, 42205, 50001])
def test_a_refusal_that_no_record_caused_is_an_outage(code):
    class Refusing(MemoryRegistry):
        def _send(self, *_):
            raise RegistryError("No.", code)

    with pytest.raises(Outage):
        write(in_memory(NAMES[0], registry=Refusing()), ROW, {"id": 1})


def test_a_record_is_bad_if_its_schema_is_unknown_or_incompatible():
    converter = in_memory(NAMES[0])
    data = write(converter, ROW, {"id": 1})
    decoded, bad = converter.decode_all("t", [b"{}", b"\0\0\0\0\x09\2", data + b"x", data])
    assert (list(bad), decoded[3]) == ([0, 1, 2], (ROW, {"id": 1}))
    with pytest.raises(DataError, match="refused the schema for t-value"):
        write(converter, ROW.replace(fields=Schema.struct({"id": TEXT}).fields), {"id": "x"})


def test_a_dry_run_registers_nothing_but_finds_what_is_incompatible():
    converter = in_memory(NAMES[0])
    converter.is_dry_run = True
    converter.registry.register("taken-value", avro("string"))
    assert write(converter, ROW, {"id": 1}).endswith(b"\2")
    with pytest.raises(DataError, match="taken-value"):
        write(converter, ROW, {"id": 1}, "taken")
    assert converter.registry.subjects() == ["taken-value"]


def test_settings_choose_the_subject_and_the_schema():
    strategy = "io.confluent.kafka.serializers.subject.TopicRecordNameStrategy"
    named = in_memory(NAMES[0], {"value.subject.name.strategy": strategy})
    write(named, ROW, {"id": 1})
    assert named.registry.subjects() == ["t-shop.Row"]
    fixed = {"auto.register.schemas": "false"}
    with pytest.raises(DataError, match="t-value"):
        write(in_memory(NAMES[0], fixed, named.registry), ROW, {"id": 1})
    id = named.registry.register("t-value", avro(record(id="long")))
    for choice in {"use.latest.version": "true"}, {"use.schema.id": str(id)}:
        converter = in_memory(NAMES[0], fixed | choice, named.registry)
        assert write(converter, ROW, {"id": 1}) == write(converter, None, {"id": 1})
        assert write(converter, ROW, {"id": 1}) == id.to_bytes(5) + b"\2"


@pytest.mark.parametrize("name", [NAMES[0], NAMES[2]])
def test_a_name_that_the_format_forbids_is_changed_only_on_request(name):
    schema = Schema.struct({"a.b; }": TEXT}, name="my-shop.public.1st")
    with pytest.raises(DataError, match=r"scrub\.invalid\.names"):
        write(in_memory(name), schema, {"a.b; }": "x"})
    converter = in_memory(name, {"scrub.invalid.names": "true"})
    assert read(converter, write(converter, schema, {"a.b; }": "x"}))[1] == {"a_b___": "x"}


def foreign(schema, value, config=None):
    """What the converter reads of a record that another program wrote."""
    converter = in_memory(NAMES[0], config)
    codec = converter.registry.codec(converter.registry.register("s", schema))
    found, back = read(converter, codec.encode(value))
    write(JSON, found, back)  # It fits.
    return found, back


def test_avro_from_elsewhere():
    suit = {"type": "enum", "name": "Suit", "symbols": ["A", "B"]}
    micros = {"type": "long", "logicalType": "timestamp-micros"}
    schema = avro(record(suit=suit, either=["null", "int", "string"], at=micros))
    value = {"suit": "B", "either": "x", "at": 5}
    enums = {"enhanced.avro.schema.support": "true"}
    found, back = foreign(schema, value, enums)
    assert back == {"suit": "B", "either": {"int": None, "string": "x"}, "at": 5}
    converter = in_memory(NAMES[0], enums)
    data = write(converter, found, back)
    assert read(converter, data)[1] == back
    fields = json.loads(converter.registry.codec_of(data).schema.text)["fields"]
    assert fields[0]["type"]["symbols"] == ["A", "B"]


def test_json_schema_from_elsewhere():
    properties = {"id": {"type": "integer"}, "note": {"$ref": "#/definitions/text"}}
    document = {"type": "object", "properties": properties, "required": ["id"]}
    schema = json_schema(document | {"definitions": {"text": {"type": "string"}}})
    row = Schema.struct({"id": Schema("int64"), "note": optional("string")})
    assert foreign(schema, {"id": 1}) == (row, {"id": 1, "note": None})


def test_protobuf_from_elsewhere():
    text = """import "google/protobuf/timestamp.proto";
        message M { enum E { A = 0; B = 1; } E e = 1; oneof o { int32 n = 2; string s = 3; }
                    google.protobuf.Timestamp at = 4; uint64 big = 5; }"""
    at = datetime(2024, 1, 1, tzinfo=UTC)
    found, back = foreign(proto(text), {"e": "B", "s": "x", "at": at})
    assert back == {"e": "B", "n": None, "s": "x", "at": at, "big": 0}
    assert found.by_name["at"] == Schema.timestamp(optional=True)
    with pytest.raises(DataError, match="field big"):
        foreign(proto(text), {"big": 2**63})


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (
            avro({"type": "record", "name": "L", "fields": [{"name": "n", "type": ["null", "L"]}]}),
            {"n": {"n": None}},
        ),
        (json_schema({"type": ["string", "integer"]}), 7),
        (proto("message L { L n = 1; }"), {"n": {"n": None}}),
    ],
)
def test_what_connect_has_no_schema_for_is_plain_data(schema, value):
    assert foreign(schema, value) == (None, value)


def test_avro_holds_decimals_of_any_scale_and_refuses_too_many_digits():
    converter = in_memory(NAMES[0])
    schema = Schema.struct({"a": Schema.decimal(-2), "b": Schema.decimal(1, 3)})
    value = {"a": Decimal(1200), "b": Decimal("12.5")}
    assert read(converter, write(converter, schema, value)) == (schema, value)
    with pytest.raises(DataError, match="field b"):
        write(converter, schema, value | {"b": Decimal("123.5")})
