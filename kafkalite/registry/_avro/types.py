"""An Avro schema as a tree of types, read from its JSON and written back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kafkalite.registry._format import Misfit, misfit

PRIMITIVES = frozenset(["null", "boolean", "int", "long", "float", "double", "bytes", "string"])
NAMED = ("record", "enum", "fixed")
MAX_PRECISION = 1000  # of a decimal, as in PostgreSQL

_NAME = re.compile(r"[^\W\d]\w*")
_LOGICAL = {
    "int": ("date", "time-millis"),
    "long": (
        "time-micros",
        "timestamp-millis",
        "timestamp-micros",
        "local-timestamp-millis",
        "local-timestamp-micros",
    ),
    "string": ("uuid",),
    "bytes": ("decimal",),
    "fixed": ("decimal",),
}


@dataclass(eq=False, repr=False)
class AvroType:
    """`name` is the full name of a record, enum or fixed, and the kind of any other."""

    kind: str
    name: str
    properties: dict[str, Any] = field(default_factory=dict)  # its JSON object
    aliases: tuple[str, ...] = ()
    fields: list["Field"] = field(default_factory=list)
    branches: list["AvroType"] = field(default_factory=list)
    symbols: list[str] = field(default_factory=list)
    size: int = 0
    logical: str = ""
    precision: int = 0
    scale: int = 0
    items: "AvroType" = field(init=False)  # of an array, or a map's values

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def is_map_entry(self) -> bool:
        """Kafka Connect and ksqlDB write a map as an array of these, if its keys may be null."""
        is_marked = self.properties.get("connect.internal.type") == "MapEntry"
        has_name = self.name == "io.confluent.connect.avro.MapEntry"
        return (is_marked or has_name) and [each.name for each in self.fields] == ["key", "value"]

    @cached_property
    def branches_by_name(self) -> dict[str, list["AvroType"]]:
        """By short name and by alias. Those with no name of their own have the empty key."""
        index: dict[str, list[AvroType]] = {}
        for each in self.branches:
            for key in (each.short_name, *each.aliases) if each.kind in NAMED else ("",):
                index.setdefault(key, []).append(each)
        return index

    def __repr__(self) -> str:
        if self.kind == "union":
            return f"[{', '.join(branch.name for branch in self.branches[:20])}]"
        return f"{self.kind} {self.name}" if self.kind in NAMED else self.kind


@dataclass(eq=False)
class Field:
    name: str
    type: AvroType
    properties: dict[str, Any]
    aliases: tuple[str, ...]

    @property
    def has_default(self) -> bool:
        return "default" in self.properties

    @property
    def default(self) -> Any:
        """As the schema's JSON has it."""
        return self.properties.get("default")


class Parser:
    def __init__(self, referenced: Mapping[str, AvroType]) -> None:
        self.defined: dict[str, AvroType] = {}
        self._referenced = referenced

    def parse(self, node: Any, namespace: str = "") -> AvroType:
        if isinstance(node, str):
            return AvroType(node, node) if node in PRIMITIVES else self._find(node, namespace)
        if isinstance(node, list):
            return self._union(node, namespace)
        if not isinstance(node, dict):
            raise misfit(node, "a type, which is a name, a list or an object")
        kind = _member(node, "type", str, "the name of a type")
        if kind in (*NAMED, "error"):
            made = self._named(node, "record" if kind == "error" else kind, namespace)
        elif kind in ("array", "map"):
            made = AvroType(kind, kind, node)
            inner = _member(node, "items" if kind == "array" else "values", object, "a type")
            made.items = self.parse(inner, namespace)
        elif kind in PRIMITIVES:
            made = AvroType(kind, kind, node)
        else:
            return self._find(kind, namespace)
        _set_logical(made)
        return made

    def _find(self, name: str, namespace: str) -> AvroType:
        for candidate in _qualify(name, namespace), name:
            if found := self.defined.get(candidate) or self._referenced.get(candidate):
                return found
        raise Misfit(
            f"there is no type {name!r}. Use one of {', '.join(sorted(PRIMITIVES))}, "
            "or a type that is defined earlier or in a reference"
        )

    def _union(self, nodes: list[Any], namespace: str) -> AvroType:
        branches = [self.parse(node, namespace) for node in nodes]
        if any(branch.kind == "union" for branch in branches):
            raise Misfit("a union cannot hold another union")
        _refuse_repeats([branch.name for branch in branches], "the union's branch")
        return AvroType("union", "union", branches=branches)

    def _named(self, node: dict[str, Any], kind: str, namespace: str) -> AvroType:
        if node.get("namespace") is not None:
            namespace = _member(node, "namespace", str, "text")
        name = _qualify(_member(node, "name", str, "text"), namespace)
        if (earlier := self.defined.get(name)) and _essence(earlier.properties) == _essence(node):
            return earlier  # Java's Avro allows this.
        if earlier or name in PRIMITIVES:
            raise Misfit(f"the type {name} is defined twice. Refer to it by its name")
        namespace = name.rpartition(".")[0]
        aliases = tuple(_qualify(alias, namespace) for alias in _texts(node, "aliases"))
        made = self.defined[name] = AvroType(kind, name, node, aliases)
        if kind == "record":
            listed = _member(node, "fields", list, "a list")
            made.fields = [self._field(each, namespace) for each in listed]
            _refuse_repeats([each.name for each in made.fields], "the field")
        elif kind == "enum":
            _member(node, "symbols", list, "a list")
            made.symbols = _texts(node, "symbols")
            _refuse_repeats(made.symbols, "the symbol")
            if node.get("default") is not None and node["default"] not in made.symbols:
                raise misfit(node["default"], f"a symbol of {name}, so it cannot be its default")
        else:
            made.size = _member(node, "size", int, "a whole number")
            if made.size < 0:
                raise misfit(made.size, "a size")
        return made

    def _field(self, node: Any, namespace: str) -> Field:
        if not isinstance(node, dict):
            raise misfit(node, "a field, which is an object with a name and a type")
        name = _member(node, "name", str, "text")
        try:
            kind = self.parse(_member(node, "type", object, "a type"), namespace)
            return Field(name, kind, node, tuple(_texts(node, "aliases")))
        except Misfit as error:
            raise error.under(name) from None


def _essence(node: dict[str, Any]) -> dict[str, Any]:
    return {key: each for key, each in node.items() if key not in ("name", "namespace", "doc")}


def _member(node: dict[str, Any], key: str, kind: type, expected: str) -> Any:
    if key not in node:
        raise Misfit(f'"{key}" is missing')
    if not isinstance(node[key], kind) or isinstance(node[key], bool):
        raise misfit(node[key], f'{expected}, which "{key}" must be')
    return node[key]


def _texts(node: dict[str, Any], key: str) -> list[str]:
    texts = node.get(key, [])
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise misfit(texts, f'a list of names, which "{key}" must be')
    return texts


def _qualify(name: str, namespace: str) -> str:
    return name.removeprefix(".") if "." in name or not namespace else f"{namespace}.{name}"


def _refuse_repeats(names: list[str], what: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise Misfit(f"{what} {name} comes twice")
        seen.add(name)


def _set_logical(made: AvroType) -> None:
    """The specification says to ignore a logical type that is unknown or invalid."""
    logical = made.properties.get("logicalType")
    if logical not in _LOGICAL.get(made.kind, ()):
        return
    if logical == "decimal":
        precision, scale = made.properties.get("precision"), made.properties.get("scale", 0)
        if type(precision) is not int or type(scale) is not int:
            return
        if not (0 <= scale <= precision and 0 < precision <= MAX_PRECISION):
            return
        made.precision, made.scale = precision, scale
    made.logical = logical


def check_names(named: AvroType) -> None:
    for name in *named.name.split("."), *named.symbols, *(each.name for each in named.fields):
        if not _NAME.fullmatch(name):
            raise ValueError(
                f"{name!r}, in {named}, is not a name. "
                "Use letters, digits and _, and do not begin with a digit"
            )


class Printer:
    """Writes a type as Java's Avro does. The types in `to_define` are written out where first met.

    With `normalize`, names are full, and properties and aliases are sorted.
    """

    def __init__(self, to_define: Mapping[str, AvroType], normalize: bool) -> None:
        self._to_define = dict(to_define)
        self._normalize = normalize

    def print(self, node: AvroType, namespace: str = "") -> Any:
        if node.kind == "union":
            return [self.print(branch, namespace) for branch in node.branches]
        head: dict[str, Any] = {"type": node.properties.get("type", node.kind)}
        if node.kind not in NAMED:
            if node.kind in ("array", "map"):
                head["items" if node.kind == "array" else "values"] = self.print(
                    node.items, namespace
                )
            whole = head | self._rest(node.properties, head)
            return whole if len(whole) > 1 else node.kind
        own = node.name.rpartition(".")[0]
        if self._to_define.get(node.name) is not node:
            return node.short_name if own == namespace and not self._normalize else node.name
        del self._to_define[node.name]
        head["name"] = node.name if self._normalize else node.short_name
        if own != namespace and not (own and self._normalize):
            head["namespace"] = own
        head |= _present(node.properties, "doc")
        if node.kind == "record":
            head["fields"] = [self._field(each, own) for each in node.fields]
        head |= _present(node.properties, "symbols", "size", "default")
        rest = self._rest(node.properties, {**head, "namespace": own, "aliases": ()})
        return head | rest | self._aliases(node.properties)

    def _field(self, each: Field, namespace: str) -> dict[str, Any]:
        head = {"name": each.name, "type": self.print(each.type, namespace)}
        head |= _present(each.properties, "doc", "default", "order")
        head |= self._aliases(each.properties)
        return head | self._rest(each.properties, {**head, "aliases": ()})

    def _aliases(self, properties: dict[str, Any]) -> dict[str, Any]:
        aliases = properties.get("aliases")
        return {"aliases": sorted(aliases) if self._normalize else aliases} if aliases else {}

    def _rest(self, properties: dict[str, Any], written: dict[str, Any]) -> dict[str, Any]:
        keys = sorted(properties) if self._normalize else properties
        return {key: properties[key] for key in keys if key not in written}


def _present(properties: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: properties[key] for key in keys if key in properties}
