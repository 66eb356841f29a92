"""A store is brought up to date from its changelog, or rebuilt if it cannot be."""

import contextlib
import shutil

import pytest
import trio

from kafkalite.client import TopicPartition, partition_for_key
from kafkalite.streams import App
from kafkalite.streams._runtime import reset
from tests.support.sim.streams import CHANGELOG, ONE_BROKER, counting_app, staged, updates
from tests.support.sim.world import eventually


async def counted(stage, keys, partitions=1):
    """A worker that has counted each key once, and stopped."""
    await stage.create(**{"in": partitions, "out": 1})
    await stage.send("in", [(key, 0) for key in keys])
    worker = await stage.start(counting_app(), write_buffer=0)
    await stage.until("out", dict.fromkeys(keys, 1))
    await worker.stop()
    return worker


@contextlib.asynccontextmanager
async def open_deletion(stage, partition=0):
    """A transaction like a last owner's, which deletes the partition's first row."""
    changes = await stage.records(CHANGELOG, raw=True)
    key = next(change.key for change in changes if change.partition == partition)
    async with stage.world.producer(transactional_id="old", transaction_timeout=100) as producer:
        with contextlib.suppress(InterruptedError):
            async with producer.transaction():
                await producer.send(CHANGELOG, None, key=key, partition=partition)
                await producer.flush()
                yield


@staged
async def test_a_restart_reads_only_what_it_missed(stage):
    first = await counted(stage, [f"k{n}" for n in range(200)])
    second = await stage.start(counting_app(), "b")
    assert second.tasks()[0].restored > 200
    await stage.send("in", [(f"k{n}", 0) for n in range(5)])
    await eventually(lambda: second.worker.store("counts").get("k4") == 2, "it has counted")
    await second.stop()
    await first.start().until_running()
    assert first.tasks()[0].restored == 5 + 2  # and the markers before and after them
    assert sum(count for _, count in first.worker.store("counts").items()) == 205


@pytest.mark.parametrize("ending", ["kill", "stop"])
@staged
async def test_a_restore_that_is_cut_short_saves_just_what_it_applied(stage, ending):
    keys = [f"{n:0400}" for n in range(4000)]  # more than a fetch
    worker = await counted(stage, keys)
    shutil.rmtree(worker.options["state_dir"])
    worker.start()
    while not any(task.restored > 2000 for task in worker.status.tasks):
        await trio.sleep(0.0001)
    await getattr(worker, ending)()
    saved_to = await stage.check_disk(worker)
    assert 0 < saved_to < len(keys)
    await worker.start().until_running()
    assert worker.tasks()[0].restored < len(keys) - saved_to + 10
    assert dict(worker.worker.store("counts").items()) == dict.fromkeys(keys, 1)


@staged
async def test_a_task_that_is_revoked_in_its_restore_is_finished_by_the_next_worker(stage):
    await counted(stage, "abcd", partitions=2)
    async with open_deletion(stage, 0):
        first = stage.process(counting_app(), "b", write_buffer=0).start()
        await eventually(first.tasks, "the other task runs")
        second = stage.process(counting_app(), "a").start()
        await eventually(lambda: second.tasks(state="restoring"), "the task has moved")
        raise InterruptedError
    await stage.send("in", [(key, 0) for key in "abcd"])
    await stage.until("out", updates(a=2, b=2, c=2, d=2))
    await stage.check_disk(first, after_stop=True)


@staged
async def test_a_restore_finishes_though_the_changelog_ends_in_an_aborted_batch(stage):
    await counted(stage, ["k"])
    async with open_deletion(stage):
        raise InterruptedError
    for name in "ab":
        worker = await stage.start(counting_app(), name)
        assert worker.worker.store("counts").get("k") == 1
        await worker.stop()


@pytest.mark.parametrize("commits", [True, False])
@staged
async def test_a_new_owner_waits_for_a_transaction_that_is_open_on_the_changelog(stage, commits):
    worker = await counted(stage, ["k"])
    await stage.send("in", [("k", 0)])
    async with open_deletion(stage):
        worker.start()
        await trio.sleep(5)
        assert worker.status.state == "restoring"
        if not commits:
            raise InterruptedError
    await stage.until("out", [("k", 1), ("k", 1 if commits else 2)])


@staged
async def test_a_restore_may_outlast_every_timeout_while_other_tasks_go_on(stage):
    held, free = (next(k for k in "abcd" if partition_for_key(k.encode(), 2) == n) for n in (0, 1))
    await counted(stage, [held, free], partitions=2)
    async with open_deletion(stage, 0), stage.world.admin() as admin:
        worker = stage.process(counting_app(), transaction_timeout=2).start()
        await stage.send("in", [(held, 0), (free, 0)])
        await stage.until("out", {held: 1, free: 2})
        await trio.sleep(35)
        ongoing = [each.id for each in await admin.list_transactions() if each.state == "Ongoing"]
        assert ongoing == ["old"]
        raise InterruptedError
    await stage.until("out", {held: 2, free: 2})
    assert (worker.status.aborts, worker.status.rebalances) == (0, 1)


@staged
async def test_state_from_before_a_reset_is_not_taken_for_the_new_changelogs(stage, caplog):
    stale = await counted(stage, ["old"])
    async with stage.world.admin() as admin:
        await reset(admin, "app")
        await admin.delete_records(TopicPartition("in", 0), before=1)
    await stage.send("in", [(key, 0) for key in "abc"])
    other = await stage.start(counting_app(), "b")
    await stage.until("out", updates(old=1, a=1, b=1, c=1))
    await other.stop()
    await stale.start().until_running()
    assert dict(stale.worker.store("counts").items()) == {"a": 1, "b": 1, "c": 1}
    assert "the topic has been created again" in caplog.text


@staged
async def test_a_store_whose_offset_has_left_the_changelog_is_rebuilt(stage, caplog):
    worker = await counted(stage, ["k"])
    async with open_deletion(stage):
        pass
    async with stage.world.admin() as admin:
        await admin.alter_configs("topic", CHANGELOG, {"cleanup.policy": "compact,delete"})
        await admin.delete_records(TopicPartition(CHANGELOG, 0), before=3)
        await admin.alter_configs("topic", CHANGELOG, {"cleanup.policy": "compact"})
    await worker.start().until_running()
    assert list(worker.worker.store("counts").items()) == []
    assert "its offset 1 is outside 3 to 4" in caplog.text


@staged(settings=ONE_BROKER | {"log.cleaner.backoff.ms": 500})
async def test_a_store_that_is_older_than_the_tombstones_is_rebuilt(stage, caplog):
    worker = await counted(stage, ["gone"])
    async with stage.world.admin() as admin:
        eager = {"delete.retention.ms": 2000, "segment.ms": 100, "min.cleanable.dirty.ratio": 0}
        await admin.alter_configs("topic", CHANGELOG, {k: str(v) for k, v in eager.items()})
    async with open_deletion(stage):
        pass
    other = await stage.start(counting_app(), "b")
    with trio.fail_after(60):
        while any(b"gone" in each.key for each in await stage.records(CHANGELOG, raw=True)):
            await stage.send("in", [("k", 0)])
            await trio.sleep(2)
    await other.stop()
    await worker.start().until_running()
    assert [key for key, _ in worker.worker.store("counts").items()] == ["k"]
    assert "deletions which it missed may be gone" in caplog.text


@staged
async def test_a_damaged_file_is_rebuilt_when_the_damage_is_met(stage, caplog):
    keys = [f"{n:0100}" for n in range(500)]
    worker = await counted(stage, keys)
    (path,) = worker.options["state_dir"].rglob("*.sqlite")
    with path.open("r+b") as file:
        file.seek(6 * 8192)
        file.write(b"\xff" * 2 * 8192)
    await worker.start().until_running()
    await stage.send("in", [(key, 0) for key in keys])
    await stage.until("out", updates(**dict.fromkeys(keys, 2)))
    assert "is damaged" in caplog.text


@staged
async def test_a_global_table_is_read_whole_before_any_join_and_then_followed(stage):
    await stage.create(**{"in": 1, "names": 3, "out": 1})
    await stage.send("names", [(str(n), f"name {n}") for n in range(30)])
    await stage.send("in", [("k", 29)])
    app = App("app")
    names = app.global_table("names", name="names")
    app.stream("in").left_join(names, lambda _, name: [name], on=lambda _, n: str(n)).to("out")
    worker = await stage.start(app)
    await stage.until("out", [("k", ["name 29"])])
    await worker.stop()
    await stage.send("names", [("29", None)])
    await stage.send("in", [("k", 29)])
    await worker.start().until_running()
    assert worker.status.tasks[0].restored == 1
    await stage.send("names", [("29", "back")])
    await eventually(lambda: worker.worker.store("names").get("29"), "it has the row")
    await stage.send("in", [("k", 29)])
    await stage.until("out", [("k", ["name 29"]), ("k", [None]), ("k", ["back"])])
