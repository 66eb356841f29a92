"""Finding the brokers that together know of every group, or of every transactional id."""

from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import refusal
from kafkalite.protocol.errors import ErrorCode


async def find_all(cluster: Cluster, topic: str | None, action: str) -> None:
    """Update `cluster.brokers`. Raises if a partition of the coordinators' `topic` has no leader.

    No broker would list what that partition holds. Only a user who may describe it can tell.
    """
    for found in (await cluster.metadata([topic] if topic else [])).topics:
        for partition in found.partitions:
            if partition.leader_id < 0:
                name = f"{topic}-{partition.partition_index}"
                detail = f"Some are kept in {name}, which has no leader"
                raise refusal(ErrorCode.COORDINATOR_NOT_AVAILABLE, action, detail)
