"""Writes a descriptor as .proto text. Messages keep their order, since records name them by it."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from google.protobuf import text_encoding, text_format
from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    Edition,
    EnumDescriptorProto,
    FileDescriptorProto,
    ServiceDescriptorProto,
)
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

Lines = Iterator[str]


def options_in(pool: Any, options: Message) -> list[tuple[Any, Any]]:
    """Each option and its value. Only a class from the schema's `pool` knows the custom ones."""
    if not (data := options.SerializeToString()):
        return []
    kind = GetMessageClass(pool.FindMessageTypeByName(options.DESCRIPTOR.full_name))
    try:
        return list(kind.FromString(data).ListFields())
    except DecodeError:
        raise ValueError("one of its options is damaged") from None


class Printer:
    """With `normalize`, imports are sorted by name, and fields and constants by number."""

    def __init__(self, pool: Any, file: FileDescriptorProto, normalize: bool) -> None:
        self._pool = pool
        self._file = file
        self._normalize = normalize

    def text(self) -> str:
        file = self._file
        head = [f'syntax = "{file.syntax or "proto2"}";']
        if file.syntax == "editions":
            head = [f'edition = "{Edition.Name(file.edition).removeprefix("EDITION_")}";']
        if file.package:
            head.append(f"package {file.package};")
        kinds = dict.fromkeys(file.public_dependency, "public ")
        imports = [f"import {kinds.get(i, '')}{_quote(n)};" for i, n in enumerate(file.dependency)]
        body = [line for each in file.message_type for line in self._message(each)]
        body += [line for each in file.enum_type for line in self._enum(each)]
        body += self._extensions(file.extension)
        body += [line for each in file.service for line in self._service(each)]
        parts = head, sorted(imports) if self._normalize else imports, self._statements(file), body
        return "\n".join("".join(f"{line}\n" for line in part) for part in parts if part)

    def _options(self, owner: Any) -> Lines:
        for option, value in options_in(self._pool, owner.options):
            name = f"(.{option.full_name})" if option.is_extension else option.name
            for each in value if option.is_repeated else [value]:
                yield f"{name.replace('(.confluent.', '(confluent.')} = {_constant(option, each)}"

    def _statements(self, owner: Any) -> list[str]:
        return [f"option {each};" for each in self._options(owner)]

    def _brackets(self, owner: Any, first: Iterable[str] = ()) -> str:
        options = [*first, *self._options(owner)]
        return f" [{', '.join(options)}]" if options else ""

    def _message(self, message: DescriptorProto) -> Lines:
        body = [*self._statements(message), *_reserved(message, 1), *self._members(message)]
        body += [line for each in message.enum_type for line in self._enum(each)]
        body += [f"extensions {each.start} to {each.end - 1};" for each in message.extension_range]
        return _block(f"message {message.name}", [*body, *self._extensions(message.extension)])

    def _members(self, message: DescriptorProto) -> Lines:
        """A map's entries are a nested message too, whose place is that of the map's field."""
        nested = list(message.nested_type)
        entries = {each.name: each for each in nested if each.options.map_entry}
        fields = list(message.field)
        if self._normalize and not entries:
            lowest: dict[int, int] = {}  # A oneof's fields stay together.
            for each in sorted(fields, key=lambda each: each.number):
                lowest.setdefault(_oneof_of(each), each.number)
            lowest.pop(-1, None)
            fields.sort(key=lambda each: (lowest.get(_oneof_of(each), each.number), each.number))
        for index, group in groupby(fields, _oneof_of):
            if index >= 0:
                oneof = message.oneof_decl[index]
                lines = [self._field(each, self._type(each)) for each in group]
                yield from _block(f"oneof {oneof.name}", [*self._statements(oneof), *lines])
                continue
            for field in group:
                entry = entries.get(field.type_name.rpartition(".")[2])
                if entry is None or entry not in nested:
                    yield self._field(field, self._label(field) + self._type(field))
                    continue
                while (before := nested.pop(0)) != entry:
                    yield from self._message(before)
                yield self._field(field, f"map<{', '.join(map(self._type, entry.field))}>")
        for rest in nested:
            yield from self._message(rest)

    def _label(self, field: Field) -> str:
        if field.label == Field.LABEL_REPEATED:
            return "repeated "
        if not self._file.syntax:
            return "required " if field.label == Field.LABEL_REQUIRED else "optional "
        return "optional " if field.proto3_optional else ""

    def _type(self, field: Field) -> str:
        return field.type_name or Field.Type.Name(field.type).removeprefix("TYPE_").lower()

    def _field(self, field: Field, kind: str) -> str:
        first = []
        if field.HasField("default_value"):
            value = field.default_value  # That of bytes is escaped already.
            texts = {Field.TYPE_STRING: _quote(value), Field.TYPE_BYTES: f'"{value}"'}
            first.append(f"default = {texts.get(field.type, value)}")
        if field.HasField("json_name"):
            first.append(f"json_name = {_quote(field.json_name)}")
        return f"{kind} {field.name} = {field.number}{self._brackets(field, first)};"

    def _enum(self, enum: EnumDescriptorProto) -> Lines:
        values = list(enum.value)
        if self._normalize:  # The first is the default.
            values[1:] = sorted(values[1:], key=lambda each: each.number)
        lines = [f"{each.name} = {each.number}{self._brackets(each)};" for each in values]
        return _block(f"enum {enum.name}", [*self._statements(enum), *_reserved(enum, 0), *lines])

    def _extensions(self, fields: Iterable[Field]) -> Lines:
        for extended, group in groupby(fields, lambda each: each.extendee):
            lines = [self._field(each, self._label(each) + self._type(each)) for each in group]
            yield from _block(f"extend {extended}", lines)

    def _service(self, service: ServiceDescriptorProto) -> Lines:
        lines = self._statements(service)
        for each in service.method:
            takes = "stream " * each.client_streaming + each.input_type
            gives = "stream " * each.server_streaming + each.output_type
            head = f"rpc {each.name}({takes}) returns ({gives})"
            has_body = each.HasField("options")
            lines += _block(head, self._statements(each)) if has_body else [f"{head};"]
        return _block(f"service {service.name}", lines)


def _oneof_of(field: Field) -> int:
    return field.oneof_index if field.HasField("oneof_index") and not field.proto3_optional else -1


def _block(head: str, lines: Iterable[str]) -> Lines:
    yield f"{head} {{"
    yield from (f"  {line}" for line in lines)
    yield "}"


def _reserved(owner: DescriptorProto | EnumDescriptorProto, past_end: int) -> Lines:
    for each in owner.reserved_range:
        last = each.end - past_end
        yield f"reserved {each.start}{f' to {last}' if last != each.start else ''};"
    yield from (f"reserved {_quote(name)};" for name in owner.reserved_name)


def _quote(text: str | bytes) -> str:
    return f'"{text_encoding.CEscape(text.encode() if isinstance(text, str) else text, False)}"'


def _constant(option: Any, value: Any) -> str:
    if isinstance(value, Message):
        return f"{{ {text_format.MessageToString(value, as_one_line=True)} }}"
    if option.enum_type and value in option.enum_type.values_by_number:
        return str(option.enum_type.values_by_number[value].name)
    return _quote(value) if isinstance(value, str | bytes) else str(value).lower()
