"""A throwaway PostgreSQL server on loopback, with logical replication on."""

import contextlib
import copy
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from kafkalite.system.processes import spawn
from tests.support.builds import run_build
from tests.support.ecosystem.results import wait_on
from tests.support.ports import free_port
from tests.support.wait import wait_until


class Postgres:
    host = "127.0.0.1"
    user = database = "postgres"

    def __init__(self):
        self.port = free_port()
        self.password = secrets.token_hex(16)
        self.programs = _find_programs()

    @property
    def jdbc_url(self):
        return f"jdbc:postgresql://{self.host}:{self.port}/{self.database}"

    def connect(self, **options):
        """A psycopg connection of the test's own, which commits each statement by default."""
        login = {"user": self.user, "password": self.password, "dbname": self.database}
        options = {**login, "autocommit": True, **options}
        return psycopg.connect(host=self.host, port=self.port, **options)

    @contextlib.contextmanager
    def new_database(self):
        """The same server, seen through an empty database that goes away with its slots."""
        fresh = copy.copy(self)
        fresh.database = f"test_{secrets.token_hex(6)}"
        with self.connect() as admin:
            admin.execute(f"create database {fresh.database}")
        try:
            yield fresh
        finally:
            wait_until(lambda: self._drop(fresh.database), f"{fresh.database} to be dropped")

    def _drop(self, database):
        with self.connect() as admin:
            try:
                admin.execute(f"drop database {database} with (force)")
            except psycopg.errors.ObjectInUse:  # FORCE spares the reader of a slot.
                readers = "select pg_terminate_backend(pid) from pg_stat_activity"
                admin.execute(f"{readers} where datname = %s", [database])
                return False
        return True

    def sql(self, statements):
        """Run them in one transaction, and return what the last one printed."""
        result = self._psql(statements)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def answers(self):
        return self._psql("select 1").returncode == 0

    def _psql(self, statements):
        login = f"host={self.host} port={self.port} user={self.user} dbname={self.database}"
        return subprocess.run(
            [self.programs / "psql", "-XqAt", "--command", statements, login],
            env={"PGPASSWORD": self.password, "PGCLIENTENCODING": "UTF8"},
            capture_output=True,
            encoding="utf-8",
        )


@contextlib.contextmanager
def running_postgres(log):
    server = Postgres()
    # Not under pytest's directory, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="kafkalite-postgres-") as directory:
        prefix = _leave_root(directory)
        data, password = Path(directory, "data"), Path(directory, "password")
        password.write_text(server.password)
        password.chmod(0o644)
        create = [server.programs / "initdb", "--no-sync", "--no-locale", "--encoding=UTF8"]
        login = [f"--username={server.user}", f"--pwfile={password}", "--auth=scram-sha-256"]
        run_build([*prefix, *create, *login, data], directory)
        settings = [
            f"--listen_addresses={server.host}",
            f"--port={server.port}",
            "--unix_socket_directories=",
            "--wal_level=logical",
            "--max_replication_slots=32",
            "--max_wal_senders=32",
            "--max_prepared_transactions=4",
            "--fsync=off",
        ]
        command = [*prefix, server.programs / "postgres", "-D", data, *settings]
        with spawn(list(map(str, command)), log=log) as child:
            try:
                wait_on(child, server.answers, "PostgreSQL to start")
                yield server
            finally:
                child.process.send_signal(signal.SIGINT)  # SIGTERM would wait for its clients.


def _leave_root(directory):
    """PostgreSQL refuses to run as root. Return the words that start a command as nobody."""
    if os.geteuid() != 0:
        return []
    nobody = pwd.getpwnam("nobody")
    os.chown(directory, nobody.pw_uid, nobody.pw_gid)
    return ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]


def _find_programs():
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    # Debian keeps the server's programs off PATH.
    if found := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return found[-1].parent
    raise RuntimeError("PostgreSQL's server is not installed: there is no initdb.")
