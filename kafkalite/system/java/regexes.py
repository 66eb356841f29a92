"""Java's regular expressions, and its replacements for their matches."""

import functools
import re
from typing import TYPE_CHECKING

from kafkalite.system.java.numbers import quoted

if TYPE_CHECKING:
    import regex

MAX_EXPRESSION = 10_000
MAX_REPEATS = 100_000

# Java's classes cover ASCII alone, unless the flag U is on.
_ASCII_CLASSES = {"d": "0-9", "w": "a-zA-Z0-9_", "s": r" \t-\r"}
_CLASSES = {"h": r"\t\u180e\p{Zs}", "v": r"\n-\r\x85\u2028\u2029"}
_POSIX_CLASSES = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "Alpha": "a-zA-Z",
    "Digit": "0-9",
    "Alnum": "a-zA-Z0-9",
    "Punct": r"!-/:-@\[-`{-~",
    "Graph": "!-~",
    "Print": " -~",
    "Blank": r" \t",
    "Cntrl": r"\x00-\x1f\x7f",
    "XDigit": "0-9a-fA-F",
    "Space": r" \t-\r",
}
_OTHER_ESCAPES = {"z": r"\Z", "Z": r"(?=\r?\n?\Z)", "e": r"\x1b"}
_PIECE = re.compile(
    r"""\\Q(?P<quote>.*?)(?:\\E|\Z)
      | \\k<(?P<group>\w+)>
      | \\(?:x\{(?P<hex>[0-9a-fA-F]{1,6})\}|0(?P<octal>[0-3]?[0-7]{1,2})|c(?P<control>.))
      | \\(?P<letter>.)(?:(?<=[pP])\{(?P<property>[^}]*)\})?
      | \(\?(?P<flags>[a-zA-Z-]+)(?P<end>[:)])""",
    re.DOTALL | re.VERBOSE,
)


def _translate(expression: str) -> str:
    """Rewrite the parts that the `regex` library spells or means differently."""
    unicode = False

    def piece(match: re.Match[str]) -> str:
        nonlocal unicode
        if match["quote"] is not None:
            return re.escape(match["quote"])
        if match["group"]:
            return f"(?P={match['group']})"
        if match["flags"]:
            unicode = unicode or "U" in match["flags"].partition("-")[0]
            flags = re.sub("[Uud]", "", match["flags"]).rstrip("-")
            return f"(?{flags}{match['end']}" if flags or match["end"] == ":" else ""
        if match["control"]:
            return f"\\U{ord(match['control']) ^ 64:08x}"
        if not (letter := match["letter"]):
            return f"\\U{int(match['hex'], 16) if match['hex'] else int(match['octal'], 8):08x}"
        members = _CLASSES.get(letter.lower())
        if not unicode and not members:
            members = _ASCII_CLASSES.get(letter.lower()) or _POSIX_CLASSES.get(match["property"])
        if members:
            return f"[{'^' * letter.isupper()}{members}]"
        return _OTHER_ESCAPES.get(letter, match[0].replace("{java", "{"))

    return _PIECE.sub(piece, expression)


@functools.lru_cache(maxsize=256)
def java_regex(expression: str) -> "regex.Pattern[str]":
    import regex  # Only those who have a regular expression pay for the import.

    if len(expression) > MAX_EXPRESSION:
        raise ValueError(f"a regular expression may have at most {MAX_EXPRESSION} characters")
    try:
        if _unrolled_size(expression) > MAX_REPEATS:
            raise regex.error(f"it asks for more than {MAX_REPEATS} repeats")
        # Version 1 has Java's nested classes, their intersections, and flags in the middle.
        return regex.compile("(?-f)" + _translate(expression), regex.VERSION1)
    except (regex.error, RecursionError) as error:
        reason = getattr(error, "msg", "it is nested too deeply")
        raise ValueError(f"{quoted(expression)} is not a regular expression: {reason}") from None


def _unrolled_size(expression: str) -> int:
    """The library unrolls `{n}` in memory as it compiles, and nested counts multiply."""
    groups = [0]
    last = 1
    for match in re.finditer(r"\\.|\{(\d{1,20})(?:,\d*)?\}|.", expression, re.DOTALL):
        if match[0] == "(":
            groups.append(0)
            continue
        if match[1]:
            groups[-1] -= last
            last *= max(int(match[1]), 1)
        else:
            last = groups.pop() if match[0] == ")" and len(groups) > 1 else 1
        groups[-1] += last
    return sum(groups)


@functools.lru_cache(maxsize=256)
def java_replacement(replacement: str) -> list[tuple[str, int | str | None]]:
    """Plain texts and groups. A group is `$1` or `${name}`, and a backslash escapes a character."""
    pieces: list[tuple[str, int | str | None]] = []
    for match in re.finditer(r"(?s)\\(.)|([^$\\]+)|\$([0-9])|\$\{(\w+)\}|.", replacement):
        if not match.lastindex:
            raise ValueError(f"the {match[0]} in {quoted(replacement)} needs a backslash before it")
        pieces.append((match[1] or match[2] or "", int(match[3]) if match[3] else match[4]))
    return pieces


def replacement_of(
    compiled: "regex.Pattern[str]", replacement: str
) -> list[tuple[str, int | str | None]]:
    """Its pieces, if the expression has each group that it names."""
    pieces = java_replacement(replacement)
    for _, group in pieces:
        if group not in (None, *range(compiled.groups + 1), *compiled.groupindex):
            raise ValueError(f"the regular expression has no group {group}")
    return pieces
