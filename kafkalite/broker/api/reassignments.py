"""AlterPartitionReassignments and ListPartitionReassignments."""

from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import administer
from kafkalite.broker.metadata.control import MovePartition
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.alter_partition_reassignments import (
    AlterPartitionReassignmentsRequest,
    AlterPartitionReassignmentsResponse,
    ReassignablePartitionResponse,
    ReassignableTopicResponse,
)
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.messages.list_partition_reassignments import (
    ListPartitionReassignmentsRequest,
    ListPartitionReassignmentsResponse,
    OngoingPartitionReassignment,
    OngoingTopicReassignment,
)


async def alter_partition_reassignments(
    context: Context, request: AlterPartitionReassignmentsRequest
) -> AlterPartitionReassignmentsResponse:
    targets = {  # as in Kafka, the last word on a partition counts
        (topic.name, p.partition_index): None if p.replicas is None else tuple(p.replicas)
        for topic in request.topics
        for p in topic.partitions
    }
    moves = [MovePartition(key, target) for key, target in targets.items()]
    outcomes = await administer(context.services, moves, request.timeout_ms)
    if outcomes and outcomes[0].error_code == ErrorCode.NOT_CONTROLLER:  # clients retry only this
        return AlterPartitionReassignmentsResponse(
            error_code=outcomes[0].error_code, error_message=outcomes[0].error_message
        )
    results: dict[str, list[ReassignablePartitionResponse]] = {}
    for (name, index), outcome in zip(targets, outcomes, strict=True):
        result = ReassignablePartitionResponse(index, outcome.error_code, outcome.error_message)
        results.setdefault(name, []).append(result)
    return AlterPartitionReassignmentsResponse(
        responses=[ReassignableTopicResponse(*topic) for topic in results.items()]
    )


async def list_partition_reassignments(
    context: Context, request: ListPartitionReassignmentsRequest
) -> ListPartitionReassignmentsResponse:
    moving = {key: state for key, state in context.services.cache.partitions() if state.is_moving}
    if request.topics is not None:
        asked = ((t.name, index) for t in request.topics for index in t.partition_indexes)
        moving = {key: moving[key] for key in asked if key in moving}

    def describe(name: str, index: int) -> OngoingPartitionReassignment:
        state = moving[name, index]
        return OngoingPartitionReassignment(
            index, list(state.replicas), list(state.adding), list(state.removing)
        )

    return ListPartitionReassignmentsResponse(
        topics=[
            OngoingTopicReassignment(name, [describe(name, index) for index in indexes])
            for name, indexes in by_topic(moving).items()
        ]
    )
