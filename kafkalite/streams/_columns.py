"""Encodes and decodes whole columns. For the usual formats, no Python runs for each item."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from kafkalite.client import JSON, Serializer
from kafkalite.streams import _exact
from kafkalite.streams._serializers import ANY_KEY, ANY_VALUE, convert_all

_encode_json = msgspec.json.Encoder().encode
_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")  # how such a float begins in MessagePack

# Each gives what the function that it stands for does, or else raises, as it does for a null.
_SHORTCUTS: dict[Any, Callable[[Any], Any]] = {
    str.encode: str.encode,
    bytes.decode: bytes.decode,
    ANY_KEY.encode: str.encode,
    JSON.decode: msgspec.json.Decoder().decode,
    _exact.decode: _exact.decode_plain,
}


def has_null(column: list[Any]) -> bool:
    return type(None) in set(map(type, column))  # `None in` would call the items' `__eq__`.


def decode_all(serializer: Serializer[Any], items: list[Any]) -> list[Any]:
    return _convert(serializer.decode, items)


def encode_all(serializer: Serializer[Any], items: list[Any]) -> list[Any]:
    if serializer is ANY_VALUE and not has_null(items):
        encoded = list(map(_encode_json, items))
        if b"".join(encoded).find(b"null") < 0 or _are_finite(items):
            return encoded
    if isinstance(serializer, _exact.Exact) and (packed := serializer.pack_all(items)):
        return packed
    return _convert(serializer.encode, items)


def _are_finite(items: list[Any]) -> bool:
    """False if they might hold a NaN, which JSON would get as null."""
    with suppress(OverflowError):
        return not _NOT_FINITE.search(msgspec.msgpack.encode(items))
    return False


def _convert(convert: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    if shortcut := _SHORTCUTS.get(convert):
        try:
            return list(map(shortcut, items))
        except (TypeError, ValueError, msgspec.DecodeError):
            pass
    return convert_all(convert, items)
