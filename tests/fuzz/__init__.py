"""Each target is a module whose `check(data)` raises if those bytes reveal a fault."""

import random

# The size of an input, and how many of them the quick test tries.
TARGETS = {
    "batches": (300, 1500),
    "broker_messages": (1500, 30),
    "connector_files": (30, 2000),
    "decoders": (60, 5000),
    "connect_data": (60, 400),
    "jdbc_urls": (30, 2000),
    "pgoutput": (60, 2000),
    "properties": (100, 300),
    "quorum_sessions": (200, 200),
    "record_files": (100, 3000),
    "recovery": (100, 300),
    "requests": (2500, 12),
    "schemas": (100, 500),
    "sql_formats": (40, 1000),
    "sql_functions": (250, 1500),
    "sql_statements": (40, 1200),
}


def seeded_inputs(target, count):
    """Small bytes are the commonest, since as lengths they are the likeliest to fit."""
    for seed in range(count):
        rng = random.Random(seed)
        limits = rng.choices([256, 3], [1, seed % 2], k=TARGETS[target][0])
        yield bytes(map(rng.randrange, limits))
