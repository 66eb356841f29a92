"""Between text, bytes and numbers."""

import hashlib
import struct
from collections.abc import Callable
from typing import Any

from kafkalite.sql._functions.definitions import Section
from kafkalite.sql._values.limits import check_length
from kafkalite.sql._values.text import base64_text, parse_base64
from kafkalite.system.java.numbers import quoted

section = Section("Bytes and encodings")


def _parse_hex(text: str) -> bytes:
    """`0x1f` and `X'1f'` are also written."""
    if text[:2] == "0x":
        return bytes.fromhex("0" * (len(text) % 2) + text[2:])
    return bytes.fromhex(text[2:-1] if text[:2] in ("x'", "X'") and text[-1] == "'" else text)


_ENCODINGS: dict[str, tuple[Callable[[str], bytes], Callable[[bytes], str]]] = {
    "hex": (_parse_hex, lambda data: data.hex().upper()),
    "utf8": (str.encode, lambda data: data.decode(errors="replace")),
    "ascii": (lambda text: text.encode("ascii", "replace"), lambda b: b.decode("ascii", "replace")),
    "base64": (parse_base64, base64_text),
}


def _encoding(name: str) -> tuple[Callable[[str], bytes], Callable[[bytes], str]]:
    if name.lower() not in _ENCODINGS:
        raise ValueError(f"the encoding must be hex, utf8, ascii or base64, not {quoted(name)}")
    return _ENCODINGS[name.lower()]


@section("TO_BYTES(text STRING, encoding STRING) -> BYTES", fails=True)
def to_bytes(text: str, encoding: str) -> bytes:
    """The bytes that a text spells in `'hex'`, `'utf8'`, `'ascii'` or `'base64'`.

    TO_BYTES('666967', 'hex') = TO_BYTES('fig', 'utf8') gives true
    """
    return _encoding(encoding)[0](text)


@section("FROM_BYTES(bytes BYTES, encoding STRING) -> STRING", fails=True)
def from_bytes(data: bytes, encoding: str) -> str:
    """Bytes as text, in one of the encodings of TO_BYTES.

    FROM_BYTES(TO_BYTES('é', 'utf8'), 'hex') gives "C3A9"
    """
    check_length(len(data))
    return _encoding(encoding)[1](data)


@section("ENCODE(text STRING, from STRING, to STRING) -> STRING", fails=True)
def encode(text: str, old: str, new: str) -> str:
    """A text in another of the encodings of TO_BYTES.

    ENCODE('fig', 'utf8', 'base64') gives "Zmln"
    ENCODE('é', 'utf8', 'hex') gives "c3a9"
    """
    encoded = from_bytes(to_bytes(text, old), new)
    return encoded.lower() if new.lower() == "hex" else encoded


def _number_reader(letter: str) -> Callable[..., Any]:
    forms = {
        "BIG_ENDIAN": struct.Struct(f">{letter}"),
        "LITTLE_ENDIAN": struct.Struct(f"<{letter}"),
    }

    def read(data: bytes, order: str = "BIG_ENDIAN") -> Any:
        if not (form := forms.get(order.upper())):
            raise ValueError(f"the order must be BIG_ENDIAN or LITTLE_ENDIAN, not {quoted(order)}")
        if len(data) != form.size:
            raise ValueError(f"this number needs {form.size} bytes, not {len(data)}")
        return form.unpack(data)[0]

    return read


for _type, _letter, _hex, _result in (
    ("INT", "i", "00000100", "256"),
    ("BIGINT", "q", "fffffffffffffffe", "-2"),
    ("DOUBLE", "d", "3ff8000000000000", "1.5"),
):
    section(
        f"{_type}_FROM_BYTES(bytes BYTES, [order STRING]) -> {_type}",
        doc=f"""The number in {len(_hex) // 2} bytes, in `'BIG_ENDIAN'` or else `'LITTLE_ENDIAN'`.
        {_type}_FROM_BYTES(TO_BYTES('{_hex}', 'hex')) gives {_result}""",
        fails=True,
    )(_number_reader(_letter))


@section("MD5(text STRING) -> STRING")
def md5(text: str) -> str:
    """The MD5 digest of a text's UTF-8, in hex.

    MD5('abc') gives "900150983cd24fb0d6963f7d28e17f72"
    """
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
