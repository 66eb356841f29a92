"""Topics whose schemas were written by other programs."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from kafkalite.registry import MemoryRegistry, Schema
from kafkalite.sql import SqlError
from kafkalite.sql._formats import Format, infer_columns, row_codec
from tests.support.sql_expressions import columns

MOMENT = datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)
PROTO = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
    message Order {
        enum Size { SMALL = 0; LARGE = 1; }
        message Line { uint32 count = 1; }
        Size size = 1; google.protobuf.Timestamp at = 2; repeated Line lines = 3;
        map<int32, string> notes = 4; oneof pay { string card = 5; float cash = 6; }
    }"""


def avro(**fields):
    listed = [{"name": name, "type": type} for name, type in fields.items()]
    return Schema(json.dumps({"type": "record", "name": "Order", "fields": listed}), "AVRO")


def json_schema(**properties):
    return Schema(json.dumps({"type": "object", "properties": properties}), "JSON")


@pytest.mark.parametrize(
    ("name", "schema", "value", "inferred", "row"),
    [
        (
            "AVRO",
            avro(
                size={"type": "enum", "name": "Size", "symbols": ["SMALL", "LARGE"]},
                at={"type": "long", "logicalType": "timestamp-millis"},
                price={"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2},
                pay=["null", "string", "float"],
            ),
            {"size": "LARGE", "at": MOMENT, "price": Decimal("1.50"), "pay": 0.5},
            "size STRING, at TIMESTAMP, price DECIMAL(4, 2), "
            "pay STRUCT<string STRING, float DOUBLE>",
            ("LARGE", 1000, Decimal("1.50"), {"STRING": None, "FLOAT": 0.5}),
        ),
        (
            "PROTOBUF",
            Schema(PROTO, "PROTOBUF"),
            {
                "size": "LARGE",
                "at": MOMENT,
                "lines": [{"count": 2}],
                "notes": {1: "a"},
                "cash": 0.5,
            },
            "size STRING, at TIMESTAMP, lines ARRAY<STRUCT<count BIGINT>>, notes MAP<INT, STRING>, "
            "card STRING, cash DOUBLE",
            ("LARGE", 1000, [{"COUNT": 2}], {1: "a"}, None, 0.5),
        ),
        (
            "JSON_SR",
            json_schema(
                size={"enum": ["SMALL", "LARGE"]},
                count={"type": ["integer", "null"]},
                lines={"type": "array", "items": {"$ref": "#/properties/count"}},
                extra={},
            ),
            {"size": "LARGE", "count": None, "lines": [2], "extra": {"a": 1}},
            "size STRING, count BIGINT, lines ARRAY<BIGINT>, extra STRING",
            ("LARGE", None, [2], '{"a":1}'),
        ),
    ],
    ids=["AVRO", "PROTOBUF", "JSON_SR"],
)
def test_rows_are_read_and_written_in_the_topics_schema(name, schema, value, inferred, row):
    registry = MemoryRegistry()
    record = registry.codec(registry.register("t-value", schema)).encode(value)
    format, found = infer_columns(Format(name), "t", registry)
    assert found == columns(inferred)
    codec = row_codec(format, found, "t", registry)
    assert codec.decode(record) == row
    assert codec.encode(row) == record


def test_each_record_is_read_by_its_own_schema():
    registry = MemoryRegistry()
    registry.set_level("NONE", "t-value")
    old, new = (
        registry.codec(registry.register("t-value", schema))
        for schema in (avro(n="int"), avro(note="string", n="long"))
    )
    codec = row_codec(Format("AVRO"), columns("n INT, note STRING"), "t", registry)
    assert codec.decode(old.encode({"n": 1})) == (1, None)
    assert codec.decode(new.encode({"n": 2, "note": "a"})) == (2, "a")
    with pytest.raises(ValueError, match="out of range for INTEGER"):
        codec.decode(new.encode({"n": 2**40, "note": "a"}))


def test_a_recursive_schema_needs_its_columns_listed():
    registry = MemoryRegistry()
    theirs = registry.codec(registry.register("t-value", avro(n="int", next=["null", "Order"])))
    with pytest.raises(SqlError, match="recursive"):
        infer_columns(Format("AVRO"), "t", registry)
    codec = row_codec(Format("AVRO"), columns("next STRUCT<n INT>"), "t", registry)
    assert codec.decode(theirs.encode({"n": 1, "next": {"n": 2, "next": None}})) == ({"N": 2},)
