"""Pull queries on tables, which read the state of the query that fills the table.

The WHERE clause is searched for keys and window bounds only to read less. Every row that is
read still has to pass all of it.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kafkalite.sql._catalogue.sources import Fields, Source
from kafkalite.sql._errors import SqlError
from kafkalite.sql._expressions import explain
from kafkalite.sql._planning.grouping import calls_of
from kafkalite.sql._planning.names import columns_in
from kafkalite.sql._planning.planner import TableStore, compile_output
from kafkalite.sql._planning.plans import PersistentQuery
from kafkalite.sql._planning.reading import key_columns
from kafkalite.sql._planning.rows import Context, Row, Rows, Step, in_value
from kafkalite.sql._planning.selecting import Selection, resolved
from kafkalite.sql._planning.serializers import flat_key, unraw
from kafkalite.sql._settings import TABLE_SCANS, Settings
from kafkalite.sql._syntax.expressions import Between, Column, Comparison, Expression, In, Logical
from kafkalite.sql._syntax.statements import Select
from kafkalite.sql._types import BIGINT, INTEGER, SqlType
from kafkalite.streams import Fallback

_MAX_KEYS = 100_000
_BITS = {INTEGER: 31, BIGINT: 63}
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
Span = tuple[int | None, int | None]


@dataclass(frozen=True)
class PullQuery:
    table: Source
    query_id: str
    """The persistent query whose state has the rows."""
    store: TableStore
    has_raw_keys: bool
    columns: Fields
    keys: list[Row] | None
    """The only keys that can pass, or None if every row must be read."""
    starts: Span
    """The first and last start that a window can have."""
    limit: int | None
    select: Callable[[Row, Row], Row | None]

    def rows(self, reader: Any, keys: Sequence[Row] | None = None) -> Iterator[Row | None]:
        """The rows in one reader of the store. `keys` narrows them to those that it holds.

        A row that does not pass gives None, so that the caller can pause in a long scan.
        """
        finish = self.store.finish
        for key, value, timestamp in self._stored(reader, self.keys if keys is None else keys):
            try:
                stored = finish(key, value) if finish else value
            except Fallback as fallback:  # It was logged when the row was written.
                stored = fallback.result
            whole = unraw(key) if self.has_raw_keys else key
            flat = flat_key(self.table, whole) if self.table.window else whole
            yield stored and self.select(flat, (*stored, timestamp))

    def stored_key(self, key: Row) -> Any:
        """One of `keys`, as the store has it."""
        return key[0].encode() if self.has_raw_keys else key

    def explain(self) -> str:
        which = "every row" if self.keys is None else f"{len(self.keys)} of the keys"
        return f"Read {which} of the {self.table}, from the state of {self.query_id}"

    def _stored(self, reader: Any, keys: Sequence[Row] | None) -> Iterator[tuple[Any, Any, int]]:
        if keys is None:
            yield from reader.items_with_timestamps()
        for key in map(self.stored_key, keys or ()):
            places = [key]
            if self.table.window:
                places = [window for window, _ in reader.windows(key, *self.starts)]
            for place in places:
                if (found := reader.get_with_timestamp(place)) is not None:
                    yield place, found[0], found[1]


def check_pull(query: Select, context: Context) -> None:
    selected = list(Selection(query, False, context).expressions())
    for clause, node in (
        ("JOIN", query.joins and query.joins[0]),
        ("WINDOW", query.window),
        ("GROUP BY", query.group_by and query.group_by[0]),
        ("PARTITION BY", query.partition_by and query.partition_by[0]),
        ("HAVING", query.having),
        *(("aggregates", call) for call in calls_of("aggregate", selected, context)),
    ):
        if node:
            message = f"A pull query has no {clause}. Add EMIT CHANGES to make it a push query."
            raise SqlError(message, node.at)


def plan_pull(
    query: Select, filler: PersistentQuery, context: Context, settings: Settings
) -> PullQuery:
    query, table = resolved(query, context.names), context.names.sources[0]
    selection = Selection(query, False, context)
    types = {Column(name, table.name): type for name, type in (*table.values, ("ROWTIME", BIGINT))}
    columns = key_columns(table, context) | in_value(types)
    for column in columns_in(*selection.expressions(), query.where):
        if column not in columns:
            raise SqlError(f"A table's stored rows have no {column.name}.", column.at)
    rows = Rows(Step("", lambda: None), True, (), columns, len(types))

    outputs = selection.outputs(rows)
    codes = [compile_output(output, rows, context) for output in outputs]
    test = context.test(context.condition(query.where, rows, "WHERE")) if query.where else "True"
    select = context.function(f"{context.row(codes)} if {test} else None")
    search = _Search(table, context)
    keys = search.keys(query.where) if query.where else None
    if keys is None and not settings[TABLE_SCANS]:
        raise SqlError(f"This would read the whole table, and {TABLE_SCANS} is false.", query.at)
    starts = search.starts(query.where) if query.where and table.window else (None, None)
    context.program.on_error = _refuse
    assert filler.planned.store
    return PullQuery(
        table,
        filler.id,
        filler.planned.store,
        filler.planned.has_raw_keys,
        tuple((output.name, code.type) for output, code in zip(outputs, codes, strict=True)),
        keys,
        starts,
        query.limit,
        select,
    )


def _refuse(error: Exception) -> None:
    """Someone is waiting for the answer, so they are told and not a log."""
    raise SqlError(f"A row cannot be worked out: {explain(error)}.")


class _Search:
    def __init__(self, table: Source, context: Context) -> None:
        self._table, self._context = table, context

    def keys(self, condition: Expression) -> list[Row] | None:
        choices = [self._values(condition, name, type) for name, type in self._table.keys]
        count = 1
        for values in choices:
            if values is None or (count := count * len(values)) > _MAX_KEYS:
                return None
        return list(itertools.product(*(values or () for values in choices)))

    def starts(self, condition: Expression) -> Span:
        assert self._table.window
        size_ms = self._table.window.size_ms
        offsets = {"WINDOWSTART": 0} | ({} if size_ms is None else {"WINDOWEND": size_ms})
        lows, highs = [], []
        for column, operator, other in _comparisons(condition):
            for value in (column.name in offsets and self._equal(other, BIGINT)) or ():
                if operator in ("=", ">", ">="):
                    lows.append(value - offsets[column.name])
                if operator in ("=", "<", "<="):
                    highs.append(value - offsets[column.name])
        return max([0, *lows]), max(min(highs), 0) if highs else None

    def _values(self, condition: Expression, name: str, type: SqlType) -> list[Any] | None:
        """All values of a key column with which the condition can hold, if they are known."""
        column = Column(name, self._table.name)
        match condition:
            case Logical(operator, operands):
                parts = [self._values(operand, name, type) for operand in operands]
                known = [part for part in parts if part is not None]
                if operator == "AND":
                    return min(known, key=len, default=None)
                return _distinct([v for part in known for v in part]) if known == parts else None
            case In(operand, choices, False) if operand == column:
                pass
            case Comparison("=", left, right) if column in (left, right):
                choices = (right if left == column else left,)
            case _:
                return None
        equal = [self._equal(choice, type) for choice in choices]
        known = [values for values in equal if values is not None]
        return _distinct([v for values in known for v in values]) if known == equal else None

    def _equal(self, expression: Expression, type: SqlType) -> list[Any] | None:
        """The value of a type that equals an expression, if one does. None if that is unknown."""
        bits = _BITS.get(type)
        try:
            _, value = self._context.compiler.constant(expression, None if bits else type)
            if bits and isinstance(value, str):
                _, value = self._context.compiler.constant(expression, type)
        except SqlError:  # It has columns, or another type. Reading more rows is always right.
            return None
        if value is None or not bits:
            return [] if value is None else [value]
        if isinstance(value, float) and not abs(value) < 2**53:  # Several integers round to it.
            return None
        return [int(value)] if -(2**bits) <= value < 2**bits and value == int(value) else []


def _distinct(values: list[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def _comparisons(condition: Expression) -> Iterator[tuple[Column, str, Expression]]:
    """Those of a column that must all hold."""
    match condition:
        case Logical("AND", operands):
            for operand in operands:
                yield from _comparisons(operand)
        case Between(Column() as column, low, high, False):
            yield from ((column, ">=", low), (column, "<=", high))
        case Comparison(operator, Column() as column, other) if operator in _MIRRORED:
            yield column, operator, other
        case Comparison(operator, other, Column() as column) if operator in _MIRRORED:
            yield column, _MIRRORED[operator], other
