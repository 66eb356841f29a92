"""How keys and values become bytes and back. None is Kafka's null, and passes by unchanged."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kafkalite.client._options import require_type

T = TypeVar("T")


@dataclass(frozen=True)
class Serializer(Generic[T]):
    encode: Callable[[T], bytes]
    decode: Callable[[bytes], T]


def require_serializers(key: object, value: object) -> None:
    require_type(Serializer, or_none=True, key_serializer=key, value_serializer=value)


def _encode_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def _encode_bytes(value: bytes) -> bytes:
    return memoryview(value).tobytes()  # bytes(5) would be five zeros


BYTES: Serializer[bytes] = Serializer(_encode_bytes, bytes)
TEXT: Serializer[str] = Serializer(str.encode, bytes.decode)
JSON: Serializer[Any] = Serializer(_encode_json, json.loads)
