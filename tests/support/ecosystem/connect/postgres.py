"""A throwaway PostgreSQL server on loopback, with logical replication on."""

import contextlib
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from kafkalite.system.processes import spawn
from tests.support.ecosystem.results import wait_on
from tests.support.ports import free_port


class Postgres:
    host = "127.0.0.1"
    user = database = "postgres"

    def __init__(self):
        self.port = free_port()
        self.password = secrets.token_hex(16)
        self.programs = _find_programs()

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
        subprocess.run([*prefix, *create, *login, data], check=True, cwd=directory)
        settings = [
            f"--listen_addresses={server.host}",
            f"--port={server.port}",
            "--unix_socket_directories=",
            "--wal_level=logical",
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
