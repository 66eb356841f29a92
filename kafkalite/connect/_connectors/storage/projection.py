"""Gives a value the shape of another version of its schema, for `schema.compatibility`."""

import functools
from typing import Any

from kafkalite.connect import Schema
from kafkalite.connect._data.mapping import Convert, of_entries, of_items, or_null, unchanged

_WIDENING = ("int8", "int16", "int32", "int64", "float", "double")


@functools.lru_cache(64)
def projection(source: Schema, target: Schema) -> Convert | None:
    """None if some value of `source` would not fit."""
    is_same_kind = (source.name, source.parameters) == (target.name, target.parameters)
    if not is_same_kind or (source.optional and not target.optional):
        return None
    if source.type != target.type:
        if source.type in _WIDENING and target.type in _WIDENING[_WIDENING.index(source.type) :]:
            return unchanged if target.type.startswith("int") else or_null(float)
        return None
    if source.type == "struct":
        return _struct(source, target)
    if not (source.values and target.values):
        return unchanged
    if source.keys != target.keys or not (item := projection(source.values, target.values)):
        return None
    return or_null(of_items(item) if source.type == "array" else of_entries(None, item))


def _struct(source: Schema, target: Schema) -> Convert | None:
    fields: dict[str, Convert] = {}
    for name, schema in target.fields:
        if name in source.by_name:
            if not (project := projection(source.by_name[name], schema)):
                return None
            fields[name] = project
        elif schema.optional or schema.default is not None:
            fields[name] = _always(schema.default)
        else:
            return None
    return or_null(lambda value: {name: each(value.get(name)) for name, each in fields.items()})


def _always(default: Any) -> Convert:
    return lambda _: default
