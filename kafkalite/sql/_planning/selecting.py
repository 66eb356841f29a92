"""The SELECT list: its stars, its columns' names, and which of them are the key."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kafkalite.sql._catalogue.checks import check_names
from kafkalite.sql._catalogue.sources import (
    PSEUDO_COLUMNS,
    RESERVED_COLUMNS,
    WINDOW_BOUNDS,
    Source,
)
from kafkalite.sql._errors import Position, SqlError, listed
from kafkalite.sql._planning.names import NameMaker, Names
from kafkalite.sql._planning.rows import Context, KeyPart, Rows
from kafkalite.sql._syntax.expressions import Column, Expression, Field, Literal
from kafkalite.sql._syntax.statements import AllColumns, AllFields, Item, Select
from kafkalite.sql._syntax.text import quote_name, to_sql
from kafkalite.sql._types import StructType


class Output(NamedTuple):
    name: str
    expression: Expression
    at: Position | None


def resolved(query: Select, names: Names) -> Select:
    """The query with the source of every column filled in."""

    def item(each: Item | AllColumns | AllFields) -> Item | AllColumns | AllFields:
        if isinstance(each, Item):
            return dataclasses.replace(each, expression=names.resolve(each.expression))
        if isinstance(each, AllFields):
            return dataclasses.replace(each, struct=names.resolve(each.struct))
        return each

    return dataclasses.replace(
        query,
        items=tuple(map(item, query.items)),
        joins=tuple(
            dataclasses.replace(join, condition=names.resolve(join.condition))
            for join in query.joins
        ),
        where=query.where and names.resolve(query.where),
        group_by=tuple(map(names.resolve, query.group_by)),
        partition_by=tuple(map(names.resolve, query.partition_by)),
        having=query.having and names.resolve(query.having),
    )


class Selection:
    """`is_stored` says that the result goes to a topic, where a window is part of the key."""

    def __init__(self, query: Select, is_stored: bool, context: Context) -> None:
        self._query, self._is_stored, self._context = query, is_stored, context
        self._names = context.names
        self._maker = NameMaker(context.names.sources)

    def expressions(self) -> Iterator[Expression]:
        """All that the list reads from the sources."""
        for item in self._query.items:
            if isinstance(item, AllColumns):
                yield from self._star_columns(item)
            else:
                yield item.expression if isinstance(item, Item) else item.struct

    def outputs(self, rows: Rows) -> list[Output]:
        outputs = []
        for item in self._query.items:
            if isinstance(item, AllColumns):
                outputs += self._star(item, rows)
            elif isinstance(item, AllFields):
                outputs += self._fields(item, rows)
            else:
                outputs.append(self._item(item))
        check_names(((output.name, output.at) for output in outputs), reserved=())
        return outputs

    def _item(self, item: Item) -> Output:
        name = item.alias or self._name(item.expression)
        is_itself = isinstance(item.expression, Column) and item.expression.name == name
        if name in RESERVED_COLUMNS and (self._is_stored or not is_itself):
            raise SqlError(f"{name} is a reserved name. Give the column another with AS.", item.at)
        return Output(name, item.expression, item.at)

    def _name(self, expression: Expression) -> str:
        if isinstance(expression, Column):
            is_shared = len(self._names.holders(expression.name)) > 1
            return self._names.prefixed(expression) if is_shared else expression.name
        if isinstance(expression, Field):
            return self._maker.make(expression.name)
        return self._maker.make()

    def _fields(self, item: AllFields, rows: Rows) -> list[Output]:
        type = self._context.compile(item.struct, rows).type
        if not isinstance(type, StructType):
            raise SqlError(f"Only a STRUCT takes ->*, and this is {type}.", item.at)
        return [Output(n, Field(item.struct, n, at=item.at), item.at) for n, _ in type.fields]

    def _star(self, star: AllColumns, rows: Rows) -> list[Output]:
        """A bare `*` includes a key that the query itself makes."""
        query, columns = self._query, self._star_columns(star)
        made_keys: Sequence[Expression] = []
        if star.source is None and query.partition_by:
            present = {*self.expressions(), Literal(None)}
            made_keys = [key for key in query.partition_by if key not in present]
        elif star.source is None:
            made_keys = [column for column in rows.columns if column.source is None]
        return [Output(self._name(key), key, star.at) for key in made_keys] + [
            Output(self._names.prefixed(column) if query.joins else column.name, column, star.at)
            for column in columns
        ]

    def _star_columns(self, star: AllColumns) -> list[Column]:
        names = self._names
        sources = names.sources if star.source is None else [names.source(star.source, star.at)]
        return [Column(name, s.name, at=star.at) for s in sources for name in self._star_names(s)]

    def _star_names(self, source: Source) -> list[str]:
        query, keys, values = self._query, list(dict(source.keys)), list(dict(source.values))
        bounds = (
            list(WINDOW_BOUNDS) if source.window and (query.joins or not self._is_stored) else []
        )
        if query.partition_by and self._is_stored:
            # The old key is now a value like any other, and ksqlDB puts it last.
            return [*values, *(PSEUDO_COLUMNS if query.joins else ()), *keys, *bounds]
        return [*keys, *bounds, *values]


def split_key(
    outputs: Sequence[Output], key: Sequence[KeyPart], query: Select
) -> tuple[list[Output], list[Output]]:
    """The outputs that are the key, in its order, and the rest."""
    by_expression: dict[Expression, list[Output]] = {}
    for output in outputs:
        by_expression.setdefault(output.expression, []).append(output)
    keys = []
    for part in key:
        choices = [
            expression
            for expression in part.expressions
            if isinstance(expression, Column) or query.group_by or query.partition_by
        ]
        if not (selected := next(filter(None, map(by_expression.get, choices)), None)):
            wanted = listed(map(to_sql, choices), "or")
            raise SqlError(f"SELECT must include {wanted}, which is the result's key.", query.at)
        first, *others = selected
        for other in others:
            raise SqlError(
                f"The key is selected as both {quote_name(first.name)} and "
                f"{quote_name(other.name)}. To copy it into the value, use AS_VALUE.",
                other.at,
            )
        keys.append(first)
    key_names = {output.name for output in keys}
    values = [output for output in outputs if output.name not in key_names]
    if not values:
        message = "SELECT needs a column besides the key. AS_VALUE copies a key into the value."
        raise SqlError(message, query.at)
    return keys, values
