"""The transforms that add and drop headers."""

from collections.abc import Iterable
from typing import Any, Literal

from kafkalite.connect._data.plugins import R, Transform
from kafkalite.connect._data.records import Header, Record
from kafkalite.connect._data.schema import Schema
from kafkalite.connect._data.text import parse_header_text
from kafkalite.connect._errors import Problem
from kafkalite.connect._settings import Settings, setting
from kafkalite.connect._transforms.base import (
    NullSettings,
    PartTransform,
    Plan,
    field_of,
    names,
    with_fields,
)


class InsertSettings(Settings):
    header: str = setting(doc="The header's name.")
    value_literal: str = setting(doc="The header's value.")


class InsertHeader(Transform):
    """Adds a header with a fixed value."""

    settings: InsertSettings

    def __init__(self, settings: InsertSettings) -> None:
        super().__init__(settings)
        schema, value = parse_header_text(settings.value_literal)
        self._header = Header(settings.header, value, schema)

    def apply(self, record: R) -> R:
        return record.replace(headers=(*record.headers, self._header))


class DropSettings(Settings):
    headers: tuple[str, ...] = setting(parse=names, doc="The names of the headers to drop.")


class DropHeaders(Transform):
    """Drops headers by name."""

    settings: DropSettings

    def apply(self, record: R) -> R:
        dropped = self.settings.headers
        return record.replace(headers=[each for each in record.headers if each.name not in dropped])


class FromSettings(NullSettings):
    fields: tuple[str, ...] = setting(parse=names, doc="The fields to take.")
    headers: tuple[str, ...] = setting(parse=names, doc="A header's name for each field.")
    operation: Literal["move", "copy"] = setting(doc="Whether the fields go or stay.")

    def check(self) -> Iterable[Problem]:
        if len(self.fields) != len(self.headers):
            yield Problem("headers", f"Give {len(self.fields)}: one for each of fields.")


class HeaderFrom(PartTransform):
    """Moves or copies fields into headers."""

    settings: FromSettings

    def plan(self, schema: Schema | None) -> Plan:
        pairs = zip(self.settings.headers, self.settings.fields, strict=True)
        taken = [(header, field, schema and field_of(schema, field)) for header, field in pairs]
        moved = self.settings.fields if self.settings.operation == "move" else ()

        def split(value: dict[str, Any], record: Record) -> tuple[Any, list[Header]]:
            headers = [Header(name, value.get(field), part) for name, field, part in taken]
            rest = {n: item for n, item in value.items() if n not in moved} if moved else None
            return rest, headers

        if schema and moved:
            return with_fields(schema, [f for f in schema.fields if f.name not in moved]), split
        return schema, split

    def with_part(self, record: R, schema: Schema | None, value: Any) -> R:
        rest, headers = value
        record = record.replace(headers=(*record.headers, *headers))
        return record if rest is None else super().with_part(record, schema, rest)
