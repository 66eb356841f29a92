"""Topics that the program does not name."""

import trio

from kafkalite.streams import App, DeadLetter
from tests.support.sim.streams import staged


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
