"""Arrays, maps and structs: comparing them, walking them, and converting what is in them."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

from kafkalite.sql._types import ArrayType, MapType, SqlType, StructType

Convert = Callable[[Any], Any]


def unchanged(value: Any) -> Any:
    return value


def or_null(convert: Convert) -> Convert:
    if convert is unchanged:
        return unchanged
    return lambda value: None if value is None else convert(value)


def deep(type: SqlType, simple: Callable[[SqlType], Convert]) -> Convert:
    """Make a function that copies a value, converting each simple one in it that is not NULL."""
    match type:
        case ArrayType():
            item = deep(type.item, simple)
            return or_null(lambda array: [item(each) for each in array])
        case MapType():
            key, value = deep(type.key, simple), deep(type.value, simple)
            return or_null(lambda map: {key(k): value(v) for k, v in map.items()})
        case StructType():
            fields = [(name, deep(part, simple)) for name, part in type.fields]
            return or_null(lambda struct: {name: each(struct.get(name)) for name, each in fields})
    return or_null(simple(type))


def hashable(value: Any) -> Hashable:
    """Something that can be in a set, and is the same for equal values."""
    if isinstance(value, list):
        return tuple(map(hashable, value))
    if isinstance(value, dict):
        return tuple(sorted(((key, hashable(item)) for key, item in value.items()), key=repr))
    return value  # type: ignore[no-any-return]


def map_entries(map: dict[Any, Any]) -> list[tuple[Any, Any]]:
    """A map's entries in the order of a Java HashMap that was made to fit them, as in ksqlDB."""
    buckets = 2
    while len(map) > buckets * 3 // 4:
        buckets *= 2
    return sorted(map.items(), key=lambda entry: _java_hash(entry[0]) % buckets)


@functools.lru_cache(maxsize=1024)
def _java_hash(key: object) -> int:
    code = key % 2**32 if isinstance(key, int) else 0
    if isinstance(key, str):
        for character in key:
            code = (31 * code + ord(character)) % 2**32
    return code ^ code >> 16
