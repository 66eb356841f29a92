"""What a client hears when it asks for leaders just as a broker's connections break."""

import trio

from kafkalite.broker.metadata.control import Identity
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest, MetadataRequestTopic
from tests.support.sim.scenes import scenario
from tests.support.sim.wire import ask
from tests.support.sim.world import eventually

SLOW_STORE = 0.005  # the question comes before the failover's end, and that within the wait
NOTICED = 0.01


async def ask_leader(world, machine):
    """And how long the answer took."""
    began = trio.current_time()
    request = MetadataRequest([MetadataRequestTopic(name="t")])
    response = await ask(world, machine, METADATA, request)
    return response.topics[0].partitions[0].leader_id, trio.current_time() - began


async def ask_coordinator(world, machine):
    request = FindCoordinatorRequest(coordinator_keys=["group"])
    return (await ask(world, machine, FIND_COORDINATOR, request)).coordinators[0].node_id


async def slow_the_store(world):
    await trio.sleep(1)
    for machine in world.machines.values():
        machine.store_delay = SLOW_STORE


async def kill_slowly(world, victim):
    await slow_the_store(world)
    await victim.kill()
    await trio.sleep(NOTICED)


@scenario()
async def test_the_first_answer_after_a_death_names_the_new_leader(world, a, b, c):
    await kill_slowly(world, a)
    assert world.leader("t") is a
    leader, took = await ask_leader(world, b)
    assert (leader, took < 0.4) == (b.id, True)


@scenario()
async def test_only_the_answer_after_that_drops_the_dead_broker(world, a, b, c):
    """librdkafka would forget the new leader, were it told both at once."""
    await kill_slowly(world, a)
    request = MetadataRequest([MetadataRequestTopic(name="t")])
    first, second = [await ask(world, b, METADATA, request) for _ in range(2)]
    assert first.topics[0].partitions[0].leader_id == b.id
    assert {broker.node_id for broker in first.brokers} == {a.id, b.id, c.id}
    assert {broker.node_id for broker in second.brokers} == {b.id, c.id}


@scenario()
async def test_a_question_about_brokers_alone_is_not_told_of_the_dead_one(world, a, b, c):
    await kill_slowly(world, a)
    response = await ask(world, b, METADATA, MetadataRequest([]))
    assert {broker.node_id for broker in response.brokers} == {b.id, c.id}


@scenario()
async def test_the_first_answer_after_a_death_names_the_new_coordinator(world, *machines):
    await ask_coordinator(world, machines[0])
    await world.settle()
    victim = world.machines[await ask_coordinator(world, machines[0])]
    survivor, _ = others = [machine for machine in machines if machine is not victim]
    await kill_slowly(world, victim)
    assert await ask_coordinator(world, survivor) in [machine.id for machine in others]


@scenario()
async def test_a_peer_that_answers_again_is_not_waited_for(world, a, b, c):
    await trio.sleep(1)
    world.internet.reset(b.name, a.name)
    await trio.sleep(NOTICED / 2)
    leader, took = await ask_leader(world, b)
    assert (leader, took < 0.1) == (a.id, True)


@scenario()
async def test_without_a_failover_the_wait_is_short_and_happens_once(world, a, b, c):
    b.cut_store()
    c.cut_store()
    await kill_slowly(world, a)
    (first, waited), (second, took) = [await ask_leader(world, b) for _ in range(2)]
    assert first == second == a.id
    assert took < 0.1 < waited < 0.6


@scenario(brokers=4, controller=3)
async def test_a_peer_that_was_cut_off_long_ago_does_not_lengthen_the_wait(world, a, b, c, d):
    async with world.admin() as admin:
        await admin.create_topic("u", assignment=[[d.id]])
    await trio.sleep(1)
    world.internet.reset(b.name, d.name)
    world.partition_off(d, [b])
    await kill_slowly(world, a)
    leader, took = await ask_leader(world, b)
    assert (leader, took < 0.4) == (b.id, True)


@scenario(controller=1)
async def test_a_clean_stop_is_not_waited_for(world, a, b, c):
    await slow_the_store(world)
    await a.stop()
    await trio.sleep(NOTICED)
    leader, took = await ask_leader(world, b)
    assert (leader, took < 0.1) == (b.id, True)


@scenario()
async def test_a_topic_that_is_deleted_during_the_wait_is_not_created_again(world, a, b, c):
    async def delete():
        await trio.sleep(0.1)
        await admin.delete_topic("u")
        await eventually(lambda: "u" not in services.cache.topics, "it is gone")
        services.lost_peers.discard(peer)

    services, peer = b.broker.services, Identity(9, 1)
    async with world.admin() as admin, trio.open_nursery() as nursery:
        await admin.create_topic("u", assignment=[[c.id]])
        await world.settle()
        services.lost_peers.add(peer, 200_000)
        nursery.start_soon(delete)
        request = MetadataRequest([MetadataRequestTopic(name="u")], allow_auto_topic_creation=True)
        response = await ask(world, b, METADATA, request)
    assert response.topics[0].error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
