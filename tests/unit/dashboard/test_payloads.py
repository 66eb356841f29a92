import msgpack
import pytest

from kafkalite.dashboard.payloads import parse, show
from kafkalite.web.errors import HttpError


@pytest.mark.parametrize(
    ("data", "format", "text"),
    [
        (None, "null", ""),
        (b"", "text", ""),
        (b"7", "text", "7"),
        ("naïve\n".encode(), "text", "naïve\n"),
        (b"{not json", "text", "{not json"),
        (b"[12345678901234567890123.10]", "json", "[\n  12345678901234567890123.10\n]"),
        (msgpack.packb({1: b"\xff"}), "msgpack", '{\n  "1": "0xff"\n}'),
        (b"\x00", "binary", "00".ljust(49) + "."),
        (b"\xffA", "binary", "ff 41".ljust(49) + ".A"),
    ],
)
def test_a_format_is_recognised(data, format, text):
    assert (show(data).format, show(data).text) == (format, text)


@pytest.mark.parametrize(("data", "format"), [(b"[", "text"), (b"\x91", "binary")])
def test_deep_nesting_falls_back(data, format):
    shown = show(data * 60_000)
    assert (shown.format, shown.is_cut) == (format, True)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\x91" * 1000 + b"\x01", id="deep and whole"),
        pytest.param(b"\xdd\xff\xff\xff\xff\x01", id="claims four billion items"),
        pytest.param(b"\xdc\xea\x60" * 20_000, id="each array claims 60,000"),
    ],
)
def test_msgpack_that_is_too_deep_or_large_is_shown_as_hex(data):
    assert show(data).format == "binary"


def test_typed_values_become_bytes():
    assert parse('{"a": 1}', "json") == b'{"a":1}'
    assert parse('{"a": 1}', "msgpack") == b"\x81\xa1a\x01"
    assert parse("ff 00", "binary") == b"\xff\x00"
    assert parse("ignored", "null") is None
    for format in "json", "msgpack", "binary":
        with pytest.raises(HttpError, match="must be written as"):
            parse("{", format)
