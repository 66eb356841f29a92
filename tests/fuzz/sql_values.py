"""SQL's types and values for the fuzzers, and a check that a value has its type."""

import math
from decimal import Decimal

from kafkalite.sql import _types as sql
from kafkalite.sql._values.numbers import EXACT

_TEXT_PIECES = [
    *(
        "",
        "a",
        "Bc",
        " ",
        ",",
        "1",
        "-2.5",
        "1e400",
        "é",
        "😀",
        "\n",
        '"',
        "\\",
        "%",
        "_",
        "=",
        "/",
    ),
    *("yyyy", "-MM", "-dd", " HH:mm", ":ss.SSS", "'T'", "'", "[", "]", "X", "z", "VV", "EEE", "w"),
    *(
        "2024",
        "-02",
        "-30",
        " 24:00",
        "T09:30",
        "Z",
        "+02:00",
        "Europe/Paris",
        "9999-12-31",
        "0001",
    ),
    *("(", ")", "(a*)*", "$1", "${x}", "{2}", "|", r"\d", r"\p{Alpha}", "(?i)", r"\Q", r"\u0041"),
    *("$", ".a", "[0]", '{"a":[1.50,null]}', "[1,true]", "http://h:1", "?a=%4", "#", "hex", "utf8"),
]
_SIMPLE = [*dict.fromkeys(sql.SIMPLE_TYPES.values()), sql.DecimalType(4, 2), sql.DecimalType(40, 0)]
_RANGES = {"INTEGER": 32, "DATE": 32, "BIGINT": 64, "TIMESTAMP": 64}
_CLASSES = {"BOOLEAN": bool, "DOUBLE": float, "STRING": str, "BYTES": bytes}


def any_type(choices, depth=2):
    match choices.below(8) if depth else 0:
        case 5:
            return sql.ArrayType(any_type(choices, depth - 1))
        case 6:
            return sql.MapType(sql.STRING, any_type(choices, depth - 1))
        case 7:
            return sql.StructType(tuple((name, any_type(choices, depth - 1)) for name in "XY"))
    return choices.pick(_SIMPLE)


def any_text(choices):
    return "".join(choices.pick(_TEXT_PIECES) for _ in range(choices.pick([1, 1, 2, 3, 5])))


def any_value(choices, type):
    if choices.one_in(8):
        return None
    match type:
        case sql.ArrayType():
            return [any_value(choices, type.item) for _ in range(choices.below(4))]
        case sql.MapType():
            keys = {any_value(choices, type.key): 0 for _ in range(choices.below(3))}
            return {key: any_value(choices, type.value) for key in keys if key is not None}
        case sql.StructType():
            return {name: any_value(choices, part) for name, part in type.fields}
        case sql.DecimalType():
            digits = choices.pick([0, 1, -5, 10**type.precision - 1, 1 - 10**type.precision])
            return Decimal(digits).scaleb(-type.scale, EXACT)
    if type.name in _RANGES:
        return choices.integer(_RANGES[type.name])
    return {
        "BOOLEAN": lambda: choices.one_in(2),
        "DOUBLE": lambda: choices.pick([0.0, 1.5, -2.0, 1e308, 5e-324, math.inf, math.nan, -0.0]),
        "STRING": lambda: any_text(choices),
        "BYTES": choices.blob,
        "TIME": lambda: choices.pick([0, 1, 86_399_999]),
    }[type.name]()


def has_type(value, type):
    if value is None:
        return True
    match type:
        case sql.ArrayType():
            return isinstance(value, list) and all(has_type(item, type.item) for item in value)
        case sql.MapType():
            return all(has_type(k, type.key) and has_type(v, type.value) for k, v in value.items())
        case sql.StructType():
            has_fields = list(value) == [name for name, _ in type.fields]
            return has_fields and all(has_type(value[name], part) for name, part in type.fields)
        case sql.DecimalType():
            _, digits, exponent = value.as_tuple()
            return exponent == -type.scale and len(digits) <= type.precision
    if type.name in _CLASSES:
        return isinstance(value, _CLASSES[type.name])
    limit = 2 ** (_RANGES.get(type.name, 32) - 1)
    return value.__class__ is int and -limit <= value < limit
