"""Change capture beside Debezium, and its memory as tables and transactions grow."""

import contextlib
import functools
import json
from typing import NamedTuple

from kafkalite.client.blocking import Consumer
from tests.bench.connect.stage import Stage, memory_row, row, speed_row
from tests.bench.connect.workers import Worker
from tests.support.history import Violation

_ORDERS = """create table orders (id int8 primary key, customer int not null, item text not null,
    note text, price numeric(10, 2), paid bool, placed timestamptz)"""
_INSERT = """insert into orders select n, n % 9973, 'item ' || md5(n::text),
    case when n % 3 = 0 then 'leave at door ' || n end, n % 100000 / 100.0, n % 2 = 0,
    '2025-01-01'::timestamptz + n * interval '1.234567 s' from generate_series({}, {}) n"""
_PER_TRANSACTION = 100
# Ten million envelopes with their schemas would take 30 GB of the broker's disk.
_SMALL_RECORDS = {
    "key.converter": "org.apache.kafka.connect.json.JsonConverter",
    "key.converter.schemas.enable": "false",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter.schemas.enable": "false",
    "producer.override.compression.type": "lz4",
    "extended.headers.enabled": "false",
}


class _Database(contextlib.ExitStack):
    def __init__(self, stage):
        super().__init__()
        self._stage = stage
        self._checked = set()

    def __enter__(self):
        from tests.support.databases.postgres import running_postgres

        self._server = self.enter_context(
            running_postgres(self._stage.cluster.directory / "pg.log")
        )
        self.sql = self.enter_context(self._server.connect()).execute
        self.sql("create publication dbz_publication for all tables")
        return self

    def mark(self):
        """Each round of a stream reads the log from here, through its own copy of this slot."""
        made = "select lsn - '0/0' from pg_create_logical_replication_slot('mark', 'pgoutput')"
        self._mark = int(self.sql(made).fetchone()[0])

    @contextlib.contextmanager
    def _from_mark(self, worker, config):
        """With no stored offset, Debezium would begin at the log's end."""
        name = config["topic.prefix"]
        created = {"name": name, "config": config, "initial_state": "STOPPED"}
        worker.ask("POST", "/connectors", json=created)
        offset = dict.fromkeys(["lsn", "lsn_proc", "lsn_commit"], self._mark)
        stored = {"partition": {"server": name}, "offset": offset | {"messageType": "COMMIT"}}
        path, body = f"/connectors/{name}", {"offsets": [stored]}
        worker.wait(
            "to store an offset", lambda: worker.http.patch(f"{path}/offsets", json=body).is_success
        )
        worker.ask("PUT", f"{path}/resume")
        yield name
        worker.ask("DELETE", path)

    def play(self, worker, table, count, is_stream=False, settings=None, is_checked=True):
        stage, server = self._stage, self._server
        prefix = stage.cluster.new_name()
        slot, topic = prefix.replace("-", "_"), f"{prefix}.public.{table}"
        stage.admin.create_topic(topic, partitions=1, replication_factor=1)
        if is_stream:
            self.sql("select pg_copy_logical_replication_slot('mark', %s)", [slot])
        config = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": server.host,
            "database.port": str(server.port),
            "database.user": server.user,
            "database.password": server.password,
            "database.dbname": server.database,
            "topic.prefix": prefix,
            "slot.name": slot,
            "table.include.list": f"public.{table}",
            "snapshot.mode": "no_data" if is_stream else "initial",
            "poll.interval.ms": "10",  # Debezium's default of 500 would idle in so short a round.
        }
        config |= settings or {}
        with self._from_mark(worker, config) if is_stream else worker.connector(config) as name:
            outcome = worker.follow(name, lambda: stage.written(topic), count)
            if is_checked and (worker, is_stream) not in self._checked:
                self._checked.add((worker, is_stream))
                self._check(worker, topic, count)
        worker.wait("to release its slot", lambda: self._drop(slot))
        stage.admin.delete_topic(topic)
        return outcome

    def _drop(self, slot):
        dropped = "select pg_drop_replication_slot(slot_name) from pg_replication_slots"
        return self.sql(f"{dropped} where slot_name = %s and not active", [slot]).fetchall()

    def _check(self, worker, topic, count):
        rows = {}
        with Consumer(self._stage.cluster.bootstrap, offset_reset="earliest") as consumer:
            consumer.assign(consumer.partitions(topic))
            while count > 0:
                if not (records := consumer.poll(timeout=30, max_records=5000)):
                    raise Violation(f"{worker.label} left out {count} records")
                count -= len(records)
                for record in records:
                    payload = record.value[record.value.rindex(b'"payload":') + 10 : -1]
                    after = json.loads(payload)["after"]
                    rows[after["id"]] = after["customer"]
        if count or rows != dict(self.sql("select id, customer from orders")):
            raise Violation(f"{worker.label}'s records do not fold to the table")


def beside_debezium(arena):
    with Stage(arena) as stage, _Database(stage) as database:
        count = stage.size(100_000)
        database.sql(_ORDERS)
        database.mark()
        for first in range(1, count, _PER_TRANSACTION):
            last = first + _PER_TRANSACTION - 1
            database.sql(_INSERT.format(first, last))
            if first // _PER_TRANSACTION % 3 == 0:
                database.sql(f"update orders set customer = 0 where id between {first} and {last}")
        [(updated,)] = database.sql(
            f"select count(*) from orders where (id - 1) / {_PER_TRANSACTION} % 3 = 0"
        )
        workers = stage.both()
        for title, total, is_stream in (
            ("snapshot", count, False),
            ("stream", count + updated, True),
        ):
            play = functools.partial(
                database.play, table="orders", count=total, is_stream=is_stream
            )
            played = stage.race(workers, play, warming_s=30)
            yield speed_row(f"change capture, {title} of {total:,} rows", played, at_least=2)
            yield memory_row(f"change capture, {title}", played)


class _Size(NamedTuple):
    label: str


def level_memory(arena):
    with Stage(arena) as stage, _Database(stage) as database:
        sizes = {"small": 100_000, "large": max(stage.size(10_000_000), 200_000)}
        sizes["burst"] = max(sizes["large"] // 10, 200_000)
        for table, count in sizes.items():
            if table == "burst":
                database.mark()
            database.sql(f"create table {table} (id int8, name text)")
            database.sql(f"alter table {table} replica identity full")
            database.sql(
                f"insert into {table} select n, 'row ' || n from generate_series(1, {count}) n"
            )
        peaks = {}
        for table, count in sizes.items():
            with Worker(stage.cluster) as worker:  # A new process has no earlier peak to hide in.
                is_stream = table == "burst"
                outcome = database.play(worker, table, count, is_stream, _SMALL_RECORDS, False)
            peaks[table] = {_Size(f"{count:,} rows"): [outcome]}
        for table, title in ("large", "a large snapshot"), ("burst", "one large transaction"):
            played = peaks[table] | peaks["small"]
            yield row(f"change capture: memory in {title}", "MB", played, "mb", at_most=1.3)


SCENARIOS = {"capture": beside_debezium, "capture-memory": level_memory}
