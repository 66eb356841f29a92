"""Java's .properties files, as editors on any system save them.

The javaproperties package would add 2 MB and 20 ms to every broker (it imports xml, email and
urllib), so it serves only as the oracle in this module's tests.
"""

import codecs
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_BLANKS = " \t\f"
_ENTRY = re.compile(r"((?:\\.|[^=: \t\f])*)[ \t\f]*[=:]?[ \t\f]*(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(u.{0,4}|.)", re.DOTALL)
_CONTROL_CHARACTERS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


class PropertiesError(Exception):
    """A file that cannot be read. The message is one line, with the cause and the remedy."""


@dataclass(frozen=True, slots=True)
class Property:
    value: str
    line: int  # Where the entry starts, counted from 1.


def read_properties(path: str | os.PathLike[str], *, trim: bool = True) -> dict[str, Property]:
    """Read a file. The last of a repeated key wins. Kafka trims the values of its settings."""
    try:
        with open(path, "rb") as file:
            text = _decode(file.read())
    except OSError as error:
        raise PropertiesError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if text is None:
        raise PropertiesError(f"{path} is not a text file. Save it as plain text, in UTF-8.")

    properties = {}
    for number, line in _logical_lines(text):
        entry = _ENTRY.fullmatch(line)
        assert entry is not None  # Every part of the pattern is optional.
        try:
            key, value = _unescape(entry[1]), _unescape(entry[2])
        except ValueError:
            raise PropertiesError(
                f"{path}, line {number}: \\u must be followed by a character's four hex digits. "
                "In a path, write / or \\\\ for each backslash."
            ) from None
        properties[key] = Property(value.strip() if trim else value, number)
    return properties


def format_properties(values: Mapping[str, str]) -> str:
    """Write entries in ASCII, which Java reads the same whatever encoding it assumes."""
    return "".join(
        f"{_escape(key, '[ =:#!]')}={_escape(value, '^ ')}\n" for key, value in values.items()
    )


def _decode(data: bytes) -> str | None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    else:
        data = data.removeprefix(codecs.BOM_UTF8)
        encodings = ["utf-8", "iso-8859-1"]
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        return None if "\0" in text else text
    return None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Drop blank lines and comments, and join lines that end in an unescaped backslash."""
    lines = enumerate(re.split(r"\r\n|\r|\n", text), start=1)
    for number, line in lines:
        line = line.lstrip(_BLANKS)
        if line.startswith(("#", "!")):
            continue
        while (len(line) - len(line.rstrip("\\"))) % 2:
            line = line[:-1] + next(lines, (0, ""))[1].lstrip(_BLANKS)
        if line:
            yield number, line


def _unescape(text: str) -> str:
    def replace(match: re.Match[str]) -> str:
        escape = match[1]
        if not escape.startswith("u"):
            return _CONTROL_CHARACTERS.get(escape, escape)
        if not re.fullmatch("u[0-9a-fA-F]{4}", escape):
            raise ValueError(escape)
        return chr(int(escape[1:], 16))

    # Escapes are UTF-16 units. The round trip joins surrogate pairs and refuses lone halves.
    return _ESCAPE.sub(replace, text).encode("utf-16", "surrogatepass").decode("utf-16")


def _escape(text: str, special: str) -> str:
    def as_utf16_units(match: re.Match[str]) -> str:
        return "".join(f"\\u{unit}" for unit in match[0].encode("utf-16-be").hex(" ", 2).split())

    return re.sub("[^ -~]", as_utf16_units, re.sub(rf"\\|{special}", r"\\\g<0>", text))
