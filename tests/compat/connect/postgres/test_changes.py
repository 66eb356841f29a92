"""What the records of one table say."""

import base64

import pytest

BIG = "x" * 9000
TOASTED = """
create table docs (id int primary key, body text, n int);
alter table docs alter body set storage external;
insert into docs values (1, repeat('x', 9000), 0);
"""


def afters(events):
    return [value["after"] for _, value in events if value]


def test_a_changed_key_a_delete_and_a_truncate(capture):
    capture.sql("create table t (id int primary key); insert into t values (1), (2), (3)")
    with capture.streaming():
        capture.sql("update t set id = 9 where id = 1; delete from t where id = 2")
        capture.sql("insert into t values (4); truncate t; insert into t values (3)")
        capture.wait_for("t", 13)
        capture.check_mirror("t")
    assert capture.ops("t") == "rrr" + "d-c" + "d-" + "c---c"


@pytest.mark.parametrize(
    ("settings", "ops"),
    [
        ({"skipped.operations": "none"}, "cud-c-tc"),
        ({"skipped.operations": "u,t"}, "cd-cc"),
        ({"tombstones.on.delete": "false"}, "cudcc"),
    ],
)
def test_what_is_left_out(capture, settings, ops):
    capture.sql("create table t (id int primary key, n int)")
    with capture.streaming(settings):
        capture.sql("insert into t values (1); update t set n = 1; delete from t")
        capture.sql("insert into t values (2); truncate t; insert into t values (3)")
        capture.wait_for("t", len(ops))
        if "t" not in ops:
            capture.wait_for_warning("was truncated")
    assert capture.ops("t") == ops


@pytest.mark.parametrize("identity", ["default", "full"])
def test_an_unchanged_large_value_is_in_every_record(capture, identity):
    capture.sql(f"{TOASTED} alter table docs replica identity {identity}")
    with capture.streaming():
        capture.sql("update docs set n = 1")
        capture.wait_for("docs", 2)
        capture.sql("update docs set id = 2")
        capture.check_mirror("docs")
    capture.sql("update docs set n = 2; alter table docs rename body to text")
    with capture.streaming():
        capture.wait_for("docs", 6)
    assert [row["body"] for row in afters(capture.events("docs")) if row] == [BIG] * 4


def test_a_placeholder_is_only_ever_followed_by_the_rows_delete(capture):
    capture.sql(TOASTED)
    with capture.streaming():
        capture.check_mirror("docs")
    capture.sql("update docs set n = 1; update docs set id = 2; update docs set id = 3")
    with capture.streaming():
        capture.check_mirror("docs")
        capture.wait_for_warning("REPLICA IDENTITY FULL")
    assert capture.ops("docs") == "rud-cd-c"


def test_a_large_value_that_the_log_had_lately_is_exact_after_its_row_has_gone(capture):
    capture.sql(TOASTED)
    with capture.streaming():
        capture.check_mirror("docs")
    capture.sql(
        """update docs set body = repeat('y', 9000); update docs set n = 1; update docs set id = 2;
        update docs set body = repeat('z', 9000); update docs set id = 3; delete from docs;
        insert into docs values (3, repeat('w', 9000), 0); update docs set n = 1"""
    )
    with capture.streaming():
        rows = afters(capture.wait_for("docs", 14))
    assert [row["body"] for row in rows if row] == [letter * 9000 for letter in "xyyyzzww"]


def test_a_large_value_that_was_rewritten_is_not_taken_from_an_earlier_change(capture):
    capture.sql(TOASTED)
    with capture.streaming():
        capture.sql("update docs set body = repeat('y', 9000)")
        capture.wait_for("docs", 2)
        capture.sql("alter table docs alter body type text using upper(body)")
        capture.sql("alter table docs alter body set storage external")
        capture.sql("update docs set n = 1")
        assert afters(capture.wait_for("docs", 3))[-1]["body"] == "Y" * 9000


def test_a_large_value_is_read_only_once_its_commit_is_visible(capture):
    capture.sql(TOASTED)
    with capture.streaming() as run, capture.postgres.connect() as writer:
        # The commit is in the log, and hidden while it waits for a standby that never comes.
        capture.sql("alter system set synchronous_standby_names = 'absent'")
        try:
            capture.sql("select pg_reload_conf()")
            run.wait_until(lambda: writer.execute("show synchronous_standby_names").fetchone()[0])
            capture.sql("checkpoint")  # The checkpointer is who puts the setting in force.
            writer.pgconn.send_query(b"update docs set id = 2")
            asked = (
                "select count(*) from pg_stat_activity where query like 'select pg_current_snap%'"
            )
            run.wait_until(lambda: capture.value(asked) or len(capture.events("docs")) > 1)
        finally:
            capture.sql("alter system reset synchronous_standby_names")
            capture.sql("select pg_reload_conf()")
        while writer.pgconn.get_result():
            pass
        capture.check_mirror("docs")


def test_null_stays_null_in_a_column_with_a_default(capture):
    capture.sql(
        "create table t (id int primary key, n int default 5); insert into t values (1, null)"
    )
    with capture.streaming():
        capture.sql("insert into t values (2, null), (3, default)")
        assert [row["n"] for row in afters(capture.wait_for("t", 3))] == [None, None, 5]


def test_each_change_has_the_columns_of_its_time(capture):
    capture.sql("create table t (id int primary key, a int)")
    with capture.streaming():
        pass
    capture.sql(
        """insert into t values (1, 1);
        alter table t add b text; insert into t values (2, 2, null);
        update t set b = 'b' where id = 1; delete from t where id = 2;
        alter table t alter b set not null, alter a type text; insert into t values (3, 'c', 'c');
        alter table t rename b to c; insert into t values (4, 'd', 'd');
        alter table t drop a; insert into t values (5, 'e')"""
    )
    with capture.streaming():
        assert afters(capture.wait_for("t", 8)) == [
            {"id": 1, "a": 1},
            {"id": 2, "a": 2, "b": None},
            {"id": 1, "a": 1, "b": "b"},
            None,
            {"id": 3, "a": "c", "b": "c"},
            {"id": 4, "a": "d", "c": "d"},
            {"id": 5, "c": "e"},
        ]


def test_a_row_that_is_older_than_not_null_keeps_its_null(capture):
    capture.sql("create table t (id int primary key, a int)")
    with capture.streaming():
        pass
    capture.sql("insert into t values (1); update t set a = 2; alter table t alter a set not null")
    with capture.streaming():
        assert [row["a"] for row in afters(capture.wait_for("t", 2))] == [None, 2]


def test_generated_columns_have_the_value_of_their_time(capture):
    capture.sql(
        f"""{TOASTED} alter table docs add twice int generated always as (n * 2) stored,
        add size int generated always as (length(body)) stored"""
    )
    with capture.streaming():
        capture.check_mirror("docs")
    capture.sql("update docs set n = 0; update docs set n = 2; update docs set n = 4")
    capture.sql("alter table docs add part int generated always as (8 / n) stored")
    with capture.streaming():
        rows = afters(capture.wait_for("docs", 4))[1:]
    assert [(r["twice"], r["size"], r["part"]) for r in rows] == [
        (0, 9000, None),
        (4, 9000, 4),
        (8, 9000, 2),
    ]


def test_another_roles_function_is_never_run(capture):
    capture.sql(
        f"""create role {capture.name};
        create function f(int) returns int immutable language sql as 'select $1';
        alter function f owner to {capture.name};
        create table t (id int primary key, g int generated always as (f(id)) stored);
        insert into t values (1)"""
    )
    with capture.streaming():
        capture.sql("insert into t values (2)")
        assert afters(capture.wait_for("t", 2)) == [{"id": 1}, {"id": 2}]
        capture.wait_for_warning("generated column public.t.g is left out")


@pytest.mark.parametrize(
    ("kind", "value", "words"),
    [("numeric(5, 2)", "NaN", "decimal.handling.mode"), ("int[]", "{{1}}", "several dimensions")],
)
def test_a_value_that_its_schema_cannot_hold_stops_the_task(capture, kind, value, words):
    capture.sql(f"create table t (id int primary key, v {kind})")
    with capture.streaming():
        pass
    capture.sql("insert into t values (1, %s)", [value])
    with pytest.raises(Exception, match=f"public.t.v.*{words}"), capture.running():
        capture.wait_for("t", 1)
    with capture.streaming({"event.converting.failure.handling.mode": "warn"}):
        assert afters(capture.wait_for("t", 1)) == [{"id": 1, "v": None}]
        capture.wait_for_warning("It was sent as null")


def test_values_that_debezium_drops_or_bends(capture):
    columns = {
        "name": ("n", "n"),
        "pg_lsn": ("0/1", "0/1"),
        "circle": ("<(1,2),3>", "<(1,2),3>"),
        "pair": ("(1,x)", "(1,x)"),
        "int4multirange": ("{[1,2)}", "{[1,2)}"),
        "feeling": ("ok", "ok"),
        "feeling[]": ("{ok,NULL}", ["ok", None]),
        "interval[]": ("{1 day}", [86_400_000_000]),
        "int[][]": ("{{1},{2}}", "{{1},{2}}"),
        "numeric(5, -2)": ("1234", base64.b64encode((1200).to_bytes(2)).decode()),
        "date": ("infinity", 2**31 - 1),
        "date[]": ('{-infinity,"0044-03-15 BC"}', [-(2**31), -735160]),
        "timestamptz": ("0044-03-15 01:02:03+00 BC", "-0043-03-15T01:02:03.000000Z"),
    }
    capture.sql("create type mood as enum ('ok'); create domain feeling as mood")
    capture.sql("create type pair as (a int, b text)")
    listed = ", ".join(f"c{n} {kind}" for n, kind in enumerate(columns))
    insert = f"insert into t values (%s{', %s' * len(columns)})"
    texts, expected = map(list, zip(*columns.values(), strict=True))
    capture.sql(f"create table t (id int primary key, {listed})")
    capture.sql(insert, [1, *texts])
    for setting in [
        "DateStyle = 'German'",
        "TimeZone = 'Asia/Tokyo'",
        "IntervalStyle = 'iso_8601'",
    ]:
        capture.sql(f"alter database {capture.name} set {setting}")
    with capture.streaming():
        capture.sql(insert, [2, *texts])
        rows = afters(capture.wait_for("t", 2))
    assert [list(row.values())[1:] for row in rows] == [expected, expected]


def test_heartbeats_run_their_query(capture):
    capture.sql("create table beats (id serial primary key)")
    query = "insert into beats default values"
    with capture.streaming({"heartbeat.interval.ms": "20", "heartbeat.action.query": query}):
        [(key, _), *_] = capture.wait_for(f"__debezium-heartbeat.{capture.name}", 1)
        assert key == {"serverName": capture.name}
        capture.wait_for("beats", 2)
