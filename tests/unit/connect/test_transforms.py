"""The transforms and predicates. tests/compat/connect compares them with Java's."""

import copy
import re
from datetime import UTC, date, datetime

import pytest

from kafkalite.connect import ConfigError, DataError, Header, Schema, SinkRecord, SourceRecord
from tests.support.connect_data.plugins import apply, plugin, read, write
from tests.support.generated_docs import DOCS

TEXT = Schema("string")
INNER = Schema.struct({"n": Schema("int32", optional=True, default=5)}, optional=True)
ROW = Schema.struct({"id": Schema("int64"), "day": TEXT, "in": INNER}, name="Row")
VALUE = {"id": 7, "day": "2024-02-29", "in": {"n": None}}
JSON = plugin("JsonConverter")
DAYS = {"field": "day", "format": "yyyy-MM-dd"}


@pytest.mark.parametrize("schema", [ROW, None])
@pytest.mark.parametrize("part", ["Key", "Value"])
@pytest.mark.parametrize(
    ("name", "config", "result"),
    [
        ("Cast", {"spec": "id:string"}, VALUE | {"id": "7"}),
        ("ExtractField", {"field": "id"}, 7),
        ("ExtractField", {"field": "`in`.n", "field.syntax.version": "V2"}, None),
        ("Flatten", {"delimiter": "_"}, {"id": 7, "day": "2024-02-29", "in_n": None}),
        ("HoistField", {"field": "all"}, {"all": VALUE}),
        ("InsertField", {"topic.field": "t!", "offset.field": "o"}, VALUE | {"t": "t", "o": 42}),
        ("MaskField", {"fields": "id,day"}, VALUE | {"id": 0, "day": ""}),
        ("MaskField", {"fields": "id,day", "replacement": "9"}, VALUE | {"id": 9, "day": "9"}),
        ("ReplaceField", {"blacklist": "day,in", "renames": "id:n"}, {"n": 7}),
        ("HeaderFrom", {"fields": "in,day", "headers": "a,b", "operation": "move"}, {"id": 7}),
        ("TimestampConverter", DAYS | {"target.type": "unix"}, VALUE | {"day": 1709164800000}),
    ],
)
def test_transform_changes_a_copy_and_lets_tombstones_by(name, config, result, part, schema):
    transform, value = plugin(f"{name}${part}", config), copy.deepcopy(VALUE)
    changed = apply(transform, SinkRecord("t", value, schema, value, schema, offset=42))
    key, own = (changed.key_schema, changed.key), (changed.value_schema, changed.value)
    new, other = (key, own) if part == "Key" else (own, key)
    assert read(JSON, write(JSON, *new))[1] == result
    assert other == (schema, VALUE)
    tombstone = SinkRecord("t", None, schema, None, schema)
    assert apply(transform, tombstone) == tombstone


def test_keys_names_headers_and_topics():
    record = SourceRecord("db.shop.orders", VALUE, ROW, timestamp=0, headers=[Header("old", 1)])
    for name, config in [
        ("ValueToKey", {"fields": "id"}),
        ("SetSchemaMetadata$Key", {"schema.name": "Key"}),
        ("InsertHeader", {"header": "new", "value.literal": "1"}),
        ("DropHeaders", {"headers": "old"}),
        ("RegexRouter", {"regex": r"(\w+)\.\w+\.(?<table>.*)", "replacement": "${table}-$1"}),
        ("TimestampRouter", {}),
    ]:
        record = apply(plugin(name, config), record)
    assert (record.key, record.key_schema.name) == ({"id": 7}, "Key")
    assert (record.topic, record.headers) == ("orders-db-19700101", [("new", 1, Schema("int8"))])


def test_a_batch_keeps_its_places_and_says_which_records_are_bad():
    records = [SinkRecord("a", {"n": "1"}), SinkRecord("a", {"n": "x"}), None, SinkRecord("ab", 5)]
    only_a = plugin("TopicNameMatches", {"pattern": "a"})
    results, bad = plugin("Cast$Value", {"spec": "n:int8"}).apply_all(records, only_a)
    assert results == [SinkRecord("a", {"n": 1}), None, None, records[3]]
    assert {at: str(error) for at, error in bad.items()} == {
        1: "field n: 'x' is not a whole number"
    }
    assert plugin("Filter").apply_all(results, only_a, negate=True) == (
        [results[0], *[None] * 3],
        {},
    )


@pytest.mark.parametrize(
    ("pattern", "text", "moment"),
    [
        ("yyyy-MM-dd'T'HH:mm:ssXXX", "2024-02-29T01:02:03+01:00", (2024, 2, 29, 0, 2, 3)),
        ("yyyy-MM-dd HH:mm:ss.SSS", "2024-02-29 01:02:03.250999", (2024, 2, 29, 1, 2, 3, 250000)),
        ("[dd/MMM/yyyy:HH:mm:ss Z]", "[5/March/2024:01:02:03 -0100]", (2024, 3, 5, 2, 2, 3)),
        ("yyyyMMdd", "20240229", (2024, 2, 29)),
        ("yyMMdd", "240229", (2024, 2, 29)),
        ("M/d/yy", "2/28/99", (1999, 2, 28)),
        ("M/d/yy", "2/29/2024", (2024, 2, 29)),
    ],
)
def test_text_is_read_by_simple_date_formats_patterns(pattern, text, moment):
    transform = plugin("TimestampConverter$Value", {"target.type": "Timestamp", "format": pattern})
    assert apply(transform, SinkRecord("t", text)).value == datetime(*moment, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "config", "problem"),
    [
        ("Cast$Value", {"spec": "a:int"}, "spec: 'int' is not a type. Use one of: int8"),
        ("Cast$Value", {"spec": "int8,a:int8"}, "spec: Give one type"),
        ("ExtractField$Key", {"field": "a.`b", "field.syntax.version": "V2"}, "never closed"),
        ("InsertField$Value", {}, "Name a field"),
        ("InsertField$Value", {"static.field": "a"}, "static.value"),
        ("MaskField$Value", {"fields": ","}, "at least one"),
        ("ReplaceField$Value", {"renames": "a"}, "old:new"),
        ("HeaderFrom$Key", {"fields": "a,b", "headers": "h", "operation": "copy"}, "Give 2"),
        ("RegexRouter", {"regex": "(", "replacement": "x"}, "not a regular expression"),
        ("RegexRouter", {"regex": "(.*)", "replacement": "$2"}, "replacement: .* no group 2"),
        ("TimestampRouter", {"timestamp.format": "yyyyTdd"}, "cannot have T"),
        ("TimestampConverter$Value", {"target.type": "string"}, "format: This setting is required"),
        ("ExtractNewRecordState", {"add.fields": "a.b.c"}, "add.fields"),
    ],
)
def test_bad_settings_are_refused(name, config, problem):
    with pytest.raises(ConfigError, match=problem):
        plugin(name, config)


@pytest.mark.parametrize(
    ("name", "config", "schema", "value", "reason"),
    [
        ("Cast$Value", {"spec": "int8"}, None, 300, "out of range"),
        ("ExtractField$Value", {"field": "x"}, ROW, VALUE, "no field 'x'. There are: id, day, in"),
        ("Flatten$Value", {}, None, "text", "a struct or a JSON object"),
        ("Flatten$Value", {}, None, {"a.b": 1, "a": {"b": 2}}, "two fields called 'a.b'"),
        ("InsertField$Value", {"offset.field": "o"}, ROW, VALUE, "for sinks"),
        ("ValueToKey", {"fields": "id"}, None, None, "tombstone"),
        ("SetSchemaMetadata$Value", {"schema.name": "n"}, Schema.date(), date.min, "mean"),
        ("TimestampRouter", {}, None, 1, "needs a timestamp"),
    ],
)
def test_bad_records_are_refused(name, config, schema, value, reason):
    with pytest.raises(DataError, match=reason):
        apply(plugin(name, config), SourceRecord("t", value, schema))


ID = Schema.struct({"id": Schema("int8")}, optional=True)
SOURCE = Schema.struct({"table": TEXT})
EVENT = Schema.struct({"before": ID, "after": ID, "source": SOURCE, "op": TEXT}, name="t.Envelope")
KEPT, GONE = {"id": 1, "__deleted": "false"}, {"id": 1, "__deleted": "true"}
MODE = "delete.tombstone.handling.mode"


@pytest.mark.parametrize("schema", [EVENT, None])
@pytest.mark.parametrize(
    ("config", "values"),
    [
        ({}, [{"id": 1}, None]),
        ({MODE: "drop"}, [{"id": 1}]),
        ({MODE: "rewrite"}, [KEPT, GONE]),
        ({MODE: "rewrite-with-tombstone", "drop.tombstones": "true"}, [KEPT, GONE, None]),
        ({"drop.tombstones": "true"}, [{"id": 1}]),
        ({"drop.tombstones": "false"}, [{"id": 1}, None]),
        ({"delete.handling.mode": "rewrite"}, [KEPT, GONE]),
        ({"delete.handling.mode": "none", "drop.tombstones": "false"}, [{"id": 1}, None, None]),
        ({"add.fields": "op,table:t"}, [{"id": 1, "__op": "c", "__t": "orders"}, None]),
    ],
)
def test_an_insert_a_delete_its_tombstone_and_a_truncate_are_unwrapped(config, values, schema):
    def event(op, before, after):
        value = {"before": before, "after": after, "source": {"table": "orders"}, "op": op}
        return SourceRecord("t", value, schema)

    records = [event("c", None, {"id": 1}), event("d", {"id": 1}, None), SourceRecord("t")]
    transform = plugin("ExtractNewRecordState", config)
    results, bad = transform.apply_all([*records, event("t", None, None)])
    assert [read(JSON, write(JSON, r.value_schema, r.value))[1] for r in results if r] == values
    assert not bad


def test_a_tombstone_that_follows_no_delete_still_deletes_the_row():
    delete = {"before": {"id": 1}, "after": None, "source": {"table": "t"}, "op": "d"}
    records = [
        SinkRecord("t", delete, EVENT, key=1, partition=0),
        SinkRecord("t", key=2, partition=1),
        SinkRecord("t", key=1, partition=0),
        SinkRecord("t", key=3, partition=0),
    ]
    results, _ = plugin("ExtractNewRecordState").apply_all(records)
    assert [(each.key, each.value) for each in results if each] == [(1, None), (2, None), (3, None)]
    dropping = {"delete.handling.mode": "none", "drop.tombstones": "true"}
    assert apply(plugin("ExtractNewRecordState", dropping), records[3]) is None


def test_rewrite_makes_a_deleted_row_of_a_tombstone_that_follows_no_delete():
    row = Schema.struct({"id": Schema("int8"), "name": TEXT}, optional=True)
    event = Schema.struct({"before": row, "after": row, "op": TEXT}, name="t.Envelope")
    delete = {"before": {"id": 2, "name": "b"}, "after": None, "op": "d"}
    records = [
        SinkRecord("t", key={"id": 1}, key_schema=ID),
        SinkRecord("t", delete, event, key={"id": 2}, key_schema=ID),
        SinkRecord("t", key={"id": 2}, key_schema=ID),
        SinkRecord("t", key={"id": 3}, key_schema=ID),
        SinkRecord("u", key={"id": 4}),
        SinkRecord("u", key=5),
    ]
    results, _ = plugin("ExtractNewRecordState", {MODE: "rewrite"}).apply_all(records)
    assert [read(JSON, write(JSON, r.value_schema, r.value))[1] for r in results if r] == [
        GONE,
        GONE | {"id": 2, "name": "b"},
        GONE | {"id": 3, "name": ""},
        GONE | {"id": 4},
        None,
    ]
    assert apply(plugin("ExtractNewRecordState", {MODE: "drop"}), records[0]) is None


def test_the_transform_in_the_docs():
    (source,) = re.findall(
        r"```python\n(.*?)```", (DOCS / "connect/data.md").read_text(), re.DOTALL
    )
    exec(source, names := {})
    upper = names["Upper"](names["UpperSettings"].parse({"field": "a"}))
    results, bad = upper.apply_all([SinkRecord("t", {"a": "x"}), SinkRecord("t", {"a": 1})])
    assert (results[0].value, list(bad)) == ({"a": "X"}, [1])
