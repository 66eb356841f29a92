import msgpack
import pytest

from kafkalite.records import formats


def show(data, choice="auto", limit=16 * 1024):
    return formats.show(data, choice, size=len(data or b""), limit=limit)


@pytest.mark.parametrize(
    ("data", "format", "text"),
    [
        (None, "null", ""),
        (b"", "text", ""),
        (b"7", "text", "7"),
        ("naïve\n".encode(), "text", "naïve\n"),
        (b"{not json", "text", "{not json"),
        (b"[12345678901234567890123.10]", "json", "[\n  12345678901234567890123.10\n]"),
        (rb'["\u00e9\u0022\\u0041\u202e"]', "json", '[\n  "é\\u0022\\\\u0041\\u202e"\n]'),
        (msgpack.packb({1: b"\xff"}), "msgpack", '{\n  "1": "0xff"\n}'),
        (msgpack.packb([float("nan")]), "msgpack", "[NaN]"),
        ((1001).to_bytes(8), "integer", "1001"),
        ((-2).to_bytes(4, signed=True), "integer", "-2"),
        (b"\x00", "binary", "00".ljust(49) + "."),
        (b"\xffA", "binary", "ff 41".ljust(49) + ".A"),
        ("a\u202eb\u200b\xa0\u3164\r".encode(), "text", r"a\u202eb\u200b\u00a0\u3164\u000d"),
        ("\U000e0041😀".encode(), "text", "\\udb40\\udc41😀"),
    ],
)
def test_a_format_is_recognised(data, format, text):
    assert (show(data).format, show(data).text) == (format, text)


@pytest.mark.parametrize(
    ("data", "choice", "format", "text"),
    [
        (b"12345678", "integer", "integer", "3544952156018063160"),
        (b'{"a":1}', "text", "text", '{"a":1}'),
        (b"\xff\x1b", "text", "text", r"\xff\u001b"),
        (b"\x07", "msgpack", "msgpack", "7"),
        (b"abc", "integer", "binary", "61 62 63".ljust(49) + "abc"),
    ],
)
def test_a_chosen_format_is_used_if_it_fits(data, choice, format, text):
    assert (show(data, choice).format, show(data, choice).text) == (format, text)


@pytest.mark.parametrize(("data", "format"), [(b"[", "text"), (b"\x91", "binary")])
def test_deep_nesting_falls_back(data, format):
    shown = show(data * 60_000)
    assert (shown.format, shown.is_cut) == (format, True)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\x91" * 1100 + b"\x01", id="deep and whole"),
        pytest.param(b"\xdd\xff\xff\xff\xff\x01", id="claims four billion items"),
        pytest.param(b"\xdc\xea\x60" * 20_000, id="each array claims 60,000"),
    ],
)
def test_msgpack_that_is_too_deep_or_large_is_shown_as_hex(data):
    assert show(data).format == "binary"


@pytest.mark.parametrize(
    "data",
    [b"\x91" * 300 + msgpack.packb([1] * 20_000), b"[" * 300 + b"1," * 20_000 + b"1" + b"]" * 300],
    ids=["msgpack", "json"],
)
def test_what_is_both_deep_and_wide_is_not_indented(data):
    text = show(data, limit=10**9).text
    assert text.startswith("[[[")
    assert len(text) < 4 * len(data)
