import pytest

from kafkalite.local.readiness import find_obstacle
from kafkalite.protocol.messages.common import NodeEndpoint
from kafkalite.protocol.messages.metadata import (
    MetadataResponse,
    MetadataResponsePartition,
    MetadataResponseTopic,
)


def view(brokers=(1, 2), controller=1, leader=1, replicas=(1, 2), isr=(1, 2)):
    partition = MetadataResponsePartition(
        partition_index=0, leader_id=leader, replica_nodes=list(replicas), isr_nodes=list(isr)
    )
    return MetadataResponse(
        brokers=[NodeEndpoint(node_id=each, host="", port=0) for each in brokers],
        controller_id=controller,
        topics=[MetadataResponseTopic(name="orders", partitions=[partition])],
    )


@pytest.mark.parametrize(
    ("second", "obstacle"),
    [
        (view(), None),
        (None, "broker 2 does not answer"),
        (view(brokers=[2]), "broker 2 has not heard of broker 1"),
        (view(controller=2), "the brokers have not agreed on a controller"),
        (view(isr=[1]), "broker 2 has not caught up on orders-0"),
        (view(leader=-1, isr=[]), "orders-0 has no running leader"),
        (view(leader=3, replicas=[3, 1], isr=[3, 1]), "orders-0 has no running leader"),
        (view(replicas=[1, 3], isr=[1]), None),
        (view(leader=-1, replicas=[3, 1], isr=[3]), None),
    ],
)
def test_one_broker_s_doubt_is_enough(second, obstacle):
    assert find_obstacle({1: view(), 2: second}) == obstacle
