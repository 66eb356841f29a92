"""Between a record's bytes and text that a person reads or types."""

import codecs
import contextlib
import re
from typing import Literal

import msgspec
from msgspec import Struct

from kafkalite.protocol import msgpack_values
from kafkalite.web.errors import HttpError

Format = Literal["text", "json", "msgpack", "binary", "null"]

KEPT_BYTES = 64 * 1024  # of one key or value; a longer one is shown from its start
_SHOWN_CHARACTERS = 16 * 1024
_DUMPED_BYTES = 1024
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_UNREADABLE = (ValueError, TypeError, OverflowError, RecursionError, msgspec.DecodeError)


class Shown(Struct, frozen=True):
    format: Format
    text: str
    size: int
    is_cut: bool = False


def show(data: bytes | None, size: int | None = None) -> Shown:
    """`size` is that of the whole, if `data` is only its start."""
    if data is None:
        return Shown("null", "", 0)
    size = size or len(data)
    format, text = _read(data, is_whole=size == len(data))
    is_cut = size > (_DUMPED_BYTES if format == "binary" else len(data))
    return Shown(format, text[:_SHOWN_CHARACTERS], size, is_cut or len(text) > _SHOWN_CHARACTERS)


def _read(data: bytes, *, is_whole: bool) -> tuple[Format, str]:
    with contextlib.suppress(UnicodeError):
        text = codecs.getincrementaldecoder("utf-8")().decode(data, final=is_whole)
        if text.lstrip().startswith(("{", "[")):
            with contextlib.suppress(*_UNREADABLE):
                # Laid out, not parsed, so that long numbers keep their digits.
                return "json", msgspec.json.format(text, indent=2)
        if not _CONTROLS.search(text):
            return "text", text
    with contextlib.suppress(*_UNREADABLE):
        # Almost any short string of bytes is some msgpack scalar, so only containers count.
        if (value := msgpack_values.decode(data)) and isinstance(value, dict | list):
            return "msgpack", msgpack_values.to_json(value, indent=2)
    return "binary", _dump(data[:_DUMPED_BYTES])


def _dump(data: bytes) -> str:
    rows = (data[start : start + 16] for start in range(0, len(data), 16))
    return "\n".join(
        f"{row.hex(' '):<47}  {''.join(chr(b) if 32 <= b < 127 else '.' for b in row)}"
        for row in rows
    )


def parse(text: str, format: Format) -> bytes | None:
    try:
        match format:
            case "null":
                return None
            case "binary":
                return bytes.fromhex(text)
            case "msgpack":
                return msgpack_values.encode(msgspec.json.decode(text))
            case "json":
                return msgspec.json.format(text.encode(), indent=-1)
            case "text":
                return text.encode()
    except _UNREADABLE as error:
        expected = "pairs of hex digits" if format == "binary" else "JSON"
        raise HttpError(f"The value must be written as {expected}: {error}.") from None
