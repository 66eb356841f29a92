import dataclasses
import datetime
import json
import math

import msgspec
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kafkalite.client import JSON, typed_json


@dataclasses.dataclass
class Plain:
    price: float
    day: datetime.date


class Struct(msgspec.Struct):
    price: float
    day: datetime.date


class Model(pydantic.BaseModel):
    price: float
    date: datetime.date = pydantic.Field(alias="day")


@pytest.mark.parametrize("kind", [Plain, Struct, Model])
def test_typed_json_makes_and_checks_the_type(kind):
    serializer, data = typed_json(kind), b'{"price":1.5,"day":"2024-02-29"}'
    value = kind(price=1.5, day=datetime.date(2024, 2, 29))
    assert serializer.encode(value) == data
    assert serializer.decode(data) == value
    with pytest.raises(ValueError, match="price"):
        serializer.decode(b'{"price":"dear","day":"2024-02-29"}')


@pytest.mark.parametrize("kind", [Plain, Struct, Model])
def test_typed_json_does_not_write_nan_as_a_null_that_cannot_be_read(kind):
    with pytest.raises(ValueError, match="price is nan"):
        typed_json(kind).encode(kind(price=math.nan, day=datetime.date.min))


def test_typed_json_does_not_write_infinity_as_a_null_that_can():
    serializer = typed_json(dict[str, list[float | None]])
    assert serializer.encode({"null": [None, 1.5]}) == b'{"null":[null,1.5]}'
    with pytest.raises(ValueError, match="limits is inf"):
        serializer.encode({"limits": [None, math.inf]})


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters())
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@given(VALUES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_json_reads_what_the_standard_library_does(value, encoding):
    data = json.dumps(value).encode(encoding)
    assert repr(JSON.decode(data)) == repr(json.loads(data))


def written(encode, value):
    try:
        return encode(value)
    except (TypeError, ValueError) as error:
        return type(error)


def holds_itself():
    value = []
    value += value, value
    return value


def assert_written_as_by_the_standard_library(value):
    dump = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
    assert written(JSON.encode, value) == written(lambda each: dump(each).encode(), value)


@given(VALUES | st.lists(st.floats(-1e17, 1e17)))
def test_json_writes_what_the_standard_library_does(value):
    assert_written_as_by_the_standard_library(value)


@pytest.mark.parametrize(
    "value",
    [
        *([each] for each in (math.nan, -math.inf, -0.0, 1e-4, 9e-5, 1e15, 1e16 - 2, 1e16, 2**99)),
        *({"a": each} for each in (b"x", {1}, datetime.date.min, (1, 2), Plain(1.0, None))),
        {1: 1, None: 2, 1e20: 3, False: 4},
        ["".join(map(chr, range(300))) + "\u2028\U0001f600"],
        ["\ud800"],
        holds_itself(),
    ],
)
def test_json_treats_odd_values_as_the_standard_library_does(value):
    assert_written_as_by_the_standard_library(value)
