"""A call is refused, or gives a value of its type, or fails on purpose with a message.

Its texts reach the parsers of date patterns, regular expressions, JSON paths, URLs and numbers.
"""

from kafkalite.sql import SqlError
from kafkalite.sql import _types as sql
from kafkalite.sql._functions.signatures import LETTERS, UNIT, LambdaType, Variables
from tests.fuzz.choices import Choices
from tests.fuzz.sql_values import any_type, any_value, has_type
from tests.support.sql_expressions import BUILT_IN, Rows, as_json

_OPERATORS = [
    *(f"c0 {operator} c1" for operator in ("+", "-", "*", "/", "%", "=", "<", "LIKE", "AND")),
    *("-c0", "c0[c1]", "c0 IN (c1, '1')", "ARRAY[c0, c1]", "c0 BETWEEN c1 AND c0"),
    *("CASE c0 WHEN c1 THEN c0 ELSE c1 END", "TRANSFORM(ARRAY[c0], x => x * c1 + x)"),
    *["CAST(c0 AS {})"] * 8,
]


def _call(choices):
    """A call that is likely to fit one of a function's signatures, and its columns' types."""
    function = BUILT_IN.describe(choices.pick(BUILT_IN.names()))
    variables = Variables()
    for letter in LETTERS:
        for _ in range(4):
            variables.match(sql.SqlType(letter), any_type(choices, 1))
    arguments, types = [], []
    for parameter in choices.pick(function.overloads).signature.parameters:
        for _ in range((not parameter.is_optional or choices.below(2)) + parameter.repeats):
            if isinstance(parameter.type, LambdaType):
                names = "pqr"[: len(parameter.type.parameters)]
                arguments.append(f"({', '.join(names)}) => p{choices.pick(['', ' = p', ' + p'])}")
            elif parameter.type == UNIT or parameter.is_literal:
                arguments.append({"UNIT": "DAYS", "BOOLEAN": "FALSE"}.get(parameter.type.name, "2"))
            else:
                arguments.append(f"c{len(types)}")
                types.append(variables.fill(parameter.type, any_type(choices)))
    return function.kind, f"{function.name}({', '.join(arguments)})", types


def check(data):
    choices = Choices(data)
    if choices.one_in(3):
        types = [first := any_type(choices), choices.pick([first, any_type(choices)])]
        kind, text = "scalar", choices.pick(_OPERATORS).format(any_type(choices))
    else:
        kind, text, types = _call(choices)
    if any(sql.contains(type, "NULL") for type in types):
        return
    compiler = Rows([(f"C{n}", type) for n, type in enumerate(types)])
    errors = []
    compiler.program.on_error = errors.append
    rows = [tuple(any_value(choices, type) for type in types) for _ in range(3)]
    try:
        if kind == "aggregate":
            aggregation = compiler.aggregate(text)
            call = aggregation.call
            state = call.merge(aggregation.fold(rows), aggregation.fold(rows[:1]))
            type, values = call.type, [call.result(state)]
        elif kind == "table":
            type, values = compiler.table(text, *rows[0])
        else:
            code = compiler.compile(text)
            type, evaluate = code.type, compiler.program.define(f"def f(row): return {code.source}")
            values = []
            for row in rows:
                try:
                    values.append(evaluate(row))
                except Exception as error:
                    assert code.fallible, (text, row)
                    errors.append(error)
    except SqlError:
        return
    except ValueError as error:
        assert text.startswith("SUM"), (text, rows, error)  # noqa: PT017
        return
    for error in errors:
        is_null_operand = "=>" in text and "NoneType" in str(error)
        is_on_purpose = isinstance(error, ValueError | ArithmeticError) or is_null_operand
        assert is_on_purpose, (text, rows, error)
    for value in values:
        assert has_type(value, type), (text, rows, value)
        as_json(type, value)
