"""Protobuf. A schema is .proto text or, as some clients send it, a descriptor in base64."""

import base64
import binascii
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Self

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from kafkalite.registry._format import Parsed, Problem, Roles
from kafkalite.registry._model import Schema
from kafkalite.registry._protobuf.codec import ProtobufCodec, find_message
from kafkalite.registry._protobuf.compatibility import Comparison
from kafkalite.registry._protobuf.compiling import NAME, add_built_in, compile_text, tidy
from kafkalite.registry._protobuf.printing import Printer

_IMPORT = re.compile(r"""["']((?:google|confluent)/[\w/]+\.proto)["']""")


class ProtobufSchema(Parsed):
    def __init__(self, text: str, references: Mapping[str, Self]) -> None:
        # Each file comes after those that it imports.
        self.imports: dict[str, FileDescriptorProto] = {}
        add_built_in("google/protobuf/descriptor.proto", self.imports)
        for name, target in references.items():
            renamed = FileDescriptorProto()
            renamed.CopyFrom(target.file)
            renamed.name = name
            for each in *target.imports.values(), renamed:
                self.imports.setdefault(each.name, each)
        self._given = text
        self._sent = _from_base64(text)
        self.came_serialized = self._sent is not None
        for name in self._sent.dependency if self._sent else _IMPORT.findall(text):
            add_built_in(name, self.imports)
        self.file: FileDescriptorProto = self._sent or compile_text(text, self.imports)
        self._pool = DescriptorPool()
        try:
            for each in *self.imports.values(), self.file:
                self._pool.AddSerializedFile(each.SerializeToString())
        except TypeError as error:
            raise ValueError(str(error).rpartition("pool: ")[2]) from None
        self.descriptor = self._pool.FindFileByName(NAME)

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        """Printed anew, so that spacing and comments do not make it another schema."""
        printed = Printer(self._pool, self.file, normalize=False).text()
        try:
            if printed == self._given or compile_text(printed, self.imports) == self.file:
                return printed
        except ValueError:
            # protoc has not seen it, or its maps, before, and its rules are the stricter.
            if self._sent or "option map_entry" in self._given:
                raise
        return self.serialized() if self._sent else self._given  # Printing would lose something.

    def normalized(self) -> str:
        printed = Printer(self._pool, self.file, normalize=False).text()
        if self.text != printed:
            return self.text
        return Printer(self._pool, self.file, normalize=True).text()

    def serialized(self) -> str:
        return base64.b64encode(self.file.SerializeToString()).decode()

    def check_new(self) -> None:
        self.text  # noqa: B018 - it raises for a descriptor that protoc would not make

    def problems_reading(self, writer: Self, roles: Roles, lenient: bool) -> list[Problem]:
        return Comparison(roles).problems(self.descriptor, writer.descriptor)

    def codec(self, id: int, schema: Schema, message: str | None = None) -> ProtobufCodec:
        return ProtobufCodec(id, schema, find_message(self.descriptor, message))


def _from_base64(text: str) -> FileDescriptorProto | None:
    try:
        data = base64.b64decode(text.strip().encode(), validate=True)
        return tidy(FileDescriptorProto.FromString(data)) if data else None
    except (binascii.Error, DecodeError):
        return None
