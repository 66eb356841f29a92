"""Workers on a real cluster. tests/compat runs the same applications on Apache Kafka."""

import pytest

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin
from kafkalite.streams import App, ProcessingError
from kafkalite.streams._runtime import Worker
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
def test_that(run, kafka_session, topic, tmp_path):
    run(kafka_session.bootstrap_servers, topic, tmp_path)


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


def test_an_exception_ends_run_with_the_records_place(kafka_session, topic):
    kafka_session.seed(topic, [("k", "1"), ("k", "0")])
    app = App(topic)
    app.stream(topic).map_values(lambda n: 1 / n).to(f"{topic}-out")
    with pytest.raises(ProcessingError, match=f"{topic}, partition 0, offset 1.*ZeroDivisionError"):
        app.run(kafka_session.bootstrap_servers)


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
