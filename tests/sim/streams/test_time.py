"""Joins and windows wait for input that is late to be fetched, and not for input that is absent."""

import pytest
import trio

from kafkalite.client import TopicPartition, partition_for_key
from kafkalite.streams import App, Tumbling
from tests.support.sim.streams import staged
from tests.support.sim.world import eventually


def windows_app(*, repartitions=0):
    """Final counts for each second, by the time that is a record's value."""
    app = App("app", idle=5)
    events = app.stream("in", timestamp=lambda _, time: time)
    for number in range(repartitions):
        events = events.repartition(name=f"moved-{number}")
    counts = events.group_by_key().windowed_by(Tumbling(1, grace=0), emit="final").count()
    counts.to_stream().map(lambda window, count: (window.key, [window.start, count])).to("out")
    return app


def joining_app():
    app = App("app")
    app.stream("in").left_join(app.table("table"), lambda _, row: [row]).to("out")
    return app


async def put_out_of_reach(stage, worker, topic):
    """Gives the topic a broker that has nothing else, and returns how to cut it off."""
    await worker.until_running()
    stage.world.machines[2].start()
    await stage.world.settle()
    async with stage.world.admin() as admin:
        await admin.reassign_partitions({TopicPartition(topic, 0): [2]})
    await eventually(lambda: stage.world.leader(topic).id == 2, "it has moved")
    await trio.sleep(1)
    stage.world.internet.blocked.add(("broker-2", worker.name))


@staged
async def test_a_window_closes_once_when_input_goes_quiet_and_stays_closed_after_a_restart(stage):
    await stage.create(**{"in": 1, "out": 1})
    worker = await stage.start(windows_app())
    await stage.send("in", [("k", 100), ("k", 200)])
    await trio.sleep(4)
    assert await stage.pairs("out") == []
    await stage.until("out", [("k", [0, 2])], within=3)
    await worker.kill()
    worker = await stage.start(windows_app(), "b")
    await stage.send("in", [("k", 300)])
    await trio.sleep(12)
    assert await stage.pairs("out") == [("k", [0, 2])]
    assert worker.tasks()[0].counters["late"] == 1


@staged
async def test_a_window_behind_two_repartitions_closes_when_input_goes_quiet(stage):
    await stage.create(**{"in": 2, "out": 1})
    for name in "ab":
        await stage.start(windows_app(repartitions=2), name)
    await stage.send("in", [("k", 100), ("j", 200)])
    await stage.until("out", [("k", [0, 1]), ("j", [0, 1])], within=10)


@staged(brokers=2)
async def test_no_window_closes_while_its_input_is_out_of_reach(stage):
    await stage.world.machines[2].stop()
    await stage.create(**{"in": 1, "out": 1})
    worker = stage.process(windows_app()).start()
    await stage.send("in", [("k", 100)])
    await put_out_of_reach(stage, worker, "in")
    await stage.send("in", [("k", 200)])
    await trio.sleep(15)
    stage.world.internet.heal()
    await stage.until("out", [("k", [0, 2])])


@staged
async def test_no_window_closes_while_the_worker_is_frozen_with_input_waiting(stage):
    await stage.create(**{"in": 1, "out": 1})
    worker = await stage.start(windows_app(), session_timeout=60)
    await stage.send("in", [("k", 100)])
    await trio.sleep(1)
    worker.pause()
    await trio.sleep(1)
    await stage.send("in", [("k", 200)])
    await trio.sleep(15)
    worker.resume()
    await stage.until("out", [("k", [0, 2])])


@staged
async def test_no_window_closes_while_the_worker_that_feeds_it_is_dead(stage):
    await stage.create(**{"in": 2, "out": 1})
    workers = [await stage.start(windows_app(repartitions=1), n, session_timeout=15) for n in "ab"]
    for worker in workers:
        await worker.until_running(2)
    (fed,) = [task.partition for task in workers[0].tasks() if task.subtopology == "in"]
    (owned,) = [task.partition for task in workers[1].tasks() if task.subtopology != "in"]
    key = next(key for key in "abcd" if partition_for_key(key.encode(), 2) == owned)
    await stage.send("in", [(key, 100)], partition=fed)
    await trio.sleep(2)
    await workers[0].kill()
    await stage.send("in", [(key, 200)], partition=fed)
    await stage.until("out", [(key, [0, 2])])


@staged(brokers=2)
async def test_a_join_waits_for_a_table_that_is_fetched_late(stage):
    await stage.world.machines[2].stop()
    await stage.create(**{"in": 1, "table": 1, "out": 1})
    worker = stage.process(joining_app()).start()
    await put_out_of_reach(stage, worker, "table")
    await worker.stop()
    await stage.send("table", [("k", "old")], timestamp=1)
    await stage.send("table", [("k", "new")], timestamp=3)
    for timestamp in 2, 4:
        await stage.send("in", [("k", 0)], timestamp=timestamp)
    worker.start()
    await trio.sleep(10)
    assert await stage.pairs("out") == []
    stage.world.internet.heal()
    await stage.until("out", [("k", ["old"]), ("k", ["new"])])


@staged
async def test_a_join_waits_for_a_transaction_that_is_open_on_its_table(stage):
    await stage.create(**{"in": 1, "table": 1, "out": 1})
    await stage.start(joining_app())
    async with stage.world.producer(transactional_id="t") as producer, producer.transaction():
        await producer.send("table", b'"row"', key=b"k")
        await trio.sleep(1)
        await stage.send("in", [("k", 0)])
        await trio.sleep(3)
    await stage.until("out", [("k", ["row"])])


@pytest.mark.parametrize("is_running", [False, True], ids=["at the start", "later"])
@staged
async def test_a_join_is_right_though_an_input_has_another_partitioner(stage, is_running):
    await stage.create(**{"in": 3, "table": 3, "out": 1})
    worker, keys = stage.process(joining_app()), [f"k{n}" for n in range(9)]
    await stage.send("table", [(key, key) for key in keys])
    if is_running:
        await worker.start().until_running()
    await stage.send("in", [(key, 0) for key in keys], partition=0)
    worker.start()
    await stage.until("out", [(key, [key]) for key in keys])


@pytest.mark.parametrize("is_running", [False, True], ids=["at the start", "later"])
@staged
async def test_a_join_is_right_though_its_table_has_another_partitioner(stage, is_running):
    await stage.create(**{"in": 3, "table": 3, "out": 1})
    worker, keys = stage.process(joining_app()), [f"k{n}" for n in range(9)]
    await stage.send("table", [(key, key) for key in keys[:4]])
    if is_running:
        await worker.start().until_running()
    await stage.send("table", [(key, key) for key in keys[4:]], partition=0)
    await trio.sleep(1)
    await stage.send("in", [(key, 0) for key in keys])
    worker.start()
    await stage.until("out", [(key, [key]) for key in keys])


@pytest.mark.parametrize("odd", ["table", "in"])
@staged
async def test_a_join_is_right_though_a_misplaced_key_is_with_a_slow_worker(stage, odd):
    await stage.create(**{"in": 2, "table": 2, "out": 1})
    slow, quick = await stage.start(joining_app()), await stage.start(joining_app(), "b")
    await slow.until_running(1)
    [task] = (await quick.until_running(1)).tasks()
    key = next(k for k in "abcdef" if partition_for_key(k.encode(), 2) == task.partition)
    slow.worker.pause()
    for topic, value in ("table", "then"), ("in", 0), ("table", "later"):
        await stage.send(topic, [(key, value)], partition=task.partition ^ (topic == odd))
        await trio.sleep(1)
    slow.worker.resume()
    await stage.until("out", [(key, ["then"])])


@pytest.mark.parametrize("is_running", [False, True], ids=["while stopped", "while running"])
@staged
async def test_a_join_stops_once_when_a_second_partitioner_joins_in(stage, is_running):
    await stage.create(**{"in": 2, "table": 2, "out": 1})
    await stage.send("table", [(str(n), n) for n in range(400)])
    worker = await stage.start(joining_app())
    worker.may_fail = True
    if not is_running:
        await worker.stop()
    await stage.send("table", [("k", 1)], partition=1 - partition_for_key(b"k", 2))
    assert "write 'table', so a join may have missed" in str(await worker.failure())
    await stage.send("in", [("k", 0)])
    worker.start()
    await stage.until("out", [("k", [1])])


@staged
async def test_a_count_goes_on_when_a_second_partitioner_joins_in(stage):
    await stage.create(**{"in": 2, "out": 1})
    app, home = App("app", caching=False), partition_for_key(b"k", 2)
    app.stream("in").group_by_key().count().to("out")
    worker = stage.process(app).start()
    for count, partition in enumerate([home, 1 - home, home, 1 - home], 1):
        await stage.send("in", [("k", 0)], partition=partition)
        await stage.until("out", [("k", n + 1) for n in range(count)])
        if count == 3:
            await worker.kill()
            worker.start()


@staged
async def test_a_change_of_partitioner_late_in_a_backlog_is_noticed_at_the_start(stage, caplog):
    await stage.create(**{"in": 2, "table": 2, "out": 1})
    await stage.send("table", [(str(n), n) for n in range(400)])
    await stage.send("table", [("k", 0)], partition=1 - partition_for_key(b"k", 2))
    worker = stage.process(joining_app()).start()
    worker.worker.pause()
    await worker.until_running()
    assert "Repartitioning 'table'" in caplog.text


@staged
async def test_a_repartition_keeps_event_times_and_purges_only_what_was_committed(stage):
    await stage.create(**{"in": 1, "out": 1})
    app, release = App("app"), trio.Event()

    async def hold(key, time):
        if time == 300:
            await release.wait()
        return time

    moved = app.stream("in", timestamp=lambda _, time: time).repartition(name="moved")
    moved.map_values_async(hold).to("out")
    await stage.start(app)
    await stage.send("in", [("k", 100), ("k", 200)])
    await stage.until("out", [("k", 100), ("k", 200)])
    await stage.send("in", [("k", 300)])
    await trio.sleep(35)
    left = await stage.records("app-moved-repartition", raw=True)
    assert [record.timestamp for record in left if record.key] == [300]
    release.set()
    await stage.until("out", [("k", 100), ("k", 200), ("k", 300)])
    assert [record.timestamp for record in await stage.records("out")] == [100, 200, 300]


@staged
async def test_a_replay_meets_a_regrouped_count_as_it_was_through_a_kill(stage):
    app = App("app")
    events = app.stream("in", timestamp=lambda _, time: time)
    counts = events.group_by(lambda key, time: f"k{time % 3}").count()
    events.select_key(lambda key, time: f"k{time % 3}").join(counts, lambda *both: both).to("out")
    await stage.create(**{"in": 3, "out": 1})
    await stage.send("in", [(f"e{time}", time) for time in range(300)])
    first = await stage.start(app, "a")
    await trio.sleep(0.3)
    await first.kill()
    await stage.start(app, "b")
    expected = [(f"k{time % 3}", [time, time // 3 + 1]) for time in range(300)]
    await stage.until("out", sorted(expected))


@staged
async def test_a_replay_waits_for_a_foreign_key_join_and_for_a_time_that_is_set_late(stage):
    app = App("app", idle=2)
    products = app.table("products").join(app.table("makers"), lambda _, n: n, on=lambda _, m: m)
    sales = app.stream("in").left_join(products, lambda time, _: time if _ else 0)
    timed = sales.repartition().with_timestamp(lambda _, time: time).group_by(lambda k, v: "all")
    counts = timed.windowed_by(Tumbling(0.05, grace=0), emit="final").count()
    counts.to_stream().map(lambda window, count: (str(window.start), count)).to("out")
    await stage.create(**{"in": 2, "products": 2, "makers": 2, "out": 1})
    await stage.send("makers", [("m", 1)])
    await stage.send("products", [(f"p{n}", "m") for n in range(10)])
    await stage.send("in", [(f"p{time % 10}", time) for time in range(100, 200)])
    for name in "ab":
        await stage.start(app, name)
    await stage.until("out", [("100", 50), ("150", 50)])
