"""The formats of keys, values and headers. Each is one entry of `FORMATS`."""

import codecs
import json
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from kafkalite.protocol import msgpack_values
from kafkalite.records import envelopes, registered
from kafkalite.records.escapes import unescape, visible

Name = Literal["json", "text", "msgpack", "integer", "binary"]
Choice = Name | Literal["auto", "schema"]
Found = Name | registered.Name | Literal["connect"]

_MAX_INDENTED_DEPTH = 32  # Indenting takes the size times the depth, so deeper JSON stays as it is.
_BYTES_PER_ROW = 16
_CHARACTERS_PER_ROW = 66
_CONTROLS = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^"\[\]{}]+')
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}
_DOTTED = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))
_JSON_START = re.compile(rb"\s*[\[{]")
_MSGPACK_START = re.compile(rb"[\x81-\x8f\x91-\x9f\xdc-\xdf]")  # a map or array that has items
_UNFIT = (ValueError, TypeError, OverflowError, RecursionError, msgspec.DecodeError)


class Format(NamedTuple):
    read: Callable[[bytes], str]  # raises if the bytes do not fit
    write: Callable[[str], bytes]
    is_likely: Callable[[bytes], object]  # whether it is worth trying when none was chosen


class Shown(Struct, frozen=True):
    format: Found | Literal["null"]
    text: str
    size: int
    is_cut: bool = False
    schema_id: int | None = None
    problem: str | None = None  # why no schema could read it


def is_text(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return not _CONTROLS.search(data)


def _read_json(data: bytes) -> str:
    # Laid out, not parsed, so that long numbers keep their digits.
    return unescape(msgspec.json.format(data.decode(), indent=0))


def _read_msgpack(data: bytes) -> str:
    value = msgpack_values.decode(data)
    try:
        return json.dumps(value, ensure_ascii=False)  # many times faster, where it is enough
    except TypeError:
        return msgpack_values.to_json(value)


def _read_integer(data: bytes) -> str:
    if len(data) not in (1, 2, 4, 8):
        raise ValueError("an integer has 1, 2, 4 or 8 bytes")
    return str(int.from_bytes(data, signed=True))


def _is_likely_integer(data: bytes) -> bool:
    """As Java's serializers write them. Most are far smaller than they could be."""
    return len(data) in (4, 8) and data.startswith((b"\0" * (len(data) // 4), b"\xff\xff"))


# In the order in which they are tried.
FORMATS: dict[Name, Format] = {
    "json": Format(
        _read_json,
        lambda text: msgspec.json.format(text.encode(), indent=-1),
        _JSON_START.match,
    ),
    "text": Format(lambda data: data.decode(errors="backslashreplace"), str.encode, is_text),
    "msgpack": Format(
        _read_msgpack,
        lambda text: msgpack_values.encode(msgspec.json.decode(text)),
        _MSGPACK_START.match,  # Almost any short string of bytes is some scalar.
    ),
    "integer": Format(
        _read_integer, lambda text: int(text).to_bytes(8, signed=True), _is_likely_integer
    ),
    "binary": Format(lambda data: data.hex(" "), bytes.fromhex, lambda data: True),
}


def read(
    data: bytes, choice: Choice = "auto", schemas: registered.Schemas | None = None
) -> tuple[Found, str]:
    """Bytes that do not fit the chosen format are binary."""
    if schemas and choice in ("auto", "schema") and (found := schemas.read(data)):
        return found
    if choice == "auto" and (payload := envelopes.payload(data)):
        with suppress(*_UNFIT):
            return "connect", _read_json(payload)
    for name, format in FORMATS.items():
        if name == choice or (choice == "auto" and format.is_likely(data)):
            with suppress(*_UNFIT):
                return name, format.read(data)
    return "binary", FORMATS["binary"].read(data)


def write(text: str, name: Name) -> bytes:
    """Raises a ValueError that names the cause."""
    try:
        return FORMATS[name].write(text)
    except _UNFIT as error:
        raise ValueError(str(error)) from None


def show(
    data: bytes | None,
    choice: Choice,
    *,
    size: int,
    limit: int,
    schemas: registered.Schemas | None = None,
) -> Shown:
    """Laid out over lines, in at most `limit` characters. `data` may be the start of `size`."""
    if data is None:
        return Shown("null", "", 0)
    if is_cut := len(data) < size:
        name, text = _read_start(data, choice)
    else:
        name, text = read(data, choice, schemas)
    if name == "binary":
        dumped = limit // _CHARACTERS_PER_ROW * _BYTES_PER_ROW
        is_tried = choice in ("auto", "schema") and not is_cut
        problem = schemas.why_unread(data) if schemas and is_tried else None
        return Shown(name, dump(data[:dumped]), size, size > dumped, problem=problem)
    if name not in ("text", "integer"):
        text = _indent(visible(text))
    text = visible(text[: limit + 1])
    schema_id = None if name in (*FORMATS, "connect") else int.from_bytes(data[1:5])
    return Shown(name, text[:limit], size, is_cut or len(text) > limit, schema_id)


def _read_start(data: bytes, choice: Choice) -> tuple[Found, str]:
    """Only text makes sense without its end, which may have been cut inside a character."""
    _, whole = codecs.utf_8_decode(data, "replace", False)
    if choice == "text" or (choice in ("auto", "json") and is_text(data[:whole])):
        return read(data[:whole], "text")
    return "binary", ""


def _indent(text: str) -> str:
    changes = map(_DEPTH_CHANGE.__getitem__, _ALL_BUT_BRACKETS.sub("", text))
    if max(accumulate(changes), default=0) <= _MAX_INDENTED_DEPTH:
        with suppress(msgspec.DecodeError):  # MessagePack has NaN, and JSON has not.
            return msgspec.json.format(text, indent=2)
    return text


def dump(data: bytes) -> str:
    rows = (data[at : at + _BYTES_PER_ROW] for at in range(0, len(data), _BYTES_PER_ROW))
    return "\n".join(f"{row.hex(' '):<47}  {row.translate(_DOTTED).decode()}" for row in rows)
