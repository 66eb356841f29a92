"""Reads Avro's binary encoding. A function is made once for each pair of types.

The bytes are laid out as the writer's type says, and the value is shaped as the reader's does.
"""

import math
import struct
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

from kafkalite.registry._avro import logical
from kafkalite.registry._avro.compatibility import best_branch, matches, source_of
from kafkalite.registry._avro.types import AvroType, Field
from kafkalite.registry._avro.writing import Writers, default_bytes
from kafkalite.registry._format import MAX_DEPTH, Misfit, too_deep
from kafkalite.system.java.numbers import shortest_single

# Nulls and empty records take no bytes, so a few bytes could otherwise stand for any number.
MAX_EMPTY_VALUES = 100_000


class Input:
    __slots__ = "at", "data", "depth", "empty_values"

    def __init__(self, data: bytes, at: int) -> None:
        self.data = data
        self.at = at
        self.depth = 0
        self.empty_values = 0


Read = Callable[[Input], Any]  # raises IndexError or struct.error if the bytes run out
# "raw" keeps times as numbers. "standard" is the specification's JSON, and "json" a plainer one.
Style = Literal["python", "raw", "json", "standard"]

_FLOAT, _DOUBLE = struct.Struct("<f"), struct.Struct("<d")


def read_long(source: Input) -> int:
    data, at = source.data, source.at
    number = byte = data[at]
    if byte > 0x7F:
        number, shift = byte & 0x7F, 7
        while byte > 0x7F:
            at += 1
            byte = data[at]
            if shift == 63 and byte > 1:
                raise Misfit("a number has more than 64 bits")
            number |= (byte & 0x7F) << shift
            shift += 7
    source.at = at + 1
    return (number >> 1) ^ -(number & 1)


def _read_int(source: Input) -> int:
    number = read_long(source)
    if not -0x80000000 <= number <= 0x7FFFFFFF:
        raise Misfit("an int has more than 32 bits")
    return number


def _take(source: Input, size: int) -> bytes:
    start = source.at
    source.at = end = start + size
    if not start <= end <= len(source.data):
        raise IndexError
    return source.data[start:end]


def read_bytes(source: Input) -> bytes:
    return _take(source, read_long(source))


def _read_string(source: Input) -> str:
    data, start = source.data, source.at + 1
    size = data[start - 1]
    if size & 0x81:  # more than one byte of length, or a negative one
        return read_bytes(source).decode()
    source.at = end = start + (size >> 1)  # If that is past the end, the caller will see.
    return data[start:end].decode()


def _read_boolean(source: Input) -> bool:
    source.at += 1
    return source.data[source.at - 1] != 0


def _read_float(source: Input) -> Any:
    source.at += 4
    return _FLOAT.unpack_from(source.data, source.at - 4)[0]


def _read_double(source: Input) -> Any:
    source.at += 8
    return _DOUBLE.unpack_from(source.data, source.at - 8)[0]


_SIMPLE: dict[str, Read] = {
    "null": lambda source: None,
    "boolean": _read_boolean,
    "int": _read_int,
    "long": read_long,
    "float": _read_float,
    "double": _read_double,
    "bytes": read_bytes,
    "string": _read_string,
}


class Readers:
    def __init__(self, style: Style) -> None:
        self._style = style
        self._is_json = style in ("json", "standard")
        self._records: dict[tuple[AvroType, AvroType], Read] = {}
        self._empty: set[AvroType] = set()  # records that take no bytes

    @cached_property
    def _skipping(self) -> "Readers":
        """It converts no times, so a value that is dropped need not be one that Python can hold."""
        other = Readers("raw")
        other._empty = self._empty
        return other

    def of(self, writer: AvroType, reader: AvroType) -> Read:
        """Where the two do not match, only a record that has such a value fails."""
        if writer.kind == "union":
            return _choice([self.of(each, reader) for each in writer.branches], "branch")
        if reader.kind == "union" and (branch := best_branch(reader, writer)):
            return self._named(self.of(writer, branch), branch, reader)
        if not matches(reader, writer):
            return _failure(f"it was written as {writer}, which cannot be read as {reader}")
        match reader.kind:
            case "record":
                if (pair := (writer, reader)) not in self._records:
                    self._records[pair] = self._recursion(pair)  # for its own fields to find
                    self._records[pair] = self._record(writer, reader)
                return self._records[pair]
            case "enum":
                known = set(reader.symbols)
                return _choice([_symbol(each, known, reader) for each in writer.symbols], "symbol")
            case "array":
                item = self.of(writer.items, reader.items)
                return _array(_counted(item, 1) if self._is_empty(writer.items) else item)
            case "map":
                item = self.of(writer.items, reader.items)
                return _then(_array(lambda source: (_read_string(source), item(source))), dict)
        return self._scalar(writer, reader)

    def _scalar(self, writer: AvroType, reader: AvroType) -> Read:
        read = _SIMPLE.get(reader.kind if reader.kind in ("bytes", "string") else writer.kind)
        read = read or (lambda source: _take(source, writer.size))
        if reader.kind in ("float", "double"):
            if self._is_json:
                return _then(read, lambda number: _spell(number, writer.kind == "float"))
            return _then(read, float) if writer.kind in ("int", "long") else read
        # The writer's unit or scale gives the value that was meant.
        meant = writer if writer.logical and writer.kind in (reader.kind, "int") else reader
        is_converted = self._style in ("python", "json") or reader.logical == "decimal"
        if reader.logical and is_converted and self._style != "standard":
            return self._logical(read, meant)
        if reader.logical == "decimal":
            return _then(read, lambda data: logical.spell_decimal(data, meant))
        if self._is_json and reader.kind in ("bytes", "fixed"):
            return _then(read, lambda data: data.decode("latin-1"))
        return read

    def _logical(self, read: Read, node: AvroType) -> Read:
        if node.logical == "uuid" and self._is_json:
            return read
        convert, is_json = logical.from_stored(node), self._is_json

        def read_logical(source: Input) -> Any:
            stored = read(source)
            try:
                return convert(stored)
            except OverflowError:
                if is_json:
                    return stored
                raise Misfit(f"Python cannot hold {stored} as a {node.logical}") from None

        return read_logical

    def _named(self, read: Read, branch: AvroType, union: AvroType) -> Read:
        """Some styles say which branch of a union a value is of."""
        if branch.kind == "null" or self._style == "python":
            return read
        name = branch.name
        is_only = len(union.branches) <= 2 and all(
            each is branch or each.kind == "null" for each in union.branches
        )
        if self._style == "raw":
            return read if is_only else _then(read, lambda value: (name, value))
        if self._style == "standard" or not is_only:
            return _then(read, lambda value: {name: value})
        if branch.kind not in ("record", "map"):
            return read
        names = [name], ["null"]  # An object with only such a key would be taken for a branch.
        return _then(read, lambda value: {name: value} if list(value) in names else value)

    def _is_empty(self, node: AvroType) -> bool:
        return node.kind == "null" or (node.kind, node.size) == ("fixed", 0) or node in self._empty

    def _recursion(self, pair: tuple[AvroType, AvroType]) -> Read:
        def read(source: Input) -> Any:
            source.depth += 1
            if source.depth >= MAX_DEPTH:
                raise too_deep()
            value = self._records[pair](source)
            source.depth -= 1
            return value

        return read

    def _record(self, writer: AvroType, reader: AvroType) -> Read:
        targets = _targets(writer, reader)
        steps = []
        for each in writer.fields:
            if target := targets.get(each):
                steps.append((target.name, self.of(each.type, target.type)))
            else:  # No field has the name "", so what the reader has no use for goes there.
                steps.append(("", self._skipping.of(each.type, each.type)))
        filled = set(targets.values())
        steps += [(each.name, self._default(each)) for each in reader.fields if each not in filled]

        def read(source: Input) -> dict[str, Any]:
            record = {}
            try:
                for name, read_field in steps:
                    record[name] = read_field(source)
            except Misfit as error:
                raise error.under(name) from None
            return record

        names = [each.name for each in reader.fields]
        whole: Read = read
        if names != [name for name, _ in steps]:
            whole = _then(read, lambda record: {name: record[name] for name in names})
        if all(self._is_empty(each.type) for each in writer.fields):
            self._empty.add(writer)
            return _counted(whole, len(steps))
        return whole

    def _default(self, field: Field) -> Read:
        if not field.has_default:
            return _failure("the record was written without it, and it has no default")
        data, read = default_bytes(field, Writers("default")), self.of(field.type, field.type)
        return lambda source: read(Input(data, 0))  # anew each time, as it may be a list


def _targets(writer: AvroType, reader: AvroType) -> dict[Field, Field]:
    """The reader's field for each of the writer's. As in Java, an alias outranks a name."""
    written = {each.name: each for each in writer.fields}
    targets: dict[Field, Field] = {}
    for field in reader.fields:
        source = source_of(field, written)
        if source and (source not in targets or source.name != field.name):
            targets[source] = field
    return targets


def _then(read: Read, convert: Callable[[Any], Any]) -> Read:
    return lambda source: convert(read(source))


def _failure(reason: str) -> Read:
    def fail(source: Input) -> None:
        raise Misfit(reason)

    return fail


def _choice(options: list[Read], what: str) -> Read:
    def read(source: Input) -> Any:
        index = read_long(source)
        if not 0 <= index < len(options):
            raise Misfit(f"there is no {what} number {index}")
        return options[index](source)

    return read


def _symbol(symbol: str, known: set[str], reader: AvroType) -> Read:
    value = symbol if symbol in known else reader.properties.get("default")
    return (lambda source: value) if value else _failure(f"{reader} has no symbol {symbol}")


def _array(read_item: Read) -> Read:
    def read(source: Input) -> list[Any]:
        items = []
        while count := read_long(source):
            if count < 0:  # The block's size in bytes follows.
                read_long(source)
            for _ in range(abs(count)):
                items.append(read_item(source))
        return items

    return read


def _counted(read: Read, values: int) -> Read:
    def read_counted(source: Input) -> Any:
        source.empty_values += values
        if source.empty_values > MAX_EMPTY_VALUES:
            raise ValueError(f"it has more than {MAX_EMPTY_VALUES:,} values that take no bytes")
        return read(source)

    return read_counted


def _spell(number: float, is_single: bool) -> float | str:
    """For JSON, which has no NaN. A float of 32 bits gets no more digits than it needs."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    return shortest_single(number) if is_single else float(number)
