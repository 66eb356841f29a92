"""Records of one message. After the schema's id they have the message's place in its file."""

from functools import cached_property
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError, EncodeError, Message
from google.protobuf.message_factory import GetMessageClass

from kafkalite.registry._avro.reading import Input, read_long
from kafkalite.registry._avro.writing import Output, write_long
from kafkalite.registry._format import (
    MAX_DEPTH,
    PREFIX_BYTES,
    Codec,
    encode_json,
    load_json,
    misfit,
    too_deep,
)
from kafkalite.registry._model import Schema
from kafkalite.registry._protobuf.values import Converters


def _places(file: Any) -> dict[tuple[int, ...], Any]:
    """Every message by its indexes: (1, 0) is the first that is nested in the second."""
    listed = FileDescriptorProto.FromString(file.serialized_pb).message_type
    found: list[tuple[tuple[int, ...], Any]]
    found = [((i,), file.message_types_by_name[each.name]) for i, each in enumerate(listed)]
    for place, message in found:
        found += [((*place, i), each) for i, each in enumerate(message.nested_types)]
    return dict(found)


def find_message(file: Any, name: str | None) -> Any:
    """By its full name, or its name within the package. With none, the first."""
    messages = list(_places(file).values())
    for message in messages:
        if name is None or message.full_name in (name, f"{file.package}.{name}"):
            return message
    known = ", ".join(each.full_name for each in messages[:20]) or "none"
    raise ValueError(f"the schema has no message{f' {name}' if name else ''}. It has {known}")


class ProtobufCodec(Codec):
    def __init__(self, id: int, schema: Schema, message: Any) -> None:
        super().__init__(id, schema, message)
        self.message_class = GetMessageClass(message)
        self._places = _places(message.file)
        self._siblings: dict[tuple[int, ...], ProtobufCodec] = {}
        place = next(at for at, each in self._places.items() if each is message)
        out = Output(self._prefix)
        for number in (0,) if place == (0,) else (len(place), *place):  # as Avro writes longs
            write_long(number, out)
        self._prefix = bytes(out)

    @cached_property
    def _read(self) -> Any:
        return Converters().reader(self.definition)

    @cached_property
    def _fill(self) -> Any:
        return Converters().filler(self.definition)

    def of_record(self, data: bytes) -> "ProtobufCodec":
        return self if data.startswith(self._prefix) else self._locate(data)[0]

    def _locate(self, data: bytes) -> tuple["ProtobufCodec", int]:
        source = Input(data, PREFIX_BYTES)
        try:
            count = read_long(source)
            place = (
                tuple(read_long(source) for _ in range(min(count, MAX_DEPTH))) if count else (0,)
            )
        except IndexError:
            raise ValueError("the record ends before it names its message") from None
        if place not in self._siblings:
            if place not in self._places:
                raise ValueError(f"schema {self.id} has no message at {list(place)}")
            self._siblings[place] = ProtobufCodec(self.id, self.schema, self._message_at(place))
        return self._siblings[place], source.at

    def _message_at(self, place: tuple[int, ...]) -> Any:
        """No record is a map's entry. Java's clients leave those out when they count."""
        message = self._places[place]
        if message.GetOptions().map_entry:
            nested = message.containing_type.nested_types
            others = [each for each in nested if not each.GetOptions().map_entry]
            return others[place[-1]] if place[-1] < len(others) else message
        return message

    def encode(self, value: Any) -> bytes:
        if isinstance(value, Message):
            if value.DESCRIPTOR.full_name != self.definition.full_name:
                raise misfit(value.DESCRIPTOR.full_name, self.definition.full_name)
            message = value
        else:
            try:
                self._fill(message := self.message_class(), value)
            except RecursionError:
                raise too_deep() from None
        try:
            return self._prefix + message.SerializeToString()
        except EncodeError as error:
            raise ValueError(str(error)) from None

    def decode(self, data: bytes, raw: bool = False) -> Any:
        codec, start = self, len(self._prefix)
        if not data.startswith(self._prefix):
            codec, start = self._locate(data)
        try:
            message = codec.message_class.FromString(data[start:])
        except DecodeError:
            raise ValueError(f"the record is not a {codec.definition.full_name}") from None
        return message if raw else codec._read(message)

    def to_json(self, data: bytes, *, standard: bool = False) -> str:
        try:
            value = json_format.MessageToDict(
                self.decode(data, raw=True),
                always_print_fields_with_no_presence=not standard,
                preserving_proto_field_name=not standard,
                descriptor_pool=self.definition.file.pool,
            )
        except (json_format.Error, DecodeError, TypeError) as error:  # an Any of an unknown type
            raise ValueError(str(error)) from None
        return encode_json(value).decode()

    def from_json(self, text: str | bytes) -> bytes:
        value, message = load_json(text), self.message_class()
        if not isinstance(value, dict) and self.definition.file.package != "google.protobuf":
            raise misfit(value, "an object")
        try:
            json_format.ParseDict(value, message, descriptor_pool=self.definition.file.pool)
        except (json_format.Error, TypeError, OverflowError) as error:
            raise ValueError(" ".join(str(error).split()).rstrip(".")) from None
        return self.encode(message)
