"""The format DELIMITED: one line of CSV. An empty field is NULL, and times are numbers."""

import re
from collections.abc import Callable
from typing import Any

from kafkalite.sql._formats.format import Row, RowCodec
from kafkalite.sql._types import BOOLEAN, STRING, TIMES, Columns
from kafkalite.sql._values.documents import from_document
from kafkalite.sql._values.text import from_text, to_text


def codec(columns: Columns, delimiter: str) -> RowCodec:
    return RowCodec(_decoder(columns, delimiter), _encoder(columns, delimiter))


def _splitter(delimiter: str) -> Callable[[str], list[str]]:
    """Not the `csv` module, whose limit on a field's size is small and belongs to the process."""
    end = re.escape(delimiter)
    field = re.compile(rf'(?:"((?:[^"]++|"")*+)" *?|(?!")([^{end}\r\n]*+))({end}|\Z)')

    def split(line: str) -> list[str]:
        if '"' not in line and "\n" not in line and "\r" not in line:
            return line.split(delimiter)
        fields: list[str] = []
        at = 0
        while match := field.match(line, at):
            fields.append(match[2] if match[1] is None else match[1].replace('""', '"'))
            if not match[3]:
                return fields
            at = match.end()
        raise ValueError(f"field {len(fields) + 1} has a stray quote or line break")

    return split


def _decoder(columns: Columns, delimiter: str) -> Callable[[bytes], Row]:
    split = _splitter(delimiter)
    readers = [
        (name, from_text(type) if type in (STRING, BOOLEAN) else from_document(type))
        for name, type in columns
    ]

    def decode(data: bytes) -> Row:
        fields = split(str(data, "utf-8").removeprefix("\ufeff").rstrip("\r\n"))
        if len(fields) != len(readers):
            raise ValueError(f"it has {len(fields)} fields in place of {len(readers)}")
        row = []
        for (name, read), field in zip(readers, fields, strict=False):
            try:
                row.append(read(field) if field else None)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return tuple(row)

    return decode


def _encoder(columns: Columns, delimiter: str) -> Callable[[Row], bytes]:
    # More is quoted than must be, just as ksqlDB does, since equal keys need equal bytes.
    anywhere = rf'[{re.escape(delimiter)}"\r\n]|[\x00-\x20]\Z'
    first, later = (
        re.compile(f"{start}|{anywhere}").search for start in (r"\A(?![0-9A-Za-z])", r"\A[\x00-#]")
    )
    writers: list[tuple[Callable[[Any], str], Callable[[str], object]]] = [
        (str if type in TIMES else to_text(type), later if position else first)
        for position, (_, type) in enumerate(columns)
    ]

    def encode(row: Row) -> bytes:
        fields = []
        for (write, needs_quotes), value in zip(writers, row, strict=True):
            if value is None:
                fields.append("")
            elif needs_quotes(text := write(value)):
                fields.append('"' + text.replace('"', '""') + '"')
            else:
                fields.append(text)
        return delimiter.join(fields).encode()

    return encode
