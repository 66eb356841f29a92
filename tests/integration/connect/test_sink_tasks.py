"""Sinks on a real broker: what is committed, what is a dead letter, and what is an outage."""

import uuid
from contextlib import suppress

import pytest

from kafkalite.client import Offset, TopicPartition
from kafkalite.client.blocking import Admin, Producer
from kafkalite.connect import ConnectError, Outage, Settings, Sink, run_connector


class Bench:
    """A connector's name, which is also its topic's, on the session's broker."""

    def __init__(self, cluster):
        self.cluster, self.name = cluster, uuid.uuid4().hex
        self.dead, self.partition = f"dead-{self.name}", TopicPartition(self.name, 0)
        self.tolerant = {"errors.tolerance": "all", "errors.deadletterqueue.topic.name": self.dead}
        self.written = []

    def run(self, config=None, **methods):
        methods = {"write": lambda sink, records: self.keep(records)} | methods
        return run_connector(
            self.cluster.bootstrap_servers,
            {"name": self.name, "topics": self.name, "errors.retry.delay.max.ms": 10}
            | (config or {}),
            connector=type("Scripted", (Base,), methods),
        )

    def keep(self, records):
        self.written += [record.value for record in records]

    def seed(self, *values, **more):
        self.cluster.seed(self.name, values, **more)

    def committed(self):
        return self.cluster.committed(f"connect-{self.name}", self.name).get(0)


class Base(Sink[Settings]):
    pass


@pytest.fixture
def bench(kafka_session):
    return Bench(kafka_session)


def test_only_committed_records_arrive_and_the_offset_passes_the_markers(bench):
    with Producer(bench.cluster.bootstrap_servers, transactional_id=bench.name) as producer:
        with suppress(KeyError), producer.transaction():
            producer.send(bench.name, b"1").wait()
            raise KeyError
        with producer.transaction():
            producer.send(bench.name, b"2")
    with bench.run({"topics": "", "topics.regex": bench.name[:-1] + "."}) as run:
        run.wait_until(lambda: bench.committed() == 4)
    assert bench.written == [2]


def test_a_pattern_does_not_bring_a_sink_the_config_topic(bench):
    configs = f"{bench.name}-configs"
    bench.seed("1")
    bench.cluster.seed(configs, ['{"properties": {"password": "hunter2"}}'])
    with run_connector(
        bench.cluster.bootstrap_servers,
        {"name": bench.name, "topics.regex": f"{bench.name}.*"},
        worker={"config.storage.topic": configs},
        connector=type("Scripted", (Base,), {"write": lambda sink, records: bench.keep(records)}),
    ) as run:
        group = f"connect-{bench.name}"
        run.wait_until(lambda: bench.committed() and bench.cluster.committed(group, configs).get(0))
    assert bench.written == [1]


def test_a_bad_record_stops_the_task_there_and_a_restart_repeats_nothing(bench):
    bench.seed("1", "2", "{not json", "4")
    for _ in range(2):
        with pytest.raises(ConnectError, match=r"offset 2 .* VALUE_CONVERTER"), bench.run() as run:
            run.wait_until(lambda: False)
    assert (bench.written, bench.committed()) == ([1, 2], 2)


def test_restarts_in_an_outage_do_not_repeat_a_dead_letter(bench):
    def fail(sink, records):
        raise ConnectError("It is down.")

    with Producer(bench.cluster.bootstrap_servers, linger=60) as producer:  # in one batch
        producer.send_many(bench.name, [b"1", b"{not json"], partition=0)
    with pytest.raises(ConnectError, match="down"), bench.run(bench.tolerant, write=fail) as run:
        run.wait_until(lambda: False)
    with bench.run(bench.tolerant) as run:
        run.wait_until(lambda: bench.committed() == 2)
    with Admin(bench.cluster.bootstrap_servers) as admin:
        assert list(admin.list_offsets([TopicPartition(bench.dead, 0)]).values()) == [1]


def test_bad_records_are_dead_letters_and_an_outage_is_not(bench):
    outages = [Outage("The server is down.")] * 2

    def write(sink, records):
        for record in records:
            if record.value == 3:
                sink.context.reject(record, "three is refused")
        if outages:
            raise outages.pop()
        bench.keep(record for record in records if record.value != 3)

    bench.seed("1", "{not json", "3", "4", headers={"own": "kept"})
    config = bench.tolerant | {"errors.deadletterqueue.context.headers.enable": True}
    with bench.run(config, write=write) as run:
        run.wait_until(lambda: bench.committed() == 4)
    assert bench.written == [1, 4]
    first, second = bench.cluster.read(bench.dead)
    assert (first.value, second.value) == (b"{not json", b"3")
    assert dict(first.headers)["__connect.errors.stage"] == b"VALUE_CONVERTER"
    headers = {k.removeprefix("__connect.errors."): v.decode() for k, v in second.headers}
    assert "three is refused" in headers.pop("exception.stacktrace")
    assert headers == {
        "own": "kept",
        "topic": bench.name,
        "partition": "0",
        "offset": "2",
        "connector.name": bench.name,
        "task.id": "0",
        "stage": "TASK_PUT",
        "class.name": "Scripted",
        "exception.class.name": "DataError",
        "exception.message": "three is refused",
    }


def test_no_other_error_is_tolerated(bench):
    def write(sink, records):
        sink.context.reject(records[0], "bad")
        raise OSError("disk full")

    bench.seed("1")
    with (
        pytest.raises(ConnectError, match="disk full"),
        bench.run(bench.tolerant, write=write) as run,
    ):
        run.wait_until(lambda: False)
    assert (bench.committed(), bench.cluster.read(bench.dead)) == (None, [])


def test_a_stop_in_an_outage_is_prompt_and_commits_nothing(bench):
    def write(sink, records):
        raise Outage("The server is down.")

    bench.seed("1")
    with bench.run({"errors.retry.timeout": -1}, write=write) as run:
        assert run.wait_until(run.figures) == {"retrying": "The server is down."}
    assert bench.committed() is None


def test_no_offset_passes_a_dead_letter_that_was_lost(bench):
    bench.seed("{not json")
    bench.cluster.fail_requests("Produce", "TOPIC_AUTHORIZATION_FAILED", topic=bench.dead)
    with pytest.raises(ConnectError, match="did not reach"), bench.run(bench.tolerant) as run:
        run.wait_until(lambda: False)
    assert bench.committed() is None


def test_records_that_a_transform_drops_are_committed(bench):
    bench.seed("1", None)
    config = {
        "transforms": "drop",
        "transforms.drop.type": "Filter",
        "transforms.drop.predicate": "gone",
        "predicates": "gone",
        "predicates.gone.type": "RecordIsTombstone",
    }
    with bench.run(config) as run:
        run.wait_until(lambda: bench.committed() == 2)
    assert bench.written == [1]


def test_a_sink_commits_its_own_offsets_with_metadata_and_seeks(bench):
    found = []

    def assigned(sink, partitions):
        found.append(sink.context.committed(partitions).get(bench.partition))
        if found[-1]:
            sink.context.seek(bench.partition, int(found[-1].metadata))

    def tick(sink):
        if sink.context.positions().get(bench.partition) == 3:
            sink.context.commit({bench.partition: Offset(1, "2")})

    bench.seed("0", "1", "2")
    for count in 3, 4:
        with bench.run(assigned=assigned, tick=tick, flush=lambda sink, offsets: {}) as run:
            run.wait_until(lambda count=count: len(bench.written) == count and bench.committed())
    assert (bench.written, bench.committed()) == ([0, 1, 2, 2], 1)
    assert (found[0], found[1].metadata) == (None, "2")


def test_a_commit_is_fenced_once_the_group_has_moved_on(kafka):
    bench, lost = Bench(kafka), []
    bench.seed("1")
    kafka.fail_requests("OffsetCommit", "ILLEGAL_GENERATION")
    methods = {
        "write": lambda sink, records: sink.context.commit({bench.partition: 1}),
        "lost": lambda sink, partitions: lost.extend(partitions),
    }
    with pytest.raises(ConnectError) as caught, bench.run(**methods) as run:
        run.wait_until(lambda: False)
    assert (caught.value.is_fenced, bench.committed(), lost) == (True, None, [bench.partition])


def test_a_rebalance_repeats_nothing(bench):
    holders = set()
    bench.cluster.create_topic(bench.name, partitions=2)
    for partition in 0, 1:
        bench.seed(str(partition), partition=partition)
    methods = {"assigned": lambda sink, partitions: holders.add(sink)}
    with bench.run(**methods) as first:
        first.wait_until(lambda: len(bench.written) == 2)
        with bench.run(**methods) as second:
            second.wait_until(lambda: len(holders) == 2)
            for partition in 0, 1:
                bench.seed(str(partition + 2), partition=partition)
            second.wait_until(lambda: {2, 3} <= set(bench.written))
    assert sorted(bench.written) == [0, 1, 2, 3]


def test_a_topic_that_is_made_again_is_a_new_partition_to_the_sink(bench):
    ids = []
    bench.seed("1", "2")
    with bench.run(assigned=lambda sink, _: ids.append(sink.context.topic_id(bench.name))) as run:
        run.wait_until(lambda: bench.committed() == 2)
        with Admin(bench.cluster.bootstrap_servers) as admin:
            admin.delete_topic(bench.name)
        bench.seed("3")
        run.wait_until(lambda: bench.committed() == 1)
    assert bench.written == [1, 2, 3]
    assert ids[0] != ids[-1]


def test_a_buffer_that_a_failed_flush_has_lost_is_not_committed(bench):
    def flush(sink, offsets):
        if bench.written:
            bench.written.clear()
            raise OSError("the upload failed")
        return offsets

    bench.seed("1")
    with pytest.raises(ConnectError, match="upload failed"), bench.run(flush=flush) as run:
        run.wait_until(lambda: False)
    assert bench.committed() is None


def test_a_sink_waits_for_its_topic(bench):
    opened = []
    with bench.run(tick=lambda sink: opened.append(sink)) as run:
        run.wait_until(lambda: opened)
        bench.seed("1")
        run.wait_until(lambda: bench.written == [1])


def test_bad_records_are_logged_and_counted(bench, caplog):
    bench.seed("1", "{not json")
    config = bench.tolerant | {"errors.log.enable": True, "errors.log.include.messages": True}
    with bench.run(config) as run:
        run.wait_until(lambda: bench.committed() == 2)
    assert "Value: b'{not json'" in caplog.text
    families = run._tasks[0].configured.runtime.metrics.collect()
    counts = {sample.name: sample.value for family in families for sample in family.samples}
    names = "records_read", "records_written", "bad_records", "dead_letters", "task_failures"
    assert [counts[f"kafkalite_connect_{name}_total"] for name in names] == [2, 1, 1, 1, 0]
