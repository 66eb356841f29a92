"""The JDBC sink. `TestSinkOfAnyDatabase` also runs on PostgreSQL and MariaDB, in compat."""

import datetime
from decimal import Decimal

import pytest

from kafkalite.client import Offset
from kafkalite.connect import ConnectError, Outage, Schema
from kafkalite.connect._connectors.jdbc import JdbcSink
from kafkalite.connect._context import Context
from tests.support.jdbc import Poller, Writer, problems

MIRROR = {"insert_mode": "upsert", "pk_mode": "record_key", "pk_fields": "id"}
MIRROR |= {"delete_enabled": True}
PLACEHOLDER = "__debezium_unavailable_value"


def rows(db, columns="*"):
    return db(f"select {columns} from t order by 1")


def numbered(*ids):
    return [{"id": one} for one in ids]


class TestSinkOfAnyDatabase:
    def test_order_is_kept_within_a_batch(self, db):
        db("create table t (id int primary key, n int)")
        with Writer(db, **MIRROR) as sink:
            values = [{"n": 1}, None, {"n": 3}, {"n": 4}, {"n": 5}, {"n": 6}, None, None]
            sink.write(*values, keys=[1, 1, 1, 2, 2, 3, 3, 9])
        assert (rows(db), sink.rejected) == ([(1, 3), (2, 5)], {})

    def test_only_bad_rows_are_rejected(self, db):
        db("create table t (id int primary key, n int not null check (n > 0))")
        values = [{"id": number, "n": 1} for number in range(20)]
        bad = {2: {"id": 1, "n": 1}, 3: {"id": 3, "n": -1}, 7: {"id": 7, "n": None}, 9: "text"}
        bad |= {11: {"id": 11, "n": "x"}, 12: {"id": 12, "n": 1, "more": 1}, 19: None}
        with Writer(db) as sink:
            sink.write(*(bad.get(index, value) for index, value in enumerate(values)))
        assert list(sink.rejected) == list(bad)
        assert rows(db, "id") == [(number,) for number in range(20) if number not in bad]
        assert "auto.evolve" in sink.rejected[12]
        assert "delete.enabled" in sink.rejected[19]

    def test_a_replay_inserts_nothing_twice(self, db):
        db("create table t (id int)")
        with Writer(db) as killed:
            killed.write(*numbered(0, 1, 2))
        assert list(killed.group.values()) == [0]
        with Writer(db, killed.group) as sink:
            sink.write(*numbered(0, 1))
            sink.write(*numbered(2, 3))
        assert rows(db) == [(0,), (1,), (2,), (3,)]

    def test_a_task_that_has_been_replaced_writes_nothing_twice(self, db):
        db("create table t (id int)")
        with Writer(db) as old:
            old.write(*numbered(0))
            with Writer(db, dict(old.group)) as new:
                new.write(*numbered(0, 1, 2))
            late = old.records(numbered(1))
            with pytest.raises(Outage, match="Another task"):
                old.sink.write(late)
            old.sink.write(late)
        assert rows(db) == [(0,), (1,), (2,)]

    @pytest.mark.parametrize("keeps_an_offset", [True, False])
    def test_after_a_reset_of_the_offsets_records_are_written_again(self, db, keeps_an_offset):
        db("create table t (id int)")
        with Writer(db) as sink:
            sink.write(*numbered(0, 1))
            sink.flush()
        db("delete from t")
        with Writer(db, dict.fromkeys(sink.group, Offset(0)) if keeps_an_offset else {}) as sink:
            sink.write(*numbered(0, 1))
        assert rows(db) == [(0,), (1,)]

    def test_a_topic_that_begins_again_is_not_taken_for_a_replay(self, db):
        db("create table t (id int)")
        with Writer(db) as sink:
            [first] = sink.records(numbered(0))
            sink.sink.write([first])
            sink.sink.write([first.replace(value={"id": 1})])
        assert rows(db) == [(0,), (1,)]

    def test_a_missing_table_or_key_is_no_fault_of_a_record(self, db):
        with Writer(db, **MIRROR) as sink:
            with pytest.raises(ConnectError, match=r"auto\.create"):
                sink.write({"n": 1}, keys=[1])
            db("create table t (id int, n int)")
            with pytest.raises(ConnectError, match="primary key or a unique index"):
                sink.write({"n": 1}, keys=[1])
            db("create unique index by_id on t (id)")
            sink.write({"n": 1}, {"n": 2}, keys=[1, 1])
        assert (rows(db), sink.rejected) == ([(1, 2)], {})

    def test_every_source_of_keys(self, db):
        def written(table, **config):
            with Writer(db, auto_create=True, table_name_format=table, **config) as sink:
                keys = [{"a": "k", "b": 1}, {"a": "K", "b": 1}, {"a": "k ", "b": 1}]
                sink.write({"id": 1, "n": 1}, {"id": 1, "n": 2}, {"id": 2, "n": 3}, keys=keys)
            return sorted(db(f"select * from {table.replace('${topic}', 't')}"))

        upsert = {"insert_mode": "upsert"}
        assert written("a_${topic}", fields_whitelist="n") == [(1,), (2,), (3,)]
        assert written("b", **upsert, pk_mode="record_value", pk_fields="id") == [(1, 2), (2, 3)]
        assert written("c", **upsert, pk_mode="record_value") == [(1, 1), (1, 2), (2, 3)]
        assert written("d", **upsert, pk_mode="kafka")[1] == ("t", 0, 1, 1, 2)
        assert [row[0] for row in written("e", **upsert, pk_mode="record_key")] == ["K", "k", "k "]

    def test_update_changes_only_rows_that_exist(self, db):
        db("create table t (id int primary key, n int, kept int)")
        db("insert into t values (1, 0, 7)")
        with Writer(db, insert_mode="update", pk_mode="record_value", pk_fields="id") as sink:
            sink.write({"id": 1, "n": 5}, {"id": 2, "n": 6})
        assert rows(db) == [(1, 5, 7)]

    def test_plain_json_makes_and_widens_a_table(self, db):
        with Writer(db, auto_create=True, auto_evolve=True) as sink:
            sink.write({"id": 1, "price": 2, "note": None}, {"id": 2, "price": 2.5, "ok": True})
            sink.write({"id": 3, "note": "late", "tags": ["a", {"b": 1}]})
        assert rows(db, "id, price, ok, note") == [
            (1, 2.0, None, None),
            (2, 2.5, True, None),
            (3, None, None, "late"),
        ]
        assert db("select tags from t where id = 3")[0][0] in ('["a",{"b":1}]', ["a", {"b": 1}])

    def test_plain_json_takes_the_types_of_the_table(self, db):
        db("create table t (id int, at {stamp}, day date, price decimal(6, 2), data {blob})")
        with Writer(db) as sink:
            sink.write(
                {"ID": 1, "at": "2020-01-01T01:00:00.5+01:00", "day": "2020-02-29", "price": 0.1},
                {"id": "2", "at": 1577836800500, "day": 18321, "price": "0.10", "data": "AP8="},
            )
        assert sink.rejected == {}
        for at, day, price in db("select at, day, price from t"):
            assert (str(at), str(day)) == ("2020-01-01 00:00:00.500000", "2020-02-29")
            assert Decimal(str(price)) == Decimal("0.1")
        assert rows(db, "id, data") == [(1, None), (2, b"\0\xff")]

    def test_nothing_is_rounded(self, db):
        db("create table t (n bigint, price decimal(6, 2), d float8, day date, at {stamp})")
        bad = [{"n": 1.5}, {"n": 2**63}, {"price": 0.125}, {"d": 2**53 + 1}]
        bad += [{"day": "2020-01-01 10:00"}, {"at": "2020-01-01 00:00:00.1234567"}]
        bad += [{"price": "BNI="}, {"n": float("nan")}, {"at": "\ud800"}]
        with Writer(db) as sink:
            sink.write(*bad, {"n": 2.0, "price": Decimal("0.1200"), "d": 2**53})
        assert list(sink.rejected) == list(range(len(bad)))
        assert rows(db, "n") == [(2,)]

    def test_every_type_comes_back_through_the_source(self, db):
        fields = {
            "a": (Schema("int8"), -128),
            "b": (Schema("int64"), 2**63 - 1),
            "c": (Schema("float"), 0.5),
            "d": (Schema("double"), 0.1 + 0.2),
            "e": (Schema("boolean"), True),
            "f": (Schema("string"), "å😀'; --\\" * 9000),
            "g": (Schema("bytes"), bytes(range(256))),
            "h": (Schema.decimal(2, 10), Decimal("-12345678.90")),
            "i": (Schema.date(), datetime.date(1, 1, 1)),
            "j": (Schema.time(), datetime.time(23, 59, 59, 999000)),
            "k": (Schema.timestamp(), datetime.datetime(2020, 7, 1, 1, 2, 3, 4000, datetime.UTC)),
        }
        schema = Schema.struct({n: s.replace(optional=True) for n, (s, _) in fields.items()})
        value = {name: value for name, (_, value) in fields.items()}
        with Writer(db, auto_create=True, db_timezone="Asia/Tokyo") as sink:
            sink.write(value, {}, schema=schema)
        assert str(db("select max(k) from t")[0][0]) == "2020-07-01 10:02:03.004000"
        with Poller(db, mode="bulk", db_timezone="Asia/Tokyo") as source:
            assert source.poll() == [value, dict.fromkeys(value)]

    def test_a_wide_decimal_keeps_its_digits(self, db):
        wide = Decimal("12345678901234567890123456789.123456")
        with Writer(db, auto_create=True) as sink:
            sink.write({"n": wide}, schema=Schema.struct({"n": Schema.decimal(6)}))
        assert Decimal(rows(db)[0][0]) == wide

    @pytest.mark.parametrize(("replaces", "stored"), [(False, None), (True, 5)])
    def test_null_stays_null_unless_asked(self, db, replaces, stored):
        db("create table t (n int default 9)")
        schema = Schema.struct({"n": Schema("int32", optional=True, default=5)})
        with Writer(db, replace_null_with_default=replaces) as sink:
            sink.write({"n": None}, schema=schema)
        assert rows(db) == [(stored,)]

    def test_debeziums_logical_types(self, db):
        scaled = {"scale": Schema("int32"), "value": Schema("bytes")}
        fields = {
            "day": (Schema("int32", name="io.debezium.time.Date"), 18321),
            "at": (Schema("int64", name="io.debezium.time.MicroTimestamp"), 1577836800000001),
            "ms": (Schema("int64", name="io.debezium.time.Timestamp"), -1),
            "clock": (Schema("int64", name="io.debezium.time.MicroTime"), 36_000_000_001),
            "n": (
                Schema.struct(scaled, name="io.debezium.data.VariableScaleDecimal"),
                {"scale": 2, "value": b"\x04\xd2"},
            ),
        }
        schema = Schema.struct({name: one for name, (one, _) in fields.items()})
        with Writer(db, auto_create=True, db_timezone="Asia/Tokyo") as sink:
            sink.write({name: value for name, (_, value) in fields.items()}, schema=schema)
        [(*times, number)] = rows(db)
        assert list(map(str, times)) == [
            "2020-02-29",
            "2020-01-01 00:00:00.000001",
            "1969-12-31 23:59:59.999000",
            "10:00:00.000001",
        ]
        assert Decimal(number) == Decimal("12.34")

    def test_the_placeholder_leaves_a_value_as_it_is(self, db):
        db("create table t (id int primary key, n int, big text not null, data {blob})")
        absent = {"n": 2, "big": PLACEHOLDER, "data": PLACEHOLDER.encode()}
        with Writer(db, **MIRROR) as sink:
            whole = {"n": 1, "big": "kept", "data": b"kept"}
            sink.write(whole, absent, absent, absent, whole, keys=[1, 1, 1, 2, 3])
        assert rows(db) == [(1, 2, "kept", b"kept"), (3, 1, "kept", b"kept")]
        assert sink.rejected == {3: "its source left out big, data, and the row is new"}

    def test_odd_names_are_quoted(self, db):
        table, odd = 'shop.public.Order"`; --', ["select", 'a"; drop table t; --', "b`%s ? :c %"]
        config = {**MIRROR, "auto_create": True, "auto_evolve": True}
        with Writer(db, **config) as sink:
            sink.write({odd[0]: 1}, keys=[1], topic=table)
            values = [dict.fromkeys(odd, 2), dict.fromkeys(odd, 3), {"": 1}, {"%(a)s": 1}]
            sink.write(*values, keys=[1, 1, 1, 1], topic=table)
        assert list(sink.rejected) == [3, 4]
        assert db(f"select {', '.join(map(db.quote, odd))} from {db.quote(table)}") == [(3, 3, 3)]

    def test_a_column_that_someone_adds_is_found(self, db):
        db("create table t (id int)")
        with Writer(db) as sink:
            sink.write({"id": 1})
            db("alter table t add column n int")
            sink.write({"id": 2, "n": 3})
        assert rows(db) == [(1, None), (2, 3)]


def test_a_locked_file_is_an_outage(db):
    db("create table t (id int)")
    with Writer(db, connection_url=f"{db.server.jdbc_url}?busy_timeout=0", max_retries=1) as sink:
        sink.write({"id": 0})
        records = sink.records(numbered(1, 2))
        db("begin immediate")
        with pytest.raises(Outage, match="locked"):
            sink.sink.write(records)
        with pytest.raises(ConnectError, match=r"max\.retries"):
            sink.sink.write(records)
        db("commit")
        sink.sink.write(records)
    assert (rows(db), sink.rejected) == ([(0,), (1,), (2,)], {})


def test_sqlite_is_given_nothing_that_it_would_change(db):
    db("create table t (n decimal(30, 2), d real, code string)")
    with Writer(db) as sink:
        sink.write({"n": "1234567890123456.78"}, {"d": float("nan")}, {"code": "007"})
    assert (rows(db), list(sink.rejected)) == ([], [0, 1, 2])


def test_a_check_makes_no_file_and_heeds_the_allowed_directories(tmp_path):
    config = {"connection.url": f"jdbc:sqlite:{tmp_path}/new.db"}
    assert problems(JdbcSink, config) == []
    assert list(tmp_path.iterdir()) == []
    [refusal] = problems(JdbcSink, config, Context("test", directories=[]))
    assert "file.allowed.directories" in refusal


def test_each_map_has_its_own_fields(db):
    db("create table t (a int, b int)")
    with Writer(db) as sink:
        sink.write({"a": 1}, {"a": 2, "b": 3}, schema=Schema.map(Schema("string"), Schema("int32")))
    assert rows(db) == [(1, None), (2, 3)]


def test_the_value_may_repeat_the_key_in_another_case(db):
    with Writer(db, **MIRROR, auto_create=True) as sink:
        sink.write({"ID": 1, "N": 2}, {"n": 1, "N": 2}, keys=[1, 2])
    assert (rows(db, "id, n"), list(sink.rejected)) == ([(1, 2)], [1])
