"""How a message is declared: one dataclass for all its versions, with the fields in wire order.

    @message
    class Broker:
        node_id: int = int32()
        rack: str | None = string(None, since=1)

- `since` and `until` bound the versions that carry a field, inclusively. In other versions it is
  not written, and it reads as its default.
- `| None` makes a field nullable: in every version, or from `nullable_since` on.
- `tag` moves a field to the end of its struct, where it is sent only if it differs from its
  default. Only flexible versions have tags (KIP-482).

The declaring functions really return a `dataclasses.Field`. Like `dataclasses.field`, they claim to
return the value's type, so that a type checker sees an ordinary dataclass with defaults.
"""

import dataclasses
from dataclasses import dataclass
from functools import partial
from types import NoneType, UnionType
from typing import Any, Generic, TypedDict, TypeVar, Unpack, cast, dataclass_transform, get_args

from kafkalite.protocol.ids import NO_ID

T = TypeVar("T")

_LAST_VERSION = 2**15 - 1


@dataclass(frozen=True, slots=True)
class Primitive(Generic[T]):
    name: str
    format: str = ""  # for the struct module; empty if the size varies


BOOLEAN: Primitive[bool] = Primitive("boolean", "?")
INT8: Primitive[int] = Primitive("int8", "b")
INT16: Primitive[int] = Primitive("int16", "h")
UINT16: Primitive[int] = Primitive("uint16", "H")
INT32: Primitive[int] = Primitive("int32", "i")
INT64: Primitive[int] = Primitive("int64", "q")
FLOAT64: Primitive[float] = Primitive("float64", "d")
UUID: Primitive[bytes] = Primitive("uuid", "16s")
STRING: Primitive[str] = Primitive("string")
BYTES: Primitive[bytes] = Primitive("bytes")
RECORDS: Primitive[memoryview] = Primitive("records")


@dataclass(frozen=True, slots=True)
class Array:
    element: Primitive[Any] | type


# A class stands for a nested struct.
Kind = Primitive[Any] | Array | type


class Options(TypedDict, total=False):
    since: int
    until: int
    nullable_since: int
    tag: int


@dataclass(frozen=True, slots=True)
class Field:
    """A field as it is in one version of its message."""

    name: str
    kind: Kind
    default: Any
    present: bool
    nullable: bool
    tag: int | None


@dataclass_transform()
def message(cls: type[T]) -> type[T]:
    return dataclass(slots=True)(cls)


@dataclass_transform(frozen_default=True)
def frozen_message(cls: type[T]) -> type[T]:
    """For a struct that is a field's default, and so is shared by every message that omits it."""
    return dataclass(slots=True, frozen=True)(cls)


def fields_at(cls: type, version: int) -> list[Field]:
    fields = []
    for field in dataclasses.fields(cls):
        declared = field.metadata
        optional = isinstance(field.type, UnionType) and NoneType in get_args(field.type)
        fields.append(
            Field(
                field.name,
                declared["kind"],
                [] if field.default is dataclasses.MISSING else field.default,
                declared.get("since", 0) <= version <= declared.get("until", _LAST_VERSION),
                optional and version >= declared.get("nullable_since", 0),
                declared.get("tag"),
            )
        )
    return fields


def _declare(kind: Kind, default: T, options: Options) -> T:
    metadata = {"kind": kind, **options}
    if isinstance(default, list):
        return cast(T, dataclasses.field(default_factory=list, metadata=metadata))
    return dataclasses.field(default=default, metadata=metadata)


def boolean(default: bool = False, **options: Unpack[Options]) -> bool:
    return _declare(BOOLEAN, default, options)


def _integer(kind: Primitive[int], default: int = 0, **options: Unpack[Options]) -> int:
    return _declare(kind, default, options)


int8 = partial(_integer, INT8)
int16 = partial(_integer, INT16)
uint16 = partial(_integer, UINT16)
int32 = partial(_integer, INT32)
int64 = partial(_integer, INT64)


def float64(default: float = 0.0, **options: Unpack[Options]) -> float:
    return _declare(FLOAT64, default, options)


def uuid(**options: Unpack[Options]) -> bytes:
    return _declare(UUID, NO_ID, options)


def string(default: str | None = "", **options: Unpack[Options]) -> str:
    return cast(str, _declare(STRING, default, options))


def blob(default: bytes | None = b"", **options: Unpack[Options]) -> bytes:
    """Opaque bytes, copied out of the frame so that they may be kept."""
    return cast(bytes, _declare(BYTES, default, options))


def batches(**options: Unpack[Options]) -> bytes:
    """Record batches: read as a memoryview of the frame, and written from any `Part`.

    The default is empty, not null, because several clients fail on null.
    """
    return _declare(RECORDS, b"", options)


def array(
    element: Primitive[T] | type[T], *, null_by_default: bool = False, **options: Unpack[Options]
) -> list[T]:
    return cast(list[T], _declare(Array(element), None if null_by_default else [], options))


def nested(cls: type[T], **options: Unpack[Options]) -> T:
    """A single struct, which must be a `frozen_message`."""
    return _declare(cls, cls(), options)


def optional(cls: type[T], **options: Unpack[Options]) -> T | None:
    """A single struct, or by default none."""
    return _declare(cls, None, options)
