"""A standby takes over, with a copy of the slot as `slot.failover` or Patroni would keep one."""

import contextlib
import copy
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from kafkalite.system.processes import spawn
from tests.compat.connect.postgres.capture import Capture
from tests.support.databases.postgres import _leave_root, running_postgres
from tests.support.ports import free_port
from tests.support.wait import wait_until


def copy_of_server(capture, directory):
    """A standby that has the log up to now, and gets no more of it."""
    server, prefix = capture.postgres, _leave_root(directory)
    data = Path(directory, "data")
    login = f"host={server.host} port={server.port} user={server.user} password={server.password}"
    backup = [server.programs / "pg_basebackup", "--no-sync", "-c", "fast", "-D", data, "-d", login]
    subprocess.run([*prefix, *backup], check=True, cwd=directory)
    primary = Path(capture.value("show data_directory"))
    kept = [primary / "pg_replslot", primary / "pg_wal"]
    subprocess.run([*prefix, "cp", "-r", *kept, data], check=True, cwd=directory)
    (data / "standby.signal").touch()
    return data


@contextlib.contextmanager
def promoted(capture, data, log):
    server = copy.copy(capture.postgres)
    server.port = free_port()
    settings = [f"--listen_addresses={server.host}", f"--port={server.port}", "--fsync=off"]
    settings += ["--unix_socket_directories=", "--wal_level=logical", "--max_wal_senders=32"]
    settings += ["--max_replication_slots=32", "--max_prepared_transactions=4"]
    command = [*_leave_root(data.parent), server.programs / "postgres", "-D", data, *settings]
    with spawn(list(map(str, command)), log=log) as child:
        try:
            wait_until(server.answers, "the standby to start", 60)
            server.sql("select pg_promote()")
            yield server
        finally:
            child.process.send_signal(signal.SIGINT)


@pytest.mark.parametrize("is_behind", [False, True])
def test_a_standby_is_followed_only_if_it_has_all_that_was_sent(bootstrap, tmp_path, is_behind):
    with (
        running_postgres(tmp_path / "primary.log") as primary,
        primary.new_database() as postgres,
        Capture(bootstrap, postgres) as capture,
        tempfile.TemporaryDirectory() as directory,
    ):
        capture.sql("create table t (id int primary key); insert into t values (1)")
        with capture.streaming():
            capture.check_mirror("t")
        data = copy_of_server(capture, directory)
        if is_behind:
            with capture.streaming():
                capture.sql("insert into t values (2)")
                capture.check_mirror("t")
        with promoted(capture, data, tmp_path / "standby.log") as standby:
            for _ in range(3):  # Its log passes the stored offset, on another timeline.
                standby.sql("create table busy (); drop table busy; select pg_switch_wal()")
            standby.sql("insert into t values (3)")
            capture.config["database.port"] = str(standby.port)
            if is_behind:
                with pytest.raises(Exception, match="from an earlier point"), capture.streaming():
                    pass
            with capture.streaming({"snapshot.mode": "when_needed"}) as run:
                run.wait_until(lambda: set(capture.fold("t")) == {1, 3})
        assert capture.ops("t") == ("rcrr-" if is_behind else "rc")
