"""Runs SQL expressions on single rows, with no streams around them."""

import functools

from kafkalite.sql._errors import SqlError
from kafkalite.sql._expressions import Code, Compiler, Program, explain
from kafkalite.sql._functions import Functions
from kafkalite.sql._syntax.parser import parse_expression, parse_type
from kafkalite.sql._types import resolve_type
from kafkalite.sql._values.documents import json_text, to_document
from kafkalite.sql._values.packing import pack, unpack

BUILT_IN = Functions()


@functools.cache
def sql_type(text):
    return resolve_type(parse_type(text), {})


def columns(text):
    return sql_type(f"STRUCT<{text}>").fields


class Rows:
    """Compiles expressions over some columns, and keeps what would go to the processing log."""

    def __init__(self, schema="", functions=BUILT_IN, settings=None):
        self.columns = columns(schema) if isinstance(schema, str) else schema
        self.log = []
        self.program = Program(lambda error: self.log.append(explain(error)))
        self.compiler = Compiler(self.program, functions, {}, settings)

    def scope(self, column):
        for position, (name, type) in enumerate(self.columns):
            if name == column.name:
                return Code(type, f"row[{position}]")
        raise SqlError(f"There is no column {column.name}.", column.at)

    def compile(self, text):
        return self.compiler.compile(parse_expression(text), self.scope)

    def value(self, text, *row):
        return self.program.function("row", self.compile(text))(row)

    def json(self, text, *row):
        return as_json(self.compile(text).type, self.value(text, *row))

    def table(self, text, *row):
        code = self.compiler.table_function(parse_expression(text), self.scope)
        return code.type, self.program.function("row", code)(row)

    def aggregate(self, text):
        return Aggregation(self, self.compiler.aggregate(parse_expression(text), self.scope))


class Aggregation:
    """Every state goes through its stored form."""

    def __init__(self, rows, call):
        self.call = call
        self._arguments = rows.program.row_function("row", call.arguments)

    def fold(self, rows, state=None, step="add"):
        state = self.call.initial() if state is None else state
        for row in rows:
            state = unpack(pack(getattr(self.call, step)(state, *self._arguments(row))))
        return state

    def result(self, rows):
        return self.call.result(self.fold(rows))


def as_json(type, value):
    return json_text(to_document(type)(value))
