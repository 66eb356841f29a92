"""CAST, and the conversions that happen without one."""

import dataclasses
import functools
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from kafkalite.sql._errors import Position, SqlError
from kafkalite.sql._expressions.program import Code, Program
from kafkalite.sql._types import (
    BOOLEAN,
    BYTES,
    DATE,
    DOUBLE,
    INTEGER,
    MAX_PRECISION,
    NULL,
    STRING,
    TIME,
    TIMES,
    TIMESTAMP,
    ArrayType,
    DecimalType,
    MapType,
    SqlType,
    StructType,
    is_number,
    is_simple,
    wider,
)
from kafkalite.sql._values import numbers
from kafkalite.sql._values.compounds import Convert, or_null, unchanged
from kafkalite.sql._values.text import from_text, to_text
from kafkalite.system.java.numbers import double_text, parse_decimal, truncate, wrap
from kafkalite.system.java.times import DAY_MS

_BETWEEN_TIMES: dict[tuple[SqlType, SqlType], Convert] = {
    (TIMESTAMP, DATE): lambda timestamp: numbers.check_range(timestamp // DAY_MS, INTEGER),
    (TIMESTAMP, TIME): lambda timestamp: timestamp % DAY_MS,
    (DATE, TIMESTAMP): lambda days: days * DAY_MS,
}


def caster(old: SqlType, new: SqlType, *, explicit: bool) -> Convert:
    """Make the function that converts a value that is not NULL. TypeError if there is none."""

    def inner(old: SqlType, new: SqlType) -> Convert:
        return or_null(caster(old, new, explicit=explicit))

    if old in (new, NULL):
        return unchanged
    if new == STRING and old != BYTES:
        return to_text(old)
    if (old, new) == (STRING, BOOLEAN) and explicit:
        return lambda text: text.strip().lower() == "true"
    if old == STRING and is_simple(new) and not (new == BYTES and explicit):
        return from_text(new, rounds=explicit)
    if is_number(old) and is_number(new):
        return _between_numbers(old, new, explicit)
    if (old, new) in _BETWEEN_TIMES:
        return _BETWEEN_TIMES[old, new]
    match old, new:
        case ArrayType(), ArrayType():
            item = inner(old.item, new.item)
            return lambda array: [item(each) for each in array]
        case MapType(), MapType() if is_simple(new.key):
            key, value = inner(old.key, new.key), inner(old.value, new.value)
            return lambda map: {key(k): value(v) for k, v in map.items()}
        case StructType(), StructType():
            had = dict(old.fields)
            fields = [(name, inner(had.get(name, NULL), part)) for name, part in new.fields]
            return lambda struct: {name: each(struct.get(name)) for name, each in fields}
    raise TypeError(f"{old} cannot be converted to {new}.")


def _between_numbers(old: SqlType, new: SqlType, rounds: bool) -> Convert:
    if new == DOUBLE:
        return float
    if isinstance(new, DecimalType):
        fit = numbers.decimal_fitter(new, rounds=rounds)
        if old == DOUBLE:
            return lambda number: fit(parse_decimal(double_text(number)))
        return fit
    limit = numbers.LIMITS[new]
    if old == DOUBLE:
        return lambda number: truncate(number, limit)
    if numbers.LIMITS.get(old, limit) < limit:
        return unchanged
    return lambda number: wrap(int(number), limit)


def convert(
    program: Program, code: Code, new: SqlType, at: Position | None, *, explicit: bool = False
) -> Code:
    """Convert a value. A literal is converted now, so a bad one is refused with its statement."""
    try:
        function = caster(code.type, new, explicit=explicit)
    except TypeError as error:
        raise SqlError(str(error), at) from None
    if function is unchanged:
        return code if code.type == new else dataclasses.replace(code, type=new, terms=None)
    if code.is_constant:
        try:
            return program.literal(new, or_null(function)(code.value))
        except (ValueError, ArithmeticError) as error:
            if not explicit:
                raise SqlError(f"Expected {new}, but {error}.", at) from None
    called = program.call(new, function, [code], fails=not (new == DOUBLE and is_number(code.type)))
    return dataclasses.replace(called, nullable=code.nullable)


def _literal_type(value: Any, own: SqlType, wanted: SqlType) -> SqlType:
    """The type that a literal takes beside others: `'5'` among numbers is an INTEGER."""
    if value is None:
        return NULL if wanted != NULL else own
    if wanted == STRING and is_simple(own):
        return STRING
    if own == STRING and wanted in (BOOLEAN, *TIMES):
        return wanted
    if own == STRING and is_number(wanted):
        number = parse_decimal(value)
        if abs(number.adjusted()) > MAX_PRECISION:
            return DOUBLE
        return numbers.type_of_number(int(number) if _is_whole(value) else number)

    def of_all(values: Any, own: SqlType, wanted: SqlType) -> SqlType:
        types = (_literal_type(each, own, wanted) for each in values)
        return functools.reduce(lambda a, b: wider(a, b) or own, types, NULL)

    match own, wanted:
        case ArrayType(), ArrayType():
            return ArrayType(of_all(value, own.item, wanted.item))
        case MapType(), MapType():
            keys = of_all(value, own.key, wanted.key)
            return MapType(keys, of_all(value.values(), own.value, wanted.value))
        case StructType(), StructType():
            others = dict(wanted.fields)
            return StructType(
                tuple((n, _literal_type(value[n], t, others.get(n, t))) for n, t in own.fields)
            )
    return own


def _is_whole(text: str) -> bool:
    return text.strip().lstrip("+-").isdecimal()


def type_beside(code: Code, wanted: SqlType, at: Position | None) -> SqlType:
    if not code.is_constant:
        return code.type
    try:
        return _literal_type(code.value, code.type, wanted)
    except ValueError as error:
        raise SqlError(f"Expected {wanted}, but {error}.", at) from None


def unify(
    program: Program,
    codes: Sequence[Code],
    places: Sequence[Position | None],
    *,
    literals: bool = True,
) -> list[Code]:
    """Convert a list of expressions to one type. The first that is not NULL sets its kind."""
    common = NULL
    for code, at in zip(codes, places, strict=True):
        both = wider(common, type_beside(code, common, at) if literals else code.type)
        if both is None:
            message = f"This is {code.type}, which does not go with {common}. Use CAST."
            raise SqlError(message, at)
        common = both
    return [convert(program, code, common, at) for code, at in zip(codes, places, strict=True)]


def assign(program: Program, code: Code, wanted: SqlType, at: Position | None) -> Code:
    """Convert a value for a column of the wanted type, if nothing is lost by it."""
    own = type_beside(code, wanted, at)
    if not _fits(own, wanted, code.is_constant):
        raise SqlError(f"Expected {wanted}, but this is {code.type}.", at)
    return convert(program, code, wanted, at)


def _fits(own: SqlType, wanted: SqlType, is_literal: bool) -> bool:
    match own, wanted:
        case ArrayType(), ArrayType():
            return _fits(own.item, wanted.item, is_literal)
        case MapType(), MapType():
            keys = _fits(own.key, wanted.key, is_literal)
            return keys and _fits(own.value, wanted.value, is_literal)
        case StructType(), StructType():
            others = dict(wanted.fields)
            return all(n in others and _fits(t, others[n], is_literal) for n, t in own.fields)
    # Whether these literals fit shows as they are converted.
    if is_literal and is_number(own) and isinstance(wanted, DecimalType):
        return True
    return (is_literal and (own, wanted) == (STRING, BYTES)) or wider(own, wanted) == wanted


def type_of_literal(value: bool | int | Decimal | float | str | None) -> SqlType:
    if isinstance(value, bool):
        return BOOLEAN
    if isinstance(value, int | Decimal):
        return numbers.type_of_number(value)
    return NULL if value is None else DOUBLE if isinstance(value, float) else STRING
