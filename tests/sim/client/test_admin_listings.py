"""A list of groups or of transactions is whole, or the call fails."""

import pytest

from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from kafkalite.client import UnavailableError
from tests.support.sim.scenes import T0, scenario
from tests.support.sim.world import eventually


async def kill_leader(world, topic):
    leader = world.leader(topic)
    await leader.kill()
    await eventually(lambda: world.leader(topic) is None, "it has no leader")
    return leader


@scenario(seeds=[0], offsets_topic_replication_factor=1, offsets_topic_num_partitions=1)
async def test_groups_without_a_coordinator_are_not_passed_over(world, *_):
    async with world.admin() as admin:
        await admin.alter_group_offsets("g", {T0: 0})
        coordinator = await kill_leader(world, OFFSETS_TOPIC)
        with pytest.raises(UnavailableError, match="__consumer_offsets-0, which has no leader"):
            await admin.list_groups()
        assert await admin.list_groups(skip_offline=True) == {}
        coordinator.start()
        assert await admin.list_groups() == {"g": "Empty"}


@scenario(
    seeds=[0], transaction_state_log_replication_factor=1, transaction_state_log_num_partitions=1
)
async def test_and_nor_are_transactional_ids(world, *_):
    async with world.producer(transactional_id="x") as producer, producer.transaction():
        await producer.send("t", b"v")
    async with world.admin() as admin:
        coordinator = await kill_leader(world, TRANSACTIONS_TOPIC)
        with pytest.raises(UnavailableError, match="__transaction_state-0, which has no leader"):
            await admin.list_transactions()
        coordinator.start()
        assert [each.id for each in await admin.list_transactions()] == ["x"]
