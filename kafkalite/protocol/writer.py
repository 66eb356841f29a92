"""Compiles the function that writes one version of one message; the mirror of `reader`."""

import struct
from collections.abc import Callable
from typing import Any

from kafkalite.protocol.fields import RECORDS, STRING, Array, Field, Kind, fields_at
from kafkalite.protocol.parts import Part
from kafkalite.protocol.source import MAX_STRING_SIZE, Compiler, fixed_format, tagged, untagged_runs
from kafkalite.protocol.varint import encode_unsigned

# Below this many bytes, copying records costs less than sending them as a part of their own.
COPY_LIMIT = 4096


def compile_writer(
    cls: type, version: int, flexible: bool
) -> Callable[[Any, bytearray], list[Part]]:
    """Return `write(message, out)`, which extends `out` and makes it the first part."""
    compiler = _WriterCompiler(version, flexible)
    compiler.add("parts = []")
    compiler.write_struct("message", cls)
    compiler.add("if out or not parts: parts.append(out)", "return parts")
    return compiler.compile(f"writer of {cls.__name__} v{version}", "message, out", _NAMES)


def _join_tagged_fields(fields: list[tuple[int, bytearray]]) -> bytes:
    return encode_unsigned(len(fields)) + b"".join(
        encode_unsigned(tag) + encode_unsigned(len(value)) + value for tag, value in fields
    )


# What the compiled lines may refer to.
_NAMES = {
    "encode_unsigned": encode_unsigned,
    "join_tagged_fields": _join_tagged_fields,
    "pack": struct.pack,
    "pack_int16": struct.Struct(">h").pack,
    "pack_int32": struct.Struct(">i").pack,
}


class _WriterCompiler(Compiler):
    """Each `write_` method adds lines that append the expression `value` to `out`."""

    def write_struct(self, value: str, cls: type) -> None:
        fields = fields_at(cls, self.version)
        for format_, run in untagged_runs(fields):
            if format_:
                self.write_fixed([f"{value}.{field.name}" for field in run], format_)
            else:
                for field in run:
                    self.write_field(value, field)
        if self.flexible:
            self.write_tagged_fields(value, tagged(fields))

    def write_fixed(self, values: list[str], format_: str) -> None:
        layout = struct.Struct(">" + format_)
        self.add(f"out += {self.constant('pack', layout.pack)}({', '.join(values)})")

    def write_field(self, owner: str, field: Field) -> None:
        value = self.variable(field.name)
        self.add(f"{value} = {owner}.{field.name}")
        is_optional_struct = field.nullable and isinstance(field.kind, type)
        with self.block(f"if {value} is None:"):
            if is_optional_struct:
                self.add("out.append(255)")
            elif field.nullable:
                null = b"\0" if self.flexible else b"\xff" * (2 if field.kind is STRING else 4)
                self.add(f"out += {null!r}")
            else:
                self.add(f"raise ValueError('{field.name} cannot be null')")
        with self.block("else:"):
            if is_optional_struct:
                self.add("out.append(1)")
            self.write_value(value, field.kind, field.name)

    def write_value(self, value: str, kind: Kind, name: str) -> None:
        if isinstance(kind, type):
            self.write_struct(value, kind)
            return
        if format_ := fixed_format(kind):
            self.write_fixed([value], format_)
            return

        if kind is STRING:
            self.add(f"{value} = {value}.encode()")
        self.add(f"length = len({value})")
        if kind is STRING:
            self.add(f"if length > {MAX_STRING_SIZE}: raise ValueError('{name} is too long')")
        self.write_length(kind)

        if isinstance(kind, Array):
            self.write_elements(value, kind.element, name)
        elif kind is RECORDS:
            self.add(f"if length < {COPY_LIMIT}: out += {value}")
            with self.block("else:"):
                self.add(f"parts += out, {value}", "out = bytearray()")
        else:
            self.add(f"out += {value}")

    def write_length(self, kind: Kind) -> None:
        if self.flexible:
            self.add(
                "if length < 127: out.append(length + 1)",
                "else: out += encode_unsigned(length + 1)",
            )
        else:
            self.add(f"out += {'pack_int16' if kind is STRING else 'pack_int32'}(length)")

    def write_elements(self, value: str, kind: Kind, name: str) -> None:
        format_ = fixed_format(kind)
        if len(format_) == 1:
            self.add(f"out += pack(f'>{{length}}{format_}', *{value})")
            return
        element = self.variable("element")
        with self.block(f"for {element} in {value}:"):
            self.write_value(element, kind, name)

    def write_tagged_fields(self, owner: str, fields: list[Field]) -> None:
        if not fields:
            self.add("out.append(0)")
            return
        # A tagged field's size comes before it, so each is first written to a buffer of its own.
        written, outer = self.variable("written"), self.variable("outer")
        self.add(f"{written} = []")
        for field in fields:
            value, default = f"{owner}.{field.name}", self.constant("default", field.default)
            differs = f"{value} != {default}"
            if isinstance(field.kind, type):  # spare the usual case a dataclass's slow __eq__
                differs = f"{value} is not {default} and {differs}"
            with self.block(f"if {differs}:"):
                self.add(f"{outer}, out = out, bytearray()")
                self.write_field(owner, field)
                self.add(f"{written}.append(({field.tag}, out))", f"out = {outer}")
        self.add(f"out += join_tagged_fields({written}) if {written} else b'\\0'")
