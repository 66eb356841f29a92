"""A member against restarts, slow peers, slow callbacks and a coordinator that it cannot reach."""

import trio

from tests.support.sim.consumers import U0, create_u, drain
from tests.support.sim.scenes import T0, scenario, write

COOPERATIVE = {"group": "g", "assignors": "cooperative-sticky"}


async def member(world, topics, polls_for, then_works_for=0, **options):
    """Returns the partitions that it ended with."""
    async with world.consumer(**{"group": "g"} | options) as consumer:
        await consumer.subscribe(topics)
        await drain(consumer, polls_for)
        await trio.sleep(then_works_for)
        return consumer.assignment


@scenario(seeds=[0])
async def test_a_static_leader_restarts_with_other_topics_or_more_partitions(world, *_):
    await create_u(world, partitions=1)
    assert await member(world, "t", 5, instance_id="i") == [T0]
    assert await member(world, "u", 5, instance_id="i") == [U0]
    async with world.admin() as admin:
        await admin.grow_topic("u", partitions=2)
    assert await member(world, "u", 5, instance_id="i") == [U0, ("u", 1)]


@scenario(seeds=[0])
async def test_a_static_follower_restarts_with_one_more_topic(world, *_):
    await create_u(world, partitions=1)
    world.nursery.start_soon(member, world, "t", 100)
    await trio.sleep(5)
    await member(world, "t", 5, instance_id="i")
    assert U0 in await member(world, ["t", "u"], 5, instance_id="i")


async def hold_up_a_rebalance(world, consumer):
    """Returns the consumer's one partition, once a third member waits for a busy second."""
    await create_u(world, partitions=2)
    await consumer.subscribe("u")
    world.nursery.start_soon(lambda: member(world, "u", 6, 100, **COOPERATIVE))
    await drain(consumer, 7)
    world.nursery.start_soon(lambda: member(world, "u", 100, **COOPERATIVE))
    await drain(consumer, 2)
    (partition,) = consumer.assignment
    return partition


@scenario(seeds=[0])
async def test_a_cooperative_member_commits_and_closes_while_its_group_waits(world, *_):
    async with world.admin() as admin, world.producer() as producer:
        async with world.consumer(auto_commit_interval=1000, **COOPERATIVE) as consumer:
            partition = await hold_up_a_rebalance(world, consumer)
            await drain(consumer, 15)  # longer than its session
            await producer.send("u", b"x", partition=partition.partition)
            await drain(consumer, 1)
            await consumer.commit()
            assert (await admin.list_group_offsets("g"))[partition] == 1
            await producer.send("u", b"x", partition=partition.partition)
            await drain(consumer, 1)
            assert (await admin.describe_group("g")).state == "PreparingRebalance"
        assert (await admin.list_group_offsets("g"))[partition] == 2


async def cut_off_coordinator(world):
    async with world.admin() as admin:
        name = f"broker-{(await admin.describe_group('g')).coordinator.id}"
    world.internet.blocked |= {("client", name), (name, "client")}


@scenario(seeds=[0])
async def test_a_member_cut_off_from_its_coordinator_loses_its_partitions(world, *_):
    lost = []

    async def on_lose(partitions):
        lost.extend(partitions)

    async with world.consumer(group="g") as consumer:
        await consumer.subscribe("t", on_lose=on_lose)
        await drain(consumer, 5)
        await cut_off_coordinator(world)
        await drain(consumer, 9)
        assert (consumer.assignment, lost) == ([T0], [])
        await drain(consumer, 2)
        assert (consumer.assignment, lost) == ([], [T0])
        world.heal()
        await drain(consumer, 20)
        assert consumer.assignment == [T0]


@scenario(seeds=[0])
async def test_a_cooperative_member_cut_off_while_it_joins_loses_its_partitions(world, *_):
    async with world.consumer(**COOPERATIVE) as consumer:
        await hold_up_a_rebalance(world, consumer)
        await cut_off_coordinator(world)
        await drain(consumer, 11)
        assert consumer.assignment == []
        world.heal()


@scenario(seeds=[0])
async def test_a_callback_that_outlasts_every_poll_runs_once_and_to_its_end(world, *_):
    calls = []

    async def on_assign(partitions):
        calls.append(partitions)
        await trio.sleep(1.5)
        await consumer.seek(T0, 1)

    await write(world, b"skipped", b"read")
    async with world.consumer(group="g") as consumer:
        await consumer.subscribe("t", on_assign=on_assign)
        values = [record.value for _ in range(8) for record in await drain(consumer, 1)]
    assert (calls, values) == ([[T0]], [b"read"])


@scenario(seeds=[0])
async def test_cancelling_the_whole_consumer_ends_a_callback(world, *_):
    async def on_assign(partitions):
        scope.cancel()
        await trio.sleep(100)

    began = trio.current_time()
    with trio.CancelScope() as scope:
        async with world.consumer(group="g") as consumer:
            await consumer.subscribe("t", on_assign=on_assign)
            await consumer.poll()
    assert trio.current_time() - began < 20


@scenario(seeds=[0])
async def test_a_poll_keeps_its_timeout_while_a_revoke_waits_to_commit(world, *_):
    await write(world, b"x")
    async with world.consumer(group="g", auto_commit_interval=1000) as consumer:
        await consumer.subscribe("t")
        await consumer.poll()
        await consumer.subscribe(["t", "other"])
        await trio.sleep(1)
        await cut_off_coordinator(world)
        with trio.fail_after(0.2):
            await consumer.poll(timeout=0.1)
        assert consumer.assignment == []
        world.heal()
    async with world.admin() as admin:
        assert await admin.list_group_offsets("g") == {T0: 1}
