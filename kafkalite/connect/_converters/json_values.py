"""Values to and from JSON, as the `payload` of Connect's envelope has them.

msgspec does nearly all of the work: a schema becomes a type, against which it checks a value in C.
Python touches only the parts that JSON spells differently, such as decimals and dates.
"""

import math
import re
from base64 import b64decode
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

import msgspec

from kafkalite.connect._data import logical
from kafkalite.connect._data.mapping import (
    Convert,
    as_map,
    chain,
    entries,
    expected,
    fill_defaults,
    from_entry_structs,
    mapper,
    to_entry_structs,
    unchanged,
)
from kafkalite.connect._data.schema import INTEGER_BITS, DataError, Field, Schema
from kafkalite.connect._data.text import as_single
from kafkalite.system.java.numbers import double_text, quoted

_NOT_NUMBERS = ("NaN", "Infinity", "-Infinity")
_SIMPLE: dict[str, Any] = {"boolean": bool, "string": str} | {
    kind: Annotated[int, msgspec.Meta(ge=-(2 ** (bits - 1)), le=2 ** (bits - 1) - 1)]
    for kind, bits in INTEGER_BITS.items()
}


class Style(NamedTuple):
    numeric_decimals: bool = False  # or else base64
    fills_defaults: bool = False
    entry_structs: bool = False  # A map's entry is {"key": k, "value": v}, or else [k, v].
    java_doubles: bool = False  # 1.0E7. A key's bytes choose its partition, so they must be Java's.


_USUAL = Style()


def _real(text: str) -> float | Decimal:
    """A number stays a Decimal if a double would lose some of its digits."""
    number = float(text)
    if len(text) < 16 and 1e-300 < abs(number) < 1e300:
        return number
    exact = Decimal(text)
    is_double = exact == Decimal(repr(number)) or exact == Decimal(f"{number:.17g}")
    if not is_double and abs(exact.adjusted()) > logical.MAX_DIGITS:
        raise ValueError("a number is out of range")
    return number if is_double else exact


encode = msgspec.json.Encoder(decimal_format="number").encode
decode_plain = msgspec.json.Decoder(float_hook=_real).decode


def read_plain(data: bytes) -> Any:
    try:
        return decode_plain(data)
    except (ValueError, ArithmeticError) as error:
        hint = ". It may be for the registry's converters" if data[:1] == b"\0" else ""
        raise DataError(f"it is not JSON ({error}){hint}") from None


def write_plain(value: Any) -> bytes:
    try:
        data = encode(value)
        # msgspec writes a float's NaN as null, and a Decimal's as a bare word.
        if b"null" in data or b"NaN" in data or b"Infinity" in data:
            return encode(_spell_not_numbers(value))
    except (TypeError, ValueError) as error:
        raise DataError(f"it cannot be written as JSON: {error}") from None
    return data


def _spell_not_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spell_not_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spell_not_numbers, value))
    if isinstance(value, float) and not math.isfinite(value):
        return double_text(value)
    return str(value) if isinstance(value, Decimal) and not value.is_finite() else value


def writer(schema: Schema | None, style: Style = _USUAL) -> Callable[[Any], bytes]:
    """The function from a value to its JSON. It refuses one that does not fit the schema."""
    if schema is None:
        return write_plain
    prepare = mapper(schema, partial(_write_rule, style))
    if style.fills_defaults:
        prepare = chain(mapper(schema, fill_defaults), prepare)
    kind, convert = _type(schema, style, reading=False), msgspec.convert

    def write(value: Any) -> bytes:
        try:
            return encode(convert(prepare(value) if prepare else value, kind))
        except ValueError as error:
            raise _misfit(error) from None

    return write


def reader(schema: Schema | None, style: Style = _USUAL) -> Callable[[bytes], Any]:
    if schema is None:
        return read_plain
    given = _nullable_by_default(schema) if style.fills_defaults else schema
    decode = msgspec.json.Decoder(_type(given, style, reading=True), float_hook=Decimal).decode
    fill = mapper(given, fill_defaults) if style.fills_defaults else None
    finish = chain(mapper(given, partial(_read_rule, style)), fill) or unchanged
    to_builtins = partial(msgspec.to_builtins, builtin_types=(Decimal,))

    def read(data: bytes) -> Any:
        try:
            value = to_builtins(decode(data))
        except (ValueError, ArithmeticError) as error:
            raise _misfit(error) from None
        if value is not None:
            return finish(value)
        if style.fills_defaults and schema.default is not None:
            return schema.default
        if not schema.optional:
            raise DataError("the value is null, but its schema is not optional")
        return None

    return read


def _nullable_by_default(schema: Schema) -> Schema:
    """A field may be null for as long as its default is still to take its place."""
    fields = [Field(name, _nullable_by_default(each)) for name, each in schema.fields]
    return schema.replace(
        optional=schema.optional or schema.default is not None,
        fields=tuple(fields),
        values=schema.values and _nullable_by_default(schema.values),
    )


def _misfit(error: Exception) -> DataError:
    return DataError(f"the value does not fit its schema: {error}")


def _has_text_keys(schema: Schema) -> bool:
    return bool(schema.keys and schema.keys.type == "string")


def _has_odd_names(names: Iterable[str]) -> bool:
    """msgspec's structs cannot have a name that needs an escape, so a slower dict does."""
    return bool(re.search(r'["\\\x00-\x1f]', "".join(names)))


def _in_order(schema: Schema, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict) or not value.keys() <= schema.by_name.keys():
        raise expected("a struct with only its schema's fields", value)
    return dict.fromkeys(schema.by_name) | value


def _type(schema: Schema, style: Style, reading: bool) -> Any:
    """What msgspec checks the JSON form against. Where that is `Any`, the rules do the checking."""
    part = partial(_type, style=style, reading=reading)
    kind: Any
    if schema.type == "struct":
        members = [(each, part(each)) for _, each in schema.fields]
        kind = _struct(list(schema.by_name), members, style, reading)
    elif schema.keys and schema.values:
        keys, values = part(schema.keys), part(schema.values)
        if _has_text_keys(schema):
            kind = dict[str, values]  # type: ignore[valid-type]
        elif style.entry_structs:
            members = [(schema.keys, keys), (schema.values, values)]
            kind = list[_struct(["key", "value"], members, style, reading)]  # type: ignore[misc]
        else:
            kind = list[tuple[keys, values]]  # type: ignore[valid-type]
    elif schema.values:
        kind = list[part(schema.values)]  # type: ignore[misc]
    elif not (kind := _SIMPLE.get(schema.type)):
        return Any
    return kind | None if schema.optional else kind


def _struct(
    names: list[str], members: list[tuple[Schema, Any]], style: Style, reading: bool
) -> Any:
    if _has_odd_names(names):
        kinds = {
            n: NotRequired[k] if s.optional else k for n, (s, k) in zip(names, members, strict=True)
        }
        return TypedDict("Struct", kinds)  # type: ignore[operator]
    fields: list[Any] = []
    for index, (schema, kind) in enumerate(members):
        absent: Any = None if schema.optional else msgspec.NODEFAULT
        if reading and schema.default is not None:
            text = writer(schema, style)(schema.default)
            absent = msgspec.field(default_factory=partial(decode_plain, text))
        fields.append((f"f{index}", kind, absent))
    rename = {f"f{index}": name for index, name in enumerate(names)}
    return msgspec.defstruct(
        "Struct", fields, rename=rename, kw_only=True, gc=False, forbid_unknown_fields=not reading
    )


def _write_rule(style: Style, schema: Schema, inner: Convert | None) -> Convert | None:
    if schema.logical == "Decimal" and style.numeric_decimals:
        return chain(logical.to_stored(schema), logical.from_stored(schema))  # to give it its scale
    if schema.logical:
        return logical.to_stored(schema)
    if schema.type == "double" and not style.java_doubles:
        return _double
    if schema.type in ("float", "double"):
        real = chain(_to_float, as_single if schema.type == "float" else None)
        return chain(real, _java_double if style.java_doubles else _double)
    if schema.type == "bytes":
        return _check_bytes
    if schema.type == "map" and not _has_text_keys(schema):
        return chain(inner, to_entry_structs if style.entry_structs else _to_pairs)
    return chain(partial(_in_order, schema), inner) if _has_odd_names(schema.by_name) else inner


def _to_float(value: Any) -> float:
    if type(value) is float:
        return value
    if type(value) is not int or abs(value) > 1e308:
        raise expected("a float", value)
    return float(value)


def _double(value: Any) -> float | str:
    number = value if type(value) is float else _to_float(value)
    return number if number - number == 0 else double_text(number)


def _java_double(value: float) -> msgspec.Raw | str:
    return msgspec.Raw(double_text(value)) if value - value == 0 else double_text(value)


def _check_bytes(value: Any) -> Any:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise expected("bytes", value)
    return value


def _to_pairs(value: Any) -> list[Any]:
    return list(entries(value))


def _read_rule(style: Style, schema: Schema, inner: Convert | None) -> Convert | None:
    if schema.logical == "Decimal":
        return partial(_read_decimal, schema.scale)
    if schema.logical:
        return logical.from_stored(schema)
    if schema.type in ("float", "double"):
        return _read_float
    if schema.type == "bytes":
        return _read_bytes
    if schema.type == "map" and not _has_text_keys(schema):
        return chain(from_entry_structs if style.entry_structs else as_map, inner)
    return chain(partial(_in_order, schema), inner) if _has_odd_names(schema.by_name) else inner


def _read_decimal(scale: int, value: Any) -> Decimal:
    if type(value) is str:
        return logical.decimal_from_bytes(_read_bytes(value), scale)
    if type(value) not in (int, float, Decimal):
        raise expected("a number or base64", value)
    if abs((number := Decimal(str(value))).adjusted()) > logical.MAX_DIGITS:
        raise DataError(f"a Decimal has at most {logical.MAX_DIGITS} digits")
    return number


def _read_float(value: Any) -> float:
    if value in _NOT_NUMBERS:
        return float(value)
    if type(value) not in (int, float, Decimal):
        raise expected("a number", value)
    if math.isinf(number := float(Decimal(value))):
        raise DataError(f"{quoted(value)} is too large for a double")
    return number


def _read_bytes(value: Any) -> bytes:
    try:
        return b64decode(value, validate=True)
    except (ValueError, TypeError):
        raise DataError(f"{quoted(value)} is not base64") from None
