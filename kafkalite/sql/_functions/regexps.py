"""Functions that search by a regular expression, in Java's syntax."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kafkalite.sql._functions.definitions import Section
from kafkalite.sql._values.limits import MAX_SECONDS, check_items, check_length
from kafkalite.system.java.regexes import java_regex, replacement_of

if TYPE_CHECKING:
    from regex import Match

section = Section("Regular expressions")


def _matches(pattern: str, text: str) -> Iterator["Match[str]"]:
    for count, match in enumerate(java_regex(pattern).finditer(text, timeout=MAX_SECONDS)):
        check_items(count)
        yield match


@section("REGEXP_EXTRACT(pattern STRING, text STRING, [group INTEGER]) -> STRING", fails=True)
def extract(pattern: str, text: str, group: int = 0) -> str | None:
    r"""The first match, or one of its groups. NULL if there is none.

    REGEXP_EXTRACT('(\d+)x(\d+)', 'size 80x24', 2) gives "24"
    """
    match = java_regex(pattern).search(text, timeout=MAX_SECONDS)
    return match[group] if match and 0 <= group <= match.re.groups else None


@section(
    "REGEXP_EXTRACT_ALL(pattern STRING, text STRING, [group INTEGER]) -> ARRAY<STRING>", fails=True
)
def extract_all(pattern: str, text: str, group: int = 0) -> list[str | None] | None:
    r"""Every match, or one group of each.

    REGEXP_EXTRACT_ALL('\d+', 'size 80x24') gives ["80","24"]
    """
    if not 0 <= group <= java_regex(pattern).groups:
        return None
    found: list[str | None] = []
    length = 0
    for match in _matches(pattern, text):
        found.append(match[group])
        check_length(length := length + len(found[-1] or ""))
    return found


@section("REGEXP_REPLACE(text STRING, pattern STRING, new STRING) -> STRING", fails=True)
def replace(text: str, pattern: str, new: str) -> str:
    r"""With every match replaced. In the new text, `$1` or `${name}` is a group.

    REGEXP_REPLACE('80x24', '(\d+)x(\d+)', '$2 by $1') gives "24 by 80"
    """
    template = replacement_of(java_regex(pattern), new)
    pieces = []
    length = end = 0
    for match in _matches(pattern, text):
        pieces.append(text[end : match.start()])
        for plain, group in template:
            pieces.append(plain if group is None else match[group] or "")
            check_length(length := length + len(pieces[-1]) + 1)
        end = match.end()
    return "".join(pieces) + text[end:]


@section("REGEXP_SPLIT_TO_ARRAY(text STRING, pattern STRING) -> ARRAY<STRING>", fails=True)
def split(text: str, pattern: str) -> list[str]:
    """The parts between matches. An empty pattern separates every character.

    REGEXP_SPLIT_TO_ARRAY('a, b;c', '[,;] ?') gives ["a","b","c"]
    """
    parts = []
    end = 0
    for match in _matches(pattern, text):
        if match[0] or 0 < match.start() < len(text):
            parts.append(text[end : match.start()])
            end = match.end()
    return [*parts, text[end:]]
