"""Protobuf's schemas to and from SQL's types."""

import itertools
from typing import Any

from kafkalite.registry import Schema, field_params
from kafkalite.sql import _types as sql
from kafkalite.sql._formats.format import Format
from kafkalite.sql._formats.shapes import (
    RECURSIVE,
    Path,
    Shape,
    array_shape,
    declared_decimal,
    map_shape,
    struct_shape,
)
from kafkalite.sql._values import numbers
from kafkalite.sql._values.compounds import Convert
from kafkalite.system.java import times
from kafkalite.system.java.numbers import quoted

_SCALARS = {
    sql.BOOLEAN: ("bool", "BoolValue"),
    sql.INTEGER: ("int32", "Int32Value"),
    sql.BIGINT: ("int64", "Int64Value"),
    sql.DOUBLE: ("double", "DoubleValue"),
    sql.STRING: ("string", "StringValue"),
    sql.BYTES: ("bytes", "BytesValue"),
}
_MESSAGES = {
    "TIMESTAMP": ("google.protobuf.Timestamp", "google/protobuf/timestamp.proto"),
    "DATE": ("google.type.Date", "google/type/date.proto"),
    "TIME": ("google.type.TimeOfDay", "google/type/timeofday.proto"),
    "DECIMAL": ("confluent.type.Decimal", "confluent/type/decimal.proto"),
}
_WRAPPERS = "google/protobuf/wrappers.proto"


class _Printer:
    """`Format.check` has seen that each name is an identifier, so none can add to the text."""

    def __init__(self, nulls: str) -> None:
        self.imports: set[str] = set()
        self._nulls = nulls
        self._numbers = itertools.count(2)

    def message(self, name: str, struct: sql.StructType) -> str:
        nested: list[str] = []
        fields = [
            f"{self._field_type(type, nested)} {field} = {number}{self._options(type)};"
            for number, (field, type) in enumerate(struct.fields, 1)
        ]
        return f"message {name} {{ {' '.join(fields + nested)} }}"

    def _field_type(self, type: sql.SqlType, nested: list[str]) -> str:
        if isinstance(type, sql.ArrayType):
            return f"repeated {self._type(type.item, nested)}"
        if isinstance(type, sql.MapType):
            return f"map<{_SCALARS[type.key][0]}, {self._type(type.value, nested)}>"
        if type in _SCALARS and self._nulls == "WRAPPER":
            self.imports.add(_WRAPPERS)
            return f".google.protobuf.{_SCALARS[type][1]}"
        label = "optional " if type in _SCALARS and self._nulls == "OPTIONAL" else ""
        return label + self._type(type, nested)

    def _type(self, type: sql.SqlType, nested: list[str]) -> str:
        if type in _SCALARS:
            return _SCALARS[type][0]
        if isinstance(type, sql.StructType):
            name = f"ConnectDefault{next(self._numbers)}"
            nested.append(self.message(name, type))
            return name
        name, file = _MESSAGES[type.name]
        self.imports.add(file)
        return f".{name}"

    def _options(self, type: sql.SqlType) -> str:
        if isinstance(type, sql.ArrayType | sql.MapType):
            type = sql.parts(type)[-1]
        if not isinstance(type, sql.DecimalType):
            return ""
        self.imports.add("confluent/meta.proto")
        sizes = (("precision", type.precision), ("scale", type.scale))
        params = ", ".join(f'{{key: "{key}", value: "{value}"}}' for key, value in sizes)
        return f" [(.confluent.field_meta) = {{params: [{params}]}}]"


def schema_of(whole: sql.SqlType, format: Format) -> Schema:
    assert isinstance(whole, sql.StructType)
    package, _, name = (format.full_name or "ConnectDefault1").rpartition(".")
    printer = _Printer((format.nullable_representation or "").upper())
    message = printer.message(name, whole)
    lines = ['syntax = "proto3";', f"package {package};" if package else ""]
    lines += [f'import "{file}";' for file in sorted(printer.imports)]
    return Schema("\n".join([*lines, message]), "PROTOBUF")


def _whole_time(convert: Convert) -> Convert:
    """The codec leaves a time that Python cannot hold, such as a date with no year, as a dict."""

    def read(value: Any) -> Any:
        if isinstance(value, dict):
            raise ValueError(f"{quoted(value)} is out of range")
        return convert(value)

    return read


_TIMES = {
    _MESSAGES[type.name][0]: Shape(type, _whole_time(read), write)
    for type, read, write in (
        (sql.TIMESTAMP, times.from_datetime, times.to_datetime),
        (sql.DATE, times.from_date, times.to_date),
        (sql.TIME, times.from_time, times.to_time),
    )
}


def shape_of(message: Any, path: Path) -> Shape:
    if message.full_name in path:
        return Shape(RECURSIVE)
    with path.into(message.full_name):
        fields = {field.name: _field(field, path) for field in message.fields}
    return struct_shape(fields, lambda name: False)


def _field(field: Any, path: Path) -> Shape:
    with path.into(field.full_name):
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = (_item(each, field, path) for each in field.message_type.fields)
            return map_shape(key.type, value)
        item = _item(field, field, path)
    return array_shape(item) if field.is_repeated else item


def _item(field: Any, declared: Any, path: Path) -> Shape:
    if message := field.message_type:
        if message.file.name == _WRAPPERS:
            return _item(message.fields[0], declared, path)
        if message.full_name == _MESSAGES["DECIMAL"][0]:
            return Shape(declared_decimal(field_params(declared), "precision"))
        return _TIMES.get(message.full_name) or shape_of(message, path)
    return {
        field.CPPTYPE_BOOL: Shape(sql.BOOLEAN),
        field.CPPTYPE_INT32: Shape(sql.INTEGER),
        field.CPPTYPE_INT64: Shape(sql.BIGINT),
        field.CPPTYPE_UINT32: Shape(sql.BIGINT),
        field.CPPTYPE_UINT64: Shape(sql.BIGINT, numbers.fitter(sql.BIGINT)),
        field.CPPTYPE_ENUM: Shape(sql.STRING, str),
        field.CPPTYPE_STRING: Shape(sql.BYTES if field.type == field.TYPE_BYTES else sql.STRING),
    }.get(field.cpp_type, Shape(sql.DOUBLE))
