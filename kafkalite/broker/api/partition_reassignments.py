"""AlterPartitionReassignments and ListPartitionReassignments."""

from kafkalite.broker.api.authorization import on_cluster
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import administer
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import Whole, explained
from kafkalite.broker.metadata.control import MovePartition
from kafkalite.protocol.acls import Operation
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.alter_partition_reassignments import (
    ALTER_PARTITION_REASSIGNMENTS,
    AlterPartitionReassignmentsRequest,
    AlterPartitionReassignmentsResponse,
    ReassignablePartitionResponse,
    ReassignableTopicResponse,
)
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.messages.list_partition_reassignments import (
    LIST_PARTITION_REASSIGNMENTS,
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
    moves = {key: MovePartition(key, target) for key, target in targets.items()}
    outcomes = await administer(context.services, moves, request.timeout_ms)
    first = next(iter(outcomes.values()), None)
    if first and first.error_code == ErrorCode.NOT_CONTROLLER:  # clients retry only this
        return AlterPartitionReassignmentsResponse(0, first.error_code, first.error_message)
    results: dict[str, list[ReassignablePartitionResponse]] = {}
    for (name, index), outcome in outcomes.items():
        result = ReassignablePartitionResponse(index, outcome.error_code, outcome.error_message)
        results.setdefault(name, []).append(result)
    return AlterPartitionReassignmentsResponse(
        responses=[ReassignableTopicResponse(*topic) for topic in results.items()]
    )


def _refuse_alter(
    context: Context, request: AlterPartitionReassignmentsRequest, code: int
) -> AlterPartitionReassignmentsResponse:
    response = explained(AlterPartitionReassignmentsResponse(error_code=code))
    for topic in request.topics:
        indexes = (partition.partition_index for partition in topic.partitions)
        results = [explained(ReassignablePartitionResponse(index, code)) for index in indexes]
        response.responses.append(ReassignableTopicResponse(topic.name, results))
    return response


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


def _refuse_list(
    context: Context, request: ListPartitionReassignmentsRequest, code: int
) -> ListPartitionReassignmentsResponse:
    response = explained(ListPartitionReassignmentsResponse(error_code=code))
    for topic in request.topics or ():
        results = [OngoingPartitionReassignment(index) for index in topic.partition_indexes]
        response.topics.append(OngoingTopicReassignment(topic.name, results))
    return response


HANDLERS = (
    Handler(
        ALTER_PARTITION_REASSIGNMENTS,
        alter_partition_reassignments,
        on_cluster(Operation.ALTER),
        Whole(_refuse_alter),
    ),
    Handler(
        LIST_PARTITION_REASSIGNMENTS,
        list_partition_reassignments,
        on_cluster(Operation.DESCRIBE),
        Whole(_refuse_list),
    ),
)
