"""Assignors that an application brings."""

import pytest
import trio

from kafkalite.client import Assignor, KafkaError, Share, TopicPartition
from tests.support.sim.consumers import ONE, create_u, drain
from tests.support.sim.scenes import T0, scenario
from tests.support.sim.world import eventually

U = [TopicPartition("u", index) for index in range(2)]


def by_request(members, partitions):
    """Each member names the partition numbers that it wants. The last to ask gets them."""
    owners = {
        index: m.id for m in sorted(members, key=lambda m: m.user_data) for index in m.user_data
    }
    return {
        member.id: Share(
            [partition for partition in partitions if owners.get(partition.partition) == member.id],
            b"%d members" % len(members),
        )
        for member in members
    }


@scenario(**ONE)
async def test_user_data_goes_both_ways_and_a_moving_partition_never_has_two_readers(world, *_):
    await create_u(world, assignment=[(1,)] * 2)
    wishes, told, held = {"a": b"\0\1", "b": b""}, {}, set()

    def member(name):
        def on_share(share):
            told[name] = share.user_data

        assignor = Assignor("wishes", by_request, True, lambda: wishes[name], on_share)
        return world.consumer(group="g", assignors=assignor)

    async def on_assign(partitions):
        assert held.isdisjoint(partitions)
        held.update(partitions)

    async def on_revoke(partitions):
        await trio.sleep(2)
        held.difference_update(partitions)

    async with member("a") as a, member("b") as b, trio.open_nursery() as nursery:
        for consumer in a, b:
            await consumer.subscribe(["t", "u"], on_assign=on_assign, on_revoke=on_revoke)
            nursery.start_soon(drain, consumer, 1000)
        await eventually(lambda: len(told) == 2 and a.assignment == [T0, *U], "a has all", 30)
        wishes["b"] = b"\1"
        await b.rejoin()
        await eventually(lambda: b.assignment == [U[1]], "b has its wish", 30)
        assert a.assignment == [T0, U[0]]
        assert told == {"a": b"2 members", "b": b"2 members"}
        nursery.cancel_scope.cancel()


@scenario(**ONE)
async def test_a_faulty_assignor_is_named(world, *_):
    faults = {
        "ZeroDivisionError": lambda members, partitions: 1 / 0,
        "t-0 is given out twice": lambda members, partitions: {members[0].id: [T0, T0]},
        "u-0 was not on offer": lambda members, partitions: {members[0].id: U},
        "'nobody' is no member": lambda members, partitions: {"nobody": partitions},
    }
    for message, assign in faults.items():
        async with world.consumer(group="g", assignors=[Assignor("mine", assign)]) as consumer:
            await consumer.subscribe("t")
            with pytest.raises(KafkaError, match=f"assignor 'mine' failed with .*{message}"):
                await consumer.poll()
