"""Steps that keep nothing, sources and sinks, and what the API refuses."""

from dataclasses import dataclass

import pytest

from kafkalite.client import (
    BYTES,
    TEXT,
    ContextSerializer,
    LookupNeeded,
    Serializer,
    partition_for_key,
    typed_json,
)
from kafkalite.streams import (
    App,
    ColumnSerializer,
    Hopping,
    ProcessingError,
    Session,
    StreamsError,
    TestDriver,
    Tumbling,
    Windowed,
    windowed_serializer,
)

RECORDS = [("a", 1), ("b", 2), (None, 3), ("c", None)]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (lambda s: s.filter(lambda k, v: v != 2), [("a", 1), (None, 3), ("c", None)]),
        (lambda s: s.filter_nulls(lambda k, v: k == "c"), [("a", 1), ("b", 2), ("c", None)]),
        (lambda s: s.map(lambda k, v: (v and "x" * v, k)), [
            ("x", "a"), ("xx", "b"), ("xxx", None), (None, "c")
        ]),
        (lambda s: s.map_values(str), [("a", "1"), ("b", "2"), (None, "3"), ("c", "None")]),
        (lambda s: s.select_key(lambda k, v: str(v)), [
            ("1", 1), ("2", 2), ("3", 3), ("None", None)
        ]),
        (lambda s: s.flat_map_values(lambda v: range(1, v or 0)), [("b", 1), (None, 1), (None, 2)]),
        (lambda s: s.flat_map(lambda k, v: [("x", k)] * (v == 2) * 2), [("x", "b"), ("x", "b")]),
        (lambda s: s.transform_values(lambda k, v, time, record: [time, record.offset]), [
            ("a", [10, 0]), ("b", [11, 1]), (None, [12, 2]), ("c", [13, 3])
        ]),
        (lambda s: s.repartition(), RECORDS),
    ],
)  # fmt: skip
def test_stateless_steps(step, expected):
    app = App("app")
    step(app.stream("in")).to("out")
    driver = TestDriver(app)
    driver.send_many(("in", key, value, 10 + n) for n, (key, value) in enumerate(RECORDS))
    assert driver.pairs("out") == expected


def test_a_record_takes_the_first_branch_that_fits_and_a_merge_keeps_the_order(streams_driver):
    app, seen = App("app"), []
    numbers = app.stream("in").peek(lambda key, n: seen.append(n))
    even, large, rest = numbers.branch(lambda k, n: n % 2 == 0, lambda k, n: n > 2)
    even.map_values("even {}".format).merge(large.map_values("large {}".format), rest).to("out")
    driver = streams_driver(app)
    driver.send_many(("in", "k", n, 0) for n in [1, 4, 3, 2])
    assert [value for _, value in driver.pairs("out")] == [1, "even 4", "large 3", "even 2"]
    assert seen == [1, 4, 3, 2]


def test_several_topics_are_read_in_the_order_of_time():
    app = App("app")
    app.stream(["a", "b"]).to("out")
    driver = TestDriver(app)
    driver.send_many([("a", "k", 1, 1), ("a", "k", 4, 4), ("b", "k", 2, 2), ("b", "k", 3, 3)])
    assert [value for _, value in driver.pairs("out")] == [1, 2, 3, 4]


def test_event_times_and_headers_pass_through_a_repartition_topic():
    app = App("app")
    events = app.stream("in", timestamp=lambda key, value: value["at"])
    events.with_timestamp(lambda key, value: value["at"] + 1).repartition(4).to("out")
    driver = TestDriver(app)
    driver.send("in", "k", {"at": 77}, timestamp=5, headers=[("trace", b"1")])
    [record] = driver.read("out")
    assert (record.timestamp, list(record.headers)) == (78, [("trace", b"1")])


def test_a_sink_places_keys_as_java_does():
    app = App("app")
    app.stream("in").select_key(lambda key, value: value).to("out", partitions=7)
    driver = TestDriver(app)
    driver.send_many(("in", None, str(n), 0) for n in range(30))
    records = driver.read_bytes("out")
    assert [r.partition for r in records] == [partition_for_key(r.key, 7) for r in records]
    assert len({record.partition for record in records}) == 7


@pytest.mark.parametrize("step", ["peek", "filter"])
def test_a_value_that_a_step_changed_in_place_is_written_as_changed(step):
    app = App("app")
    getattr(app.stream("in"), step)(lambda key, value: value.pop("password")).to("out")
    driver = TestDriver(app)
    driver.send("in", "k", {"user": "ann", "password": "secret"})
    assert driver.pairs("out") == [("k", {"user": "ann"})]


@dataclass
class Order:
    cents: int


def test_typed_values_need_a_serializer_only_to_be_stored():
    app = App("app")
    orders = app.stream("in", value=typed_json(Order)).map_values(lambda o: Order(o.cents * 2))
    orders.to("doubled")
    orders.serialized(value=typed_json(Order)).to_table("latest")
    driver = TestDriver(app)
    driver.send("in", "k", Order(2))
    assert driver.pairs("doubled") == [("k", {"cents": 4})]
    assert driver.store("latest").get("k") == Order(4)

    orders.to_table("untyped")
    with pytest.raises(ProcessingError, match=r"offset 0, in step untyped.*typed_json\(Order\)"):
        TestDriver(app).send("in", "k", Order(2))


def test_a_column_serializer_falls_back_on_single_items():
    lengths = []

    def decode_all(items):
        lengths.append(len(items))
        return list(map(int, items))

    app = App("app")
    numbers = ColumnSerializer(b"%d".__mod__, int, lambda ns: [b"%d" % n for n in ns], decode_all)
    app.stream("in", value=numbers).map_values(lambda n: n and n + 1).to("out", value=numbers)
    driver = TestDriver(app)
    for batch in [1, 2], [3, None, 4]:
        driver.send_many(("in", "k", n, 0) for n in batch)
    assert [n for _, n in driver.pairs("out")] == [2, 3, 4, None, 5]
    assert lengths == [2, 3]


def test_nan_is_not_written_as_null():
    app = App("app")
    app.stream("in").map_values(lambda n: {"mean": float("nan")}).to("out")
    with pytest.raises(ProcessingError, match="could not encode topic in"):
        TestDriver(app).send("in", "k", 1)


def test_a_serializer_may_wait_for_a_lookup_and_add_headers():
    known = set()

    def convert(item, context):
        if (context.topic, item) not in known:
            raise LookupNeeded(lambda: known.add((context.topic, item)))
        context.headers.append(("schema", item))
        return item

    serializer = ContextSerializer(convert, convert)
    app = App("app")
    app.stream("in", value=serializer).to("out")
    driver = TestDriver(app)
    driver.send_bytes("in", b"k", b"1")
    driver.send_many([("in", "k", b"2", 0), ("in", "k", b"3", 0)])
    records = driver.read_bytes("out")
    assert [(r.value, r.headers[-1][1]) for r in records] == [(n, n) for n in (b"1", b"2", b"3")]


def test_windowed_keys_are_written_as_java_writes_them():
    start, end = (1000).to_bytes(8), (3000).to_bytes(8)
    for size, data in (2, b"k" + start), (None, b"k" + end + start):
        assert windowed_serializer(TEXT, size).encode(Windowed("k", 1000, 3000)) == data
        assert windowed_serializer(TEXT, size).decode(data) == Windowed("k", 1000, 3000)


def test_one_applications_output_can_be_anothers_input():
    first, second = App("first"), App("second")
    first.stream("in").map_values(lambda n: n + 1).to("middle")
    second.stream("middle", value=BYTES).to("out")
    driver = TestDriver([second, first])
    driver.send("in", "k", 1)
    assert driver.pairs("out") == [("k", b"2")]


def test_a_loop_ends_when_its_records_do():
    app = App("app")
    app.stream("in").filter(lambda key, n: n).map_values(lambda n: n - 1).to("in")
    driver = TestDriver(app)
    driver.send("in", "k", 2)
    assert driver.pairs("in") == [("k", 2), ("k", 1), ("k", 0)]


async def fetch(value):
    return value


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda app, s: App("my app"), "an application's id must be"),
        (lambda app, s: App("a", on_error="ignore"), "on_error must be"),
        (lambda app, s: app.stream("in", value=int), "value must be a Serializer"),
        (lambda app, s: s.to("a/b"), "a topic's name must be"),
        (lambda app, s: s.to("out", partitions=0), "partitions must be"),
        (lambda app, s: s.map_values(fetch), "only map_values_async"),
        (lambda app, s: s.filter("cents > 3"), "expected a function"),
        (lambda app, s: s.join(s, max), "needs `within` and `grace`"),
        (lambda app, s: s.join(app.table("t"), max, within=1), "takes no within"),
        (lambda app, s: s.join(App("other").table("t"), max), "belongs to the application other"),
        (lambda app, s: app.table("t").join(s, max), "expected a Table"),
        (lambda app, s: (s.to_table("x"), s.to_table("x")), "two steps are named x"),
        (lambda app, s: Tumbling("1m", grace=0), "size must be a number of seconds"),
        (lambda app, s: Tumbling(1, grace=-1), "grace must be"),
        (lambda app, s: Hopping(1, 2, grace=0), "advance must not be above size"),
        (lambda app, s: Hopping(1000, 0.001, grace=0), "more than 100000 windows"),
        (lambda app, s: s.group_by_key().windowed_by(60), "expected a Tumbling"),
        (
            lambda app, s: s.group_by_key().windowed_by(Session(1, grace=0)).aggregate(int, max),
            "sessions need `merge`",
        ),
        (lambda app, s: TestDriver(App("empty")), "reads no topic"),
        (lambda app, s: TestDriver(app).send("typo", "k", 1), "there are: in"),
        (lambda app, s: TestDriver(app).send("in", "k", 1, partition=1), "has 1 partitions"),
        (lambda app, s: TestDriver(app).store("typo"), "no store named typo"),
    ],
)
def test_mistakes_are_named(mistake, message):
    app = App("app")
    with pytest.raises((TypeError, ValueError, KeyError, StreamsError), match=message):
        mistake(app, app.stream("in"))


def test_a_serializer_that_gives_text_is_refused():
    app = App("app")
    app.stream("in").to("out", value=Serializer(str, int))
    with pytest.raises(ProcessingError, match="must give bytes, not str"):
        TestDriver(app).send("in", "k", 1)
