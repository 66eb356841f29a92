"""SQL servers, on a thread or as processes, and a plain client of their routes."""

import contextlib
import json
import signal
import subprocess
import uuid
from decimal import Decimal

import httpx

from kafkalite.sql.server import embedded
from tests.support.commands import command_path
from tests.support.ports import free_port
from tests.support.wait import wait_until

DELIMITED = {"Accept": "application/vnd.ksqlapi.delimited.v1"}
EARLIEST = {"auto.offset.reset": "earliest"}


def service_id():
    return f"s{uuid.uuid4().hex[:8]}_"


def parse(line):
    return json.loads(line, parse_float=Decimal)


class Refused(Exception):
    def __init__(self, body):
        super().__init__(body["message"])
        self.body = body


class SqlClient:
    def __init__(self, url, login=None):
        self.url = url
        self.http = httpx.Client(
            base_url=url, auth=login, timeout=60, trust_env=False, verify=False
        )

    def run(self, text, properties=EARLIEST):
        """The entities of /ksql."""
        reply = self.http.post("/ksql", json={"ksql": text, "streamsProperties": properties})
        if reply.is_error:
            raise Refused(reply.json())
        return reply.json()

    def rows(self, text, properties=EARLIEST):
        """All that a query gives, which must end by itself."""
        with self.follow(text, properties) as answer:
            return [line["row"]["columns"] for line in answer if "row" in line]

    @contextlib.contextmanager
    def follow(self, text, properties=None):
        body = {"ksql": text, "streamsProperties": properties}
        with self.http.stream("POST", "/query", json=body, headers=DELIMITED) as reply:
            if reply.is_error:
                raise Refused(parse(reply.read()))
            yield Answer(reply)

    def until_rows(self, text, expected, timeout_s=60):
        """Until a pull query gives these, in any order."""

        def found():
            return sorted(self.rows(text), key=repr)

        wanted = sorted(expected, key=repr)
        with contextlib.suppress(AssertionError):
            wait_until(lambda: found() == wanted, timeout_s=timeout_s)
        assert found() == wanted

    def queries(self):
        return {query["id"]: query for query in self.run("SHOW QUERIES;")[0]["queries"]}

    def explain(self, subject):
        return self.run(f"EXPLAIN {subject};")[0]["queryDescription"]


class Answer:
    """The lines of /query after its header."""

    def __init__(self, reply):
        self._lines = filter(None, reply.iter_lines())
        self.header = next(self)["header"]

    def __iter__(self):
        return self

    def __next__(self):
        line = parse(next(self._lines))
        if "errorMessage" in line:
            raise Refused(line["errorMessage"])
        return line

    def take(self, count):
        return [next(self)["row"]["columns"] for _ in range(count)]


@contextlib.contextmanager
def on_thread(bootstrap, service=None, **options):
    with embedded(bootstrap, service_id=service or service_id(), **options) as server:
        client = SqlClient(server.url, server.login)
        with client.http:
            yield client


class SqlProcess(SqlClient):
    """A real kl-sql-server. It keeps its port and its state through restarts."""

    def __init__(self, bootstrap, service, state_dir, **settings):
        super().__init__(f"http://127.0.0.1:{free_port()}")
        self.settings = {
            "listeners": self.url,
            "bootstrap.servers": bootstrap,
            "ksql.service.id": service,
            "ksql.streams.state.dir": state_dir,
            **{name.replace("_", "."): value for name, value in settings.items()},
        }

    def start(self):
        overrides = [f"--override={name}={value}" for name, value in self.settings.items()]
        command = [command_path("kl-sql-server"), *overrides]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.url in self.process.stdout.readline()
        return self

    def kill(self):
        with self.process:
            self.process.kill()

    def stop(self):
        with self.process:
            self.process.terminate()
        assert self.process.returncode == 128 + signal.SIGTERM

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        self.http.close()
