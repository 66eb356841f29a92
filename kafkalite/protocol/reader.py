"""Compiles the function that reads one version of one message.

Walking a message's declaration for every request would cost several times more than the reading.
So it is walked once, to write out what one would write by hand for that version:

    (node_id_1,) = unpack_2(view, at)
    at += 4
    (length,) = unpack_int16(view, at)
    ...
    message_0 = Broker_5(node_id_1, rack_3)

Flexible versions differ in two ways. Lengths and counts are unsigned varints of the number plus
one, where they were int16 (strings) or int32. And each struct ends in its tagged fields: a count,
then a tag, a size and a value for each. Either way, a length of -1 is null.

A byte on the wire can become a hundred in memory, so array elements and tagged fields are counted
against an allowance before any of them is read.
"""

import struct
from collections.abc import Callable
from typing import Any

from kafkalite.protocol.fields import BYTES, STRING, Array, Field, Kind, fields_at
from kafkalite.protocol.source import MAX_STRING_SIZE, Compiler, fixed_format, tagged, untagged_runs
from kafkalite.protocol.varint import read_unsigned

# What a reader raises on bad bytes. UnicodeDecodeError is a ValueError.
READ_ERRORS = (IndexError, ValueError, struct.error)


class TooManyElements(Exception):
    pass


def compile_reader(
    cls: type, version: int, flexible: bool
) -> Callable[[memoryview, int, int], tuple[Any, int]]:
    """Return `read(view, position, allowance)`, which gives the message and the allowance left.

    Like Kafka, it ignores whatever follows the message.
    """
    compiler = _ReaderCompiler(version, flexible)
    compiler.add("size = len(view)")
    compiler.read_struct("message", cls)
    compiler.add("return message, allowance")
    return compiler.compile(f"reader of {cls.__name__} v{version}", "view, at, allowance", _NAMES)


def skip_tagged_fields(view: memoryview, position: int, allowance: int) -> tuple[int, int]:
    count, position = read_unsigned(view, position)
    if count > allowance:
        raise TooManyElements
    for _ in range(count):
        _, _, position = _read_tag(view, position)
    return position, allowance - count


def _read_tag(view: memoryview, position: int) -> tuple[int, int, int]:
    """Return a tagged field's tag, and where its value starts and ends."""
    tag, position = read_unsigned(view, position)
    size, start = read_unsigned(view, position)
    if start + size > len(view):
        raise ValueError(f"tagged field {tag} is cut off")
    return tag, start, start + size


# What the compiled lines may refer to.
_NAMES = {
    "TooManyElements": TooManyElements,
    "read_tag": _read_tag,
    "read_unsigned": read_unsigned,
    "skip_tagged_fields": skip_tagged_fields,
    "unpack_from": struct.unpack_from,
    "unpack_int16": struct.Struct(">h").unpack_from,
    "unpack_int32": struct.Struct(">i").unpack_from,
}


class _ReaderCompiler(Compiler):
    """Each `read_` method adds lines that read from `view[at:]` into `target` and advance `at`."""

    def read_struct(self, target: str, cls: type) -> None:
        fields = fields_at(cls, self.version)
        values = {
            field.name: self.variable(field.name)
            if field.present
            else self.constant("default", field.default)
            for field in fields
        }
        for format_, run in untagged_runs(fields):
            if format_:
                self.read_fixed([values[field.name] for field in run], format_)
            else:
                for field in run:
                    self.read_value(values[field.name], field.kind, field.name, field.nullable)
        if self.flexible:
            self.read_tagged_fields(tagged(fields), values)
        self.add(f"{target} = {self.constant(cls.__name__, cls)}({', '.join(values.values())})")

    def read_fixed(self, targets: list[str], format_: str) -> None:
        layout = struct.Struct(">" + format_)
        unpack = self.constant("unpack", layout.unpack_from)
        self.add(f"({', '.join(targets)},) = {unpack}(view, at)", f"at += {layout.size}")

    def read_value(self, target: str, kind: Kind, name: str, nullable: bool = False) -> None:
        if isinstance(kind, type) and nullable:  # a byte says whether it is there: 1 or -1
            self.add("at += 1", f"if view[at - 1] > 127: {target} = None")
            with self.block("else:"):
                self.read_struct(target, kind)
            return
        if isinstance(kind, type):
            self.read_struct(target, kind)
            return
        if format_ := fixed_format(kind):
            self.read_fixed([target], format_)
            return

        self.read_length(kind)
        # An array's element takes at least a byte, so this bounds counts as well as sizes.
        sound = "0 <= length <= size - at"
        if kind is STRING and self.flexible:
            sound += f" and length <= {MAX_STRING_SIZE}"
        with self.block(f"if {sound}:"):
            if isinstance(kind, Array):
                self.read_elements(target, kind.element, name)
            else:
                value = "view[at : at + length]"
                if kind is STRING:
                    value = f"str({value}, 'utf-8')"
                elif kind is BYTES:
                    value = f"bytes({value})"
                self.add(f"{target} = {value}", "at += length")
        if nullable:
            self.add(f"elif length == -1: {target} = None")
        self.add(f"else: raise ValueError(f'{name} cannot have length {{length}}')")

    def read_length(self, kind: Kind) -> None:
        if self.flexible:
            self.add(
                "length = view[at]",
                "if length < 128: at += 1",
                "else: length, at = read_unsigned(view, at)",
                "length -= 1",
            )
        elif kind is STRING:
            self.add("(length,) = unpack_int16(view, at)", "at += 2")
        else:
            self.add("(length,) = unpack_int32(view, at)", "at += 4")

    def spend(self, count: str) -> None:
        self.add(f"allowance -= {count}", "if allowance < 0: raise TooManyElements")

    def read_elements(self, target: str, kind: Kind, name: str) -> None:
        self.spend("length")
        format_ = fixed_format(kind)
        if len(format_) == 1:
            self.add(
                f"{target} = list(unpack_from(f'>{{length}}{format_}', view, at))",
                f"at += length * {struct.calcsize('>' + format_)}",
            )
            return
        element = self.variable("element")
        self.add(f"{target} = []")
        with self.block("for _ in range(length):"):
            self.read_value(element, kind, name)
            self.add(f"{target}.append({element})")

    def read_tagged_fields(self, fields: list[Field], values: dict[str, str]) -> None:
        for field in fields:
            self.add(f"{values[field.name]} = {self.constant('default', field.default)}")
        self.add("if not view[at]: at += 1")
        if not fields:
            self.add("else: at, allowance = skip_tagged_fields(view, at, allowance)")
            return
        with self.block("else:"):
            end = self.variable("end")
            self.add("count, at = read_unsigned(view, at)")
            self.spend("count")
            with self.block("for _ in range(count):"):
                self.add(f"tag, at, {end} = read_tag(view, at)")
                for index, field in enumerate(fields):
                    with self.block(f"{'elif' if index else 'if'} tag == {field.tag}:"):
                        self.read_value(values[field.name], field.kind, field.name, field.nullable)
                        self.add(f"if at > {end}: raise ValueError('{field.name} overruns')")
                self.add(f"at = {end}")
