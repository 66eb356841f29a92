"""A damaged key or value is refused with a ValueError, or read as a row of the right types."""

import functools
import random

from kafkalite.registry import MemoryRegistry
from kafkalite.sql._formats import Format, row_codec
from kafkalite.sql._types import StructType
from tests.fuzz.choices import Choices
from tests.fuzz.sql_values import any_value, has_type
from tests.support.sql_expressions import columns

_SIMPLE = "a BOOLEAN, b INT, c DOUBLE, d STRING, e BYTES, f DECIMAL(4, 2), g TIME, h TIMESTAMP"
_NESTED = f"{_SIMPLE}, i ARRAY<BIGINT>, j MAP<STRING, DOUBLE>, k STRUCT<x DATE>"
_SCHEMAS = {
    "KAFKA": "a BIGINT",
    "DELIMITED": _SIMPLE,
    **dict.fromkeys(("JSON", "JSON_SR", "AVRO", "PROTOBUF", "PROTOBUF_NOSR"), _NESTED),
}


@functools.cache
def _codec(name):
    return row_codec(Format(name), columns(_SCHEMAS[name]), "t", MemoryRegistry())


def check(data):
    choices = Choices(data)
    name = choices.pick(list(_SCHEMAS))
    fields = columns(_SCHEMAS[name])
    values = Choices(random.Random(choices.take(4)).randbytes(200))
    row = tuple(any_value(values, type) for _, type in fields)
    try:
        written = _codec(name).encode(row)
    except ValueError:
        assert name.startswith("PROTOBUF"), row  # It has no NULL item, and fewer dates.
        return
    if written is None:
        return
    if name in ("KAFKA", "JSON", "JSON_SR", "AVRO"):
        assert repr(_codec(name).decode(written)) == repr(row)
    else:
        _codec(name).decode(written)
    try:
        read = _codec(name).decode(bytes(choices.damage(written)))
    except ValueError:
        return
    assert has_type(read and dict(zip(dict(fields), read, strict=True)), StructType(fields)), read
