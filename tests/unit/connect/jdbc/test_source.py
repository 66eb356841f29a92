"""The JDBC source. `TestSourceOfAnyDatabase` also runs on PostgreSQL and MariaDB, in compat."""

import datetime
import json
import time
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from kafkalite.connect import ConnectError, Schema
from kafkalite.connect._connectors.jdbc import JdbcSource
from kafkalite.connect._connectors.jdbc.scan import earliest_stamp
from kafkalite.connect._context import Context
from tests.support.jdbc import Poller, make, problems

BY_TIME = {"mode": "timestamp", "timestamp_column_name": "at"}
BY_BOTH = {"mode": "timestamp+incrementing", "timestamp_column_name": "at"}


def utc(text):
    return datetime.datetime.fromisoformat(text).replace(tzinfo=datetime.UTC)


def stamped(db, *stamps, columns="id int primary key, at {stamp} not null"):
    db(f"create table t ({columns})")
    for number, stamp in enumerate(stamps, 1):
        db("insert into t values (?, ?)", number, stamp)


class TestSourceOfAnyDatabase:
    def test_bulk_copies_the_table_at_each_poll(self, db):
        db("create table t (id bigint not null, name varchar(9) default 'x')")
        db("insert into t values (1, 'å😀'), (2, null), (3, '')")
        with Poller(db, mode="bulk", topic_prefix="db-", batch_max_rows=2) as source:
            rows = [{"id": 1, "name": "å😀"}, {"id": 2, "name": None}, {"id": 3, "name": ""}]
            assert source.poll() == rows
            assert source.poll() == rows + rows
        assert [len(batch.records) for batch in source.batches] == [2, 1, 2, 1]
        record = source.records[0]
        fields = {"id": Schema("int64"), "name": Schema("string", optional=True)}
        assert record.value_schema == Schema.struct(fields, name="t")
        assert (record.topic, record.key, source.stored()) == ("db-t", None, [])

    def test_incrementing_resumes_from_its_offset(self, db):
        db("create table t (id int primary key)")
        db("insert into t values (-5), (1), (2)")
        with Poller(db, mode="incrementing") as source:
            assert source.until(3) == [-5, 1, 2]
        [(partition, offset)] = source.stored()
        assert (partition["protocol"], offset) == ("1", {"incrementing": 2})
        db("insert into t values (7)")
        with Poller(db, source.stored(), mode="incrementing") as source:
            assert source.until(1) == [7]

    def test_the_offset_of_a_java_worker_carries_over(self, db):
        stamped(db, *["2020-01-01 00:00:00.123"] * 3, "2020-01-01 00:00:00.122")
        offset = {"timestamp": 1577836800123, "timestamp_nanos": 123000000, "incrementing": 2}
        with Poller(db, [({"table": "t"}, offset)], **BY_BOTH) as source:
            assert source.until(1) == [3]
        assert source.stored()[-1][1] == {**offset, "incrementing": 3}

    @pytest.mark.parametrize("mode", [BY_TIME, BY_BOTH])
    def test_a_kill_among_equal_timestamps_skips_and_repeats_nothing(self, db, mode):
        stamped(db, *["2020-01-01 00:00:00"] * 7)
        with Poller(db, **mode, batch_max_rows=3) as source:
            assert source.until(7) == [1, 2, 3, 4, 5, 6, 7]
        with Poller(db, source.stored(batches=1), **mode) as source:
            assert source.until(4) == [4, 5, 6, 7]

    def test_with_no_key_a_kill_among_equal_timestamps_repeats_them(self, db):
        stamps = ["2019-01-01 00:00:00", *["2020-01-01 00:00:00"] * 5]
        stamped(db, *stamps, columns="id int, at {stamp} not null")
        with Poller(db, **BY_TIME, batch_max_rows=3) as source:
            assert sorted(source.until(6)) == [1, 2, 3, 4, 5, 6]
        with Poller(db, source.stored(batches=2), **BY_TIME) as source:
            assert sorted(source.until(5)) == [2, 3, 4, 5, 6]

    @pytest.mark.parametrize("mode", [BY_TIME, BY_BOTH])
    def test_winter_time_microseconds_and_null(self, db, mode):
        stamps = ["2020-10-25 01:59:59.999999", "2020-10-25 02:30:00.000001", None]
        stamps += ["2020-10-25 02:30:00.000002", "2020-10-25 03:00:00"]
        stamped(db, *stamps, columns="id int primary key, at {stamp}")
        config = {**mode, "db_timezone": "Europe/Oslo", "validate_non_null": False}
        with Poller(db, **config, batch_max_rows=1) as source:
            assert source.until(5) == [1, 2, 4, 5, 3]
        assert source.records[1].value["at"] == utc("2020-10-25 00:30:00.000001")
        assert source.records[4].value["at"] is None
        for done in range(1, 6):
            with Poller(db, source.stored(batches=done), **config) as again:
                assert again.until(5 - done) == [1, 2, 4, 5, 3][done:]

    def test_a_row_that_has_no_place_in_any_order_stops_the_task(self, db):
        stamped(db, None, columns="id int, at {stamp}")
        config = {**db.config, "mode": "timestamp", "timestamp.column.name": "at"}
        assert "validate.non.null" in problems(JdbcSource, config)[0]
        source = Poller(db, **BY_TIME, validate_non_null=False)
        with source, pytest.raises(ConnectError, match="would never be read"):
            source.poll()

    def test_a_late_update_with_the_last_timestamp_is_not_missed(self, db):
        stamped(db, "2020-01-01 00:00:00", "2020-01-01 00:00:09")
        slow = db.session()
        slow("begin")
        slow("update t set at = '2020-01-01 00:00:09' where id = 1")
        with Poller(db, **BY_BOTH) as source:
            assert 2 not in [row["id"] for row in source.poll() + source.poll()]
            slow("commit")
            assert source.until(2)[-2:] == [1, 2]

    def test_a_query_may_have_a_where_a_colon_and_a_percent_sign(self, db):
        db("create table t (id int primary key, name varchar(9))")
        db("insert into t values (1, 'a:b%'), (2, 'other'), (3, 'a:b%')")
        query = "select t.id, name as said from t where name like 'a:b%' -- a comment"
        config = {"mode": "incrementing", "query": query, "topic_prefix": "q"}
        with Poller(db, **config, incrementing_column_name="t.id") as source:
            assert source.until(2) == [1, 3]
        assert (source.records[0].topic, source.records[0].value) == (
            "q",
            {"id": 1, "said": "a:b%"},
        )
        assert source.stored() == [[{"query": "query"}, {"incrementing": 3}]]

    def test_a_suffix_follows_the_statement(self, db):
        stamped(db, *["2020-01-01 00:00:00"] * 3)
        with Poller(db, mode="incrementing", query_suffix="limit 2") as source:
            assert source.until(3) == [1, 2, 3]
        assert [len(batch.records) for batch in source.batches] == [2, 1]

    def test_the_initial_timestamp_and_the_delay(self, db):
        stamped(db, "2019-01-01 00:00:00", "2021-01-01 00:00:00")
        db("insert into t values (3, {now})")
        config = {"timestamp_initial": 1577836800000, "timestamp_delay_interval_ms": 3_600_000}
        with Poller(db, **BY_TIME, **config) as source:
            assert source.until(1) == [2]

    def test_starting_from_now_is_stored_before_any_row_comes(self, db):
        stamped(db, "2019-01-01 00:00:00")
        before = time.time() * 1000 - 1
        with Poller(db, **BY_TIME, timestamp_initial=-1) as source:
            assert source.poll() == []
        [(_, offset)] = source.stored()
        assert before <= offset["timestamp"] <= time.time() * 1000

    def test_odd_names_are_quoted(self, db):
        table, column = 'Order; "x` %s ?', 'a b%`":c'
        db(f"create table {db.quote(table)} (id int primary key, {db.quote(column)} int)")
        db(f"insert into {db.quote(table)} values (1, 5)")
        with Poller(
            db, mode="incrementing", incrementing_column_name=column, validate_non_null=False
        ) as source:
            assert source.until(1) == [1]
        assert source.records[0].value == {"id": 1, column: 5}

    def test_columns_may_come_and_go(self, db):
        db("create table t (id int primary key, old int not null)")
        db("insert into t values (1, 1)")
        with Poller(db, mode="incrementing") as source:
            source.until(1)
            db("alter table t add column price decimal(6, 2)")
            db("alter table t drop column old")
            db("insert into t values (2, 12.5)")
            source.until(2)
        record = source.records[1]
        assert record.value == {"id": 2, "price": Decimal("12.50")}
        assert record.value_schema.by_name["price"] == Schema.decimal(2, 6, optional=True)

    @pytest.mark.parametrize(
        ("mapping", "types"),
        [
            ("none", "bytes bytes bytes"),
            ("precision_only", "int16 bytes bytes"),
            ("best_fit", "int16 double bytes"),
            ("best_fit_eager_double", "int16 double double"),
        ],
    )
    def test_numeric_mapping(self, db, mapping, types):
        db("create table t (a numeric(4, 0), b numeric(6, 2), c numeric(30, 2))")
        db("insert into t values (7, 1.5, 2.25)")
        with Poller(db, mode="bulk", numeric_mapping=mapping) as source:
            assert source.poll() == [{"a": 7, "b": 1.5, "c": 2.25}]
        assert [f.schema.type for f in source.records[0].value_schema.fields] == types.split()

    @pytest.mark.parametrize(
        ("granularity", "value"),
        [
            ("micros_long", 1577836800123456),
            ("nanos_string", "1577836800123456000"),
            ("nanos_iso_datetime_string", "2020-01-01T00:00:00.123456000"),
        ],
    )
    def test_timestamp_granularity(self, db, granularity, value):
        stamped(db, "2020-01-01 00:00:00.123456")
        with Poller(db, mode="bulk", timestamp_granularity=granularity) as source:
            assert source.poll() == [{"id": 1, "at": value}]

    def test_tables_are_chosen_and_shared(self, db):
        for name in ("a1", "a2", "b", "kafkalite_connect_offsets"):
            db(f"create table {name} (id int primary key)")
        db("create view v as select * from b")

        def shares(tasks=1, **config):
            config = {key.replace("_", "."): value for key, value in config.items()}
            split = make(JdbcSource, {**db.config, "mode": "bulk", **config}).split(tasks)
            return [[name for _, name in json.loads(share["tables"])] for share in split]

        assert shares(2) == [["a1", "b"], ["a2"]]
        assert shares(9, table_whitelist="b, v") == [["b"], ["v"]]
        assert shares(table_blacklist="a1") == [["a2", "b"]]
        assert shares(table_include_list=".*a[0-9]", table_exclude_list=".*2") == [["a1"]]
        assert shares(table_types="VIEW") == [["v"]]

    def test_a_bad_configuration_is_refused_with_its_cause(self, db):
        db("create table t (id int primary key, name varchar(9) not null)")

        def refusal(**config):
            config = {key.replace("_", "."): value for key, value in config.items()}
            [problem] = problems(JdbcSource, {**db.config, "mode": "incrementing", **config})
            return problem

        assert refusal(table_whitelist="t,u") == "table.whitelist: There is no table called u."
        assert "the columns are id, name" in refusal(incrementing_column_name="key")
        assert "does not hold integers" in refusal(incrementing_column_name="name")
        assert refusal(query="delete from t", topic_prefix="q").startswith("query: ")


def test_the_user_is_warned_that_deletes_go_unseen(db):
    settings = make(JdbcSource, {**db.config, "mode": "incrementing"}).settings
    [warning] = settings.check()
    assert warning.is_warning
    assert "deleted" in warning.message


@pytest.mark.parametrize(
    ("now", "earliest"),
    [
        ("2020-10-24 23:59:59.9", "2020-10-25 01:59:59"),
        ("2020-10-25 00:40:00", "2020-10-25 01:40:00"),  # 02:40, and 02:00 will come again
        ("2020-10-25 01:10:00", "2020-10-25 02:10:00"),
        ("2020-03-29 01:00:00", "2020-03-29 03:00:00"),
    ],
)
def test_an_hour_that_will_come_again_is_not_read_yet(now, earliest):
    assert str(earliest_stamp(utc(now), ZoneInfo("Europe/Oslo"), is_date=False)) == earliest


def test_sqlites_types(db):
    db("create table t (a boolean, b real, c blob, d date, e time, f numeric, g, h json)")
    db("insert into t values (1, 0.1, x'00ff', '2020-02-29', '12:30:01', 3, 4, '{}')")
    with Poller(db, mode="bulk") as source:
        [row] = source.poll()
    day, clock = datetime.date(2020, 2, 29), datetime.time(12, 30, 1)
    assert repr(list(row.values())) == repr([True, 0.1, b"\0\xff", day, clock, 3.0, 4, "{}"])


def test_sqlites_forms_of_time_are_read_in_order(db):
    stamps = ["2020-01-01T00:00:04Z", "2020-01-01 00:00:05", 1577836803, 1577836802000]
    stamped(db, *stamps, "2020-01-01 01:00:01+01:00", 2458849.5)
    with Poller(db, **BY_TIME) as source:
        assert source.until(6) == [6, 5, 4, 3, 1, 2]
    assert [one.value["at"] for one in source.records] == [
        utc(f"2020-01-01 00:00:0{second}") for second in range(6)
    ]


@pytest.mark.parametrize(
    ("declared", "value"),
    [("int", "'seven'"), ("int", "1.5"), ("timestamp", "'soon'"), ("decimal(9, 2)", "1.234")],
)
def test_a_value_that_belies_its_column_stops_the_task(db, declared, value):
    db(f"create table t (odd {declared})")
    db(f"insert into t values ({value})")
    with (
        Poller(db, mode="bulk") as source,
        pytest.raises(ConnectError, match=r"table t.*odd holds"),
    ):
        source.poll()


def test_a_query_cannot_be_followed_by_text(db):
    config = {"query": "select 'a' as id", "topic_prefix": "q", "incrementing_column_name": "id"}
    source = Poller(db, mode="incrementing", **config)
    with source, pytest.raises(ConnectError, match="does not hold integers"):
        source.poll()


def test_a_file_must_exist_in_an_allowed_directory(db, tmp_path):
    (allowed := tmp_path / "allowed").mkdir()
    (allowed / "link.db").symlink_to(db.server.path)
    context = Context("test", directories=[allowed])
    for name, cause in [("link.db", "outside"), ("../test.db", "outside"), ("new.db", "not exist")]:
        config = {"connection.url": f"jdbc:sqlite:{allowed / name}", "mode": "bulk"}
        assert cause in problems(JdbcSource, config, context)[0]
    assert not (allowed / "new.db").exists()
