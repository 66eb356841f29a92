"""A damaged record is read or is a DataError, and a bad setting is a ConfigError."""

import contextlib
import functools
import random

from kafkalite.connect import ConfigError, DataError, SinkRecord
from kafkalite.records import formats
from tests.fuzz.choices import Choices
from tests.support.connect_data.generated import any_struct, any_value
from tests.support.connect_data.plugins import apply, in_memory, plugin, read, write

_CONVERTERS = ("Json", "Json", "SimpleHeader", "String", "Avro", "JsonSchema", "Protobuf")
_PIECES = [*"a.`\\:,'$1{}()[]*?yMdHSuXE ", "yyyy", "MMM", "int8", "string", "${topic}", "2024"]
_SETTINGS = [
    ("Cast$Value", "spec", {}),
    ("ExtractField$Value", "field", {"field.syntax.version": "V2"}),
    ("ReplaceField$Value", "renames", {}),
    ("MaskField$Value", "replacement", {"fields": "a,b"}),
    ("InsertHeader", "value.literal", {"header": "h"}),
    ("RegexRouter", "regex", {"replacement": "$0"}),
    ("RegexRouter", "replacement", {"regex": "(?<topic>.*)"}),
    ("TimestampRouter", "timestamp.format", {}),
    ("TimestampConverter$Value", "format", {"field": "a", "target.type": "unix"}),
    ("ExtractNewRecordState", "add.fields", {}),
]


@functools.cache
def _converter(name):
    has_registry = name in ("Avro", "JsonSchema", "Protobuf")
    return (in_memory if has_registry else plugin)(f"{name}Converter")


def check(data):
    choices = Choices(data)
    (_check_setting if choices.one_in(2) else _check_record)(choices)


def _check_record(choices):
    converter = _converter(choices.pick(_CONVERTERS))
    number = choices.below(2)  # Few, since a registry takes long over each.
    schema = any_struct(random.Random(number))
    value = any_value(random.Random(choices.take(2)), schema)
    with contextlib.suppress(DataError):
        damaged = bytes(choices.damage(write(converter, schema, value, f"t{number}")))
        formats.read(damaged)
        write(_converter("Json"), *read(converter, damaged))


def _check_setting(choices):
    name, key, others = choices.pick(_SETTINGS)
    setting, text = ("".join(choices.pick(_PIECES) for _ in range(choices.below(6))) for _ in "12")
    try:
        transform = plugin(name, others | {key: setting})
    except ConfigError:
        return
    with contextlib.suppress(DataError):
        apply(transform, SinkRecord("t", {"a": text, "b": 1}, timestamp=0))
