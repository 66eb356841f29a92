"""The lines with which /query answers. Values stay JSON, so that no number is rounded."""

from typing import NamedTuple

import msgspec
from msgspec import Struct


class Header(Struct, rename="camel"):
    column_names: list[str]
    column_types: list[str]


class Row(Struct):
    columns: list[msgspec.Raw]
    tombstone: bool = False
    """Whether a table has lost the row with this key."""

    def cells(self) -> list[str | None]:
        return [_cell(bytes(value)) for value in self.columns]


class End(NamedTuple):
    message: str


class Notice(Struct):
    """Some records could not be read or evaluated, and the query goes on."""

    message: str


class Failure(Struct):
    message: str


class _Line(Struct, rename="camel"):
    header: Header | None = None
    row: Row | None = None
    final_message: str = ""
    warning: Notice | None = None
    error_message: Failure | None = None


Event = Header | Row | End | Notice | str
"""A str is a line of PRINT."""

_decode = msgspec.json.Decoder(_Line).decode


def read_line(line: bytes) -> Event | Failure:
    if not line.startswith(b"{"):
        return line.decode(errors="backslashreplace")
    found = _decode(line)
    message = found.error_message or found.warning
    return found.row or found.header or message or End(found.final_message)


def is_record(event: Event) -> bool:
    """PRINT's other lines name the formats."""
    return isinstance(event, Row) or (isinstance(event, str) and event.startswith("rowtime"))


def _cell(value: bytes) -> str | None:
    if value == b"null":
        return None
    return msgspec.json.decode(value, type=str) if value.startswith(b'"') else value.decode()
