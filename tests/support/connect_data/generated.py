"""Random schemas, with values that fit them."""

import datetime
from decimal import Decimal

from kafkalite.connect._data.logical import EPOCH
from kafkalite.connect._data.schema import INTEGER_BITS, Schema

NAMES = ["a", "b", "c", "d", "e"]
SIMPLE = [
    *map(Schema, ["boolean", *INTEGER_BITS, "float", "double", "string", "string", "bytes"]),
    Schema.decimal(2),
    Schema.decimal(0, 38),
    Schema.date(),
    Schema.time(),
    Schema.timestamp(),
]
_TEXTS = ["", "x", "12", "-7", "3.5", "true", "é😀", 'say "hi"\\', "a\nb", "null", "2024-02-29"]
_REALS = [0.0, 1.0, -2.5, 0.1, 300.75, 1e7, 1.5e-5, 3e9, -1.25e30]


def any_schema(rng, depth=2, defaults=True):
    match rng.randrange(10) if depth else None:
        case 0:
            schema = any_struct(rng, depth - 1, defaults)
        case 1:
            schema = Schema.array(any_schema(rng, depth - 1, False))
        case 2:
            keys = Schema(rng.choice(["string", "string", "int32"]))
            schema = Schema.map(keys, any_schema(rng, depth - 1, False))
        case _:
            schema = rng.choice(SIMPLE)
            if defaults and rng.random() < 0.2:
                schema = schema.replace(default=any_value(rng, schema))
    return schema.replace(optional=rng.random() < 0.4, doc=rng.choice([None] * 9 + ["Said."]))


def any_struct(rng, depth=2, defaults=True):
    fields = {name: any_schema(rng, depth, defaults) for name in NAMES[: rng.randint(2, 5)]}
    named = {"name": f"shop.Row{rng.randrange(3)}", "version": 2, "parameters": {"k": "v"}}
    return Schema.struct(fields, **rng.choice([{}, named]))


def any_value(rng, schema, may_be_null=False):
    if may_be_null and schema.optional and rng.random() < 0.3:
        return None
    # From 1582 back, Java's calendar is the Julian one.
    moment = EPOCH + datetime.timedelta(milliseconds=rng.randint(-(10**12), 4 * 10**12))
    match schema.logical or schema.type:
        case "struct":
            return {name: any_value(rng, part, True) for name, part in schema.fields}
        case "array":
            return [any_value(rng, schema.values, True) for _ in range(rng.randrange(3))]
        case "map":
            keys = [any_value(rng, schema.keys) for _ in range(rng.randrange(3))]
            return {key: any_value(rng, schema.values, True) for key in keys}
        case "Decimal":
            digits = rng.choice([0, 1234, -128, 128, -129, rng.randint(-(10**35), 10**35)])
            return Decimal(f"{digits}E-{schema.scale}")
        case "Date":
            return moment.date()
        case "Time":
            return moment.time()
        case "Timestamp":
            return moment
        case "boolean":
            return rng.random() < 0.5
        case "float" | "double":
            return rng.choice(_REALS)
        case "string":
            return rng.choice(_TEXTS)
        case "bytes":
            return rng.randbytes(rng.randrange(5))
    limit = 2 ** (INTEGER_BITS[schema.type] - 1)
    return rng.choice([0, 1, -1, 100, limit - 1, -limit, rng.randrange(-limit, limit)])


def any_plain(rng, depth=2):
    """What a JSON document may hold."""
    match rng.randrange(8 if depth else 6):
        case 6:
            return [any_plain(rng, depth - 1) for _ in range(rng.randrange(3))]
        case 7:
            return any_object(rng, depth - 1)
    whole = rng.choice([0, 7, -300, 1_700_000_000_123])
    return rng.choice([None, True, whole, whole, rng.choice(_REALS), rng.choice(_TEXTS)])


def any_object(rng, depth=2):
    return {name: any_plain(rng, depth) for name in NAMES[: rng.randint(2, 5)]}


def parts(schema):
    """A schema, and all that are inside it."""
    if schema:
        yield schema
        for inner in *schema.by_name.values(), schema.keys, schema.values:
            yield from parts(inner)


def fits_protobuf(schema):
    """Protobuf has no null array or map, no null item, and no array of arrays."""
    return not any(
        part.optional
        or (part.type == "array" and (part.values.optional or part.values.type in ("array", "map")))
        for part in parts(schema)
        if part.values
    )
