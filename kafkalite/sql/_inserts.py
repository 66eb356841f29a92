"""INSERT INTO: which targets take rows, and the record that a row of values becomes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kafkalite.sql._catalogue.definitions import Result
from kafkalite.sql._catalogue.sources import RESERVED_COLUMNS, Source
from kafkalite.sql._errors import Position, SqlError, did_you_mean
from kafkalite.sql._expressions import Compiler
from kafkalite.sql._formats import Schemas
from kafkalite.sql._planning.serializers import key_serializer, value_serializer, waiting
from kafkalite.sql._syntax.statements import InsertValues
from kafkalite.sql._syntax.text import quote_name
from kafkalite.sql._types import SqlType


class Insertion(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    timestamp: int | None
    """None for the present time."""


def check_writable(target: Source, at: Position | None = None) -> None:
    if target.read_only:
        raise SqlError(f"The {target} is read-only.", at)


def column_type(target: Source, name: str, at: Position | None = None) -> SqlType:
    """The type of a column that can be given a value."""
    if name not in target.types:
        hint = did_you_mean(name, map(quote_name, target.types))
        raise SqlError(f"The {target} has no column {quote_name(name)}.{hint}", at)
    if name in target.headers or (name in RESERVED_COLUMNS and name != "ROWTIME"):
        raise SqlError(f"{quote_name(name)} cannot be given a value.", at)
    return target.types[name]


def values_row(statement: InsertValues, target: Source, compiler: Compiler) -> dict[str, Any]:
    columns = [(column.text, column.at) for column in statement.columns]
    columns = columns or [(name, None) for name, _ in (*target.keys, *target.stored_values)]
    if len(columns) != len(statement.values):
        names = ", ".join(quote_name(name) for name, _ in columns)
        message = f"Give one value for each of ({names}), and not {len(statement.values)}."
        raise SqlError(message, statement.at)
    row = {}
    for (name, at), value in zip(columns, statement.values, strict=True):
        if name in row:
            raise SqlError(f"{quote_name(name)} is given twice.", at)
        _, row[name] = compiler.constant(value, column_type(target, name, at))
    return row


def insertion(target: Source, row: Mapping[str, Any], schemas: Schemas | None) -> Insertion:
    """Columns that `row` leaves out are NULL."""
    check_writable(target)
    if target.window:
        raise SqlError(f"The {target} is windowed, so only a query can write to it.")
    key = tuple(row.get(name) for name, _ in target.keys)
    if target.kind == "TABLE" and None in key:
        name = quote_name(target.keys[key.index(None)][0])
        raise SqlError(f"A table's row needs its PRIMARY KEY, but {name} is NULL.")
    if (timestamp := row.get("ROWTIME")) is not None and timestamp < 0:
        raise SqlError("ROWTIME cannot be before 1970.")
    value = tuple(row.get(name) for name, _ in target.stored_values)
    try:
        has_key = any(part is not None for part in key)
        key_bytes = waiting(key_serializer(target, schemas).encode, key) if has_key else None
        value_bytes = waiting(value_serializer(target, schemas).encode, value)
    except ValueError as error:
        raise SqlError(f"The row cannot be written to the {target}: {error}.") from None
    return Insertion(target.topic, key_bytes, value_bytes, timestamp)


def check_target(target: Source, at: Position | None) -> None:
    """For INSERT INTO ... SELECT."""
    if target.kind == "TABLE":
        raise SqlError(f"A query can insert only into a stream, and not the {target}.", at)
    check_writable(target, at)
    if target.headers:
        raise SqlError(f"A query cannot insert into the {target}, which has header columns.", at)


def check_fit(result: Result, target: Source) -> None:
    if (result.keys, result.values) != (target.keys, target.values):
        given = Source("", "STREAM", "", result.keys, result.values, *_formats(target)).schema
        raise SqlError(f"The {target} has ({target.schema}), but the query gives ({given}).")
    if result.window != target.window:
        raise SqlError(f"The query's keys do not have the same window as the {target}.")


def _formats(source: Source) -> tuple[Any, Any]:
    return source.key_format, source.value_format
