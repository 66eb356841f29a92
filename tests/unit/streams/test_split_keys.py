"""Topics whose producers put one key in several partitions."""

import pytest

from kafkalite.client import JSON, TEXT, ContextSerializer, Serializer, partition_for_key
from kafkalite.streams import (
    App,
    DeadLetter,
    TestDriver,
    Tumbling,
    Windowed,
    windowed_serializer,
)

IN_CONTEXT = ContextSerializer(lambda key, _: key.encode(), lambda data, _: data.decode())
HOME = partition_for_key(b"k", 4)
AWAY = (HOME + 1) % 4


def tally(key, value, context):
    context.state = (context.state or 0) + 1
    context.forward(context.state)


def is_rerouted(driver):
    return bool(driver._running[0].rerouted)


@pytest.mark.parametrize("key", [TEXT, JSON, IN_CONTEXT])
@pytest.mark.parametrize(
    "count",
    [
        lambda s: s.group_by_key().count(),
        lambda s: s.group_by_key().windowed_by(Tumbling(60, grace=0)).count(),
        lambda s: s.process(tally),
    ],
)
def test_a_key_has_one_state_wherever_its_records_are(count, key):
    app = App("app")
    count(app.stream("in", key=key)).to("out")
    driver = TestDriver(app, partitions=4)
    for name in "abcdef":
        driver.send("in", name, 0)
    assert not is_rerouted(driver)
    for partition in range(4):
        for name in "abcdef":
            driver.send("in", name, 0, partition=partition)
        driver.restart()
    assert [n for _, n in driver.pairs("out")] == [n for n in range(1, 6) for _ in range(6)]


def test_a_tables_row_is_replaced_from_another_partition():
    app = App("app")
    app.table("in", name="rows").group_by(lambda _, city: (city, 1)).count("sizes")
    driver = TestDriver(app, partitions=4)
    driver.send("in", "k", "Oslo")
    driver.send("in", "k", "Rome", partition=AWAY)
    assert dict(driver.store("sizes").items()) == {"Oslo": 0, "Rome": 1}
    driver.send("in", "k", None, partition=AWAY)
    assert list(driver.store("rows").items()) == []


def test_steps_get_a_moved_record_as_it_was_read():
    def note(key, value, context):
        record = context.record
        seen.append((type(value), context.timestamp, record.timestamp, list(record.headers)))
        seen.append((record.topic, record.partition, record.offset, record.value))

    app, seen = App("app"), []
    only_read = Serializer(lambda _: b"text", lambda _: object())
    app.stream("in", value=only_read, timestamp=lambda key, value: 7).process(note)
    driver = TestDriver(app, partitions=4)
    driver.send("in", "k", 0)
    driver.send("in", "k", 0, timestamp=9, headers=[("h", b"1")], partition=AWAY)
    assert seen[2:] == [(object, 7, 9, [("h", b"1")]), ("in", AWAY, 0, b"text")]


def test_a_moved_record_is_a_dead_letter_as_it_was_read():
    app = App("app", on_error=DeadLetter("dead"))
    app.stream("in").map_values(lambda n: 1 / n).group_by_key().count()
    driver = TestDriver(app, partitions=4)
    for value in b"{", b" 0":
        driver.send_bytes("in", b"k", value, partition=AWAY)
    assert [record.value for record in driver.read_bytes("dead")] == [b"{", b" 0"]


@pytest.mark.parametrize(
    ("serializer", "keys"),
    [
        (TEXT, ["", "a", "b"]),
        (JSON, [{"id": n, "of": [n]} for n in range(9)]),
        (windowed_serializer(TEXT, 1), [Windowed("k", n, n + 1000) for n in range(9)]),
    ],
)
def test_null_keys_and_well_placed_ones_move_nothing(serializer, keys):
    app = App("app")
    app.stream("in", key=serializer).group_by_key().count("counts")
    driver = TestDriver(app, partitions=4)
    for partition in range(4):
        driver.send("in", None, 0, partition=partition)
        driver.send_many(("in", key, 0, 0) for key in keys)
    assert [driver.store("counts").get(key) for key in keys] == [4] * len(keys)
    assert not is_rerouted(driver)


def test_a_topic_that_feeds_no_state_is_not_moved():
    app = App("app")
    app.stream("in").to("out")
    driver = TestDriver(app, partitions=4)
    driver.send("in", "k", 0, partition=AWAY)
    assert not is_rerouted(driver)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda app: app.stream("in").with_timestamp(lambda _, time: time),
        lambda app: app.stream("in").merge(app.stream("in").filter(lambda key, value: False)),
    ],
)
def test_a_key_has_one_window_though_its_time_is_set_or_its_topic_is_read_twice(prepare):
    app = App("app")
    prepare(app).group_by_key().windowed_by(Tumbling(60, grace=0)).count().to("out")
    driver = TestDriver(app, partitions=4)
    for partition in HOME, AWAY, HOME:
        driver.send("in", "k", 0, partition=partition)
    assert [count for _, count in driver.pairs("out")] == [1, 2, 3]


def test_a_topic_that_is_joined_with_itself_is_moved_in_its_order():
    app = App("app", on_error=DeadLetter("dead"))
    stream = app.stream("in", timestamp=lambda key, value: value)
    stream.left_join(app.table("in", value=TEXT), lambda *both: both).to("out")
    driver = TestDriver(app, partitions=4)
    for value, partition in (b"1", HOME), (b"2", AWAY), (b"no JSON", AWAY), (b"4", HOME):
        driver.send_bytes("in", b"k", value, partition=partition)
    results = [(record.value, record.timestamp) for record in driver.read("out")]
    assert results == [([1, None], 1), ([2, "1"], 2), ([4, "no JSON"], 4)]
    assert [record.value for record in driver.read_bytes("dead")] == [b"no JSON"]
