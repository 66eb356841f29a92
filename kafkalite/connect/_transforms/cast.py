"""Cast, which changes the type of fields or of the whole."""

import re
from decimal import Decimal
from functools import partial
from typing import Any

from kafkalite.connect._data.logical import to_stored
from kafkalite.connect._data.mapping import Convert, chain, expected, of_fields, unchanged
from kafkalite.connect._data.schema import INTEGER_BITS, DataError, Schema, Type
from kafkalite.connect._data.text import as_single, simple_text
from kafkalite.connect._settings import setting
from kafkalite.connect._transforms.base import NullSettings, PartTransform, Plan, names, with_fields
from kafkalite.system.java.numbers import parse_double, quoted, single

_TARGETS: dict[str, Type] = {
    **{kind: kind for kind in INTEGER_BITS},
    "float32": "float",
    "float64": "double",
    "boolean": "boolean",
    "string": "string",
}
_WHOLE = ""  # in place of a field's name
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")


def _spec(text: str) -> dict[str, Type]:
    casts = {}
    for item in names(text):
        name, _, target = (part.strip() for part in item.rpartition(":"))
        if target.lower() not in _TARGETS:
            raise ValueError(f"{target!r} is not a type. Use one of: {', '.join(_TARGETS)}.")
        casts[name] = _TARGETS[target.lower()]
    if _WHOLE in casts and len(names(text)) > 1:
        raise ValueError("Give one type for the whole, or pairs of field:type.")
    return casts


class CastSettings(NullSettings):
    spec: dict[str, Type] = setting(parse=_spec, doc="Pairs of field:type, or one type.")


class Cast(PartTransform):
    """Changes types. A fraction is cut off, but a number that is out of range is an error."""

    settings: CastSettings

    def __init__(self, settings: CastSettings) -> None:
        super().__init__(settings)
        self.takes_struct = _WHOLE not in settings.spec

    def plan(self, schema: Schema | None) -> Plan:
        casts = self.settings.spec
        if _WHOLE in casts:
            result, cast = _cast(schema, casts[_WHOLE])
            if result and schema and not schema.logical:
                result = schema.replace(type=result.type, default=result.default)
            return result, lambda value, record: cast(value)
        parts = schema.by_name if schema else dict.fromkeys(casts)
        plans = {name: _cast(parts[name], kind) for name, kind in casts.items() if name in parts}
        convert = of_fields([(name, cast, True) for name, (_, cast) in plans.items()]) or unchanged
        fields = [(name, plans[name][0] if name in plans else s) for name, s in parts.items()]
        return schema and with_fields(schema, fields), lambda value, record: convert(value)


def _cast(schema: Schema | None, target: Type) -> tuple[Schema | None, Convert]:
    cast: Convert
    if target == "string":
        cast = partial(simple_text, schema=schema)
    else:
        cast = partial(_integer, target) if target in INTEGER_BITS else _CASTS[target]
        if schema and schema.logical not in (None, "Decimal"):
            cast = chain(to_stored(schema), cast) or cast
        elif schema and schema.type == "float":
            cast = chain(lambda value: single(as_single(value)), cast) or cast
    if schema is None:
        return None, cast
    default = None if schema.default is None else cast(schema.default)
    return Schema(target, optional=schema.optional, default=default), cast


def _number(value: Any) -> int | float | Decimal:
    if not isinstance(value, int | float | Decimal):
        raise expected("a number, a boolean or text", value)
    return value


def _integer(target: Type, value: Any) -> int:
    if isinstance(value, str):
        if not _INTEGER.fullmatch(value):
            raise DataError(f"{quoted(value)} is not a whole number")
        value = int(value)
    limit = 1 << INTEGER_BITS[target] - 1
    if value != value or not -limit - 1 < _number(value) < limit:
        raise DataError(f"{quoted(value)} is out of range for {target}")
    return int(value)


def _double(value: Any) -> float:
    try:
        number = parse_double(value) if isinstance(value, str) else float(_number(value))
    except (ValueError, OverflowError) as error:
        raise DataError(str(error)) from None
    if abs(number) == float("inf") and "inf" not in str(value).lower():
        raise DataError(f"{quoted(value)} is out of range for float64")
    return number


def _boolean(value: Any) -> bool:
    if isinstance(value, str):
        return value.lower() == "true"
    return value == value and not -1 < _number(value) < 1  # Java cuts off the fraction first.


_CASTS: dict[str, Convert] = {
    "float": lambda value: as_single(_double(value)),
    "double": _double,
    "boolean": _boolean,
}
