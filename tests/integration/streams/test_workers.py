"""Workers on a real cluster. tests/compat runs the same applications on Apache Kafka."""

import time

import pytest

from kafkalite.client import Acl, TopicPartition
from kafkalite.client.blocking import Admin
from kafkalite.streams import App, ProcessingError, StreamsError, Worker
from kafkalite.streams._runtime import session
from tests.support import bank, stream_runs
from tests.support.chaos.streams import Bank
from tests.support.history import Violation
from tests.support.stream_workers import ThreadedWorker
from tests.support.wait import wait_until


@pytest.mark.parametrize(
    "run",
    [
        stream_runs.a_join_and_a_window_give_final_results_once_input_goes_quiet,
        stream_runs.tables_streams_and_a_global_table_join_across_two_workers,
        stream_runs.a_restart_reads_only_what_it_missed_and_a_reset_starts_again,
    ],
)
def test_that(run, kafka, topic, tmp_path):
    run(kafka.bootstrap_servers, topic, tmp_path)


@pytest.mark.kafka(processes=True)
@pytest.mark.needs_java
def test_results_are_exact_through_killed_workers_and_a_killed_broker(kafka_cluster, tmp_path):
    def kill_the_coordinator():
        kafka_cluster.kill(kafka_cluster.coordinator("bank"))

    bootstrap = kafka_cluster.bootstrap_servers
    stream_runs.results_are_exact_through_kills(bootstrap, "bank", tmp_path, [kill_the_coordinator])


def test_the_check_of_the_chaos_run_notices_input_that_is_missed_or_repeated(kafka, tmp_path):
    bootstrap, partition = kafka.bootstrap_servers, TopicPartition("source", 0)
    judge, inputs = Bank(bootstrap, tmp_path, "bank", "source"), ["w:1", "w:2"]
    kafka.seed("source", inputs)
    with ThreadedWorker(bank.build("bank", "source"), bootstrap) as worker:
        worker.until_running()
        wait_until(lambda: not judge.find_difference(inputs))
    assert "such as w:3" in judge.find_difference([*inputs, "w:3"])
    with Admin(bootstrap) as admin:
        admin.alter_group_offsets("bank", {partition: 1})
    with ThreadedWorker(bank.build("bank", "source"), bootstrap):
        kafka.wait_for_records("bank-entries", 3)
    with pytest.raises(Violation, match="w:2 was processed twice"):
        judge.find_difference(inputs)


def test_workers_scale_out_and_in_and_refuse_a_version_that_cannot_use_their_state(kafka, topic):
    bootstrap, keys = kafka.bootstrap_servers, [str(n) for n in range(20)]
    stream_runs.create(bootstrap, topic, **{"in": 4, "out": 1})
    app, changed = App(topic), App(topic)
    app.stream(f"{topic}-in").group_by_key().count(name="counts").to(f"{topic}-out")
    changed.stream(f"{topic}-in").group_by_key().reduce(max, name="counts").to(f"{topic}-out")

    def count_again(times):
        stream_runs.send(bootstrap, f"{topic}-in", [(key, 0) for key in keys])
        stream_runs.until(bootstrap, f"{topic}-out", dict.fromkeys(keys, times))

    with ThreadedWorker(app, bootstrap) as first:
        count_again(1)
        with ThreadedWorker(app, bootstrap) as second:
            second.until_running(2)
            count_again(2)
            with pytest.raises(StreamsError, match=r"cannot run on the state.*store counts"):
                changed.run(bootstrap)
        first.until_running(4)
        count_again(3)


def test_a_step_may_take_longer_than_a_transaction(kafka, topic):
    kafka.seed(topic, [("k", "1"), ("k", "2")])
    app = App(topic)
    app.stream(topic).peek(lambda *_: time.sleep(2)).to(f"{topic}-out")
    bootstrap = kafka.bootstrap_servers
    with ThreadedWorker(app, bootstrap, transaction_timeout=1.5) as worker:
        worker.until_running()
        stream_runs.until(bootstrap, f"{topic}-out", [("k", 1), ("k", 2)])


@pytest.mark.kafka(secure=True)
def test_the_documented_rights_are_enough(kafka, caplog, monkeypatch):
    monkeypatch.setattr(session, "_PURGE_INTERVAL", 0.1)
    kafka.seed("in", [("k", "1")])
    kafka.seed("names", [("k", "2")])
    rights = [("topic", "in", "read"), ("topic", "out", "write"), ("topic", "out", "create")]
    rights += [("topic", "names", "read"), ("topic", "names", "describe_configs")]
    user = kafka.add_user("shop", ("group", "app", "read"), *rights)
    own = [("topic", each) for each in ("create", "read", "write", "delete", "describe_configs")]
    app = App("app")
    joined = app.stream("in").join(app.global_table("names"), max)
    joined.repartition(name="moved").group_by_key().count().to("out")
    with Admin(kafka.bootstrap_servers, security=kafka.super_user.security) as admin:
        admin.create_acls(
            Acl(kind, "app-", "User:shop", operation, pattern_type="prefixed")
            for kind, operation in [*own, ("transactional_id", "write")]
        )
        moved = [TopicPartition("app-moved-repartition", 0)]
        for count in 1, 2:
            with ThreadedWorker(app, kafka.bootstrap_servers, security=user.security) as worker:
                worker.until_running()
                kafka.wait_for_records("out", count)
                wait_until(lambda: admin.list_offsets(moved, at="earliest")[moved[0]], "a purge")
            kafka.seed("in", [("k", "1")])
            kafka.seed("names", [("k", "2")])
    assert not [each for each in caplog.record_tuples if each[:2] == ("kafkalite.streams", 30)]


def test_an_exception_ends_run_with_the_records_place(kafka, topic):
    kafka.seed(topic, [("k", "1"), ("k", "0")])
    app = App(topic)
    app.stream(topic).map_values(lambda n: 1 / n).to(f"{topic}-out")
    with pytest.raises(ProcessingError, match=f"{topic}, partition 0, offset 1.*ZeroDivisionError"):
        app.run(kafka.bootstrap_servers)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("standbys", -1),
        ("cache_size", "1 GB"),
        ("commit_interval", 0),
        ("replication_factor", 0),
        ("exactly_once", "no"),
        ("offset_reset", "beginning"),
    ],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises((TypeError, ValueError), match=f"{option} must be"):
        Worker(App("app"), "localhost:9092", **{option: value})
