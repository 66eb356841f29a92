"""The rules that every stream and table keeps, whichever statement defines it."""

from collections.abc import Container, Iterable

from kafkalite.sql._catalogue.sources import RESERVED_COLUMNS, Source
from kafkalite.sql._errors import Position, SqlError, did_you_mean
from kafkalite.sql._syntax.text import quote_name
from kafkalite.sql._types import BIGINT, STRING, TIMESTAMP, SqlType, contains
from kafkalite.system.java.date_parsing import timestamp_parser


def check_names(
    columns: Iterable[tuple[str, Position | None]], reserved: Container[str] = RESERVED_COLUMNS
) -> None:
    seen = set()
    for name, at in columns:
        if name in reserved:
            raise SqlError(f"{name} is a reserved name. Give the column another.", at)
        if name in seen:
            raise SqlError(f"Two columns are named {quote_name(name)}. Give one another name.", at)
        seen.add(name)


def check_key_type(type: SqlType, at: Position | None = None) -> None:
    if contains(type, "MAP"):
        message = "A key cannot hold a MAP, since equal maps may be written in different orders."
        raise SqlError(message, at)


def check_source(source: Source) -> None:
    if not source.keys and source.kind == "TABLE":
        raise SqlError("A table needs a PRIMARY KEY column.")
    if not source.keys and source.window:
        raise SqlError("A windowed stream needs a KEY column.")
    for _, type in source.keys:
        check_key_type(type)
    if source.keys:
        try:
            source.key_format.check(source.keys)
        except SqlError as error:
            raise SqlError(f"{error.message} Choose another KEY_FORMAT, such as 'JSON'.") from None
    source.value_format.check(source.stored_values)


def check_time(source: Source) -> None:
    if source.time is None:
        return
    name, pattern = source.time
    types = dict((*source.keys, *source.stored_values))
    if name not in types:
        hint = did_you_mean(name, map(quote_name, types))
        raise SqlError(f"TIMESTAMP names no column of the key or value: {quote_name(name)}.{hint}")
    if types[name] not in ((BIGINT, TIMESTAMP) if pattern is None else (STRING,)):
        raise SqlError(
            "A TIMESTAMP column must be a BIGINT, a TIMESTAMP, or a STRING with a "
            f"TIMESTAMP_FORMAT. {quote_name(name)} is {types[name]}."
        )
    if pattern is not None:
        try:
            timestamp_parser(pattern, loose=True)
        except ValueError as error:
            raise SqlError(f"TIMESTAMP_FORMAT cannot be used: {error}.") from None


def check_replacement(old: Source, new: Source) -> None:
    """What is already in the topic, and the queries that read it, must still be understood."""
    if old.read_only or new.read_only:
        raise SqlError(f"A SOURCE {old.kind} cannot replace another or be replaced. DROP it first.")
    kept = {
        "kind": old.kind == new.kind,
        "topic": old.topic == new.topic,
        "key columns": old.keys == new.keys,
        "key format": old.key_format == new.key_format,
        "value format": old.value_format == new.value_format,
        "window": old.window == new.window,
        "TIMESTAMP column": old.time == new.time,
    }
    for what, is_kept in kept.items():
        if not is_kept:
            raise SqlError(f"The {what} of the {old} cannot change. DROP it first.")
    for index, (name, type) in enumerate(old.values):
        if new.values[index : index + 1] != ((name, type),) or old.role(name) != new.role(name):
            raise SqlError(
                f"Columns can only be added at the end of the {old}, but this would change, "
                f"move or remove {quote_name(name)} {type}."
            )
