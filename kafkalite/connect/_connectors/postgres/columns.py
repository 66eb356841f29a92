"""Each of PostgreSQL's types as Debezium maps it: a schema, and a function that reads its text."""

import base64
import contextlib
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import msgspec

from kafkalite.connect import Schema
from kafkalite.connect._connectors.postgres import literals
from kafkalite.connect._connectors.postgres.catalog import Column, Type
from kafkalite.connect._connectors.postgres.settings import PostgresSettings

Parser = Callable[[str], Any]


class Form(NamedTuple):
    schema: Schema
    parse: Parser | None = None  # None if the text is the value
    zero: str | None = None  # the text of the type's zero, where an empty string is not


def _named(kind: Any, name: str, **more: Any) -> Schema:
    return Schema(kind, name=f"io.debezium.{name}", version=1, **more)


_TEXT = Form(Schema("string"))
_BOOLEAN = Form(Schema("boolean"), frozenset(["t", "true", "1"]).__contains__, "f")
_JSON = Form(_named("string", "data.Json"), zero="{}")
_VARIABLE_DECIMAL = Schema.struct(
    {"scale": Schema("int32"), "value": Schema("bytes")},
    name="io.debezium.data.VariableScaleDecimal",
    version=1,
    doc="Variable scaled decimal",
)
_POINT = Schema.struct(
    {
        "x": Schema("double"),
        "y": Schema("double"),
        "wkb": Schema("bytes", optional=True),
        "srid": Schema("int32", optional=True),
    },
    name="io.debezium.data.geometry.Point",
    version=1,
    doc="Geometry (POINT)",
)
_FIXED = {
    "bool": _BOOLEAN,
    "int2": Form(Schema("int16"), int, "0"),
    "int4": Form(Schema("int32"), int, "0"),
    "int8": Form(Schema("int64"), int, "0"),
    "oid": Form(Schema("int64"), int, "0"),
    "float4": Form(Schema("float"), float, "0"),
    "float8": Form(Schema("double"), float, "0"),
    "json": _JSON,
    "jsonb": _JSON,
    "uuid": Form(_named("string", "data.Uuid"), zero="00000000-0000-0000-0000-000000000000"),
    "xml": Form(_named("string", "data.Xml")),
    "ltree": Form(_named("string", "data.Ltree")),
    "tsvector": Form(_named("string", "data.Tsvector")),
    "point": Form(_POINT, literals.point, "(0,0)"),
    "timetz": Form(
        _named("string", "time.ZonedTime"),
        lambda text: literals.iso_clock(literals.zoned_clock_micros(text)) + "Z",
        "00:00:00+00",
    ),
    **dict.fromkeys(["text", "varchar", "bpchar", "char", "name", "citext", "isbn"], _TEXT),
    **dict.fromkeys(["inet", "cidr", "macaddr", "macaddr8"], _TEXT),
    **{f"{kind}range": _TEXT for kind in ("int4", "int8", "num", "date", "ts", "tstz")},
}
_ENCODINGS: dict[str, Callable[[bytes], Any]] = {
    "bytes": bytes,
    "base64": lambda data: base64.b64encode(data).decode(),
    "base64-url-safe": lambda data: base64.urlsafe_b64encode(data).decode(),
    "hex": bytes.hex,
}
_NOT_FINITE = {"NaN": "NAN", "Infinity": "POSITIVE_INFINITY", "-Infinity": "NEGATIVE_INFINITY"}
_INFINITE_DAYS = {"infinity": 2**31 - 1, "-infinity": -(2**31)}
_INFINITE_MICROS = {"infinity": 9223372036825200000, "-infinity": -9223372036832400000}  # pgJDBC's
_EPOCH = "1970-01-01 00:00:00"

_CONSTANT = re.compile(r"""'((?:[^']|'')*+)'::[\w ".]+(?:\([\d,]+\))?|(-?[\d.]+|true|false)""")
_COMPUTED = re.compile(r"\(?[\w.]+\(|CURRENT_(DATE|TIME)|LOCALTIME")


def binary(settings: PostgresSettings) -> tuple[Schema, Callable[[bytes], Any]]:
    mode = settings.binary_handling_mode
    return Schema("bytes" if mode == "bytes" else "string"), _ENCODINGS[mode]


def zero(form: Form) -> Any:
    """What stands in a required field of a deleted row, if the log has only the row's key."""
    if form.schema.default is not None:
        return form.schema.default
    return form.parse(form.zero or "") if form.parse else form.zero or ""


class Forms:
    def __init__(self, settings: PostgresSettings, types: dict[int, Type], money_scale: int):
        self._settings = settings
        self._types = types
        self._money_scale = money_scale

    def of(self, column: Column) -> Form:
        form = _TEXT if column.dimensions > 1 else self._of_type(column.type, column.modifier)
        default = _default(column, form)
        schema = form.schema.replace(optional=not column.is_required, default=default)
        return form._replace(schema=schema)

    def _of_type(self, oid: int, modifier: int) -> Form:
        kind = self._types.get(oid) or Type("", 0, -1, 0, None)
        if kind.base:
            return self._of_type(kind.base, kind.base_modifier)
        if kind.element:
            return _array(self._of_type(kind.element, modifier))
        if kind.labels is not None:
            allowed = {"allowed": ",".join(kind.labels)}
            return Form(_named("string", "data.Enum", parameters=allowed))
        return _FIXED.get(kind.name) or self._by_setting(kind.name, modifier)

    def _by_setting(self, name: str, modifier: int) -> Form:
        settings = self._settings
        digits = 6 if modifier < 0 else modifier
        binary_schema, encode = binary(settings)
        match name:
            case "numeric":
                return _numeric(settings.decimal_handling_mode, modifier)
            case "money":
                scale = settings.money_fraction_digits
                scale = self._money_scale if scale is None else scale
                return _money(settings.decimal_handling_mode, scale)
            case "date":
                return _date(settings.time_precision_mode)
            case "time":
                return _time(settings.time_precision_mode, digits)
            case "timestamp":
                return _timestamp(settings.time_precision_mode, digits)
            case "timestamptz":
                parse = partial(literals.iso_timestamp, digits=digits)
                return Form(_named("string", "time.ZonedTimestamp"), parse, f"{_EPOCH}+00")
            case "interval" if settings.interval_handling_mode == "string":
                return Form(_named("string", "time.Interval"), literals.iso_interval)
            case "interval":
                schema = _named("int64", "time.MicroDuration")
                return Form(schema, lambda text: _int64(literals.interval_micros(text)))
            case "bit" | "varbit" if modifier == 1:
                return _BOOLEAN
            case "bit" | "varbit":
                length = {"length": str(2**31 - 1 if modifier < 0 else modifier)}
                return Form(_named("bytes", "data.Bits", parameters=length), literals.bits)
            case "bytea":
                return Form(binary_schema, lambda text: encode(literals.bytea(text)))
            case "hstore" if settings.hstore_handling_mode == "map":
                pairs = Schema.map(Schema("string"), Schema("string", optional=True))
                return Form(pairs, literals.hstore)
            case "hstore":
                as_json = msgspec.json.encode
                return Form(_JSON.schema, lambda text: as_json(literals.hstore(text)).decode())
            case _ if settings.include_unknown_datatypes:
                return Form(binary_schema, lambda text: encode(text.encode()))
        return _TEXT


def _default(column: Column, form: Form) -> Any:
    """A default that is computed, such as `now()`, appears in the schema as the type's zero."""
    schema, expression = form.schema, column.expression
    if not expression or column.inputs is not None or schema.type in ("array", "map", "struct"):
        return None
    if constant := _CONSTANT.fullmatch(expression):
        text = constant[2] or constant[1].replace("''", "'")
        with contextlib.suppress(ValueError):
            value = form.parse(text) if form.parse else text
            if not isinstance(value, Decimal) or -int(value.as_tuple().exponent) <= schema.scale:
                return value
    return zero(form) if _COMPUTED.match(expression) else None


def _array(element: Form) -> Form:
    parse = element.parse or str

    def parse_array(text: str) -> list[Any]:
        return [None if item is None else parse(item) for item in literals.array(text)]

    return Form(Schema.array(element.schema.replace(optional=True)), parse_array, "{}")


def _numeric(mode: str, modifier: int) -> Form:
    precision, low = divmod(max(modifier - 4, 0), 1 << 16)
    scale = (low & 0x7FF ^ 1024) - 1024  # eleven bits, with a sign
    if scale < 0:  # It rounds to tens or hundreds. Avro and Parquet have no such scale.
        precision, scale = precision - scale, 0
    if mode == "double":
        return Form(Schema("double"), float, "0")
    if mode == "string":
        return Form(Schema("string"), partial(_numeric_text, scale=scale), "0")
    if modifier < 0:
        return Form(_VARIABLE_DECIMAL, literals.variable_decimal, "0")
    return Form(Schema.decimal(scale, precision), literals.decimal, "0")


def _numeric_text(text: str, scale: int) -> str:
    """A column's values have all its digits after the point, and its default may have fewer."""
    whole, _, fraction = text.partition(".")
    return _NOT_FINITE.get(text) or f"{whole}.{fraction.ljust(scale, '0')}".rstrip(".")


def _money(mode: str, scale: int) -> Form:
    amount = partial(literals.money, scale=scale)
    if mode == "double":
        return Form(Schema("double"), lambda text: float(amount(text)), "0")
    if mode == "string":
        return Form(Schema("string"), lambda text: f"{amount(text):f}", "0")
    return Form(Schema.decimal(scale), amount, "0")


def _date(mode: str) -> Form:
    def as_days(text: str) -> int:
        return _INFINITE_DAYS.get(text) or literals.days(text)

    def as_text(text: str) -> str:
        return text if text in _INFINITE_DAYS else literals.iso_date(literals.days(text)) + "Z"

    if mode == "isostring":
        return Form(_named("string", "time.IsoDate"), as_text, "1970-01-01")
    schema = Schema.date() if mode == "connect" else _named("int32", "time.Date")
    return Form(schema, as_days, "1970-01-01")


def _time(mode: str, digits: int) -> Form:
    micros, midnight = literals.clock_micros, "00:00:00"
    if mode == "isostring":
        schema = _named("string", "time.IsoTime")
        return Form(schema, lambda text: literals.iso_clock(micros(text)) + "Z", midnight)
    if mode == "nanoseconds":
        return Form(_named("int64", "time.NanoTime"), lambda text: micros(text) * 1000, midnight)
    if mode == "connect" or (mode == "adaptive" and digits <= 3):
        schema = Schema.time() if mode == "connect" else _named("int32", "time.Time")
        return Form(schema, lambda text: micros(text) // 1000, midnight)
    return Form(_named("int64", "time.MicroTime"), micros, midnight)


def _timestamp(mode: str, digits: int) -> Form:
    def as_millis(text: str) -> int:
        return (_INFINITE_MICROS.get(text) or literals.timestamp_micros(text)) // 1000

    def as_micros(text: str) -> int:
        return _INFINITE_MICROS.get(text) or _int64(literals.timestamp_micros(text))

    def as_nanos(text: str) -> int:
        return _INFINITE_MICROS.get(text) or _int64(literals.timestamp_micros(text) * 1000)

    if mode == "isostring":
        return Form(_named("string", "time.IsoTimestamp"), literals.iso_timestamp, _EPOCH)
    if mode == "nanoseconds":
        return Form(_named("int64", "time.NanoTimestamp"), as_nanos, _EPOCH)
    if mode == "connect":
        return Form(Schema.timestamp(), as_millis, _EPOCH)
    if mode != "microseconds" and digits <= 3:
        return Form(_named("int64", "time.Timestamp"), as_millis, _EPOCH)
    return Form(_named("int64", "time.MicroTimestamp"), as_micros, _EPOCH)


def _int64(number: int) -> int:
    if not -(2**63) <= number < 2**63:
        raise ValueError(
            "it does not fit in 64 bits. Set time.precision.mode to isostring, "
            "or interval.handling.mode to string"
        )
    return number
