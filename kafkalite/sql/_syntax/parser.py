"""Feeds tokens to the grammar, and explains what does not fit it."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from typing import Any, cast

import lark
import platformdirs
from lark.parsers.lalr_interactive_parser import InteractiveParser

from kafkalite.sql._errors import Position, SqlError, did_you_mean, listed
from kafkalite.sql._syntax.builder import build
from kafkalite.sql._syntax.expressions import Expression, TypeName
from kafkalite.sql._syntax.secrets import secret_tokens
from kafkalite.sql._syntax.statements import Statement
from kafkalite.sql._syntax.tokens import RESERVED, Token, split_statements

# Where a name could stand too, these are keywords only before the given tokens.
_KEYWORD_BEFORE = {
    "ARRAY": ("[",),
    "MAP": ("(",),
    "STRUCT": ("(",),
    "IF": ("NOT", "EXISTS"),
    "EMIT": ("CHANGES", "FINAL"),
    "PARTITION": ("BY",),
}
_UNSUPPORTED = re.compile(r"(ALTER SYSTEM|ASSERT(?= )|SELECT DISTINCT)\b")
_BAD_SETTING = (
    "Syntax error: write each setting as 'key' = 'value', with commas between them, and double "
    "any quote inside a value."
)
_TERMINALS = {"text": "TEXT", "number": "NUMBER", "quoted": "NAME"}
_DESCRIPTIONS = {"NAME": "a name", "TEXT": "a string", "NUMBER": "a number", "$END": ";"}
# What may go on an expression that is already whole. Listing it all would hide the rest.
_OPERATORS = frozenset(
    "+ - * / % || = <> != < <= > >= [ -> . ( AND OR NOT IS IN LIKE BETWEEN".split()  # noqa: SIM905
)


def parse(text: str, variables: Mapping[str, str] | None = None) -> Iterator[Statement]:
    """Yield the statements one by one, each with the variables as they are by then."""
    for tokens in split_statements(text, {} if variables is None else variables):
        written = "".join(token.written for token in tokens) + ";"
        yield dataclasses.replace(_parse(tokens, "statement"), text=written)


def parse_statement(text: str) -> Statement:
    statements = list(parse(text))
    if len(statements) != 1:
        raise SqlError(f"Expected one statement, but found {len(statements)}.")
    return statements[0]


def parse_expression(text: str) -> Expression:
    return cast(Expression, _parse(next(split_statements(text, {}), []), "expression"))


def parse_type(text: str) -> TypeName:
    return cast(TypeName, _parse(next(split_statements(text, {}), []), "type"))


@functools.cache
def keywords() -> list[str]:
    return sorted(spelling for spelling in _terminals() if spelling.isalpha())


@functools.cache
def _grammar() -> lark.Lark:
    text = resources.files(__package__).joinpath("grammar.lark").read_text("utf-8")
    # Working out the tables takes most of a second. lark would keep them, as a pickle, in a
    # directory where any user can write.
    cache: str | bool = False
    with contextlib.suppress(OSError):
        cache = str(platformdirs.user_cache_path("kafkalite", ensure_exists=True) / "sql-grammar")
    return lark.Lark(
        text,
        parser="lalr",
        lexer="basic",
        start=["statement", "expression", "type"],
        propagate_positions=True,
        cache=cache,
    )


@functools.cache
def _terminals() -> dict[str, str]:
    """The grammar's name for each keyword and symbol."""
    return {terminal.pattern.value: terminal.name for terminal in _grammar().terminals}


def _parse(all_tokens: Sequence[Token], start: str) -> Any:
    tokens = [token for token in all_tokens if token.kind != "space"]
    _refuse_unsupported(tokens)
    last = tokens[-1] if tokens else Token("end", "", Position(1, 1))
    tokens.append(Token("end", "", Position(last.at.line, last.at.column + len(last.written))))
    parser = _grammar().parse_interactive(start=start)
    for index, token in enumerate(tokens):
        following = tokens[min(index + 1, len(tokens) - 1)]
        line, column = token.at
        terminal = _terminal(token, following, parser)
        fed = lark.Token(terminal, token.written, 0, line, column, line, column, 0)
        fed.value = token.value
        try:
            tree = parser.feed_token(fed)
        except lark.UnexpectedToken:
            if token in secret_tokens(tokens[:-1]):
                raise SqlError(_BAD_SETTING, token.at) from None
            error = _syntax_error(token, tokens[max(index - 1, 0)], parser)
            if tokens[0].value == "PRINT" and token.written[:1] in ("-", "."):
                error.message += " Put a topic's name in single quotes."
            raise error from None
    return build(tree)


def _refuse_unsupported(tokens: Sequence[Token]) -> None:
    """These are ksqlDB's, so a syntax error would send their writer looking for a typo."""
    opening = " ".join(token.written.upper() for token in tokens[:3])
    if found := _UNSUPPORTED.match(opening):
        raise SqlError(f"{found[0]} is not supported.", tokens[0].at)


def _terminal(token: Token, following: Token, parser: InteractiveParser) -> str:
    if token.kind == "end":
        return "$END"
    if token.kind in _TERMINALS:
        return _TERMINALS[token.kind]
    word, terminal = token.value, _terminals().get(token.value)
    if terminal is None:
        return "NAME"
    if token.kind == "symbol" or word in RESERVED:
        return terminal
    choices = parser.choices()  # type: ignore[no-untyped-call]
    if terminal not in choices:
        return "NAME"
    if "NAME" in choices and word == "CONNECTOR":  # DESCRIBE CONNECTOR may describe a stream.
        return "NAME" if following.written.upper() in ("", "EXTENDED") else terminal
    if "NAME" in choices and word in _KEYWORD_BEFORE:
        return terminal if following.written.upper() in _KEYWORD_BEFORE[word] else "NAME"
    return terminal


def _syntax_error(token: Token, previous: Token, parser: InteractiveParser) -> SqlError:
    spellings = {name: spelling for spelling, name in _terminals().items()} | _DESCRIPTIONS
    expected = {spellings[name] for name in parser.accepts()}  # type: ignore[no-untyped-call]
    words = [spelling for spelling in expected if spelling.isalpha()]
    found = "the end of the statement" if token.kind == "end" else token.written[:50]

    # In `SELECT a FORM b`, FORM has passed for an alias, and it is b that does not fit.
    for suspect in (token, previous):
        hint = did_you_mean(suspect.value, words)
        if hint and suspect.kind == "word" and suspect.value not in keywords():
            return SqlError(f"Syntax error at {suspect.written[:50]}.{hint}", suspect.at)

    hint = ""
    if token.kind == "word" and token.value in RESERVED and "a name" in expected:
        hint = f" To use {token.value} as a name, put it in backquotes."
    if "CASE" in expected:
        expected = {"an expression"} | (expected & {")", "]", "WHEN"})
    elif "||" in expected:
        expected -= _OPERATORS
    choices = listed(sorted(expected, key=lambda each: (not each[0].isalpha(), each)), "or")
    return SqlError(f"Syntax error: expected {choices} but found {found}.{hint}", token.at)
