"""Whether what a query wrote, and what a statement defined, are what a case expects."""

import math
from collections.abc import Iterator, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

from kafkalite.sql._cases.model import ExpectedSource
from kafkalite.sql._catalogue.sources import Source
from kafkalite.sql._syntax.parser import parse_statement
from kafkalite.sql._syntax.statements import CreateSource
from kafkalite.sql._types import resolve_type

_TOLERANCE = 1e-6


def matches(expected: Any, actual: Any, *, exact_scale: bool) -> bool:
    """A DOUBLE is near enough within a millionth. A DECIMAL must have the same scale."""
    match actual:
        case dict() if isinstance(expected, dict) and len(expected) == len(actual):
            names = {name: name if name in actual else name.upper() for name in expected}
            return set(names.values()) == set(actual) and all(
                matches(expected[name], actual[found], exact_scale=exact_scale)
                for name, found in names.items()
            )
        case list() if isinstance(expected, list) and len(expected) == len(actual):
            pairs = zip(expected, actual, strict=True)
            return all(matches(a, b, exact_scale=exact_scale) for a, b in pairs)
        case bool() | str() | None:
            return type(expected) is type(actual) and expected == actual
        case int() | float() | Decimal():
            return _same_number(expected, actual, exact_scale)
    return False


def _same_number(expected: Any, actual: int | float | Decimal, exact_scale: bool) -> bool:
    if isinstance(expected, bool) or not isinstance(expected, int | Decimal | str):
        return False
    try:
        number = Decimal(expected)
    except InvalidOperation:
        return False
    if isinstance(actual, float):
        both_nan = math.isnan(actual) and number.is_nan()
        return both_nan or math.isclose(float(number), actual, rel_tol=0, abs_tol=_TOLERANCE)
    if isinstance(actual, Decimal) and exact_scale:
        return number == actual and number.as_tuple().exponent == actual.as_tuple().exponent
    return number == actual


def source_problems(expected: ExpectedSource, sources: Mapping[str, Source]) -> Iterator[str]:
    source = sources.get(expected.name)
    if source is None:
        yield f"There is no stream or table {expected.name}."
        return
    pairs: list[tuple[str, object, object]] = [("kind", expected.type.upper(), source.kind)]
    if expected.value_format:
        pairs.append(("value format", expected.value_format.upper(), source.value_format.name))
    if key := expected.key_format:
        pairs.append(("key format", key.format.upper(), source.key_format.name))
        window = key.window_type and (key.window_type.upper(), key.window_size)
        pairs.append(("window", window, source.window and tuple(source.window)))
    for what, wanted, actual in pairs:
        if wanted != actual:
            yield f"The {what} of {source.name} is {actual}, and not {wanted}."
    if expected.schema is not None and not _has_columns(source, expected.schema):
        yield f"{source.name} has ({source.schema}), and not ({expected.schema})."


def _has_columns(source: Source, schema: str) -> bool:
    statement = parse_statement(f"CREATE STREAM s ({schema});")
    assert isinstance(statement, CreateSource)
    keys, values = (
        tuple(
            (column.name, resolve_type(column.type, {}))
            for column in statement.columns
            if column.role.endswith("KEY") == is_key
        )
        for is_key in (True, False)
    )
    return (keys, values) == (source.keys, source.values)
