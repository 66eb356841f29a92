"""Finds the values that the log leaves out of a change: large ones, and generated ones."""

import time
from collections.abc import Collection, Sequence
from typing import Any

import psycopg
from psycopg import sql

from kafkalite.connect import Outage
from kafkalite.connect._connectors.postgres import catalog
from kafkalite.connect._connectors.postgres.catalog import Column
from kafkalite.connect._connectors.postgres.connection import one_row
from kafkalite.connect._connectors.postgres.pgoutput import UNCHANGED, Change, Row
from kafkalite.connect._connectors.postgres.session import Session

_VISIBLE_S = 30.0


def wait_until_visible(session: Session, xids: Collection[int]) -> None:
    """A commit is in the log a moment before queries see it, or longer if a standby must answer."""
    deadline = time.monotonic() + _VISIBLE_S
    while True:
        _, newest, running = one_row(session.db, "select pg_current_snapshot()::text")[0].split(":")
        hidden = {int(xid) % 2**32 for xid in running.split(",") if xid}
        if not any(xid in hidden or (xid - int(newest)) % 2**32 < 2**31 for xid in xids):
            return
        if time.monotonic() > deadline:
            raise Outage("A committed transaction is not visible yet. Is a standby not answering?")
        session.context.wait(0.005)


class Unsent:
    """A row has the `sent` columns, and gains the `generated` ones. `needed` are those in use."""

    def __init__(
        self,
        session: Session,
        oid: int,
        sent: list[Column],
        generated: list[Column],
        identity: Sequence[str],
        needed: Collection[str],
    ) -> None:
        self._session = session
        self._oid = oid
        self._sent = sent
        self.generated = generated
        places = {column.name: place for place, column in enumerate(sent)}
        inputs = {name for column in generated for name in column.inputs or ()}
        self._inputs = [[places[name] for name in column.inputs or ()] for column in generated]
        self.identity = [places[name] for name in identity]
        self._needed = [place for name, place in places.items() if name in needed or name in inputs]

    def lacks_large_values(self, change: Change) -> bool:
        """Takes from the old row what it has, and says whether the table must give the rest."""
        new, old = change.new, change.old
        assert new is not None
        if old is not None:
            new[:] = [
                o if n is UNCHANGED and o is not None else n for o, n in zip(old, new, strict=True)
            ]
        return any(new[place] is UNCHANGED for place in self._needed)

    def read_large_values(self, rows: list[Row]) -> int:
        """Fills them in from the table as it is now, and returns their size.

        If a value has changed since, the change that says so is still to come. If the row has
        gone, so is its delete, and the value stays `UNCHANGED`.
        """
        db = self._session.db
        table = catalog.tables(db, self._oid).get(self._oid)
        now = _as_they_are_now(self._sent, catalog.columns(db, self._oid))
        wanted = [p for p in self._needed if p in now and any(r[p] is UNCHANGED for r in rows)]
        size = 0
        if table and wanted and self.identity and all(place in now for place in self.identity):
            given, values = _given(rows, self.identity)
            same = [
                sql.SQL("t.{} = given.{}::{}").format(
                    _name(now[place].name), _name(f"c{place}"), _code(now[place].type_name)
                )
                for place in self.identity
            ]
            query = sql.SQL("select given.n, {} from {} join {} {} t on {}").format(
                sql.SQL(", ").join(sql.SQL("t.{}").format(_name(now[p].name)) for p in wanted),
                given,
                sql.SQL("only" if table.kind == "r" else ""),
                table.quoted,
                sql.SQL(" and ").join(same),
            )
            for number, *texts in self._texts(query, values):
                row = rows[int(number) - 1]
                for place, text in zip(wanted, texts, strict=True):
                    if row[place] is UNCHANGED:
                        row[place] = text
                        size += len(text or "")
        if any(row[place] is UNCHANGED for row in rows for place in self._needed):
            self._session.warn(
                f"A row of {table or 'a dropped table'} was gone before a large value that its "
                "update left out could be read, so that update has a placeholder. "
                "With REPLICA IDENTITY FULL the log has such values."
            )
        return size

    def whole_rows(self, change: Change) -> list[Row]:
        """Those to `generate` for. An old row that has only its key gains nulls instead."""
        rows = [] if change.new is None else [change.new]
        if change.old is not None and change.is_old_whole:
            rows.append(change.old)
        elif change.old is not None:
            change.old += [None] * len(self.generated)
        return rows

    def generate(self, rows: list[Row]) -> None:
        """Appends the generated columns. Their expressions depend on nothing but the row."""
        for column, places in zip(self.generated, self._inputs, strict=True):
            whole = []
            for row in rows:
                if any(row[place] is UNCHANGED for place in places):
                    row.append(UNCHANGED)
                else:
                    whole.append(row)
            if whole:
                self._evaluate(column, places, whole)

    def _evaluate(self, column: Column, places: list[int], rows: list[Row]) -> None:
        given, values = _given(rows, places)
        inputs = [
            sql.SQL("given.{}::{} as {}").format(_name(f"c{p}"), _code(c.type_name), _name(c.name))
            for p, c in ((place, self._sent[place]) for place in places)
        ]
        form = "select r.* from {}, lateral (select ({})::{} from (select {}) t) r order by given.n"
        expression, kind = _code(column.expression or ""), _code(column.type_name)
        query = sql.SQL(form).format(given, expression, kind, sql.SQL(", ").join(inputs))
        try:
            found = self._texts(query, values)
        except psycopg.DataError:  # The row is older than the column, and never had a value in it.
            if len(rows) == 1:
                rows[0].append(None)
            else:
                self._evaluate(column, places, rows[: len(rows) // 2])
                self._evaluate(column, places, rows[len(rows) // 2 :])
            return
        for row, texts in zip(rows, found, strict=True):
            row += texts

    def _texts(self, query: sql.Composed, values: list[Any]) -> list[Row]:
        """Each value as the server prints it, which is how the log has it too."""
        with psycopg.RawCursor(self._session.db) as cursor:  # It gives `%` no meaning.
            result = cursor.execute(query, values).pgresult
            assert result
            cells = (
                (result.get_value(row, column) for column in range(result.nfields))
                for row in range(result.ntuples)
            )
            return [[None if cell is None else cell.decode() for cell in row] for row in cells]


def _name(name: str) -> sql.Identifier:
    return sql.Identifier(name)


def _code(text: str) -> sql.SQL:
    """SQL that the server itself has printed, with its own quoting."""
    return sql.SQL(text)


def _given(rows: list[Row], places: list[int]) -> tuple[sql.Composed, list[Any]]:
    """The rows as a table `given`, with the columns c0, c1... as text, and n to number them."""
    values = [[row[place] for row in rows] for place in places] or [[None] * len(rows)]
    arrays = ", ".join(f"${n + 1}::text[]" for n in range(len(values)))
    names = sql.SQL(", ").join(_name(f"c{place}") for place in places or [0])
    table = sql.SQL("unnest({}) with ordinality given({}, n)").format(_code(arrays), names)
    return table, values


def _as_they_are_now(sent: list[Column], present: list[Column]) -> dict[int, Column]:
    """By their places. A column that was renamed is known by its place and its type."""
    by_name, names = {column.name: column for column in present}, {c.name for c in sent}
    stored = [column for column in present if column.inputs is None or column.name in names]
    found = {}
    for place, column in enumerate(sent):
        there = stored[place] if place < len(stored) else None
        if column.name in by_name:
            found[place] = by_name[column.name]
        elif there and there.name not in names and there.type == column.type:
            found[place] = there
    return found
