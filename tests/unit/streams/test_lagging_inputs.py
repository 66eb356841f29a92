"""Joins and windows whose inputs lag, or whose tasks fall behind or die."""

import random

import pytest

from kafkalite.client import TopicPartition, partition_for_key
from kafkalite.streams import App, Hopping, Tumbling
from tests.support.stream_tasks import Bench


def joining(prepare=lambda stream: stream):
    app = App("app")
    prepare(app.stream("stream")).join(app.table("table"), lambda value, row: row).to("out")
    return Bench(app, {"stream": 1, "table": 1})


def fill(bench):
    for time in range(40):
        bench.write("table", 0, b"k", b"%d" % time, time)
        bench.write("stream", 0, b"k", b"0", time)


@pytest.mark.parametrize("seed", range(10))
def test_a_join_has_one_result_for_any_order_of_fetches(seed):
    bench, rng = joining(), random.Random(seed)
    fill(bench)
    [task] = bench.tasks
    for _ in range(100):
        bench.fetch(task, rng.choice(task.inputs), rng.randrange(6))
        bench.work(task)
    assert bench.results() == list(range(40))


@pytest.mark.parametrize("slow", ["stream", "table"])
@pytest.mark.parametrize("repartitioned", ["stream", "table"])
def test_a_join_waits_for_a_side_that_is_still_upstream(repartitioned, slow):
    app = App("app")
    sides = {topic: app.stream(topic) for topic in ("stream", "table")}
    sides[repartitioned] = sides[repartitioned].repartition()
    sides["stream"].join(sides["table"].to_table(), lambda value, row: row).to("out")
    bench = Bench(app, {"stream": 1, "table": 1})
    fill(bench)
    bench.run(15, lambda partition: 1 if partition.topic == slow else 1000)
    assert bench.results() == list(range(40))


@pytest.mark.parametrize("ttl", [None, 0.005])
@pytest.mark.parametrize("repartitioned", ["stream", "table"])
def test_a_record_meets_the_row_of_its_time_though_several_tasks_repartition(repartitioned, ttl):
    app = App("app")
    sides = {topic: app.stream(topic) for topic in ("stream", "table")}
    sides[repartitioned] = sides[repartitioned].repartition(1)
    rows = sides["table"].to_table(ttl=ttl).map_values(int)
    sides["stream"].join(rows, lambda time, row: time - row).to("out")
    bench = Bench(app, {"stream": 1, "table": 1} | {repartitioned: 2})
    for time in range(40):
        place = {"stream": 0, "table": 0, repartitioned: time % 2}
        key = b"%d" % (time % 2)
        bench.write("table", place["table"], key, b"%d" % time, time)
        bench.write("stream", place["stream"], key, b"%d" % time, time)
    for number in range(2):
        place = {"stream": 0, "table": 0, repartitioned: number}
        bench.write("table", place["table"], b"%d" % number, None, 40)
    for _ in range(4):
        bench.run(3, lambda partition: 1 if partition == (repartitioned, 1) else 1000)
        bench.restart()
    bench.run(5)
    assert bench.results() == [0] * 40
    assert {key for store in bench.stores.values() for key in store.values} == {b"m"}


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("make_table", "rows", "expected"),
    [
        (lambda s: s.to_table(), [b"1", None, b"3"], [0, 1, 0, 3]),
        (lambda s: s.to_table(ttl=60), [b"1", None, b"3"], [0, 1, 0, 3]),
        (lambda s: s.group_by_key().count(), [b"1"] * 3, [0, 1, 2, 3]),
        (lambda s: s.group_by(lambda k, v: k).reduce(max), [b"1", b"5", b"7"], [0, 1, 5, 7]),
    ],
)
def test_a_slow_tasks_record_meets_nothing_that_came_later(make_table, rows, expected, restarts):
    app = App("app")
    table = make_table(app.stream("table"))
    app.stream("stream").repartition(1).left_join(table, lambda _, row: row or 0).to("out")
    bench = Bench(app, {"stream": 2, "table": 1})
    for number, row in enumerate(rows):
        bench.write("table", 0, b"k", row, 10 + 10 * number)
    bench.write("stream", 0, b"other", b"0", 99)
    for time in 5, 15, 25, 35:
        bench.write("stream", 1, b"k", b"0", time)
    bench.run(3, lambda partition: 0 if partition == ("stream", 1) else 1000)
    if restarts:
        bench.restart()
    bench.run(5)
    assert bench.results() == [0, *expected]
    assert not [key for store in bench.stores.values() for key in store.values if key[:1] in b"tw"]


def test_a_row_that_comes_out_of_order_fills_the_time_before_the_first():
    app = App("app")
    app.stream("stream").repartition(1).join(app.table("table"), lambda _, row: row).to("out")
    bench = Bench(app, {"stream": 2, "table": 1})
    for time in 20, 10, 30:
        bench.write("table", 0, b"k", b"%d" % time, time)
    bench.write("stream", 0, b"other", b"0", 99)
    bench.write("stream", 1, b"k", b"0", 15)
    bench.run(3, lambda partition: 0 if partition == ("stream", 1) else 1000)
    bench.run(5)
    assert bench.results() == [10]


def test_a_join_waits_for_the_tables_open_transaction():
    bench = joining()
    [task], stream, table = bench.tasks, TopicPartition("stream", 0), TopicPartition("table", 0)
    bench.write("stream", 0, b"k", b"0", 5)
    bench.fetch(task, stream, 1)
    bench.fetch(task, table, 1, unstable=1)
    bench.work(task)
    assert (bench.results(), task.offsets()[stream]) == ([], 0)
    bench.write("table", 0, b"k", b"7", 4)
    bench.fetch(task, table, 1, unstable=1)
    bench.work(task)
    assert (bench.results(), task.offsets()[stream]) == ([7], 1)


def counting(partitions):
    app = App("app")
    stream = app.stream("in")
    grouped = stream.group_by_key() if partitions == 1 else stream.group_by(lambda k, v: "all")
    grouped.windowed_by(Tumbling(5, grace=0), emit="final").count().to("out")
    return Bench(app, {"in": partitions})


def reading(pace):
    return lambda partition: pace if partition == TopicPartition("in", 0) else 1000


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_window_stays_open_for_as_long_as_there_is_lag(partitions):
    bench = counting(partitions)
    for time in range(3):
        bench.write("in", 0, b"k", b"0", time)
    bench.run(0.25, reading(1))
    bench.run(60, reading(0))
    assert bench.results() == []
    bench.run(60)
    assert bench.results() == [3]


def test_a_fast_task_does_not_make_a_slow_ones_records_late():
    bench = counting(2)
    for second in range(50):
        for partition in range(2):
            bench.write("in", partition, b"k", b"0", second * 1000)
    bench.run(10, reading(1))
    assert 5 <= len(bench.results()) < 10
    bench.run(30)
    assert (bench.results(), bench.late()) == ([10] * 10, 0)


def test_an_idle_task_does_not_hold_the_windows_open():
    bench = counting(2)
    for second in range(20):
        bench.write("in", 1, b"k", b"0", second * 1000)
        bench.run(1)
    assert bench.results() == [5] * 3


@pytest.mark.parametrize("other_is_busy", [False, True])
def test_a_task_that_dies_while_idle_holds_the_windows_open_for_its_backlog(other_is_busy):
    bench = counting(2)
    bench.write("in", 1, b"k", b"0", 0)
    bench.run(3)
    for second in range(1, 30):
        bench.write("in", 0, b"k", b"0", second * 1000)
        if other_is_busy:
            bench.write("in", 1, b"k", b"0", second * 1000)
        bench.run(1, reading(None))
    bench.run(30)
    assert (sum(bench.results()), bench.late()) == (59 if other_is_busy else 30, 0)


def test_a_report_that_is_not_yet_committed_does_not_break_the_quiet():
    bench = counting(2)
    bench.write("in", 0, b"k", b"0", 0)
    for _ in range(20):
        bench.run(1)
        for task in bench.tasks[2:]:
            bench.fetch(task, task.inputs[0], 0, unstable=1)
            bench.work(task)
    assert bench.results() == [1]


def test_records_that_are_each_in_many_windows_are_taken_a_few_at_a_time():
    app = App("app")
    app.stream("in").group_by_key().windowed_by(Hopping(50, 0.001, grace=0)).count()
    bench = Bench(app, {"in": 1})
    [task] = bench.tasks
    for _ in range(10):
        bench.write("in", 0, b"k", b"0", 0)
    bench.fetch(task, task.inputs[0], 10)
    assert task.process(0) == 2


def test_a_quiet_partition_behind_a_busy_writer_closes_its_windows():
    app = App("app")
    grouped = app.stream("in").repartition(2).group_by_key()
    grouped.windowed_by(Tumbling(5, grace=0), emit="final").count().to("out")
    bench = Bench(app, {"in": 1})
    quiet, busy = ({partition_for_key(b"%d" % n, 2): b"%d" % n for n in range(9)}).values()
    bench.write("in", 0, quiet, b"0", 0)
    for time in range(0, 15_000, 250):
        bench.write("in", 0, busy, b"0", time)
        bench.run(0.25)
    assert sorted(bench.results()) == [1, 20, 20]


@pytest.mark.parametrize(("each", "turns"), [(1, [1, 2, 4, 3]), (20_000, [1, 2, 2, 2, 2, 1])])
def test_a_turn_takes_fewer_records_when_each_gives_many_rows(each, turns):
    app = App("app")
    app.stream("in").flat_map_values(range).filter(lambda _, n: n == 0).to("out")
    bench = Bench(app, {"in": 1})
    [task] = bench.tasks
    for time in range(10):
        bench.write("in", 0, b"k", b"%d" % each, time)
    bench.fetch(task, *task.inputs, 10)
    assert list(iter(lambda: task.process(0), 0)) == turns
    bench.work(task)
    assert bench.results() == [0] * 10


def test_a_slow_task_that_sends_nothing_for_long_does_not_get_its_records_made_late():
    bench = counting(2)
    for second in range(50):
        for partition in range(2):
            bench.write("in", partition, b"k", b"0", second * 1000)
    bench.run(30, reading(0))
    bench.run(30)
    assert (bench.results(), bench.late()) == ([10] * 10, 0)


def test_a_window_waits_for_all_that_an_earlier_step_has_to_send_when_time_leaps():
    app = App("app")
    alone = (
        app.stream("in")
        .repartition(1)
        .left_join(app.stream("none"), lambda *_: 0, within=0, grace=0)
    )
    counts = alone.group_by_key().windowed_by(Tumbling(1, grace=0.01), emit="final").count()
    counts.to("out")
    bench = Bench(app, {"in": 2, "none": 1})
    for time in range(1500):
        bench.write("in", 0, b"k", b"0", time)
    bench.write("none", 0, b"k", b"0", 5000)
    bench.write("in", 1, b"k", b"0", 5000)
    bench.run(2, lambda partition: 0 if partition == ("in", 1) else 1000)
    bench.run(5)
    assert (bench.results(), bench.late()) == ([1000, 500], 0)


def test_on_quiet_input_a_step_waits_for_an_earlier_one_that_has_just_been_sent_something():
    def alone(stream, other, grace):
        return stream.outer_join(app.stream(other), lambda *_: 0, within=0, grace=grace)

    app = App("app")
    first = alone(app.stream("a"), "none", 1).filter(lambda key, _: key == "held")
    second = alone(first, "b", 2).filter(lambda key, _: key != "held")
    windows = second.merge(app.stream("c")).group_by_key()
    windows.windowed_by(Tumbling(1, grace=5), emit="final").count().to("out")
    bench = Bench(app, dict.fromkeys(["a", "b", "c", "none"], 1))
    for topic, key in ("a", b"held"), ("b", b"k"), ("c", b"k"):
        bench.write(topic, 0, key, b"0", 0)
    bench.run(60)
    assert (bench.results(), bench.late()) == ([2], 0)
