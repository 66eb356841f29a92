"""Tables, their aggregates, and the expiry of rows."""

from collections import Counter, deque
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from operator import add, sub
from uuid import UUID

import pytest

from kafkalite.streams import App, Session, TestDriver, Windowed


def test_a_table_has_the_latest_value_until_a_tombstone():
    app = App("app")
    app.table("in", name="rows").to("out")
    driver = TestDriver(app, partitions=3)
    for key, value in ("a", 1), ("b", 2), ("a", 3), ("b", None), (None, 4):
        driver.send("in", key, value)
    assert driver.pairs("out") == [("a", 1), ("b", 2), ("a", 3), ("b", None)]
    assert list(driver.store("rows").items()) == [("a", 3)]
    assert driver.counts["dropped"] == 1


def test_a_filter_deletes_only_the_rows_that_it_had_passed():
    app = App("app")
    large = app.table("in").filter(lambda key, n: n > 5).map_values(lambda n: n * 2)
    large.materialize("large").to("out")
    driver = TestDriver(app)
    driver.send_many(("in", "a", n, 0) for n in [1, 6, 2, 3, None, 7])
    assert driver.pairs("out") == [("a", 12), ("a", None), ("a", 14)]
    assert driver.store("large").get("a") == 14


@pytest.mark.parametrize("caching", [False, True])
def test_a_regrouped_row_leaves_its_old_group(caching):
    app = App("app")
    by_city = app.table("people").group_by(lambda name, person: (person[0], person[1]))
    by_city.count("people")
    by_city.reduce(add, sub, "ages")
    by_city.aggregate(list, lambda k, v, a: [*a, v], lambda k, v, a: [x for x in a if x != v]).to(
        "lists"
    )
    driver = TestDriver(app, partitions=4, caching=caching)
    for name, person in [
        ("ann", ["oslo", 30]),
        ("bob", ["oslo", 40]),
        ("cy", ["rome", 5]),
        ("ann", ["rome", 31]),
        ("bob", ["oslo", 41]),
        ("cy", None),
    ]:
        driver.send("people", name, person)
    assert dict(driver.store("people").items()) == {"oslo": 1, "rome": 1}
    assert dict(driver.store("ages").items()) == {"oslo": 41, "rome": 31}
    assert dict(driver.pairs("lists")) == {"oslo": [41], "rome": [31]}


def append(key, value, values):
    values.append(value)
    return values


def test_caching_sends_one_update_for_each_commit_and_never_changes_what_it_has_sent():
    app, seen = App("app"), []
    lists = app.stream("in").group_by_key().aggregate(list, append)
    lists.to_stream().peek(lambda key, values: seen.append(values))
    driver = TestDriver(app, caching=True)
    driver.send_many(("in", "k", n, 0) for n in (1, 2))
    driver.send_many(("in", "k", n, 0) for n in (3, 4))
    assert seen == [[1, 2], [1, 2, 3, 4]]


@pytest.mark.parametrize("caching", [False, True])
def test_an_aggregate_can_be_regrouped(caching):
    app = App("app")
    counts = app.stream("in").group_by(lambda key, word: word).count()
    counts.group_by(lambda word, count: (count, word)).count("histogram")
    driver = TestDriver(app, partitions=3, caching=caching)
    for words in "abca", "bad":
        driver.send_many(("in", None, word, 0) for word in words)
    assert {n: m for n, m in driver.store("histogram").items() if m} == {1: 2, 2: 1, 3: 1}


@pytest.mark.parametrize(
    "value",
    [
        (1, (2, [3])),
        {1: {2}, (3, 4): frozenset("ab")},
        2**70,
        Decimal("1.10"),
        datetime(2020, 1, 2, tzinfo=UTC),
        timedelta(1, 2, 3),
        UUID(int=5),
        Counter("aab"),
        deque([1], 3),
        Windowed("k", 1, 2),
        "half \ud800 a pair",
        b"\xc1",
        0,
    ],
)
def test_state_and_keys_come_back_as_they_were(value):
    app = App("app")
    app.stream("in").map(lambda k, v: (value, value)).to_table("state")
    driver = TestDriver(app)
    driver.send("in", "k", 1)
    driver.restart()
    [(key, stored)] = driver.store("state").items()
    assert (key, stored, type(key), type(stored)) == (value, value, type(value), type(value))


def test_keys_that_are_equal_dicts_are_one_key():
    app = App("app")
    app.stream("in").group_by(lambda key, value: value).count("counts")
    driver = TestDriver(app, partitions=5)
    driver.send("in", "k", {"city": "oslo", "day": 1})
    driver.send("in", "k", {"day": 1, "city": "oslo"})
    assert list(driver.store("counts").items()) == [({"city": "oslo", "day": 1}, 2)]


def expiring():
    app = App("app")
    table = app.table("in", name="rows", ttl=60)
    table.to("out")
    table.group_by(lambda key, value: ("all", value)).count("total")
    app.stream("asks").left_join(table, lambda ask, row: [row]).to("answers")
    return TestDriver(app)


def test_a_row_expires_a_ttl_after_its_last_update():
    driver = expiring()
    driver.send("in", "a", 1, timestamp=0)
    driver.send("in", "b", 2, timestamp=10_000)
    driver.send("in", "a", 3, timestamp=50_000)
    driver.read("out")
    driver.restart()
    driver.send("asks", "b", "?", timestamp=69_999)
    driver.send("asks", "b", "?", timestamp=70_000)
    assert driver.pairs("answers") == [("b", [2]), ("b", [None])]
    assert [(r.key, r.value, r.timestamp) for r in driver.read("out")] == [("b", None, 70_000)]
    assert driver.store("total").get("all") == 1


def test_rows_expire_when_the_input_is_quiet():
    driver = expiring()
    driver.send_many(("in", f"k{n}", n, 0) for n in range(2500))
    driver.advance(59)
    assert driver.store("total").get("all") == 2500
    driver.advance(1)
    assert list(driver.store("rows").items()) == []
    assert driver.store("total").get("all") == 0


def spoil(value, *others):
    for each in value, *others:
        each["n"] += 100
    return 0


@pytest.mark.parametrize("caching", [False, True])
@pytest.mark.parametrize(
    "store",
    [
        lambda s: s.to_table(),
        lambda s: s.to_table(ttl=60),
        lambda s: s.group_by_key().reduce(lambda a, b: b),
    ],
)
def test_a_function_that_changes_its_argument_does_not_change_the_table(store, caching):
    app = App("app")
    table = store(app.stream("in"))
    table.to_stream().map_values(spoil)
    app.stream("asks").join(table, lambda ask, row: [row["n"], spoil(row)]).to("out")
    driver = TestDriver(app, caching=caching)
    driver.send_many([("in", "k", {"n": 1}, 0), ("asks", "k", "?", 1), ("asks", "k", "?", 2)])
    driver.send("asks", "k", "?")
    assert driver.pairs("out") == [("k", [1, 0])] * 3


def test_a_function_that_changes_its_argument_does_not_change_a_window():
    app = App("app")
    stream = app.stream("in")
    stream.join(app.stream("asks"), lambda row, ask: [row["n"], spoil(row)], within=1, grace=0).to(
        "out"
    )
    sessions = app.stream("more").group_by_key().windowed_by(Session(1, grace=0))
    sessions.reduce(lambda a, b: a, "sessions").map_values(spoil)
    driver = TestDriver(app)
    driver.send("more", "k", {"n": 1})
    driver.send_many([("in", "k", {"n": 1}, 0), ("asks", "k", "?", 1), ("asks", "k", "?", 2)])
    assert driver.pairs("out") == [("k", [1, 0])] * 2
    assert [value for _, value in driver.store("sessions").items()] == [{"n": 1}]


def test_a_ttl_goes_by_the_times_that_were_set_and_not_by_those_of_the_records():
    app = App("app")
    app.stream("in").with_timestamp(lambda _, time: time).to_table("rows", ttl=60)
    driver = TestDriver(app)
    driver.send("in", "k", 1000, timestamp=9_000_000)
    assert driver.store("rows").get("k") == 1000
    driver.send("in", "j", 61_000, timestamp=9_000_000)
    assert driver.store("rows").get("k") is None
