"""Tasks that are fed by hand, so that an input can lag and a task can fall behind or die."""

import random
from collections import defaultdict

import pytest

from kafkalite.client import Batch, Record, TopicPartition, partition_for_key
from kafkalite.streams import App, Hopping, Tumbling
from kafkalite.streams._state.bytes import MemoryStore
from kafkalite.streams._task import Task


class Bench:
    def __init__(self, app, partitions):
        self.topology, self.now = app.topology(partitions), 0
        self.logs, self.positions = defaultdict(list), defaultdict(int)
        self.stores = defaultdict(MemoryStore)
        self.tasks = []
        self.restart()

    def restart(self):
        for task in self.tasks:
            self.positions |= task.offsets()
        self.tasks = [
            Task(self.topology, part, n, stores, now=self.now)
            for part in self.topology.subtopologies
            for n in range(part.tasks)
            for stores in [{spec.name: self.stores[spec.name, n] for spec in part.stores}]
        ]

    def write(self, topic, partition, key, value, time, headers=()):
        log = self.logs[TopicPartition(topic, partition)]
        log.append(Record(topic, partition, len(log), time, key, value, headers, "CreateTime"))

    def fetch(self, task, partition, most, unstable=0):
        log, start = self.logs[partition], self.positions[partition]
        stop = self.positions[partition] = min(len(log), start + most)
        batch = Batch(partition, log[start:stop], stop, len(log), len(log) + unstable, "committed")
        task.add(batch, self.now)

    def work(self, task):
        while task.process(self.now):
            pass
        task.flush(self.now)
        for out in task.take_output():
            count = self.topology.repartition_topics.get(out.topic, 1)
            for at, key in enumerate(out.keys):
                place = partition_for_key(key, count) if out.partition is None else out.partition
                headers = out.headers[at] if out.headers else ()
                self.write(out.topic, place, key, out.values[at], out.timestamps[at], headers)

    def run(self, seconds, pace=lambda partition: 1000):
        """`pace` gives the records for each fetch, or None if the partition's task is dead."""
        for _ in range(round(seconds * 4)):
            self.now += 250
            for task in self.tasks:
                if None not in map(pace, task.inputs):
                    for partition in task.inputs:
                        self.fetch(task, partition, pace(partition))
                    self.work(task)

    def results(self):
        return [int(record.value) for record in self.logs[TopicPartition("out", 0)]]

    def late(self):
        return sum(task.counts["late"] for task in self.tasks)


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
    assert [list(store.values) for store in bench.stores.values()] == [[b"m"]]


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
