import pytest

from kafkalite.dashboard.payloads import parse
from kafkalite.web.errors import HttpError


def test_typed_values_become_bytes():
    assert parse("value", '{"a": 1}', "json") == b'{"a":1}'
    assert parse("value", '{"a": 1}', "msgpack") == b"\x81\xa1a\x01"
    assert parse("value", "ff 00", "binary") == b"\xff\x00"
    assert parse("value", "-2", "integer") == b"\xff" * 7 + b"\xfe"
    assert parse("value", "ignored", "null") is None
    for format in "json", "msgpack", "binary", "integer":
        with pytest.raises(HttpError, match="The value must be written as"):
            parse("value", "{", format)
