"""The connector's process is killed or frozen, and the topic still folds to the table."""

import collections
import os
import signal

import pytest

from tests.support.wait import wait_until

SMALL = {"max.batch.size": "100"}


def fill(capture, count):
    capture.sql("create table stock (id int primary key, amount int)")
    capture.sql("insert into stock select n, 0 from generate_series(1, %s) n", [count])


def copy_in(capture, numbers):
    with capture.db.cursor().copy("copy stock from stdin") as copy:
        for number in numbers:
            copy.write_row([number, 0])


@pytest.mark.parametrize("support", ["enabled", "disabled"])
def test_an_interrupted_snapshot_leaves_no_ghost_row(capture, support):
    capture.worker["exactly.once.source.support"] = support
    fill(capture, 3000)
    capture.kill_after(1000, SMALL)
    capture.sql("delete from stock where id in (1, 1050, 1150, 2999)")
    capture.sql("update stock set id = -2 where id = 2")
    capture.sql("update stock set amount = 7 where id in (3, 2998)")
    with capture.running(SMALL):
        capture.check_mirror("stock")
    if support == "enabled":
        reads = [
            key["id"] for key, value in capture.events("stock") if value and value["op"] == "r"
        ]
        assert {key for key, n in collections.Counter(reads).items() if n > 1} <= {3}  # It moved.


def test_a_snapshot_starts_again_if_the_table_was_rewritten_meanwhile(capture):
    fill(capture, 2000)
    capture.kill_after(500, SMALL)
    capture.sql("delete from stock where id <= 300")
    capture.sql("vacuum full stock")  # Rows that were not sent move in front of the cursor.
    with capture.running():
        capture.check_mirror("stock")


def test_rows_written_during_the_snapshot_come_once(capture):
    fill(capture, 2000)
    with capture.doomed(500, SMALL, fate=signal.SIGSTOP) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        capture.sql("insert into stock values (0, 0); delete from stock where id = 1999")
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: len(capture.events("stock")) >= 2003, "the snapshot and the changes", 60)
    assert capture.ops("stock") == "r" * 2000 + "cd-"


@pytest.mark.parametrize("support", ["enabled", "disabled"])
def test_kills_inside_one_copy(capture, support):
    capture.worker["exactly.once.source.support"] = support
    fill(capture, 0)
    with capture.streaming():
        pass
    copy_in(capture, range(4000))
    capture.kill_after(900, SMALL)
    capture.kill_after(900, SMALL)
    capture.sql("insert into stock values (4000, 0)")
    with capture.running():
        capture.check_mirror("stock")
    events = capture.events("stock")
    assert len({value["source"]["lsn"] for _, value in events}) < 100  # The rows share LSNs.
    if support == "enabled":
        assert [key["id"] for key, _ in events] == list(range(4001))


def test_a_frozen_task_loses_the_slot_and_is_fenced(capture):
    fill(capture, 0)
    with capture.streaming():
        pass
    copy_in(capture, range(2000))
    with capture.doomed(500, SMALL, fate=signal.SIGSTOP) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        with capture.running():
            capture.check_mirror("stock")
            process.send_signal(signal.SIGCONT)
            process.stderr.read()
            assert process.wait() == 1
            capture.sql("insert into stock values (2000, 0)")
            capture.check_mirror("stock")
    assert [key["id"] for key, _ in capture.events("stock")] == list(range(2001))


def test_a_kill_among_the_tombstones_of_a_truncate(capture):
    fill(capture, 1000)
    with capture.streaming():
        capture.check_mirror("stock")
    capture.sql("truncate stock; insert into stock values (5, 5)")
    capture.kill_after(300, SMALL)
    with capture.running():
        capture.check_mirror("stock")
    assert capture.ops("stock") == "r" * 1000 + "-" * 1000 + "c"
