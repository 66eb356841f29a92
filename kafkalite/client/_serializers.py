"""How keys and values become bytes and back. None is Kafka's null, and passes by unchanged."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import msgspec
import trio

from kafkalite.client._json import decode_json, encode_json, require_finite

T = TypeVar("T")

MAX_LOOKUPS = 100  # for one record, so that a serializer that is never satisfied is found out


@dataclass(frozen=True)
class Serializer(Generic[T]):
    encode: Callable[[T], bytes]
    decode: Callable[[bytes], T]


class SerializerContext(NamedTuple):
    """The record that a key or value belongs to. `encode` may add to `headers`."""

    topic: str
    is_key: bool
    headers: list[tuple[str, bytes | None]]


@dataclass(frozen=True)
class ContextSerializer(Generic[T]):
    """A serializer whose functions are also told the topic and the headers."""

    encode: Callable[[T, SerializerContext], bytes]
    decode: Callable[[bytes, SerializerContext], T]


AnySerializer: TypeAlias = Serializer[T] | ContextSerializer[T]


class LookupNeeded(Exception):
    """A serializer raises this to have `action` run, and is then called again.

    Serializers are plain functions because an `await` for each record would cost more than the rest
    of its handling, and nearly every record finds what it needs in a cache.
    """

    def __init__(self, action: Callable[[], object]) -> None:
        super().__init__(action)
        self.action = action


async def look_up(
    needed: LookupNeeded,
    run_async: Callable[[Callable[[], Any]], Awaitable[object]] = lambda action: action(),
) -> None:
    """`run_async` takes an async function to the application's loop, if this is another."""
    if inspect.iscoroutinefunction(needed.action):
        await run_async(needed.action)
        return
    result = await trio.to_thread.run_sync(lambda: [needed.action()], abandon_on_cancel=True)
    if inspect.iscoroutine(coroutine := result[0]):  # as from `lambda: fetch(schema_id)`
        await run_async(lambda: coroutine)


def endless_lookups() -> RuntimeError:
    return RuntimeError(
        f"a serializer raised LookupNeeded {MAX_LOOKUPS} times for one record; "
        "its action must store what it finds"
    )


def require_serializers(key: object, value: object) -> None:
    for name, given in ("key_serializer", key), ("value_serializer", value):
        if not isinstance(given, Serializer | ContextSerializer | None):
            raise TypeError(f"{name} must be a Serializer, not {given!r}")


def typed_json(kind: type[T]) -> Serializer[T]:
    """JSON that is checked and made into a dataclass, a msgspec struct or a pydantic model."""
    model: Any = kind
    if hasattr(kind, "model_validate_json"):
        return Serializer(_encode_model, model.model_validate_json)
    decode = msgspec.json.Decoder(kind).decode

    def encode(value: T) -> bytes:
        data = msgspec.json.encode(value)
        if b"null" in data:
            require_finite(msgspec.to_builtins(value))
        return data

    return Serializer(encode, decode)


def _encode_model(model: Any) -> bytes:
    text: str = model.model_dump_json(by_alias=True)  # Validation reads aliases.
    if "null" in text and model.model_config.get("ser_json_inf_nan", "null") == "null":
        require_finite(model.model_dump())
    return text.encode()


def _encode_bytes(value: bytes) -> bytes:
    return memoryview(value).tobytes()  # bytes(5) would be five zeros


BYTES: Serializer[bytes] = Serializer(_encode_bytes, bytes)
TEXT: Serializer[str] = Serializer(str.encode, bytes.decode)
JSON: Serializer[Any] = Serializer(encode_json, decode_json)
