"""The registry's rules, through its routes but with no server."""

import json
import random

import pytest

from kafkalite.registry import MemoryRegistry, Reference, RegistryError, Schema
from kafkalite.registry._server.state import State
from tests.support.schemas import avro, json_schema, record

ONE, TWO = avro(record(id="int")), avro(record(id="int", note=("string", "")))
NEEDS_NOTE = avro(record(id="int", note="string"))


class Logged(MemoryRegistry):
    """Keeps its records, and can start again from what compaction would leave of them."""

    def __init__(self, log=()):
        super().__init__()
        self.log = list(log)
        for key, value in log:
            self._state.apply(key, value)
        apply = self._state.apply
        self._state.apply = lambda *change: (self.log.append(change), apply(*change))

    def compacted(self):
        last = {key: index for index, (key, _) in enumerate(self.log)}
        return Logged([(k, v) for i, (k, v) in enumerate(self.log) if last[k] == i and v])

    def ask(self, method, route, body=None, query=None, **path):
        return self._send(method, route, path, query or {}, json.dumps(body).encode())


@pytest.fixture
def registry():
    return Logged()


def code(call, *args, **options):
    with pytest.raises(RegistryError) as raised:
        call(*args, **options)
    return raised.value.code


def test_a_schema_has_one_id_whatever_its_subject_and_spacing(registry):
    spaced = Schema("\ufeff" + json.dumps(record(id={"type": "int"}), indent=4))
    assert [registry.register("a", ONE), registry.register("a", spaced)] == [1, 1]
    assert [registry.register("b", TWO), registry.register("b", ONE)] == [2, 1]
    assert registry.versions("a") == [1]
    assert registry.versions_of(1) == [("a", 1), ("b", 2)]
    assert registry.lookup("b", spaced).version == 2


def test_normalizing_finds_a_schema_that_was_stored_without_it(registry):
    id = registry.register("a", json_schema({"type": "string", "maxLength": 3}))
    reordered = json_schema({"maxLength": 3, "type": "string"})
    assert code(registry.lookup, "a", reordered) == 40403
    assert registry.register("a", reordered, normalize=True) == id


@pytest.mark.parametrize(
    ("level", "accepted"),
    [
        ("NONE", "needs_note drops_id changes_type"),
        ("BACKWARD", "needs_note drops_id"),
        ("BACKWARD_TRANSITIVE", "drops_id"),
        ("FORWARD", "needs_note drops_id"),
        ("FORWARD_TRANSITIVE", "needs_note"),
        ("FULL", "needs_note drops_id"),
        ("FULL_TRANSITIVE", ""),
    ],
)
def test_each_level(registry, level, accepted):
    registry.register("s", ONE)
    registry.register("s", avro(record(id=("int", 0), note=("string", ""))))
    registry.set_level(level, "s")
    candidates = {
        "needs_note": NEEDS_NOTE,
        "drops_id": avro(record(note=("string", ""))),
        "changes_type": json_schema({}),
    }
    assert [
        name for name, s in candidates.items() if not registry.check("s", s)
    ] == accepted.split()


def test_backward_and_forward_are_opposite_directions(registry):
    registry.register("s", ONE)
    assert registry.check("s", NEEDS_NOTE)
    registry.set_level("FORWARD")
    assert not registry.check("s", NEEDS_NOTE)
    assert registry.check("s", avro(record(id="long")))


def test_a_refusal_names_the_field_and_the_reason(registry):
    registry.register("s", avro(record(buyer=record("Buyer", age="long"))))
    with pytest.raises(RegistryError) as raised:
        registry.register("s", avro(record(buyer=record("Buyer", age="int"))))
    assert raised.value.code == 409
    assert "buyer.age: version 1 writes long, which the new schema cannot read as int." in str(
        raised.value
    )


def test_deletes_go_soft_and_then_permanent(registry):
    registry.register("s", ONE)
    registry.register("s", TWO)
    assert code(registry.delete_version, "s", 1, permanent=True) == 40407
    assert code(registry.delete_subject, "s", permanent=True) == 40405
    assert registry.delete_version("s", "latest") == 2
    assert code(registry.delete_version, "s", 2) == 40406
    assert code(registry.version, "s", 2) == 40402
    assert (registry.versions("s"), registry.versions("s", deleted=True)) == ([1], [1, 2])
    registry.set_level("NONE", "s")
    assert registry.delete_subject("s") == [1]
    assert (registry.subjects(), registry.subjects(deleted=True)) == ([], ["s"])
    assert registry.level("s") == "BACKWARD"
    assert code(registry.delete_subject, "s") == 40404
    assert registry.compacted().schema(2).text.count("note") == 1
    assert registry.delete_subject("s", permanent=True) == [1, 2]
    assert code(registry.schema, 2) == 40403
    assert registry.compacted().register("s", TWO) == 3


def test_what_is_referred_to_cannot_be_deleted(registry):
    registry.register("buyer", avro(record("Buyer", name="string")))
    id = registry.register("order", avro(record(buyer="Buyer"), Reference("Buyer", "buyer", -1)))
    assert registry.schema(id).references == (Reference("Buyer", "buyer", 1),)
    assert registry.referenced_by("buyer", 1) == [("order", 1)]
    assert code(registry.delete_subject, "buyer") == 42206
    registry.delete_subject("order")
    registry.delete_subject("buyer")
    assert code(registry.delete_subject, "buyer", permanent=True) == 42206
    assert registry.codec(id).encode({"buyer": {"name": "A"}}) == b"\0\0\0\0\2\2A"


def test_modes(registry):
    registry.register("s", ONE)
    registry.set_mode("READONLY")
    assert registry.register("s", ONE) == 1
    for call in registry.register, lambda *_: registry.delete_subject("s"):
        assert code(call, "s", TWO) == 42205
    assert code(registry.set_mode, "IMPORT") == 42205
    registry.set_mode("IMPORT", "t")
    assert code(registry.register, "t", TWO) == 42205
    assert code(registry.register, "t", TWO, id=1) == 42205
    assert registry.register("t", TWO, id=50) == 50
    registry.set_mode("READWRITE")
    assert code(registry.register, "u", NEEDS_NOTE, id=60) == 42205
    assert code(registry.register, "s", ONE, id=60) == 42207
    assert registry.register("u", NEEDS_NOTE) == 51


@pytest.mark.parametrize(
    ("body", "expected", "words"),
    [
        ({}, 42201, "it is empty"),
        ({"schema": {"type": "int"}}, 422, "$.schema"),
        ({"schema": "{"}, 42201, "not JSON"),
        ({"schema": "[" * 5000}, 42201, "nested more than 100"),
        ({"schema": '"int"', "schemaType": "XML"}, 42201, "AVRO, JSON or PROTOBUF"),
        ({"schema": 'syntax = "proto3";'}, 42201, '"schemaType": "PROTOBUF"'),
        ({"schema": '"int"', "ruleSet": {"domainRules": [{}]}}, 42201, "no data contracts"),
        ({"schema": json.dumps({"type": "int", "doc": "x" * 10**6})}, 42209, "too large"),
        ({"schema": avro(record(a=("int", "x"))).text}, 42201, "field a: its default"),
        ({"schema": '"B"', "references": [Reference("B", "b", 1)._asdict()]}, 42201, "not exist"),
    ],
)
def test_bad_bodies(registry, body, expected, words):
    with pytest.raises(RegistryError) as raised:
        registry.ask("POST", "/subjects/{subject}/versions", body, subject="s")
    assert (raised.value.code, words in str(raised.value)) == (expected, True), raised.value
    assert registry.log == []


def test_bad_names(registry):
    assert code(registry.register, "a\nb", ONE) == code(registry.register, ":.c:s", ONE) == 42208
    assert (code(registry.version, "s"), code(registry.version, "s", 0)) == (40401, 42202)
    assert (code(registry.set_level, "SOME"), code(registry.set_mode, "SOME")) == (42203, 42204)
    assert code(registry.ask, "GET", "/config/{subject}", subject="s") == 40408


def test_the_topics_keys_are_confluents_byte_for_byte(registry):
    registry.register("s", Schema('"int"'))
    registry.set_level("FULL")
    registry.delete_subject("s")
    assert [key.decode() for key, _ in registry.log] == [
        '{"keytype":"SCHEMA","subject":"s","version":1,"magic":1}',
        '{"keytype":"CONFIG","subject":null,"magic":0}',
        '{"keytype":"DELETE_SUBJECT","subject":"s","magic":0}',
    ]


def test_another_registrys_records_are_read_or_read_past():
    stored = {"subject": "s", "version": 4, "id": 9, "schema": '{ "type": "int" }', "md5": "x"}
    registry = Logged(
        [
            (b'{"keytype":"NOOP","magic":0}', None),
            (b'{"keytype":"ASSOC","magic":0}', b"{}"),
            (b"junk", b"junk"),
            (b'{"subject":"s","version":4,"magic":1,"keytype":"SCHEMA"}', json.dumps(stored)),
        ]
    )
    assert registry.register("s", Schema('"int"')) == 9
    assert registry.register("s", Schema('"long"')) == 10
    assert (registry.versions("s"), registry._state.unreadable) == ([4, 5], 1)


def contents(state: State):
    return state.subjects, state.uses, state.ids, state.configs, state.modes, state.last_id


@pytest.mark.parametrize("seed", range(10))
def test_no_id_is_given_twice_and_compaction_changes_nothing(seed):
    draw, registry, given = random.Random(seed), Logged(), {}
    registry.set_level("NONE")
    for _ in range(300):
        subject, schema = draw.choice("abc"), avro(record(f"R{draw.randrange(8)}"))
        try:
            match draw.randrange(6):
                case 0 | 1:
                    assert given.setdefault(registry.register(subject, schema), schema) == schema
                case 2:
                    registry.delete_subject(subject, permanent=draw.random() < 0.6)
                case 3 | 4:
                    registry.delete_version(subject, draw.randint(1, 4), draw.random() < 0.6)
                case 5:
                    before, registry = registry, registry.compacted()
                    assert contents(registry._state) == contents(before._state)
        except RegistryError as error:
            assert error.status == 404  # noqa: PT017
    assert len(given) > 5


def test_the_id_of_a_schema_that_cannot_be_read_is_not_given_again():
    key = b'{"keytype":"SCHEMA","subject":"s","version":1,"magic":1}'
    registry = Logged([(key, b'{"id":7,"schemaType":"XML","schema":"<a/>"}')])
    assert (registry.subjects(), registry.register("t", ONE)) == ([], 8)


def test_compaction_does_not_bring_back_a_version_above_an_imported_one(registry):
    for schema, version in (ONE, 5), (TWO, 2):
        registry.set_mode("IMPORT", "s")
        registry.register("s", schema, id=version, version=version)
        assert registry.delete_subject("s") == [version]
    assert registry.compacted().subjects() == []
