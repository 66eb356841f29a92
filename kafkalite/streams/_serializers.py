"""Which serializer is used where, and the few that streams add to the client's."""

import re
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, overload

import msgspec

from kafkalite.client import BYTES, JSON, MSGPACK, TEXT, ContextSerializer, Serializer
from kafkalite.streams._columns import ColumnSerializer, convert_all, for_each
from kafkalite.streams._exact import exact
from kafkalite.streams._windows import Duration, Windowed, milliseconds

T = TypeVar("T")

AnySerializer: TypeAlias = Serializer[T] | ContextSerializer[T]
Known: TypeAlias = AnySerializer[Any] | None  # None once a step has made a new key or value

_NAMES: dict[Known, str] = {TEXT: "TEXT", BYTES: "BYTES", JSON: "JSON", MSGPACK: "MSGPACK"}
_INT64 = struct.Struct(">q")
_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")  # how such a float begins in MessagePack

_encode_json = msgspec.json.Encoder().encode


def require_serializers(**given: object) -> None:
    for name, serializer in given.items():
        if not isinstance(serializer, Serializer | ContextSerializer | None):
            raise TypeError(f"{name} must be a Serializer, not {serializer!r}")


def _encode_text_key(key: object) -> bytes:
    if not isinstance(key, str):
        raise TypeError(
            f"the key {key!r:.100} is not text, as the keys that it is to meet are; "
            "convert it, or give their topic another key serializer"
        )
    return key.encode()


_TEXT_KEY: Serializer[Any] = ColumnSerializer(
    _encode_text_key, bytes.decode, for_each(str.encode), for_each(bytes.decode)
)


def internal_key(known: Known) -> Serializer[Any]:
    """For stores and repartition topics, which must not wait for a registry."""
    if known == TEXT:
        return _TEXT_KEY
    return known if isinstance(known, Serializer) else exact(for_keys=True)


def internal_value(known: Known) -> Serializer[Any]:
    """The client's own formats give way, so that an added `map_values` changes nothing stored."""
    return known if isinstance(known, Serializer) and known not in _NAMES else exact()


def key_format(known: Known) -> str:
    return _NAMES.get(known, "custom") if isinstance(known, Serializer) else "built-in"


def value_format(known: Known) -> str:
    return "built-in" if known in _NAMES else key_format(known)


def optional(convert: Callable[[Any], Any], item: Any) -> Any:
    return None if item is None else convert(item)


def _encode_any_value(value: object) -> bytes:
    data = _encode_json(value)
    if b"null" in data:  # It may stand for NaN, which JSON refuses.
        JSON.encode(msgspec.to_builtins(value, str_keys=True))
    return data


def _encode_any_values(values: list[Any]) -> list[Any]:
    encoded = list(map(_encode_json, values))
    if b"".join(encoded).find(b"null") >= 0 and (
        b"null" in encoded or _NOT_FINITE.search(msgspec.msgpack.encode(values))
    ):
        return convert_all(_encode_any_value, values)
    return encoded


def _encode_any_key(key: object) -> bytes:
    if isinstance(key, str):
        return key.encode()
    if isinstance(key, bytes):
        return key
    return JSON.encode(msgspec.to_builtins(key._asdict() if isinstance(key, Windowed) else key))


def _decode_any_key(data: bytes) -> Any:
    if data.startswith(b'{"key":'):
        with suppress(TypeError, ValueError):
            return Windowed(**JSON.decode(data))
    return data.decode(errors="replace")


# What a sink writes if no serializer is known.
ANY_KEY: Serializer[Any] = ColumnSerializer(
    _encode_any_key, _decode_any_key, for_each(str.encode), for_each(_decode_any_key)
)
ANY_VALUE: Serializer[Any] = ColumnSerializer(
    _encode_any_value, JSON.decode, _encode_any_values, for_each(JSON.decode)
)


def change_serializer(known: Known) -> Serializer[Any]:
    """For a row's new and old value, which a regrouped table sends together."""
    inner = internal_value(known)
    return Serializer(
        lambda change: msgspec.msgpack.encode(convert_all(inner.encode, change)),
        lambda data: convert_all(inner.decode, msgspec.msgpack.decode(data)),
    )


def tagged_serializer(known: Known) -> Serializer[Any]:
    """For `[tag, value]`, where the tag is made of numbers."""
    inner = internal_value(known)

    def decode(data: bytes) -> list[Any]:
        tag, value = msgspec.msgpack.decode(data)
        return [tag, optional(inner.decode, value)]

    return Serializer(
        lambda pair: msgspec.msgpack.encode([pair[0], optional(inner.encode, pair[1])]), decode
    )


@overload
def windowed_serializer(
    inner: Serializer[T], size: Duration | None = None
) -> Serializer[Windowed[T]]: ...
@overload
def windowed_serializer(
    inner: ContextSerializer[T], size: Duration | None = None
) -> ContextSerializer[Windowed[T]]: ...
def windowed_serializer(inner: Any, size: Duration | None = None) -> Any:
    """Windowed keys as Java writes them. Give the windows' `size`, or none for sessions."""
    size_ms = None if size is None else milliseconds("size", size)
    length = 16 if size_ms is None else 8

    def encode(key: Windowed[Any], *context: Any) -> bytes:
        data: bytes = b"" if key.key is None else inner.encode(key.key, *context)
        return data + (_INT64.pack(key.end) if size_ms is None else b"") + _INT64.pack(key.start)

    def decode(data: bytes, *context: Any) -> Windowed[Any]:
        if len(data) < length:
            raise ValueError(f"a key of {len(data)} bytes is too short to end in a window")
        (start,) = _INT64.unpack(data[-8:])
        end = _INT64.unpack(data[-16:-8])[0] if size_ms is None else start + size_ms
        return Windowed(inner.decode(data[:-length], *context), start, end)

    return (Serializer if isinstance(inner, Serializer) else ContextSerializer)(encode, decode)
