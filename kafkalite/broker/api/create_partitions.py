"""CreatePartitions, which the controller carries out."""

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import NAMED_TWICE, administer, repeated
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerTopic, explained
from kafkalite.broker.metadata.control import GrowTopic
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.messages.create_partitions import (
    CREATE_PARTITIONS,
    CreatePartitionsRequest,
    CreatePartitionsResponse,
    CreatePartitionsTopic,
    CreatePartitionsTopicResult,
)


async def create_partitions(
    context: Context, request: CreatePartitionsRequest
) -> CreatePartitionsResponse:
    operations: dict[str, GrowTopic | ApiError] = {}
    for topic in request.topics:
        given = topic.assignments
        assignment = None if given is None else [tuple(entry.broker_ids) for entry in given]
        growth = GrowTopic(topic.name, topic.count, assignment)
        operations[topic.name] = NAMED_TWICE if topic.name in operations else growth
    outcomes = await administer(
        context.services, operations, request.timeout_ms, request.validate_only
    )
    results = [
        CreatePartitionsTopicResult(name, outcomes[name].error_code, outcomes[name].error_message)
        for name in operations
    ]
    return CreatePartitionsResponse(results=results)


async def _guard(
    call: Call[CreatePartitionsRequest, CreatePartitionsResponse],
) -> CreatePartitionsResponse:
    twice = repeated(topic.name for topic in call.request.topics)  # which the handler refuses
    return await call.per_item(
        _REFUSAL,
        lambda t: 0 if t.name in twice else call.denial(Operation.ALTER, Resource.TOPIC, t.name),
    )


def _refused(topic: CreatePartitionsTopic, code: int) -> CreatePartitionsTopicResult:
    return explained(CreatePartitionsTopicResult(topic.name, code))


_REFUSAL = PerTopic(
    CREATE_PARTITIONS,
    _refused,
    items=lambda request: request.topics,
    results=lambda response: response.results,
)
HANDLER = Handler(CREATE_PARTITIONS, create_partitions, _guard, _REFUSAL)
