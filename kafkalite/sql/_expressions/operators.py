"""Arithmetic, comparisons and logic, with ksqlDB's treatment of NULL.

A comparison with NULL is false. Arithmetic on NULL gives NULL, except in a lambda, where it fails
and so makes the whole call NULL.
"""

import dataclasses
from collections.abc import Sequence
from decimal import Decimal

from kafkalite.sql._errors import Position, SqlError
from kafkalite.sql._expressions.conversions import convert
from kafkalite.sql._expressions.program import Code, Program
from kafkalite.sql._types import (
    BOOLEAN,
    DOUBLE,
    NULL,
    STRING,
    TIMES,
    DecimalType,
    SqlType,
    as_decimal_type,
    is_number,
    is_simple,
    wider,
)
from kafkalite.sql._values import numbers, patterns
from kafkalite.sql._values.limits import MAX_LENGTH, check_length
from kafkalite.sql._values.numbers import EXACT

# The tree's operators are looked up here, and never pasted into source themselves.
_ARITHMETIC = {"+": "+", "-": "-", "*": "*"}
_COMPARISONS = {"=": "==", "<>": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_DISTINCT = {"IS DISTINCT FROM": "!=", "IS NOT DISTINCT FROM": "=="}
_ON_INTEGERS = {"/": numbers.divide_integers, "%": numbers.integer_remainder}
_ON_DOUBLES = {"/": numbers.divide_doubles, "%": numbers.double_remainder}
_ON_DECIMALS = {
    "+": EXACT.add,
    "-": EXACT.subtract,
    "*": EXACT.multiply,
    "/": EXACT.divide,
    "%": EXACT.remainder,
}


def arithmetic(
    program: Program, operator: str, left: Code, right: Code, at: Position | None
) -> Code:
    is_text = operator == "+" and left.type == right.type == STRING
    type = wider(left.type, right.type)
    if type is None or not (is_text or (is_number(left.type) and is_number(right.type))):
        raise SqlError(f"There is no {left.type} {operator} {right.type}. Use CAST.", at)
    if isinstance(type, DecimalType):
        return _decimal_arithmetic(program, operator, left, right)
    left, right = (
        convert(program, side, DOUBLE, at) if side.type.name == "DECIMAL" else side
        for side in (left, right)
    )
    test, a = "", ""
    # A long sum is one flat expression, with one check of its size.
    if left.terms and left.type == type and operator in "+-" and not _is_long_text(left):
        test, a = left.terms
    more, sources = _operands(program, [right] if a else [left, right])
    test, (a, b) = _after(test, more) if more else test, [a, *sources][-2:]
    fallible = is_text or any(
        side.fallible or _raises_on_null(program, side) for side in (left, right)
    )
    if operator in _ARITHMETIC:
        source = f"{a} {_ARITHMETIC[operator]} {b}"
    else:
        function = (_ON_DOUBLES if type == DOUBLE else _ON_INTEGERS)[operator]
        source, fallible = f"{program.constant(function)}({a}, {b})", fallible or type != DOUBLE
    code = _result(program, type, test, source, fallible)
    return dataclasses.replace(code, terms=(test, source))


def _is_long_text(sum: Code) -> bool:
    """Text is measured every few terms, since it takes memory before it is measured."""
    return sum.type == STRING and sum.terms is not None and sum.terms[1].count(" + ") >= 7


def _raises_on_null(program: Program, operand: Code) -> bool:
    return operand.nullable and program.lambda_depth > 0


def _operands(program: Program, operands: Sequence[Code]) -> tuple[str, list[str]]:
    if program.lambda_depth:  # Python itself refuses to add None.
        return "", [operand.source for operand in operands]
    return program.unless_null(operands)


def _result(program: Program, type: SqlType, test: str, source: str, fallible: bool) -> Code:
    """An integer that overflows is reported and becomes NULL. Java would wrap it round."""

    def overflow(number: int) -> None:
        program.report(ValueError(f"{number} is out of range for {type}"))

    t, limit = program.variable(), numbers.LIMITS.get(type)
    if limit:
        too_large = f"{program.constant(overflow)}({t})"
        source = f"({t} if {-limit} <= ({t} := {source}) < {limit} else {too_large})"
    elif type == STRING:
        too_long = f"{program.constant(check_length)}(len({t}))"
        source = f"({t} if len({t} := {source}) <= {MAX_LENGTH} else {too_long})"
    source = f"({source} if {test} else None)" if test else f"({source})"
    return Code(type, source, bool(test or limit), fallible)


def _decimal_arithmetic(program: Program, operator: str, left: Code, right: Code) -> Code:
    a, b = as_decimal_type(left.type), as_decimal_type(right.type)
    whole_digits = (a.precision - a.scale, b.precision - b.scale)
    scale = max(a.scale, b.scale)
    if operator == "*":
        type = DecimalType(a.precision + b.precision + 1, a.scale + b.scale)
    elif operator == "/":
        scale = max(6, a.scale + b.precision + 1)
        type = DecimalType(whole_digits[0] + b.scale + scale, scale)
    elif operator == "%":
        type = DecimalType(max(1, min(whole_digits) + scale), scale)
    else:
        type = DecimalType(max(whole_digits) + scale + 1, scale)
    operate, fit = _ON_DECIMALS[operator], numbers.decimal_fitter(type, rounds=True)
    if operator == "/":
        # Enough digits that rounding to the scale is the only rounding that shows.
        operate = numbers.truncating_context(type.precision + 2).divide

    def calculate(x: Decimal, y: Decimal) -> Decimal:
        if y == 0 and operator in "/%":
            raise ZeroDivisionError
        return fit(operate(x, y))

    test, sources = _operands(program, [left, right])
    return _result(
        program, type, test, f"{program.constant(calculate)}({', '.join(sources)})", True
    )


def sign(program: Program, operator: str, operand: Code, at: Position | None) -> Code:
    if not is_number(operand.type):
        raise SqlError(f"There is no {operator}{operand.type}.", at)
    if operator == "+":
        return operand
    test, (value,) = _operands(program, [operand])
    is_decimal = isinstance(operand.type, DecimalType)
    source = f"{program.constant(EXACT.minus)}({value})" if is_decimal else f"-{value}"
    fallible = operand.fallible or _raises_on_null(program, operand)
    return _result(program, operand.type, test, source, fallible)


def truth(source: str, *operands: Code) -> Code:
    """A BOOLEAN that is never NULL."""
    return Code(BOOLEAN, f"({source})", False, any(operand.fallible for operand in operands))


def comparison(
    program: Program, operator: str, left: Code, right: Code, at: Position | None
) -> Code:
    if NULL in (left.type, right.type) and operator not in _DISTINCT:
        raise SqlError("A comparison with NULL is never true. Use IS NULL or IS NOT NULL.", at)
    types = {left.type, right.type}
    type = wider(left.type, right.type)
    if STRING in types and types.intersection(TIMES):
        (type,) = types - {STRING}
    orders = operator in _COMPARISONS and operator not in ("=", "<>")
    if type is None or (orders and (type == BOOLEAN or not is_simple(type))):
        raise SqlError(f"{left.type} cannot be compared with {right.type} by {operator}.", at)
    if not is_number(type) or (type == DOUBLE and "DECIMAL" in (left.type.name, right.type.name)):
        left, right = convert(program, left, type, at), convert(program, right, type, at)
    if operator in _DISTINCT:
        return truth(f"{left.source} {_DISTINCT[operator]} {right.source}", left, right)
    if operator == "=" and not (left.nullable and right.nullable):
        return truth(f"{left.source} == {right.source}", left, right)
    test, (a, b) = program.unless_null([left, right])
    return truth(_after(test, f"{a} {_COMPARISONS[operator]} {b}"), left, right)


def _after(test: str, source: str) -> str:
    return f"{test} and {source}" if test else source


def membership(program: Program, operand: Code, choices: Sequence[Code]) -> Code:
    """IN, once all have the same type."""
    if is_simple(operand.type) and all(choice.is_constant for choice in choices):
        members = program.constant(frozenset(choice.value for choice in choices) - {None})
        return truth(f"{operand.source} in {members}", operand)
    test, (value,) = program.unless_null([operand])
    members = "".join(f"{choice.source}, " for choice in choices)
    return truth(_after(test, f"{value} in ({members})"), operand, *choices)


def like(program: Program, text: Code, pattern: Code, escape: str | None) -> Code:
    test, (value, form) = program.unless_null([text, pattern])
    if pattern.is_constant and pattern.value is not None:
        matcher = program.constant(patterns.like(pattern.value, escape))
    else:
        matcher = f"{program.constant(patterns.like)}({form}, {program.constant(escape)})"
    return truth(_after(test, f"{matcher}({value}) is not None"), text, pattern)


def negation(program: Program, operand: Code) -> Code:
    test, (value,) = program.unless_null([operand])
    if not test:
        return truth(f"not {value}", operand)
    return Code(BOOLEAN, f"(not {value} if {test} else None)", fallible=operand.fallible)


def logic(program: Program, operator: str, operands: Sequence[Code]) -> Code:
    """AND or OR. A NULL BOOLEAN is unknown: `NULL OR TRUE` is true, and `NULL OR FALSE` NULL."""
    decisive = operator == "OR"
    if not any(operand.nullable for operand in operands):
        word = " or " if decisive else " and "
        return truth(word.join(operand.source for operand in operands), *operands)
    uses = [program.once(operand) for operand in operands]
    decided = " or ".join(f"{first} is {decisive}" for first, _ in uses)
    unknown = " or ".join(f"{later} is None" for _, later in uses)
    source = f"({decisive} if {decided} else None if {unknown} else {not decisive})"
    return Code(BOOLEAN, source, fallible=any(operand.fallible for operand in operands))
