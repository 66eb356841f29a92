"""Makes cases: a tree of steps over text keys and values, and records for its sources."""

import random

STATELESS = "filter peek map map_values select_key flat_map flat_map_values branch repartition"
# For each kind of result: the steps that give it, and the kinds of their inputs.
RECIPES = {
    "stream": [
        *((op, "stream") for op in STATELESS.split()),
        ("merge", "stream", "stream"),
        ("to_stream", "table"),
        ("global_join", "stream", "global"),
        *[("table_join", "stream", "table")] * 2,
        *[("stream_join", "stream", "stream")] * 4,
        *[("windows", "stream")] * 6,
    ],
    "table": [
        ("filter", "table"),
        ("map_values", "table"),
        ("materialize", "table"),
        ("to_table", "stream"),
        *[("aggregate", "stream"), ("regroup", "table")] * 2,
        *[("key_join", "table", "table"), ("foreign_key_join", "table", "table")] * 2,
    ],
}
OPS = {recipe[0] for recipes in RECIPES.values() for recipe in recipes}
_FOLDS = ["count", "reduce", "aggregate"]


def generate(seed, ops=OPS, depth=3, length=40):
    rng, steps = random.Random(seed), []

    def grow(kind, depth):
        recipes = [recipe for recipe in RECIPES.get(kind, ()) if recipe[0] in ops]
        op, *kinds = rng.choice(recipes) if depth and recipes else [kind]
        inputs = [grow(each, rng.randrange(depth)) for each in kinds]
        steps.append({"op": op, "inputs": inputs} | _options(rng, op))
        return len(steps) - 1

    grow(rng.choice(["stream", "stream", "table"]), depth)
    topics = [f"in-{n}" for n, step in enumerate(steps) if not step["inputs"]]
    # Java cuts sliding windows off at 1970.
    start = 1000 if any(step.get("window") == "sliding" for step in steps) else 0
    return {"steps": steps, "records": _records(rng, topics, start, length)}


def cogrouped(seed):
    """Java keeps a stream time for each input, and so the grace is long enough for any record."""
    rng = random.Random(seed)
    windows = _options(rng, "windows") | {"grace": 100, "emit": "updates", "how": "cogroup"}
    step = windows | {"window": rng.choice(["none", "hopping", "session"]), "inputs": [0, 1]}
    steps = [{"op": "stream", "inputs": []}, {"op": "stream", "inputs": []}, step]
    return {"steps": steps, "records": _records(rng, ["in-0", "in-1"], 0, 40)}


def versioned(seed):
    """The last step joins a stream with a versioned table, or with a view of one."""
    rng = random.Random(seed)
    table = {"op": "versioned", "inputs": [], "history": [0, 5, 30][seed % 3]}
    steps = [{"op": "stream", "inputs": []}, table]
    if seed % 2:
        steps.append({"op": rng.choice(["filter", "map_values"]), "inputs": [1]})
    steps.append({"op": "table_join", "inputs": [0, len(steps) - 1]} | _options(rng, "table_join"))
    return {"steps": steps, "records": _records(rng, ["in-0", "in-1"], 0, 60)}


def _options(rng, op):
    grace = rng.choice([0, 0, 3, 10, 50])
    match op:
        case "branch":
            return {"number": rng.randrange(3)}
        case "table_join" | "global_join" | "foreign_key_join":
            return {"how": rng.choice(["inner", "left"])}
        case "key_join":
            return {"how": rng.choice(["inner", "left", "outer"])}
        case "regroup":
            return {"how": rng.choice(_FOLDS)}
        case "stream_join":
            how = rng.choice(["inner", "left", "outer"])
            spans = {"before": rng.choice([0, 4, 10]), "after": rng.choice([0, 4, 10])}
            is_eager = how != "inner" and rng.random() < 0.2
            null_keys = is_eager or how == "inner"  # Otherwise they move Java's time, and not ours.
            return spans | {"how": how, "grace": grace, "eager": is_eager, "null_keys": null_keys}
        case "aggregate":
            return {"how": rng.choice(_FOLDS), "regroups": rng.random() < 0.3, "window": "none"}
        case "windows":
            size = rng.choice([1, 5, 12])
            return _options(rng, "aggregate") | {
                "op": "aggregate",
                "window": rng.choice(["hopping", "hopping", "sliding", "session"]),
                "size": size,
                "advance": rng.choice([size, rng.randint(1, size)]),
                "grace": grace,
                "emit": rng.choice(["updates", "final"]),
            }
    return {}


def _records(rng, topics, now, length):
    """Some are null, some share a timestamp, some are out of order, and some are very late."""
    records = []
    for n in range(length):
        now += rng.choice([0, 0, 1, 1, 2, 3, 5, 8, 20])
        delay = rng.choice([0, 0, 0, 0, 0, 1, 2, 4, 9, 25, 70])
        key = None if rng.random() < 0.06 else f"k{rng.randrange(3)}"
        value = None if rng.random() < 0.12 else f"v{n}"
        records.append([rng.choice(topics), key, value, max(0, now - delay)])
    return records
