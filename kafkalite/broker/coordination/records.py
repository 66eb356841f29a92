"""In both coordinators' topics, each key and each value starts with an int16 version."""

from collections.abc import Sequence
from typing import TypeVar

from kafkalite.protocol.codec import Codec
from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.records import Header

Value = TypeVar("Value")
Encoded = tuple[bytes, bytes | None, Sequence[Header]]  # a record's key, value and headers

NO_TIME = -1


class NewerRecord(MalformedMessage):
    """A known kind of record, with a value that some later release wrote."""


def version_of(data: bytes) -> int:
    return int.from_bytes(data[:2], signed=True)


def decode_value(codec: "Codec[Value]", data: bytes) -> Value:
    version, newest = version_of(data), codec.versions[-1]
    if version > newest:
        raise NewerRecord(f"A record is in format {version}, and this release reads up to {newest}")
    return codec.decode_versioned(data)
