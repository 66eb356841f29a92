"""Tasks move among workers that come and go."""

import pytest
import trio

from kafkalite.client._pool import Pool
from kafkalite.streams._runtime import NotReadyError, assignor, describe_application
from tests.support.sim.scheduler import current_process
from tests.support.sim.streams import counting_app, staged, updates
from tests.support.sim.world import eventually

KEYS = "abcdefgh"


async def count_again(stage, times):
    await stage.send("in", [(key, 0) for key in KEYS])
    await stage.until("out", updates(**dict.fromkeys(KEYS, times)))


@pytest.mark.parametrize("acceptable_lag", [10_000, 0], ids=["little state", "much state"])
@staged
async def test_scaling_out_and_in_keeps_the_counts(stage, acceptable_lag, monkeypatch):
    monkeypatch.setattr(assignor, "ACCEPTABLE_LAG", acceptable_lag)
    await stage.create(**{"in": 6, "out": 1})
    workers = []
    for times, name in enumerate("abc", 1):
        workers.append(stage.process(counting_app(), name).start())
        await count_again(stage, times)
        for worker in workers:
            await worker.until_running(6 // len(workers))
    for times in 4, 5:
        await workers.pop(0).stop()
        await count_again(stage, times)
        for worker in workers:
            await worker.until_running(6 // len(workers))


@staged
async def test_standbys_take_over_within_two_seconds_of_the_group_noticing_a_kill(stage):
    await stage.create(**{"in": 2, "out": 1})
    victim, heir = [await stage.start(counting_app(), name, standbys=1) for name in "ab"]
    await count_again(stage, 1)
    await eventually(lambda: heir.tasks("standby") and heir.tasks(), "it has one of each")
    await stage.send("in", [(key, 0) for key in KEYS])
    async with stage.world.admin() as admin:
        while (await admin.describe_transaction(f"app-{victim.status.id}")).state != "Ongoing":
            await stage.send("in", [(f"other {n}", 0) for n in range(4)])
        await victim.kill()
        while len((await admin.describe_group("app")).members) == 2:
            await trio.sleep(0.05)
    await eventually(lambda: len(heir.tasks()) == 2, "it runs both", within=2)
    await trio.sleep(0.5)
    assert {key: n for key, n in await stage.pairs("out") if key in KEYS} == dict.fromkeys(KEYS, 2)


@staged
async def test_many_tasks_and_standbys_share_a_few_connections(stage, monkeypatch):
    await stage.create(**{"in": 24, "out": 1})
    connect, opened = Pool.connect, []

    async def count_and_connect(self, address):
        opened.append(current_process.get())
        return await connect(self, address)

    monkeypatch.setattr(Pool, "connect", count_and_connect)
    _, second = [await stage.start(counting_app(), name, standbys=1) for name in "ab"]
    await eventually(lambda: len(second.tasks("standby")) == 12, "its standbys follow")
    await trio.sleep(3)
    assert 0 < opened.count(second) < 24


@staged
async def test_a_standby_answers_only_a_query_that_accepts_stale_rows(stage):
    await stage.create(**{"in": 1, "out": 1})
    owner, other = [await stage.start(counting_app(), name, standbys=1) for name in "ab"]
    await count_again(stage, 1)
    await eventually(lambda: other.worker.store("counts", stale=True).get("h"), "it has followed")
    with pytest.raises(NotReadyError, match="does not run partition 0 of 'counts'"):
        other.worker.store("counts")
    assert other.worker.owners("counts") == [(0, "a", False, ["b"])]
    assert owner.worker.owners("counts") == [(0, "a", True, ["b"])]


@staged
async def test_a_killed_worker_that_restarts_does_not_wait_for_its_old_session(stage):
    await stage.create(**{"in": 1, "out": 1})
    worker = await stage.start(counting_app(), session_timeout=300)
    await worker.kill()
    worker.start()
    await eventually(worker.tasks, "it runs again", within=2)


@staged
async def test_workers_that_share_a_directory_take_over_each_others_files(stage):
    await stage.create(**{"in": 2, "out": 1})
    shared = {"state_dir": stage.directory / "shared"}
    first, second = [await stage.start(counting_app(), name, **shared) for name in "ab"]
    await first.until_running(1)
    await second.until_running(1)
    await count_again(stage, 1)
    first.pause()  # It keeps its lock.
    third = await stage.start(counting_app(), "c", **shared)
    await count_again(stage, 2)
    assert len({worker.status.id for worker in (first, second, third)}) == 3
    await first.kill()
    await third.stop()
    await second.stop()
    for path in (stage.directory / "shared/app/worker-0").glob("*.sqlite*"):
        path.unlink()
    await first.start().until_running(2)
    assert sum(task.restored for task in first.tasks()) < len(KEYS)
    await count_again(stage, 3)


@staged
async def test_a_paused_worker_keeps_its_tasks_and_answers_queries(stage):
    await stage.create(**{"in": 1, "out": 1})
    worker = await stage.start(counting_app())
    await count_again(stage, 1)
    worker.worker.pause()
    await stage.send("in", [("a", 0)])
    await trio.sleep(10)
    assert (worker.worker.store("counts").get("a"), worker.tasks()[0].lag) == (1, 1)
    worker.worker.resume()
    await stage.until("out", dict.fromkeys(KEYS, 1) | {"a": 2})


@staged
async def test_the_info_topic_tells_of_workers_present_and_departed(stage):
    await stage.create(**{"in": 2, "out": 1})
    stays, leaves = [await stage.start(counting_app(), name) for name in "ab"]
    await leaves.stop()
    await stays.until_running(2)
    await trio.sleep(2)
    async with stage.world.admin() as admin:
        assert await describe_application(admin, "other") is None
        info = await describe_application(admin, "app")
    assert [(w.endpoint, w.state, len(w.tasks)) for w in info.workers] == [("a", "running", 2)]
    assert [(w.endpoint, w.state) for w in info.departed] == [("b", "stopped")]
