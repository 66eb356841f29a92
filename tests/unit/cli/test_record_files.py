import csv
import io
import json
import random

import pytest

from kafkalite.client import Record
from kafkalite_cli.records import files
from kafkalite_cli.records.files import lines
from kafkalite_cli.records.files.layout import Layout
from kafkalite_cli.records.files.lines import BadLine
from tests.support.mixed_records import kept_parts, mixed_records

NOON = 1_738_324_800_000  # on 2025-01-31
PEOPLE = [
    {"id": "007", "name": "Bond, James", "at": "2025-01-31 12:00"},
    {"id": "8", "name": 'Zoë "Z"\nsecond line', "at": "2025-01-31 12:00"},
]
CLEAN = (
    'id,name,at\n007,"Bond, James",2025-01-31 12:00\n8,"Zoë ""Z""\nsecond line",2025-01-31 12:00\n'
)
SEMICOLONS = (
    'id;name;at\n007;Bond, James;2025-01-31 12:00\n8;"Zoë ""Z""\nsecond line";2025-01-31 12:00\n'
)


def read(data, format="csv", *, block=1 << 20, **layout):
    data = data.encode() if isinstance(data, str) else data
    blocks = (data[at : at + block] for at in range(0, len(data), block))
    chunks = files.read(blocks, Layout(format, **layout))
    return [
        (*row[:-1], list(row[-1])) for chunk in chunks for row in zip(*chunk[2:-1], strict=True)
    ]


def values(*args, **layout):
    return [json.loads(row[3]) for row in read(*args, **layout)]


def export(records, format):
    output = files.OUTPUTS[format]
    return output.start + output.encode(records, 3)


@pytest.mark.parametrize("format", files.OUTPUTS)
def test_any_records_come_back_exactly(format):
    for seed in range(150):
        rng = random.Random(seed)
        records = list(mixed_records(rng.choice([0, 1, 2, 40]), seed=seed))
        block = rng.choice([1, 7, 300, 1 << 20])
        assert read(export(records, format), format, block=block) == [*map(kept_parts, records)]


def test_exported_text_is_readable():
    record = Record("t", 1, 2, 3, "é".encode(), b"\xff", [("a", None), ("a", b"")], "CreateTime")
    assert export([record], "records").decode() == (
        '{"partition":1,"partitions":3,"offset":2,"timestamp":3,"key":"é",'
        '"value":{"base64":"/w=="},"headers":[["a",null],["a",""]]}\n'
    )


@pytest.mark.parametrize(
    "text",
    [
        *("=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "007", "1E5", "1/2", "9" * 16, ".5", "5%"),
        *("$5", "(5)", "true", "SEPT2", "1 March", "9:30 pm", "2025-01-31 12:00"),
    ],
)
def test_exported_text_stays_text_in_a_spreadsheet(text):
    record = Record("t", 0, 0, NOON, text.encode(), text.encode(), (), "CreateTime")
    _, row = csv.reader(io.StringIO(export([record], "csv").decode("utf-8-sig"), newline=""))
    assert row == [*"030", "2025-01-31T12:00:00.000Z", f"'{text}", "text", f"'{text}", "text", ""]


@pytest.mark.parametrize("text", ["a;=1+1", "a\t=1+1", "17", "order-17", "March"])
def test_other_text_is_only_quoted(text):
    record = Record("t", 0, 0, NOON, None, text.encode(), (), "CreateTime")
    assert f',"{text}",' in export([record], "csv").decode()


@pytest.mark.parametrize("count", [3, 100_000])
def test_lines_in_a_cell_do_not_decide_the_delimiter(count):
    code = "a;b\n" * count
    assert values(f'id,code\n1,"{code}"\n') == [{"id": "1", "code": code}]


@pytest.mark.parametrize("columns", [{}, {"key_column": "ID "}])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("00\n", "00\r\n").replace("at\n", "at\r\n"),
        CLEAN.replace("00\n", "00\r").replace("at\n", "at\r"),
        CLEAN.replace("00\n", "00\n\n,,\n"),
        CLEAN.replace("00\n", "00,,\n").replace("at\n", "at,,\n"),
        CLEAN.replace("id,name,at", " id , name, at"),
        "People\n\n" + CLEAN,
        "People,,\nAs of today,,\n,,\n" + CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "sep=;\n" + SEMICOLONS,
        "People, all of them\n" + SEMICOLONS,
    ],
)
def test_a_table_is_read_however_it_was_saved(text, columns):
    assert values(text, **columns) == PEOPLE


def test_a_title_is_not_dropped_in_silence():
    notes = []
    read("People\n\n" + CLEAN, note=notes.append)
    assert notes == ["Line 3 is the header. What is above it is left out."]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("item,n\ntea,1\nTotal,1\n", "3 .* totals"),
        ("item;n\ntea;1\nSubtotal:;1.234,50 €\n", "3 .* totals"),
        ("item,n\n,kg\ntea,1\n", "2 .* units"),
    ],
)
def test_totals_and_units_become_records_only_by_choice(text, row):
    with pytest.raises(BadLine, match=f"Line {row}.* --totals-and-units"):
        read(text)
    assert values(text, totals_and_units="skip") == [{"item": "tea", "n": "1"}]
    assert len(read(text, totals_and_units="keep")) == 2


@pytest.mark.parametrize(
    "rows", ["tea,n/a\nrice,1", "tea,some\nrice,more", "tea,1\nTotal,a\0", "Total,\ntea,1"]
)
def test_data_is_not_taken_for_totals_or_units(rows):
    assert len(read(f"item,n\n{rows}\n")) == 2


def test_what_is_not_found_can_be_said():
    assert values(CLEAN.encode("utf-16"), encoding="utf-16", block=5) == PEOPLE
    assert values("2024:2025\n1:2\n", delimiter=":", header_line=1) == [{"2024": "1", "2025": "2"}]


def test_columns_give_the_key_value_and_timestamp():
    columns = {"key_column": "id", "value_column": "name", "timestamp_column": "at"}
    assert read(CLEAN, **columns)[0] == (None, NOON, b"007", b"Bond, James", [])
    line = '{"id": 12345678901234567890.0, "name": "Zo\\u00eb", "at": 1738324800}\r\n'
    assert read(line, "json", **columns) == [
        (None, NOON, b"12345678901234567890.0", "Zoë".encode(), [])
    ]


def test_plain_json_stays_as_written():
    rows = read('\ufeff{"a": 1.10}\r\n\r\n{"a":null}', "json", key_column="a")
    assert [row[2:4] for row in rows] == [(b"1.10", b'{"a": 1.10}'), (None, b'{"a":null}')]


@pytest.mark.parametrize(
    "text",
    [
        *("1738324800", "1738324800.000", "1738324800000", "1738324800000000", "2025/1/31 12:00"),
        *("2025-01-31T15:00:00+03:00", " 2025-01-31 12:00:00 UTC"),
    ],
)
def test_timestamps_are_read_in_their_own_unit(text):
    assert read(f"at\n{text}\n", timestamp_column="at")[0][1] == NOON


def test_a_timestamp_can_have_a_format():
    layout = {"timestamp_column": "at", "timestamp_format": "%d/%m/%Y %H:%M"}
    assert read("at\n31/1/2025 12:00\n", **layout)[0][1] == NOON


@pytest.mark.parametrize(
    ("data", "layout", "message"),
    [
        ('a,b\n"x\ny",1\nz\n', {}, "Line 4 has 1 cell, but the header on line 1 has 2"),
        ("a,b\nx,y\nx,y\nx,y,z\n", {}, "Line 4 has 3 cells"),
        ('a,b\nx,y\nx,"y\nx,y\n', {}, "Line 3 has a quote that is not closed"),
        ("a,a\nx,y\n", {}, "Line 1 has two columns named 'a'"),
        ("a,,c\nx,y,z\n", {}, "Line 2 has a cell in column 2"),
        ("a,b\nx,y\na,b\n", {}, "Line 3 repeats the header"),
        ("\ufeffa,b\nx,y\n" * 2, {}, "Line 3 repeats the header"),
        (b"PK\3\4\x14\0\n", {}, "Line 1 begins a workbook"),
        ('{"\\u001b[2J":1}\n', {"format": "records"}, r"Line 1 .*`\\u001b\[2J`"),
        ("ada,36\nbob,7\n", {}, "Line 1 has '36', so it looks like data"),
        ("a,b;c\nx,y;z\n", {}, "Line 1 can be cut into columns in two ways"),
        ("a,b\nx,y\n", {"key_column": "c"}, "Line 1 has no column 'c', only 'a', 'b'"),
        (b"a,b\nx,\xe9\n", {}, "Line 2 is not text in UTF-8"),
        ("a,b\n".encode("utf-16"), {}, "Line 1 is not text in UTF-8"),
        ("a\n01/02/2024\n", {"timestamp_column": "a"}, "Line 2 .* not clear.*--timestamp-format"),
        ("a\n45322\n", {"timestamp_column": "a"}, "Line 2 .* not clear"),
        ("a\n202501311200\n", {"timestamp_column": "a"}, "Line 2 .* not clear"),
        ("a\n1969-1-1\n", {"timestamp_column": "a"}, "Line 2 .* before 1970"),
        ('{"a":1}\n\n{"a":', {"format": "json"}, "Line 3 is not a JSON object"),
        ('[\n{"a":1}\n]', {"format": "json"}, "Line 1 begins a JSON document"),
        ('{"a":1}\n', {"format": "json", "key_column": "b"}, "Line 1 has no field 'b'"),
        ('{"a":' * 100_000, {"format": "json"}, "Line 1 is nested too deeply"),
        ('{"a":1}\n', {"format": "records"}, "Line 1 is not a record .* --format json"),
        ("a,b\n", {"format": "records"}, "Line 1 .* --format csv"),
        ('{"key":null,"value":{"base64":"!"}}\n', {"format": "records"}, "Line 1 .*base64"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_named(data, layout, message):
    with pytest.raises(BadLine, match=message):
        read(data, **layout)


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(BadLine, match="Line 1 is longer than 1 MiB"):
        next(files.read(iter(lambda: b"x" * 65536, None), Layout()))
