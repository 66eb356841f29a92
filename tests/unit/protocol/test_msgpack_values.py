"""msgspec is the oracle, since the previous release's `MSGPACK` was `msgspec.msgpack`."""

import enum
import tracemalloc
from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import msgspec
import pytest
from msgspec.msgpack import Ext

from kafkalite.protocol.msgpack_values import decode, encode, to_json


@dataclass
class Box:
    content: object


class Tagged(msgspec.Struct, tag=True, rename="camel"):
    first_field: object


class Row(msgspec.Struct, array_like=True):
    cell: object


VALUES = [
    *(None, True, -(2**63), 2**64 - 1, 0.1, float("inf"), "çay" * 20),
    *(b"\xff", bytearray(b"a"), memoryview(b"a")),
    *((1, 2), {1}, frozenset("a"), namedtuple("Pair", "a b")(1, 2), OrderedDict(a=1)),
    {1: 2, None: 3, b"k": 4, 0.5: 5},
    {(1, (2, 3)): [4, [5]], UUID(int=1): 6},
    datetime(2025, 1, 31, 9, 30, 0, 123456),
    datetime(2025, 1, 31, 9, 30, tzinfo=timezone(timedelta(hours=3))),
    datetime(1969, 12, 31, 23, 59, 58, 500001, UTC),
    datetime(9999, 1, 1, 0, 0, 0, 1, UTC),
    *(date(2025, 1, 31), time(9, 30), timedelta(days=1, seconds=2), UUID(int=7), Decimal("1.10")),
    *(kind("Colour", ["red"]).red for kind in (enum.Enum, enum.IntEnum, enum.StrEnum, enum.Flag)),
    *(Ext(5, b"ab"), Ext(-5, bytearray(b"abc")), msgspec.Raw(b"\x92\x01\xd4\xfb\x00")),
]


@pytest.mark.parametrize("wrap", [lambda value: value, Box, Tagged, Row])
def test_values_are_written_and_read_as_msgspec_does(wrap):
    for value in map(wrap, VALUES):
        data = msgspec.msgpack.encode(value)
        assert encode(value) == data, value
        assert decode(data) == msgspec.msgpack.decode(data), value


@pytest.mark.parametrize(
    ("value", "error", "cause"),
    [([1j], TypeError, "type complex"), (2**64, OverflowError, "out of range")],
)
def test_a_value_that_does_not_fit_is_refused(value, error, cause):
    with pytest.raises(error, match=cause):
        encode(value)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "ends in the middle"),
        (b"\x92\x01", "ends in the middle"),
        (b"\x01\x02", "more bytes follow"),
        (b"\xc1", "begins no value"),
        (b"\xa1\xff", "utf-8"),
        (b"\x81\x80\x01", "unhashable"),
        (b"\xd4\xff\x00", "timestamp"),
        pytest.param(b"\x91" * 2000 + b"\x00", "nested too deeply", id="deep"),
    ],
)
def test_bad_data_is_refused_with_the_cause(data, cause):
    with pytest.raises(ValueError, match=f"not valid MessagePack: .*{cause}"):
        decode(data)


def test_arrays_that_claim_more_than_the_data_holds_get_no_memory():
    data = (b"\xdd" + (100_000).to_bytes(4)) * 100 + bytes(100_000)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="ends in the middle"):
            decode(data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 5 * len(data)


def test_what_json_lacks_is_shown_as_text():
    value = {1: b"\xff", "ç": [Ext(5, b"a"), datetime(2025, 1, 31, tzinfo=UTC), None]}
    assert to_json(decode(encode(value))) == (
        '{"1": "0xff", "ç": ["ext 5: 0x61", "2025-01-31 00:00:00+00:00", null]}'
    )
    with pytest.raises(ValueError, match="nested too deeply"):
        to_json(decode(b"\x91" * 1000 + b"\x00"))
