"""Turns a SQL server's answers into tables of text, which is neither shortened nor escaped."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

_ENVELOPE = ("@type", "statementText", "warnings")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Table(NamedTuple):
    title: str
    columns: list[str]  # none, if each row is a name and its value
    rows: list[list[str]]


def describe(entity: dict[str, Any]) -> Iterator[Table | str]:
    """Tables and sentences, from what the server says of a statement that is no query."""
    if status := entity.get("commandStatus"):
        yield str(status["message"])
    else:
        yield from _tables("", {k: v for k, v in entity.items() if k not in _ENVELOPE})
    yield from (str(warning["message"]) for warning in entity.get("warnings") or ())


def _tables(title: str, fields: dict[str, Any]) -> Iterator[Table]:
    """Each list of objects is a table of its own, and the remaining fields are one more."""
    facts = []
    for name, value in fields.items():
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            yield _listing(_label(name), value)
        elif isinstance(value, dict) and not title:
            yield from _tables(_label(name), value)
        elif value == [] and not title:
            yield Table(_label(name), [], [])
        elif value not in (None, "", [], {}):
            facts.append([_label(name), _text(value)])
    if facts:
        yield Table(title, [], facts)


def _listing(title: str, items: list[dict[str, Any]]) -> Table:
    names = list({name: None for item in items for name in item if name != "@type"})
    rows = [[_text(item.get(name)) for name in names] for item in items]
    return Table(title, list(map(_label, names)), rows)


def _label(name: str) -> str:
    """Fields are in camel case. Names that users chose, of types or properties, are not."""
    is_field = name.isalpha() and name[0].islower()
    return _WORD_START.sub(" ", name).capitalize() if is_field else name


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case list():
            return ", ".join(map(_text, value))
        case {"sqlType": str(type)}:
            return type
        case {"type": "ARRAY", "memberSchema": member}:
            return f"ARRAY<{_text(member)}>"
        case {"type": "MAP", "memberSchema": member}:
            return f"MAP<STRING, {_text(member)}>"
        case {"type": "STRUCT", "fields": fields}:
            return f"STRUCT<{_text(fields)}>"
        case {"type": "DECIMAL", "parameters": {"precision": precision, "scale": scale}}:
            return f"DECIMAL({precision}, {scale})"
        case {"name": name, "schema": schema}:
            return f"{name} {_text(schema)}"
        case {"type": str(name), "memberSchema": _}:
            return name
    return msgspec.json.encode(value).decode()
