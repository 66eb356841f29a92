"""The console tools' lines, in and out."""

import io
import os
import struct
from itertools import pairwise

import click
import pytest
import trio

from kafkalite.client import MSGPACK, Record
from kafkalite_cli.console_consumer.deserializers import Undecodable, deserializer
from kafkalite_cli.console_consumer.formatters import default_formatter
from kafkalite_cli.console_producer.lines import BadLine, LineParser
from kafkalite_cli.shared import entries, stdin, stdout

BOTH = "parse.key=true parse.headers=true"
RECORD = Record("t", 2, 5, 1700, None, b"v\xff", [("a", b"1"), ("b", None)], "CreateTime")


def properties(text):
    return entries.from_flag("--property", text.split())


@pytest.mark.parametrize(
    ("settings", "line", "parsed"),
    [
        ("", b"a\tb", ([], None, b"a\tb")),
        ("", b"", ([], None, b"")),
        ("parse.key=TRUE", b"k\tv\tw", ([], b"k", b"v\tw")),
        ("parse.key=true key.separator=\u2192", "\u2192v".encode(), ([], b"", b"v")),
        (BOTH, b"a:1,b:x:y\tk\tv", ([("a", b"1"), ("b", b"x:y")], b"k", b"v")),
        (f"{BOTH} null.marker=-", b"a:-\t-\t-", ([("a", None)], None, None)),
        (f"{BOTH} null.marker=-", b"-\tk\tv", ([], b"k", b"v")),
        (f"{BOTH} ignore.error=true", b"a\tv", ([("a", None)], None, b"v")),
        (
            "parse.headers=true headers.delimiter=; headers.separator=| headers.key.separator==",
            b"a=1|b=2;v",
            ([("a", b"1"), ("b", b"2")], None, b"v"),
        ),
    ],
)
def test_a_line_is_split(settings, line, parsed):
    assert LineParser(properties(settings)).parse(line) == parsed


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b"v", "no headers.delimiter"),
        (b"a\tk\tv", "no headers.key.separator"),
        (b"a:1\tv", "no key.separator"),
        (b"-:1\tk\tv", "name of a header"),
    ],
)
def test_a_line_that_lacks_a_part_is_refused(line, problem):
    with pytest.raises(BadLine, match=problem):
        LineParser(properties(f"{BOTH} null.marker=-")).parse(line)


@pytest.mark.parametrize("settings", ["headers.separator=:", "null.marker=,", "key.separator="])
def test_separators_must_be_told_apart(settings):
    with pytest.raises(click.ClickException, match="separator"):
        LineParser(properties(settings))


@pytest.mark.parametrize(("written", "meant"), [(r"\t", b"\t"), (", ", b", "), (r"\u0020", b" ")])
def test_a_separator_keeps_its_blanks_in_a_file(tmp_path, written, meant):
    (tmp_path / "file").write_text(f"parse.key = true \r\nkey.separator = {written}\r\n")
    parser = LineParser(entries.from_layout_file(tmp_path / "file"))
    assert parser.parse(b"k" + meant + b"v") == ([], b"k", b"v")


def test_a_bare_tab_in_a_file_is_not_taken_for_no_separator(tmp_path):
    (tmp_path / "file").write_text("print.key=true\nkey.separator=\t\n")
    with pytest.raises(click.ClickException, match=r"line 2: key.separator .* \\t for a tab"):
        entries.from_layout_file(tmp_path / "file")


@pytest.mark.parametrize("chunk_bytes", [1, 2, 3, 1000])
async def test_line_endings_are_found_however_the_input_arrives(monkeypatch, chunk_bytes):
    monkeypatch.setattr(stdin, "_CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"ab\r\n\nc\rd\r\r\n\xfflast")))
    lines = [line async for chunk in stdin.read_lines() for line in chunk]
    assert lines == [b"ab", b"", b"c", b"d", b"", b"\xfflast"]


async def test_a_line_that_ends_in_cr_does_not_wait_for_the_next_byte(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as source:
        monkeypatch.setattr("sys.stdin", source)
        chunks = stdin.read_lines()
        os.write(writing, b"a\rb\r")
        assert await anext(chunks) == [b"a", b"b"]
        os.write(writing, b"\nc\r")
        os.close(writing)
        assert [chunk async for chunk in chunks] == [[b"c"]]


async def test_a_pause_in_non_blocking_input_is_not_its_end(monkeypatch):
    class Pipe(io.FileIO):
        def read(self, size):
            if (data := super().read(size)) is None:
                os.write(writing, b"late\n")
                os.close(writing)
            return data

    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with io.TextIOWrapper(Pipe(reading)) as source:
        monkeypatch.setattr("sys.stdin", source)
        assert [chunk async for chunk in stdin.read_lines()] == [[b"late"]]


async def test_a_full_non_blocking_output_is_waited_for(monkeypatch):
    class Pipe(io.FileIO):
        def write(self, data):
            counts.append(super().write(data))
            return counts[-1]

    counts, data = [], os.urandom(1_000_000)
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with io.TextIOWrapper(Pipe(writing, "w")) as target, open(reading, "rb") as reader:
        monkeypatch.setattr("sys.stdout", target)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(stdout.write, data)
            while None not in counts:
                await trio.sleep(0.01)
            assert await trio.to_thread.run_sync(reader.read, len(data)) == data
    assert (None, None) not in pairwise(counts)


@pytest.mark.parametrize(
    ("settings", "printed"),
    [
        ("", b"v\xff\n"),
        (
            "print.key=true print.headers=true print.offset=true print.partition=true "
            "print.timestamp=true",
            b"CreateTime:1700\tPartition:2\tOffset:5\ta:1,b:null\tnull\tv\xff\n",
        ),
        ("print.key=true key.separator=- line.separator=; null.literal=?", b"?-v\xff;"),
        ("print.headers=true headers.separator=| print.value=false", b"a:1|b:null\n"),
        ("print.key=true key.deserializer=LongDeserializer", b"null\tv\xff\n"),
        ("value.deserializer=BytesDeserializer", b"v\\xFF\n"),
        ("print.value=false", b""),
    ],
)
def test_a_record_is_printed(settings, printed):
    assert default_formatter(properties(settings))([RECORD] * 2) == printed * 2


@pytest.mark.parametrize(
    ("name", "layout", "number", "printed"),
    [
        ("Short", ">h", -2, "-2"),
        ("Integer", ">i", 70_000, "70000"),
        ("Long", ">q", 2**40, "1099511627776"),
        ("Double", ">d", 1234.5, "1234.5"),
        ("Double", ">d", 1e7, "1.0E7"),
        ("Double", ">d", -0.000125, "-1.25E-4"),
        ("Double", ">d", float("-inf"), "-Infinity"),
        ("Float", ">f", 0.1, "0.1"),
        ("Float", ">f", 3.4028235e38, "3.4028235E38"),
        ("Float", ">f", float("nan"), "NaN"),
    ],
)
def test_numbers_are_printed_as_java_prints_them(name, layout, number, printed):
    deserialize = deserializer(f"org.apache.kafka.common.serialization.{name}Deserializer")
    assert deserialize(struct.pack(layout, number)).decode() == printed


def test_msgpack_is_printed_as_one_line_of_json():
    deserialize = deserializer("MsgpackDeserializer")
    data = MSGPACK.encode({"çay": [1, "a\nb", b"\xff"]})
    assert deserialize(data).decode() == r'{"çay": [1, "a\nb", "0xff"]}'
    with pytest.raises(Undecodable, match="not valid MessagePack: it ends in the middle"):
        deserialize(data[:-1])
