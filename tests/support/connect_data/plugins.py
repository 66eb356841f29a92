"""Connect's converters and transforms, made from a name and settings as a worker makes them."""

import pkgutil
import typing

from kafkalite.connect._data.builtin import CONVERTERS, PREDICATES, TRANSFORMS
from kafkalite.connect._data.records import Record

_ALL = CONVERTERS | TRANSFORMS | PREDICATES


def java_name(name):
    (found,) = (each for each in _ALL if each.endswith("." + name))
    return found


def plugin(name, config=None, **more):
    kind = pkgutil.resolve_name(_ALL[java_name(name)])
    return kind(typing.get_type_hints(kind)["settings"].parse(config or {}), **more)


def _only(results, bad):
    if bad:
        raise bad[0]
    return results[0]


def write(converter, schema, value, topic="t"):
    return _only(*converter.encode_all([Record(topic, value, schema, value, schema)]))


def read(converter, data, topic="t"):
    return _only(*converter.decode_all(topic, [data]))


def apply(transform, record):
    return _only(*transform.apply_all([record]))
