"""From what a person types to a record's bytes."""

from typing import Literal

from kafkalite.records import formats
from kafkalite.web.errors import HttpError

Format = formats.Name | Literal["null"]

_EXPECTED = {"binary": "pairs of hex digits", "integer": "a whole number", "text": "text"}


def parse(part: str, text: str, format: Format) -> bytes | None:
    try:
        return None if format == "null" else formats.write(text, format)
    except ValueError as error:
        expected = _EXPECTED.get(format, "JSON")
        raise HttpError(f"The {part} must be written as {expected}: {error}.") from None
