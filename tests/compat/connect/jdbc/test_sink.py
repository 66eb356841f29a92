"""The JDBC sink on PostgreSQL and MariaDB."""

import datetime
import secrets
from decimal import Decimal

import pytest

from kafkalite.connect import ConnectError, Outage, Schema
from tests.support.jdbc import Writer
from tests.support.wait import wait_until
from tests.unit.connect.jdbc.test_sink import (
    MIRROR,
    TestSinkOfAnyDatabase,  # noqa: F401
    numbered,
    rows,
)


def test_nothing_is_cut_short(db):
    small = "real" if db.name == "postgres" else "float"
    whole = "timestamp(0)" if db.name == "postgres" else "datetime"
    db(f"create table t (n smallint, name varchar(3), f {small}, at {whole}, d decimal(3, 1))")
    bad = [{"n": 40000}, {"name": "four"}, {"name": "abc "}, {"f": 0.123456789}, {"f": 1e39}]
    bad += [{"at": "2020-01-01 00:00:00.5"}, {"d": 100}, {"name": "\ud800"}]
    with Writer(db) as sink:
        sink.write(*bad, {"n": 1, "name": "😀😀😀", "f": 0.1, "at": "2020-01-01", "d": 99.9})
    assert list(sink.rejected) == list(range(len(bad)))
    assert rows(db) == [(1, "😀😀😀", 0.1, datetime.datetime(2020, 1, 1), Decimal("99.9"))]


def test_a_lost_connection_is_an_outage_and_no_dead_letter(db):
    db("create table t (id int)")
    with Writer(db) as sink:
        sink.write({"id": 0})
        if db.name == "postgres":
            theirs = "datname = current_database() and pid != pg_backend_pid()"
            db(f"select pg_terminate_backend(pid, 30000) from pg_stat_activity where {theirs}")
        else:
            theirs = "db = database() and id != connection_id()"
            sessions = f"select id from information_schema.processlist where {theirs}"
            db(f"kill {db(sessions)[0][0]}")
            wait_until(lambda: not db(sessions), "the connection to end")
        records = sink.records(numbered(1, 2))
        with pytest.raises(Outage):
            sink.sink.write(records)
        sink.sink.write(records)
    assert (rows(db), sink.rejected) == ([(0,), (1,), (2,)], {})


def test_a_user_who_may_not_create_tables(db):
    db("create table t (id int primary key, n int)")
    name = f"writer_{secrets.token_hex(4)}"
    db(f"create user {name} {'password' if db.name == 'postgres' else 'identified by'} 'secret'")
    db(f"grant select, insert, update on t to {name}")
    login = {"connection_user": name, "connection_password": "secret"}
    with pytest.raises(ConnectError, match=r"offsets\.table\.name"):
        Writer(db, **login)
    with Writer(db, **login, offsets_table_name="") as sink:
        sink.write({"id": 1})
    with Writer(db, **login, **MIRROR) as sink:
        sink.write({"n": 2}, keys=[2])
        with pytest.raises(ConnectError, match="denied"):
            sink.write(None, keys=[2])
    assert (rows(db), sink.rejected) == ([(1, None), (2, 2)], {})


def test_postgres_a_constraint_that_is_checked_at_the_commit(pg):
    pg("create table t (id int primary key, up int references t deferrable initially deferred)")
    with Writer(pg) as sink:
        sink.write({"id": 1}, {"id": 2, "up": 9}, {"id": 3, "up": 1}, {"id": 4, "up": "\0"})
    assert (rows(pg, "id"), list(sink.rejected)) == ([(1,), (3,)], [1, 3])


def test_postgres_types_that_others_lack(pg):
    pg("create type mood as enum ('ok'); create domain price as numeric(4, 2)")
    pg("create table t (u uuid, m mood, j jsonb, a int[], p price, s text, c money, w mood[])")
    value = {"u": "0" * 32, "m": "ok", "j": {"n": [1]}, "a": [1, None], "p": 1.5, "c": 2.25}
    with Writer(pg) as sink:
        sink.write({**value, "w": ["ok"]}, {"m": "sad"}, {"a": [1.5]}, {"p": 1.555}, {"s": "\0"})
    assert list(sink.rejected) == [1, 2, 3, 4]
    found = pg("select u::text, m::text, j, a, p, c::numeric, w::text from t")
    zeros = "00000000-0000-0000-0000-000000000000"
    assert found == [(zeros, "ok", {"n": [1]}, [1, None], 1.5, 2.25, "{ok}")]


def test_postgres_columns_for_debeziums_types(pg):
    def debezium(kind, name):
        return Schema(kind, name=f"io.debezium.{name}")

    days = Schema.array(debezium("int32", "time.Date"))
    fields = {
        "z": (debezium("string", "time.ZonedTimestamp"), "2020-01-01T00:00:00.000001Z"),
        "e": (debezium("int64", "time.MicroTimestamp"), 9223372036825200000),
        "i": (debezium("int64", "time.MicroDuration"), -1),
        "j": (debezium("string", "data.Json"), '{"a": 1}'),
        "d": (days, [0, None]),
        "s": (Schema.array(Schema("string")), ["a,b"]),
        "f": (Schema("double"), float("nan")),
    }
    schema = Schema.struct({name: one for name, (one, _) in fields.items()})
    with Writer(pg, auto_create=True) as sink:
        sink.write({name: value for name, (_, value) in fields.items()}, schema=schema)
    pg("set time zone 'UTC'")
    found = pg("select z::text, e::text, extract(epoch from i), j, d::text, s, f::text from t")
    stamp, instant = "2020-01-01 00:00:00.000001+00", Decimal("-0.000001")
    assert found == [(stamp, "infinity", instant, {"a": 1}, "{1970-01-01,NULL}", ["a,b"], "NaN")]


def test_postgres_schemas_and_the_case_of_names(pg):
    pg("create schema other; create table other.known (id int)")
    config = {"auto_create": True, "table_name_format": "other.${topic}"}
    with Writer(pg, **config, quote_sql_identifiers="never") as sink:
        sink.write({"ID": 1}, {"x" * 64: 1}, topic="Orders")
    assert (pg("select id from other.orders"), list(sink.rejected)) == ([(1,)], [1])
    with Writer(pg) as sink:
        sink.write({"id": 2}, topic="other.known")
    url = f"{pg.server.jdbc_url}?currentSchema=other"
    with Writer(pg, connection_url=url) as sink:
        sink.write({"id": 3}, topic="known")
    assert pg("select id from other.known order by 1") == [(2,), (3,)]


def test_mariadb_a_table_that_cannot_roll_back_is_refused(maria):
    maria("create table t (id int) engine = MyISAM")
    with Writer(maria) as sink, pytest.raises(ConnectError, match="InnoDB"):
        sink.write({"id": 1})


def test_mariadb_an_upsert_changes_only_the_row_of_its_key(maria):
    maria("create table t (id int primary key, mail varchar(9) unique, n int)")
    with Writer(maria, **MIRROR) as sink:
        sink.write(
            {"mail": "a", "n": 1}, {"mail": "a", "n": 2}, {"mail": "b", "n": 3}, keys=[1, 2, 1]
        )
    assert (rows(maria), list(sink.rejected)) == ([(1, "b", 3)], [1])
