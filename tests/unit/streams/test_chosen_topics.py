"""A sink that chooses each record's topic."""

import pytest

from kafkalite.client import TEXT, ContextSerializer
from kafkalite.streams import App, DeadLetter, Fallback, ProcessingError, TestDriver


def routing(choose=lambda key, value: value, on_error="fail", **options):
    app = App("app", on_error=on_error)
    app.stream("in").to(choose, **options)
    app.global_table("rates")
    return app


def test_each_topic_gets_its_records_in_order_with_their_timestamps():
    driver = TestDriver(routing(lambda key, n: f"out-{n % 3}"))
    driver.send_many(("in", "k", n, n) for n in range(30))
    for rest in range(3):
        found = [(record.value, record.timestamp) for record in driver.read(f"out-{rest}")]
        assert found == [(n, n) for n in range(rest, 30, 3)]


def test_a_new_topic_has_the_sinks_partitions_and_a_serializer_is_told_the_topic():
    value = ContextSerializer(lambda _, context: context.topic.encode(), lambda data, _: data)
    driver = TestDriver(routing(value=value, partitions=3))
    driver.send_many(("in", str(n), "ab"[n % 2], 0) for n in range(40))
    for topic in "ab":
        found = {(record.partition, record.value) for record in driver.read(topic)}
        assert found == {(partition, topic.encode()) for partition in range(3)}


@pytest.mark.parametrize(
    ("topic", "cause"),
    [
        ("in", "the application reads in"),
        ("rates", "the application reads rates"),
        ("app-counts-changelog", "internal topic"),
        ("app-in-source-moved-repartition", "internal topic"),
        ("app-streams-info", "internal topic"),
        ("__consumer_offsets", "internal topic"),
        *((name, "a topic's name must be") for name in ("", "a b", None, 7, ["a"])),
    ],
)
def test_a_topic_that_may_not_be_chosen_makes_a_bad_record(topic, cause):
    with pytest.raises(ProcessingError, match=f"topic in, partition 0, offset 0.*{cause}"):
        TestDriver(routing()).send("in", "k", topic)
    driver = TestDriver(routing(on_error=DeadLetter("dead")))
    driver.send_many(("in", key, value, 0) for key, value in [("a", "x"), ("b", topic), ("c", "x")])
    assert driver.pairs("x") == [("a", "x"), ("c", "x")]
    assert [record.key for record in driver.read_bytes("dead")] == [b"b"]


def test_a_fallback_is_checked_too():
    def choose(key, value):
        raise Fallback("app-streams-info", KeyError())

    driver = TestDriver(routing(choose, on_error="skip"))
    driver.send("in", "k", 1)
    assert driver.read_bytes("app-streams-info") == []


@pytest.mark.parametrize("first", ["out", lambda key, n: "out"])
def test_paths_that_meet_in_a_chosen_topic_keep_their_order(first):
    app = App("app")
    numbers = app.stream("in")
    numbers.to(first)
    numbers.map_values(lambda n: -n).to(lambda key, n: "out")
    driver = TestDriver(app)
    driver.send_many(("in", "k", n, 0) for n in (1, 2, 3))
    assert [n for _, n in driver.pairs("out")] == [1, -1, 2, -2, 3, -3]


def test_the_driver_does_not_guess_between_serializers():
    app = routing()
    app.stream("other").to(max, value=TEXT)
    with pytest.raises(ValueError, match="use read_bytes"):
        TestDriver(app).read("out")
