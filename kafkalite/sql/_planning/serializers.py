"""How keys and values are written: in users' topics, and in a query's own.

None of these waits for the registry. One that must ask it raises the client's LookupNeeded.
"""

import functools
from collections.abc import Callable, Container
from datetime import timedelta
from typing import Any

from kafkalite.client import BYTES, ContextSerializer, LookupNeeded, Serializer
from kafkalite.sql._catalogue.sources import Fields, Source
from kafkalite.sql._formats import Format, RowCodec, Schemas, json, row_codec
from kafkalite.sql._types import STRING
from kafkalite.sql._values.packing import pack, unpack, unpack_row
from kafkalite.streams import ColumnSerializer, Windowed, windowed_serializer

AnySerializer = Serializer[Any] | ContextSerializer[Any]

PACKED: Serializer[Any] = Serializer(pack, unpack_row)
PACKED_VALUE: Serializer[Any] = Serializer(pack, unpack)
RAW: Serializer[Any] = ColumnSerializer(bytes, bytes, list, list)
"""For a key of text that is left as bytes, since most steps never look at it."""
_NO_KEY: Serializer[Any] = Serializer(lambda _: b"", lambda _: None)


def padded(width: int) -> Serializer[Any]:
    """For rows that an earlier version of the query, with fewer columns, may have stored."""

    def decode(data: bytes) -> tuple[Any, ...]:
        row = unpack_row(data)
        return row + (None,) * (width - len(row))

    return Serializer(pack, decode)


def can_stay_raw(source: Source) -> bool:
    """Any bytes at all are such a key, so nothing is lost by not reading them."""
    is_text = source.key_format.name == "KAFKA" and source.keys and source.keys[0][1] == STRING
    has_time = source.time and source.time.name in dict(source.keys)
    return not source.keys or bool(is_text and not has_time)


def text_of(raw: bytes | None) -> str | None:
    return None if raw is None else raw.decode(errors="replace")


def unraw(key: Any) -> Any:
    """The tuple for a raw key, which may be inside a window."""
    if isinstance(key, Windowed):
        return key._replace(key=unraw(key.key))
    return None if key is None else (text_of(key),)


def value_serializer(
    source: Source, schemas: Schemas | None, unread: Container[str] = ()
) -> Serializer[Any]:
    format, columns = source.value_format, source.stored_values
    if format.name == "JSON" and unread:
        return _serializer(json.codec(columns, format.wraps(columns), unread))
    return _rows(format, columns, source.topic, schemas)


def waiting(convert: Callable[[Any], Any], item: Any) -> Any:
    """Encode or decode where it does no harm to wait for the registry."""
    while True:
        try:
            return convert(item)
        except LookupNeeded as needed:
            needed.action()


def in_application(serializer: Serializer[Any], format: Format) -> AnySerializer:
    """Streams would use a plain one for its own topics too, and register their schemas."""
    if not format.infers:
        return serializer
    encode, decode = serializer.encode, serializer.decode
    return ContextSerializer(lambda row, _: encode(row), lambda data, _: decode(data))


def key_serializer(source: Source, schemas: Schemas | None) -> Serializer[Any]:
    """A windowed key is a tuple too: its columns, its start, and for a session its end."""
    if not source.keys:
        return _NO_KEY
    plain = plain_key_serializer(source, schemas)
    return _flat(plain, source.window.size_ms is None) if source.window else plain


def window_key_serializer(source: Source, inner: Serializer[Any]) -> Serializer[Any]:
    """For writing the keys of a windowed aggregation."""
    assert source.window
    size_ms = source.window.size_ms
    size = None if size_ms is None else timedelta(milliseconds=size_ms)
    windowed = windowed_serializer(inner, size)
    if inner is not RAW or size is None:
        return windowed
    return ColumnSerializer(
        windowed.encode,
        windowed.decode,
        lambda keys: [key + start.to_bytes(8) for key, start, _ in keys],
        lambda items: list(map(windowed.decode, items)),
    )


def flat_key(source: Source, key: Windowed[Any]) -> tuple[Any, ...]:
    assert source.window
    return (
        (*key.key, key.start, key.end) if source.window.size_ms is None else (*key.key, key.start)
    )


def _rows(format: Format, columns: Fields, topic: str, schemas: Schemas | None) -> Serializer[Any]:
    return _serializer(row_codec(format, columns, topic, schemas, blocks=False))


def _serializer(codec: RowCodec) -> Serializer[Any]:
    encode: Callable[[Any], Any] = codec.encode
    if codec.for_lists:
        return ColumnSerializer(encode, codec.decode, *codec.for_lists)
    return Serializer(encode, codec.decode)


def plain_key_serializer(source: Source, schemas: Schemas | None) -> Serializer[Any]:
    if source.key_format.infers:
        return _rows(source.key_format, source.keys, source.topic, schemas)
    # The name of a lone key is not written, so two sources may differ in it and still be joined.
    is_bare = not source.key_format.wraps(source.keys)
    return _shared(source.key_format, (("KEY", source.keys[0][1]),) if is_bare else source.keys)


@functools.lru_cache(maxsize=1024)
def _shared(format: Format, columns: Fields) -> Serializer[Any]:
    """Streams joins topics as they are only if their keys have the very same serializer."""
    return _rows(format, columns, "", None)


@functools.lru_cache(maxsize=1024)
def _flat(plain: Serializer[Any], is_session: bool) -> Serializer[Any]:
    bounds = 2 if is_session else 1
    # The size is only used to work out an end, which is not kept.
    windowed = windowed_serializer(BYTES, None if is_session else 1)

    def encode(key: tuple[Any, ...]) -> Any:
        data = plain.encode(key[:-bounds])
        return None if data is None else windowed.encode(Windowed(data, key[-bounds], key[-1]))

    def decode(data: bytes) -> tuple[Any, ...] | None:
        inner, *window = windowed.decode(data)
        key = plain.decode(inner)
        return None if key is None else (*key, *window[:bounds])

    return Serializer(encode, decode)
