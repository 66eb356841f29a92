"""JOIN. Each side is keyed by its half of the condition, and a match is both values end to end."""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from kafkalite.client import Serializer
from kafkalite.sql._catalogue.checks import check_key_type
from kafkalite.sql._errors import SqlError
from kafkalite.sql._planning.names import NameMaker, columns_in
from kafkalite.sql._planning.rows import (
    Context,
    KeyPart,
    Row,
    Rows,
    State,
    Step,
    in_value,
    sql_list,
)
from kafkalite.sql._planning.serializers import PACKED, RAW
from kafkalite.sql._planning.windows import usual_grace_ms
from kafkalite.sql._syntax.expressions import Column, Comparison, Expression
from kafkalite.sql._syntax.statements import Join
from kafkalite.sql._syntax.text import to_sql
from kafkalite.sql._types import STRING

_POSITION = ("ROWPARTITION", "ROWOFFSET")
_METHODS = {"INNER": "join", "LEFT": "left_join", "RIGHT": "left_join", "FULL": "outer_join"}


class _Side(NamedTuple):
    rows: Rows
    on: Expression

    @property
    def is_keyed(self) -> bool:
        return self.rows.is_keyed_by([self.on])


def join_all(
    inputs: Sequence[Rows], joins: Sequence[Join], used: Sequence[Column], context: Context
) -> Rows:
    """Join from left to right. Like a source, a table comes out as the stream of its changes."""
    rows = inputs[0]
    for number, (right, join) in enumerate(zip(inputs[1:], joins, strict=True), 1):
        later = columns_in(*(each.condition for each in joins[number:]))
        rows = _Joining(rows, right, join, number, [*used, *later], context).plan()
    if rows.is_table:
        rows = rows.then("Take the changes", lambda table: table.to_stream())
    if any(isinstance(each, Column) for each in rows.key[0].expressions):
        return rows
    # No column is the key, so one is made up for it.
    name, type = Column(NameMaker(context.names.sources).make("ROWKEY")), rows.key[0].type
    columns = {**rows.columns, name: context.key_part(type, 0, rows.has_raw_key)}
    return dataclasses.replace(rows, key=(KeyPart(type, (name,)),), columns=columns)


class _Joining:
    def __init__(
        self,
        left: Rows,
        right: Rows,
        join: Join,
        number: int,
        used: Sequence[Column],
        context: Context,
    ) -> None:
        self._join, self._used, self._context = join, used, context
        self._name, self._is_first = f"join{number}", number == 1
        self._is_last = number == len(context.names.sources) - 1
        self._left, self._right = _sides(left, right, join.condition, context)
        self._type = context.compile(self._left.on, left).type
        self._is_raw = self._type == STRING and context.has_raw_keys
        self._is_lookup = right.is_table and not left.is_table
        is_key = len(left.key) == 1 and self._left.on in left.key[0].expressions
        self._is_foreign = left.is_table and not is_key
        # After an outer join, the left side may equal the key in some rows and be NULL in others.
        # Those rows stay where they are, and are kept from matching. A FULL JOIN lets them match,
        # since it would else have two rows for one key.
        self._is_guarded = (
            is_key and right.is_table and not self._left.is_keyed and join.kind != "FULL"
        )
        self._keeps_names = is_key and (
            right.is_table or self._left.is_keyed or join.kind == "INNER"
        )

    def plan(self) -> Rows:
        self._check_kinds()
        self._check_keys()
        # The side that need not move decides how keys are written, and so where they go.
        stays = (side.rows.topic_key for side in (self._right, self._left) if side.is_keyed)
        key = RAW if self._is_raw else next(filter(None, stays), PACKED)
        if self._is_foreign:
            left = self._prepared(self._left, "left", self._left.rows.topic_key or PACKED)
        else:
            left = self._prepared(self._left, "left", key)
        right = self._prepared(self._right, "right", key)
        types = {c: code.type for side in (left, right) for c, code in side.columns.items()}
        right_types = {column: code.type for column, code in right.columns.items()}
        text = self._text()
        state = State(
            self._name, f"{text}: {', '.join(f'{to_sql(c)} {t}' for c, t in types.items())}"
        )
        return Rows(
            Step(text, self._attachment(left, right), (left.step, right.step), state),
            left.is_table,
            left.key if self._is_foreign else (self._joined_key(),),
            {**left.columns, **in_value(right_types, left.width)},
            left.width + right.width,
            left.window,
            left.topic_key,
        )

    def _check_kinds(self) -> None:
        join, left, right = self._join, self._left.rows, self._right.rows
        if left.is_table and not right.is_table:
            raise SqlError("A table cannot be joined to a stream. Put the stream first.", join.at)
        if not right.is_table and join.within is None:
            raise SqlError("A join of two streams needs WITHIN, as in WITHIN 1 HOUR.", join.at)
        if right.is_table and join.within:
            raise SqlError("Only a join of two streams takes WITHIN.", join.within.at)
        if right.is_table and not left.is_table and join.kind in ("RIGHT", "FULL"):
            raise SqlError(f"A stream has no {join.kind} JOIN with a table.", join.at)
        if self._is_foreign and join.kind in ("RIGHT", "FULL"):
            raise SqlError(f"A {join.kind} JOIN must be on both tables' primary keys.", join.at)
        if self._is_foreign and not self._is_first:
            raise SqlError("Only a query's first join can be on a foreign key.", join.at)

    def _check_keys(self) -> None:
        left, right, at = self._left, self._right, self._join.condition.at
        other_type = self._context.compile(right.on, right.rows).type
        if self._type != other_type:
            types = f"{to_sql(left.on)} is {self._type} and {to_sql(right.on)} is {other_type}"
            raise SqlError(f"Both sides must have one type, but {types}. Use CAST.", at)
        check_key_type(self._type, at)
        if right.rows.is_table and not right.is_keyed:
            keys = sql_list(part.expressions[0] for part in right.rows.key)
            message = f"A table is joined on its whole primary key, which here is {keys}."
            raise SqlError(message, right.on.at)
        windows = [side.rows.window for side in (left, right)]
        if len({window and window.kind == "SESSION" for window in windows}) > 1:
            raise SqlError("A windowed source joins only one with the same kind of window.", at)
        if windows[0] and not (left.is_keyed and right.is_keyed):
            raise SqlError("Windowed sources can only be joined on their keys.", at)

    def _prepared(self, side: _Side, which: str, key: Serializer[Any]) -> Rows:
        """Key a side, and keep only the columns that the query uses, all in the value."""
        context, rows = self._context, side.rows
        was_joined = which == "left" and not self._is_first
        # A stream that is neither moved nor stored loses nothing by staying as it is.
        stays = self._is_last and self._is_lookup and side.is_keyed and not rows.is_table
        if not (was_joined or stays):
            # ON has no need of a key that stays as it is.
            used = {*self._used, *(() if side.is_keyed else columns_in(side.on))}
            kept = sorted(filter(used.__contains__, rows.columns), key=lambda column: column.name)
            rows = rows.then(
                f"Keep {sql_list(kept)}",
                context.row_mapper([rows.columns[column] for column in kept]),
                columns=in_value({column: rows.columns[column].type for column in kept}),
                width=len(kept),
            )
        if not (rows.is_table or side.is_keyed or self._is_guarded):
            new_key = self._key_function(rows, side.on)
            rows = rows.then(f"Key by {to_sql(side.on)}", lambda s: s.select_key(new_key))
        elif not was_joined and any(column.name in _POSITION for column in rows.columns):
            # If Streams had to move this side it would do so first, and the position would be lost.
            rows = rows.then("Keep the position", lambda s: s.select_key(lambda key, _: key))
        step = rows.step

        def attach(*inputs: Any) -> Any:
            stream = step.attach(*inputs).serialized(key=key, value=PACKED)
            is_stored = rows.is_table and not was_joined
            return stream.to_table(name=f"{self._name}-{which}") if is_stored else stream

        return dataclasses.replace(
            rows, step=dataclasses.replace(step, attach=attach), topic_key=key
        )

    def _key_function(self, rows: Rows, on: Expression) -> Callable[..., Any]:
        value = self._context.test(self._context.compile(on, rows))
        key = "x.encode()" if self._is_raw else "(x,)"
        return self._context.function(f"None if v is None or (x := {value}) is None else {key}")

    def _attachment(self, left: Rows, right: Rows) -> Callable[[Any, Any], Any]:
        join, options = self._join, self._options(left)
        no_left, no_right = (None,) * left.width, (None,) * right.width

        def both(a: Row | None, b: Row | None) -> Row:
            return (no_left if a is None else a) + (no_right if b is None else b)

        key_of = self._key_function(left, self._left.on) if self._is_guarded else None

        def attach(a: Any, b: Any) -> Any:
            joiner = operator.add if join.kind == "INNER" else both
            if key_of and join.kind == "LEFT":
                joiner = lambda a, b: both(a, None if key_of(None, a) is None else b)  # noqa: E731
            elif key_of:
                a = a.filter(lambda _, row: key_of(None, row) is not None)
            if join.kind == "RIGHT":
                joined = b.left_join(a, lambda b, a: both(a, b), **options)
            else:
                joined = getattr(a, _METHODS[join.kind])(b, joiner, **options)
            return joined.serialized(value=PACKED)

        return attach

    def _options(self, left: Rows) -> dict[str, Any]:
        if self._is_foreign:
            return {
                "on": self._key_function(left, self._left.on),
                "name": self._name,
                "eager": True,
            }
        if (within := self._join.within) is None:
            return {}
        span = [timedelta(milliseconds=ms) for ms in (within.before_ms, within.after_ms)]
        grace_ms = within.grace_ms
        if grace_ms is None:
            grace_ms = usual_grace_ms(within.before_ms + within.after_ms)
        return {
            "within": tuple(reversed(span) if self._join.kind == "RIGHT" else span),
            "grace": timedelta(milliseconds=grace_ms),
            "eager": within.grace_ms is None and self._join.kind != "INNER",
            "name": self._name,
        }

    def _joined_key(self) -> KeyPart:
        kind, (left, on), other = self._join.kind, self._left, self._right.on
        before = left.key[0] if self._keeps_names else KeyPart(self._type, (on,))
        expressions = (*before.expressions, other)
        or_null = {
            "INNER": before.or_null - {on},
            "LEFT": before.or_null | {other},
            "RIGHT": frozenset(before.expressions),
            "FULL": frozenset(expressions),
        }[kind]
        if kind == "FULL" and self._is_last:
            return KeyPart(self._type, ())
        return KeyPart(self._type, expressions, or_null)

    def _text(self) -> str:
        text = f"{self._join.kind.capitalize()} join on {to_sql(self._join.condition)}"
        if within := self._join.within:
            text += f", from {within.before_ms} ms before to {within.after_ms} ms after"
            text += "" if within.grace_ms is None else f", with {within.grace_ms} ms of grace"
        return text + (", by a foreign key" if self._is_foreign else "")


def _sides(left: Rows, right: Rows, condition: Expression, context: Context) -> tuple[_Side, _Side]:
    if not isinstance(condition, Comparison) or condition.operator != "=":
        raise SqlError(
            "ON takes one comparison with =. Put other conditions in WHERE.", condition.at
        )
    halves = {}
    for half in (condition.left, condition.right):
        columns = columns_in(half)
        if len({column.source for column in columns}) != 1:
            if not columns:
                context.compile(half, right)  # It may have a misspelt name, and this says so.
            raise SqlError("Each side of = must use columns of exactly one source.", half.at)
        if columns[0] not in left.columns and columns[0] not in right.columns:
            raise SqlError("This column's source is not joined until later.", half.at)
        halves[columns[0] in right.columns] = half
    if len(halves) == 1:
        message = "One side of = must use the source after JOIN, and the other an earlier one."
        raise SqlError(message, condition.at)
    return _Side(left, halves[False]), _Side(right, halves[True])
