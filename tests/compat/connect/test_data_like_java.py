"""Converters and transforms give what Kafka Connect 3.9.2's give, on seeded random records.

Each deliberate difference is a row of a table here, which says what Java does and what we do.
"""

import json
import random
from base64 import b64decode, b64encode
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from kafkalite.connect._data.builtin import PREDICATES, TRANSFORMS
from kafkalite.connect._data.records import Header, SinkRecord
from kafkalite.connect._data.schema import INTEGER_BITS, DataError, Schema
from kafkalite.connect._data.text import as_single
from kafkalite.connect._errors import ConfigError
from kafkalite.connect._transforms.base import with_fields
from kafkalite.system.java.simple_dates import SimpleDateFormat
from tests.support.connect_data import generated
from tests.support.connect_data.generated import (
    NAMES,
    any_object,
    any_schema,
    any_struct,
    any_value,
)
from tests.support.connect_data.oracle import running_oracle
from tests.support.connect_data.plugins import apply, plugin, read, write

CASES = 200
ERROR = "an error"
NULLS = "replace.null.with.default"
TEXT = Schema("string")
ENVELOPES = plugin("JsonConverter")


@pytest.fixture(scope="module")
def java():
    with running_oracle() as ask:
        yield lambda *given, **question: ask(*given, **question).get("result", ERROR)


class Refusal(str):
    """Equal to `ERROR`, whatever its `reason`."""


def ours(action):
    try:
        return action()
    except (DataError, ConfigError) as error:
        refusal = Refusal(ERROR)
        refusal.reason = str(error)
        return refusal


def envelope(schema, value):
    return None if value is None else write(ENVELOPES, schema, value).decode()


def opened(text):
    """As a schema and a value, since Java's maps have an order of their own."""
    return text if text in (None, ERROR) else read(ENVELOPES, text.encode())


def written(java, name, config, schema, value):
    theirs = java(name, config, write=envelope(schema, value))
    mine = ours(lambda: write(plugin(name, config, is_key=True), schema, value))
    return theirs if theirs in (None, ERROR) else b64decode(theirs), mine


def readings(java, name, config, data):
    mine = ours(lambda: opened(envelope(*read(plugin(name, config), data))))
    return opened(java(name, config, read=b64encode(data).decode())), mine


def has(schema, *kinds):
    return any((part.logical or part.type) in kinds for part in generated.parts(schema))


def test_json_is_written_with_the_same_bytes_and_read_the_same(java):
    for seed in range(CASES * 3):
        rng = random.Random(seed)
        schema = rng.choice([any_schema, any_struct])(rng)
        config = {
            "schemas.enable": rng.choice(["true", "true", "false"]),
            "decimal.format": rng.choice(["BASE64", "NUMERIC"]),
            NULLS: rng.choice(["true", "false"]),
        }
        theirs, mine = written(java, "JsonConverter", config, schema, any_value(rng, schema))
        assert theirs != ERROR
        assert sorted(mine) == sorted(theirs) if has(schema, "map") else mine == theirs, seed
        if config["schemas.enable"] == "true" or not has(schema, "Decimal"):
            config[NULLS] = rng.choice(["true", "false"])
            theirs, mine = readings(java, "JsonConverter", config, theirs)
            assert mine == theirs != ERROR, seed


def test_plain_json_is_read_and_written_the_same(java):
    config = {"schemas.enable": "false"}
    for seed in range(CASES):
        value = any_object(random.Random(seed))
        theirs, mine = written(java, "JsonConverter", config, None, value)
        assert json.loads(mine) == json.loads(theirs) == value
        assert readings(java, "JsonConverter", config, theirs) == ((None, value), (None, value))


SIMPLE_CONVERTERS = "String SimpleHeader ByteArray Boolean Short Integer Long Float Double"


@pytest.mark.parametrize("name", [f"{each}Converter" for each in SIMPLE_CONVERTERS.split()])
def test_simple_converter_writes_and_reads_the_same(java, name):
    unlike = {
        "StringConverter": ("map", "bytes", "Date", "Time", "Timestamp"),
        "SimpleHeaderConverter": ("map", "Date", "Timestamp"),
    }.get(name, ())
    agreed = 0
    for seed in range(CASES):
        rng = random.Random(seed)
        schema = any_schema(rng, defaults=False)
        if has(schema, *unlike):
            continue
        config = {}
        if name == "StringConverter":
            config = {"converter.encoding": rng.choice(["UTF-8", "UTF-16", "UTF-16LE"])}
        theirs, mine = written(java, name, config, schema, any_value(rng, schema))
        assert mine == theirs, seed
        agreed += theirs != ERROR
        if theirs != ERROR and name != "SimpleHeaderConverter":
            theirs, mine = readings(java, name, config, theirs)
            assert mine == theirs, seed
    assert agreed > 5


@pytest.mark.parametrize(
    "text",
    "x true false 1 -128 128 40000 3000000000 1.5 1.0E-5 99999999999999999999 a:b {x [1, é "  # noqa: SIM905
    "2024-02-29 12:30:00.250Z 2024-02-29T12:30:00.250Z".split(" "),
)
def test_a_headers_type_is_guessed_the_same(java, text):
    theirs, mine = readings(java, "SimpleHeaderConverter", {}, text.encode())
    assert mine == theirs != ERROR


def describe(record):
    return record and {
        "topic": record.topic,
        "timestamp": record.timestamp,
        "key": envelope(record.key_schema, record.key),
        "value": envelope(record.value_schema, record.value),
        "headers": [[name, envelope(schema, value)] for name, value, schema in record.headers],
    }


def fewest_digits(schema, value):
    """Java 17 prints some floats of 32 bits with a digit more than they need."""
    if not (schema and schema.type == "struct"):
        return schema, value
    fields = dict(schema.fields)
    for name, part in schema.fields:
        if part.type == "float":
            fields[name] = part.replace(default=part.default and as_single(part.default))
            value = value | {name: value[name] and as_single(value[name])}
    return with_fields(schema, fields), value


def comparable(result):
    if not isinstance(result, dict):
        return result
    headers = [(name, opened(text)) for name, text in result["headers"]]
    parts = {part: opened(result[part]) for part in ("key", "value")}
    for part, (schema, value) in ((p, each) for p, each in parts.items() if each):
        if schema is None and isinstance(value, dict):  # Java adds a null for a missing field.
            value = {name: item for name, item in value.items() if item is not None}
        parts[part] = fewest_digits(schema, value)
    return result | parts | {"headers": headers}


def transformed(java, name, config, record):
    def mine():
        made = plugin(name, config)
        return made.test(record) if hasattr(made, "test") else describe(apply(made, record))

    return comparable(java(name, config, record=describe(record))), comparable(ours(mine))


def record_of(schema, value, key_schema=None, key=None, topic="t", timestamp=1_700_000_000_123):
    headers = [Header("h", "one", Schema("string")), Header("i", 2, Schema("int8"))]
    return SinkRecord(topic, value, schema, key, key_schema, 3, timestamp, headers, 42)


def some(rng, options, most=2):
    return rng.sample(options, rng.randint(1, most))


FORMATS = [
    "yyyy-MM-dd",
    "yyyyMMddHHmmssSSS",
    "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
    "EEE, d MMM yyyy h:mm a z",
    "[dd/MMMMM/yyyy:kk:mm:ss Z]",
    "yyyy.DDD 'o''clock' K aa ''s.S",
    "M/d/y H:m",
]
CASTS = [*INTEGER_BITS, "float32", "float64", "boolean", "string"]
REGEXES = ["(.*)", r"shop\.(\w+)\.(?<t>.*)", "(.*?)", "x|(?i)SHOP(.)(.*)", r"(\p{Lower}+)-(\d)?.*"]
SETTINGS = {
    "Cast": lambda r: {"spec": ",".join(f"{n}:{r.choice(CASTS)}" for n in some(r, NAMES))},
    "ExtractField": lambda r: {
        "field": r.choice([*NAMES, "a.b", "`b`.a"]),
        "field.syntax.version": r.choice(["V1", "V2"]),
    },
    "Flatten": lambda r: r.choice([{}, {"delimiter": "_"}]),
    "HeaderFrom": lambda r: {
        "fields": ",".join(r.sample(NAMES[:3], 2)),
        "headers": "h,x",
        "operation": r.choice(["move", "copy"]),
    },
    "HoistField": lambda r: {"field": "all"},
    "InsertField": lambda r: (
        {"static.value": "fixed"}
        | {
            f"{kind}.field": r.choice([kind, kind, f"{kind}!", f"{kind}?", "a"])
            for kind in some(r, ["topic", "partition", "offset", "timestamp", "static"], 3)
        }
    ),
    "MaskField": lambda r: (
        {"fields": ",".join(some(r, NAMES))}
        | r.choice([{}, {}, {"replacement": "7"}, {"replacement": "***"}])
    ),
    "ReplaceField": lambda r: {
        key: "a:x,c:y" if key == "renames" else ",".join(some(r, NAMES, 3))
        for key in some(r, [r.choice(["include", "whitelist"]), "exclude", "renames"])
    },
    "SetSchemaMetadata": lambda r: dict(some(r, [("schema.name", "n.N"), ("schema.version", "7")])),
    "TimestampConverter": lambda r: {
        "field": r.choice(["a", ""]),
        "target.type": r.choice(["string", "unix", "Date", "Time", "Timestamp"]),
        "format": r.choice(FORMATS),
        "unix.precision": r.choice(["seconds", "milliseconds", "microseconds", "nanoseconds"]),
    },
    "ValueToKey": lambda r: {"fields": ",".join(some(r, NAMES))},
    "InsertHeader": lambda r: {"header": "h", "value.literal": r.choice(["x", "1", "true", "1.5"])},
    "DropHeaders": lambda r: {"headers": ",".join(some(r, ["h", "i", "j"]))},
    "RegexRouter": lambda r: {
        "regex": r.choice(REGEXES),
        "replacement": r.choice(["$1", "new-$1-x", r"\$$0", "$10", "same"]),
    },
    "TimestampRouter": lambda r: r.choice(
        [
            {},
            {
                "timestamp.format": r.choice([*FORMATS, "YY-ww-u-W G"]),
                "topic.format": "${timestamp}",
            },
        ]
    ),
    "Filter": lambda r: {},
    "TopicNameMatches": lambda r: {"pattern": r.choice(REGEXES)},
    "HasHeaderKey": lambda r: {"name": r.choice(["h", "H", "j"])},
    "RecordIsTombstone": lambda r: {},
}
KAFKAS = [name.rpartition(".")[2] for name in TRANSFORMS | PREDICATES if "debezium" not in name]


def any_time(rng, pattern):
    moment = any_value(rng, Schema.timestamp())
    schema = rng.choice(
        [Schema.timestamp(), Schema.date(), Schema.time(), Schema("int64"), TEXT, TEXT]
    )
    if schema.type == "string":
        return schema, SimpleDateFormat(pattern).format(moment)
    return schema, any_value(rng, schema) if schema.logical else rng.randrange(-(10**9), 10**11)


def any_part(rng, name, config):
    if name == "TimestampConverter" and rng.random() < 0.8:
        schema, value = any_time(rng, config["format"])
        if config["field"]:
            schema, value = Schema.struct({"a": schema, "b": TEXT}), {"a": value, "b": "x"}
        return schema, value
    if rng.random() < 0.3:
        return None, any_object(rng)
    # Java's Flatten always puts defaults in place of nulls, and refuses maps.
    while has(schema := any_struct(rng, defaults=name != "Flatten"), "map") and name == "Flatten":
        pass
    return schema, any_value(rng, schema)


def is_listed_difference(name, config, schema, theirs, mine):
    """Whether this is a case of one of the rows in `TRANSFORM_DIFFERENCES`."""
    if name == "MaskField" and schema:
        masked = [part for field, part in schema.fields if field in config["fields"]]
        return theirs == ERROR and any(part.type == "bytes" for part in masked)
    if name == "TimestampConverter":
        return theirs == ERROR and schema is None and config["target.type"][0].isupper()
    if name == "Cast" and schema and ERROR not in (theirs, mine):
        dates = [field for field, part in schema.fields if part.logical in ("Date", "Timestamp")]
        return any(f"{field}:string" in config["spec"] for field in dates)
    return name == "Cast" and "out of range for int" in getattr(mine, "reason", "")


@pytest.mark.parametrize("name", KAFKAS)
def test_transform_gives_the_same_record(java, name):
    kind = name.partition("$")[0]
    seen = Counter()
    for seed in range(CASES):
        rng = random.Random(f"{name}{seed}")
        config = SETTINGS[kind](rng)
        if plugin(name, config).settings.knows(NULLS) and kind != "Flatten":
            config[NULLS] = rng.choice(["true", "false"])
        value, key = any_part(rng, kind, config), any_part(rng, kind, config)
        if rng.random() < 0.1 and kind not in ("HoistField", "MaskField", "HeaderFrom"):
            value = None, None
        topic = rng.choice(["shop.public.orders", "logs-1", "x"])
        record = record_of(*value, *key, topic, rng.choice([None, *[rng.randrange(2**41)] * 9]))
        theirs, mine = transformed(java, name, config, record)
        part = key if name.endswith("$Key") else value
        if mine == theirs:
            seen["refused" if mine == ERROR else "same"] += 1
        elif not is_listed_difference(kind, config, part[0], theirs, mine):
            assert mine == theirs, (seed, config, part)
    assert seen["same"] > CASES / 3


def any_change(rng):
    """As Debezium's PostgreSQL connector writes one."""
    row = any_struct(rng, 1).replace(optional=True, name="shop.public.t.Value")
    row = with_fields(row, {**row.by_name, "to": TEXT.replace(optional=True)})
    number = Schema("int64", optional=True)
    source = {"table": TEXT, "ts_ms": number, "snapshot": TEXT.replace(optional=True, default="no")}
    fields = {
        "before": row,
        "after": row,
        "source": Schema.struct(source),
        "transaction": Schema.struct({"id": TEXT, "total_order": number}, optional=True),
        "op": TEXT,
        "ts_ms": number,
    }
    schema = Schema.struct(fields, name=rng.choice(["shop.public.t.Envelope"] * 9 + ["Other"]))
    value = any_value(rng, schema) | {"op": (op := rng.choice("rcuudddt"))}
    value["before"] = any_value(rng, row, op == "u") if op in "ud" else None
    value["after"] = any_value(rng, row) if op in "rcu" else None
    return schema, value


def test_debeziums_transform_gives_the_same_record(java):
    modes = ["tombstone", "drop", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone"]
    extras = ["op", "table", "source.ts_ms", "ts_ms:when", "id", "snapshot", "absent", "source.op"]
    for seed in range(CASES * 3):
        rng = random.Random(seed)
        options = [
            ("delete.tombstone.handling.mode", rng.choice(modes)),
            ("add.fields", ",".join(some(rng, extras, 4))),
            ("add.headers", ",".join(some(rng, extras, 4))),
            ("add.fields.prefix", rng.choice(["", "_"])),
            ("add.headers.prefix", "x-"),
            ("route.by.field", "to"),
        ]
        config = dict(some(rng, options, 6)) | {NULLS: "false"}
        record = record_of(*(any_change(rng) if rng.random() < 0.9 else (None, None)), TEXT, "k")
        theirs, mine = transformed(java, "ExtractNewRecordState", config, record)
        mode = config.get("delete.tombstone.handling.mode", "tombstone")
        if record.value is None and mode in ("tombstone", "delete-to-tombstone", "rewrite"):
            assert (theirs, mine["value"]) == (None, None)  # We keep one that comes alone.
            continue
        assert mine == theirs != ERROR, (seed, config)


MIDNIGHT = datetime(2024, 2, 29, tzinfo=UTC)
WITH_DEFAULT = Schema.struct({"a": Schema("int8", optional=True, default=5)})
INT8 = b'{"schema":{"type":"int8"},"payload":%b}'
PLAIN = {"schemas.enable": "false"}


@pytest.mark.parametrize(
    ("name", "config", "schema", "value", "theirs", "mine"),
    [
        ("JsonConverter", PLAIN, WITH_DEFAULT, {"a": None}, b'{"a":5}', b'{"a":null}'),
        (
            "StringConverter",
            {},
            Schema.date(),
            MIDNIGHT.date(),
            b"Thu Feb 29 00:00:00 UTC 2024",
            b"2024-02-29",
        ),
        (
            "SimpleHeaderConverter",
            {},
            Schema.date(),
            date(1969, 7, 20),
            b"00:00:00.000Z",
            b"1969-07-20",
        ),
        (
            "SimpleHeaderConverter",
            {},
            Schema.timestamp(),
            MIDNIGHT,
            b"2024-02-29",
            b"2024-02-29T00:00:00.000Z",
        ),
    ],
)
def test_difference_in_writing(java, name, config, schema, value, theirs, mine):
    assert written(java, name, config, schema, value) == (theirs, mine)


@pytest.mark.parametrize(
    ("name", "config", "data", "theirs", "mine"),
    [
        ("JsonConverter", {}, b'{"a":1}', ERROR, {"a": 1}),
        (
            "JsonConverter",
            {},
            b'{"schema":"v1","payload":1}',
            ERROR,
            {"schema": "v1", "payload": 1},
        ),
        ("JsonConverter", {}, INT8 % b"300", 44, ERROR),
        ("JsonConverter", {}, INT8 % b'"7"', 0, ERROR),
        (
            "JsonConverter",
            {},
            b'{"schema":{"type":"double"},"payload":"Infinity"}',
            0.0,
            float("inf"),
        ),
        ("JsonConverter", PLAIN, b"18446744073709551617", 1, 2**64 + 1),
        (
            "JsonConverter",
            PLAIN,
            b"99999999999999.99",
            99999999999999.98,
            Decimal("99999999999999.99"),
        ),
        ("JsonConverter", PLAIN, b"1 and more", 1, ERROR),
        ("JsonConverter", PLAIN, b"", None, ERROR),
        ("StringConverter", {}, b"caf\xe9", "caf\ufffd", ERROR),
        ("SimpleHeaderConverter", {}, b"007", 7, "007"),
        ("SimpleHeaderConverter", {}, b"1.10", 1.1, "1.10"),
        ("SimpleHeaderConverter", {}, b"\xff", "\ufffd", b"\xff"),
    ],
)
def test_difference_in_reading(java, name, config, data, theirs, mine):
    found = [
        each if each in (None, ERROR) else each[1] for each in readings(java, name, config, data)
    ]
    assert found == [theirs, mine]


def struct_of(**fields):
    return Schema.struct(fields)


MICROS = {"target.type": "unix", "format": "yyyy-MM-dd HH:mm:ss.SSSSSS"}
DAYS = {"target.type": "string", "format": "yyyy-MM-dd"}
EVENT = {"before": None, "after": {"id": 1}, "source": {}, "op": "c"}
TRANSFORM_DIFFERENCES = [
    ("Cast$Value", {"spec": "int8"}, None, 300, 44, ERROR),
    (
        "Cast$Value",
        {"spec": "a:string"},
        struct_of(a=Schema.date()),
        {"a": date(1969, 7, 20)},
        {"a": "00:00:00.000Z"},
        {"a": "1969-07-20"},
    ),
    ("ExtractField$Value", {"field": "a"}, WITH_DEFAULT, {"a": None}, 5, None),
    ("Flatten$Value", {}, WITH_DEFAULT, {"a": None}, {"a": 5}, {"a": None}),
    ("Flatten$Value", {}, struct_of(a=Schema.map(TEXT, TEXT)), {"a": {}}, ERROR, {"a": {}}),
    ("Flatten$Value", {}, None, {"a.b": 1, "a": {"b": 1}}, {"a.b": 1}, ERROR),
    ("ReplaceField$Value", {"renames": "a:b"}, None, {"a": 1, "b": 1}, {"b": 1}, ERROR),
    ("HoistField$Value", {"field": "a"}, None, None, {}, None),
    (
        "HeaderFrom$Value",
        {"fields": "a", "headers": "h", "operation": "move"},
        None,
        None,
        ERROR,
        None,
    ),
    ("MaskField$Value", {"fields": "a"}, None, None, ERROR, None),
    (
        "MaskField$Value",
        {"fields": "a"},
        struct_of(a=Schema("bytes")),
        {"a": b"x"},
        ERROR,
        {"a": b""},
    ),
    ("MaskField$Value", {"fields": "a"}, struct_of(a=Schema.decimal(2)), {"a": 1}, ERROR, {"a": 0}),
    ("TimestampConverter$Value", {"target.type": "Date"}, None, 0, ERROR, "1970-01-01"),
    ("TimestampConverter$Value", MICROS, TEXT, "1970-01-01 00:00:00.250000", 250_000, 250),
    ("TimestampConverter$Value", DAYS, TEXT, "2023-02-30", "2023-03-02", ERROR),
    (
        "TimestampConverter$Value",
        DAYS,
        Schema.date(),
        date(1500, 1, 10),
        "1500-01-01",
        "1500-01-10",
    ),
    (
        "ExtractNewRecordState",
        {},
        None,
        EVENT,
        {"after": {"id": 1}, "source": {}, "op": "c"},
        {"id": 1},
    ),
]


@pytest.mark.parametrize(
    ("name", "config", "schema", "value", "theirs", "mine"), TRANSFORM_DIFFERENCES
)
def test_difference_in_transforming(java, name, config, schema, value, theirs, mine):
    results = transformed(java, name, config, record_of(schema, value))
    values = [each if each == ERROR else each["value"] and each["value"][1] for each in results]
    assert values == [theirs, mine]
