"""Connect's schemas to and from Protobuf's, with the types and marks of Confluent's converter."""

import re
from functools import partial
from typing import Any, NamedTuple

from kafkalite.connect._converters.foreign import Inexpressible, Walk
from kafkalite.connect._data import logical
from kafkalite.connect._data.mapping import (
    Convert,
    chain,
    entries,
    from_entry_structs,
    mapper,
    of_entries,
    of_fields,
    of_items,
    to_entry_structs,
    unchanged,
)
from kafkalite.connect._data.schema import DataError, Schema
from kafkalite.registry import field_params

# Each of Connect's simple types: Protobuf's own, and the message that wraps it.
_SCALARS = {
    "boolean": ("bool", "BoolValue"),
    **dict.fromkeys(("int8", "int16", "int32"), ("int32", "Int32Value")),
    "int64": ("int64", "Int64Value"),
    "float": ("float", "FloatValue"),
    "double": ("double", "DoubleValue"),
    "string": ("string", "StringValue"),
    "bytes": ("bytes", "BytesValue"),
}
_MESSAGES = {
    "Decimal": ("confluent.type.Decimal", "confluent/type/decimal.proto"),
    "Date": ("google.type.Date", "google/type/date.proto"),
    "Time": ("google.type.TimeOfDay", "google/type/timeofday.proto"),
    "Timestamp": ("google.protobuf.Timestamp", "google/protobuf/timestamp.proto"),
}
_TIMES = {
    _MESSAGES[str(each.logical)][0]: each
    for each in (Schema.date(), Schema.time(), Schema.timestamp())
}
_WRAPPERS = "google/protobuf/wrappers.proto"
_KEY_TYPES = ("boolean", "int8", "int16", "int32", "int64", "string")


class ProtobufStyle(NamedTuple):
    wraps_nullables: bool = False  # or else they are `optional`
    scrubs_names: bool = False


def _identifier(name: str) -> str:
    scrubbed = re.sub(r"\W", "_", name, flags=re.ASCII)
    return scrubbed if re.match(r"[^\W\d]", scrubbed) else f"x{scrubbed}"


def to_protobuf(schema: Schema, style: ProtobufStyle) -> tuple[str, Convert]:
    """The .proto text, and the function that readies a value for its codec."""
    if schema.type in _SCALARS and not schema.logical:  # such as a key that is one string
        scalar, wrapper = _SCALARS[schema.type]
        text = f"package google.protobuf; message {wrapper} {{ {scalar} value = 1; }}"
        return f'syntax = "proto3"; {text}', lambda value: {"value": value}
    if schema.type != "struct":
        kind = schema.logical or schema.type
        raise DataError(f"Protobuf cannot hold a bare {kind}. Put it in a struct with HoistField")
    *package, name = map(_identifier, (schema.name or "ConnectDefault1").split("."))
    printer = _Printer(style)
    message = printer.message(name, schema)
    lines = ['syntax = "proto3";', f"package {'.'.join(package)};" if package else ""]
    lines += [f'import "{file}";' for file in sorted(printer.imports)]
    return "\n".join([*lines, message]), mapper(schema, _write_rule) or unchanged


def _is_protobuf_map(schema: Schema) -> bool:
    keys, values = schema.keys, schema.values
    if not (keys and values) or keys.logical or keys.optional:
        return False
    return keys.type in _KEY_TYPES and values.type not in ("array", "map") and not values.optional


def _write_rule(schema: Schema, inner: Convert | None) -> Convert | None:
    if schema.logical:  # There and back checks a value, and gives a decimal its scale.
        return chain(logical.to_stored(schema), logical.from_stored(schema))
    if schema.type == "map" and not _is_protobuf_map(schema):
        return chain(inner, to_entry_structs)
    if schema.type != "struct":
        return inner
    # Protobuf would read a required field that is null as zero.
    required = of_fields([(name, unchanged, False) for name, s in schema.fields if not s.optional])
    names = {name: _identifier(name) for name in schema.by_name if _identifier(name) != name}
    rename = (lambda value: {names.get(n, n): i for n, i in entries(value)}) if names else None
    return chain(chain(required, inner), rename)


class _Printer:
    def __init__(self, style: ProtobufStyle) -> None:
        self.imports: set[str] = set()
        self._style = style
        self._messages = 1

    def message(self, name: str, struct: Schema) -> str:
        nested: list[str] = []
        fields = []
        for number, (field, schema) in enumerate(struct.fields, 1):
            if _identifier(field) != field and not self._style.scrubs_names:
                raise DataError(
                    f"Protobuf does not allow a field called {field!r}. "
                    "Rename it with ReplaceField, or set scrub.invalid.names=true"
                )
            kind = self._field_type(schema, nested)
            fields.append(f"{kind} {_identifier(field)} = {number}{self._options(schema)};")
        return f"message {name} {{ {' '.join(fields + nested)} }}"

    def _field_type(self, schema: Schema, nested: list[str]) -> str:
        if schema.keys and schema.values:
            if _is_protobuf_map(schema):
                return f"map<{_SCALARS[schema.keys.type][0]}, {self._type(schema.values, nested)}>"
            entry = Schema.struct({"key": schema.keys, "value": schema.values})
            return f"repeated {self._type(entry, nested, 'Entry')}"
        if schema.values:
            return f"repeated {self._type(schema.values, nested)}"
        if not schema.optional or schema.logical or schema.type == "struct":
            return self._type(schema, nested)
        if not self._style.wraps_nullables:
            return f"optional {self._type(schema, nested)}"
        self.imports.add(_WRAPPERS)
        return f".google.protobuf.{_SCALARS[schema.type][1]}"

    def _type(self, schema: Schema, nested: list[str], suffix: str = "") -> str:
        if schema.logical:
            name, file = _MESSAGES[schema.logical]
            self.imports.add(file)
            return f".{name}"
        if schema.type in _SCALARS:
            return _SCALARS[schema.type][0]
        if schema.type != "struct":
            raise DataError(f"Protobuf has no array of {schema.type}s")
        self._messages += 1
        name = f"ConnectDefault{self._messages}{suffix}"
        nested.append(self.message(name, schema))
        return name

    def _options(self, schema: Schema) -> str:
        item = schema.values if schema.type == "array" or _is_protobuf_map(schema) else schema
        params: dict[str, object] = {}
        if item and item.logical == "Decimal":
            params = {"precision": item.precision, "scale": item.scale}
        elif item and item.type in ("int8", "int16"):
            params = {"connect.type": item.type}
        listed = [f'{{key: "{k}", value: "{v}"}}' for k, v in params.items() if v is not None]
        if not listed:
            return ""
        self.imports.add("confluent/meta.proto")
        return f" [(.confluent.field_meta) = {{params: [{', '.join(listed)}]}}]"


Read = tuple[Schema, Convert | None]


def from_protobuf(message: Any) -> tuple[Schema, Convert]:
    """Connect's schema, and the function that finishes what the codec read."""
    schema, convert = _message(message, Walk())
    if re.fullmatch(r"google\.protobuf\.\w+Value", message.full_name) and len(schema.fields) == 1:
        return schema.fields[0].schema, lambda v: v["value"] if isinstance(v, dict) else v
    return schema, convert or unchanged


def _message(message: Any, walk: Walk) -> Read:
    with walk.into(message.full_name):
        parts = [(field.name, *_field(field, walk)) for field in message.fields]
    name = None if re.fullmatch(r"ConnectDefault\d+", message.name) else message.full_name
    schema = Schema.struct(((name, part) for name, part, _ in parts), name=name)
    return schema, of_fields([(name, step, True) for name, _, step in parts if step])


def _field(field: Any, walk: Walk) -> Read:
    message = field.message_type
    if message and message.GetOptions().map_entry:
        (keys, key), (values, value) = (_item(each, field, walk) for each in message.fields)
        return Schema.map(keys, values), of_entries(key, value)
    schema, convert = _item(field, field, walk)
    if not field.is_repeated:
        return schema.replace(optional=field.has_presence), convert
    if message and message.name.endswith("Entry") and list(schema.by_name) == ["key", "value"]:
        keys, values = schema.by_name.values()
        return Schema.map(keys, values), chain(of_items(convert), from_entry_structs)
    return Schema.array(schema), of_items(convert)


def _item(field: Any, declared: Any, walk: Walk) -> Read:
    if message := field.message_type:
        if message.file.name == _WRAPPERS:
            return _item(message.fields[0], declared, walk)
        if message.full_name == _MESSAGES["Decimal"][0]:
            params = field_params(declared)
            if not re.fullmatch(r"-?[0-9]{1,6}", params.get("scale", "")):
                raise Inexpressible  # Each value has a scale of its own.
            digits = params.get("precision", "")
            precision = int(digits) if digits.isdecimal() else None
            return Schema.decimal(int(params["scale"]), precision), partial(_whole, "Decimal")
        if schema := _TIMES.get(message.full_name):
            return schema, partial(_whole, schema.logical)
        return _message(message, walk)
    if field.cpp_type == field.CPPTYPE_INT32:
        mark: Any = field_params(declared).get("connect.type")
        return Schema(mark if mark in ("int8", "int16") else "int32"), None
    reads: dict[int, Read] = {
        field.CPPTYPE_BOOL: (Schema("boolean"), None),
        field.CPPTYPE_INT64: (Schema("int64"), None),
        field.CPPTYPE_UINT32: (Schema("int64"), None),
        field.CPPTYPE_UINT64: (Schema("int64"), _signed),
        field.CPPTYPE_FLOAT: (Schema("float"), None),
        field.CPPTYPE_DOUBLE: (Schema("double"), None),
        field.CPPTYPE_ENUM: (Schema("string"), str),
        field.CPPTYPE_STRING: (
            Schema("bytes" if field.type == field.TYPE_BYTES else "string"),
            None,
        ),
    }
    return reads[field.cpp_type]


def _whole(kind: object, value: Any) -> Any:
    """The codec leaves what Python cannot hold, such as a date with no year, as a dict."""
    if isinstance(value, dict):
        raise DataError(f"the {kind} is out of range")
    return value


def _signed(value: int) -> int:
    if value >= 2**63:
        raise DataError(f"{value} is too large for an int64")
    return value
