"""Topics that the program does not name."""

import re

import trio

from kafkalite.streams import App, DeadLetter, Tumbling
from tests.support.sim.streams import staged, updates


@staged
async def test_chosen_topics_are_created_and_written_exactly_once_through_kills(stage):
    app = App("app")
    app.stream("in").to(lambda key, n: f"out-{n // 10}", partitions=2)
    await stage.create(**{"in": 2})
    worker = await stage.start(app)
    for step in range(6):
        await stage.send("in", [(str(n), n) for n in range(5 * step, 5 * step + 5)])
        await trio.sleep(0.03 * step)
        await worker.kill()
        await worker.start().until_running()
    for tens in range(3):
        await stage.until(f"out-{tens}", [(str(n), n) for n in range(10 * tens, 10 * tens + 10)])
    assert {record.partition for record in await stage.records("out-0")} == {0, 1}


@staged
async def test_what_the_cluster_would_refuse_in_a_chosen_topic_is_a_bad_record(stage):
    app = App("app", on_error=DeadLetter("dead"))
    app.stream("in").to(lambda key, topic: topic)
    await stage.create(**{"in": 1})
    async with stage.world.admin() as admin:
        await admin.create_topic("a.b", configs={"cleanup.policy": "compact"})
    bad = [(None, "a.b"), ("k", "a_b"), ("k", "app-streams-info")]
    await stage.start(app)
    await stage.send("in", [*bad, ("k", "a.b")])
    await stage.until("a.b", [("k", "a.b")])
    await stage.until("dead", bad)


@staged
async def test_workers_take_in_new_topics_and_outlive_deleted_ones(stage):
    app = App("app", caching=False)
    app.stream(re.compile("app-.*")).group_by_key().count(name="counts").to("out")
    assert "none does" in str(await stage.process(app, "early").failure())
    await stage.create(**{"app-a": 2, "out": 1})
    first = await stage.start(app)
    await stage.start(app, "b")
    await stage.send("app-a", [("k", 0), ("j", 0)])
    await stage.create(**{"app-b": 5})
    await stage.send("app-b", [("k", 0)] * 2, partition=4)
    await stage.until("out", updates(k=3, j=1))
    await first.kill()
    async with stage.world.admin() as admin:
        await admin.delete_topic("app-a")
        await admin.delete_topic("app-b")
    await trio.sleep(10)
    await stage.create(**{"app-c": 1})
    await stage.send("app-c", [("j", 0)])
    await stage.until("out", updates(k=3, j=2))


@staged
async def test_no_window_closes_over_a_topic_that_is_yet_to_be_noticed(stage, monkeypatch):
    monkeypatch.setattr("kafkalite.streams._runtime.matches._INTERVAL", 20)
    app = App("app", idle=None)
    groups = app.stream(re.compile("in-.*")).group_by_key()
    counts = groups.windowed_by(Tumbling(1, grace=0), emit="final").count()
    counts.to_stream().select_key(lambda window, _: str(window.start)).to("out")
    await stage.create(**{"in-a": 1, "out": 1})
    await stage.start(app)
    await stage.send("in-a", [("k", 0)], timestamp=100)
    await trio.sleep(2)
    await stage.create(**{"in-b": 1})
    await stage.send("in-b", [("k", 0)], timestamp=200)
    await stage.send("in-a", [("k", 0)], timestamp=5000)
    await stage.until("out", [("0", 2)])
