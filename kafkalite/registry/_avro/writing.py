"""Writes values in Avro's binary encoding. A function is made once for each type.

Checking and writing are one pass, so a value that does not fit is refused with its field's name.
"""

import math
import struct
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any, Literal

from kafkalite.registry._avro import logical
from kafkalite.registry._avro.types import AvroType, Field
from kafkalite.registry._format import MAX_DEPTH, Misfit, check_steps, misfit, too_deep


class Output(bytearray):
    depth = 0  # how many records it is inside that hold their own type
    retries = 0  # of unions, after a branch failed deep inside. Nested ones multiply.


Write = Callable[[Any, Output], None]
# A field's default is JSON too, but with no logical types, and no names on a union's branches.
Source = Literal["python", "json", "default"]

# Where several branches of a union would take a value, the one that keeps most of it is first.
_PREFERRED = "null boolean int long double float enum string record array map fixed bytes".split()  # noqa: SIM905
_NOT_NUMBERS = ("NaN", "Infinity", "-Infinity")
_FREE_RETRIES = 10_000  # Each byte that is written earns a few more.
MAX_DEFAULT_BYTES = 10_000_000


def write_long(number: int, out: Output) -> None:
    """The sign goes in the lowest bit, and then come seven bits to a byte."""
    number = (number << 1) ^ (number >> 63)
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number)


def _write_null(value: Any, out: Output) -> None:
    if value is not None:
        raise misfit(value, "null")


def _write_boolean(value: Any, out: Output) -> None:
    if type(value) is not bool:
        raise misfit(value, "a boolean")
    out.append(value)


def _integer(expected: str, bits: int) -> Write:
    low, high = -(1 << bits - 1), 1 << bits - 1

    def write(value: Any, out: Output) -> None:
        if not isinstance(value, int) or type(value) is bool or not low <= value < high:
            raise misfit(value, expected)
        write_long(value, out)

    return write


def _write_string(value: Any, out: Output) -> None:
    try:
        data = str.encode(value)
    except (TypeError, UnicodeError):
        raise misfit(value, "a string") from None
    if len(data) < 64:
        out.append(len(data) << 1)
    else:
        write_long(len(data), out)
    out += data


_SIMPLE: dict[str, Write] = {
    "null": _write_null,
    "boolean": _write_boolean,
    "int": _integer("an int of 32 bits", 32),
    "long": _integer("a long of 64 bits", 64),
    "string": _write_string,
}


def default_bytes(field: Field, writers: "Writers") -> bytes:
    out = Output()
    try:
        writers.of(field.type)(field.default, out)
    except Misfit as error:
        raise Misfit(f"its default does not fit: {error}") from None
    return bytes(out)


class Writers:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._is_json = source != "python"
        self._defaults: Writers = self if source == "default" else Writers("default")
        self._records: dict[AvroType, Write] = {}
        self._spent = 0

    def spend(self, default: bytes) -> bytes:
        """A default can stand for two others, and each of those for two more."""
        self._spent += len(default)
        if self._spent > MAX_DEFAULT_BYTES:
            raise ValueError(f"its defaults expand to more than {MAX_DEFAULT_BYTES:,} bytes")
        return default

    def of(self, node: AvroType) -> Write:
        write = _SIMPLE.get(node.kind) or self._composite(node)
        if not node.logical or self._source == "default":
            return write
        convert = logical.to_stored(node, self._is_json)
        return lambda value, out: write(convert(value), out)

    def _composite(self, node: AvroType) -> Write:
        match node.kind:
            case "float" | "double":
                return self._real(node.kind)
            case "bytes" | "fixed":
                return self._bytes(node)
            case "enum":
                return _enum(node)
            case "array":
                return _array(self.of(node.items))
            case "map":
                return _map(self.of(node.items))
            case "union":
                return self._union(node)
        if node not in self._records:
            self._records[node] = self._recursion(node)  # for its own fields to find
            self._records[node] = self._record(node)
        return self._records[node]

    def _real(self, kind: str) -> Write:
        pack, is_json = struct.Struct("<f" if kind == "float" else "<d").pack, self._is_json

        def write(value: Any, out: Output) -> None:
            try:
                if type(value) is not float:
                    is_spelt = is_json and (type(value) is Decimal or value in _NOT_NUMBERS)
                    if not (is_spelt or isinstance(value, float | int)) or type(value) is bool:
                        raise TypeError
                    if type(value) is Decimal and math.isinf(value):  # too large for a double
                        raise OverflowError
                    value = float(value)
                out += pack(value)
            except (TypeError, OverflowError):
                raise misfit(value, f"a {kind}") from None

        return write

    def _bytes(self, node: AvroType) -> Write:
        is_fixed, is_json = node.kind == "fixed", self._is_json
        expected = f"{node.size} bytes" if is_fixed else "bytes"
        if node.logical and self._source != "default":
            expected = "a decimal number"

        def write(value: Any, out: Output) -> None:
            if is_json and isinstance(value, str) and max(value, default="") <= "\xff":
                value = value.encode("latin-1")
            if not isinstance(value, bytes | bytearray) or (is_fixed and len(value) != node.size):
                raise misfit(value, expected)
            if not is_fixed:
                write_long(len(value), out)
            out += value

        return write

    def _recursion(self, node: AvroType) -> Write:
        def write(value: Any, out: Output) -> None:
            out.depth += 1
            try:
                if out.depth >= MAX_DEPTH:
                    raise too_deep()
                self._records[node](value, out)
            finally:
                out.depth -= 1

        return write

    def _record(self, node: AvroType) -> Write:
        writers = [(each.name, self.of(each.type)) for each in node.fields]
        fields = {each.name: each for each in node.fields}
        names, is_default = fields.keys(), self._source == "default"

        @cache
        def absent(name: str) -> bytes:
            field = fields[name]
            if field.has_default:
                return default_bytes(field, self._defaults)
            raise Misfit("it is missing, and has no default")

        def write(value: Any, out: Output) -> None:
            if type(value) is not dict and not isinstance(value, Mapping):
                raise misfit(value, f"a record {node.name}")
            if not value.keys() <= names:
                unknown = next(key for key in value if key not in names)
                raise Misfit(f"{node.name} has no such field").under(str(unknown))
            try:
                for name, write_field in writers:
                    if name in value:
                        write_field(value[name], out)
                    else:
                        out += self.spend(absent(name)) if is_default else absent(name)
            except Misfit as error:
                raise error.under(name) from None

        return write

    def _union(self, node: AvroType) -> Write:
        def branch(index: int, each: AvroType) -> tuple[bytes, Write]:
            write_long(index, tag := Output())
            return bytes(tag), self.of(each)

        by_name = {each.name: branch(index, each) for index, each in enumerate(node.branches)}
        ranked = node.branches  # A default is of the first branch that takes it.
        if self._source != "default":
            ranked = sorted(ranked, key=lambda b: (bool(b.logical), _PREFERRED.index(b.kind)))
        others = [by_name[each.name] for each in ranked if each.kind != "null"]
        # An earlier record may take the same value, by adding its defaults to it.
        records = [each for each in ranked if each.kind == "record" and self._source != "default"]
        by_fields = {frozenset(f.name for f in r.fields): by_name[r.name] for r in records[::-1]}
        has_rivals = len(records) > 1
        null, takes_names = by_name.get("null"), self._source == "json"

        def write(value: Any, out: Output) -> None:
            if value is None and null:
                out += null[0]
                return None
            choices = others
            if has_rivals and type(value) is dict and (exact := by_fields.get(frozenset(value))):
                choices = [exact, *(each for each in others if each is not exact)]
            if type(value) is tuple and len(value) == 2 and str(value[0]) in by_name:
                choices, value = [by_name[value[0]]], value[1]
            elif takes_names and type(value) is dict and len(value) == 1:
                ((name, inner),) = value.items()
                if name in by_name:
                    tag, write_inner = by_name[name]
                    choices = [(tag, lambda _, out: write_inner(inner, out)), *choices]
            start, nearest = len(out), None
            for tag, write_branch in choices:
                out += tag
                try:
                    return write_branch(value, out)
                except Misfit as error:
                    del out[start:]
                    out.retries += "." in error.path
                    check_steps(out.retries, _FREE_RETRIES + 10 * start)
                    if nearest is None or len(error.path) > len(nearest.path):
                        nearest = error
            if nearest and (nearest.path or len(choices) == 1):
                raise nearest
            raise misfit(value, f"any of {node}")

        return write


def _enum(node: AvroType) -> Write:
    indexes = {symbol: index for index, symbol in enumerate(node.symbols)}

    def write(value: Any, out: Output) -> None:
        if not isinstance(value, str) or value not in indexes:
            raise misfit(value, f"one of {', '.join(node.symbols)[:200]}")
        write_long(indexes[value], out)

    return write


def _array(write_item: Write) -> Write:
    def write(value: Any, out: Output) -> None:
        if not isinstance(value, list | tuple):
            raise misfit(value, "an array")
        if value:
            write_long(len(value), out)
            for index, item in enumerate(value):
                try:
                    write_item(item, out)
                except Misfit as error:
                    raise error.under(f"[{index}]") from None
        out.append(0)

    return write


def _map(write_item: Write) -> Write:
    def write(value: Any, out: Output) -> None:
        if type(value) is not dict and not isinstance(value, Mapping):
            raise misfit(value, "a map")
        if value:
            write_long(len(value), out)
            for key, item in value.items():
                try:
                    _write_string(key, out)
                    write_item(item, out)
                except Misfit as error:
                    raise error.under(f"[{key!r}]") from None
        out.append(0)

    return write
