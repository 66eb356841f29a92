"""One table that a sink writes: creating it, adding columns, and the statement for each change."""

import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa

from kafkalite.connect import ConnectError, DataError, Outage
from kafkalite.connect._connectors.jdbc.changes import Change
from kafkalite.connect._connectors.jdbc.databases.base import (
    Column,
    Database,
    Row,
    TableName,
    bound,
    table_clause,
)
from kafkalite.connect._connectors.jdbc.fields import inferred_column
from kafkalite.connect._connectors.jdbc.fitting import Fitter
from kafkalite.connect._connectors.jdbc.settings import SinkSettings

log = logging.getLogger(__name__)

_REFLECTION_S = 5  # How long a change that someone else made to the table may go unseen.


class Write(NamedTuple):
    sql: str
    rows: Sequence[Row]
    if_absent: str | None = None  # why a row that is not in the table is a bad record


def table_named(text: str, topic: str, database: Database, settings: SinkSettings) -> TableName:
    """Dots in the topic are part of the table's name, unless SCHEMA.TABLE exists already."""
    *outer, name = (
        _folded(p.replace("${topic}", topic), database, settings) for p in text.split(".")
    )
    if not outer and name.count(".") == 1:
        dotted = TableName(*name.split("."))
        if dotted in database.tables(everywhere=True):
            return dotted
    return TableName(outer[-1] if outer else None, name)


def _folded(name: str, database: Database, settings: SinkSettings) -> str:
    folds = settings.quote_sql_identifiers == "never" and database.folds_to_lower_case
    return name.lower() if folds else name


class Destination:
    def __init__(self, database: Database, topic: str, settings: SinkSettings) -> None:
        self._database, self._settings = database, settings
        self.table = table_named(settings.table_name_format, topic, database, settings)
        if not database.is_valid_name(self.table.name):
            raise ConnectError(
                f"{self.table.name!r} is too long or too odd for a table. Set table.name.format."
            )
        self._statement = lru_cache(maxsize=256)(self._make_statement)
        self._reflect()

    def _reflect(self) -> None:
        self._shape = shape = self._database.reflect(self.table)
        self._expiry = time.monotonic() + _REFLECTION_S
        self._fitters: dict[str, Fitter] = {}
        if shape:
            if shape.is_view and "VIEW" not in self._settings.table_types:
                raise ConnectError(f"{self.table} is a view. To write to it, set table.types=VIEW.")
            if not shape.can_roll_back:
                raise ConnectError(
                    f"The table {self.table} cannot roll back, so a retry would write rows twice. "
                    "Change its engine to InnoDB."
                )
            for name, column in shape.columns.items():
                self._fitters[name] = Fitter(column, self._database, self._settings.zone)
        self._lower_case = {name.lower(): one for name, one in self._fitters.items()}

    def _fitter(self, field: str) -> Fitter | None:
        return self._fitters.get(field) or self._lower_case.get(field.lower())

    def make_room(self, changes: Sequence[Change]) -> None:
        """Create the table or add columns, as these changes need and the settings allow."""
        if time.monotonic() > self._expiry:
            self._reflect()
        settings, missing = self._settings, self._missing(changes)
        if not self._shape:
            if not settings.auto_create:
                raise ConnectError(
                    f"There is no table {self.table}. Create it, or set auto.create."
                )
            if all(change.is_delete for change in changes):
                return
            if not missing:
                raise DataError("every field is null, which says nothing of a new table's types")
            key = [_folded(name, self._database, settings) for name in changes[0].key]
            self._database.create_table(self.table, missing, key)
            log.info("Created the table %s", self.table)
            self._reflect()
            missing = self._missing(changes)
        for column in missing:
            if not settings.auto_evolve:
                raise DataError(
                    f"the table {self.table} has no column {column.name}. "
                    "Add it, or set auto.evolve=true"
                )
            self._add(column)

    def _missing(self, changes: Sequence[Change]) -> list[Column]:
        names = {name: None for one in changes for name in one.fields if not self._fitter(name)}
        columns: dict[str, Column] = {}
        for name in names:
            stored = _folded(name, self._database, self._settings)
            if not self._database.is_valid_name(stored):
                raise DataError(f"the field {name[:80]!r} is too long or too odd for a column")
            fields = [one.fields[name] for one in changes if name in one.fields]
            typed = next((field.column for field in reversed(fields) if field.column), None)
            if found := typed or inferred_column(name, [v for one in fields for v in one.values]):
                columns.setdefault(name.lower(), replace(found, name=stored))
        return list(columns.values())

    def _add(self, column: Column) -> None:
        try:
            self._database.add_column(self.table, column)
            log.info("Added the column %s to the table %s", column.name, self.table)
        except Outage:
            raise
        except (ConnectError, DataError) as error:
            self._reflect()  # Another task may have been quicker.
            if not self._fitter(column.name):
                why = f"The column {column.name} cannot be added to {self.table}: {error}"
                raise ConnectError(why) from None
        self._reflect()

    def writes(self, change: Change) -> Iterable[Write]:
        if not self._shape:  # Deletes came first, and there is nothing to delete.
            return
        columns, key = {}, []
        for name, field in change.fields.items():
            if not (fitter := self._fitter(name)):  # It holds only null, and has no column yet.
                continue
            if fitter.column.name in key:  # The value repeats the key's field, in another case.
                continue
            if fitter.column.name in columns:
                raise DataError(f"two fields are for the one column {fitter.column.name}")
            columns[fitter.column.name] = fitter.fit_all(field.values, field.column)
            key += [fitter.column.name] * (name in change.key)
        if not columns:
            raise DataError(f"no field is a column of the table {self.table}")
        verb = "delete" if change.is_delete else self._settings.insert_mode
        if_absent = None
        if change.unavailable:
            if_absent = f"its source left out {', '.join(change.unavailable)}, and the row is new"
            if verb == "insert":
                raise DataError(if_absent)
            verb = "update"
        if (
            verb == "upsert"
            and not self._shape.is_view
            and frozenset(key) not in self._shape.unique
        ):
            raise ConnectError(
                f"An upsert needs a primary key or a unique index on ({', '.join(key)}) in the "
                f"table {self.table}."
            )
        sql, order = self._statement(verb, tuple(columns), tuple(key))
        yield Write(sql, list(zip(*(columns[name] for name in order), strict=True)), if_absent)

    def _make_statement(
        self, verb: str, columns: Sequence[str], key: Sequence[str]
    ) -> tuple[str, Sequence[str]]:
        """The SQL, and the column of each of its parameters."""
        table = table_clause(self.table, columns)
        names = {f"kafkalite_{index}": name for index, name in enumerate(columns)}
        values = {name: bound(None, parameter) for parameter, name in names.items()}
        changed = [name for name in columns if name not in key]
        same_key = [table.c[name] == values[name] for name in key]
        statement: sa.ClauseElement
        if verb == "insert":
            statement = table.insert().values(values)
        elif verb == "upsert":
            statement = self._database.upsert(table, values, key, changed)
        elif verb == "update":
            statement = (
                table.update().where(*same_key).values({n: values[n] for n in changed or key})
            )
        else:
            statement = table.delete().where(*same_key)
        sql, _, order = self._database.compile(statement)
        return sql, [names[parameter] for parameter in order]
