"""Cuts a script into what the server is sent, and finds the server's errors in it again."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kafkalite.sql._errors import SqlError
from kafkalite.sql._syntax.tokens import Token, scan, split_statements

OFFSET_RESET = "auto.offset.reset"

_QUERIES = ("SELECT", "PRINT")
_READERS = (*_QUERIES, "SHOW", "LIST", "DESCRIBE", "EXPLAIN")
_FORMS = {
    "SET": (["text", "=", "text"], "SET 'name' = 'value';"),
    "UNSET": (["text"], "UNSET 'name';"),
    "DEFINE": (["word", "=", "text"], "DEFINE name = 'value';"),
    "UNDEFINE": (["word"], "UNDEFINE name;"),
}
_PLACE = re.compile(r"\bline (\d{1,9})(?::|, column )(\d{1,9}): ?", re.IGNORECASE)


class Step(NamedTuple):
    """One statement, with the values of its variables put in."""

    text: str
    line: int
    column: int
    verb: str
    properties: dict[str, str]
    tokens: list[Token]
    """Those that are not spaces, each with its place in the script."""

    @property
    def is_query(self) -> bool:
        return self.verb in _QUERIES

    @property
    def is_endless(self) -> bool:
        """Whether it is a push query or a PRINT."""
        return self.verb == "PRINT" or any(token.written.upper() == "EMIT" for token in self.tokens)

    @property
    def is_local(self) -> bool:
        """The server would forget it with its request, so it is applied to the later steps."""
        return self.verb in _FORMS

    @property
    def only_reads(self) -> bool:
        return (self.is_local or self.verb in _READERS) and self.properties.keys() <= {OFFSET_RESET}

    def locate(self, message: str) -> tuple[str, int, int]:
        """Take the place out of the server's message. If it names none, it is the first word's.

        The server counts in `text`, where a variable's value has moved whatever follows it.
        """
        if not (found := _PLACE.search(message)):
            return message, self.line, self.column
        line, column = int(found[1]), int(found[2])
        place = self.line, self.column
        sent = (token for token in scan(self.text) if token.kind != "space")
        for token, original in zip(sent, self.tokens, strict=False):
            if token.at <= (line, column):
                further = column - token.at.column if token.at.line == line else 0
                place = original.at.line, original.at.column + further
        return _PLACE.sub("", message, count=1), *place


class Session:
    """What SET and DEFINE have left for the statements after them."""

    def __init__(self, properties: Mapping[str, str]) -> None:
        self.properties = {_property(name): value for name, value in properties.items()}
        self.variables: dict[str, str] = {}

    def steps(self, text: str) -> Iterator[Step]:
        """A SET or a DEFINE holds once the next step is asked for, so a refused one never does.

        Raises `SqlError`.
        """
        for tokens in split_statements(text, self.variables):
            words = [token for token in tokens if token.kind != "space"]
            verb = words[0].value if words[0].kind == "word" else ""
            if [word.written.upper() for word in words[:2]] == ["SET", "CLI"]:
                verb = "SET CLI"
            if verb in _FORMS:
                _check_form(*words)
            written = "".join(token.written for token in tokens) + ";"
            yield Step(written, *words[0].at, verb, dict(self.properties), words)
            match verb:
                case "SET":
                    self.properties[_property(words[1].value)] = words[3].value
                case "UNSET":
                    self.properties.pop(_property(words[1].value), None)
                case "DEFINE":
                    self.variables[words[1].written] = words[3].value
                case "UNDEFINE":
                    self.variables.pop(words[1].written, None)


def steps(text: str, properties: Mapping[str, str]) -> Iterator[Step]:
    """For a script that runs alone."""
    return Session(properties).steps(text)


def _check_form(verb: Token, *rest: Token) -> None:
    shape, example = _FORMS[verb.value]
    if [token.written if token.kind == "symbol" else token.kind for token in rest] != shape:
        raise SqlError(f"Write it as {example}", verb.at)


def _property(name: str) -> str:
    """One setting has two names, which must not disagree."""
    return OFFSET_RESET if name.endswith(f".{OFFSET_RESET}") else name
