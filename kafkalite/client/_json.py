"""The `JSON` serializer's functions, which give the `json` module's results, but sooner."""

import json
import math
from collections import deque
from typing import Any, Final

import msgspec

_MAX_PLAIN_DEPTH: Final = 32  # which also ends the walk through a value that holds itself

_encode_plain: Final = msgspec.json.Encoder().encode
_decode_strict: Final = msgspec.json.Decoder().decode
_as_text: Final = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":")
).encode


def encode_json(value: object) -> bytes:
    return _encode_plain(value) if _is_plain(value, 0) else _as_text(value).encode()


def decode_json(data: Any) -> Any:
    try:
        return _decode_strict(data)
    except ValueError:  # Other programs write NaN, a byte order mark, and half a surrogate pair.
        return json.loads(data)


def require_finite(value: object, name: object = "the value") -> None:
    """msgspec and pydantic write NaN and infinity as null, which reads back as something else."""
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{name} is {value}, which JSON cannot hold")
    elif isinstance(value, dict):
        for key, item in value.items():
            require_finite(item, key)
    elif isinstance(value, (list, tuple, set, frozenset, deque)):
        for item in value:
            require_finite(item, name)


def _is_plain(value: object, depth: int) -> bool:
    """Whether msgspec writes the very bytes that `json` does, on which a key's partition depends.

    It writes NaN as null, spells exponents in another way, and takes types that `json` refuses.
    """
    kind = type(value)
    if kind is str or kind is int or kind is bool or value is None:
        return True
    if kind is float and isinstance(value, float):
        return 1e-4 <= abs(value) < 1e16 or value == 0.0
    if depth == _MAX_PLAIN_DEPTH:
        return False
    if kind is dict and isinstance(value, dict):
        for name, item in value.items():
            if type(name) is not str or not _is_plain(item, depth + 1):
                return False
        return True
    if kind is list and isinstance(value, list):
        for item in value:  # noqa: SIM110 - uncompiled, a generator would double the cost
            if not _is_plain(item, depth + 1):
                return False
        return True
    return False
