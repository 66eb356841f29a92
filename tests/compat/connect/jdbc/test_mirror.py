"""A PostgreSQL table's changes, through ExtractNewRecordState, to a table in each database."""

import contextlib
import secrets
from decimal import Decimal

from kafkalite.connect import run_connector
from tests.support.databases.under_test import OnPostgres, OnSqlite, SqliteFile

MIRROR = {
    "connector.class": "JdbcSink",
    "table.name.format": "mirror",
    "transforms": "unwrap",
    "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
    "insert.mode": "upsert",
    "pk.mode": "record_key",
    "delete.enabled": True,
    "auto.create": True,
    "auto.evolve": True,
}
TABLE = """
    create table orders (
        id int primary key, big text, n int default 7, price numeric(8, 2), exact numeric,
        day date, at timestamp, zoned timestamptz, span interval, tags text[], doc jsonb, u uuid
    );
    alter table orders alter big set storage external
"""
ROW = """
    insert into orders values (
        ?, repeat('x', 9000), null, 12.34, 0.12345678901234567890123, '2020-02-29',
        '2020-01-01 00:00:00.000001', '2020-01-01 00:00+01', '90 seconds', '{a,"b c"}', '{"a": 1}',
        gen_random_uuid()
    )
"""


def common(db, table):
    found = db(f"select id, big, n, price, exact, day, at from {table} order by id")
    return [(*row[:3], *map(Decimal, map(str, row[3:5])), *map(str, row[5:])) for row in found]


def has_caught_up(db):
    with contextlib.suppress(Exception):  # The table, or its last column, is still to come.
        return db("select 1 from mirror where added = 1")


def test_each_mirror_ends_as_the_table_does(kafka_session, postgres_server, pg, maria, tmp_path):
    name, at, bootstrap = f"m{secrets.token_hex(4)}", pg.server, kafka_session.bootstrap_servers
    source = {"connector.class": "PostgresConnector", "name": name, "topic.prefix": name}
    source |= {"database.hostname": at.host, "database.port": at.port, "slot.name": name}
    source |= {"database.user": at.user, "database.password": at.password}
    source |= {"database.dbname": at.database, "plugin.name": "pgoutput"}
    pg(TABLE)
    for number in (1, 2, 3):
        pg(ROW, number)
    with contextlib.ExitStack() as stack:
        other = stack.enter_context(OnPostgres(stack.enter_context(postgres_server.new_database())))
        lite = stack.enter_context(OnSqlite(SqliteFile(tmp_path / "mirror.db")))
        capture = stack.enter_context(run_connector(bootstrap, source))
        capture.wait_until(capture.offsets)
        pg("update orders set n = 1 where id = 1")
        pg("delete from orders where id = 2")
        pg("update orders set id = 4 where id = 3")
        pg("alter table orders add added int; update orders set added = 1 where id = 1")
        for db in (lite, other, maria):
            sink = {
                **MIRROR,
                **db.config,
                "name": name + db.name,
                "topics": f"{name}.public.orders",
            }
            with run_connector(bootstrap, sink) as run:
                run.wait_until(lambda db=db: has_caught_up(db))
            assert common(db, "mirror") == common(pg, "orders")
        assert other("select * from mirror order by id") == pg("select * from orders order by id")
