"""The format KAFKA: one value, as Kafka's own Java serializers write it."""

import struct

from kafkalite.sql._formats.format import Row, RowCodec
from kafkalite.sql._types import BYTES, STRING, SqlType

_LETTERS = {
    "INTEGER": "i",
    "BIGINT": "q",
    "DOUBLE": "d",
    "DATE": "i",
    "TIME": "i",
    "TIMESTAMP": "q",
}


def codec(type: SqlType) -> RowCodec:
    if type == BYTES:
        return RowCodec(lambda data: (bytes(data),), lambda row: row[0])
    if type == STRING:
        return RowCodec(
            lambda data: (data.decode("utf-8", "replace"),),
            lambda row: None if row[0] is None else row[0].encode(),
        )
    form = struct.Struct(f">{_LETTERS[type.name]}")

    def decode(data: bytes) -> Row:
        try:
            return form.unpack(data)
        except struct.error:
            message = (
                f"{type} takes {form.size} bytes in the format KAFKA, and this has {len(data)}"
            )
            raise ValueError(message) from None

    return RowCodec(decode, lambda row: None if row[0] is None else form.pack(*row))
