"""Avro's schemas to and from SQL's types."""

import itertools
from collections.abc import Iterator
from typing import Any

from kafkalite.registry import AvroType, Schema
from kafkalite.sql import _types as sql
from kafkalite.sql._formats.format import Format
from kafkalite.sql._formats.shapes import (
    RECURSIVE,
    Path,
    Shape,
    array_shape,
    map_shape,
    struct_shape,
)
from kafkalite.sql._values.compounds import or_null
from kafkalite.sql._values.documents import json_text

DEFAULT_NAME = "io.confluent.ksql.avro_schemas.KsqlDataSourceSchema"
_SCHEMAS: dict[sql.SqlType, Any] = {
    sql.BOOLEAN: "boolean",
    sql.INTEGER: "int",
    sql.BIGINT: "long",
    sql.DOUBLE: "double",
    sql.STRING: "string",
    sql.BYTES: "bytes",
    sql.DATE: {"type": "int", "logicalType": "date"},
    sql.TIME: {"type": "int", "logicalType": "time-millis"},
    sql.TIMESTAMP: {"type": "long", "logicalType": "timestamp-millis"},
}
_TYPES = {
    **{each if isinstance(each, str) else each["logicalType"]: t for t, each in _SCHEMAS.items()},
    **dict.fromkeys(("enum", "null"), sql.STRING),
    "float": sql.DOUBLE,
    "fixed": sql.BYTES,
}


def schema_of(whole: sql.SqlType, format: Format) -> Schema:
    """Everything inside may be null. A record is named after the fields that lead to it."""
    taken: set[str] = set()

    def names(name: str) -> Iterator[str]:
        return itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))

    def write(type: sql.SqlType, name: str) -> Any:
        match type:
            case sql.DecimalType():
                size = {"precision": type.precision, "scale": type.scale}
                return {"type": "bytes", "logicalType": "decimal", **size}
            case sql.ArrayType():
                return {"type": "array", "items": ["null", write(type.item, name)]}
            case sql.MapType():
                return {"type": "map", "values": ["null", write(type.value, f"{name}_MapValue")]}
            case sql.StructType():
                taken.add(name := next(each for each in names(name) if each not in taken))
                fields = [
                    {"name": field, "type": ["null", write(t, f"{name}_{field}")], "default": None}
                    for field, t in type.fields
                ]
                return {"type": "record", "name": name, "fields": fields}
        return _SCHEMAS[type]

    return Schema(json_text(write(whole, format.full_name or DEFAULT_NAME)), "AVRO")


def shape_of(node: AvroType, path: Path) -> Shape:
    if node in path:
        return Shape(RECURSIVE)
    with path.into(node):
        match node.kind:
            case "union":
                return _union(node, path)
            case "map":
                return map_shape(sql.STRING, shape_of(node.items, path))
            case "array":
                item = shape_of(node.items, path)
                return _entries(item) if node.items.is_map_entry else array_shape(item)
            case "record":
                shapes = {field.name: shape_of(field.type, path) for field in node.fields}
                defaults = {f.name for f in node.fields if f.has_default and not _has_null(f.type)}
                return struct_shape(shapes, defaults.__contains__)
    if node.logical == "decimal":
        return Shape(sql.DecimalType(node.precision, node.scale))
    if node.logical == "uuid":
        return Shape(sql.STRING, str)
    # As in ksqlDB, a time in microseconds stays a BIGINT, since a TIMESTAMP would lose digits.
    return Shape(_TYPES.get(node.logical) or _TYPES[node.kind])


def _has_null(node: AvroType) -> bool:
    return any(each.kind == "null" for each in (node, *node.branches))


def _entries(entry: Shape) -> Shape:
    types = sql.parts(entry.type)
    if len(types) != 2 or not sql.is_simple(types[0]):
        return array_shape(entry)
    return Shape(
        sql.MapType(*types),
        lambda array: {each["key"]: each["value"] for each in map(entry.read, array)},
        lambda map: [entry.write({"key": key, "value": value}) for key, value in map.items()],
    )


def _union(node: AvroType, path: Path) -> Shape:
    """A choice of several types is a struct with a field for each, of which one is set."""
    branches = [branch for branch in node.branches if branch.kind != "null"]
    if len(branches) < 2:
        return shape_of(branches[0], path) if branches else Shape(sql.STRING)
    are_unique = len({branch.short_name for branch in branches}) == len(branches)
    labels = {b.name: b.short_name if are_unique else b.name for b in branches}
    shapes = {branch.name: shape_of(branch, path) for branch in branches}

    def read(chosen: tuple[str, Any]) -> dict[str, Any] | None:
        name, value = chosen
        if name not in labels:
            return None
        return dict.fromkeys(labels.values()) | {labels[name]: or_null(shapes[name].read)(value)}

    def write(struct: dict[str, Any]) -> tuple[str, Any] | None:
        chosen = [name for name, label in labels.items() if struct.get(label) is not None]
        if len(chosen) > 1:
            raise ValueError(f"a union cannot be both {chosen[0]} and {chosen[1]}")
        return (chosen[0], shapes[chosen[0]].write(struct[labels[chosen[0]]])) if chosen else None

    return Shape(sql.StructType(tuple((labels[n], s.type) for n, s in shapes.items())), read, write)
