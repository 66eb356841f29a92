"""Sources on a real broker: what is committed, and when, through crashes and takeovers."""

import json
import threading
import uuid

import pytest

from kafkalite.client.blocking import Admin, Producer
from kafkalite.connect import (
    ConnectError,
    Header,
    Schema,
    Settings,
    Source,
    SourceBatch,
    SourceRecord,
    run_connector,
)

PARTITION = {"b": 1, "a": 2}
PLAIN = {"value.converter.schemas.enable": "false"}
ONCE = {"exactly.once.source.support": "enabled"}
either_way = pytest.mark.parametrize("worker", [{}, ONCE], ids=["at least once", "exactly once"])


class Bench:
    """A connector's name, which is also its topic's, on the session's broker."""

    def __init__(self, cluster):
        self.cluster, self.name = cluster, uuid.uuid4().hex
        self.told = []

    def run(self, read, worker=None, **config):
        """`read(context, start)` is the source's generator."""
        told = self.told

        class Scripted(Source[Settings]):
            def read(self):
                return read(self.context, (self.context.offset(PARTITION) or {"next": 0})["next"])

            def committed(self, partition, offset):
                told.append(offset["next"])

        config = {key.replace("_", "."): value for key, value in config.items()}
        return run_connector(
            self.cluster.bootstrap_servers,
            {"name": self.name} | PLAIN | config,
            worker={"offset.storage.topic": f"{self.name}-offsets"} | (worker or {}),
            connector=Scripted,
        )

    def batch(self, start, stop, **more):
        records = [SourceRecord(self.name, number) for number in range(start, stop)]
        return SourceBatch(records, PARTITION, {"next": stop}, **more)

    def up_to(self, end):
        return lambda context, start: (self.batch(at, at + 1) for at in range(start, end))

    def values(self, **more):
        return [json.loads(record.value) for record in self.cluster.read(self.name, **more)]


@pytest.fixture
def bench(kafka_session):
    return Bench(kafka_session)


@either_way
def test_a_source_resumes_and_hears_only_of_what_is_durable(bench, worker):
    def read(context, start):
        for at in range(start, start + 3):
            yield bench.batch(at, at + 1)
            if bench.told:
                assert len(bench.values()) >= bench.told[-1]
        context.flush()
        assert bench.told[-1] == start + 3
        context.wait(1e9)

    for end in 3, 6:
        with bench.run(read, worker) as run:
            run.wait_until(lambda end=end: end in bench.told)
    assert bench.values() == list(range(6))
    last = bench.cluster.read(f"{bench.name}-offsets")[-1]
    assert (last.key.decode(), last.value) == (f'["{bench.name}",{{"b":1,"a":2}}]', b'{"next":6}')


@either_way
def test_an_offset_advances_with_no_record(bench, worker):
    with bench.run(lambda context, start: [bench.batch(5, 5)], worker) as run:
        assert run.wait_until(run.offsets) == [(PARTITION, {"next": 5})]


def test_javas_spelling_of_a_key_is_read_and_kept(bench):
    key = f'["{bench.name}",{{"a":2,"b":1}}]'
    bench.cluster.create_topic(f"{bench.name}-offsets", configs={"cleanup.policy": "compact"})
    bench.cluster.seed(f"{bench.name}-offsets", [(key, '{"next":2}'), ("junk", "junk")])
    with bench.run(bench.up_to(3)) as run:
        run.wait_until(lambda: bench.told)
    assert bench.values() == [2]
    assert bench.cluster.read(f"{bench.name}-offsets")[-1].key == key.encode()


def test_a_connectors_own_topic_takes_over_from_the_workers(bench):
    for end, own in (2, ""), (4, f"{bench.name}-own"):
        with bench.run(bench.up_to(end), ONCE, offsets_storage_topic=own) as run:
            run.wait_until(lambda end=end: end in bench.told)
    assert bench.values() == [0, 1, 2, 3]
    assert bench.cluster.read(f"{bench.name}-own")[-1].value == b'{"next":4}'


def test_offsets_in_a_file(bench, tmp_path):
    for end in 2, 4:
        with bench.run(bench.up_to(end), {"offset.storage.file.filename": tmp_path / "o"}) as run:
            run.wait_until(lambda end=end: end in bench.told)
    assert bench.values() == [0, 1, 2, 3]


@pytest.mark.parametrize(("worker", "expected"), [({}, [0, 1, 0, 1, 2]), (ONCE, [0, 1, 2])])
def test_a_task_that_ends_between_producing_and_saving_its_offset(bench, worker, expected):
    bench.cluster.create_topic(
        offsets := f"{bench.name}-offsets", configs={"cleanup.policy": "compact"}
    )
    bench.cluster.fail_requests("Produce", "TOPIC_AUTHORIZATION_FAILED", topic=offsets)
    with bench.run(lambda context, start: [bench.batch(0, 2)], worker) as run:
        with pytest.raises(ConnectError, match=offsets):
            run.wait_until(lambda: False)
        assert bench.told == []
    with bench.run(bench.up_to(3), worker) as run:
        run.wait_until(lambda: 3 in bench.told)
    assert bench.values() == expected


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_the_end_of_a_task_inside_a_huge_transaction(bench, ending):
    def read(context, start):
        yield bench.batch(0, 1)
        for at in range(1, 2001, 100):
            yield bench.batch(at, at + 100, ends_transaction=False)

    bench.cluster.create_topic(bench.name)
    with bench.run(read, ONCE, transaction_boundary="connector") as run:
        run.wait_until(lambda: len(bench.values(read_committed=False)) == 2001)
        getattr(run, ending)()
    with bench.run(bench.up_to(3), ONCE) as run:
        run.wait_until(lambda: 3 in bench.told)
    assert bench.values() == [0, 1, 2]


def test_a_task_that_was_paused_is_fenced_by_its_successor(bench):
    wakes = threading.Event()

    def read(context, start):
        yield bench.batch(0, 1)
        yield bench.batch(1, 2, ends_transaction=False)
        wakes.wait(60)
        yield bench.batch(2, 3)

    bench.cluster.create_topic(bench.name)
    with bench.run(read, ONCE, transaction_boundary="connector") as old:
        old.wait_until(lambda: bench.values(read_committed=False) == [0, 1])
        with bench.run(bench.up_to(4), ONCE) as new:
            new.wait_until(lambda: 4 in bench.told)
        wakes.set()
        with pytest.raises(ConnectError) as caught:
            old.wait_until(lambda: False)
    assert caught.value.is_fenced
    assert bench.values() == [0, 1, 2, 3]
    with Admin(bench.cluster.bootstrap_servers) as admin:
        assert f"connect-cluster-{bench.name}-0" in str(admin.list_transactions())


def test_a_source_is_held_back_while_kafka_is_slow(bench):
    ahead = []

    def read(context, start):
        for at in range(150):
            yield SourceBatch([SourceRecord(bench.name, b"x" * 200_000)], is_encoded=True)
            ahead.append(at - admin.list_offsets([(bench.name, 0)])[bench.name, 0])
        yield bench.batch(0, 1)

    bench.cluster.create_topic(bench.name)
    bench.cluster.delay_requests("Produce", 0.5, topic=bench.name)
    with Admin(bench.cluster.bootstrap_servers) as admin, bench.run(read) as run:
        run.wait_until(lambda: bench.told)
    assert max(ahead) * 200_000 < 8_000_000


@either_way
@pytest.mark.parametrize(
    ("value", "stage"), [(1.5, "VALUE_CONVERTER"), ("x" * 50_000, "KAFKA_PRODUCE")], ids=["", "big"]
)
def test_a_bad_record_stops_the_task_or_is_passed_over(bench, worker, value, stage):
    def read(context, start):
        yield from bench.up_to(1)(context, start)
        records = [SourceRecord(bench.name, one, Schema("string")) for one in ("a", value, "b")]
        yield SourceBatch(records, PARTITION, {"next": 2})

    bench.cluster.create_topic(bench.name, configs={"max.message.bytes": 40_000})
    with pytest.raises(ConnectError, match=stage), bench.run(read, worker) as run:
        run.wait_until(lambda: False)
    with bench.run(read, worker, errors_tolerance="all") as run:
        run.wait_until(lambda: 2 in bench.told)
        assert run.figures() == {"bad_records": 1}
    assert bench.values() == [0, "a", "b"]


def test_routing_creation_and_every_part_of_a_record(bench):
    records = [
        SourceRecord("in-a", 1, key="k", partition=2, timestamp=1234, headers=[Header("h", 7)]),
        SourceRecord("in-b", 2),
    ]
    config = {
        "key.converter": "StringConverter",
        "transforms": "route",
        "transforms.route.type": "RegexRouter",
        "transforms.route.regex": "in-(.)",
        "transforms.route.replacement": f"{bench.name}-$1",
        "topic.creation.groups": "wide",
        "topic.creation.default.partitions": 2,
        "topic.creation.default.replication.factor": -1,
        "topic.creation.wide.include": ".*-a",
        "topic.creation.wide.partitions": 3,
        "topic.creation.wide.cleanup.policy": "compact",
    }
    with bench.run(lambda *_: [SourceBatch(records, PARTITION, {"next": 1})], **config) as run:
        run.wait_until(lambda: bench.told)
    a, b = f"{bench.name}-a", f"{bench.name}-b"
    (one,) = bench.cluster.read(a)
    assert (one.key, one.partition, one.timestamp, one.headers) == (b"k", 2, 1234, (("h", b"7"),))
    with Admin(bench.cluster.bootstrap_servers) as admin:
        assert [len(topic.partitions) for topic in admin.describe_topics([a, b])] == [3, 2]
        assert admin.describe_configs("topic", a)[a]["cleanup.policy"].value == "compact"


def test_a_failure_shows_its_cause_and_no_password(bench):
    def read(context, start):
        yield bench.batch(0, 1)
        raise OSError("the login hunter22 was refused")

    with bench.run(read, {"database.password": "hunter22"}) as run:
        with pytest.raises(ConnectError, match=r"^OSError: the login \[hidden\] was") as caught:
            run.wait_until(lambda: False)
        assert run.offsets() == [(PARTITION, {"next": 1})]
    assert "hunter22" not in caught.value.trace


def test_a_record_with_no_valid_topic_is_a_bad_record(bench):
    batch = SourceBatch(
        [SourceRecord("a b", 0), SourceRecord(bench.name, 1)], PARTITION, {"next": 1}
    )
    with bench.run(lambda *_: [batch], errors_tolerance="all") as run:
        run.wait_until(lambda: bench.told)
        assert run.figures() == {"bad_records": 1}
    assert bench.values() == [1]


def test_an_abandoned_task_lets_go_of_its_source_while_kafka_is_away(kafka):
    is_closed = threading.Event()

    class Endless(Source[Settings]):
        def read(self):
            while True:
                yield SourceBatch([SourceRecord("t", b"x" * 10_000)] * 10, is_encoded=True)
                self.context.wait(0.01)

        def close(self):
            is_closed.set()

    kafka.create_topic("t")
    with run_connector(kafka.bootstrap_servers, {}, connector=Endless) as run:
        with kafka.fail_requests("Produce", "NOT_ENOUGH_REPLICAS", times=None) as refusals:
            refusals.wait()
            (killing := threading.Thread(target=run.kill)).start()
            assert is_closed.wait(50)
        killing.join()


def test_anothers_open_transaction_hides_no_offset(bench):
    offsets, ends = f"{bench.name}-offsets", []

    def read(context, start):
        yield from bench.up_to(3)(context, start)
        ends.append(context.settled_ends(bench.name))

    bench.cluster.create_topic(offsets, configs={"cleanup.policy": "compact"})
    with Producer(bench.cluster.bootstrap_servers, transactional_id=bench.name) as other:
        (block := other.transaction()).__enter__()
        other.send(offsets, b"{}", key=b'["other",{}]').wait()
        bench.cluster.seed(offsets, [(json.dumps([bench.name, PARTITION]), '{"next":2}')])
        fetches = bench.cluster.delay_requests("Fetch", 0.01, topic=offsets, times=None)
        with fetches, bench.run(read, ONCE) as run:
            run.wait_until(lambda: fetches.hits > 1 or ends)
            block.__exit__(None, None, None)
            run.wait_until(lambda: ends)
    assert bench.values() == [2]
    assert ends[0][bench.name, 0] >= 1


def test_an_interval_holds_batches_in_one_transaction_until_the_stop(bench):
    config = {"transaction.boundary": "interval", "transaction.boundary.interval.ms": 600_000}
    bench.cluster.create_topic(bench.name)
    with bench.run(bench.up_to(3), ONCE, **config) as run:
        run.wait_until(lambda: len(bench.values(read_committed=False)) == 3)
        assert bench.values() == []
    assert (bench.values(), bench.told) == ([0, 1, 2], [3])
