"""The form of rows and states in a query's own topics: msgpack, with two extension types.

Equal values of one SQL type give equal bytes, maps aside, so this serves for keys too.
"""

import threading
from decimal import Decimal
from typing import Any

import msgpack
import msgspec

_DECIMAL, _LARGE_INTEGER = 1, 2


def _extension(value: object) -> msgpack.ExtType:
    if isinstance(value, Decimal | int):
        code = _DECIMAL if isinstance(value, Decimal) else _LARGE_INTEGER
        return msgpack.ExtType(code, str(value).encode())
    raise TypeError(f"a {type(value).__name__} cannot be stored")


def _from_extension(code: int, data: memoryview) -> Decimal | int:
    text = str(data, "ascii")
    return Decimal(text) if code == _DECIMAL else int(text)


class _PerThread(threading.local):
    def __init__(self) -> None:
        # Not msgspec, which would write a decimal as a plain string.
        self.pack = msgpack.Packer(default=_extension).pack


_thread = _PerThread()


def pack(value: Any) -> bytes:
    return _thread.pack(value)


unpack = msgspec.msgpack.Decoder(ext_hook=_from_extension).decode
unpack_row = msgspec.msgpack.Decoder(tuple[Any, ...], ext_hook=_from_extension).decode
