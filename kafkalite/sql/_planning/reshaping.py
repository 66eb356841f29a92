"""The clauses that work on one record at a time: WHERE, PARTITION BY and table functions."""

import dataclasses
from collections.abc import Container, Sequence
from itertools import zip_longest

from kafkalite.sql._errors import SqlError
from kafkalite.sql._planning.grouping import key_codes, stand_in
from kafkalite.sql._planning.names import columns_in
from kafkalite.sql._planning.rows import Context, KeyPart, Rows, in_value, sql_list
from kafkalite.sql._syntax.expressions import Call, Column, Expression, Literal, map_children
from kafkalite.sql._syntax.text import to_sql


def filtered(rows: Rows, condition: Expression, context: Context) -> Rows:
    test = context.test(context.condition(condition, rows, "WHERE"))
    passes = context.function(f"v is not None and {test}")
    return rows.then(f"Filter by {to_sql(condition)}", lambda stream: stream.filter(passes))


def partitioned(rows: Rows, keys: Sequence[Expression], context: Context) -> Rows:
    if rows.is_table:
        raise SqlError("PARTITION BY is for streams. A table keeps its primary key.", keys[0].at)
    if rows.is_keyed_by(keys):
        parts = (KeyPart(part.type, (key,)) for part, key in zip(rows.key, keys, strict=True))
        return dataclasses.replace(rows, key=tuple(parts))
    keys = [] if list(keys) == [Literal(None)] else keys
    codes = key_codes(keys, rows, "PARTITION BY", context)
    # A record with no value still has the parts of its new key that come from its old one.
    old_key = {expression for part in rows.key for expression in part.expressions}
    without_value = [
        code if _needs_no_value(key, old_key, rows) else context.program.literal(code.type, None)
        for key, code in zip(keys, codes, strict=True)
    ]
    new_key, bare_key = (context.row(each) if keys else "None" for each in (codes, without_value))
    value = context.row(list(rows.columns.values()))
    rekey = context.function(f"({bare_key}, None) if v is None else ({new_key}, {value})")
    return rows.then(
        f"Key by {sql_list(keys) or 'nothing'}",
        lambda stream: stream.map(rekey),
        key=tuple(KeyPart(code.type, (key,)) for code, key in zip(codes, keys, strict=True)),
        columns=in_value({column: code.type for column, code in rows.columns.items()}),
        width=len(rows.columns),
        window=None,
        topic_key=None,
    )


def exploded(rows: Rows, calls: Sequence[Call], context: Context) -> Rows:
    """Several table functions run side by side, and the shorter ones are filled with NULL."""
    if rows.is_table:
        message = f"{calls[0].name} gives many rows for one key, so it works only on streams."
        raise SqlError(message, calls[0].at)
    scope = context.scope(rows.columns)
    codes = [context.compiler.table_function(call, scope) for call in calls]
    lists = context.row(codes)
    to_rows = context.value_mapper(f"{context.program.constant(_zip)}(v, {lists})")
    types = {stand_in(call): code.type for call, code in zip(calls, codes, strict=True)}
    return rows.then(
        f"Expand {sql_list(calls)}",
        lambda stream: to_rows(stream).flat_map_values(lambda many: many or ()),
        columns={**rows.columns, **in_value(types, rows.width)},
        width=rows.width + len(calls),
    )


def with_stand_ins(node: Expression, calls: Container[Call]) -> Expression:
    if node in calls:
        return dataclasses.replace(stand_in(node), at=node.at)
    return map_children(node, lambda child: with_stand_ins(child, calls))


def _zip(row: tuple[object, ...], lists: Sequence[list[object] | None]) -> list[tuple[object, ...]]:
    return [row + items for items in zip_longest(*(each or () for each in lists))]


def _needs_no_value(expression: Expression, old_key: set[Expression], rows: Rows) -> bool:
    columns: list[Column] = columns_in(expression)
    return all(c in old_key and not rows.columns[c].source.startswith("v") for c in columns)
