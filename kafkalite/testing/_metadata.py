"""Reads leaders and the controller from a running cluster, and waits for them to change."""

import json
from collections.abc import Callable

from kafkalite.broker.metadata import znodes
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.errors import ClusterError
from kafkalite.local.readiness import Found, poll
from kafkalite.protocol.messages.metadata import MetadataResponsePartition

TIMEOUT_S = 30.0
START_TIMEOUT_S = 60.0


class NoSuchPartitionError(ClusterError):
    """No running broker knows of it, so far."""


def wait(look: Callable[[], Found | str], timeout_s: float = TIMEOUT_S) -> Found:
    """Return what `look` finds. While it returns text, that says what is still in the way."""
    if isinstance(found := poll(look, timeout_s), str):
        raise TimeoutError(f"After {timeout_s:g} s, {found}.")
    return found


def partition_views(
    cluster: LocalCluster, topic: str, index: int
) -> dict[int, MetadataResponsePartition]:
    """By broker, for those that know of the partition. One that is cut off may be out of date."""
    answers = {broker_id: view for broker_id, view in cluster.metadata([topic]).items() if view}
    found = {
        broker_id: partition
        for broker_id, view in answers.items()
        for each in view.topics
        if each.name == topic
        for partition in each.partitions
        if partition.partition_index == index
    }
    if not answers:
        raise ClusterError("No broker is running.")
    if not found:
        raise NoSuchPartitionError(f"There is no partition {index} of topic {topic!r}.")
    return found


def find_leader(cluster: LocalCluster, topic: str, partition: int) -> int | str:
    leader = _latest_leader(partition_views(cluster, topic, partition))
    return f"{topic}-{partition} had no leader" if leader < 0 else leader


def find_running_leader(
    cluster: LocalCluster, topic: str, partition: int, other_than: int | None
) -> int | str:
    try:
        by_broker = partition_views(cluster, topic, partition)
    except NoSuchPartitionError:
        return f"there was no partition {partition} of topic {topic!r}"
    leader = _latest_leader(by_broker)
    if leader == other_than:
        return f"broker {leader} still led {topic}-{partition}"
    if leader not in by_broker or by_broker[leader].leader_id != leader:
        return f"{topic}-{partition} had no running leader"
    return leader


def find_controller(cluster: LocalCluster) -> int | str:
    """Whoever holds the znode, running or not."""
    holder = cluster.znodes(znodes.CONTROLLER).get(znodes.CONTROLLER)
    return int(json.loads(holder)["brokerid"]) if holder else "there was no controller"


def _latest_leader(by_broker: dict[int, MetadataResponsePartition]) -> int:
    return max(by_broker.values(), key=lambda partition: partition.leader_epoch).leader_id
