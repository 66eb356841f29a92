"""Parses a schema of any type, after the schemas that it refers to."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from kafkalite.registry._avro import AvroSchema
from kafkalite.registry._format import Parsed, too_deep
from kafkalite.registry._model import Reference, Schema
from kafkalite.system.extras import require_extra

MAX_REFERENCES = 1000  # with those of the references
MAX_REFERENCE_DEPTH = 50


def parse(schema: Schema, resolve: Callable[[Reference], Schema]) -> Parsed:
    """Raises a ValueError if the schema is invalid."""
    seen: dict[tuple[str, int], Parsed] = {}

    def visit(each: Schema, depth: int) -> Parsed:
        if depth > MAX_REFERENCE_DEPTH:
            raise ValueError(f"its references go more than {MAX_REFERENCE_DEPTH} levels deep")
        references = []
        for reference in each.references:
            if (key := (reference.subject, reference.version)) not in seen:
                if len(seen) >= MAX_REFERENCES:
                    raise ValueError(f"it has more than {MAX_REFERENCES} references")
                if (target := resolve(reference)).type != schema.type:
                    raise ValueError(f"it is {schema.type}, but {reference.name} is {target.type}")
                seen[key] = visit(target, depth + 1)
            references.append((reference.name, seen[key]))
        return _parse_one(each.type, each.text, tuple(references))

    try:
        return visit(schema, 0)
    except RecursionError:
        raise too_deep() from None


@lru_cache(maxsize=256)
def _parse_one(kind: str, text: str, references: tuple[tuple[str, Any], ...]) -> Parsed:
    text = text.removeprefix("\ufeff")
    if kind == "AVRO":
        return AvroSchema(text, dict(references))
    if kind == "JSON":
        require_extra("registry", "JSON Schema")
        from kafkalite.registry._json import JsonSchema

        return JsonSchema(text, dict(references))
    if kind == "PROTOBUF":
        require_extra("registry", "Protobuf")
        from kafkalite.registry._protobuf import ProtobufSchema

        return ProtobufSchema(text, dict(references))
    raise ValueError(f"there is no type of schema {kind!r}. Use AVRO, JSON or PROTOBUF")


def field_params(field: Any) -> dict[str, str]:
    """The `params` in a Protobuf field's `confluent.field_meta`, such as a decimal's scale."""
    from kafkalite.registry._protobuf.printing import options_in

    for option, value in options_in(field.file.pool, field.GetOptions()):
        if option.full_name == "confluent.field_meta":
            return dict(value.params)
    return {}
