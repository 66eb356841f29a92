"""Users' keys and values as MessagePack, for the client, the console consumer and the dashboard."""

import json
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import msgpack
import msgspec
from msgspec.msgpack import Ext

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LEFT_TO_MSGPACK = (bytes, bytearray, memoryview, datetime, Ext, msgspec.Raw)
# msgpack gives these errors no message, or one about its own functions.
_CAUSES: dict[type, str] = {
    msgpack.ExtraData: "more bytes follow the first value",
    msgpack.FormatError: "it has a byte that begins no value",
    msgpack.StackError: "it is nested too deeply",
    msgpack.OutOfData: "it ends in the middle of a value",
}

_unpack = partial(msgpack.unpackb, strict_map_key=False, timestamp=3, ext_hook=Ext)  # 3: datetime

# Making a packer or an unpacker costs more than a small value does. No two calls share one.
_idle_packers: list[msgpack.Packer] = []
_KEPT_PACKER_BYTES = 64 * 1024  # A packer keeps its buffer, so one that has grown is dropped.
_SMALL_BYTES = 1024  # too few for arrays to claim much memory


def encode(value: object) -> bytes:
    try:
        packer = _idle_packers.pop()
    except IndexError:
        packer = msgpack.Packer(default=_convert)
    data = packer.pack(value)
    if len(data) <= _KEPT_PACKER_BYTES:
        _idle_packers.append(packer)
    return data


def _convert(value: object) -> object:
    """Turns a type that msgpack does not know, such as a dataclass or a UUID, into one it does."""
    match value:
        case datetime(tzinfo=None):
            return msgspec.to_builtins(value)
        case datetime():
            microseconds = (value - _EPOCH) // timedelta(microseconds=1)
            return msgpack.Timestamp.from_unix_nano(microseconds * 1000)
        case Ext():
            return msgpack.ExtType._make((value.code, bytes(value.data)))  # allows codes below 0
        case msgspec.Raw():
            return _unpack(value, timestamp=0, ext_hook=lambda *ext: msgpack.ExtType._make(ext))
    return msgspec.to_builtins(value, builtin_types=_LEFT_TO_MSGPACK)


def decode(data: bytes) -> Any:
    """Raises a ValueError that names the cause."""
    if len(data) <= _SMALL_BYTES:
        try:
            return msgpack.unpackb(data, strict_map_key=False, timestamp=3, ext_hook=Ext)
        except (ValueError, TypeError, OverflowError):
            pass  # What follows finds the cause.
    try:
        # Arrays are allocated at the sizes that they claim, so first see that the data is there.
        unpacker = msgpack.Unpacker(max_buffer_size=len(data))
        unpacker.feed(data)
        unpacker.skip()
        try:
            return _unpack(data)
        except TypeError:  # A key is an array. Looking for those in every map would be slow.
            return _unpack(data, object_pairs_hook=lambda pairs: {_key(k): v for k, v in pairs})
    except (ValueError, TypeError, OverflowError, RecursionError, msgpack.OutOfData) as error:
        raise ValueError(f"not valid MessagePack: {_CAUSES.get(type(error), error)}") from None


def _key(value: object) -> object:
    return tuple(map(_key, value)) if isinstance(value, list) else value


def to_json(value: object, *, indent: int | None = None) -> str:
    """A decoded value, for a person to read. What JSON lacks becomes text: bytes as "0x00ff"."""
    try:
        return json.dumps(_printable(value), indent=indent, ensure_ascii=False)
    except RecursionError:
        raise ValueError("nested too deeply to show") from None


def _printable(value: object) -> object:
    match value:
        case dict():
            return {str(_printable(key)): _printable(each) for key, each in value.items()}
        case list() | tuple():
            return [_printable(each) for each in value]
        case bytes():
            return f"0x{value.hex()}"
        case Ext():
            return f"ext {value.code}: 0x{bytes(value.data).hex()}"
        case str() | int() | float() | None:
            return value
    return str(value)
