"""Messages as plain values. A function is made once for each type of message."""

import math
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from kafkalite.registry._avro.logical import read_decimal
from kafkalite.registry._avro.types import MAX_PRECISION
from kafkalite.registry._format import Misfit, misfit

Read = Callable[[Any], Any]
Fill = Callable[[Any, Any], None]  # puts a value into a message

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FLOAT_OVERFLOW = 2.0**128 - 2.0**103  # From here on, 32 bits round to infinity.


def _timestamp_fields(value: datetime) -> dict[str, Any]:
    if value.tzinfo is None:
        raise misfit(value, "a datetime with a time zone")
    seconds, rest = divmod(value - _EPOCH, timedelta(seconds=1))
    return {"seconds": seconds, "nanos": rest.microseconds * 1000}


def _date_fields(value: date) -> dict[str, Any]:
    if isinstance(value, datetime):
        raise misfit(value, "a date")
    return {"year": value.year, "month": value.month, "day": value.day}


def _time_fields(value: time) -> dict[str, Any]:
    if value.tzinfo:
        raise misfit(value, "a time without a time zone")
    nanos = value.microsecond * 1000
    return {"hours": value.hour, "minutes": value.minute, "seconds": value.second, "nanos": nanos}


def _decimal_fields(value: Decimal) -> dict[str, Any]:
    sign, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int) or len(digits) > MAX_PRECISION:
        raise misfit(value, f"a number of at most {MAX_PRECISION} digits")
    unscaled = int(Decimal((sign, digits, 0)))
    data = unscaled.to_bytes((unscaled.bit_length() + 8) // 8, signed=True)
    return {"value": data, "precision": len(digits), "scale": -exponent}


# The messages that Python has a type for: that type, how to make it, and its fields.
_KNOWN: dict[str, tuple[type, Read, Callable[[Any], dict[str, Any]]]] = {
    "google.protobuf.Timestamp": (
        datetime,
        lambda m: _EPOCH + timedelta(seconds=m.seconds, microseconds=m.nanos // 1000),
        _timestamp_fields,
    ),
    "google.type.Date": (date, lambda m: date(m.year, m.month, m.day), _date_fields),
    "google.type.TimeOfDay": (
        time,
        lambda m: time(m.hours, m.minutes, m.seconds, m.nanos // 1000),
        _time_fields,
    ),
    "confluent.type.Decimal": (Decimal, lambda m: read_decimal(m.value, m.scale), _decimal_fields),
}


def _check_bool(value: Any) -> Any:
    if type(value) is not bool:
        raise misfit(value, "a bool")
    return value


def _check_double(value: Any) -> Any:
    if type(value) is bool:
        raise misfit(value, "a number")
    return value


def _check_float(value: Any) -> Any:
    if _FLOAT_OVERFLOW <= abs(float(_check_double(value))) < math.inf:
        raise misfit(value, "a float")
    return value


# The library would store 2 as true, True as 1.0, and 1e39 as a float's infinity.
_CHECKS: dict[int, Read] = {
    FieldDescriptor.TYPE_BOOL: _check_bool,
    FieldDescriptor.TYPE_DOUBLE: _check_double,
    FieldDescriptor.TYPE_FLOAT: _check_float,
}


def _is_wrapper(kind: Any) -> bool:
    return bool(kind.file.name == "google/protobuf/wrappers.proto")


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


class Converters:
    def __init__(self) -> None:
        self._readers: dict[str, Read] = {}
        self._fillers: dict[str, Fill] = {}

    def reader(self, kind: Any) -> Read:
        if _is_wrapper(kind):
            return lambda message: message.value
        if kind.full_name in self._readers:
            return self._readers[kind.full_name]
        steps: list[tuple[str, bool, Read | None]] = []
        known = _KNOWN.get(kind.full_name)

        def read(message: Any) -> Any:
            if known:
                try:
                    return known[1](message)
                except (ValueError, ArithmeticError, AttributeError):
                    pass  # such as a date with no year, which is left as its fields
            record: dict[str, Any] = {}
            for name, has_presence, convert in steps:
                if has_presence and not message.HasField(name):
                    record[name] = None
                else:
                    value = getattr(message, name)
                    record[name] = convert(value) if convert else value
            return record

        self._readers[kind.full_name] = read
        steps += [(each.name, each.has_presence, self._field_reader(each)) for each in kind.fields]
        return read

    def _field_reader(self, field: Any) -> Read | None:
        if _is_map(field):
            item = self._item_reader(field.message_type.fields_by_number[2])
            return (lambda items: {key: item(items[key]) for key in items}) if item else dict
        read = self._item_reader(field)
        if field.is_repeated:
            return (lambda items: list(map(read, items))) if read else list
        return read

    def _item_reader(self, field: Any) -> Read | None:
        if field.enum_type:
            names = {each.number: each.name for each in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        return self.reader(field.message_type) if field.message_type else None

    def filler(self, kind: Any) -> Fill:
        if kind.full_name in self._fillers:
            return self._fillers[kind.full_name]
        setters: dict[str, Fill] = {}
        known, is_wrapper = _KNOWN.get(kind.full_name), _is_wrapper(kind)

        def fill(message: Any, value: Any) -> None:
            if type(value) is not dict:
                if isinstance(value, Message) and value.DESCRIPTOR.full_name == kind.full_name:
                    return message.MergeFromString(value.SerializeToString())  # type: ignore[no-any-return]
                if known and isinstance(value, known[0]):
                    value = known[2](value)
                elif is_wrapper and value is not None:
                    value = {"value": value}
                elif not isinstance(value, Mapping):
                    raise misfit(value, f"a {kind.full_name}")
            for name, item in value.items():
                if name not in setters:
                    raise Misfit(f"{kind.full_name} has no such field").under(str(name))
                try:
                    if item is not None:
                        setters[name](message, item)
                except Misfit as error:
                    raise error.under(name) from None
                except (TypeError, ValueError, OverflowError) as error:
                    raise Misfit(f"{item!r:.40} does not fit ({error})").under(name) from None
            return None

        self._fillers[kind.full_name] = fill
        setters |= {each.name: _only_one(each, self._setter(each)) for each in kind.fields}
        return fill

    def _setter(self, field: Any) -> Fill:
        name, is_map = field.name, _is_map(field)
        item = field.message_type.fields_by_number[2] if is_map else field
        fill = self.filler(item.message_type) if item.message_type else None
        check = _enum_number(item.enum_type) if item.enum_type else _CHECKS.get(item.type)

        def set_map(message: Any, value: Any) -> None:
            if not isinstance(value, Mapping):
                raise misfit(value, "a map")
            target = getattr(message, name)
            for key, each in value.items():
                if fill:
                    fill(target[key], each)
                else:
                    target[key] = check(each) if check else each

        def set_list(message: Any, value: Any) -> None:
            if not isinstance(value, list | tuple):
                raise misfit(value, "a list")
            target = getattr(message, name)
            if fill:
                for each in value:
                    fill(target.add(), each)
            else:
                target.extend(map(check, value) if check else value)

        def set_one(message: Any, value: Any) -> None:
            if fill:
                getattr(message, name).SetInParent()
                fill(getattr(message, name), value)
            else:
                setattr(message, name, check(value) if check else value)

        return set_map if is_map else set_list if field.is_repeated else set_one


def _only_one(field: Any, setter: Fill) -> Fill:
    """Setting a second field of a oneof would silently clear the first."""
    oneof = field.containing_oneof
    if not oneof or len(oneof.fields) == 1:
        return setter

    def set_only(message: Any, value: Any) -> None:
        if other := message.WhichOneof(oneof.name):
            raise Misfit(f"{other} is set too, and the oneof {oneof.name} holds only one")
        setter(message, value)

    return set_only


def _enum_number(enum: Any) -> Read:
    numbers = {each.name: each.number for each in enum.values}

    def number(value: Any) -> Any:
        if isinstance(value, str) and value not in numbers:
            raise misfit(value, f"one of {', '.join(numbers)[:200]}")
        return numbers.get(value, value)

    return number
