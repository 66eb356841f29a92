"""Which tables are captured, and what becomes of them."""

import contextlib
import traceback

import pytest

from kafkalite.client.blocking import Producer
from kafkalite.connect import dry_run


def test_only_captured_tables_with_an_identity_are_published(capture):
    capture.sql("create table stock (id int primary key); create table other (id int primary key)")
    capture.sql("create table keyless (id int); insert into keyless values (1)")
    with capture.streaming({"table.exclude.list": "PUBLIC.oth.*"}) as run:
        assert capture.published() == {"stock"}
        capture.sql("update keyless set id = 2")
        capture.wait_for_warning("public.keyless has no replica identity")

        capture.sql("alter table keyless add primary key (id)")
        capture.check_mirror("keyless")
        assert run.figures()["warnings"] == []

        capture.sql("alter table keyless drop constraint keyless_pkey")
        run.wait_until(lambda: capture.published() == {"stock"})
        capture.sql("update keyless set id = 3")
        capture.sql("alter table keyless add primary key (id)")
        capture.check_mirror("keyless")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("table t (id int)", "no replica identity"),
        ("table t (id int primary key deferrable)", "no replica identity"),
        ("unlogged table t (id int primary key)", "unlogged"),
        (
            "table t (id int primary key, u int not null unique);"
            "alter table t replica identity using index t_u_key",
            "does not log its key's column id",
        ),
    ],
)
def test_a_table_that_is_asked_for_and_unfit_is_refused(capture, table, words):
    capture.sql(f"create {table}")
    with (
        pytest.raises(Exception, match=words),
        capture.streaming({"table.include.list": "public.t"}),
    ):
        pass
    assert capture.value("select count(*) from pg_publication") == 0


def test_tables_that_appear_later_lose_no_row(capture):
    capture.sql("create table old (id int primary key); insert into old values (1)")
    with capture.streaming({"snapshot.mode": "no_data"}), capture.postgres.connect() as slow:
        slow.execute("begin; insert into old values (2)")  # It holds up the next snapshot.
        capture.sql("create table new (id int primary key); insert into new values (0)")
        for number in range(1, 60):
            capture.sql("insert into new values (%s)", [number])
        capture.run.wait_until(lambda: "waiting" in capture.run.figures()["phase"])
        slow.execute("insert into new values (-1); commit")
        for number in range(60, 200):
            capture.sql("insert into new values (%s)", [number])
        capture.check_mirror("new")
        assert len(capture.events("new")) == 201
        assert [key for key, _ in capture.wait_for("old", 1)] == [{"id": 2}]


def test_a_table_that_is_dropped_keeps_its_last_changes_and_its_successor_is_mirrored(capture):
    capture.sql("create table t (id int primary key); insert into t values (1)")
    with capture.streaming():
        capture.check_mirror("t")
    capture.sql("insert into t values (2); drop table t")
    capture.sql("create table t (id int primary key); insert into t values (3)")
    with capture.running():
        capture.check_mirror("t")
    assert capture.ops("t") == "rcr--"


PARTITIONED = """
create table parts (id int primary key, name text) partition by range (id);
create table low partition of parts for values from (0) to (10);
create table high (name text, id int not null);
alter table parts attach partition high for values from (10) to (20);
insert into parts values (1, 'a'), (11, 'b');
"""


@pytest.mark.parametrize(
    "publication",
    ["", "create publication dbz_publication for table parts with (publish_via_partition_root)"],
)
def test_a_partitioned_table_that_is_named_has_one_topic(capture, publication):
    capture.sql(PARTITIONED + publication)
    with capture.streaming({"table.include.list": "public.parts"}):
        capture.sql("insert into parts values (2, 'c'), (12, 'd')")
        capture.sql("update parts set id = 13 where id = 1")
        capture.sql(
            "create table top (id int not null, name text); insert into top values (21, 'e')"
        )
        capture.sql("alter table parts attach partition top for values from (20) to (30)")
        capture.check_mirror("parts")
        capture.sql("truncate parts; insert into parts values (3, 'f')")
        capture.check_mirror("parts")


def test_partitions_that_match_have_their_own_topics(capture):
    capture.sql(PARTITIONED)
    with capture.streaming():
        capture.sql("insert into parts values (2, 'c'), (12, 'd')")
        capture.check_mirror("low")
        capture.check_mirror("high")
    assert capture.events("parts") == []


def test_a_truncated_partition_leaves_a_shared_topic_and_the_other_rows_stay(capture):
    capture.sql(PARTITIONED)
    with capture.streaming({"publish.via.partition.root": "true"}):
        capture.sql("truncate low; insert into parts values (2, 'c')")
        capture.check_mirror("parts")
    assert [key["id"] for key, value in capture.events("parts") if not value] == [1]


def test_with_no_snapshots_a_truncate_spares_the_other_rows_of_a_shared_topic(capture):
    capture.sql(PARTITIONED)
    with capture.streaming({"publish.via.partition.root": "true", "snapshot.mode": "no_data"}):
        capture.sql("insert into parts values (12, 'c'); truncate low")
        capture.wait_for_warning("was truncated")
        capture.wait_for("parts", 1)
    assert capture.ops("parts") == "c"


def test_a_truncate_reaches_a_routed_topic_and_spares_another_connectors_rows(capture):
    capture.sql("create table a (id int primary key); create table b (id int primary key)")
    capture.sql("insert into a values (1); insert into b values (2)")
    topic = f"{capture.name}-all"
    capture.config |= {
        "transforms": "route",
        "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms.route.regex": ".*",
        "transforms.route.replacement": topic,
    }
    other = dict.fromkeys(["name", "topic.prefix", "slot.name"], f"{capture.name}_b")
    with capture.streaming(other | {"table.include.list": "public.b"}):
        capture.wait_for(topic, 1)
    with capture.streaming({"table.include.list": "public.a"}):
        capture.sql("truncate a; insert into a values (3)")
        capture.wait_for(topic, 4)
    assert set(capture.fold(topic)) == {2, 3}


def test_anothers_open_transaction_does_not_make_live_rows_look_gone(capture):
    capture.sql("create table t (id int primary key); insert into t values (1), (2)")
    with capture.streaming():
        capture.check_mirror("t")
    capture.drop_slot()
    capture.sql("delete from t where id = 1")
    topic = f"{capture.name}.public.t"
    with (
        Producer(capture.bootstrap, transactional_id=topic) as other,
        contextlib.ExitStack() as hold,
    ):
        hold.enter_context(other.transaction())
        other.send(topic, None)
        other.flush()
        with capture.running({"snapshot.mode": "when_needed"}) as run:
            run.wait_until(lambda: run.figures().get("warnings"))
            with contextlib.suppress(TimeoutError):  # It could only be finished by not waiting.
                run.wait_until(lambda: run.figures().get("phase") == "streaming", timeout=0.5)
            hold.close()
            capture.check_mirror("t")


def test_somebody_elses_publication_is_taken_as_it_is(capture):
    capture.sql("create table t (id int primary key, name text, secret text)")
    capture.sql("create table log (id int); create table other (id int primary key)")
    capture.sql("insert into t values (1, 'a', 's'), (-1, 'b', 's')")
    capture.sql("create publication dbz_publication for table t (id, name) where (id > 0), log")
    with capture.streaming():
        capture.sql(
            "insert into t values (-2, 'c', 's'), (2, 'd', 's'); insert into log values (7)"
        )
        rows = [value["after"] for _, value in capture.wait_for("t", 2)]
        assert rows == [{"id": 1, "name": "a"}, {"id": 2, "name": "d"}]
        assert capture.wait_for("log", 1)[0][1]["after"] == {"id": 7}
        capture.wait_for_warning("public.other is not captured")
    assert capture.published() == {"t", "log"}


def test_always_reads_the_tables_at_each_start(capture):
    capture.sql("create table t (id int primary key); insert into t values (1)")
    with capture.streaming({"snapshot.mode": "always"}):
        capture.check_mirror("t")
    capture.sql("insert into t values (2)")
    with capture.running({"snapshot.mode": "always"}):
        capture.wait_for("t", 4)
    assert capture.ops("t") == "rcrr"


def test_names_stay_names(capture):
    schema, table, column = '"s\'; --%s"', '"t""$1 %"', '"c""; drop table x; --%(a)s {}"'
    capture.sql(f"create schema {schema}")
    capture.sql(
        f"""create table {schema}.{table} ({column} text primary key, "b%" text, n int,
        g int generated always as (length({column}) % 5) stored);
        alter table {schema}.{table} alter "b%" set storage external;
        insert into {schema}.{table} values ('''{{"', repeat('x', 9000))"""
    )
    with capture.streaming({"publication.name": "p'\"\\, x"}):
        capture.sql(f"update {schema}.{table} set n = 1")
        _, (_, update) = capture.wait_for(f"{capture.name}.s___--_s.t__1__", 2)
    assert update["after"] == {
        'c"; drop table x; --%(a)s {}': "'{\"",
        "b%": "x" * 9000,
        "n": 1,
        "g": 3,
    }


def test_a_role_that_cannot_do_the_work_is_told_why_and_no_password_shows(capture, caplog):
    role, password = capture.name, "hush-hush-1"
    capture.sql("create table t (id int primary key); insert into t values (1), (2)")
    capture.sql(f"create role {role} login password '{password}'")
    login = capture.config | {"database.user": role, "database.password": password}

    def refusal(settings):
        with pytest.raises(Exception) as caught:  # noqa: PT011
            dry_run(login | settings)
        assert "hush" not in "".join(traceback.format_exception(caught.value)) + caplog.text
        return str(caught.value)

    assert "authentication failed" in refusal({"database.password": "hush-wrong"})
    assert "does not own t" in refusal({})
    assert "replication" in refusal({}).lower()
    capture.sql(f"alter role {role} replication; grant select on t to {role}")
    capture.sql("create publication dbz_publication for table t")
    assert len(dry_run(login).records) == 2
    capture.sql("alter table t enable row level security; create policy p on t using (id = 1)")
    assert "row-level security" in refusal({})
