"""A table goes through a real broker to another, and both tasks are killed on the way."""

import uuid

from kafkalite.connect import run_connector
from tests.support.databases.under_test import OnSqlite, SqliteFile


def test_each_row_arrives_once_and_a_bad_one_is_a_dead_letter(kafka_session, tmp_path):
    name, bootstrap = uuid.uuid4().hex, kafka_session.bootstrap_servers
    with OnSqlite(SqliteFile(tmp_path / "a")) as one, OnSqlite(SqliteFile(tmp_path / "b")) as other:
        one("create table t (id integer primary key, price decimal(6, 2) default 9, at timestamp)")
        other("create table t (id integer check (id != 2), price decimal(6, 2), at timestamp)")
        source = {"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", **one.config}
        source |= {"name": f"{name}-in", "mode": "incrementing", "topic.prefix": name}
        sink = {"connector.class": "JdbcSink", "name": name, "topics": f"{name}t", **other.config}
        sink |= {"table.name.format": "t", "errors.tolerance": "all"}
        sink |= {"errors.deadletterqueue.topic.name": f"{name}-dead"}
        once = {"exactly.once.source.support": "enabled"}
        for first in (1, 4):
            for number, price in enumerate([12.5, 1, None], first):
                one("insert into t values (?, ?, '2020-01-01 00:00:01.250000')", number, price)
            wanted = one("select * from t where id != 2")
            with (
                run_connector(bootstrap, source, worker=once) as reading,
                run_connector(bootstrap, sink) as writing,
            ):
                writing.wait_until(lambda rows=wanted: len(other("select * from t")) >= len(rows))
                writing.kill()
                reading.kill()
            assert other("select * from t") == wanted
    assert "deleted" in reading.warnings[0].message
    assert len(kafka_session.read(f"{name}t")) == 6
    [letter] = kafka_session.read(f"{name}-dead")
    assert b'"id":2' in letter.value
