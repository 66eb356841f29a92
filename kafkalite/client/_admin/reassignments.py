"""Moving partitions to other brokers."""

from collections.abc import Mapping, Sequence

from kafkalite.client._admin.batches import in_batches
from kafkalite.client._admin.results import ReplicaAssignment
from kafkalite.client._cluster import Cluster, metadata_request
from kafkalite.client._errors import BrokerError, check, refusal
from kafkalite.client._model import TopicPartition
from kafkalite.client._options import as_partitions, milliseconds, require_int, require_type
from kafkalite.protocol.messages.alter_partition_reassignments import (
    ALTER_PARTITION_REASSIGNMENTS,
    AlterPartitionReassignmentsRequest,
    ReassignablePartition,
    ReassignableTopic,
)
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.messages.list_partition_reassignments import (
    LIST_PARTITION_REASSIGNMENTS,
    ListPartitionReassignmentsRequest,
)
from kafkalite.protocol.messages.metadata import METADATA

_MOVES_PER_REQUEST = 2000  # each replica is an element of the request too


async def alter(
    cluster: Cluster, targets: Mapping[TopicPartition, Sequence[int] | None]
) -> dict[TopicPartition, BrokerError]:
    require_type(Mapping, targets=targets)
    wanted: dict[tuple[str, int], list[int] | None] = {}
    for partition in as_partitions(targets):
        replicas = targets[partition]
        wanted[partition] = None if replicas is None else list(replicas)
        for broker in replicas or ():
            require_int("a broker id", broker, 0, 2**31 - 1)

    async def attempt(batch: list[tuple[str, int]]) -> dict[TopicPartition, BrokerError]:
        topics = [
            ReassignableTopic(name, [ReassignablePartition(i, wanted[name, i]) for i in indexes])
            for name, indexes in by_topic(batch).items()
        ]
        request = AlterPartitionReassignmentsRequest(milliseconds(cluster.timeout), topics)
        response = await cluster.ask_controller(ALTER_PARTITION_REASSIGNMENTS, request)
        check(response.error_code, "reassign partitions", response.error_message)
        failed = {}
        for topic in response.responses:
            for result in filter(lambda result: result.error_code, topic.partitions):
                partition = TopicPartition(topic.name, result.partition_index)
                action = f"reassign {partition}"
                failed[partition] = refusal(result.error_code, action, result.error_message)
        return failed

    refused: dict[TopicPartition, BrokerError] = {}
    for batch in in_batches(wanted, _MOVES_PER_REQUEST):
        refused |= await cluster.retry(attempt, batch)
    return dict(sorted(refused.items()))


async def list_moving(cluster: Cluster) -> dict[TopicPartition, ReplicaAssignment]:
    request = ListPartitionReassignmentsRequest(milliseconds(cluster.timeout), None)
    response = await cluster.ask_controller(LIST_PARTITION_REASSIGNMENTS, request)
    check(response.error_code, "list reassignments", response.error_message)
    moving = {
        TopicPartition(topic.name, each.partition_index): ReplicaAssignment(
            each.replicas, each.adding_replicas, each.removing_replicas
        )
        for topic in response.topics
        for each in topic.partitions
    }
    return dict(sorted(moving.items()))


async def list_all(cluster: Cluster) -> dict[TopicPartition, ReplicaAssignment]:
    """Metadata shows a moving partition's old and new replicas as one list. So ask one broker for
    everything, and about moves both before and after, or that list could pass for a settled one.
    """
    before = await list_moving(cluster)
    response = await cluster.ask_controller(METADATA, metadata_request(None))
    moving = before | await list_moving(cluster)
    found = {}
    for topic in response.topics:
        for each in topic.partitions:
            partition = TopicPartition(topic.name or "", each.partition_index)
            found[partition] = moving.get(partition, ReplicaAssignment(each.replica_nodes, [], []))
    return dict(sorted(found.items()))
