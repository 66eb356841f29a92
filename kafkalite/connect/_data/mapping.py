"""Builds, once for a schema, a function that rewrites only those parts of a value that need it."""

from collections.abc import Callable
from typing import Any

from kafkalite.connect._data.logical import from_stored
from kafkalite.connect._data.schema import DataError, Schema

Convert = Callable[[Any], Any]
# Given a part's schema and the function for what it holds, a rule gives the function for the part.
# None stands for no change. No function is given a null.
Rule = Callable[[Schema, Convert | None], Convert | None]


def unchanged(value: Any) -> Any:
    return value


def chain(first: Convert | None, second: Convert | None) -> Convert | None:
    if first and second:
        return lambda value: second(first(value))
    return first or second


def expected(kind: str, value: object) -> DataError:
    return DataError(f"expected {kind}, got {'null' if value is None else type(value).__name__}")


def in_field(name: str, error: Exception) -> DataError:
    text = str(error)
    inner = "." + text.removeprefix("field ") if text.startswith("field ") else f": {text}"
    return DataError(f"field {name}{inner}")


def mapper(schema: Schema, rule: Rule) -> Convert | None:
    inner = None
    if schema.type == "struct":
        parts = [(name, mapper(part, rule), part.optional) for name, part in schema.fields]
        inner = of_fields([(name, each, optional) for name, each, optional in parts if each])
    elif schema.keys and schema.values:
        inner = of_entries(_part(schema.keys, rule), _part(schema.values, rule))
    elif schema.values:
        inner = of_items(_part(schema.values, rule))
    return rule(schema, inner)


def _part(schema: Schema, rule: Rule) -> Convert | None:
    convert = mapper(schema, rule)
    return or_null(convert) if schema.optional else convert and _required(convert)


def or_null(convert: Convert | None) -> Convert | None:
    return convert and (lambda value: None if value is None else convert(value))


def _required(convert: Convert) -> Convert:
    def required(value: Any) -> Any:
        if value is None:
            raise DataError("an item is null, but is not optional")
        return convert(value)

    return required


def of_fields(steps: list[tuple[str, Convert, bool]]) -> Convert | None:
    """A step is a field's name, its function, and whether it may be null."""

    def convert(value: Any) -> Any:
        if not isinstance(value, dict):
            raise expected("a struct", value)
        value = value.copy()
        try:
            for name, step, is_optional in steps:
                if (item := value.get(name)) is not None:
                    value[name] = step(item)
                elif not is_optional:
                    raise DataError("it is null, but is not optional")
        except DataError as error:
            raise in_field(name, error) from None
        return value

    return convert if steps else None


def of_items(item: Convert | None) -> Convert | None:
    def convert(value: Any) -> Any:
        if not isinstance(value, list | tuple):
            raise expected("an array", value)
        return list(map(item or unchanged, value))

    return item and convert


def of_entries(key: Convert | None, item: Convert | None) -> Convert | None:
    to_key, to_item = key or unchanged, item or unchanged
    return (key or item) and (lambda v: as_map([(to_key(k), to_item(i)) for k, i in entries(v)]))


def entries(value: Any) -> Any:
    if not isinstance(value, dict):
        raise expected("a map", value)
    return value.items()


def as_map(pairs: list[Any]) -> dict[Any, Any]:
    try:
        return dict(pairs)
    except TypeError:
        raise DataError("a map's keys cannot be structs, arrays or maps") from None


def to_entry_structs(value: Any) -> list[dict[str, Any]]:
    """How the registry's formats hold a map whose keys are not text."""
    return [{"key": key, "value": item} for key, item in entries(value)]


def from_entry_structs(value: list[dict[str, Any]]) -> dict[Any, Any]:
    return as_map([(each["key"], each["value"]) for each in value])


def read_logical(schema: Schema, inner: Convert | None) -> Convert | None:
    """The rule that turns stored numbers into decimals, dates and times."""
    return from_stored(schema) if schema.logical else inner


def fill_defaults(schema: Schema, inner: Convert | None) -> Convert | None:
    """The rule of `replace.null.with.default=true`, for a struct's fields."""
    defaults = {name: part.default for name, part in schema.fields if part.default is not None}

    def fill(value: Any) -> Any:
        if not isinstance(value, dict):
            raise expected("a struct", value)
        return value | {name: each for name, each in defaults.items() if value.get(name) is None}

    return chain(fill if defaults else None, inner)
