"""Tables that are derived from each other in any way end with the rows that dicts would have."""

import random
from collections import Counter
from operator import add, sub

import pytest

from kafkalite.client import TEXT
from kafkalite.streams import App, TestDriver


def key_of(n):
    return f"k{n % 5}"


def combine(a, b):
    return 3 * (a or 0) + (b or 0) + 1


def summed(pairs):
    sums = Counter()
    for key, n in pairs:
        sums[key] += n
    return dict(sums)


def on_key(a, b, keys):
    return {key: combine(a.get(key), b.get(key)) for key in keys}


def on_value(a, b, is_left):
    pairs = ((key, n, b.get(key_of(n))) for key, n in a.items())
    return {key: combine(n, m) for key, n, m in pairs if is_left or m}


# Each step on tables, and the same on dicts. An emptied group has the sum 0, so those are left out.
STEPS = [
    (lambda a, b: a.filter(lambda k, n: n % 3), lambda a, b: {k: n for k, n in a.items() if n % 3}),
    (lambda a, b: a.map_values(lambda n: n + 1), lambda a, b: {k: n + 1 for k, n in a.items()}),
    (lambda a, b: a.to_stream().to_table(), lambda a, b: a),
    (lambda a, b: a.join(b, combine), lambda a, b: on_key(a, b, a.keys() & b)),
    (lambda a, b: a.left_join(b, combine), lambda a, b: on_key(a, b, a)),
    (lambda a, b: a.outer_join(b, combine), lambda a, b: on_key(a, b, a | b)),
    (
        lambda a, b: a.join(b, combine, on=lambda k, n: key_of(n)),
        lambda a, b: on_value(a, b, False),
    ),
    (
        lambda a, b: a.left_join(b, combine, on=lambda k, n: key_of(n)),
        lambda a, b: on_value(a, b, True),
    ),
    (
        lambda a, b: (
            a.group_by(lambda k, n: (key_of(n), n)).reduce(add, sub).filter(lambda k, n: n)
        ),
        lambda a, b: summed((key_of(n), n) for n in a.values()),
    ),
]


@pytest.mark.parametrize("seed", range(60))
def test_final_rows(seed):
    rng, app = random.Random(seed), App("app")
    topics = [rng.choice("aab"), rng.choice("abc"), rng.choice("cdd")]
    records = [
        (rng.choice(topics), key_of(rng.randrange(5)), rng.choice([None, *range(1, 7)]), time)
        for time in range(50)
    ]
    inputs = [[(key, n) for each, key, n, _ in records if each == topic] for topic in topics]
    tables = [app.table(topics[0]), app.table(topics[1])]
    tables.append(app.stream(topics[2]).group_by_key().reduce(add))
    expected = [{key: n for key, n in dict(pairs).items() if n} for pairs in inputs[:2]]
    expected.append(summed((key, n) for key, n in inputs[2] if n))
    for _ in range(6):
        on_tables, on_dicts = rng.choice(STEPS)
        a, b = rng.choices(range(len(tables)), range(1, len(tables) + 1), k=2)
        tables.append(on_tables(tables[a], tables[b]))
        expected.append(on_dicts(expected[a], expected[b]))
    for n, table in enumerate(tables):
        table.to(f"out-{n}", key=TEXT)
        table.group_by(lambda key, n: ("all", n)).reduce(add, sub, f"sum-{n}")

    partitions = {topic: rng.randint(1, 3) for topic in topics}
    driver = TestDriver(app, partitions=partitions, caching=seed % 2)
    for at in range(0, 50, 10):
        driver.send_many(records[at : at + 10])
    for n, rows in enumerate(expected):
        assert {k: v for k, v in dict(driver.pairs(f"out-{n}")).items() if v} == rows, n
        assert (driver.store(f"sum-{n}").get("all") or 0) == sum(rows.values()), n
