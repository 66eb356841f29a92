"""Takes a SELECT through its clauses, in the order in which records pass them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from kafkalite.sql._catalogue.definitions import Result
from kafkalite.sql._catalogue.sources import WINDOW_BOUNDS, Fields, Source
from kafkalite.sql._errors import SqlError
from kafkalite.sql._expressions import Code, Compiler, Program
from kafkalite.sql._functions import Functions
from kafkalite.sql._planning import reshaping
from kafkalite.sql._planning.faults import Faults
from kafkalite.sql._planning.grouping import GROUPS, Grouping, calls_of
from kafkalite.sql._planning.joins import join_all
from kafkalite.sql._planning.names import Names, columns_in
from kafkalite.sql._planning.reading import read
from kafkalite.sql._planning.rows import Context, Row, Rows, State, Step
from kafkalite.sql._planning.selecting import Output, Selection, resolved, split_key
from kafkalite.sql._planning.serializers import padded
from kafkalite.sql._planning.windows import plan_window
from kafkalite.sql._settings import EMIT_FINAL, Settings
from kafkalite.sql._syntax.expressions import Call, Column, Expression, Literal, walk
from kafkalite.sql._syntax.statements import Select
from kafkalite.sql._syntax.text import quote_name, to_sql
from kafkalite.sql._types import SqlType, contains

ROWS = "rows"


class TableStore(NamedTuple):
    """Where pull queries find a table's rows."""

    name: str
    finish: Callable[[Any, Row], Row | None] | None
    """Makes the row, or None, from a stored key and value. Without it the value is the row."""


class Planned(NamedTuple):
    step: Step
    result: Result
    is_table: bool
    has_window_keys: bool
    """Whether keys are `Windowed`, and not tuples."""
    has_raw_keys: bool
    store: TableStore | None
    deleted_row: Callable[[Any, None], Row]
    """What a push query shows of a deleted row: the columns that come from its key."""
    key_columns: tuple[str, ...] | None
    """The columns that tell a table's rows apart, if a push query selects them all."""


def make_context(
    query: Select,
    sources: Mapping[str, Source],
    types: Mapping[str, SqlType],
    functions: Functions,
    settings: Settings,
) -> Context:
    faults = Faults()
    program = Program(faults.note)
    compiler = Compiler(program, functions, types, settings)
    return Context(Names(query, sources, functions), functions, program, compiler, faults, settings)


class Planner:
    """A query `is_stored` if it writes to a topic. A push query has no key, only columns."""

    def __init__(self, query: Select, context: Context, *, is_stored: bool) -> None:
        self._query = resolved(query, context.names)
        self._context, self._is_stored = context, is_stored
        self._selection = Selection(self._query, is_stored, context)
        self._rewrite: Callable[[Expression], Expression] = lambda expression: expression

    def plan(self, wanted: Fields = ()) -> Planned:
        """Values are widened to the types of the `wanted` columns."""
        query, context = self._query, self._context
        selected = list(self._selection.expressions())
        aggregates = calls_of("aggregate", [*selected, *filter(None, [query.having])], context)
        expansions = calls_of("table", selected, context)
        self._check_clauses(aggregates, expansions)

        rows = self._joined(selected, aggregates)
        outputs = self._selection.outputs(rows)
        # A table's row that stops passing must be deleted, so later steps apply its condition.
        condition = query.where if rows.is_table else None
        if query.where and not rows.is_table:
            rows = reshaping.filtered(rows, query.where, context)
        if query.partition_by:
            rows = reshaping.partitioned(rows, query.partition_by, context)
        if expansions:
            rows = reshaping.exploded(rows, expansions, context)
            self._rewrite = partial(reshaping.with_stand_ins, calls=set(expansions))
        if aggregates:
            rows, condition = self._grouped(rows, aggregates, condition), query.having
        return self._projected(rows, outputs, condition, wanted, bool(aggregates))

    def _check_clauses(self, aggregates: Sequence[Call], expansions: Sequence[Call]) -> None:
        query = self._query
        if query.limit is not None and self._is_stored:
            raise SqlError("A query that writes to a topic runs for good, so it has no LIMIT.")
        if query.emit == "FINAL" and not query.window:
            raise SqlError("EMIT FINAL needs a WINDOW, whose end makes a result final.", query.at)
        if query.emit == "FINAL" and not self._context.settings[EMIT_FINAL]:
            raise SqlError(f"EMIT FINAL is refused while {EMIT_FINAL} is false.", query.at)
        if query.partition_by and (query.group_by or aggregates):
            raise SqlError("An aggregation is keyed by its GROUP BY.", query.partition_by[0].at)
        if aggregates and expansions:
            raise SqlError("Table functions cannot be used in an aggregation.", expansions[0].at)
        if aggregates and self._is_stored and not query.group_by:
            raise SqlError(f"{aggregates[0].name} needs a GROUP BY here.", aggregates[0].at)
        for clause, node in (
            ("GROUP BY", query.group_by and query.group_by[0]),
            ("WINDOW", query.window),
            ("HAVING", query.having),
        ):
            if node and not aggregates:
                raise SqlError(f"{clause} needs an aggregate function, such as COUNT(*).", node.at)
        for source in self._context.names.sources:
            if source.kind == "TABLE" and source.window and (self._is_stored or query.joins):
                raise SqlError(
                    f"The {source} is windowed, so its rows would pile up for ever. Declare a "
                    "stream on its topic, with WINDOW_TYPE, and read that.",
                    query.relation.at,
                )

    def _joined(self, selected: Sequence[Expression], aggregates: Sequence[Call]) -> Rows:
        query, context = self._query, self._context
        # `MAX(*)` means `MAX(ROWTIME)`.
        needs_time = any(not call.arguments and call.name != "COUNT" for call in aggregates)
        used = columns_in(
            *selected,
            *(query.where, *query.group_by, *query.partition_by, query.having),
            Column("ROWTIME", context.names.sources[0].name) if needs_time else None,
        )
        compared = columns_in(*(join.condition for join in query.joins))
        inputs = [read(source, [*used, *compared], context) for source in context.names.sources]
        return join_all(inputs, query.joins, used, context) if query.joins else inputs[0]

    def _grouped(self, rows: Rows, calls: Sequence[Call], where: Expression | None) -> Rows:
        query, context = self._query, self._context
        windowing = None
        if query.window:
            if rows.is_table:
                raise SqlError("A WINDOW is for streams, and not tables.", query.window.at)
            self._check_bounds([*query.group_by, *calls, *filter(None, [query.having])])
            windowing = plan_window(query.window, query.emit == "FINAL")
        grouping = Grouping(query.group_by or [Literal(1)], calls, windowing, context)
        self._rewrite = grouping.rewrite
        if where is None:
            return grouping.aggregate(rows, None)
        rows = rows.then(f"Filter by {to_sql(where)}", lambda stream: stream)
        return grouping.aggregate(rows, context.condition(where, rows, "WHERE"))

    def _check_bounds(self, expressions: Sequence[Expression]) -> None:
        for node in (node for expression in expressions for node in walk(expression)):
            if isinstance(node, Column) and node.name in WINDOW_BOUNDS:
                message = f"With a WINDOW, {node.name} can be only in SELECT, outside aggregates."
                raise SqlError(message, node.at)

    def _projected(
        self,
        rows: Rows,
        outputs: Sequence[Output],
        condition: Expression | None,
        wanted: Fields,
        is_grouped: bool,
    ) -> Planned:
        context = self._context
        codes = {output.name: self._column(output, rows) for output in outputs}
        keys: list[Output] = []
        values = list(outputs)
        if self._is_stored:
            keys, values = split_key(outputs, rows.key, self._query)
        for output, (name, type) in zip(values, wanted, strict=False):
            if output.name != name:  # The caller refuses it, and shows both lists.
                break
            expression = self._rewrite(output.expression)
            codes[output.name] = context.compiler.coerce(
                expression, context.scope(rows.columns), type
            )
        row = [codes[output.name] for output in values]
        text = f"Select {', '.join(map(_describe, (*keys, *values)))}"
        test = None
        if condition:
            clause = "HAVING" if is_grouped else "WHERE"
            test = context.test(context.condition(self._rewrite(condition), rows, clause))
            text += f", where {to_sql(condition)}"

        store = None
        if is_grouped:
            projected = self._from_groups(rows, text, row, test)
            store = TableStore(
                GROUPS, context.function(f"{context.row(row)} if {test or True} else None")
            )
        elif rows.is_table and (test or self._is_stored):
            projected = self._from_changes(rows, text, row, test)
            store = TableStore(ROWS, None)
        else:
            projected = rows.then(text, context.row_mapper(row))
        result = Result(
            tuple((output.name, part.type) for output, part in zip(keys, rows.key, strict=False)),
            tuple((output.name, codes[output.name].type) for output in values),
            rows.window,
            context.names.sources[0],
        )
        has_window_keys = is_grouped and rows.window is not None
        deleted = self._deleted_row(rows, values, codes)
        return Planned(
            projected.step,
            result,
            rows.is_table,
            has_window_keys,
            rows.has_raw_key,
            store,
            deleted,
            self._key_columns(rows, values),
        )

    def _column(self, output: Output, rows: Rows) -> Code:
        return compile_output(
            output._replace(expression=self._rewrite(output.expression)), rows, self._context
        )

    def _from_groups(self, rows: Rows, text: str, row: list[Code], test: str | None) -> Rows:
        passes, project = test and self._context.function(test), self._context.row_mapper(row)
        return rows.then(
            text, lambda table: project((table.filter(passes) if passes else table).to_stream())
        )

    def _from_changes(self, rows: Rows, text: str, row: list[Code], test: str | None) -> Rows:
        project = self._context.value_mapper(
            f"{self._context.row(row)} if {test or True} else None"
        )

        def attach(stream: Any) -> Any:
            table = project(stream).serialized(value=padded(len(row))).to_table(name=ROWS)
            # A table's filter passes a deletion on only if there was a row to delete.
            return (table.filter(lambda _key, _row: True) if test else table).to_stream()

        return rows.then(text, attach, State(ROWS, "the rows"))

    def _deleted_row(
        self, rows: Rows, outputs: Sequence[Output], codes: Mapping[str, Code]
    ) -> Callable[[Any, None], Row]:
        places = {each: i for i, part in enumerate(rows.key) for each in part.expressions}
        key = "k.key" if self._query.window else "k"
        sources = []
        for output in outputs:
            is_bound = (
                isinstance(output.expression, Column) and output.expression.name in WINDOW_BOUNDS
            )
            if output.expression in places:
                index = places[output.expression]
                part = self._context.key_part(rows.key[index].type, index, rows.has_raw_key, key)
                sources.append(f"{part.source}, ")
            else:
                sources.append(f"{codes[output.name].source if is_bound else None}, ")
        return self._context.function(f"({''.join(sources)})")

    def _key_columns(self, rows: Rows, outputs: Sequence[Output]) -> tuple[str, ...] | None:
        names = {output.expression: output.name for output in reversed(outputs)}
        found = [
            next(filter(None, map(names.get, filter(part.always_equals, part.expressions))), None)
            for part in rows.key
            if not (part.expressions and isinstance(part.expressions[0], Literal))
        ]
        if rows.window:
            bounds = [
                output.name
                for output in outputs
                if isinstance(output.expression, Column) and output.expression.name in WINDOW_BOUNDS
            ]
            found += bounds or [None]
        return tuple(filter(None, found)) if rows.is_table and all(found) else None


def compile_output(output: Output, rows: Rows, context: Context) -> Code:
    code = context.compile(output.expression, rows)
    if contains(code.type, "NULL"):
        raise SqlError("A NULL column needs a type, as in CAST(NULL AS STRING).", output.at)
    return code


def _describe(output: Output) -> str:
    is_itself = isinstance(output.expression, Column) and output.expression.name == output.name
    return to_sql(output.expression) + ("" if is_itself else f" AS {quote_name(output.name)}")
