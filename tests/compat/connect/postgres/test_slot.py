"""The slot neither fills the disk nor hides a gap."""

import os
import signal

import pytest

from kafkalite.connect import dry_run
from tests.compat.connect.postgres.capture import Capture
from tests.support.databases.postgres import running_postgres

TABLE = "create table stock (id int primary key); insert into stock values (1), (2)"


def fill_the_log(capture):
    capture.sql("create table if not exists busy (text text)")
    capture.sql("insert into busy select repeat('x', 1000) from generate_series(1, 8000)")


def test_the_slot_moves_on_while_only_other_tables_are_written(capture):
    capture.sql(TABLE)
    settings = {"table.include.list": "public.stock", "status.update.interval.ms": "50"}
    with capture.streaming(settings):
        capture.check_mirror("stock")
    fill_the_log(capture)
    kept = "select (pg_current_wal_lsn() - restart_lsn)::int8 from pg_replication_slots"
    assert capture.value(f"{kept} where slot_name = '{capture.name}'") > 8e6

    def is_released():
        capture.sql("checkpoint")  # The server moves a slot's start at such points of its log.
        return 0 < run.figures()["retained_bytes"] < 1e6

    with capture.streaming(settings) as run:
        run.wait_until(is_released)
        assert run.figures()["lag_bytes"] < 1e6
    with capture.streaming(settings):  # The slot has not passed the stored offset.
        capture.sql("insert into stock values (3)")
        capture.check_mirror("stock")
    assert capture.ops("stock") == "rrc"


def drop(capture):
    capture.drop_slot()
    return "no longer exists"


def recreate(capture):
    capture.drop_slot()
    capture.sql("select pg_create_logical_replication_slot(%s, 'pgoutput')", [capture.name])
    return "past the stored offset"


def invalidate(capture):
    capture.wait_for_free_slot()
    status = f"select wal_status from pg_replication_slots where slot_name = '{capture.name}'"
    capture.sql("alter system set max_slot_wal_keep_size = 0")
    try:
        capture.sql("select pg_reload_conf()")
        while capture.value(status) != "lost":
            capture.sql("select pg_logical_emit_message(true, 'a', 'b'), pg_switch_wal()")
            capture.sql("checkpoint")
    finally:
        capture.sql("alter system reset max_slot_wal_keep_size")
        capture.sql("select pg_reload_conf()")
    return "has invalidated"


@pytest.mark.parametrize("harm", [drop, recreate, invalidate])
def test_a_gap_is_a_loud_stop_or_a_new_snapshot(capture, harm):
    capture.sql(TABLE)
    with capture.streaming():
        capture.check_mirror("stock")
    capture.sql("delete from stock where id = 1; insert into stock values (3)")
    words = harm(capture)
    for _ in range(2):  # A restart does not paper over it.
        with pytest.raises(Exception, match=f"{words}.*when_needed"), capture.streaming():
            pass
    with capture.streaming({"snapshot.mode": "when_needed"}):
        capture.sql("insert into stock values (4)")
        capture.check_mirror("stock")
        capture.wait_for_warning("are read again")
    assert capture.ops("stock") == "rr" + "rr-" + "c"


def test_a_slot_that_is_ahead_can_be_trusted(capture):
    capture.sql(TABLE)
    with capture.streaming():
        capture.check_mirror("stock")
    capture.sql("insert into stock values (3)")
    recreate(capture)
    with capture.streaming({"offset.mismatch.strategy": "trust_slot"}):
        capture.sql("insert into stock values (4)")
        assert [key["id"] for key, _ in capture.wait_for("stock", 3)] == [1, 2, 4]


def test_another_server_is_a_loud_stop_and_its_shutdown_is_not_held_up(capture, tmp_path):
    capture.sql(TABLE)
    with running_postgres(tmp_path / "log") as other, Capture(capture.bootstrap, other) as there:
        there.sql(TABLE)
        there.config |= dict.fromkeys(["name", "topic.prefix", "slot.name"], capture.name)
        with there.streaming():
            pass
        capture.sql("select pg_create_logical_replication_slot(%s, 'pgoutput')", [capture.name])
        trusting = {"offset.mismatch.strategy": "trust_slot"}
        with pytest.raises(Exception, match="another server"), capture.streaming(trusting):
            pass

        idle = {"status.update.interval.ms": "3600000", "table.poll.interval.ms": "3600000"}
        with pytest.raises(Exception, match="PostgreSQL"), there.streaming(idle) as run:  # noqa: PT012
            pid = int(there.value("select pg_read_file('postmaster.pid')").split()[0])
            os.kill(pid, signal.SIGINT)
            run.wait_until(lambda: False)


def test_two_connectors_do_not_share_a_slot(capture):
    capture.sql(TABLE)
    with capture.streaming():
        capture.sql("insert into stock values (3)")
        capture.check_mirror("stock")
        [warning] = dry_run(capture.config | {"name": "second"}).warnings
        assert "needs its own slot.name" in warning.message


def test_a_dry_run_and_initial_only_leave_nothing(capture):
    capture.sql(TABLE)
    assert [record.key for record in dry_run(capture.config).records] == [{"id": 1}, {"id": 2}]
    for _ in range(2):
        with capture.running({"snapshot.mode": "initial_only"}) as run:
            run.wait_until(lambda: run.figures().get("phase") == "finished")
            capture.check_mirror("stock")
    assert capture.value("select count(*) from pg_publication") == 0
    slots = "select count(*) from pg_replication_slots where database = current_database()"
    assert capture.value(slots) == 0
    capture.sql("delete from stock where id = 1")
    with capture.streaming({"slot.drop.on.stop": "true"}):
        capture.check_mirror("stock")
    assert capture.ops("stock") == "rr" + "r-"
    assert capture.value(f"{slots} and not temporary") == 0
