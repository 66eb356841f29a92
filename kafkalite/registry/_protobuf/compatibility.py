"""Whether one Protobuf schema can read what another wrote. Fields are matched by number."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

from kafkalite.registry._format import MAX_PROBLEMS, Problem, Roles

# Types with one encoding. An enum is written as an int32.
_GROUPS = "int32 int64 uint32 uint64 bool enum, sint32 sint64, string bytes, fixed32 sfixed32, fixed64 sfixed64"  # noqa: E501
_GROUP_OF = {name: group for group in _GROUPS.split(",") for name in group.split()}


class Comparison:
    def __init__(self, roles: Roles) -> None:
        self._reader, self._writer = roles
        self._waiting: list[tuple[Any, Any]] = []

    def problems(self, reader: Any, writer: Any) -> list[Problem]:
        return list(islice(self._files(reader, writer), MAX_PROBLEMS))

    def _files(self, reader: Any, writer: Any) -> Iterator[Problem]:
        if reader.package != writer.package:
            yield self._differs("package", repr(reader.package), repr(writer.package))
            return
        yield from self._pair(reader.message_types_by_name, writer.message_types_by_name)
        seen = set()
        for ours, theirs in self._waiting:  # It grows, also by the imported messages in use.
            if (names := (ours.full_name, theirs.full_name)) not in seen:
                seen.add(names)
                yield from self._pair(ours.nested_types_by_name, theirs.nested_types_by_name)
                yield from (each.under(ours.full_name) for each in self._fields(ours, theirs))

    def _pair(self, read: Any, written: Any) -> Iterator[Problem]:
        for name, message in written.items():
            if message.GetOptions().map_entry:
                continue
            if name in read:
                self._waiting.append((read[name], message))
            else:
                reason = f"{self._writer} has this message, and {self._reader} lacks it."
                yield Problem(message.full_name, reason)

    def _fields(self, reader: Any, writer: Any) -> Iterator[Problem]:
        read, written = reader.fields_by_number, writer.fields_by_number
        oneofs = {_oneof(each) for each in reader.fields}
        for field in writer.fields:
            if field.number in read:
                yield from self._field(read[field.number], field)
            elif field.is_required:
                yield Problem(
                    field.name, f"{self._writer} requires it, and {self._reader} lacks it."
                )
            elif _oneof(field) and _oneof(field) in oneofs:
                reason = f"it is in a oneof in {self._writer}, and {self._reader} lacks it."
                yield Problem(field.name, reason)
        # A oneof keeps one of its fields, so they must never have been written together.
        sources: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for field in reader.fields:
            source = written.get(field.number)
            if field.is_required and not (source and source.is_required):
                yield Problem(
                    field.name, f"{self._reader} requires it, and {self._writer} does not."
                )
            if source and _oneof(field):
                sources[_oneof(field)][_oneof(source) or field.name] = field.name
        for oneof, names in sources.items():
            if len(names) > 1:
                reason = (
                    f"{self._writer} can set {' and '.join(names.values())} together, "
                    f"but this oneof in {self._reader} keeps only one of them."
                )
                yield Problem(oneof, reason)

    def _field(self, reader: Any, writer: Any) -> Iterator[Problem]:
        ours, theirs = _type(reader), _type(writer)
        if ours == theirs and reader.message_type:
            self._waiting.append((reader.message_type, writer.message_type))
        if _GROUP_OF.get(ours, ours) != _GROUP_OF.get(theirs, theirs):
            yield self._differs(reader.name, ours, theirs)
        elif reader.is_repeated != writer.is_repeated and not _is_delimited(reader):
            labels = ("repeated" if each.is_repeated else "single" for each in (reader, writer))
            yield self._differs(reader.name, *labels)

    def _differs(self, path: str, ours: str, theirs: str) -> Problem:
        return Problem(path, f"it is {theirs} in {self._writer} and {ours} in {self._reader}.")


def _type(field: Any) -> str:
    if field.message_type:
        is_map = field.message_type.GetOptions().map_entry
        return "a map" if is_map else f"message {field.message_type.full_name}"
    return Field.Type.Name(field.type).removeprefix("TYPE_").lower()


def _is_delimited(field: Any) -> bool:
    """One of these is written just as a list of one is. Lists of numbers are packed."""
    return field.type in (Field.TYPE_STRING, Field.TYPE_BYTES, Field.TYPE_MESSAGE)


def _oneof(field: Any) -> str:
    """Not the one that protoc makes up for each `optional` field."""
    oneof = field.containing_oneof
    is_real = oneof and not (len(oneof.fields) == 1 and oneof.name.lstrip("X_") == field.name)
    return str(oneof.name) if is_real else ""
