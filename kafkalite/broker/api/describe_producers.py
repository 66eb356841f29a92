"""DescribeProducers: the idempotent and transactional producers that a partition remembers."""

from collections.abc import Iterator

from kafkalite.broker.api.authorization import on_topics
from kafkalite.broker.api.context import Context, Verdict
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerPartition, explained, take_partitions
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import check_topic_name
from kafkalite.protocol.acls import Operation
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.messages.describe_producers import (
    DESCRIBE_PRODUCERS,
    DescribeProducersRequest,
    DescribeProducersResponse,
    PartitionResponse,
    ProducerState,
    TopicResponse,
)


async def describe_producers(
    context: Context, request: DescribeProducersRequest
) -> DescribeProducersResponse:
    keys = dict.fromkeys((t.name, index) for t in request.topics for index in t.partition_indexes)
    response = DescribeProducersResponse()
    for name, indexes in by_topic(keys).items():
        await context.pacer.share()
        results = [_producers_of(context, (name, index)) for index in indexes]
        response.topics.append(TopicResponse(name, results))
    return response


def _producers_of(context: Context, key: PartitionKey) -> PartitionResponse:
    try:
        check_topic_name(key[0])
        replicas = context.services.replicas  # a follower answers too
        states = (replicas.partitions.get(key) or replicas.leader(key)).log.producers.states
    except ApiError as error:
        return PartitionResponse(key[1], error.code, error.message)
    active = [
        ProducerState(
            id_,
            s.epoch,
            s.last_sequence,
            s.last_timestamp,
            s.coordinator_epoch,
            s.transaction_start,
        )
        for id_, s in states.items()
    ]
    return PartitionResponse(key[1], active_producers=active)


def _take_refused(
    context: Context, request: DescribeProducersRequest, verdict: Verdict
) -> Iterator[TopicResponse]:
    for t in request.topics:
        if refused := take_partitions(t.name, t.partition_indexes, lambda index: index, verdict):
            yield TopicResponse(t.name, [explained(PartitionResponse(*each)) for each in refused])


def _contents(topic: TopicResponse) -> tuple[str, list[PartitionResponse]]:
    return topic.name, topic.partitions


_REFUSAL = PerPartition(
    DESCRIBE_PRODUCERS, _take_refused, lambda response: response.topics, _contents
)
HANDLER = Handler(DESCRIBE_PRODUCERS, describe_producers, on_topics(Operation.READ), _REFUSAL)
