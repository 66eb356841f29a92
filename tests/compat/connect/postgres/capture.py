"""One connector on one database, and its topics as librdkafka reads them."""

import collections
import contextlib
import json
import signal
import subprocess
import sys
from pathlib import Path

from psycopg.rows import dict_row

from kafkalite.client.blocking import Admin
from kafkalite.connect import run_connector
from tests.support.ecosystem.results import Tail
from tests.support.wait import wait_until

EXACTLY_ONCE = {"exactly.once.source.support": "enabled"}


def config_for(postgres, name):
    return {
        "name": name,
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "database.hostname": postgres.host,
        "database.port": str(postgres.port),
        "database.user": postgres.user,
        "database.password": postgres.password,
        "database.dbname": postgres.database,
        "topic.prefix": name,
        "slot.name": name,
    }


def payload(data):
    return None if data is None else json.loads(data)["payload"]


class Capture(contextlib.ExitStack):
    def __init__(self, bootstrap, postgres):
        super().__init__()
        self.bootstrap = bootstrap
        self.postgres = postgres
        self.name = postgres.database
        self.config = config_for(postgres, self.name) | {"table.poll.interval.ms": "100"}
        self.worker = {**EXACTLY_ONCE, "offset.flush.interval.ms": "50"}
        self.db = self.enter_context(postgres.connect())
        self._admin = self.enter_context(Admin(bootstrap))
        self._tails = {}
        self._parsed = collections.defaultdict(list)

    def sql(self, statements, values=None):
        return self.db.execute(statements, values)

    def value(self, query):
        return self.sql(query).fetchone()[0]

    @contextlib.contextmanager
    def running(self, settings=None):
        config = self.config | (settings or {})
        with run_connector(self.bootstrap, config, worker=self.worker) as self.run:
            yield self.run

    @contextlib.contextmanager
    def streaming(self, settings=None):
        """Running, and past its snapshot."""
        with self.running(settings) as run:
            run.wait_until(lambda: run.figures().get("phase") == "streaming")
            yield run

    @contextlib.contextmanager
    def doomed(self, after, settings=None, fate=signal.SIGKILL):
        """A process that runs the connector until so many records are durable."""
        config = self.config | (settings or {})
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.compat.connect.postgres.doomed"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=Path(__file__).parents[4],
        )
        with process:
            try:
                json.dump([self.bootstrap, config, self.worker, after, fate], process.stdin)
                process.stdin.close()
                yield process
            finally:
                process.kill()

    def kill_after(self, count, settings=None):
        with self.doomed(count, settings) as process:
            errors = process.stderr.read()
            assert process.wait() == -signal.SIGKILL, errors

    def messages(self, topic):
        if topic not in self._tails:
            if topic not in self._admin.list_topics():
                return []
            self._tails[topic] = self.enter_context(Tail(self.bootstrap, topic))
        return self._tails[topic].so_far()

    def events(self, table):
        """Each record's key and value. `table` may be a whole topic name."""
        topic = table if self.name in table else f"{self.name}.public.{table}"
        parsed = self._parsed[topic]
        parsed += [
            (payload(m.key()), payload(m.value())) for m in self.messages(topic)[len(parsed) :]
        ]
        return parsed

    def wait_for(self, table, count):
        self.run.wait_until(lambda: len(self.events(table)) >= count)
        return self.events(table)

    def ops(self, table):
        """As letters, with `-` for a tombstone."""
        return "".join(value["op"] if value else "-" for _, value in self.events(table))

    def fold(self, table):
        """What compaction would leave: each key's last value, unless that is a tombstone."""
        last = {key["id"]: value for key, value in self.events(table) if key}
        return {key: value["after"] for key, value in last.items() if value}

    def rows(self, table):
        with self.db.cursor(row_factory=dict_row) as cursor:
            return {row["id"]: row for row in cursor.execute(f'select * from "{table}"')}

    def check_mirror(self, table):
        rows = self.rows(table)
        with contextlib.suppress(TimeoutError):
            self.run.wait_until(lambda: self.fold(table) == rows)
        assert self.fold(table) == rows

    def wait_for_warning(self, words):
        self.run.wait_until(lambda: any(words in w for w in self.run.figures().get("warnings", ())))

    def published(self):
        return {name for (name,) in self.sql("select tablename from pg_publication_tables")}

    def drop_slot(self):
        self.wait_for_free_slot()
        self.sql("select pg_drop_replication_slot(%s)", [self.name])

    def is_slot_read(self):
        """The connection that creates a slot holds it for a moment too, and does not stream."""
        readers = """select from pg_replication_slots s join pg_stat_replication r
            on r.pid = s.active_pid where slot_name = %s and state <> 'startup'"""
        return self.sql(readers, [self.name]).rowcount > 0

    def wait_for_free_slot(self):
        held = "select from pg_replication_slots where slot_name = %s and active"
        wait_until(lambda: not self.sql(held, [self.name]).rowcount, "the slot to be released")
