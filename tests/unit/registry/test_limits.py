"""Past a limit, a schema or a value is refused. Below it, it is taken."""

import pytest

from kafkalite.registry import MemoryRegistry, Reference, RegistryError
from tests.support.schemas import avro, json_schema, proto, record


def nested(levels, wrap, inner):
    for _ in range(levels):
        inner = wrap(inner)
    return inner


@pytest.mark.parametrize(
    "make",
    [
        lambda n: avro(nested(n, lambda each: {"type": "array", "items": each}, "int")),
        lambda n: json_schema(nested(n, lambda each: {"items": each}, {})),
        lambda n: proto("message M {" * n + "}" * n),
    ],
)
def test_nesting(make):
    assert MemoryRegistry().register("s", make(25)) == 1
    with pytest.raises(RegistryError, match=r"nested|recursion"):
        MemoryRegistry().register("s", make(101))


def test_a_chain_of_references():
    registry = MemoryRegistry()

    def register(n):
        references = [Reference(f"R{n - 1}", f"s{n - 1}", 1)] if n else []
        return registry.register(f"s{n}", avro(record(f"R{n}"), *references))

    assert [register(n) for n in range(51)] == list(range(1, 52))
    with pytest.raises(RegistryError, match="more than 50 levels"):
        register(51)


@pytest.mark.parametrize("frames", range(6))
def test_a_json_schema_that_loops_is_an_error_wherever_the_stack_ends(frames):
    registry = MemoryRegistry()
    codec = registry.codec(registry.register("s", json_schema({"if": {"$ref": "#"}})))
    with pytest.raises(ValueError, match="nested"):
        nested(frames, lambda call: lambda: call(), lambda: codec.encode(1))()


def test_a_long_choice_of_constants_can_grow():
    registry = MemoryRegistry()
    for count in 500, 501:
        registry.register("s", json_schema({"oneOf": [{"const": n} for n in range(count)]}))
    assert registry.check("s", json_schema({"oneOf": [{"const": n} for n in range(500)]}))


def test_long_lists_and_many_patterns_are_not_compared_pair_by_pair():
    registry, objects = MemoryRegistry(), [{"a": n} for n in range(30_000)]
    draft = {"$schema": "http://json-schema.org/draft-04/schema#"}
    registry.register("list", json_schema(draft | {"enum": objects}))
    with pytest.raises(RegistryError, match="field type"):
        registry.register("types", json_schema({"type": objects}))
    patterns = {"patternProperties": {f"^x{n}": {} for n in range(200)}}
    registry.register("s", json_schema(patterns))
    with pytest.raises(RegistryError, match="too many"):
        registry.check(
            "s", json_schema(patterns | {"properties": dict.fromkeys(map(str, range(200)), True)})
        )
