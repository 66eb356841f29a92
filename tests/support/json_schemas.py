"""Random JSON Schemas and small changes to them, with values that tell them apart."""

import copy
import itertools

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"

_PLAIN = [None, 0, 1, 2, 1.5, "", "a", "ab", True, {}, []]
_FEW = [1, 1.5, "a", {}]
_NAMES = ["a", "b", "c", "ab"]
VALUES = [
    *_PLAIN,
    *({name: each} for name in _NAMES for each in _PLAIN),
    *([each] for each in _PLAIN),
    *(list(pair) for pair in itertools.product(_FEW, repeat=2)),
    *({"a": one, "b": other} for one, other in itertools.product(_FEW, repeat=2)),
    *({outer: {inner: each}} for outer in "ab" for inner in "ab" for each in _FEW),
]


def random_schema(draw, draft=DRAFT_7, depth=2, is_inside=False):
    """`is_inside` a property or an item, where a schema may lead back to its top."""

    def inner(is_inside=is_inside):
        if depth and draw.random() < 0.7:
            return random_schema(draw, draft, depth - 1, is_inside)
        leaves = [{}, {"type": "integer"}, {"type": "string"}, {"type": "number"}]
        leaves += [] if draft == DRAFT_4 else [True, False]
        return draw.choice([*leaves, {"$ref": "#"}] if is_inside else leaves)

    def member():
        return inner(is_inside=True)

    def some():
        return [inner() for _ in range(draw.randint(1, 3))]

    def one_of(*choices):
        return lambda: copy.deepcopy(draw.choice(choices))

    keywords = {
        "type": one_of("integer", "number", "string", "object", "array", ["null", "string"]),
        "enum": lambda: draw.sample([draw.choice([1, 1.0]), 1.5, "a", None, {}, [1]], 2),
        "minimum": one_of(0, 1, 2),
        "maximum": one_of(0, 1, 2),
        "maxLength": one_of(0, 1),
        "minItems": one_of(1, 2),
        "required": one_of(["a"], ["b"]),
        "properties": lambda: {name: member() for name in draw.sample("ab", draw.randint(1, 2))},
        "patternProperties": lambda: {draw.choice(["^a", "^b", "b", "(a|b)"]): member()},
        "additionalProperties": lambda: draw.choice([False, member()]),
        "not": inner,
        "anyOf": some,
        "oneOf": some,
        "allOf": some,
    }
    if draft != DRAFT_4:
        keywords |= dict.fromkeys(["if", "then", "else"], inner)
        keywords |= {
            "const": one_of(1, 1.0, True, "a", {}),
            "exclusiveMaximum": one_of(0, 1, 2),
            "contains": member,
            "propertyNames": one_of({"maxLength": 1}, {"pattern": "a"}),
        }
    if draft == DRAFT_2020:
        keywords |= dict.fromkeys(["items", "unevaluatedItems", "unevaluatedProperties"], member)
        keywords |= {
            "prefixItems": lambda: [member() for _ in range(draw.randint(1, 2))],
            "minContains": one_of(0, 2),
            "dependentRequired": one_of({"a": ["b"]}),
            "dependentSchemas": lambda: {"a": inner()},
        }
    else:
        keywords |= {
            # jsonschema fails on "additionalItems" beside `"items": true`.
            "items": lambda: draw.choice([{"allOf": [member()]}, [member()]]),
            "additionalItems": member,
            "dependencies": lambda: {"a": draw.choice([["b"], inner()])},
        }
    schema = {name: keywords[name]() for name in draw.sample(list(keywords), draw.randint(1, 3))}
    if draft == DRAFT_4 and "minimum" in schema and draw.random() < 0.5:
        schema["exclusiveMinimum"] = True
    return schema


def changed(draw, schema, draft):
    """A copy with keywords added, replaced or dropped in one place, or with one branch more."""
    new = copy.deepcopy(schema)
    node = draw.choice(list(_nodes(new)))
    lists = [node[key] for key in ("allOf", "anyOf", "oneOf") if key in node]
    if lists and draw.random() < 0.4:
        branches = draw.choice(lists)
        branches.insert(draw.randint(0, len(branches)), random_schema(draw, draft, 0))
    elif node.keys() - {"minimum"} and draw.random() < 0.5:
        del node[draw.choice(sorted(node.keys() - {"minimum"}))]
    else:
        for key, value in random_schema(draw, draft, 1).items():
            is_named = key in ("properties", "patternProperties")
            node[key] = node.get(key, {}) | value if is_named else value
    return new


def _nodes(node):
    if isinstance(node, list):
        for each in node:
            yield from _nodes(each)
    elif isinstance(node, dict):
        yield node
        for key, value in node.items():
            if key in ("properties", "patternProperties", "dependencies", "dependentSchemas"):
                yield from _nodes(list(value.values()))
            elif key not in ("enum", "const", "dependentRequired"):
                yield from _nodes(value)
