"""A throwaway MariaDB server on loopback, unpacked from Debian's packages if none is installed."""

import contextlib
import copy
import getpass
import os
import secrets
import shutil
import tempfile
from pathlib import Path

import pymysql

from kafkalite.system.processes import spawn
from tests.support.builds import cached, run_build
from tests.support.ecosystem.results import wait_on
from tests.support.ports import free_port


class MariaDb:
    host = "127.0.0.1"
    user = "tests"
    database = "mysql"

    def __init__(self):
        self.port = free_port()
        self.password = secrets.token_hex(16)

    @property
    def jdbc_url(self):
        return f"jdbc:mariadb://{self.host}:{self.port}/{self.database}"

    def connect(self, **options):
        """A PyMySQL connection of the test's own, which commits each statement by default."""
        login = {"user": self.user, "password": self.password, "database": self.database}
        options = {**login, "autocommit": True, "ssl_disabled": True, **options}
        return pymysql.connect(host=self.host, port=self.port, **options)

    @contextlib.contextmanager
    def new_database(self):
        """The same server, seen through an empty database. Its data goes with the server."""
        fresh = copy.copy(self)
        fresh.database = f"test_{secrets.token_hex(6)}"
        with self.connect() as admin:
            admin.query(f"create database {fresh.database} character set utf8mb4")
        yield fresh

    def answers(self):
        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True


@contextlib.contextmanager
def running_mariadb(log):
    server = MariaDb()
    prefix, program, env = _find_installation()
    # Not under pytest's directory, whose path is too long for the server's socket.
    with tempfile.TemporaryDirectory(prefix="kafkalite-mariadb-") as directory:
        settings = [
            "--no-defaults",
            f"--basedir={prefix}",
            f"--datadir={directory}/data",
            f"--user={getpass.getuser()}",
            "--innodb-log-file-size=16M",
            "--innodb-flush-log-at-trx-commit=0",
            "--innodb-use-native-aio=0",
            "--skip-name-resolve",
            "--debug-no-sync",
        ]
        run_build([prefix / "bin/mariadb-install-db", *settings, "--skip-test-db"], directory, env)
        login = Path(directory, "login.sql")
        login.write_text(
            f"grant all on *.* to {server.user}@'{server.host}'"
            f" identified by '{server.password}' with grant option;\n"
        )
        command = [
            str(program),
            *settings,
            f"--bind-address={server.host}",
            f"--port={server.port}",
            f"--socket={directory}/socket",
            f"--init-file={login}",
        ]
        with spawn(command, log=log, env=env) as child:
            try:
                wait_on(child, server.answers, "MariaDB to start")
                yield server
            finally:
                child.process.kill()  # Nothing in it is worth a clean shutdown.


def _find_installation():
    if on_path := shutil.which("mariadb-install-db"):
        prefix = Path(on_path).resolve().parent.parent
        return prefix, next(prefix.glob("*bin/mariadbd")), dict(os.environ)
    root = cached("mariadb", [], _unpack) / "root"
    libraries = os.pathsep.join(map(str, root.glob("**/lib/*-linux-gnu")))
    return root / "usr", root / "usr/sbin/mariadbd", {**os.environ, "LD_LIBRARY_PATH": libraries}


def _unpack(directory):
    """Fetch the server and the libraries that this machine lacks. It needs no root."""
    if not shutil.which("apt-get"):
        raise RuntimeError("MariaDB is not installed: there is no mariadb-install-db on PATH.")
    state = directory / "apt"
    (state / "lists/partial").mkdir(parents=True)
    (state / "archives/partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}"]
    apt.append("-oDebug::NoLocking=true")
    run_build([*apt, "update"], directory)
    download = ["install", "--download-only", "--reinstall", "--no-install-recommends"]
    run_build([*apt, *download, "mariadb-server-core", "mariadb-client-core"], directory)
    for package in state.glob("archives/*.deb"):
        run_build(["dpkg", "--extract", package, "root"], directory)
    shutil.rmtree(state)
