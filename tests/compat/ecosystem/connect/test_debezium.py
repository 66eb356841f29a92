"""Debezium mirrors a PostgreSQL table as a changelog."""

import collections
import json

import pytest

from tests.support.databases.postgres import running_postgres
from tests.support.ecosystem.connect.worker import Worker
from tests.support.ecosystem.results import Tail, create_topics, wait_on

pytestmark = pytest.mark.timeout(600)

TOPIC = "shop.public.stock"


@pytest.fixture
def postgres(tmp_path):
    with running_postgres(tmp_path / "postgres.log") as server:
        yield server


def connector_for(postgres):
    return {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "database.hostname": postgres.host,
        "database.port": postgres.port,
        "database.user": postgres.user,
        "database.password": postgres.password,
        "database.dbname": postgres.database,
        "topic.prefix": "shop",
        "table.include.list": "public.stock",
    }


def insert(first, last):
    rows = f"select n, 'item № ' || n, n % 7 from generate_series({first}, {last}) n"
    return f"insert into stock {rows}"


def fold(messages):
    """The table that a changelog describes. Only a tombstone removes a row, as in compaction."""
    rows = {}
    for message in messages:
        key = json.loads(message.key())["id"]
        if message.value() is None:
            del rows[key]
        else:
            rows[key] = json.loads(message.value())["after"]
    return rows


def operations(messages):
    return collections.Counter(
        json.loads(each.value())["op"] if each.value() else "tombstone" for each in messages
    )


def test_the_changelog_folds_to_the_table(make_cluster, postgres, tmp_path):
    cluster = make_cluster()
    create_topics(cluster.bootstrap, TOPIC, configs={"cleanup.policy": "compact"})
    postgres.sql("create table stock (id int primary key, name text, amount int)")
    postgres.sql(insert(1, 500))
    expected = collections.Counter()

    def check_mirror(**more):
        expected.update(more)
        wait_on(worker.child, lambda: len(tail.so_far()) >= expected.total(), f"{expected}")
        assert operations(tail.so_far()) == expected
        table = json.loads(postgres.sql("select json_agg(stock) from stock"))
        assert fold(tail.so_far()) == {row["id"]: row for row in table}

    with (
        Worker(tmp_path, cluster.bootstrap, "connect") as worker,
        Tail(cluster.bootstrap, TOPIC) as tail,
    ):
        worker.add_connector("stock", connector_for(postgres))
        check_mirror(r=500)

        postgres.sql(insert(501, 800))
        postgres.sql("update stock set amount = amount + 100 where id % 2 = 0")
        postgres.sql("delete from stock where id % 5 = 0")
        check_mirror(c=300, u=400, d=160, tombstone=160)

        cluster.kill(victim := cluster.controller())
        postgres.sql(insert(5, 5))  # after its tombstone
        postgres.sql("update stock set name = null where id <= 5")
        postgres.sql("update stock set id = 1000 where id = 1")  # a new key: a delete and an insert
        # Connect 4.1's admin client waits for a leader that it has cached until that broker is back
        # (KAFKA-20673). Debezium reads its offsets through that client, and stalls with it.
        cluster.start(victim)
        check_mirror(c=2, u=5, d=1, tombstone=1)
        assert worker.task_states("stock") == ["RUNNING"]
