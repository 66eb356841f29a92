"""Each kind of join against a direct computation, however its inputs are partitioned."""

import random
import zlib

import pytest

from kafkalite.client import JSON
from kafkalite.streams import App, ProcessingError, TestDriver, Tumbling, Windowed

KEYS = [f"k{n}" for n in range(8)]
LAYOUTS = [(1, 1, False), (4, 4, False), (3, 5, False), (5, 1, False), (4, 4, True)]
every_layout = pytest.mark.parametrize("layout", LAYOUTS)


def pair(left, right):
    return [left, right]


def join(how, left, *arguments, **options):
    return getattr(left, "join" if how == "inner" else f"{how}_join")(*arguments, **options)


def run(app, layout, records, **options):
    """With the layout's flag, the right topic is written with librdkafka's partitioner."""
    left, right, has_crc = layout
    driver = TestDriver(app, partitions={"left": left, "right": right}, **options)
    for topic, key, value, time in records:
        place = zlib.crc32(key.encode()) % right if has_crc and topic == "right" else None
        driver.send(topic, key, value, timestamp=time, partition=place)
    return driver


def changes(rng, count, value=lambda n: n):
    sides = [rng.choice(["left", "right"]) for _ in range(count)]
    return [
        (side, rng.choice(KEYS), None if rng.random() < 0.2 else value(n), n)
        for n, side in enumerate(sides)
    ]


def rows(pairs):
    return {key: value for key, value in dict(pairs).items() if value is not None}


def table(records, name):
    return rows((key, value) for topic, key, value, _ in records if topic == name)


@every_layout
@pytest.mark.parametrize("how", ["inner", "left"])
@pytest.mark.parametrize("kind", ["table", "global_table"])
def test_a_stream_meets_the_row_of_its_time(kind, how, layout):
    records = changes(random.Random(1), 120)
    app = App("app")
    join(how, app.stream("left"), getattr(app, kind)("right"), pair).to("out")
    expected = [
        (key, [value, table(records[:time], "right").get(key)])
        for topic, key, value, time in records
        if topic == "left" and value is not None
    ]
    expected = [each for each in expected if how == "left" or each[1][1] is not None]
    assert run(app, layout, records).pairs("out") == expected


def test_a_rekeyed_backlog_meets_the_rows_of_its_time():
    app = App("app")
    customers = app.table("customers")
    app.stream("orders").select_key(lambda key, c: c).join(customers, pair).to("out")
    driver = TestDriver(app, partitions=3)
    customer = [("customers", "ann", city, t) for city, t in (("oslo", 1), ("rome", 3), (None, 5))]
    driver.send_many(customer + [("orders", f"o{time}", "ann", time) for time in (2, 3, 4, 6)])
    assert [city for _, (_, city) in driver.pairs("out")] == ["oslo", "rome", "rome"]


def test_a_left_join_with_a_global_table_keeps_a_record_that_refers_to_nothing():
    app = App("app")
    cities = app.global_table("cities")
    app.stream("in").left_join(cities, pair, on=lambda key, city: city or None).to("out")
    driver = TestDriver(app, partitions=3)
    driver.send("cities", "oslo", "no")
    driver.send_many(("in", "k", city, 0) for city in ["oslo", "", "rome"])
    assert [value for _, value in driver.pairs("out")] == [
        ["oslo", "no"],
        ["", None],
        ["rome", None],
    ]


def test_json_keys_match_however_they_are_spelled():
    app = App("app")
    app.stream("left", key=JSON).join(app.table("right", key=JSON), pair).to("out")
    driver = TestDriver(app, partitions=5)
    for n in range(10):
        driver.send_bytes("right", b'{ "id": %d }' % n, b"1")
        driver.send_bytes("left", b'{"id":%d}' % n, b"2")
    assert len(driver.pairs("out")) == 10


@every_layout
@pytest.mark.parametrize("how", ["inner", "left", "outer"])
def test_two_tables(how, layout):
    records = changes(random.Random(2), 60)
    app = App("app")
    joined = join(how, app.table("left"), app.table("right"), pair)
    joined.to("out")
    joined.group_by(lambda key, row: ("all", row)).count("total")
    left, right = table(records, "left"), table(records, "right")
    keys = {"inner": left.keys() & right, "left": left, "outer": left | right}[how]
    driver = run(app, layout, records)
    assert rows(driver.pairs("out")) == {key: [left.get(key), right.get(key)] for key in keys}
    assert driver.store("total").get("all") == len(keys)


@pytest.mark.parametrize("how", ["inner", "left", "outer"])
def test_a_table_joined_with_a_view_of_itself_is_retracted_once(how):
    app = App("app")
    numbers = app.table("in")
    joined = join(how, numbers, numbers.filter(lambda key, n: n % 3), lambda a, b: a + (b or 0))
    joined.group_by(lambda key, n: ("all", n)).reduce(int.__add__, int.__sub__, "sum")
    driver = TestDriver(app)
    driver.send_many(("in", key, n, 0) for key, n in zip("abab", [1, 2, 3, 4], strict=True))
    assert driver.store("sum").get("all") == (8 if how == "inner" else 11)


@every_layout
@pytest.mark.parametrize("how", ["inner", "left"])
@pytest.mark.parametrize("seed", range(4))
def test_foreign_keys_that_change_faster_than_they_are_answered(seed, how, layout):
    rng = random.Random(seed)
    records = changes(rng, 200, lambda n: [rng.choice([*KEYS[:4], "absent", None]), n])
    app = App("app")
    join(how, app.table("left"), app.table("right"), pair, on=lambda key, row: row[0]).to("out")
    driver, sent = run(app, layout, records[:20]), []
    for at in range(40, 201, 20):
        driver.send_many(records[at - 20 : at])
        sent += driver.pairs("out")
        left, right = table(records[:at], "left"), table(records[:at], "right")
        joined = {key: [row, right.get(row[0])] for key, row in left.items()}
        assert rows(sent) == {k: both for k, both in joined.items() if how == "left" or both[1]}
        if layout[2]:
            break  # A backlog is written by murmur2, and so in another order than the rest.


@pytest.mark.parametrize(("eager", "tombstones"), [(False, 0), (True, 2)])
def test_an_eager_foreign_key_join_deletes_rows_that_had_no_result(eager, tombstones):
    app = App("app")
    app.table("left").join(app.table("right"), pair, on=lambda key, row: row, eager=eager).to("out")
    driver = TestDriver(app)
    for row in "x", "y", None:
        driver.send("left", "k", row)
    assert driver.pairs("out") == [("k", None)] * tombstones


def test_a_row_hears_no_more_of_its_old_foreign_key():
    app = App("app")
    app.table("left").join(app.table("right"), pair, on=lambda key, row: row).to("out")
    driver = TestDriver(app, partitions=3)
    driver.send_many([("right", "x", 1, 0), ("right", "y", 2, 0)])
    driver.send_many([("left", "k", "x", 1), ("left", "k", "y", 1)])
    driver.send("right", "x", 3)
    assert driver.pairs("out") == [("k", ["y", 2])]
    driver.send_many([("left", "k", None, 2), ("left", "k", "absent", 2)])
    driver.send("right", "y", 4)
    assert driver.pairs("out") == [("k", None)]


@every_layout
@pytest.mark.parametrize("how", ["inner", "left", "outer"])
@pytest.mark.parametrize("seed", range(3))
def test_two_streams_with_partners_that_are_late_within_their_grace(seed, how, layout):
    rng = random.Random(seed)
    records = [
        (rng.choice(["left", "right"]), rng.choice(KEYS[:4]), n, 100 + 2 * n - rng.randrange(30))
        for n in range(100)
    ]
    app = App("app")
    sides = app.stream("left"), app.stream("right")
    join(how, *sides, pair, within=(0.004, 0.009), grace=0.03).to("out")
    driver = run(app, layout, records)
    driver.restart()
    driver.advance(60)

    lefts, rights = ([r for r in records if r[0] == side] for side in ("left", "right"))
    met = [[a[2], b[2]] for a in lefts for b in rights if a[1] == b[1] and -4 <= b[3] - a[3] <= 9]
    matched = {n for both in met for n in both}
    met += [[a[2], None] for a in lefts if a[2] not in matched and how != "inner"]
    met += [[None, b[2]] for b in rights if b[2] not in matched and how == "outer"]
    assert sorted((value for _, value in driver.pairs("out")), key=str) == sorted(met, key=str)


def left_joined(**options):
    app = App("app")
    app.stream("left").left_join(app.stream("right"), pair, within=10, grace=5, **options).to("out")
    return TestDriver(app)


def test_a_record_is_unmatched_only_once_its_grace_is_over():
    driver = left_joined()
    driver.send("right", "other", 0, timestamp=15_000)
    driver.send("left", "met", 1, timestamp=0)
    driver.send("left", "alone", 2, timestamp=0)
    driver.send("right", "met", 3, timestamp=10_000)
    assert driver.pairs("out") == [("met", [1, 3])]
    driver.restart()
    driver.send("right", "other", 0, timestamp=15_001)
    assert driver.pairs("out") == [("alone", [2, None])]
    driver.advance(3600)
    assert driver.pairs("out") == []


def test_a_left_join_loses_no_record_that_is_late_or_has_no_key():
    driver = left_joined()
    driver.send("right", "other", 0, timestamp=100_000)
    driver.send("left", "late", 1, timestamp=0)
    driver.send("left", None, 2, timestamp=100_000)
    assert driver.pairs("out") == [("late", [1, None]), (None, [2, None])]
    assert driver.counts["late"] == 1


def test_an_eager_join_does_not_wait_for_a_partner():
    driver = left_joined(eager=True)
    driver.send("left", "k", 1)
    driver.send("right", "k", 2)
    assert driver.pairs("out") == [("k", [1, None]), ("k", [1, 2])]


def test_a_stream_joined_with_itself_gives_each_pair_once():
    app = App("app")
    stream = app.stream("in")
    stream.join(stream, pair, within=1, grace=0).to("out")
    driver = TestDriver(app)
    driver.send_many([("in", "k", 1, 0), ("in", "k", 2, 0)])
    assert sorted(value for _, value in driver.pairs("out")) == [[1, 1], [1, 2], [2, 1], [2, 2]]


@pytest.mark.parametrize("partitions", [1, 4])
def test_a_new_key_meets_a_topics_keys_in_that_topics_format(partitions):
    app = App("app")
    counts = app.stream("in").group_by(lambda _, place: tuple(place)).count()
    app.stream("questions", key=JSON).left_join(counts, lambda _, count: count).to("out")
    driver = TestDriver(app, partitions=partitions)
    driver.send("in", None, [1, 2])
    driver.send("questions", [1, 2], "how many?")
    assert driver.pairs("out") == [([1, 2], 1)]


@pytest.mark.parametrize("partitions", [1, 4])
def test_a_number_that_is_joined_with_keys_of_text_is_explained(partitions):
    app = App("app")
    left = app.stream("left").select_key(lambda _, number: number)
    left.join(app.stream("right"), pair, within=1, grace=0)
    with pytest.raises(ProcessingError, match="the key 7 is not text"):
        TestDriver(app, partitions=partitions).send("left", None, 7)


def test_each_table_in_a_chain_of_joins_comes_first_at_equal_times():
    app = App("app")
    joined = app.stream("in").join(app.table("one"), lambda _, row: row)
    joined.join(app.table("two"), lambda *rows: rows).to("out")
    driver = TestDriver(app)
    driver.send_many([("in", "k", 0, 5), ("one", "k", 1, 5), ("two", "k", 2, 5)])
    assert driver.pairs("out") == [("k", [1, 2])]


def test_a_stream_finds_a_window_in_whichever_partition_its_key_is():
    app = App("app")
    counts = app.stream("in").group_by_key().windowed_by(Tumbling(1, grace=0)).count()
    asks = app.stream("asks").select_key(lambda _, key: Windowed(key, 0, 1000))
    asks.left_join(counts, lambda _, count: count or 0).select_key(lambda w, _: w.key).to("out")
    driver = TestDriver(app, partitions=4)
    for key in "abcdef":
        driver.send("in", key, 0)
        driver.send("asks", None, key)
    assert driver.pairs("out") == [(key, 1) for key in "abcdef"]
