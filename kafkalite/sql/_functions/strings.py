"""Functions of text. Many take BYTES too. Positions count from 1."""

import re
import unicodedata
import uuid
from collections.abc import Callable
from typing import Any, AnyStr

from kafkalite.sql._functions.definitions import Binding, Section
from kafkalite.sql._types import STRING
from kafkalite.sql._values.limits import check_items, check_length

section = Section("Text")
_SPACE_AND_CONTROLS = "".join(map(chr, range(33)))

section("LEN(text S) -> INTEGER", doc="How many characters or bytes.\nLEN('café') gives 4")(len)
section("UCASE(text STRING) -> STRING", doc="In upper case.\nUCASE('Fig') gives \"FIG\"")(str.upper)
section("LCASE(text STRING) -> STRING", doc="In lower case.\nLCASE('Fig') gives \"fig\"")(str.lower)


@section("INITCAP(text STRING) -> STRING")
def initcap(text: str) -> str:
    """Each word with its first letter in upper case and the rest in lower.

    INITCAP('ripe  FIG-tree') gives "Ripe  Fig-tree"
    """
    return re.sub(r"\S+", lambda word: word[0].capitalize(), text)


@section("TRIM(text STRING) -> STRING")
def trim(text: str) -> str:
    """Without the spaces and control characters at either end.

    TRIM('  ripe fig ') gives "ripe fig"
    """
    return text.strip(_SPACE_AND_CONTROLS)


def joined(separator: AnyStr, parts: list[AnyStr]) -> AnyStr:
    check_length(sum(map(len, parts)) + len(separator) * (len(parts) - 1))
    return separator.join(parts)


@section("CONCAT(part S...) -> S", nulls=True, by_type=True, fails=True)
def concat(call: Binding) -> Callable[..., Any]:
    """The parts one after another, leaving out NULLs. `a || b` means the same.

    CONCAT('fig', NULL, 's') gives "figs"
    """
    nothing: Any = "" if call.result == STRING else b""
    return lambda *parts: joined(nothing, [*filter(None, parts)])


@section("CONCAT_WS(separator S, part S...) -> S", nulls=True, fails=True)
def concat_ws(separator: Any, *parts: Any) -> Any:
    """The parts with a separator between them, leaving out NULLs.

    CONCAT_WS('/', 'a', NULL, 'b') gives "a/b"
    """
    return None if separator is None else joined(separator, [p for p in parts if p is not None])


@section("SUBSTRING(text S, position INTEGER, [length INTEGER]) -> S")
def substring(text: AnyStr, position: int, length: int | None = None) -> AnyStr:
    """The part from a position on. A negative position counts from the end.

    SUBSTRING('orchard', 3, 4) gives "char"
    SUBSTRING('orchard', -4) gives "hard"
    """
    start = position - 1 if position > 0 else max(len(text) + position, 0) if position else 0
    return text[start:] if length is None else text[start : start + max(length, 0)]


@section(
    "INSTR(text STRING, part STRING, [position INTEGER], [occurrence INTEGER]) -> INTEGER",
    nulls=True,
)
def instr(text: Any, part: Any, position: Any = 1, occurrence: Any = 1) -> int:
    """Where a part is found, or 0. A negative position searches backward from there.

    INSTR('banana', 'an') gives 2
    INSTR('banana', 'a', 3, 2) gives 6
    INSTR('banana', 'an', -1) gives 4
    """
    if text is None or part is None or not position or not 0 < (occurrence or 0) <= len(text) + 1:
        return 0
    backward = position < 0
    haystack, needle = (text[::-1], part[::-1]) if backward else (text, part)
    found: int = abs(position) - 2
    for _ in range(occurrence):
        if (found := haystack.find(needle, found + 1)) < 0:
            return 0
    return len(text) - found - len(part) + 1 if backward else found + 1


@section("REPLACE(text STRING, old STRING, new STRING) -> STRING", fails=True)
def replace(text: str, old: str, new: str) -> str:
    """With every occurrence of one text replaced by another.

    REPLACE('1,000,000', ',', '') gives "1000000"
    """
    if len(new) > len(old):
        check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _padding(text: AnyStr, length: int, padding: AnyStr) -> AnyStr:
    check_length(length)
    missing = max(length - len(text), 0)
    return (padding * (missing // len(padding) + 1))[:missing]


@section("LPAD(text S, length INTEGER, padding S) -> S", fails=True)
def lpad(text: AnyStr, length: int, padding: AnyStr) -> AnyStr | None:
    """Padded at its start, or cut, to a length. NULL for no padding or a negative length.

    LPAD('42', 5, '0') gives "00042"
    """
    return _padding(text, length, padding) + text[:length] if padding and length >= 0 else None


@section("RPAD(text S, length INTEGER, padding S) -> S", fails=True)
def rpad(text: AnyStr, length: int, padding: AnyStr) -> AnyStr | None:
    """Padded at its end, or cut, to a length. NULL for no padding or a negative length.

    RPAD('fig', 6, '.-') gives "fig.-."
    """
    return text[:length] + _padding(text, length, padding) if padding and length >= 0 else None


@section("SPLIT(text S, delimiter S) -> ARRAY<S>", fails=True)
def split(text: AnyStr, delimiter: AnyStr) -> list[AnyStr]:
    """The parts between delimiters. An empty delimiter separates every character or byte.

    SPLIT('a,,b', ',') gives ["a","","b"]
    SPLIT('ab', '') gives ["a","b"]
    """
    check_items(text.count(delimiter))
    if delimiter:
        return text.split(delimiter)
    return [text[at : at + 1] for at in range(len(text) or 1)]


@section(
    "SPLIT_TO_MAP(text STRING, between_entries STRING, after_key STRING) -> MAP<STRING, STRING>",
    fails=True,
)
def split_to_map(text: str, between_entries: str, after_key: str) -> dict[str, str] | None:
    """A map of the entries in a text. The last of a repeated key wins.

    A value ends at any second `after_key`. An empty delimiter makes the result NULL.

    SPLIT_TO_MAP('a=1&b=2&c', '&', '=') gives {"a":"1","b":"2"}
    """
    if not between_entries or not after_key:
        return None
    entries = (entry.split(after_key, 2) for entry in split(text, between_entries))
    return {entry[0]: entry[1] for entry in entries if len(entry) > 1}


@section("ELT(n INTEGER, [choice STRING...]) -> STRING", nulls=True)
def elt(n: int | None, *choices: str | None) -> str | None:
    """The nth of the choices, or NULL if there is none.

    ELT(2, 'low', 'high') gives "high"
    """
    return choices[n - 1] if n and 0 < n <= len(choices) else None


@section("FIELD(text STRING, [choice STRING...]) -> INTEGER", nulls=True)
def field(text: str | None, *choices: str | None) -> int:
    """Which of the choices a text is, or 0.

    FIELD('high', 'low', 'high') gives 2
    """
    return choices.index(text) + 1 if text is not None and text in choices else 0


@section("CHR(code INTEGER) -> STRING", "CHR(escape STRING) -> STRING")
def character(code: int | str) -> str | None:
    r"""The character with a Unicode code point, or NULL if there is none.

    CHR(233) gives "é"
    CHR('\u00e9') gives "é"
    """
    if isinstance(code, int):
        return chr(code) if 0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF else None
    if not re.fullmatch(r"(\\u[0-9a-fA-F]{4})+", code):
        return None
    return bytes.fromhex(code.replace("\\u", "")).decode("utf-16-be", "ignore") or None


@section("UUID() -> STRING", "UUID(bytes BYTES) -> STRING")
def make_uuid(data: bytes | None = None) -> str | None:
    """A random UUID, or the UUID that 16 bytes spell.

    UUID(TO_BYTES('0123456789abcdef', 'ascii')) gives "30313233-3435-3637-3839-616263646566"
    UUID() = UUID() gives false
    """
    if data is None:
        return str(uuid.uuid4())
    return str(uuid.UUID(bytes=data)) if len(data) == 16 else None


_MASKS = "[upper STRING], [lower STRING], [digit STRING], [other STRING]"


@section(f"MASK(text STRING, {_MASKS}) -> STRING", nulls=True)
def mask(text: Any, upper: Any = "X", lower: Any = "x", digit: Any = "n", other: Any = "-") -> Any:
    """Hides each character behind the one for its kind. A NULL leaves that kind as it is.

    MASK('Flat 4b') gives "Xxxx-nx"
    MASK('Flat 4b', '*', NULL, '#', NULL) gives "*lat #b"
    """
    masks = {"Lu": upper, "Ll": lower, "Nd": digit}
    return text and "".join((masks.get(unicodedata.category(c), other) or c)[0] for c in text)


def _partial_mask(from_left: bool, hides_left: bool) -> Callable[..., str | None]:
    def mask_part(text: str | None, count: int | None, *masks: str | None) -> str | None:
        if text is None or count is None:
            return None
        if count < 0:
            raise ValueError("the number of characters cannot be negative")
        cut = count if from_left else max(len(text) - count, 0)
        left, right = text[:cut], text[cut:]
        return f"{mask(left, *masks)}{right}" if hides_left else f"{left}{mask(right, *masks)}"

    return mask_part


for _name, _mask, _which, _result in (
    ("MASK_LEFT", _partial_mask(True, True), "only the first", "nn3456"),
    ("MASK_RIGHT", _partial_mask(False, False), "only the last", "1234nn"),
    ("MASK_KEEP_LEFT", _partial_mask(True, False), "all but the first", "12nnnn"),
    ("MASK_KEEP_RIGHT", _partial_mask(False, True), "all but the last", "nnnn56"),
):
    section(
        f"{_name}(text STRING, count INTEGER, {_MASKS}) -> STRING",
        doc=f"Like MASK, for {_which} characters.\n{_name}('123456', 2) gives \"{_result}\"",
        nulls=True,
        fails=True,
    )(_mask)
