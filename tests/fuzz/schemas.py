"""A damaged schema is stored or refused, and a damaged record is read or raises a ValueError.

What is stored parses again to the same text, and can read itself. Whatever a request or a record of
the topic holds, each route answers or refuses.
"""

import base64
import json
import re
from contextlib import suppress

from kafkalite.registry import MemoryRegistry, RegistryError, Schema
from kafkalite.registry._parsing import parse
from kafkalite.registry._protobuf.printing import Printer
from kafkalite.registry._server.api import ROUTES
from kafkalite.registry._server.state import configure, set_mode, soft_delete, store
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
_WORDS = ["s", "1", "s", "1", "latest", "-1", "0", "²", "٣", ":.:", "9" * 30]
_PARAMETERS = ["deleted", "permanent", "normalize", "verbose", "format", "limit", "force"]
_REFERENCE = {"name": "a", "subject": "s", "version": 1}
_BODIES = [
    {"schema": '"long"', "schemaType": "AVRO", "references": [_REFERENCE], "id": 2, "version": 2},
    {"schema": '"long"', "metadata": None},
    {"compatibility": "NONE", "normalize": True, "compatibilityPolicy": "LENIENT"},
    {"mode": "IMPORT", "other": 1},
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


def _protobuf(choices):
    """Each text costs a run of protoc, so descriptors are tried far more often."""
    if choices.one_in(50):
        text = choices.damage(_PROTO.text.encode()).decode(errors="replace")
    else:
        data = bytearray(base64.b64decode(parse(_PROTO, None).serialized()))
        data[choices.below(len(data))] = choices.below(128)
        text = base64.b64encode(data).decode()
    try:
        parsed = parse(Schema(text, "PROTOBUF"), None)
        codec = parsed.codec(1, _PROTO)
    except ValueError:
        return
    assert parsed.problems_reading(parsed, ("new", "old"), False) == []
    Printer(parsed.descriptor.pool, parsed.file, choices.one_in(2)).text()
    with suppress(ValueError):
        codec.decode(data := codec.encode(_PROTO_VALUE))
        codec.to_json(data)


def _requests(choices, registry):
    registry.register("s", Schema('"int"'))
    (entry,) = registry._state.entries()
    config = {"compatibilityLevel": "FULL", "normalize": True}
    changes = store(entry), configure("s", config), set_mode("s", "IMPORT"), soft_delete("s", 1)
    key, value = choices.pick(changes)
    registry._state.apply(key, json.dumps(_damage(choices, json.loads(value))).encode())
    for _ in range(8):
        method, route = choices.pick(list(ROUTES))
        path = {name: choices.pick(_WORDS) for name in re.findall(r"{(\w+)}", route)}
        query = {choices.pick(_PARAMETERS): choices.pick(["true", "serialized", *_WORDS])}
        body = _damage(choices, choices.pick(_BODIES))
        with suppress(RegistryError):
            registry._send(method, route, path, query, json.dumps(body).encode())


def check(data):
    choices, registry = Choices(data), MemoryRegistry()
    match choices.below(4):
        case 2:
            return _protobuf(choices)
        case 3:
            return _requests(choices, registry)
    return _schema_and_records(choices, registry)


def _schema_and_records(choices, registry):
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
