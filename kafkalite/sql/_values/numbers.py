"""Java's arithmetic, on SQL's types of number."""

import decimal
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from kafkalite.sql._types import BIGINT, INTEGER, MAX_PRECISION, DecimalType, SqlType
from kafkalite.system.java.numbers import quoted

LIMITS = {INTEGER: 2**31, BIGINT: 2**63}
"""A type holds the numbers from minus its limit to just below its limit."""

EXACT = decimal.Context(prec=4 * MAX_PRECISION, rounding=decimal.ROUND_HALF_UP)
"""Python's default context would round every result to 28 digits."""

_INTEGER = re.compile(r"\s*[+-]?[0-9]{1,100}\s*")


def divide_integers(left: int, right: int) -> int:
    """Python rounds a quotient down, and SQL rounds it toward zero."""
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def integer_remainder(left: int, right: int) -> int:
    return left % abs(right) if left >= 0 else -(-left % abs(right))


def divide_doubles(left: float, right: float) -> float:
    try:
        return left / right
    except ZeroDivisionError:
        return left * math.copysign(math.inf, right)


def double_remainder(left: float, right: float) -> float:
    try:
        return math.fmod(left, right)
    except ValueError:
        return math.nan


def type_of_number(number: int | Decimal) -> SqlType:
    """The narrowest type that holds it."""
    if isinstance(number, int):
        for type, limit in LIMITS.items():
            if -limit <= number < limit:
                return type
    exact = Decimal(number)
    scale = max(0, -int(exact.as_tuple().exponent))
    return DecimalType(max(exact.adjusted() + 1, 1) + scale, scale)


def truncating_context(digits: int) -> decimal.Context:
    return decimal.Context(prec=digits, rounding=decimal.ROUND_DOWN)


def decimal_fitter(type: DecimalType, *, rounds: bool) -> Callable[[Decimal | int], Decimal]:
    """Make the function that gives a number the type's scale, or refuses it."""
    step = Decimal((0, (1,), -type.scale))
    limit = Decimal((0, (1,), type.precision - type.scale))

    def fit(number: Decimal | int) -> Decimal:
        if EXACT.abs(number) < limit:
            fitted = EXACT.quantize(number, step)
            if not rounds and fitted != number:
                raise ValueError(f"{quoted(number)} has more decimal places than {type}")
            if fitted.copy_abs() < limit:
                return fitted or fitted.copy_abs()  # SQL has no negative zero.
        raise ValueError(f"{quoted(number)} is too large for {type}")

    return fit


def fitter(type: SqlType) -> Callable[[Any], Any]:
    """Make the function that gives a result its numeric type, or refuses one that is too large."""
    if isinstance(type, DecimalType):
        return decimal_fitter(type, rounds=True)
    return (lambda number: check_range(number, type)) if type in LIMITS else float


def check_range(number: int | float | Decimal, type: SqlType) -> int:
    """Drop any fraction, and refuse a number that an INTEGER or a BIGINT cannot hold."""
    limit = LIMITS[type]
    if not -limit - 1 < number < limit:
        raise ValueError(f"{quoted(number)} is out of range for {type}")
    return int(number)


def parse_integer(text: str, type: SqlType) -> int:
    if not _INTEGER.fullmatch(text):
        raise ValueError(f"{quoted(text)} is not a whole number")
    return check_range(int(text), type)
