"""Functions of numbers. As in Java, one with no real answer gives NaN or Infinity."""

import decimal
import functools
import math
import random
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from kafkalite.sql._functions.definitions import Binding, Section
from kafkalite.sql._types import BIGINT, DOUBLE, MAX_PRECISION, NULL, DecimalType, SqlType, wider
from kafkalite.sql._values import numbers
from kafkalite.sql._values.compounds import Convert
from kafkalite.sql._values.numbers import EXACT
from kafkalite.system.java.numbers import quoted

if TYPE_CHECKING:
    from kafkalite.sql._expressions.program import Code

section = Section("Numbers")
_EARTH_RADIUS = {
    **dict.fromkeys(("KM", "KILOMETER", "KILOMETERS", "KILOMETRE", "KILOMETRES"), 6371),
    **dict.fromkeys(("MI", "MILE", "MILES"), 3959),
}


@section("ABS(x N) -> N", by_type=True, fails=True)
def absolute(call: Binding) -> Convert:
    """The number without its sign.

    ABS(-2.50) gives 2.50
    """
    if isinstance(call.result, DecimalType):
        return EXACT.abs
    return abs if call.result == DOUBLE else lambda x: numbers.check_range(abs(x), call.result)


@section("SIGN(x DOUBLE) -> INTEGER")
def sign(x: float) -> int:
    """-1 for a negative number, 1 for a positive one, and otherwise 0.

    SIGN(-7) gives -1
    """
    return (x > 0) - (x < 0)


def _with_carry(arguments: Sequence["Code"]) -> SqlType:
    """Rounding 9.9 up needs another digit."""
    type = arguments[0].type
    return DecimalType(type.precision + 1, type.scale) if isinstance(type, DecimalType) else type


def _whole(arguments: Sequence["Code"], carry: int = 0) -> SqlType:
    type = arguments[0].type
    if isinstance(type, DecimalType):
        return DecimalType(max(type.precision - type.scale + carry, 1), 0)
    return BIGINT


def _rounder(positive: str, negative: str) -> Callable[[Binding], Callable[..., Any]]:
    """Make a function that rounds in these ways to some number of decimal places."""

    def bind(call: Binding) -> Callable[..., Any]:
        fit = numbers.fitter(call.result)

        def round(x: Any, places: int = 0) -> Any:
            # A double is rounded as it is printed, so that 2.675 becomes 2.68.
            exact = Decimal(repr(x) if isinstance(x, float) else x)
            if exact.is_finite() and places < -int(exact.as_tuple().exponent):
                step = Decimal((0, (1,), -max(places, -MAX_PRECISION - 1)))
                exact = exact.quantize(step, positive if x > 0 else negative, EXACT)
            return fit(exact or 0)

        return round

    return bind


section(
    "CEIL(x N) -> N",
    doc="The nearest whole number that is no smaller.\nCEIL(-1.5) gives -1.0",
    by_type=True,
    result=_with_carry,
)(_rounder(decimal.ROUND_CEILING, decimal.ROUND_CEILING))
section(
    "FLOOR(x N) -> N",
    doc="The nearest whole number that is no larger.\nFLOOR(-1.5) gives -2.0",
    by_type=True,
    result=_with_carry,
)(_rounder(decimal.ROUND_FLOOR, decimal.ROUND_FLOOR))

_round = _rounder(decimal.ROUND_HALF_UP, decimal.ROUND_HALF_DOWN)
section(
    "ROUND(x N) -> BIGINT",
    doc="""Rounds to a whole number, or to some decimal places. A half goes toward the larger
    number. A DECIMAL stays a DECIMAL, with one more digit for a carry.
    ROUND(-2.5) gives -2
    ROUND(2.675E0, 2) gives 2.68
    ROUND(1250, -2) gives 1300""",
    by_type=True,
    fails=True,
    result=functools.partial(_whole, carry=1),
)(_round)
section("ROUND(x N, places INTEGER) -> N", by_type=True, fails=True, result=_with_carry)(_round)

_truncate = _rounder(decimal.ROUND_DOWN, decimal.ROUND_DOWN)
section(
    "TRUNC(x N) -> BIGINT",
    doc="""Drops the fraction, or the digits after some decimal places. A DECIMAL stays a DECIMAL.
    TRUNC(-2.7E0) gives -2
    TRUNC(3.14159, 2) gives 3.14000""",
    by_type=True,
    fails=True,
    result=_whole,
)(_truncate)
section("TRUNC(x N, places INTEGER) -> N", by_type=True)(_truncate)


def _like_java(function: Callable[[float], float]) -> Callable[[float], float]:
    def calculate(x: float) -> float:
        try:
            return function(x)
        except ValueError:
            return math.nan
        except OverflowError:
            return math.copysign(math.inf, x if function is math.sinh else 1)

    return calculate


def _ln(x: float) -> float:
    return math.log(x) if x > 0 else -math.inf if x == 0 else math.nan


for _name, _function, _doc, _example in (
    ("SQRT", math.sqrt, "The square root.", "(9) gives 3.0"),
    ("CBRT", math.cbrt, "The cube root.", "(-8) gives -2.0"),
    ("EXP", math.exp, "e to the power of x.", "(0) gives 1.0"),
    ("LN", _ln, "The natural logarithm.", '(0) gives "-Infinity"'),
    ("SIN", math.sin, "The sine of an angle in radians.", "(PI() / 2) gives 1.0"),
    ("COS", math.cos, "The cosine of an angle in radians.", "(PI()) gives -1.0"),
    ("TAN", math.tan, "The tangent of an angle in radians.", "(0) gives 0.0"),
    (
        "COT",
        lambda x: numbers.divide_doubles(1, math.tan(x)),
        "The cotangent of an angle in radians.",
        '(0) gives "Infinity"',
    ),
    ("ASIN", math.asin, "The inverse sine, in radians.", '(2) gives "NaN"'),
    ("ACOS", math.acos, "The inverse cosine, in radians.", "(1) gives 0.0"),
    ("ATAN", math.atan, "The inverse tangent, in radians.", "(1) = PI() / 4 gives true"),
    ("SINH", math.sinh, "The hyperbolic sine.", '(-1000) gives "-Infinity"'),
    ("COSH", math.cosh, "The hyperbolic cosine.", "(0) gives 1.0"),
    ("TANH", math.tanh, "The hyperbolic tangent.", "(100) gives 1.0"),
    ("DEGREES", math.degrees, "Radians as degrees.", "(PI()) gives 180.0"),
    ("RADIANS", math.radians, "Degrees as radians.", "(180) = PI() gives true"),
):
    section(f"{_name}(x DOUBLE) -> DOUBLE", doc=f"{_doc}\n{_name}{_example}")(_like_java(_function))

section(
    "ATAN2(y DOUBLE, x DOUBLE) -> DOUBLE",
    doc="The angle of the point (x, y), in radians.\nATAN2(0, -1) = PI() gives true",
)(math.atan2)
section(
    "RANDOM() -> DOUBLE",
    doc="A random number from 0 up to, but not including, 1.\nRANDOM() < 1 gives true",
)(random.random)


@section("PI() -> DOUBLE")
def pi() -> float:
    """The ratio of a circle's circumference to its diameter.

    PI() gives 3.141592653589793
    """
    return math.pi


@section("LOG(x DOUBLE) -> DOUBLE", "LOG(base DOUBLE, x DOUBLE) -> DOUBLE")
def log(first: float, x: float | None = None) -> float:
    """The logarithm to a base, which is e unless it is given.

    LOG(2, 8) gives 3.0
    LOG(1) gives 0.0
    """
    if x is None:
        return _ln(first)
    return _ln(x) / _ln(first) if first > 0 and first != 1 else math.nan


@section("POWER(base DOUBLE, exponent DOUBLE) -> DOUBLE")
def power(base: float, exponent: float) -> float:
    """One number to the power of another.

    POWER(2, 10) gives 1024.0
    POWER(-10, 999) gives "-Infinity"
    """
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base if exponent % 2 == 1 else 1)


def _one_type(arguments: Sequence["Code"]) -> SqlType:
    """ksqlDB takes columns of different numeric types only if one of them is a DOUBLE."""
    kinds = {argument.type.name for argument in arguments if not argument.is_constant}
    common = NULL
    for argument in arguments:
        common = wider(common, argument.type) or common
    if len(kinds) > 1 and common != DOUBLE:
        raise ValueError(f"use CAST to give the {' and the '.join(sorted(kinds))} one type")
    return common


@section("GREATEST(value C...) -> C", nulls=True, result=_one_type)
def greatest(*values: Any) -> Any:
    """The largest value that is not NULL. Use CAST to give columns the same type.

    GREATEST(3, NULL, 7) gives 7
    """
    return max((value for value in values if value is not None), default=None)


@section("LEAST(value C...) -> C", nulls=True, result=_one_type)
def least(*values: Any) -> Any:
    """The smallest value that is not NULL. Use CAST to give columns the same type.

    LEAST('pear', NULL, 'fig') gives "fig"
    """
    return min((value for value in values if value is not None), default=None)


@section(
    "GEO_DISTANCE(lat1 DOUBLE, lon1 DOUBLE, lat2 DOUBLE, lon2 DOUBLE, [unit STRING]) -> DOUBLE",
    nulls=True,
    fails=True,
)
def geo_distance(lat1: Any, lon1: Any, lat2: Any, lon2: Any, unit: str | None = None) -> Any:
    """The distance over the Earth between two points in degrees, in `'KM'` or else `'MILES'`.

    GEO_DISTANCE(0, 0, 0, 90) gives 10007.543398010284
    """
    if None in (lat1, lon1, lat2, lon2):
        return None
    if max(abs(lat1), abs(lat2)) > 90 or max(abs(lon1), abs(lon2)) > 180:
        raise ValueError("a latitude must be within 90 degrees of 0, and a longitude within 180")
    if not (radius := _EARTH_RADIUS.get((unit or "KM").upper())):
        raise ValueError(f"the unit must be 'KM' or 'MILES', not {quoted(unit)}")
    north, east = (math.sin(math.radians(angle) / 2) ** 2 for angle in (lat2 - lat1, lon2 - lon1))
    haversine = north + east * math.cos(math.radians(lat1)) * math.cos(math.radians(lat2))
    return 2 * radius * math.asin(math.sqrt(min(haversine, 1)))
