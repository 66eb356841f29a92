import itertools
import json
import random
import socket
from decimal import Decimal

import jsonschema
import pytest

from kafkalite.registry import MemoryRegistry, Reference, RegistryError
from kafkalite.registry._json.accepting import Acceptors
from tests.support.schemas import json_schema

INT, NUMBER, TEXT = ({"type": name} for name in ("integer", "number", "string"))
SHORT = {"maxLength": 1}


def closed(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def opened(**properties):
    return {"type": "object", "properties": properties}


def problems(old, new):
    registry = MemoryRegistry()
    registry.register("s", json_schema(old))
    return registry.check("s", json_schema(new))


def tree(leaf):
    return closed(leaf=leaf, next={"$ref": "#"})


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (INT, NUMBER, "allows number, where the new schema needs integer"),
        (TEXT, {"type": ["string", "null"]}, "allows null"),
        (TEXT, {"oneOf": [{"type": "null"}, TEXT]}, "allows null"),
        ({"enum": ["a"]}, {"enum": ["a", "b"]}, '"b", which the new schema lacks'),
        (TEXT | {"maxLength": 3}, TEXT | {"maxLength": 4}, '"maxLength" is 3 in the new schema'),
        (TEXT | {"pattern": "a"}, TEXT, '"pattern" is "a" in the new schema, but absent'),
        (INT | {"exclusiveMinimum": 1}, INT | {"minimum": 1}, "exclusiveMinimum"),
        (NUMBER | {"multipleOf": 0.1}, NUMBER | {"multipleOf": 0.01}, "multipleOf"),
        (closed(a=INT), closed(a=INT, b=INT), "b: version 1 allows it"),
        (opened(a=INT, b=INT), opened(a=INT), "b: version 1 allows it with any value"),
        (closed(), opened(), "additionalProperties: version 1 allows it"),
        (opened(a=INT) | {"required": ["a"]}, opened(a=INT), "a: the new schema requires it"),
        ({"items": INT}, {"items": NUMBER}, "[]: version 1 allows number"),
        (tree(INT), tree(NUMBER), "leaf: version 1 allows number"),
        ({"not": NUMBER}, {"not": INT}, '"not"'),
        ({"allOf": [TEXT, {"minLength": 1}]}, TEXT, "minLength"),
        ({"dependencies": {"a": ["b"]}}, {}, 'a: "dependencies"'),
        ({"if": INT, "then": {"minimum": 1}}, {}, '"if"'),
    ],
)
def test_widening_is_compatible_and_the_way_back_says_why_it_is_not(old, new, words):
    assert problems(old, new) == problems(old, old | {"title": "again"}) == []
    assert words in problems(new, old)[0]


def test_a_new_pattern_binds_the_properties_that_are_declared():
    old = closed(ab=TEXT)
    assert problems(old, old | {"patternProperties": {"^x": SHORT}}) == []
    assert problems(old, old | {"patternProperties": {"^a": SHORT}})[0].startswith("ab:")


@pytest.mark.parametrize(
    ("keyword", "more", "fewer", "path"),
    [
        ("unevaluatedProperties", opened(a=INT, b=INT), opened(a=INT), "b:"),
        ("unevaluatedItems", {"prefixItems": [INT, INT]}, {"prefixItems": [INT]}, "[1]:"),
    ],
)
def test_what_is_no_longer_declared_is_unevaluated(keyword, more, fewer, path):
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", keyword: False}
    assert problems(head | more, head | {"allOf": [more]}) == []
    assert problems(head | more, head | fewer)[0].startswith(path)


def test_the_lenient_policy_lets_an_open_object_gain_a_property():
    registry = MemoryRegistry()
    registry.register("s", json_schema(opened(a=INT)))
    assert "LENIENT" in registry.check("s", json_schema(opened(a=INT, b=INT)))[0]
    registry._setting("PUT", "/config", "s", {"compatibilityPolicy": "lenient"})
    assert registry.check("s", json_schema(opened(a=INT, b=INT))) == []
    assert registry.check("s", json_schema(opened(a=TEXT))) != []


def random_schema(draw, depth=2):
    def inner():
        return random_schema(draw, depth - 1) if depth else draw.choice([True, False, INT])

    keywords = {
        "type": lambda: draw.choice(
            ["integer", "number", "string", "object", "array", ["null", "string"]]
        ),
        "enum": lambda: draw.sample([1, 1.5, "a", None, {}], 2),
        "minimum": lambda: draw.randrange(3),
        "exclusiveMaximum": lambda: draw.randrange(3),
        "maxLength": lambda: draw.randrange(2),
        "required": lambda: [draw.choice("ab")],
        "properties": lambda: {draw.choice("ab"): inner()},
        "patternProperties": lambda: {draw.choice(["^a", "b", "(a|b)"]): inner()},
        "additionalProperties": inner,
        "items": lambda: draw.choice([inner(), [inner()]]),
        "additionalItems": inner,
        "not": inner,
        "anyOf": lambda: [inner(), inner()],
        "allOf": lambda: [inner(), inner()],
    }
    return {name: keywords[name]() for name in draw.sample(list(keywords), draw.randint(1, 3))}


PLAIN = [None, 0, 1, 2, 1.5, "", "a", "ab", True, {}, []]
VALUES = [*PLAIN, *({name: each} for name in "abc" for each in PLAIN), *([each] for each in PLAIN)]
VALUES += [list(pair) for pair in itertools.product([1, "a"], repeat=2)]


def test_a_compatible_schema_accepts_every_value_that_the_old_one_did():
    draw, accepted = random.Random(1), 0
    for _ in range(500):
        old = random_schema(draw)
        new = draw.choice([old | random_schema(draw), random_schema(draw)])
        if draw.random() < 0.5:
            new.pop(draw.choice(list(new)))
        if not problems(old, new):
            accepted += 1
            was, now = jsonschema.Draft7Validator(old), jsonschema.Draft7Validator(new)
            assert not [v for v in VALUES if was.is_valid(v) and not now.is_valid(v)], (old, new)
    assert accepted > 50


def test_the_quick_check_accepts_nothing_that_jsonschema_refuses():
    draw, accepted, valid = random.Random(2), 0, 0
    values = json.loads(json.dumps(VALUES), parse_float=Decimal)
    for _ in range(200):
        schema = json.dumps(random_schema(draw)).replace("anyOf", draw.choice(["anyOf", "oneOf"]))
        if "additionalItems" in schema:  # jsonschema fails on it beside `"items": true`.
            continue
        document = json.loads(schema, parse_float=Decimal)
        quick, full = Acceptors().of(document), jsonschema.Draft7Validator(document)
        for value in values:
            accepted += quick(value)
            valid += (is_valid := full.is_valid(value))
            assert is_valid or not quick(value), (schema, value)
    assert accepted > valid / 2


def test_references_are_followed_in_checks_and_comparisons():
    registry = MemoryRegistry()
    for leaf in NUMBER, INT:
        registry.register(leaf["type"], json_schema({"definitions": {"x": leaf}}))
    order = opened(n={"$ref": "leaf.json#/definitions/x"}) | {"$id": "http://example.com/order"}
    codec = registry.codec(
        registry.register("s", json_schema(order, Reference("leaf.json", "number", 1)))
    )
    assert codec.decode(codec.encode({"n": Decimal("1.50")}), raw=True) == {"n": Decimal("1.50")}
    for bad in "x", float("nan"):
        with pytest.raises(ValueError, match=r"field n|no nan"):
            codec.encode({"n": bad})
    assert registry.check("s", json_schema(order, Reference("leaf.json", "integer", 1)))


def test_nothing_is_fetched_or_read(tmp_path):
    (file := tmp_path / "leaf.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/leaf.json"
        for address in url, file.as_uri(), str(file):
            with pytest.raises(RegistryError, match="fetches nothing"):
                MemoryRegistry().register("s", json_schema({"$schema": url, "$ref": address}))
        with pytest.raises(BlockingIOError):
            listener.accept()
