"""The fixtures, in pytest runs of their own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[3] / "docs/apps/testing.md"


def run_pytest(directory, source, *flags):
    (directory / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "--strict-markers"]
    run = subprocess.run([*command, *flags], cwd=directory, capture_output=True, text=True)
    return run.stdout + run.stderr


def test_the_documented_examples_pass_under_xdist(tmp_path):
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    for number, example in enumerate(examples):
        (tmp_path / f"test_example_{number}.py").write_text(example)
    output = run_pytest(tmp_path, "", "--numprocesses", "2")
    count = "".join(examples).count("def test_")
    assert count >= 4
    assert re.search(rf"= {count} passed(, \d+ warnings?)? in", output), output


def test_a_run_that_uses_no_fixture_imports_next_to_nothing(tmp_path):
    source = """
import sys

def test_imports():
    ours = {name for name in sys.modules if name.startswith("kafkalite")}
    assert ours == {"kafkalite", "kafkalite.testing", "kafkalite.testing.plugin"}
    assert "trio" not in sys.modules
"""
    output = run_pytest(tmp_path, source, "-p", "no:trio", "-p", "no:anyio")
    assert "1 passed" in output, output


def test_nothing_reaches_the_next_test_and_failures_show_events(tmp_path):
    source = """
import confluent_kafka, pytest
from kafkalite.client.blocking import Admin, Consumer, Producer

pytestmark = pytest.mark.kafka(settings={"num.partitions": 2})
left_open = []

@pytest.fixture(autouse=True)
def starts_clean(kafka):
    with Admin(kafka.bootstrap_servers) as admin:
        assert admin.list_topics(include_internal=True) == []
        assert (admin.list_groups(), admin.list_transactions()) == ({}, [])
        assert admin.describe_quotas() == {}
        for configs in admin.describe_configs("broker", [1, ""]).values():
            assert not [each for each in configs.values() if "DYNAMIC" in each.source]
    kafka.seed("t", ["x"], partition=1)
    assert [record.value for record in kafka.read("t")] == [b"x"]

def test_leaves_a_mess(kafka):
    with Admin(kafka.bootstrap_servers) as admin:
        admin.alter_group_offsets("g", {("t", 0): 0})
        admin.alter_configs("broker", "", {"message.max.bytes": 10})
        admin.alter_configs("broker", 1, {"log.retention.ms": 1})
        admin.alter_quotas({"producer_byte_rate": 1}, client_id="")
    with Producer(kafka.bootstrap_servers, transactional_id="x") as producer:
        with producer.transaction():
            pass
    kafka.fail_requests("Produce", "INVALID_RECORD")

def test_leaves_clients(kafka):
    consumer = Consumer(kafka.bootstrap_servers, group="g", offset_reset="earliest").__enter__()
    consumer.subscribe("t")
    consumer.poll()
    fault = kafka.fail_requests("Produce", "NOT_ENOUGH_REPLICAS", times=None)
    left_open.append(confluent_kafka.Producer({"bootstrap.servers": kafka.bootstrap_servers}))
    left_open[0].produce("t", b"retried for ever")
    fault.wait()

def test_fails(kafka):
    kafka.kill(1)
    assert False

@pytest.mark.kafka(brokers=2, settings={"log.retention.hours": 1})
def test_marked(kafka):
    assert kafka.broker_ids == [1, 2]

def test_last(kafka):
    pass
"""
    output = run_pytest(tmp_path, source)
    assert "1 failed, 4 passed" in output, output
    events = output.partition("Recent events")[2]
    assert "kill broker 1" in events
    assert "fail Produce" not in events


@pytest.mark.needs_java
def test_the_option_runs_real_processes(tmp_path):
    source = """
import psutil, pytest

@pytest.mark.kafka(brokers=1)
def test_java(kafka_cluster):
    assert "java" in [child.name() for child in psutil.Process().children()]
"""
    output = run_pytest(tmp_path, source, "--kafka-processes")
    assert "1 passed" in output, output


async def test_a_trio_test_may_block_on_the_cluster(kafka):
    from kafkalite.client import Producer

    async with Producer(kafka.bootstrap_servers) as producer:
        await (await producer.send("t", b"x")).wait()
        kafka.restart(1)
        await producer.send("t", b"y")
    assert [record.value for record in kafka.read("t")] == [b"x", b"y"]


def test_the_plugin_imports_with_what_an_old_pytest_has():
    source = """
import sys, types, pytest

old = sys.modules["pytest"] = types.ModuleType("pytest")
old.fixture = pytest.fixture
old.hookimpl = lambda hookwrapper=False, tryfirst=False: lambda function: function
import kafkalite.testing.plugin
"""
    subprocess.run([sys.executable, "-c", source], check=True)


def test_a_held_request_and_disabled_loggers_do_not_spoil_later_tests(tmp_path):
    source = """
import logging.config, confluent_kafka, pytest

seen = []

def test_holds(kafka):
    seen.append(kafka)
    with kafka.delay_requests("Metadata", 60) as fault:
        producer = confluent_kafka.Producer({"bootstrap.servers": kafka.bootstrap_servers})
        producer.produce("t", b"x")
        fault.wait()

@pytest.fixture
def app(kafka):
    logging.config.dictConfig({"version": 1})
    yield
    raise RuntimeError

def test_next(kafka, app):
    assert kafka is not seen[0]
    kafka.create_topic("orders")
"""
    output = run_pytest(tmp_path, source)
    assert re.search(r"2 passed, (\d+ warnings?, )?1 error", output), output
    assert re.search(r"broker 1 .*orders", output.partition("Recent events")[2]), output


def test_a_real_setting_without_effect_is_only_warned_of():
    from kafkalite.testing import Cluster

    with (
        pytest.warns(UserWarning, match="num.io.threads"),
        Cluster(1, settings={"num.io.threads": 4}) as cluster,
    ):
        assert cluster.controller() == 1


def test_the_sessions_cluster_is_shared_and_failures_show_its_events(tmp_path):
    source = """
import pytest

@pytest.fixture(scope="session")
def app(kafka_session):
    kafka_session.seed("t", ["from the fixture"])

def test_first(app, kafka_session):
    kafka_session.seed("t", ["from a test"])

def test_second(kafka_session):
    assert len(kafka_session.read("t")) == 2

def test_failing(app):
    assert False
"""
    output = run_pytest(tmp_path, source)
    assert "1 failed, 2 passed" in output, output
    assert "Recent events in the Kafka cluster" in output
