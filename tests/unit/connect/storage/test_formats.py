import datetime
import io
import json
import math
import random
from decimal import Decimal

import avro.datafile
import avro.io
import fastavro
import pytest

from kafkalite.connect import ConnectError, Header, Schema, SinkRecord
from kafkalite.connect._connectors.storage.foreign import ForeignFile
from kafkalite.connect._connectors.storage.formats import format_for
from kafkalite.connect._connectors.storage.layout import Layout
from kafkalite.connect._connectors.storage.settings import StorageSettings
from tests.support.storage.readers import read, read_all
from tests.support.storage.simulation import World

FIRST = "topics/t/partition=0/t+0+0000000000"
TYPED = ["AvroFormat", "ParquetFormat"]
ORDER = Schema.struct(
    {
        "id": Schema("int32"),
        "note": Schema("string", optional=True, default="none"),
        "price": Schema.decimal(2),
        "day": Schema.date(),
        "time": Schema.time(),
        "at": Schema.timestamp(),
        "raw": Schema("bytes"),
        "tags": Schema.array(Schema("string")),
        "buyer": Schema.struct({"vip": Schema("boolean")}, optional=True),
    },
    name="shop.Order",
)
AN_ORDER = {
    "id": 1,
    "note": None,
    "price": Decimal("12.34"),
    "day": datetime.date(2024, 2, 29),
    "time": datetime.time(1, 2, 3, 4000),
    "at": datetime.datetime(2024, 2, 29, 1, 2, 3, 4000, datetime.UTC),
    "raw": b"\0\xff",
    "tags": ["é", ""],
    "buyer": {"vip": True},
}


def stored(config, values, schema=None, world=None):
    world = world or World()
    for value in values:
        world.append(value, value_schema=schema)
    world.run(config)
    return read_all({name: file.data for name, file in world.files.items()})


def format_of(config):
    parsed = StorageSettings.parse({"flush.size": "1"} | config)
    return format_for(parsed.format_class, parsed, "value")


@pytest.mark.parametrize(
    ("config", "extension"),
    [
        *(
            ({"format.class": "AvroFormat", "avro.codec": codec}, ".avro")
            for codec in ("null", "deflate", "snappy", "bzip2", "xz")
        ),
        (
            {"format.class": "io.confluent.connect.s3.format.parquet.ParquetFormat"},
            ".snappy.parquet",
        ),
        ({"format.class": "ParquetFormat", "parquet.codec": "gzip"}, ".gz.parquet"),
        ({"format.class": "ParquetFormat", "parquet.codec": "zstd"}, ".zstd.parquet"),
        ({"format.class": "ParquetFormat", "parquet.codec": "lz4"}, ".lz4.parquet"),
        ({"format.class": "ParquetFormat", "parquet.codec": "brotli"}, ".br.parquet"),
        ({"format.class": "ParquetFormat", "parquet.codec": "none"}, ".parquet"),
    ],
)
def test_typed_values_come_back_as_they_were(config, extension):
    orders = [AN_ORDER, AN_ORDER | {"id": 2, "buyer": None, "tags": []}]
    assert stored(config, orders, ORDER) == {FIRST + extension: orders}


def test_apaches_own_reader_takes_an_avro_file_of_several_zstandard_blocks():
    format = format_of({"format.class": "AvroFormat", "avro.codec": "zstandard"})
    values = [f"{n:0300}" for n in range(700)]
    data = format.finish(Schema("string"), [format.encode(Schema("string"), values)[0]])
    assert list(avro.datafile.DataFileReader(io.BytesIO(data), avro.io.DatumReader())) == values
    assert format.count(data) == 700
    assert format.read(data) == values


def test_json_is_the_converters_payload():
    expected = AN_ORDER | {"price": "BNI=", "day": 19782, "time": 3723004, "raw": "AP8="}
    expected["at"] = 1709168523004
    assert stored({}, [AN_ORDER], ORDER) == {f"{FIRST}.json": [expected]}
    ((numeric,),) = stored({"json.decimal.format": "numeric"}, [AN_ORDER], ORDER).values()
    assert numeric["price"] == 12.34


def test_plain_json_keeps_its_nulls_and_what_is_not_a_number():
    values = [{"a": None}, [math.nan, math.inf], "two\nlines"]
    assert list(stored({}, values[:1]).values()) == [values[:1]]
    assert list(stored({}, values).values()) == [[values[0], ["NaN", "Infinity"], values[2]]]


def test_bytes_have_the_separator_and_extension_that_were_asked_for():
    world = World()
    config = {"format.bytearray.separator": r"\t\u00e9", "format.bytearray.extension": ".csv"}
    stored({"format.class": "ByteArrayFormat"} | config, [b"a", "text", b"\xff"], world=world)
    assert world.files[f"{FIRST}.csv"].data == b"a\t\xc3\xa9\xff\t\xc3\xa9"
    ((offset, cause),) = world.rejected
    assert offset == 1
    assert "ByteArrayConverter" in cause


@pytest.mark.parametrize("format", ["JsonFormat", *TYPED])
def test_only_the_bad_record_of_a_batch_is_rejected(format):
    world, schema = World(), Schema.struct({"n": Schema("int32")})
    files = stored({"format.class": format}, [{"n": 1}, {"n": 2**40}, {"n": 3}], schema, world)
    assert list(files.values()) == [[{"n": 1}, {"n": 3}]]
    assert [offset for offset, _ in world.rejected] == [1]


@pytest.mark.parametrize("format", TYPED)
def test_plain_json_gets_a_schema_and_what_has_no_one_type_becomes_text(format):
    values = [
        {"id": 1, "price": 1, "mixed": 7, "in": {"a": [1], "e": {}}, "never": None, "big": 2**70},
        {"id": 2, "price": 2.5, "mixed": {"x": "y"}, "in": {"a": [], "b": "z"}},
    ]
    (rows,) = stored({"format.class": format}, values).values()
    assert [row.pop("in") for row in rows] == [
        {"a": [1], "e": "{}", "b": None},
        {"a": [], "e": None, "b": "z"},
    ]
    assert rows == [
        {"id": 1, "price": 1.0, "mixed": "7", "big": Decimal(2**70)},
        {"id": 2, "price": 2.5, "mixed": '{"x":"y"}', "big": None},
    ]


def test_names_that_avro_forbids_are_changed_and_stay_apart():
    (rows,) = stored({"format.class": "AvroFormat"}, [{"a-b": 1, "a_b": 2, "9": 3}]).values()
    assert rows == [{"a_b_": 1, "a_b": 2, "x9": 3}]


def test_parquet_puts_what_is_no_struct_in_a_column():
    assert list(stored({"format.class": "ParquetFormat"}, ["a"], Schema("string")).values()) == [
        [{"value": "a"}]
    ]


LEAVES = [None, True, 0, 2**53 + 1, -(2**63) - 1, 10**40, 0.5, 1e300, 1e-300, math.nan, "", b"x"]
LEAVES += [Decimal("0.1000000000000000000001"), Decimal("1E+30"), math.inf, datetime.date.min]
NAMES = ["a", "a-", "a_", "", "é", "²", "1"]


def plain_value(choose, leaves, depth=0):
    kind, size = choose.random() + depth / 6, choose.randrange(3)
    if kind < 0.7:
        return {name: plain_value(choose, leaves, depth + 1) for name in choose.sample(NAMES, size)}
    if kind < 0.8:
        return [plain_value(choose, leaves, depth + 1) for _ in range(size)]
    return choose.choice(leaves)


def test_any_plain_values_that_were_taken_make_a_file():
    for seed in range(150):
        choose = random.Random(seed)
        leaves = choose.sample(LEAVES, 2)
        check_plain([plain_value(choose, leaves, seed % 7) for _ in range(4)])


def check_plain(values):
    for name in TYPED:
        format = format_of({"format.class": name})
        data = format.finish(None, [format.encode(None, [value])[0] for value in values])
        assert len(read(format.extension, data)) == format.count(data) == len(values)
        assert len(format.read(data)) == len(values)


@pytest.mark.parametrize("format", TYPED)
def test_deep_and_wide_plain_values_make_a_file(format):
    deep = json.loads('{"a":' * 200 + "1" + "}" * 200)
    wide = {f"user{n}": n for n in range(1001)}
    ((row,),) = stored({"format.class": format}, [{"deep": deep, "wide": wide}]).values()
    assert dict(row["wide"]) == wide
    for _ in range(19):
        row["deep"], deep = row["deep"]["a"], deep["a"]
    assert json.loads(row["deep"]) == deep


V1 = Schema.struct({"id": Schema("int32")}, name="T", version=1)
V2 = Schema.struct({"id": Schema("int32"), "n": Schema("int64", default=7)}, name="T", version=2)
OLD, NEW, FILLED = {"id": 1}, {"id": 2, "n": 0}, {"id": 1, "n": 7}


@pytest.mark.parametrize(
    ("compatibility", "files"),
    [
        ("NONE", [[OLD], [NEW], [OLD], [NEW]]),
        ("BACKWARD", [[OLD], [NEW, FILLED, NEW]]),
        ("FULL", [[OLD], [NEW, FILLED, NEW]]),
        ("FORWARD", [[OLD, {"id": 2}, OLD, {"id": 2}]]),
    ],
)
def test_a_change_of_schema(compatibility, files):
    world = World()
    for value, schema in [(OLD, V1), (NEW, V2)] * 2:
        world.append(value, value_schema=schema)
    config = {"format.class": "AvroFormat", "schema.compatibility": compatibility}
    assert list(stored(config, [], world=world).values()) == files


def test_a_version_that_cannot_be_projected_begins_a_file():
    world, required = World(), V2.replace(fields=ORDER.fields[-2:-1])
    world.append({"tags": []}, value_schema=required)
    files = stored({"schema.compatibility": "BACKWARD"}, [OLD], V1, world)
    assert list(files.values()) == [[{"tags": []}], [OLD]]


@pytest.mark.parametrize(("behavior", "rejected"), [("fail", [1]), ("ignore", [])])
def test_a_tombstone_is_a_bad_record_unless_it_is_ignored(behavior, rejected):
    world = World()
    files = stored({"behavior.on.null.values": behavior}, [1, None, 3], world=world)
    assert files == {f"{FIRST}.json": [1, 3]}
    assert [offset for offset, _ in world.rejected] == rejected


def test_keys_headers_and_tombstones_have_files_of_their_own():
    world, text = World(), Schema("string")
    headers = [Header("h", "x"), Header("n", 5), Header("z", None)]
    world.append({"n": 1}, key="a", key_schema=text, headers=headers)
    world.append(None, key="b", key_schema=text)
    world.append({"n": 3}, key="c", key_schema=text)
    config = {"store.kafka.keys": True, "store.kafka.headers": True}
    written = [{"key": "h", "value": "x"}, {"key": "n", "value": "5"}, {"key": "z", "value": None}]
    expected = {
        f"{FIRST}.json": [{"n": 1}, {"n": 3}],
        f"{FIRST}.keys.avro": ["a", "c"],
        f"{FIRST}.headers.avro": [written, []],
        "topics/t/tombstone/t+0+0000000001.keys.avro": ["b"],
        "topics/t/tombstone/t+0+0000000001.headers.avro": [[]],
    }
    config["behavior.on.null.values"] = "write"
    assert stored(config, [], world=world) == expected
    world.committed.clear()
    assert stored(config | {"flush.size": 1}, [], world=world) == expected


@pytest.mark.parametrize("format", ["JsonFormat", *TYPED])
def test_null_keys_among_others_begin_no_files(format):
    world = World()
    for key in None, "a", None, "b":
        world.append(1, key=key, key_schema=key and Schema("string"))
    files = stored({"store.kafka.keys": True, "keys.format.class": format}, [], world=world)
    values, keys = files.values()
    assert values == [1] * 4
    assert [key["key"] if type(key) is dict else key for key in keys] == [None, "a", None, "b"]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz"])
def test_another_writers_avro_file_is_read(codec):
    fields = [{"name": "id", "type": "long"}, {"name": "note", "type": ["null", "string"]}]
    rows = [{"id": n, "note": "x" * n or None} for n in range(300)]
    schema = {"type": "record", "name": "Order", "fields": fields}
    fastavro.writer(out := io.BytesIO(), schema, rows, codec, metadata={"connect.version": "1"})
    assert format_of({"format.class": "AvroFormat"}).read(out.getvalue()) == rows


@pytest.mark.parametrize("name", ["JsonFormat", "StringFormat", *TYPED])
def test_a_file_with_no_stamp_is_searched_for_each_record(name):
    settings = StorageSettings.parse({"format.class": name, "flush.size": "9"})
    [part] = Layout(settings, "memory:").parts
    fields = {"at": Schema.timestamp(), "x": Schema("double"), "s": Schema("string", optional=True)}
    schema, when = Schema.struct(fields), datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
    values = [{"at": when, "x": x, "s": None} for x in (1.0, float("nan"), 2.5, 3.5)]
    records = [SinkRecord("t", value, schema, offset=at) for at, value in enumerate(values)]
    data = part.format.finish(schema, [part.format.encode(schema, values[:3])[0]])
    file = ForeignFile("f", part, lambda: data)
    file.check_holds(records[1:3])
    with pytest.raises(ConnectError, match="offset 3"):
        file.check_holds(records)
