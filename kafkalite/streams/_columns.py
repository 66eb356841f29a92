"""Encodes and decodes whole columns. For the usual formats, no Python runs for each item."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import msgspec

from kafkalite.client import JSON, TEXT, Serializer

T = TypeVar("T")

Conversion: TypeAlias = Callable[[list[Any]], list[Any]]


@dataclass(frozen=True)
class ColumnSerializer(Serializer[T]):
    """Also converts a list at once. If that raises, as it may for a null, each item goes alone."""

    encode_all: Conversion
    decode_all: Conversion


def for_each(convert: Callable[[Any], Any]) -> Conversion:
    return lambda items: list(map(convert, items))


_DECODERS: dict[Serializer[Any], Conversion] = {
    TEXT: for_each(bytes.decode),
    JSON: for_each(msgspec.json.Decoder().decode),  # It is stricter than JSON's own.
}
_ENCODERS: dict[Serializer[Any], Conversion] = {TEXT: for_each(str.encode)}


def encode_all(serializer: Serializer[Any], items: list[Any]) -> list[Any]:
    whole = getattr(serializer, "encode_all", None) or _ENCODERS.get(serializer)
    return _convert(whole, serializer.encode, items)


def decode_all(serializer: Serializer[Any], items: list[Any]) -> list[Any]:
    whole = getattr(serializer, "decode_all", None) or _DECODERS.get(serializer)
    return _convert(whole, serializer.decode, items)


def _convert(whole: Conversion | None, one: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    if whole is not None:
        with suppress(Exception):
            return whole(items)
    return convert_all(one, items)


def convert_all(convert: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    """Leaves nulls alone."""
    return [None if item is None else convert(item) for item in items]


def unshared(value: Any) -> Any:
    """A copy of its dicts, lists and sets, for a function that may change or keep them."""
    if type(value) is dict:
        return {name: unshared(item) for name, item in value.items()}
    if type(value) is list:
        return list(map(unshared, value))
    return set(value) if type(value) is set else value


def all_unshared(column: list[Any]) -> list[Any]:
    is_fixed = {dict, list, set}.isdisjoint(map(type, column))
    return column if is_fixed else list(map(unshared, column))


def has_null(column: list[Any]) -> bool:
    return type(None) in set(map(type, column))  # `None in` would call the items' `__eq__`.
