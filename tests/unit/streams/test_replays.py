"""A replay, in which tasks race each other, gives what the same records gave one at a time."""

import json
import random

import pytest

from kafkalite.client import TopicPartition, partition_for_key
from kafkalite.streams import App, Session, StreamsError, TestDriver, Tumbling, Windowed
from tests.support.stream_tasks import Bench

START = 1_000_000
WINDOW = Tumbling(0.02, grace=0)


def both(*values):
    return values


def colour(key, value):
    return f"k{value % 3}"


def earlier(key, value):
    """Each record's value is its timestamp."""
    return value - START


def counted(stream):
    return stream.group_by_key().windowed_by(WINDOW, emit="final").count()


def in_window(key, value):
    return Windowed(key, start := value - value % 20, start + 20)


def forward_earlier(key, value, context):
    context.forward(value, earlier(key, value))


def with_a_session(a, b):
    sessions = b.group_by(colour).windowed_by(Session(0.004, grace=0)).count().to_stream()
    latest = sessions.filter(lambda _, n: n).select_key(lambda window, _: window.key).to_table()
    return a.left_join(latest, both)


def with_its_own_count(a, b):
    coloured = a.select_key(colour)
    counts = coloured.group_by_key().count()
    return coloured.join(counts, both)


def regrouped_windows(a, b):
    finals = counted(a).to_stream().select_key(lambda window, _: window.key).merge(b)
    return finals.group_by_key().windowed_by(Tumbling(0.02, grace=0.1), emit="final").count()


APPS = {
    "a time set behind a repartition": lambda a, b: counted(
        a.select_key(colour).repartition().with_timestamp(earlier)
    ),
    "a time set between two repartitions": lambda a, b: counted(
        a.repartition().with_timestamp(earlier).select_key(colour)
    ),
    "a time set by a custom step": lambda a, b: counted(
        a.select_key(colour).process(forward_earlier)
    ),
    "a time set before a join of unlike topics": lambda a, b: a.with_timestamp(earlier).left_join(
        b.with_timestamp(earlier), both, within=0.01, grace=0
    ),
    "a task that feeds itself": lambda a, b: a.select_key(colour).left_join(
        a, both, within=0.01, grace=0
    ),
    "windows of unmatched records": lambda a, b: (
        a.left_join(b, both, within=0.005, grace=0)
        .group_by_key()
        .windowed_by(Tumbling(0.02, grace=0.02), emit="final")
        .count()
    ),
    "windows of final results": lambda a, b: regrouped_windows(a.select_key(colour), b),
    "windows of final results, with a time set": lambda a, b: regrouped_windows(
        a.select_key(colour).repartition().with_timestamp(earlier), b.with_timestamp(earlier)
    ),
    "a regrouped aggregate": lambda a, b: a.left_join(b.group_by(colour).count(), both),
    "both sides regrouped": lambda a, b: a.select_key(colour).left_join(
        b.group_by(colour).aggregate(list, lambda _, time, last: [*last[-1:], time]), both
    ),
    "a regrouped table": lambda a, b: a.left_join(
        b.to_table().group_by(lambda k, v: (colour(k, v), v)).count(), both
    ),
    "an aggregate of an aggregate": lambda a, b: a.left_join(
        b.group_by(colour).count().group_by(lambda _, n: (f"k{n % 2}", n)).count(), both
    ),
    "a copy of an aggregate": lambda a, b: a.left_join(
        b.group_by_key().count().materialize("copy"), both
    ),
    "a rekeyed table": lambda a, b: a.left_join(b.select_key(colour).to_table(), both),
    "its own regrouped count": lambda a, b: a.left_join(a.group_by(colour).count(), both),
    "a row, and then the row that it refers to": lambda a, b: (
        a.join(b.to_table(), lambda _, row: row)
        .select_key(colour)
        .left_join(b.select_key(colour).to_table(), both)
    ),
    "its own count": with_its_own_count,
    "windows": lambda a, b: a.select_key(in_window).left_join(
        b.group_by_key().windowed_by(WINDOW).count(), both
    ),
    "regrouped windows": lambda a, b: a.select_key(in_window).left_join(
        b.group_by(colour).windowed_by(WINDOW).count(), both
    ),
    "sessions": with_a_session,
}


def build(name):
    app = App("app", idle=2)
    APPS[name](app.stream("a"), app.stream("b")).to("out")
    return app


def records(rng):
    return [(rng.choice("ab"), f"k{rng.randrange(7)}", time) for time in range(START, START + 120)]


def live(name, given):
    driver = TestDriver(build(name))
    for topic, key, time in given:
        driver.send(topic, key, time, timestamp=time)
    for _ in range(2):  # for each step that waits for the input to go quiet
        driver.advance(60)
    assert driver.counts["late"] == 0
    return sorted((record.key, record.value) for record in driver.read_bytes("out"))


def replayed(name, given, rng, is_split=False):
    counts = {"a": 3, "b": 2}
    bench = Bench(build(name), counts, rerouted=counts if is_split else ())
    for topic, key, time in given:
        place = partition_for_key(key.encode(), counts[topic])
        place = rng.randrange(counts[topic]) if is_split else place
        bench.write(topic, place, key.encode(), json.dumps(time).encode(), time)
    slow = TopicPartition(rng.choice("ab"), rng.randrange(2))
    for _ in range(2):
        bench.run(2, lambda partition: rng.randrange(2 if partition == slow else 30))
        bench.restart()
    bench.run(16)
    assert not [key for store in bench.stores.values() for key in store.values if key[:1] == b"q"]
    return sorted((record.key, record.value) for record in bench.logs[TopicPartition("out", 0)])


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("name", APPS)
def test_a_replay_gives_what_live_input_gave(name, seed):
    given = records(rng := random.Random(seed))
    expected = live(name, given)
    assert len(expected) > 10
    assert replayed(name, given, rng, is_split=seed == 2) == expected


@pytest.mark.parametrize("name", ["a time set behind a repartition", "a regrouped aggregate"])
def test_results_keep_coming_though_the_writers_clocks_are_far_apart(name):
    bench = Bench(build(name), {"a": 2, "b": 2})
    keys = {partition_for_key(b"k%d" % n, 2): b"k%d" % n for n in range(9)}
    sent = []
    for time in range(START, START + 40):
        for topic, partition, shift in ("a", 0, 0), ("a", 1, 0), ("b", 0, 0), ("b", 1, -9999):
            bench.write(topic, partition, keys[partition], b"%d" % (time * 5), time + shift)
        bench.run(0.25)
        sent.append(len(bench.logs[TopicPartition("out", 0)]))
    assert 0 < sent[19] < sent[29] < sent[39]


def test_a_window_gets_each_update_of_an_aggregate_however_long_a_commit_is():
    app = App("app")
    counted(app.stream("a").group_by_key().count().to_stream()).to("out")
    driver = TestDriver(app, caching=True)
    driver.send_many(("a", f"k{time % 2}", 0, time) for time in range(41))
    assert [count for _, count in driver.pairs("out")] == [10] * 4


@pytest.mark.parametrize("prepare", [lambda s: s, lambda s: s.repartition()])
@pytest.mark.parametrize("slow", ["orders", "products", "makers"])
def test_a_stream_waits_for_the_answers_of_a_foreign_key_join(slow, prepare):
    app = App("app")
    products = app.table("products").join(app.table("makers"), both, on=lambda _, n: str(n))
    prepare(app.stream("orders")).left_join(products, lambda _, row: row and row[1]).to("out")
    bench = Bench(app, dict.fromkeys(["orders", "products", "makers"], 2))
    for time, topic in enumerate(["makers", "products", "orders"]):
        for key in (b"%d" % n for n in range(10)):
            bench.write(topic, partition_for_key(key, 2), key, key, START + time)
    bench.run(15, lambda partition: 1 if partition == (slow, 1) else 1000)
    assert sorted(bench.results()) == list(range(10))


def test_a_stream_that_waits_for_a_foreign_key_join_meets_no_newer_row_of_another_table():
    app = App("app")
    products = app.table("products").join(app.table("makers"), both, on=lambda _, n: str(n))
    priced = app.stream("orders").join(app.table("prices"), lambda _, price: price)
    priced.left_join(products, lambda price, _: price).to("out")
    bench = Bench(app, dict.fromkeys(["orders", "prices", "products", "makers"], 1))
    for time in range(5):
        for topic in "prices", "orders":
            bench.write(topic, 0, b"k", b"%d" % time, START + time)
    bench.run(10)
    assert bench.results() == list(range(5))


@pytest.mark.parametrize("make_table", [lambda s: s.to_table(), lambda s: s.group_by_key().count()])
def test_nor_does_a_stream_that_waits_for_one_in_a_sorted_topic(make_table):
    app = App("app")
    products = app.table("products").join(app.table("makers"), both, on=lambda _, n: str(n))
    prices = make_table(app.stream("prices").repartition(2))
    priced = app.stream("orders").repartition(2).join(prices, lambda _, price: price)
    priced.left_join(products, lambda price, _: price).to("out")
    bench = Bench(app, dict.fromkeys(["orders", "prices", "products", "makers"], 2))
    bench.now = START + 1000
    for time in range(1, 6):
        for topic in "prices", "orders":
            bench.write(topic, time % 2, b"k", b"%d" % time, START + time)
    bench.run(5, lambda partition: None if partition.topic == "makers" else 1000)
    bench.run(10)
    assert bench.results() == [1, 2, 3, 4, 5]


def test_sorting_keeps_each_writers_order_and_headers():
    app = App("app")
    regrouped = app.stream("b").select_key(lambda key, value: "k").repartition()
    regrouped.to("out")
    app.stream("a").join(regrouped.group_by_key().count(), both)
    bench = Bench(app, {"a": 2, "b": 2})
    for partition, time in (0, 50), (0, 10), (1, 30), (1, 60):
        bench.write("b", partition, None, b"%d" % time, time, [("h", b"1")])
    bench.run(5)
    assert bench.results() == [30, 50, 10, 60]
    assert {tuple(r.headers) for r in bench.logs[TopicPartition("out", 0)]} == {(("h", b"1"),)}


@pytest.mark.parametrize(
    "use",
    [
        lambda app: counted(app.stream("own")),
        lambda app: app.stream("b").join(app.table("own"), both),
    ],
)
def test_a_topic_that_the_application_writes_cannot_feed_what_depends_on_time(use):
    app = App("app")
    app.stream("a").to("own")
    app.stream("own").group_by_key().count()
    app.stream("a").join(app.global_table("own"), both)
    TestDriver(app)
    use(app)
    with pytest.raises(StreamsError, match="order of time in own, which this application also"):
        TestDriver(app)


def test_a_custom_step_may_send_records_back_to_itself():
    def wait(key, tries, context):
        context.state = tries
        context.set_timer(context.now + 1000, "wall")

    app = App("app")
    again = app.stream("retries").process(wait, on_timer=lambda _, c: c.forward(c.state - 1))
    again.filter(lambda _, tries: tries).to("retries")
    driver = TestDriver(app, partitions=2)
    driver.send("retries", "k", 3)
    for _ in range(4):
        driver.advance(1)
    assert [tries for _, tries in driver.pairs("retries")] == [3, 2, 1]
