"""What the running brokers say of the cluster, and waiting for them to say something else."""

from collections.abc import Callable, Sequence

from kafkalite.local.errors import ClusterError
from kafkalite.local.readiness import ask_broker, outwait
from kafkalite.protocol.messages.metadata import MetadataResponse, MetadataResponsePartition
from kafkalite.testing._servers import Servers

TIMEOUT_S = 30.0


class NoSuchPartitionError(ClusterError):
    """No running broker knows of it, so far."""


def wait(find_obstacle: Callable[[], str | None], timeout_s: float = TIMEOUT_S) -> None:
    if obstacle := outwait(find_obstacle, timeout_s):
        raise TimeoutError(f"After {timeout_s:g} s, {obstacle}.")


def views(
    servers: Servers, topics: Sequence[str] | None = None
) -> dict[int, MetadataResponse | None]:
    security = servers.security
    return {each: ask_broker(servers.ports[each], security, topics) for each in servers.running()}


def partition_views(
    servers: Servers, topic: str, index: int
) -> dict[int, MetadataResponsePartition]:
    """By broker, for those that know of the partition. One that is cut off may be out of date."""
    answers = {broker_id: view for broker_id, view in views(servers, [topic]).items() if view}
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


def newest(by_broker: dict[int, MetadataResponsePartition]) -> MetadataResponsePartition:
    return max(by_broker.values(), key=lambda partition: partition.leader_epoch)
