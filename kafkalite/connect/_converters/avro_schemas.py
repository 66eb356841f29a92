"""Connect's schemas to and from Avro's, with the names and marks of Confluent's converter."""

import itertools
import re
from functools import partial
from typing import Any, NamedTuple

from kafkalite.connect._converters.foreign import Walk, marked, marks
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
    or_null,
    to_entry_structs,
    unchanged,
)
from kafkalite.connect._data.schema import INTEGER_BITS, DataError, Schema, Type
from kafkalite.registry import AvroType

_PACKAGE = "io.confluent.connect.avro."
_ENUM, _UNION, _MAP_ENTRY = _PACKAGE + "Enum", _PACKAGE + "Union", _PACKAGE + "MapEntry"
_KINDS = {"int8": "int", "int16": "int", "int32": "int", "int64": "long"}
_TYPES: dict[str, Type] = {"int": "int32", "long": "int64", "fixed": "bytes", "enum": "string"}
_TIMES = {
    "date": Schema.date(),
    "time-millis": Schema.time(),
    "timestamp-millis": Schema.timestamp(),
}
_LOGICAL_TYPES = {schema.logical: name for name, schema in _TIMES.items()}
_USUAL_PRECISION = 64  # Avro needs one, and Connect does not.
_MAX_PRECISION = 1000


class AvroStyle(NamedTuple):
    has_marks: bool = True  # the `connect.` properties
    scrubs_names: bool = False
    keeps_enums: bool = False


_USUAL = AvroStyle()


def avro_name(name: str) -> str:
    scrubbed = re.sub(r"\W", "_", name)
    return scrubbed if re.match(r"[^\W\d]", scrubbed) else f"x{scrubbed}"


def to_avro(schema: Schema, style: AvroStyle = _USUAL) -> tuple[Any, Convert]:
    """Avro's schema, as JSON's values, and the function that readies a value for its codec."""
    return _Printer(style).print(schema), mapper(schema, partial(_write_rule, style)) or unchanged


def _is_avro_map(schema: Schema) -> bool:
    return bool(schema.keys and schema.keys.type == "string" and not schema.keys.optional)


def _precision(schema: Schema) -> int | None:
    """None where Avro's decimal cannot describe it, as when its scale is negative."""
    digits = schema.precision or max(_USUAL_PRECISION, schema.scale)
    return digits if 0 <= schema.scale <= digits <= _MAX_PRECISION else None


def _write_rule(style: AvroStyle, schema: Schema, inner: Convert | None) -> Convert | None:
    if schema.logical == "Decimal" and _precision(schema):
        return None  # The codec checks its digits.
    if schema.logical:
        return logical.to_stored(schema)
    if schema.type == "map" and not _is_avro_map(schema):
        return chain(inner, to_entry_structs)
    if schema.type != "struct":
        return inner
    # The codec would write a missing field's default, and a missing field is null.
    nulls = {name: None for name, part in schema.fields if part.default is not None}
    if nulls or (style.scrubs_names and any(avro_name(name) != name for name in schema.by_name)):
        names = {name: avro_name(name) for name in schema.by_name}
        return chain(
            inner, lambda v: {names.get(n, n): i for n, i in (*nulls.items(), *entries(v))}
        )
    return inner


class _Printer:
    def __init__(self, style: AvroStyle) -> None:
        self._style = style
        self._names: dict[Schema, str] = {}
        self._taken: set[str] = set()

    def print(self, schema: Schema) -> Any:
        node = self._required(schema)
        if not schema.optional:
            return node
        # A union's default must be of its first branch.
        return ["null", node] if schema.default is None else [node, "null"]

    def _required(self, schema: Schema) -> Any:
        node: dict[str, Any] = {"type": _KINDS.get(schema.type, schema.type)}
        is_enum = self._style.keeps_enums and _ENUM in schema.parameters
        if schema.type == "struct" or is_enum:
            essence = schema.replace(optional=False, default=None)
            if essence in self._names:
                return self._names[essence]
            self._names[essence] = name = self._new_name(schema.name or _PACKAGE + "ConnectDefault")
            namespace, _, short = name.rpartition(".")
            node = {"type": "enum" if is_enum else "record", "name": short, "namespace": namespace}
            if is_enum:
                node["symbols"] = [v for k, v in schema.parameters.items() if f"{_ENUM}." in k]
            else:
                node["fields"] = [self._field(*each) for each in schema.fields]
        elif schema.keys and schema.values and not _is_avro_map(schema):
            entry = Schema.struct({"key": schema.keys, "value": schema.values}, name=_MAP_ENTRY)
            node = {"type": "array", "items": self._required(entry)}
        elif schema.values:
            node["values" if schema.keys else "items"] = self.print(schema.values)
        elif schema.logical == "Decimal" and (precision := _precision(schema)):
            node |= {"logicalType": "decimal", "precision": precision, "scale": schema.scale}
        elif schema.logical in _LOGICAL_TYPES:
            node["logicalType"] = _LOGICAL_TYPES[schema.logical]
        if schema.name == _MAP_ENTRY:
            return node | {"connect.internal.type": "MapEntry"}
        if self._style.has_marks:
            small = schema.type if schema.type in ("int8", "int16") else None
            said = {"connect.doc": schema.doc, "connect.name": schema.name, "connect.type": small}
            node |= marks(schema) | {key: each for key, each in said.items() if each is not None}
        return node if len(node) > 1 else node["type"]

    def _new_name(self, wanted: str) -> str:
        """`connect.name` keeps the name as it was, so nothing is lost by changing it here."""
        name = ".".join(map(avro_name, wanted.split(".")))
        numbered = itertools.chain([name], (f"{name}{n}" for n in itertools.count(2)))
        self._taken.add(name := next(each for each in numbered if each not in self._taken))
        return name

    def _field(self, name: str, schema: Schema) -> dict[str, Any]:
        if avro_name(name) != name and not self._style.scrubs_names:
            raise DataError(
                f"Avro does not allow a field called {name!r}. "
                "Rename it with ReplaceField, or set scrub.invalid.names=true"
            )
        field = {"name": avro_name(name), "type": self.print(schema)}
        if schema.default is not None:
            field["default"] = (mapper(schema, _default_rule) or unchanged)(schema.default)
        elif schema.optional:
            field["default"] = None
        return field


def _default_rule(schema: Schema, inner: Convert | None) -> Convert | None:
    stored = logical.to_stored(schema) if schema.logical else None
    if schema.type == "bytes":
        return chain(stored, lambda data: data.decode("latin-1"))
    return stored or _write_rule(AvroStyle(scrubs_names=True), schema, inner)


def from_avro(root: AvroType, style: AvroStyle = _USUAL) -> tuple[Schema, Convert]:
    """Connect's schema, and the function that finishes what the codec read in its raw style."""
    schema, convert = _Reader(style).read(root)
    return schema, or_null(convert) or unchanged


Read = tuple[Schema, Convert | None]


class _Reader:
    def __init__(self, style: AvroStyle) -> None:
        self._style = style
        self._walk = Walk()

    def read(self, node: AvroType) -> Read:
        with self._walk.into(node):
            if node.kind == "union":
                return self._union(node)
            schema, convert = self._unmarked(node)
        said = node.properties
        own_name = node.name if node.kind in ("record", "enum", "fixed") else None
        if re.fullmatch(re.escape(_PACKAGE) + r"ConnectDefault\d*", node.name):
            own_name = None
        name, doc = said.get("connect.name", own_name), said.get("connect.doc", said.get("doc"))
        schema = marked(schema, said, name, doc)
        if schema.logical and node.logical != "decimal":
            return schema, logical.from_stored(schema)
        return schema, convert

    def _unmarked(self, node: AvroType) -> Read:
        if node.kind == "record":
            parts = [(field.name, *self._field(field)) for field in node.fields]
            convert = of_fields([(name, step, True) for name, _, step in parts if step])
            return Schema.struct((name, schema) for name, schema, _ in parts), convert
        if node.kind in ("array", "map"):
            item, step = self.read(node.items)
            if node.kind == "map":
                return Schema.map(Schema("string"), item), of_entries(None, or_null(step))
            if node.items.is_map_entry:
                schema = Schema.map(item.by_name["key"], item.by_name["value"])
                return schema, chain(of_items(step), from_entry_structs)
            return Schema.array(item), of_items(or_null(step))
        if node.logical == "decimal":
            is_said = node.precision != _USUAL_PRECISION
            return Schema.decimal(node.scale, node.precision if is_said else None), None
        if node.kind == "null":
            return Schema("string", optional=True), None
        if node.kind == "enum" and self._style.keeps_enums:
            symbols = {f"{_ENUM}.{symbol}": symbol for symbol in node.symbols}
            return Schema("string", parameters={_ENUM: node.name} | symbols), None
        small: Any = str(node.properties.get("connect.type"))
        kind: Any = small if node.kind == "int" and small in INTEGER_BITS else node.kind
        return _TIMES.get(node.logical) or Schema(_TYPES.get(kind, kind)), None

    def _field(self, field: Any) -> Read:
        schema, convert = self.read(field.type)
        default = field.default
        if default is None or schema.type in ("struct", "array", "map"):
            is_empty = default in ([], {}) and schema.type != "struct"
            empty: Any = {} if schema.type == "map" else []
            return schema.replace(default=empty if is_empty else None), convert
        if schema.type == "bytes":
            default = default.encode("latin-1")
        elif schema.type in ("float", "double"):
            default = float(default)
        try:
            default = logical.from_stored(schema)(default) if schema.logical else default
        except DataError:
            default = None  # such as "" for a decimal, which is no number
        return schema.replace(default=default), convert

    def _union(self, node: AvroType) -> Read:
        """A choice of several types is a struct with a field for each, of which one is set."""
        branches = [branch for branch in node.branches if branch.kind != "null"]
        is_optional = len(branches) < len(node.branches)
        if len(branches) < 2:
            schema, convert = self.read(branches[0]) if branches else (Schema("string"), None)
            return schema.replace(optional=is_optional), convert
        labels = {branch.name: branch.short_name for branch in branches}
        if len(set(labels.values())) < len(labels):
            labels = {name: avro_name(name) for name in labels}
        parts = {branch.name: self.read(branch) for branch in branches}
        fields = {labels[name]: part.replace(optional=True) for name, (part, _) in parts.items()}

        def choose(chosen: tuple[str, Any]) -> dict[str, Any]:
            name, value = chosen
            return dict.fromkeys(fields) | {labels[name]: (parts[name][1] or unchanged)(value)}

        return Schema.struct(fields, name=_UNION, optional=is_optional), choose
