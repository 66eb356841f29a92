"""Cuts text into tokens and statements, and puts in the values of variables."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kafkalite.sql._errors import Position, SqlError, did_you_mean

MAX_STATEMENT_CHARACTERS = 1_000_000
MAX_STATEMENT_TOKENS = 50_000

# Every other keyword is a name wherever the grammar has no use for the keyword.
RESERVED = frozenset(
    """AND AS BETWEEN BY CASE CAST CREATE DISTINCT DROP ELSE END FALSE FROM FULL GROUP HAVING IN
    INNER INSERT INTO IS JOIN LEFT LIKE LIMIT NOT NULL ON OR OUTER RIGHT SELECT THEN TRUE WHEN
    WHERE WINDOW WITH WITHIN""".split()  # noqa: SIM905
)

_TOKEN = re.compile(
    r"""
      (?P<space>[\s\ufeff]++ | --[^\r\n]*+ | /\*.*?\*/)
    | (?P<number>(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?![\w@]))
    | (?P<word>\w[\w@]*+)
    | (?P<text>'(?:[^']++|'')*+')
    | (?P<quoted>`(?:[^`]++|``)*+` | "(?:[^"]++|"")*+")
    | (?P<variable>\$\{\w+\})
    | (?P<unclosed>(?:['"`]|/\*).*)
    | (?P<symbol>->|=>|:=|<>|!=|<=|>=|\|\||[-+*/%=<>(),.;\[\]])
    | (?P<stray>.)
    """,
    re.VERBOSE | re.DOTALL,
)
_LINE_BREAK = re.compile(r"\r\n?|\n")
_VARIABLE = re.compile(r"\$?\$\{(\w+)\}")
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d"


class Token(NamedTuple):
    kind: str
    """The name of the group of `_TOKEN` that matched."""
    written: str
    at: Position

    @property
    def value(self) -> str:
        """Words in upper case, and strings and quoted names without their quotes."""
        if self.kind in ("text", "quoted"):
            quote = self.written[0]
            return self.written[1:-1].replace(quote * 2, quote)
        return self.written.upper()


def scan(text: str) -> Iterator[Token]:
    """Yield tokens that make up the whole text, spaces and mistakes included."""
    line, line_start = 1, int(text.startswith("\ufeff"))
    for match in _TOKEN.finditer(text):
        yield Token(match.lastgroup or "", match[0], Position(line, match.start() - line_start + 1))
        for line_break in _LINE_BREAK.finditer(match[0]):
            line, line_start = line + 1, match.start() + line_break.end()


def ends_with_semicolon(text: str) -> bool:
    """Whether a shell has a whole statement, or must wait for another line."""
    last = ""
    for token in scan(text):
        if token.kind != "space":
            last = token.written
    return last == ";"


def split_statements(text: str, variables: Mapping[str, str]) -> Iterator[list[Token]]:
    """Yield each statement's tokens, without its semicolon or the spaces around it.

    It reads no further than it must, so a DEFINE can change `variables` for the next statement.
    """
    tokens: list[Token] = []
    characters = count = 0
    for token in scan(text):
        if token.written == ";":
            if tokens:
                yield _trimmed(tokens)
            tokens, characters, count = [], 0, 0
        elif tokens or token.kind != "space":
            tokens.append(_substituted(_checked(token), variables))
            characters += len(tokens[-1].written)
            count += token.kind != "space"
            if characters > MAX_STATEMENT_CHARACTERS or count > MAX_STATEMENT_TOKENS:
                raise _too_long(tokens[0].at)
    if tokens:
        yield _trimmed(tokens)


def _too_long(at: Position) -> SqlError:
    return SqlError(
        f"A statement may have at most {MAX_STATEMENT_CHARACTERS:,} characters, and "
        f"{MAX_STATEMENT_TOKENS:,} words and symbols.",
        at,
    )


def _trimmed(tokens: list[Token]) -> list[Token]:
    while tokens[-1].kind == "space":
        tokens.pop()
    return tokens


def _checked(token: Token) -> Token:
    first = token.written[0]
    if not token.written.isascii() and _HALF_A_CHARACTER.search(token.written):
        raise SqlError("This has a character that is not valid Unicode.", token.at)
    if token.kind == "unclosed":
        what = {"'": "string", "/": "comment"}.get(first, "quoted name")
        raise SqlError(f"This {what} is never closed.", token.at)
    if token.kind == "stray" and first in _CURLY_QUOTES:
        raise SqlError(f"{first} is a typographic quote. Type a plain one instead.", token.at)
    if token.kind == "stray":
        raise SqlError(f"The character {first!r} means nothing here.", token.at)
    if token.kind == "quoted" and not token.value:
        raise SqlError("A name cannot be empty. Strings go in single quotes.", token.at)
    return token


def _substituted(token: Token, variables: Mapping[str, str]) -> Token:
    """A variable's value stays one token, so it cannot change what the statement does."""
    if token.kind == "variable":
        name = token.written[2:-1]
        if name not in variables:
            hint = did_you_mean(name, variables)
            raise SqlError(f"The variable {name} is not defined.{hint}", token.at)
        value = variables[name]
        match = _TOKEN.fullmatch(value)
        if (
            match is None
            or match.lastgroup not in ("number", "word", "text", "quoted")
            or value.upper() in RESERVED - {"TRUE", "FALSE", "NULL"}
        ):
            raise SqlError(f"The variable {name} must hold one name or one literal.", token.at)
        return _checked(Token(match.lastgroup, value, token.at))
    if token.kind not in ("text", "quoted"):
        return token

    quote, added = token.written[0], 0

    def replace(match: re.Match[str]) -> str:
        nonlocal added
        if match[1] not in variables:
            return match[0]
        if match[0].startswith("$$"):
            return match[0][1:]
        added += len(variables[match[1]])
        if added > MAX_STATEMENT_CHARACTERS:
            raise _too_long(token.at)
        return variables[match[1]].replace(quote, quote * 2)

    return _checked(token._replace(written=_VARIABLE.sub(replace, token.written)))
