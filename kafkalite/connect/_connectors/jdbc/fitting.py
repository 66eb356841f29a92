"""Fitting values to a column. One that the column would round or cut short is refused.

A value with no schema is read as JsonConverter writes it: a timestamp may be milliseconds since
1970, a date may be days, and bytes are base64.
"""

import base64
import datetime
import json
import math
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from kafkalite.connect import DataError
from kafkalite.connect._connectors.jdbc.databases.base import Column, Database, Kind, Misfit
from kafkalite.connect._data.logical import (
    MAX_DIGITS,
    date_from_days,
    time_from_ms,
    timestamp_from_ms,
)

_JSON = msgspec.json.Encoder(decimal_format="number")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,6})?|NaN|[-+]?Infinity", re.ASCII)
_NANOSECONDS = re.compile(r"[.,]\d{6}0*[1-9]")
_BOOLEANS = {True: True, False: False, "true": True, "false": False}
_INFINITIES = ("infinity", "-infinity")
_FAILURES = (ValueError, TypeError, LookupError, ArithmeticError, DataError, RecursionError)


class Fitter:
    def __init__(self, column: Column, database: Database, zone: datetime.tzinfo) -> None:
        self.column = column
        self._has_infinity = database.has_infinity
        self._zone = zone
        self._store = database.storer(column)
        self._item = Fitter(column.item, database, zone) if column.item else None

    def fit_all(self, values: Sequence[Any], source: Column | None) -> Sequence[Any]:
        """`source` is what the values' schema says of them, if they have one."""
        load = source.load if source else None
        if not (load or self._store) and self._fit_already(values):
            return values
        fit, store, is_typed = _FITS[self.column.kind], self._store, source is not None
        fitted = []
        try:
            for value in values:
                if value is not None:
                    value = fit(self, load(value) if load else value, is_typed)
                    if store:
                        value = store(value)
                fitted.append(value)
        except _FAILURES as error:
            kind = type(values[len(fitted)]).__name__
            why = error if type(error) in (Misfit, DataError) else f"it is no {self.column.kind}"
            name = self.column.name
            raise DataError(f"a value ({kind}) does not fit the column {name}: {why}") from None
        return fitted

    def _fit_already(self, values: Sequence[Any]) -> bool:
        """The usual case, found with no Python code run for each value."""
        column, kinds = self.column, set(map(type, values)) - {type(None)}
        if not kinds <= {_NATIVE.get(column.kind)}:
            return False
        present = filter(None, values)
        if column.kind == "int64":
            return max(map(abs, present), default=0) < 2**63
        if column.kind == "double":
            return column.scale is None and math.isfinite(sum(present))
        size = column.size if column.kind == "string" else None
        return not size or max(map(len, present), default=0) <= size

    def _boolean(self, value: Any, is_typed: bool) -> bool:
        return _BOOLEANS[value]

    def _integer(self, value: Any, is_typed: bool) -> int:
        number = self._number(value)
        if not number.is_finite() or number != number.to_integral_value():
            raise Misfit("it is not a whole number")
        if not -(2**63) <= number < 2**64:
            raise Misfit("it is too large")
        return int(number)

    def _number(self, value: Any) -> Decimal:
        if type(value) is str and not _NUMBER.fullmatch(value):
            raise Misfit("it is not a number. For a Decimal in JSON, set decimal.format=NUMERIC")
        if type(value) not in (Decimal, float, int, bool, str):
            raise TypeError
        number = Decimal(repr(value) if type(value) is float else value)
        if not (number.is_finite() or self._has_infinity):
            raise Misfit("this database has no NaN or infinity")
        if number and abs(number.adjusted()) > MAX_DIGITS:
            raise Misfit("it has too many digits")
        return number

    def _decimal(self, value: Any, is_typed: bool) -> Decimal:
        number, scale = self._number(value), self.column.scale
        _, digits, exponent = number.as_tuple()
        is_finer = scale is not None and isinstance(exponent, int) and exponent < -scale
        if is_finer and any(digits[int(exponent) + (scale or 0) :]):
            raise Misfit(f"it has more than {scale} digits after the point")
        return number

    def _double(self, value: Any, is_typed: bool) -> float:
        number = self._decimal(value, is_typed)
        near = float(number)
        if number.is_finite() and number not in (Decimal(repr(near)), Decimal(near)):
            raise Misfit("it has more digits than a double keeps")
        return near

    def _float(self, value: Any, is_typed: bool) -> float:
        """0.1 fits, since it is what the column would show. 0.123456789 does not."""
        number = self._double(value, is_typed)
        kept: float = struct.unpack("f", struct.pack("f", number))[0]
        shown = (float(f"{kept:.{digits}g}") for digits in range(6, 10))
        if math.isfinite(number) and number != kept and number not in shown:
            raise Misfit("it has more digits than a 32-bit float keeps")
        return kept

    def _text(self, value: Any, is_typed: bool) -> str:
        if type(value) is bytes:
            raise Misfit("bytes are not text")
        if type(value) is str:
            text = value
        elif type(value) is Decimal:
            text = f"{value:f}"
        elif type(value) in (dict, list, bool):
            text = _JSON.encode(value).decode()
        elif type(value) is datetime.timedelta:
            text = msgspec.to_builtins(value)  # ISO 8601
        else:
            text = str(value)
        if self.column.kind == "string" and self.column.size and len(text) > self.column.size:
            raise Misfit(f"it is longer than {self.column.size} characters")
        return text

    def _json(self, value: Any, is_typed: bool) -> str:
        """A string that is JSON already, as Debezium's are, is not quoted again."""
        if type(value) is str:
            try:
                msgspec.json.decode(value, type=msgspec.Raw)
            except msgspec.DecodeError:
                return json.dumps(value)
            return value
        return _JSON.encode(value).decode()

    def _bytes(self, value: Any, is_typed: bool) -> bytes:
        if type(value) is str:
            return value.encode() if is_typed else base64.b64decode(value, validate=True)
        if type(value) is not bytes:
            raise TypeError
        return value

    def _timestamp(self, value: Any, is_typed: bool) -> datetime.datetime | str:
        if self._has_infinity and value in _INFINITIES:
            return str(value)
        if type(value) is int:
            value = timestamp_from_ms(value)
        elif type(value) is not datetime.datetime:
            value = datetime.datetime.fromisoformat(_exact(value))
        when: datetime.datetime = value
        self._check_fraction(when.microsecond)
        if self.column.kind == "instant":
            return (when if when.tzinfo else when.replace(tzinfo=self._zone)).astimezone(
                datetime.UTC
            )
        return when.astimezone(self._zone).replace(tzinfo=None) if when.tzinfo else when

    def _date(self, value: Any, is_typed: bool) -> datetime.date | str:
        if type(value) is datetime.date:
            return value
        if type(value) is int:
            return date_from_days(value)
        if isinstance(when := self._timestamp(value, is_typed), str):
            return when
        if when.time() != datetime.time():
            raise Misfit("it has a time of day")
        return when.date()

    def _time(self, value: Any, is_typed: bool) -> datetime.time | str:
        if value == "24:00:00":
            return str(value)
        if type(value) is int:
            value = time_from_ms(value)
        elif type(value) is not datetime.time:
            value = datetime.time.fromisoformat(_exact(value))
        when: datetime.time = value
        if when.tzinfo:
            raise Misfit("it has a time zone")
        self._check_fraction(when.microsecond)
        return when

    def _check_fraction(self, microseconds: int) -> None:
        scale = self.column.scale
        if scale is not None and microseconds % 10 ** (6 - scale):
            raise Misfit(f"it has more than {scale} digits after the second")

    def _interval(self, value: Any, is_typed: bool) -> str:
        if type(value) is datetime.timedelta:
            self._check_fraction(value.microseconds)
            return (
                f"{value.days} days {value.seconds:+} seconds {value.microseconds:+} microseconds"
            )
        if type(value) is not str:  # A bare number has no unit.
            raise TypeError
        return value

    def _array(self, value: Any, is_typed: bool) -> list[Any]:
        if type(value) is not list or not self._item:
            raise TypeError
        if value and all(type(one) is list for one in value):
            return [self._array(one, is_typed) for one in value]
        source = Column(self.column.name, "any") if is_typed else None
        return list(self._item.fit_all(value, source))

    def _any(self, value: Any, is_typed: bool) -> Any:
        if type(value) in (int, bool):
            return self._integer(value, is_typed)
        if type(value) is float:
            return self._double(value, is_typed)
        return value if type(value) is bytes else self._text(value, is_typed)


def _exact(value: Any) -> str:
    if type(value) not in (str, datetime.date):
        raise TypeError
    if _NANOSECONDS.search(text := str(value)):
        raise Misfit("it has nanoseconds, which no column holds")
    return text


_NATIVE: Mapping[Kind, type] = {
    "boolean": bool,
    "int64": int,
    "double": float,
    "string": str,
    "bytes": bytes,
    "date": datetime.date,
}
_FITS: Mapping[Kind, Callable[[Fitter, Any, bool], Any]] = {
    "boolean": Fitter._boolean,
    "int64": Fitter._integer,
    "float": Fitter._float,
    "double": Fitter._double,
    "decimal": Fitter._decimal,
    "string": Fitter._text,
    "other": Fitter._text,
    "json": Fitter._json,
    "bytes": Fitter._bytes,
    "timestamp": Fitter._timestamp,
    "instant": Fitter._timestamp,
    "date": Fitter._date,
    "time": Fitter._time,
    "interval": Fitter._interval,
    "array": Fitter._array,
    "any": Fitter._any,
}
