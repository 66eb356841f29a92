"""A damaged schema is stored or refused, and a damaged record is read or raises a ValueError.

What is stored parses again to the same text, and can read itself.
"""

import json
from contextlib import suppress

from kafkalite.registry import MemoryRegistry, RegistryError, Schema
from tests.fuzz.choices import Choices
from tests.support.schemas import proto, record

_MONEY = {"type": "fixed", "name": "M", "size": 2, "logicalType": "decimal", "precision": 4}
_AVRO = record(
    a=(["null", "Order", "string"], None),
    b=({"type": "array", "items": {"type": "map", "values": "double"}}, [{"k": 1}]),
    c=({"type": "enum", "name": "x.E", "symbols": ["A"], "default": "A", "aliases": ["F"]}, "A"),
    d=(_MONEY, "ab"),
    e=({"type": "long", "logicalType": "timestamp-millis"}, 0),
)
_JSON = {
    "$id": "http://example.com/a",
    "type": "object",
    "properties": {"a": {"$ref": "#/$defs/d"}, "b": {"items": [{"enum": [1]}], "minItems": 0}},
    "patternProperties": {"^c": {"anyOf": [{"multipleOf": 2}, {"not": {"$ref": "#"}}]}},
    "$defs": {"d": {"type": ["string", "null"], "allOf": [{"maxLength": 3}], "required": []}},
}
_PROTO = proto("""import "google/protobuf/timestamp.proto"; import "confluent/type/decimal.proto";
    message M { map<int32, M> a = 1; google.protobuf.Timestamp b = 2; repeated string c = 3;
                confluent.type.Decimal d = 4; enum E { Z = 0; } E e = 5; message N {} }""")
_PROTO_VALUE = {
    "a": {1: {"e": 3}},
    "b": {"seconds": 1},
    "c": ["x"],
    "d": {"value": b"a", "scale": 1},
}
_PIECES = [
    *(None, True, 0, -1, 1.5, 2**70, "", "#", "#/type", "http://[", "a.", "é", "int", "record"),
    *("Order", "decimal", "(", [], {}, [[]], ["null"], {"type": "int"}, {"$ref": "#"}, [{}]),
    "https://json-schema.org/draft/2020-12/schema",
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-03/schema#",
]
_KEYS = [
    *("type", "name", "namespace", "default", "aliases", "logicalType", "scale", "items"),
    *("$schema", "$ref", "$id", "id", "oneOf", "dependencies", "exclusiveMinimum", "if", "const"),
]


def _damage(choices, document):
    node = document = json.loads(json.dumps(document))
    while True:
        key = choices.pick(list(node) if isinstance(node, dict) else range(len(node)))
        if not (node[key] and isinstance(node[key], dict | list)) or choices.one_in(4):
            break
        node = node[key]
    if isinstance(node, dict) and choices.one_in(2):
        key = choices.pick(_KEYS)
    node[key] = choices.pick(_PIECES)
    return document


def _register(choices, registry):
    kind, first = choices.pick([("AVRO", _AVRO), ("JSON", _JSON)])
    document = _damage(choices, _damage(choices, first) if choices.one_in(2) else first)
    registry.register("old", Schema(json.dumps(first), kind))
    registry.set_level("FULL")
    registry.check("old", schema := Schema(json.dumps(document), kind))
    id = registry.register("new", schema, normalize=choices.one_in(3))
    assert registry.register("again", registry.schema(id)) == id
    assert registry.check("new", registry.schema(id)) == []
    return id


def check(data):
    choices, registry = Choices(data), MemoryRegistry()
    try:
        is_proto = choices.one_in(4)
        codec = registry.codec(
            registry.register("s", _PROTO) if is_proto else _register(choices, registry)
        )
    except RegistryError as error:
        assert error.code == 42201  # noqa: PT017
        return
    with suppress(ValueError):
        codec.from_json(json.dumps({choices.pick("abcde"): choices.pick(_PIECES)}))
    with suppress(ValueError):
        whole = codec.encode(_PROTO_VALUE if is_proto else {"a": "x"})
        damaged = whole[:5] + bytes(choices.damage(whole[5:]))
        with suppress(ValueError):
            codec.decode(damaged)
        json.loads(codec.to_json(damaged))
