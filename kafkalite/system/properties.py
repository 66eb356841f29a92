"""Java's .properties files, in UTF-8, as editors on any system save them.

The javaproperties package would add 2 MB and 20 ms to every broker (it imports xml, email and
urllib), so it serves only as the oracle in this module's tests.
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_BLANKS = " \t\f"
_ENTRY = re.compile(r"((?:\\.|[^=: \t\f])*)[ \t\f]*[=:]?[ \t\f]*(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(u.{0,4}|.)", re.DOTALL)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # what decoding makes of a byte that is not UTF-8
_CONTROL_CHARACTERS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


class PropertiesError(Exception):
    """A file that cannot be read. The message is one line, with the cause and the remedy."""


@dataclass(frozen=True, slots=True)
class Property:
    value: str
    line: int  # Where the entry starts, counted from 1.


def read_properties(path: str | os.PathLike[str], *, trim: bool = True) -> dict[str, Property]:
    try:
        with open(path, "rb") as file:
            return parse_properties(file.read(), path, trim=trim)
    except OSError as error:
        raise PropertiesError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def parse_properties(
    data: bytes, path: str | os.PathLike[str], *, trim: bool = True
) -> dict[str, Property]:
    """The last of a repeated key wins. Kafka trims the values of its settings.

    A comment may hold any bytes. No message quotes the file, since any line may be a password.
    """
    properties = {}
    for number, line in _logical_lines(data.decode("utf-8-sig", "surrogateescape")):
        at = f"{path}, line {number}"
        if "\0" in line:
            raise PropertiesError(
                f"{at}: it has zero bytes, so the file is in UTF-16 or is not text. "
                "Save it as UTF-8."
            )
        if _STRAY_BYTE.search(line):
            raise PropertiesError(f"{at}: this setting is not in UTF-8. Save the file as UTF-8.")
        entry = _ENTRY.fullmatch(line)
        assert entry is not None  # Every part of the pattern is optional.
        try:
            key, value = _unescape(entry[1]), _unescape(entry[2])
        except ValueError:
            raise PropertiesError(
                f"{at}: \\u must be followed by a character's four hex digits. "
                "In a path, write / or \\\\ for each backslash."
            ) from None
        properties[key] = Property(value.strip() if trim else value, number)
    return properties


def format_properties(values: Mapping[str, str]) -> str:
    """Write entries in ASCII, which Java reads the same whatever encoding it assumes."""
    return "".join(
        f"{_escape(key, '[ =:#!]')}={_escape(value, '^ ')}\n" for key, value in values.items()
    )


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
