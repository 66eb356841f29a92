"""kl-streams run, describe and reset, with real processes."""

import signal
import socket

import psutil
import pytest

from kafkalite.client import JSON, TEXT
from kafkalite.client.blocking import Admin, Consumer, Producer
from tests.support.in_process import Shell
from tests.support.kl_streams import PATIENCE_S, kl_streams_run
from tests.support.wait import wait_until

PROGRAM = """
import pathlib, time
from kafkalite.streams import App

def weigh(value):
    if value == "hang":
        pathlib.Path("hanging").touch()
        time.sleep(600)
    return 60 // value

app = App({name!r})
app.stream({name!r}).map_values(weigh).group_by_key().reduce(int.__add__, "sums").to("{name}-out")
"""
KEYS = "abcdefgh"


class Job:
    def __init__(self, directory, bootstrap, name):
        self.name, self._directory, self._bootstrap = name, directory, bootstrap
        (directory / "job.py").write_text(PROGRAM.format(name=name))
        with Admin(bootstrap) as admin:
            for topic in name, f"{name}-out":
                admin.create_topic(topic, partitions=2, replication_factor=1)

    def run(self, *flags):
        return kl_streams_run(self._directory, self._bootstrap, "job:app", *flags)

    def send(self, value, keys=KEYS):
        with Producer(self._bootstrap, key_serializer=TEXT, value_serializer=JSON) as producer:
            for key in keys:
                producer.send(self.name, value, key=key)

    def results(self):
        with Consumer(self._bootstrap, key_serializer=TEXT, value_serializer=JSON) as consumer:
            return [(each.key, each.value) for each in consumer.read(f"{self.name}-out")]

    def wait_for(self, run, total):
        run.wait_until(lambda: dict(self.results()) == dict.fromkeys(KEYS, total), f"{total} each")


@pytest.fixture
def job(tmp_path, bootstrap, topic):
    return Job(tmp_path, bootstrap, topic)


def test_an_application_is_stopped_described_and_reset(job, bootstrap, state_dir):
    shell, named = Shell(bootstrap), f"--application-id {job.name}"
    job.send(60)
    with job.run() as run:
        job.wait_for(run, 1)
        assert job.name in shell.lines("kl-streams list")
        assert "while it has workers" in shell.refusal(f"kl-streams reset {named}")

        def tasks():
            rows = [line.split() for line in shell.lines(f"kl-streams describe {named}")[-2:]]
            return [row[1:5] for row in rows]

        expected = [[f"{job.name}/{number}", "active", "running", "0"] for number in range(2)]
        run.wait_until(lambda: tasks() == expected, "both tasks to be listed")
        assert run.stop(signal.SIGINT) == 0
        assert (run.stdout.splitlines()[-1], run.stderr) == ("Worker has stopped", "")
    assert shell.lines(f"kl-streams describe {named}")[-1] == "No worker is running."
    assert shell.json(f"kl-streams describe {named}")["partitions"][job.name] == 2

    planned = shell.run(f"kl-streams reset {named} --dry-run").stdout
    assert f"Would delete topic {job.name}-sums-changelog." in planned
    assert f"Would delete the state in {state_dir}" in planned
    done = shell.run(f"kl-streams reset {named}").stdout
    assert done == planned.replace("Would delete", "Deleted")
    assert "has no application" in shell.refusal(f"kl-streams describe {named}")
    with job.run() as run:
        run.wait_until(lambda: len(job.results()) == 2 * len(KEYS), "the results again")
    assert {total for _, total in job.results()} == {1}


def test_a_killed_worker_comes_back_and_workers_end_with_their_supervisor(job):
    job.send(60)
    with job.run("--workers=2") as run:
        job.wait_for(run, 1)
        run.workers()[0].kill()
        job.send(30)
        job.wait_for(run, 3)
        assert "was killed by signal 9 (Killed). It is started again." in run.stderr

        run.wait_until(lambda: len(run.workers()) == 2, "its successor")
        workers = run.workers()
        run.stop(signal.SIGKILL)
        wait_until(lambda: run.stdout.count("has stopped") == 2, "both to stop", PATIENCE_S)
        wait_until(lambda: all(map(has_ended, workers)), "their processes to end")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_bad_record_stops_all_workers_and_is_reported_once(job, bootstrap):
    job.send(0, keys="a")
    with job.run("--workers=2") as run:
        assert run.wait() == 1
    *details, error = run.stderr.splitlines()
    place = f"topic {job.name}, partition 0, offset 0"
    assert error.startswith(f"Error: could not process {place}")
    assert error.endswith("ZeroDivisionError: integer division or modulo by zero")
    (frame,) = (line for line in details if line.startswith("  File"))
    assert frame.endswith('job.py", line 9, in weigh')
    assert place in Shell(bootstrap).lines(f"kl-streams describe --application-id {job.name}")[-1]


def test_a_second_signal_ends_a_step_that_never_returns(job, tmp_path):
    job.send("hang", keys="a")
    with job.run() as run:
        run.wait_until((tmp_path / "hanging").exists, "the step")

        def has_obeyed():
            run.process.terminate()
            return run.process.poll()

        assert wait_until(has_obeyed, "the end") == -signal.SIGTERM


def test_ctrl_c_does_not_wait_for_a_broker_that_is_silent(tmp_path):
    (tmp_path / "job.py").write_text(PROGRAM.format(name="job"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(PATIENCE_S)
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with kl_streams_run(tmp_path, address, "job") as run, silent.accept()[0]:
            assert run.stop(signal.SIGINT) == 0, run.stderr


def test_a_missing_topic_is_named(tmp_path, bootstrap, topic):
    (tmp_path / "job.py").write_text(PROGRAM.format(name=topic))
    with kl_streams_run(tmp_path, bootstrap, "job") as run:
        assert run.wait() == 1
    (error,) = run.stderr.splitlines()
    assert topic in error
    assert "exist" in error
