"""The JDBC source on PostgreSQL and MariaDB, where transactions commit in any order."""

import contextlib
import datetime
import random
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from kafkalite.connect import ConnectError
from kafkalite.connect._connectors.jdbc import JdbcSource
from tests.support.jdbc import Poller, problems
from tests.support.wait import wait_until
from tests.unit.connect.jdbc.test_source import (
    BY_BOTH,
    BY_TIME,
    TestSourceOfAnyDatabase,  # noqa: F401
    utc,
)

BY_ID = {"mode": "incrementing"}
TABLE = "create table t (id {serial}, at {stamp} not null, n int)"
INSERT = "insert into t (at) values ({now})"


def reader(db):
    """The login of a new user, who may only read the table t."""
    name, password = f"reader_{secrets.token_hex(4)}", "pä$$ &wörd"
    if db.name == "postgres":
        db(f"create user {name} password '{password}'")
    else:
        db(f"create user {name} identified by '{password}'")
    db(f"grant select on t to {name}")
    return {"connection_user": name, "connection_password": password}


def held_back(source):
    wait_until(lambda: source.poll() or source.figures.get("waiting_for"), "the source to wait")
    return source.poll() == []


@pytest.mark.parametrize("mode", [BY_ID, BY_TIME, BY_BOTH])
def test_a_row_that_commits_late_is_read_by_a_user_with_no_privileges(db, mode):
    db(TABLE)
    slow = db.session()
    slow("begin")
    slow("insert into t (at) values ('2020-01-01 00:00:01')")
    db("insert into t (at) values ('2020-01-01 00:00:02')")
    with Poller(db, **mode, **reader(db)) as source:
        assert held_back(source)
        slow("commit")
        assert source.until(2) == [1, 2]
    assert "waiting_for" not in source.figures


def test_with_the_wait_turned_off_that_row_is_lost(db):
    db(TABLE)
    slow = db.session()
    slow("begin")
    slow(INSERT)
    db(INSERT)
    with Poller(db, **BY_ID, wait_for_open_transactions=False) as source:
        source.until(1)
        slow("commit")
        assert source.until(1) == [2]


def test_a_rollback_or_a_writer_of_another_table_holds_nothing_back(db):
    db(TABLE)
    db("create table other (id {serial}, n int)")
    slow, unrelated = db.session(), db.session()
    unrelated("begin")
    unrelated("insert into other (n) values (1)")
    slow("begin")
    slow(INSERT)
    db(INSERT)
    with Poller(db, **BY_ID, table_whitelist="t") as source:
        assert held_back(source)
        slow("rollback")
        assert source.until(1) == [2]


def test_a_query_waits_too(db):
    db(TABLE)
    slow = db.session()
    slow("begin")
    slow(INSERT)
    db(INSERT)
    query = {"query": "select id from t", "topic_prefix": "q", "incrementing_column_name": "id"}
    with Poller(db, **BY_ID, **query) as source:
        assert held_back(source)
        slow("commit")
        assert source.until(2) == [1, 2]


def test_writers_that_commit_in_any_order_lose_no_row(db):
    db(TABLE)
    is_over = threading.Event()

    def write(seed, run):
        dice = random.Random(seed)
        while not is_over.is_set():
            run("begin")
            run(INSERT)
            time.sleep(dice.expovariate(30))
            run("commit" if dice.random() < 0.9 else "rollback")

    with contextlib.ExitStack() as stack:
        login = reader(db)
        sources = [stack.enter_context(Poller(db, **m, **login)) for m in (BY_ID, BY_TIME, BY_BOTH)]
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(is_over.set)
        writers = [pool.submit(write, seed, db.session()) for seed in range(4)]
        wait_until(lambda: all([len(one.poll()) > 50 for one in sources]), "rows")  # noqa: C419
        is_over.set()
        for writer in writers:
            writer.result()
        ids = [number for (number,) in db("select id from t order by id")]
        for source in sources:
            assert sorted(source.until(len(ids))) == ids


def test_postgres_an_id_that_is_taken_before_its_insert(pg):
    pg(TABLE)
    slow = pg.session()
    slow("begin")
    slow("select nextval('t_id_seq')")
    pg(INSERT)
    with Poller(pg, **BY_ID, **reader(pg)) as source:
        assert held_back(source)
        slow("insert into t values (1, now())")
        slow("prepare transaction 'late'")
        assert held_back(source)
        pg("commit prepared 'late'")
        assert source.until(2) == [1, 2]


def test_postgres_a_transaction_that_has_not_written_yet_has_its_time_already(pg):
    pg("create table t (id int primary key, at timestamptz not null default now())")
    slow = pg.session()
    slow("begin")
    pg("insert into t values (2)")
    with Poller(pg, **BY_TIME, **reader(pg)) as source:
        assert held_back(source)
        slow("insert into t values (1)")
        slow("commit")
        assert source.until(2) == [1, 2]


def test_postgres_a_sequence_that_is_not_used_in_order_is_refused(pg):
    pg('create table "T" ("Id" int generated always as identity (cache 20) primary key)')
    assert "CACHE 1" in problems(JdbcSource, {**pg.config, **BY_ID})[0]


@pytest.mark.parametrize("kind", ["date", "zoned"])
def test_resuming_by_a_date_or_a_timestamp_with_a_zone(db, kind):
    zoned = "timestamptz" if db.name == "postgres" else "timestamp"
    db(f"create table t (id int primary key, at {zoned if kind == 'zoned' else kind} not null)")
    db("insert into t values (1, '2020-01-01'), (2, '2020-01-01'), (3, '2020-01-02')")
    config = {**BY_TIME, "db_timezone": "America/New_York", "batch_max_rows": 1}
    with Poller(db, **config) as source:
        assert source.until(3) == [1, 2, 3]
    with Poller(db, source.stored(batches=1), **config) as source:
        assert source.until(2) == [2, 3]


def test_postgres_a_write_straight_to_a_partition(pg):
    pg(
        "create table t (id int primary key, twice int generated always as (2 * id) stored)"
        " partition by range (id)"
    )
    pg("create table low partition of t for values from (0) to (2)")
    pg("create table high partition of t default")
    slow = pg.session()
    slow("begin")
    slow("insert into low values (1)")
    pg("insert into t values (2)")
    with Poller(pg, **BY_ID, table_whitelist="t") as source:
        assert held_back(source)
        slow("commit")
        source.until(2)
        assert source.poll() == [{"id": 1, "twice": 2}, {"id": 2, "twice": 4}]


@pytest.mark.parametrize("is_privileged", [True, False])
def test_mariadb_a_statement_that_has_its_time_but_no_row_yet(maria, is_privileged):
    maria(TABLE)
    gate, slow = f"gate{secrets.token_hex(4)}", maria.session()
    maria("select get_lock(?, 0)", gate)
    login = {} if is_privileged else reader(maria)
    with ThreadPoolExecutor() as pool, Poller(maria, **BY_TIME, **login) as source:
        insert = f"insert into t values (1, utc_timestamp(6), get_lock('{gate}', 60))"
        inserting = pool.submit(slow, insert)
        blocked = "select 1 from information_schema.processlist where state = 'User lock'"
        wait_until(lambda: maria(blocked), "the insert to start")
        maria("insert into t values (2, utc_timestamp(6), 0)")
        assert held_back(source)
        maria("select release_lock(?)", gate)
        inserting.result()
        assert source.until(2) == [1, 2]


def test_mariadb_an_unseen_statement_that_outlasts_the_wait_stops_the_task(maria, monkeypatch):
    monkeypatch.setattr("kafkalite.connect._connectors.jdbc.databases.mysql.UNSEEN_STATEMENT_S", 0)
    maria(TABLE)
    gate, slow = f"gate{secrets.token_hex(4)}", maria.session()
    maria("select get_lock(?, 0)", gate)
    with ThreadPoolExecutor() as pool, Poller(maria, **BY_TIME, **reader(maria)) as source:
        pool.submit(slow, f"insert into t values (1, utc_timestamp(6), get_lock('{gate}', 60))")
        blocked = "select 1 from information_schema.processlist where state = 'User lock'"
        wait_until(lambda: maria(blocked), "the insert to start")
        maria("insert into t values (2, utc_timestamp(6), 0)")
        try:
            with pytest.raises(ConnectError, match="GRANT PROCESS"):
                source.until(1)
        finally:
            maria("select release_lock(?)", gate)


def test_mariadb_rows_before_an_uncommitted_one_are_read(maria):
    maria(TABLE)
    maria("insert into t (id, at) values (1, {now}), (2, {now}), (4, {now})")
    slow = maria.session()
    slow("begin")
    slow("delete from t where id = 1")
    slow("insert into t (id, at) values (3, {now})")
    with Poller(maria, **BY_ID) as source:
        assert source.until(2) == [1, 2]
        slow("commit")
        assert source.until(4) == [1, 2, 3, 4]


def test_mariadb_a_zero_date_in_the_timestamp_column(maria):
    maria(TABLE)
    maria("insert into t (at) values ('2020-01-01'), ('0000-00-00')")
    url = f"{maria.server.jdbc_url}?zeroDateTimeBehavior=convertToNull"
    with Poller(maria, **BY_BOTH, connection_url=url, batch_max_rows=1) as source:
        assert source.until(2) == [2, 1]
    record = source.records[0]
    assert (record.value["at"], record.value_schema.by_name["at"].optional) == (None, True)


def read_back(db, cases, **config):
    """Each case is a column's type, a literal, and the Connect type and value expected of it."""
    db(f"create table t ({', '.join(f'c{n} {case[0]}' for n, case in enumerate(cases))})")
    db(f"insert into t values ({', '.join(case[1] for case in cases)})")
    db(f"insert into t values ({', '.join(['null'] * len(cases))})")
    with Poller(db, mode="bulk", **config) as source:
        row, nulls = source.poll()
    assert set(nulls.values()) == {None}
    schemas = [field.schema for field in source.records[0].value_schema.fields]
    return [(s.logical or s.type, value) for s, value in zip(schemas, row.values(), strict=True)]


def test_postgres_types(pg):
    pg("create type mood as enum ('ok'); create domain small as smallint")
    noon = datetime.time(12, 0, 0, 1)
    cases = [
        ("small", "-32768", "int16", -32768),
        ("real", "'-Infinity'", "float", float("-inf")),
        ("double precision", "0.30000000000000004", "double", 0.1 + 0.2),
        ("numeric", "1e40 + 0.001", "Decimal", Decimal(f"{10**40}.001")),
        ("numeric(3, -2)", "12300", "Decimal", Decimal(12300)),
        ("char(3)", "'a'", "string", "a  "),
        ("time", "'12:00:00.000001'", "Time", noon),
        ("timetz", "'12:00+01'", "string", "12:00:00+01"),
        ("timestamp", "'2020-07-01 12:00'", "Timestamp", utc("2020-07-01 10:00")),
        ("timestamptz", "'2020-07-01 12:00+05'", "Timestamp", utc("2020-07-01 07:00")),
        ("interval", "'1 month 2 seconds'", "string", "1 mon 00:00:02"),
        ("uuid", f"'{'0' * 31}a'", "string", "00000000-0000-0000-0000-00000000000a"),
        ("jsonb", """'{"n": 0.10000000000000000001}'""", "string", '{"n": 0.10000000000000000001}'),
        ("inet", "'::1'", "string", "::1"),
        ("mood", "'ok'", "string", "ok"),
        ("mood[]", "'{ok}'", "string", "{ok}"),
        ("bit(3)", "'101'", "string", "101"),
        ("int4range", "'[1,3)'", "string", "[1,3)"),
        ("int[]", "'{1,null}'", "array", [1, None]),
        ("numeric(4, 1)[]", "'{1.5}'", "array", [Decimal("1.5")]),
        ("jsonb[]", "array['1'::jsonb]", "array", ["1"]),
    ]
    assert read_back(pg, cases, db_timezone="Europe/Oslo") == [case[2:] for case in cases]


def test_mariadb_types(maria):
    maria("set time_zone = '+05:00', sql_mode = ''")
    cases = [
        ("tinyint(1)", "-128", "int8", -128),
        ("tinyint unsigned", "255", "int16", 255),
        ("smallint unsigned", "65535", "int32", 65535),
        ("mediumint unsigned", "16777215", "int32", 16777215),
        ("int unsigned", "4294967295", "int64", 2**32 - 1),
        ("bigint unsigned", "18446744073709551615", "Decimal", Decimal(2**64 - 1)),
        ("decimal(65, 30)", f"0.{'1' * 30}", "Decimal", Decimal(f"0.{'1' * 30}")),
        ("bit(1)", "0", "boolean", False),
        ("bit(9)", "257", "bytes", b"\1\1"),
        ("year", "2020", "int32", 2020),
        ("time(6)", "'12:00:00.000001'", "Time", datetime.time(12, 0, 0, 1)),
        ("datetime", "'2020-07-01 12:00'", "Timestamp", utc("2020-07-01 10:00")),
        ("timestamp null", "'2020-07-01 12:00'", "Timestamp", utc("2020-07-01 07:00")),
        ("date", "'0000-00-00'", "Date", None),
        ("varchar(3) character set latin1 collate latin1_bin", "'å'", "string", "å"),
        ("binary(2)", "'a'", "bytes", b"a\0"),
        ("enum('a', 'b')", "'b'", "string", "b"),
        ("set('a', 'b')", "'a,b'", "string", "a,b"),
        ("json", "'[1]'", "string", "[1]"),
        ("inet6", "'::1'", "string", "::1"),
    ]
    url = f"{maria.server.jdbc_url}?zeroDateTimeBehavior=convertToNull&useSSL=false"
    found = read_back(maria, cases, db_timezone="Europe/Oslo", connection_url=url)
    assert found == [case[2:] for case in cases]


@pytest.mark.parametrize(
    ("server", "declared", "value", "cause"),
    [
        ("pg", "numeric", "'NaN'", "odd holds 'NaN'"),
        ("pg", "timestamp", "'infinity'", "infinity"),
        ("pg", "date", "'0001-01-01 BC'", "BC"),
        ("pg", "time", "'24:00'", "24:00"),
        ("pg", "int[]", "'{{1},{2}}'", "several dimensions"),
        ("maria", "time", "'-01:00'", "not a time of day"),
        ("maria", "datetime", "'0000-00-00'", "zeroDateTimeBehavior"),
    ],
)
def test_a_value_that_connect_cannot_hold_stops_the_task(request, server, declared, value, cause):
    db = request.getfixturevalue(server)
    db(f"create table t (odd {declared})")
    db(f"insert into t values ({value})")
    with Poller(db, mode="bulk") as source, pytest.raises(ConnectError, match=f"t: .*{cause}"):
        source.poll()


def test_a_column_may_change_its_type_or_become_optional(db):
    db("create table t (id int primary key, n int not null)")
    db("insert into t values (1, 1)")
    with Poller(db, **BY_ID) as source:
        source.until(1)
        on_postgres = "alter n type text, alter n drop not null"
        db(f"alter table t {on_postgres if db.name == 'postgres' else 'modify n text'}")
        db("insert into t values (2, 'two'), (3, null)")
        source.until(3)
    assert [record.value["n"] for record in source.records] == [1, "two", None]
    schema = source.records[2].value_schema.by_name["n"]
    assert (schema.type, schema.optional) == ("string", True)


def test_postgres_tables_of_one_name_in_two_schemas(pg):
    pg("create schema other; create table t (id int); create table other.t (id int)")
    pg("insert into other.t values (1)")
    config = {**pg.config, "mode": "bulk"}
    assert "other.t and public.t would share a topic" in problems(JdbcSource, config)[0]
    for choice in ({"schema_pattern": "oth%"}, {"table_whitelist": '"other"."t"'}):
        with Poller(pg, mode="bulk", **choice) as source:
            assert source.poll() == [{"id": 1}]
        assert source.batches[0].partition == {"protocol": "1", "table": "other.t"}


def test_a_refused_login_or_tls_is_reported_without_the_password(db):
    config = {**db.config, "mode": "bulk"}
    [problem] = problems(JdbcSource, {**config, "connection.password": "hunter2"})
    assert problem.startswith("connection.url: ")
    assert "hunter2" not in problem
    tls = "ssl=true" if db.name == "postgres" else "sslMode=REQUIRED"
    [problem] = problems(JdbcSource, {**config, "connection.url": f"{db.server.jdbc_url}?{tls}"})
    assert "SSL" in problem or "certificate" in problem
