"""What sessions and tables need of an aggregate: merging two groups, and taking a row back."""

import random
import statistics

import pytest

from tests.support.sql_expressions import BUILT_IN, Rows
from tests.support.sql_queries import SHOP, Sql

COLUMNS = "n INT, x DOUBLE, s STRING"
CALLS = [
    *("ATTR(n)", "AVG(n)", "COLLECT_LIST(n)", "COLLECT_SET(s)", "CORRELATION(n, x)", "COUNT(n)"),
    *("COUNT_DISTINCT(s)", "EARLIEST_BY_OFFSET(n, 3)", "HISTOGRAM(s)", "LATEST_BY_OFFSET(n)"),
    *("MAX(s)", "MIN(x)", "STDDEV_SAMP(x)", "STDDEV_SAMPLE(n)", "SUM(n)", "SUM_LIST(ARRAY[n, 1])"),
    *("TOPK(n, s, 3)", "TOPKDISTINCT(n, 3)"),
]


def some_rows(chance):
    choices = ([1, 2, -5, None], [0.1, 1e15, -2.5, None], ["a", "b", "", None])
    return [tuple(map(chance.choice, choices)) for _ in range(chance.randrange(6))]


def test_every_aggregate_is_here():
    names = [name for name in BUILT_IN.names() if BUILT_IN.kind(name) == "aggregate"]
    assert names == sorted(call.partition("(")[0] for call in CALLS)


@pytest.mark.parametrize("text", CALLS)
def test_merging_and_removing(text):
    chance, aggregation = random.Random(text), Rows(COLUMNS).aggregate(text)
    call, fold = aggregation.call, aggregation.fold
    for _ in range(30):
        first, second = some_rows(chance), some_rows(chance)
        merged = call.merge(fold(first), fold(second))
        assert repr(call.result(merged)) == repr(aggregation.result(first + second))
        if call.remove:
            rest = fold(second[::-1], merged, "remove")
            assert repr(call.result(rest)) == repr(aggregation.result(first))


def test_the_variance_of_large_numbers_that_lie_close_together():
    values = [1e15 + n / 4 for n in range(9)]
    result = Rows("x DOUBLE").aggregate("STDDEV_SAMP(x)").result(zip(values))
    assert result == statistics.variance(values)


@pytest.mark.parametrize(("count", "error"), [(1000, 0), (5000, 0.03), (40_000, 0.03)])
def test_counting_distinct_values(count, error):
    call = Rows("n INT").aggregate("COUNT_DISTINCT(n)").call
    state = call.initial()
    for value in [*range(count), *range(100)]:
        state = call.add(state, value)
    assert call.result(state) == pytest.approx(count, rel=error)


COLLECTING = """
    CREATE TABLE seen AS SELECT user, COLLECT_LIST(item) AS list, COLLECT_SET(item) AS different,
        HISTOGRAM(item) AS counts FROM orders GROUP BY user;
"""


def collected(script, items):
    sql = Sql(SHOP + script, caching=True)
    for id, item in enumerate(items):
        sql.send("orders", id, ("ann", item, 1))
    assert sql.failures == []
    return sql.table("seen")["ann"]


def test_no_value_is_left_out_of_a_collection_by_default():
    items = [f"item{n}" for n in range(1100)]
    assert collected(COLLECTING, items + items[:1]) == (
        items + items[:1],
        items,
        dict.fromkeys(items, 1) | {"item0": 2},
    )


def test_a_limit_that_is_set_keeps_the_first_values():
    limits = "".join(f"SET 'ksql.functions.collect_{kind}.limit'='2';" for kind in ("list", "set"))
    assert collected(limits + COLLECTING, "aabc")[:2] == (["a", "a"], ["a", "b"])
