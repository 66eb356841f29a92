"""The serializer of state and repartition topics: MessagePack that gives each type back as it was.

A value must behave the same whether it comes from the cache or from disk, so a tuple may not come
back as a list. Unlike pickle, this runs no code that the data names.
"""

from collections import Counter, deque
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgpack
import msgspec

from kafkalite.client import Serializer
from kafkalite.streams._columns import ColumnSerializer, convert_all, for_each
from kafkalite.streams._windows import Windowed

# MessagePack never uses this byte. It spares a tuple, as most rows are, the cost of an extension.
_TUPLE = b"\xc1"
_CONTAINERS: frozenset[type] = frozenset({dict, list, tuple})


def _sorted(items: Any) -> list[Any]:
    return sorted(items, key=_pack)  # Equal sets must give equal bytes, in any process.


# An extension's code is its place here, so add only to the end.
_EXTENSIONS: list[tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = [
    (tuple, list, tuple),
    (set, _sorted, set),
    (frozenset, _sorted, frozenset),
    (int, hex, lambda digits: int(digits, 16)),  # beyond 64 bits
    (Decimal, str, Decimal),
    (datetime, datetime.isoformat, datetime.fromisoformat),
    (date, date.isoformat, date.fromisoformat),
    (time, time.isoformat, time.fromisoformat),
    (timedelta, lambda t: [t.days, t.seconds, t.microseconds], lambda parts: timedelta(*parts)),
    (UUID, str, UUID),
    (Windowed, list, lambda parts: Windowed(*parts)),
    (Counter, dict, Counter),
    (deque, lambda queue: [list(queue), queue.maxlen], lambda parts: deque(*parts)),
]
_CODES = {kind: code for code, (kind, _, _) in enumerate(_EXTENSIONS)}


def _to_extension(value: object) -> msgpack.ExtType:
    if (code := _CODES.get(type(value))) is None:
        name = type(value).__name__
        raise TypeError(
            f"a {name} cannot be stored or repartitioned without a serializer; give one, such as "
            f"typed_json({name}), to the step or to .serialized() before it"
        )
    return msgpack.ExtType(code, _pack(_EXTENSIONS[code][1](value)))


def _from_extension(code: int, data: Any) -> Any:
    return _EXTENSIONS[code][2](_decode(data))


def _packer(**options: Any) -> Callable[[Any], bytes]:
    options["buf_size"] = 256  # in place of 256 KiB
    return msgpack.Packer(default=_to_extension, strict_types=True, **options).pack


def _pack(value: object) -> bytes:
    return _packer(unicode_errors="surrogatepass")(value)


_unpack = msgspec.msgpack.Decoder(ext_hook=_from_extension).decode


def _decode(data: bytes) -> Any:
    if data[0] == 0xC1:
        return tuple(_decode(data[1:]))
    try:
        return _unpack(data)
    except (UnicodeDecodeError, msgspec.DecodeError):  # JSON can hold half a surrogate pair.
        return msgpack.unpackb(
            data, ext_hook=_from_extension, strict_map_key=False, unicode_errors="surrogatepass"
        )


def _in_order(key: Any) -> Any:
    """Equal dicts must give equal bytes, in whatever order they were filled."""
    if type(key) is dict:
        return {name: _in_order(key[name]) for name in _sorted(key)}
    if type(key) in (list, tuple) and not _CONTAINERS.isdisjoint(map(type, key)):
        return type(key)(map(_in_order, key))
    return key


def exact(*, for_keys: bool = False) -> Serializer[Any]:
    """A new one for each user, since threads cannot share its buffer."""
    pack, not_plain = _packer(), {type(None), *(_CONTAINERS if for_keys else [tuple])}

    def encode(value: Any) -> bytes:
        if for_keys and type(value) in _CONTAINERS:
            value = _in_order(value)
        try:
            return _TUPLE + pack(list(value)) if type(value) is tuple else pack(value)
        except UnicodeEncodeError:
            return _TUPLE + _pack(list(value)) if type(value) is tuple else _pack(value)

    def encode_all(items: list[Any]) -> list[Any]:
        if not_plain.isdisjoint(map(type, items)):
            return list(map(pack, items))
        return convert_all(encode, items)

    return ColumnSerializer(encode, _decode, encode_all, for_each(_unpack))
