"""Kafka's deserializers and one for MessagePack, as functions from bytes to the text to print."""

import struct
from array import array
from collections.abc import Callable
from typing import Any

from kafkalite_cli.shared.entries import java_class
from kafkalite_cli.shared.output import java_double

Deserializer = Callable[[bytes], bytes]


class Undecodable(Exception):
    pass


def _fixed_size(name: str, layout: str, show: Callable[[Any], str] = str) -> Deserializer:
    packing = struct.Struct(layout)

    def deserialize(data: bytes) -> bytes:
        if len(data) != packing.size:
            raise Undecodable(f"{name}Deserializer needs {packing.size} bytes, not {len(data)}")
        return show(packing.unpack(data)[0]).encode()

    return deserialize


def _show_float(number: float) -> str:
    """The fewest digits that still mean the same 32-bit number."""
    for digits in range(2, 10):
        rounded = float(f"{number:.{digits}g}")
        if array("f", [rounded])[0] == number:
            return java_double(rounded)
    return java_double(number)


def _escape_bytes(data: bytes) -> bytes:
    return b"".join(b"%c" % b if 32 <= b < 127 and b != 92 else b"\\x%02X" % b for b in data)


def _show_msgpack(data: bytes) -> bytes:
    from kafkalite.protocol.msgpack_values import decode, to_json

    try:
        return to_json(decode(data)).encode()
    except ValueError as error:
        raise Undecodable(f"it is {error}") from None


deserializer = java_class(
    {
        "StringDeserializer": bytes,
        "ByteArrayDeserializer": bytes,
        "UUIDDeserializer": bytes,  # A UUID travels as its text.
        "BytesDeserializer": _escape_bytes,
        "ShortDeserializer": _fixed_size("Short", ">h"),
        "IntegerDeserializer": _fixed_size("Integer", ">i"),
        "LongDeserializer": _fixed_size("Long", ">q"),
        "FloatDeserializer": _fixed_size("Float", ">f", _show_float),
        "DoubleDeserializer": _fixed_size("Double", ">d", java_double),
        "MsgpackDeserializer": _show_msgpack,
    }
)
