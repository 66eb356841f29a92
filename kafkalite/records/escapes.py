"""JSON's \\u escapes, for characters that cannot be seen, or that change how others look."""

import json
import re

# Python calls these printable, yet they leave no mark.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0d\uffa0"
    "\U000e0100-\U000e01ef]"
)
_BEYOND_PLAIN_ASCII = re.compile(r"[^\t\n -~]+")
# Two backslashes are matched too, so that a "u" after them is not taken for an escape.
_ESCAPES = re.compile(r"\\[\\/]|\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u\w{4}", re.IGNORECASE)


def visible(text: str) -> str:
    """Tabs and line feeds stay as they are."""
    return _BEYOND_PLAIN_ASCII.sub(_escape_run, text)


def _escape_run(run: re.Match[str]) -> str:
    if _is_seen(run[0]):
        return run[0]
    return run[0].translate({ord(c): _escape(c) for c in set(run[0]) if not _is_seen(c)})


def _is_seen(text: str) -> bool:
    return text.isprintable() and not _BLANKS.search(text)


def _escape(character: str) -> str:
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2)
    return "".join(rf"\u{unit}" for unit in units.split())


def unescape(text: str) -> str:
    """Escapes that JSON needs are left, so valid JSON is valid again once it is made `visible`."""
    return _ESCAPES.sub(_unescape, text)


def _unescape(escape: re.Match[str]) -> str:
    try:
        character: str = json.loads(f'"{escape[0]}"')
    except ValueError:
        return escape[0]
    return escape[0] if character in '"\\\t\n' else character
