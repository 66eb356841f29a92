"""Schemas for the registry's tests: a few by hand, and any number from a random source."""

import copy
import json

from kafkalite.registry import Schema

_PRIMITIVES = ["int", "long", "string", "null", "boolean", "float", "double", "bytes"]


def record(record_name="Order", /, **fields):
    """Each field is a type, or a pair of a type and a default."""
    listed = [
        {"name": name, "type": each[0], "default": each[1]}
        if isinstance(each, tuple)
        else {"name": name, "type": each}
        for name, each in fields.items()
    ]
    return {"type": "record", "name": record_name, "fields": listed}


def avro(document, *references):
    return Schema(json.dumps(document), "AVRO", references)


def json_schema(document, *references):
    return Schema(json.dumps(document), "JSON", references)


def proto(body, *references, syntax="proto3"):
    return Schema(f'syntax = "{syntax}"; {body}', "PROTOBUF", references)


def random_avro(random, depth=3):
    """It may be invalid, as when it defines one name twice."""
    nesting = ["record", "record", "union", "union", "array", "map", "name"] if depth else []
    kind = random.choice(["plain"] * 3 + ["enum", "fixed"] + nesting)
    if kind in ("plain", "name"):
        return random.choice(_PRIMITIVES) if kind == "plain" or random.random() < 0.8 else "Top"
    if kind == "union":
        branches = [random_avro(random, depth - 1) for _ in range(random.randint(1, 3))]
        return [each for each in branches if not isinstance(each, list)] or ["null"]
    if kind in ("array", "map"):
        return {
            "type": kind,
            "items" if kind == "array" else "values": random_avro(random, depth - 1),
        }
    made = {"type": kind, "name": random.choice("ABCDEFGHIJ")}
    if kind == "enum":
        return made | {"symbols": random.sample("WXYZ", random.randint(1, 4))}
    if kind == "fixed":
        return made | {"size": random.randint(1, 2)}
    return made | {"fields": _random_fields(random, depth - 1)}


def _random_fields(random, depth):
    names = random.sample("abcd", random.randint(1, 3))
    return [{"name": name, "type": random_avro(random, depth)} for name in names]


def random_avro_pair(random):
    """A schema, and the same after a few of the changes that people make."""
    first = {"type": "record", "name": "Top", "fields": _random_fields(random, 2)}
    if random.random() < 0.5:
        first["namespace"] = "shop"
    second = copy.deepcopy(first)
    for _ in range(random.randint(1, 3)):
        _change(random, random.choice(list(_objects(second))))
    return first, second


def _objects(node):
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for each in node.values() if isinstance(node, dict) else node:
            yield from _objects(each)


def _change(random, node):
    kind, draw = node["type"], random.random()
    if "name" in node and draw < 0.25:
        old, node["name"] = node["name"], node["name"] + "2"
        node["aliases"] = random.choice([[old], [old], [], [f"other.{old}"]])
    elif kind in ("record", "enum", "fixed") and draw < 0.35:
        node["namespace"] = random.choice(["other", "shop", ""])
    elif kind == "record":
        added = {"name": random.choice("efgh"), "type": "int"}
        new = random.choice([[added], [added | {"default": 1}], []])
        node["fields"] = random.sample(node["fields"], len(node["fields"]))[not new :] + new
    elif kind == "enum":
        node["symbols"] = random.sample("WXYZ", random.randint(1, 4))
        node["default"] = random.choice([node["symbols"][0], None])
        if node["default"] is None:
            del node["default"]
    elif kind == "fixed":
        node["size"] += 1
    elif "default" not in node:
        key = "items" if kind == "array" else "values" if kind == "map" else "type"
        old = node[key] if isinstance(node[key], list) else [node[key]]
        options = random.choice(_PRIMITIVES), [*old, random_avro(random, 0)], old[0], old[::-1]
        node[key] = random.choice(options)


def random_value(random, node, depth=4):
    """One that fits an `AvroType`. Raises RecursionError if that has no finite value."""
    match node.kind:
        case "record":
            return {f.name: random_value(random, f.type, depth - 1) for f in node.fields}
        case "union":
            flat = [each for each in node.branches if depth > 0 or each.kind != "record"]
            return random_value(random, random.choice(flat or node.branches), depth)
        case "array" | "map":
            items = [random_value(random, node.items, depth - 1) for _ in range(2 * (depth > 0))]
            return items if node.kind == "array" else dict(zip("kl", items, strict=False))
    return random.choice(
        {
            "null": [None],
            "boolean": [True, False],
            "int": [0, -1, 64, 2**31 - 1, -(2**31)],
            "long": [300, 2**63 - 1, -(2**63)],
            "float": [0.5, -3.0],
            "double": [0.1, 1e300],
            "bytes": [b"", b"\x00abc"],
            "string": ["", "é" * 70, "plain"],
            "enum": node.symbols,
            "fixed": [b"f" * node.size],
        }[node.kind]
    )
