"""Connect's converters and transforms, made from a name and settings as a worker makes them."""

from kafkalite.connect import Record
from kafkalite.connect._plugins import find
from kafkalite.registry import MemoryRegistry


def java_name(name):
    return find(name).name


def plugin(name, config=None, **more):
    found = find(name)
    return found.load()(found.settings_class().parse(config or {}), **more)


def in_memory(name, config=None, registry=None, **more):
    """One of the registry's converters, with no server."""
    made = plugin(name, {"schema.registry.url": "http://127.0.0.1:1", **(config or {})}, **more)
    made.registry = registry or MemoryRegistry()
    return made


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
