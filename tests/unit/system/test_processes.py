import contextlib
import signal
import subprocess
import sys

import pytest

from kafkalite.system.processes import Process, records, spawn
from tests.support.wait import wait_until

SLEEPER = ["sleep", "120"]
WATCHER = [sys.executable, "-c", "import os, sys; os.read(int(sys.argv[2]), 1)"]


@pytest.fixture
def child(tmp_path):
    with spawn(SLEEPER, log=tmp_path / "log") as child:
        yield child


@contextlib.contextmanager
def orphaned(tmp_path, command, pause=False, **options):
    """Spawn `command` from another process, and kill that one with SIGKILL."""
    script = f"""
import pathlib, time
from kafkalite.system.processes import spawn
print(spawn({command!r}, log=pathlib.Path("log"), **{options!r}).process.pid, flush=True)
time.sleep(120)
"""
    owner = subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE)
    with owner:
        process = Process.of(int(owner.stdout.readline()))
        assert process.is_running()
        if pause:
            process.send_signal(signal.SIGSTOP)
            wait_until(process.is_paused)
        owner.kill()
    try:
        yield process
    finally:
        process.kill()


@pytest.mark.parametrize("pause", [False, True], ids=["running", "paused"])
@pytest.mark.parametrize(("command", "flag"), [(SLEEPER, None), (WATCHER, "--lifeline-fd")])
def test_a_child_ends_when_its_owner_is_killed(tmp_path, command, flag, pause):
    with orphaned(tmp_path, command, pause, lifeline_flag=flag) as process:
        assert process.wait(timeout_s=20)


def test_a_detached_child_outlives_its_owner(tmp_path):
    with orphaned(tmp_path, SLEEPER, detach=True) as process:
        assert not process.wait(timeout_s=0.5)


def test_a_reused_pid_is_never_signalled(child):
    predecessor = Process(child.process.pid, Process.of(1).started)
    assert not predecessor.is_running()
    predecessor.kill()
    child.stop()
    assert child.exit_code() == -signal.SIGTERM


def test_a_process_that_nobody_reaps_counts_as_ended(child):
    child.process.send_signal(signal.SIGKILL)
    assert child.process.wait(timeout_s=20)


def test_a_paused_process_is_stopped_without_being_killed(child):
    child.process.send_signal(signal.SIGSTOP)
    wait_until(child.process.is_paused)
    assert child.process.stop(timeout_s=20)


def test_a_process_that_ignores_sigterm_is_killed(tmp_path):
    command = ["sh", "-c", "trap '' TERM; echo deaf; exec sleep 120"]
    with spawn(command, log=tmp_path / "log") as child:
        assert child.wait_until(lambda: "deaf" in child.output(), timeout_s=20)
        assert not child.process.stop(timeout_s=0.1)
        assert child.exit_code() == -signal.SIGKILL


def test_waiting_ends_with_the_child_and_shows_only_its_own_output(tmp_path):
    (tmp_path / "log").write_text("an earlier run\n")
    with spawn(["sh", "-c", "echo broken >&2; exit 3"], log=tmp_path / "log") as child:
        assert not child.wait_until(lambda: False, timeout_s=600)
        assert (child.exit_code(), child.output()) == (3, "broken\n")


def test_records_last_as_long_as_their_process(child, tmp_path, state_dir):
    config = tmp_path.resolve() / "a.properties"
    records.remember("sleeper", config, child.process)
    (state_dir / "pids/sleeper-0.json").touch()  # As a power cut leaves it.
    assert records.running("sleeper") == [records.StartedServer(child.process, config)]
    assert records.running("other") == []

    child.kill()
    assert records.running("sleeper") == []
    assert not list((state_dir / "pids").iterdir())
