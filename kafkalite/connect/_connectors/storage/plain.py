"""Values with no schema, in formats that need one. Each file's is inferred when it is complete."""

from collections import deque
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import chain, islice
from types import NoneType
from typing import Any

from kafkalite.connect import DataError, Schema, infer_schema
from kafkalite.connect._converters.json_values import encode, write_plain

# Python's objects take about this many times the bytes of their JSON.
_OVERHEAD = 8
_MAX_DEPTH = 20
_MAX_FIELDS = 1000  # An object with more is taken for a map.
_MAX_DIGITS = 38  # as Spark and Hive allow
_TEXT = Schema("string", optional=True)

Column = tuple[Schema, list[Any]]


def keep(values: list[Any]) -> tuple[list[Any], int]:
    """As `Format.encode`. Whatever JSON can hold will fit, if only as text."""
    try:
        return values, _OVERHEAD * len(encode(values))
    except (TypeError, ValueError, RecursionError) as error:
        raise DataError(f"it has no schema, and is not plain data: {error}") from None


def with_schema(chunks: Sequence[list[Any]], rename: Callable[[str], str] = str) -> Column:
    """A schema, and the values as it describes them. A part with no one type becomes text."""
    values = list(chain.from_iterable(chunks))
    schema, fitted = _column(values, rename, 0)
    return schema.replace(optional=None in values), fitted


def _column(values: list[Any], rename: Callable[[str], str], depth: int) -> Column:
    kinds = set(map(type, values))
    present = [value for value in values if value is not None] if NoneType in kinds else values
    kinds.discard(NoneType)
    found: Column | None = None
    if kinds == {dict} and depth < _MAX_DEPTH:
        found = _objects(present, rename, depth + 1)
    elif kinds == {list} and depth < _MAX_DEPTH:
        schema, items = _nested(present, rename, depth + 1)
        found = Schema.array(schema, optional=True), items
    elif not kinds & {dict, list}:
        found = _simple(present)
    schema, fitted = found or (_TEXT, [_text(value) for value in present])
    if fitted is present or present is values:
        return schema, values if fitted is present else fitted
    each = iter(fitted)
    return schema, [None if value is None else next(each) for value in values]


def _simple(values: list[Any]) -> Column | None:
    try:
        schema = infer_schema(values) or _TEXT
    except DataError:
        return None
    if schema.logical != "Decimal":
        return schema, values
    exact = [Decimal(str(value)) for value in values]
    whole_digits = _MAX_DIGITS - schema.scale
    if whole_digits > 0 and all(v.is_finite() and v.adjusted() < whole_digits for v in exact):
        return Schema.decimal(schema.scale, _MAX_DIGITS, optional=True), exact
    return None


def _nested(lists: list[Any], rename: Callable[[str], str], depth: int) -> Column:
    """The items' schema, and the lists."""
    items = list(chain.from_iterable(lists))
    schema, fitted = _column(items, rename, depth)
    each = iter(fitted)
    return schema, lists if fitted is items else [list(islice(each, len(one))) for one in lists]


def _objects(values: list[Any], rename: Callable[[str], str], depth: int) -> Column | None:
    names: dict[Any, Any] = {}
    deque(map(names.update, values), maxlen=0)
    if not all(type(name) is str for name in names):
        return None
    if len(names) > _MAX_FIELDS:
        schema, items = _nested([list(value.values()) for value in values], rename, depth)
        maps = [
            dict(zip(value, one, strict=True)) for value, one in zip(values, items, strict=True)
        ]
        return Schema.map(Schema("string"), schema, optional=True), maps
    columns: dict[str, Column] = {}
    is_unchanged = True
    for name in names:
        given = [value.get(name) for value in values]
        if all(each is None for each in given):  # A guess would clash with other files' type.
            is_unchanged = False
            continue
        new = rename(name)
        while new != name and (new in names or new in columns):
            new += "_"
        columns[new] = _column(given, rename, depth)
        is_unchanged &= new == name and columns[new][1] is given
    if not columns:
        return None
    schema = Schema.struct({name: one for name, (one, _) in columns.items()}, optional=True)
    if is_unchanged:
        return schema, values
    rows = zip(*(column for _, column in columns.values()), strict=True)
    return schema, [dict(zip(columns, row, strict=True)) for row in rows]


def _text(value: Any) -> str:
    if type(value) is str:
        return value
    return (encode if isinstance(value, dict | list) else write_plain)(value).decode()
