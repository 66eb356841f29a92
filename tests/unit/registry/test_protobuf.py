from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from kafkalite.registry import MemoryRegistry, Reference, RegistryError, Schema, field_params
from kafkalite.registry._format import Roles
from kafkalite.registry._parsing import parse
from tests.support.schemas import proto

ORDER = proto("""package shop; // a comment
    import "confluent/meta.proto"; import "confluent/type/decimal.proto";
    import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
    import "google/type/date.proto";
    option java_package = "com.shop";
    message Order {
      message Line { int32 count = 1; }
      map<string, Line> lines = 1;
      confluent.type.Decimal price = 2
        [(confluent.field_meta) = {params: {key: "scale" value: "2"}}];
      google.protobuf.Timestamp at = 3;
      optional string note = 4 [json_name = "é"];
      oneof payer { int32 account = 5; Kind kind = 6; }
      repeated int64 tags = 7 [packed = false];
      google.type.Date due = 8;
      google.protobuf.Int32Value floor = 9;
      enum Kind { CASH = 0; CARD = 1; reserved 5 to 7; }
      message Gift { Order inner = 1; }
      reserved 20 to max; reserved "old";
    }
    message Refund {}
    service Shop { rpc Buy(stream Order) returns (Refund) { option deprecated = true; } }""")


@pytest.fixture(scope="module")
def registry():
    registry = MemoryRegistry()
    assert registry.register("order", ORDER) == 1
    return registry


def test_text_and_descriptor_are_one_schema(registry):
    stored = registry.schema(1)
    assert "comment" not in stored.text  # so it was printed, and compiled to the same
    serialized = registry._send(
        "GET", "/schemas/ids/{id}", {"id": "1"}, {"format": "serialized"}, b""
    )
    for text in stored.text, serialized["schema"]:
        assert registry.register("again", Schema(text, "PROTOBUF")) == 1


def test_what_cannot_be_printed_is_kept_as_it_came():
    schema = proto("message M { optional group G = 1 { required int32 a = 2; } }", syntax="proto2")
    assert parse(schema, None).text == schema.text


def test_a_map_as_confluents_java_clients_wrote_it(registry):
    def spelt_out(key):
        return proto(f"""message M {{ repeated .M.TagsEntry tags = 1;
            message TagsEntry {{ option map_entry = true; {key} key = 1; int32 value = 2; }} }}""")

    id = registry.register("map", spelt_out("string"))
    assert "map<string, int32> tags = 1;" in registry.schema(id).text
    codec = registry.codec(id)
    assert codec.decode(codec.encode({"tags": {"a": 1}})) == {"tags": {"a": 1}}
    with pytest.raises(RegistryError, match="Invalid schema"):
        registry.register("bad", spelt_out("M"))


def test_a_value_that_would_be_changed_is_refused(registry):
    schema = proto("""import "google/protobuf/wrappers.proto";
        import "google/type/date.proto"; import "google/type/timeofday.proto";
        message M { float f = 1; double d = 2; bool b = 3; google.type.Date day = 4;
          google.type.TimeOfDay at = 5; repeated google.protobuf.Int32Value w = 6; }""")
    codec = registry.codec(registry.register("changed", schema))
    fits = {"f": float("inf"), "d": 1, "b": True, "day": date.max, "at": time(1), "w": [0]}
    assert codec.decode(codec.encode(fits)) == fits
    bad = {"f": 1e39, "d": True, "b": 2, "day": datetime.max, "at": time(tzinfo=UTC), "w": [None]}
    for name, value in bad.items():
        with pytest.raises(ValueError, match=f"^field {name}:"):
            codec.encode({name: value})


def test_values(registry):
    codec = registry.codec(1)
    order = {
        "lines": {"tea": {"count": 2}},
        "price": Decimal("-1.50"),
        "at": datetime(1969, 1, 31, 1, 2, 3, 4, UTC),
        "note": "",
        "account": None,
        "kind": "CASH",
        "tags": [2**60],
        "due": date(2025, 1, 31),
        "floor": 0,
    }
    data = codec.encode(order)
    assert codec.decode(data) == order
    assert (
        codec.from_json(codec.to_json(data)) == codec.encode(codec.decode(data, raw=True)) == data
    )
    assert field_params(codec.definition.fields_by_name["price"]) == {"scale": "2"}
    for name, bad in ("typo", 1), ("kind", "IOU"), ("tags", [1.5]), ("account", 1), ("note", 1):
        with pytest.raises(ValueError, match=r"^field "):
            codec.encode(order | {name: bad})


@pytest.mark.parametrize(
    ("message", "indexes"),
    [(None, b"\0"), ("Refund", b"\2\2"), ("Order.Line", b"\4\0\0"), ("shop.Order.Gift", b"\4\0\4")],
)
def test_a_record_names_its_message(registry, message, indexes):
    codec = registry.codec(1, message)
    assert (data := codec.encode({})) == b"\0\0\0\0\1" + indexes
    assert registry.codec_of(data).definition.full_name == codec.definition.full_name


# A message's name, its old and new fields, and the refusal. One file holds all, as protoc is slow.
CHANGES = [
    ("Renamed", "int32 a = 1;", "uint64 b = 1;", None),
    ("Replaced", "int32 a = 1;", "string b = 2;", None),
    ("Listed", "string a = 1;", "repeated bytes a = 1;", None),
    ("Optional", "int32 a = 1;", "optional int32 a = 1;", None),
    ("Joined", "int32 a = 1;", "oneof o { int32 a = 1; int32 b = 2; }", None),
    ("Left", "oneof o { int32 a = 1; int32 b = 2; }", "int32 a = 1; int32 b = 2;", None),
    ("Zigzag", "int32 a = 1;", "sint32 a = 1;", "Zigzag.a: it is int32 in old and sint32 in new."),
    ("Packed", "repeated int32 a = 1;", "int32 a = 1;", "Packed.a: it is repeated in old"),
    ("Named", "Left a = 1;", "Joined a = 1;", "Named.a: it is message Left in old"),
    ("Mapped", "map<int32, int32> a = 1;", "map<int32, string> b = 1;", "Mapped.BEntry.value"),
    ("Nested", "message N {}", "", "Nested.N: old has this message"),
    ("Lost", "oneof o { int32 a = 1; int32 b = 2; }", "oneof o { int32 a = 1; }", "Lost.b"),
    ("Merged", "int32 a = 1; int32 b = 2;", "oneof o { int32 a = 1; int32 b = 2; }", "a and b"),
]


def test_compatibility():
    old, new = (
        parse(proto("".join(f"message {each[0]} {{ {each[at]} }}" for each in CHANGES)), None)
        for at in (1, 2)
    )
    found = {
        p.path.split(".")[0]: str(p) for p in new.problems_reading(old, Roles("new", "old"), False)
    }
    assert found.keys() == {name for name, *_, words in CHANGES if words}
    assert [name for name, *_, words in CHANGES if words and words not in found[name]] == []


def test_a_change_in_a_reference_counts(registry):
    for kind in "int32", "string":
        registry.register(kind, proto(f"message Leaf {{ {kind} a = 1; }}"))
    body = 'import "leaf.proto"; message Top { Leaf leaf = 1; }'
    registry.register("top", proto(body, Reference("leaf.proto", "int32", 1)))
    (problem,) = registry.check("top", proto(body, Reference("leaf.proto", "string", 1)))
    assert problem.startswith("Leaf.a: it is int32")


def test_no_file_is_read(registry, tmp_path, monkeypatch):
    (file := tmp_path / "leaf.proto").write_text('syntax = "proto3";')
    monkeypatch.chdir(tmp_path)
    for name in file.name, file, f"{'../' * 10}{file}":
        with pytest.raises(RegistryError, match=r"line 1, column 20: Import .* was not found"):
            registry.register("s", proto(f'import "{name}";'))
