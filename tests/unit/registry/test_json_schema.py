import json
import random
import socket
from decimal import Decimal

import jsonschema
import pytest

from kafkalite.registry import MemoryRegistry, Reference, RegistryError
from kafkalite.registry._json.accepting import Acceptors
from tests.support.json_schemas import DRAFT_4, DRAFT_7, DRAFT_2020, VALUES, changed, random_schema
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
        ({"const": 1, "enum": [2]}, {"const": 1}, "allows integer"),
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


def test_a_new_pattern_binds_the_names_that_an_old_one_let_in():
    old = closed() | {"patternProperties": {"^ab": TEXT}}
    for pattern, is_refused in ("^x-", False), ("^a", True), ("c$", True), ("^x?a", True):
        new = closed() | {"patternProperties": {"^ab": TEXT, pattern: INT}}
        assert bool(problems(old, new)) == is_refused, pattern


def event(kind, **properties):
    return opened(kind={"const": kind}, **properties) | {"required": ["kind"]}


@pytest.mark.parametrize(
    ("old", "added", "is_refused"),
    [
        (INT, TEXT, False),
        (INT, NUMBER, True),
        ({"const": 1}, {"const": 1.0}, True),
        (INT | {"exclusiveMaximum": 5}, INT | {"minimum": 5}, False),
        (INT | {"maximum": 5}, INT | {"minimum": 5}, True),
        (event("paid"), event("sent"), False),
        (closed(a=INT), closed(b=INT) | {"required": ["b"]}, False),
        (closed(id=INT, a=INT), closed(id=INT, b=INT), True),
    ],
)
def test_a_new_branch_of_one_of_must_not_take_in_the_values_of_another(old, added, is_refused):
    found = problems({"oneOf": [old]}, {"oneOf": [old, added]})
    assert ['branches 1 and 2 of the "oneOf"' in each for each in found] == [True] * is_refused
    assert problems({"anyOf": [old]}, {"anyOf": [old, added]}) == []


def test_branches_that_overlapped_before_may_stay():
    first, second = opened(a=INT), opened(b=INT)
    assert problems({"oneOf": [first, second]}, {"oneOf": [TEXT, second, first]}) == []


def test_a_list_of_values_may_become_a_choice_of_them():
    titled = {"oneOf": [{"const": each, "title": each.title()} for each in "abc"]}
    assert problems({"enum": ["a", "b"]}, titled) == []
    assert '"d"' in problems({"enum": ["a", "d"]}, titled)[0]


def test_hundreds_of_branches_are_within_the_limit():
    old = [event(f"kind {n}", **{f"p{n}": INT}) for n in range(600)]
    assert problems({"oneOf": old}, {"oneOf": [event("new"), *old]}) == []


@pytest.mark.parametrize("draft", [DRAFT_4, DRAFT_7, DRAFT_2020])
def test_a_compatible_schema_accepts_every_value_that_the_old_one_did(draft):
    draw, accepted = random.Random(1), 0
    validator = jsonschema.validators.validator_for({"$schema": draft})
    for _ in range(150):
        first = random_schema(draw, draft) | {"$schema": draft}
        old, new = draw.sample([first, changed(draw, first, draft) | {"$schema": draft}], 2)
        if not problems(old, new):
            accepted += 1
            was, now = validator(old), validator(new)
            assert not [v for v in VALUES if was.is_valid(v) and not now.is_valid(v)], (old, new)
    assert accepted > 50


def test_the_quick_check_accepts_nothing_that_jsonschema_refuses():
    draw, accepted, valid = random.Random(2), 0, 0
    values = json.loads(json.dumps(VALUES), parse_float=Decimal)
    for _ in range(120):
        schema = json.dumps(random_schema(draw))
        if "$ref" in schema:  # Acceptors take a schema whose references are linked.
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
