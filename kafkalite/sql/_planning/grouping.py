"""GROUP BY, aggregate functions and HAVING.

A group's state is a tuple with a part for each call. A lone COUNT or SUM has just its number,
which Streams need not copy.
"""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from kafkalite.sql._catalogue.checks import check_key_type
from kafkalite.sql._catalogue.sources import WINDOW_BOUNDS
from kafkalite.sql._errors import SqlError
from kafkalite.sql._expressions import AggregateCall, Code
from kafkalite.sql._expressions.program import tuple_source
from kafkalite.sql._planning.rows import Context, KeyPart, Rows, State, sql_list
from kafkalite.sql._planning.serializers import PACKED, PACKED_VALUE, RAW
from kafkalite.sql._planning.windows import Windowing
from kafkalite.sql._syntax.expressions import Call, Column, Expression, Literal, map_children, walk
from kafkalite.sql._syntax.text import to_sql
from kafkalite.sql._types import BIGINT, NULL
from kafkalite.streams._api.table import regrouped

GROUPS = "groups"
_COUNT_ROWS = (Call("COUNT", ()), Call("COUNT", (Literal(1),)))


def calls_of(kind: str, expressions: Sequence[Expression], context: Context) -> list[Call]:
    """The calls of aggregate or of table functions, each once."""
    calls = (node for each in expressions for node in walk(each) if isinstance(node, Call))
    return list(dict.fromkeys(c for c in calls if context.functions.kind(c.name) == kind))


def key_codes(keys: Sequence[Expression], rows: Rows, clause: str, context: Context) -> list[Code]:
    codes, seen = [], set()
    for expression in keys:
        if expression in seen:
            raise SqlError(f"{clause} has {to_sql(expression)} twice.", expression.at)
        seen.add(expression)
        codes.append(context.compile(expression, rows))
        if codes[-1].type == NULL:
            raise SqlError(f"{clause} cannot have NULL here.", expression.at)
        check_key_type(codes[-1].type, expression.at)
    return codes


def stand_in(expression: Expression) -> Column:
    """A column for a value that an earlier step has worked out. No source has an empty name."""
    return Column(repr(expression), "")


class Grouping:
    def __init__(
        self,
        keys: Sequence[Expression],
        calls: Sequence[Call],
        windowing: Windowing | None,
        context: Context,
    ) -> None:
        self._keys, self._calls = keys, calls
        self._known = {*keys, *calls}
        self._windowing, self._context = windowing, context
        self._program = context.program
        self._is_bare = [call.name for call in calls] in (["COUNT"], ["SUM"])

    def aggregate(self, rows: Rows, where: Code | None) -> Rows:
        """`where` is for a table, whose rows must leave their groups when they stop passing."""
        context, windowing = self._context, self._windowing
        keys = key_codes(self._keys, rows, "GROUP BY", context)
        calls = [self._compile(call, rows) for call in self._calls]
        arguments = [argument for call in calls for argument in call.arguments]
        form = f"{sql_list(self._calls)} by {sql_list(self._keys)}"
        types = ", ".join(str(code.type) for code in (*keys, *arguments))
        if rows.topic_key and not (rows.is_table or rows.window) and rows.is_keyed_by(self._keys):
            sources, group = [code.source for code in arguments], self._by_own_key(rows)
            is_raw = rows.has_raw_key
        else:
            is_raw = False
            sources = [f"v[{index}]" for index in range(len(arguments))]
            group = self._by_new_key(keys, arguments, rows.is_table, where)

        initial = self._state([self._call(call.initial) for call in calls], "")
        steps = [initial, self._updater(calls, sources, "+")]
        options: dict[str, Any] = {
            "name": GROUPS,
            "value": PACKED_VALUE if self._is_bare else PACKED,
        }
        if rows.is_table:
            steps.append(self._updater(calls, sources, "-"))
        if windowing and windowing.key.kind == "SESSION":
            merged = [
                self._call(call.merge, self._part("a", index), self._part("b", index))
                for index, call in enumerate(calls)
            ]
            options["merge"] = self._state(merged, "k, a, b")

        only_counts = self._is_bare and self._calls[0] in _COUNT_ROWS

        def attach(stream: Any) -> Any:
            grouped = group(stream)
            if windowing:
                grouped = grouped.windowed_by(**windowing.options)
            return grouped.count(GROUPS) if only_counts else grouped.aggregate(*steps, **options)

        return rows.then(
            f"Aggregate {form}" + (f", in {windowing.text}" if windowing else ""),
            attach,
            State(GROUPS, f"{form} ({types})" + (f", in {windowing.shape}" if windowing else "")),
            is_table=True,
            key=tuple(
                KeyPart(code.type, (key,)) for code, key in zip(keys, self._keys, strict=True)
            ),
            columns=self._results(keys, calls, is_raw),
            width=len(calls),
            window=windowing and windowing.key,
            topic_key=RAW if is_raw else None,
        )

    def rewrite(self, node: Expression) -> Expression:
        """Put an expression of SELECT or HAVING in terms of a group's key and state."""
        if node in self._known and not isinstance(node, Literal):
            return dataclasses.replace(stand_in(node), at=node.at)
        if isinstance(node, Column) and node.name in WINDOW_BOUNDS and self._windowing:
            return Column(node.name, at=node.at)
        if isinstance(node, Column) and node.source:
            message = f"{to_sql(node)} must be in GROUP BY, or inside an aggregate function."
            raise SqlError(message, node.at)
        return map_children(node, self.rewrite)

    def _compile(self, call: Call, rows: Rows) -> AggregateCall:
        scope = self._context.scope(rows.columns)

        def find(column: Column) -> Code:
            # `MAX(*)` asks for a ROWTIME that names no source.
            own = Column(column.name, self._context.names.sources[0].name)
            return scope(own if column == Column("ROWTIME") else column)

        compiled = self._context.compiler.aggregate(call, find)
        if rows.is_table and compiled.remove is None:
            message = f"{call.name} cannot take a row back, so it works on streams and not tables."
            raise SqlError(message, call.at)
        return compiled

    def _by_own_key(self, rows: Rows) -> Callable[[Any], Any]:
        has_key = f"k is not None and None not in k or {self._null_key()}"
        is_grouped = self._context.function(f"v is not None and ({has_key})")
        formats = [source.key_format.name for source in self._context.names.sources]
        if rows.has_raw_key or formats == ["KAFKA"]:
            # Its one column is NULL only if the key is, so most records need no call.
            return lambda stream: stream.filter_nulls(is_grouped).group_by_key()
        return lambda stream: stream.filter(is_grouped).group_by_key()

    def _by_new_key(
        self, keys: list[Code], arguments: list[Code], is_table: bool, where: Code | None
    ) -> Callable[[Any], Any]:
        """Only the key and the functions' arguments travel to the group's partition."""
        context = self._context
        has_null = f"None in (key := {context.row(keys)})"
        pair = f"{self._null_key()} if {has_null} else (key, {context.row(arguments)})"
        if not is_table:
            regroup = context.function(f"(None if v is None else {pair}) or (None, None)")
            return lambda s: s.map(regroup).serialized(key=PACKED, value=PACKED).group_by_key()

        if where:
            pair = f"({pair}) if {context.test(where)} else None"
        to_pair = context.value_mapper(f"({pair})")
        # Regrouping stores what each row added, so the rows themselves need no store.
        return lambda s: regrouped(to_pair(s), lambda _, v: v, PACKED, PACKED, GROUPS)

    def _null_key(self) -> str:
        return self._context.fault("a GROUP BY value is NULL, so the row is left out")

    def _call(self, function: object, *arguments: str) -> str:
        return f"{self._program.constant(function)}({', '.join(arguments)})"

    def _part(self, state: str, index: int) -> str:
        return state if self._is_bare else f"{state}[{index}]"

    def _state(self, parts: Sequence[str], parameters: str) -> Callable[..., Any]:
        return self._context.function(
            parts[0] if self._is_bare else tuple_source(parts), parameters
        )

    def _updater(
        self, calls: list[AggregateCall], sources: list[str], sign: str
    ) -> Callable[..., Any]:
        """The function that adds a row to a state, or with the `sign` "-" takes one back."""
        remaining, parts = iter(sources), []
        for index, (written, call) in enumerate(zip(self._calls, calls, strict=True)):
            state = self._part("s", index)
            own = list(itertools.islice(remaining, len(call.arguments)))
            if written in _COUNT_ROWS:  # A call would cost more than the counting.
                parts.append(f"{state} {sign} 1")
            else:
                parts.append(self._call(call.add if sign == "+" else call.remove, state, *own))
        return self._state(parts, "k, v, s")

    def _results(
        self, keys: list[Code], calls: list[AggregateCall], is_raw: bool
    ) -> dict[Column, Code]:
        key = "k.key" if self._windowing else "k"
        columns = {
            stand_in(expression): self._context.key_part(code.type, index, is_raw, key)
            for index, (expression, code) in enumerate(zip(self._keys, keys, strict=True))
        }
        for index, (expression, call) in enumerate(zip(self._calls, calls, strict=True)):
            result = self._call(call.result, self._part("v", index))
            columns[stand_in(expression)] = Code(call.type, result, fallible=True)
            if expression in _COUNT_ROWS:
                columns[stand_in(expression)] = Code(BIGINT, self._part("v", index), nullable=False)
        if self._windowing:
            columns[Column("WINDOWSTART")] = Code(BIGINT, "k.start", nullable=False)
            columns[Column("WINDOWEND")] = Code(BIGINT, "k.end", nullable=False)
        return columns
