"""State and output follow what Kafka committed, whatever becomes of a worker."""

import pytest
import trio

from kafkalite.client._producer.transactions import Transactions
from kafkalite.streams._runtime.store import Store
from tests.support.sim.streams import counting_app, staged, updates
from tests.support.sim.world import eventually


@pytest.mark.parametrize(
    ("owner", "step", "is_committed", "is_saved"),
    [
        (Transactions, "_add_partitions", False, False),
        (Transactions, "_add_group", False, False),  # Its records are written.
        (Transactions, "_send_offsets", False, False),
        (Transactions, "_end", True, False),
        (Store, "save", True, True),
    ],
)
@staged
async def test_a_kill_after_any_step_of_a_commit_leaves_exact_counts_and_a_committed_disk(
    stage, owner, step, is_committed, is_saved, monkeypatch
):
    await stage.create(**{"in": 1, "out": 1})
    worker = await stage.start(counting_app(), write_buffer=0)
    take_step = getattr(owner, step)

    async def take_step_and_die(*arguments, **options):
        await take_step(*arguments, **options)
        monkeypatch.undo()
        worker.die()

    monkeypatch.setattr(owner, step, take_step_and_die)
    await stage.send("in", [("k", 0)])
    await eventually(lambda: not worker.is_running, "it has died")
    assert await stage.pairs("out") == updates(k=is_committed)
    assert await stage.check_disk(worker) == is_saved
    await stage.send("in", [("k", 0)])
    worker.start()
    await stage.until("out", updates(k=2))


@staged
async def test_a_worker_that_wakes_after_its_session_is_fenced_and_drops_its_changes(stage):
    await stage.create(**{"in": 1, "out": 1})
    sleeper = await stage.start(counting_app(), commit_interval=2, write_buffer=0)
    await stage.send("in", [("k", 0)] * 2)
    await eventually(lambda: sleeper.tasks()[0].counters.get("processed") == 2, "it counts", 1)
    sleeper.pause()
    assert await stage.pairs("out") == []
    heir = await stage.start(counting_app(), "b")
    await stage.send("in", [("k", 0)])
    await stage.until("out", updates(k=3))
    sleeper.resume()
    await eventually(lambda: len(sleeper.status.peers) == 2, "it is back")
    await stage.check_disk(sleeper, after_stop=True)
    await heir.stop()
    await stage.send("in", [("k", 0)])
    sleeper.start()
    await stage.until("out", updates(k=4))


@pytest.mark.parametrize("lost", ["request", "answer"])
@staged
async def test_state_follows_the_real_outcome_of_a_commit_that_timed_out(stage, lost, monkeypatch):
    await stage.create(**{"in": 1, "out": 1})
    worker = await stage.start(counting_app(), transaction_timeout=2, session_timeout=60)
    internet, end = stage.world.internet, Transactions._end
    routes = [("a", "broker-1") if lost == "request" else ("broker-1", "a")]

    async def cut_and_end(self, *, commit):
        while routes:
            internet.blocked.add(routes.pop())
        await end(self, commit=commit)

    monkeypatch.setattr(Transactions, "_end", cut_and_end)
    await stage.send("in", [("k", 0)])
    await eventually(lambda: worker.status.aborts, "it gives up on the commit")
    await trio.sleep(3)
    assert await stage.pairs("out") == updates(k=lost == "answer")
    internet.heal()
    await stage.send("in", [("k", 0)])
    await stage.until("out", updates(k=2))
    assert worker.worker.store("counts").get("k") == 2


@staged
async def test_at_least_once_uses_no_transaction_and_loses_nothing(stage):
    await stage.create(**{"in": 1, "out": 1})
    worker = await stage.start(counting_app(), exactly_once=False)
    for sent in 1, 2:
        await stage.send("in", [("k", 0)])
        await stage.until("out", updates(k=sent))
        await worker.kill()
        await worker.start().until_running()
    async with stage.world.admin() as admin:
        assert await admin.list_transactions() == []


@staged
async def test_a_stop_commits_what_was_processed(stage):
    await stage.create(**{"in": 1, "out": 1})
    worker = await stage.start(counting_app(), commit_interval=1000)
    await stage.send("in", [("k", 0)] * 3)
    await trio.sleep(1)
    assert worker.worker.store("counts").get("k") is None
    await worker.stop()
    await stage.until("out", updates(k=3))
    assert await stage.check_disk(worker) > 0
