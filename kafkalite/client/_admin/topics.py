"""Creating, growing and deleting topics, which is the controller's work."""

import contextlib
import itertools
from collections.abc import Callable, Container, Mapping, Sequence

import trio

from kafkalite.client._admin.configs import warn_if_without_effect
from kafkalite.client._admin.controller import Result, change
from kafkalite.client._cluster import Cluster, backoff, metadata_request
from kafkalite.client._errors import KafkaError
from kafkalite.client._options import as_configs, milliseconds, require_int, require_text
from kafkalite.net.network import Address
from kafkalite.protocol.api import Api, Request, Response
from kafkalite.protocol.messages.create_partitions import (
    CREATE_PARTITIONS,
    CreatePartitionsAssignment,
    CreatePartitionsRequest,
    CreatePartitionsTopic,
)
from kafkalite.protocol.messages.create_topics import (
    CREATE_TOPICS,
    CreatableReplicaAssignment,
    CreatableTopic,
    CreatableTopicConfig,
    CreateTopicsRequest,
)
from kafkalite.protocol.messages.delete_topics import DELETE_TOPICS, DeleteTopicsRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataResponse

_PROPAGATION_TIMEOUT = 2.0
# What a request can carry. The controller judges the rest.
_INT16 = -(2**15), 2**15 - 1
_INT32 = -(2**31), 2**31 - 1


async def create(
    cluster: Cluster,
    name: str,
    partitions: int | None,
    replication_factor: int | None,
    assignment: Sequence[Sequence[int]] | None,
    configs: Mapping[str, str | float],
) -> None:
    require_text("topic", name)
    if partitions is not None:
        require_int("partitions", partitions, *_INT32)
    if replication_factor is not None:
        require_int("replication_factor", replication_factor, *_INT16)
    topic = CreatableTopic(
        name,
        -1 if partitions is None else partitions,
        -1 if replication_factor is None else replication_factor,
        [CreatableReplicaAssignment(i, _broker_ids(ids)) for i, ids in enumerate(assignment or ())],
        [CreatableTopicConfig(key, value) for key, value in as_configs(configs).items()],
    )
    request = CreateTopicsRequest([topic], _controller_timeout_ms(cluster))
    # With another number of partitions, it is someone else's topic.
    wanted = partitions or len(topic.assignments)
    counts = range(wanted, wanted + 1) if wanted > 0 else range(1, _INT32[1])
    await _change(cluster, "create", name, CREATE_TOPICS, request, lambda r: r.topics[0], counts)
    await warn_if_without_effect(cluster, "topic", name, list(configs))


async def grow(
    cluster: Cluster, name: str, partitions: int, assignment: Sequence[Sequence[int]] | None
) -> None:
    require_text("topic", name)
    require_int("partitions", partitions, *_INT32)
    placed = [CreatePartitionsAssignment(_broker_ids(ids)) for ids in assignment or ()] or None
    topic = CreatePartitionsTopic(name, partitions, placed)
    request = CreatePartitionsRequest([topic], _controller_timeout_ms(cluster))
    counts = range(partitions, _INT32[1])
    await _change(cluster, "grow", name, CREATE_PARTITIONS, request, lambda r: r.results[0], counts)


async def delete(cluster: Cluster, name: str) -> None:
    require_text("topic", name)
    request = DeleteTopicsRequest(topic_names=[name], timeout_ms=_controller_timeout_ms(cluster))
    await _change(cluster, "delete", name, DELETE_TOPICS, request, lambda r: r.responses[0], [0])


async def _change(
    cluster: Cluster,
    verb: str,
    name: str,
    api: Api[Request, Response],
    request: Request,
    result_in: Callable[[Response], Result],
    counts: Container[int],
) -> None:
    """`counts` has the numbers of partitions that show the change to be made."""

    async def is_made() -> bool:
        return _count(await cluster.ask_controller(METADATA, metadata_request([name]))) in counts

    await change(cluster, f"{verb} topic {name!r}", api, request, result_in, is_made)
    await _wait_for_brokers(cluster, name, counts)


def _count(response: MetadataResponse) -> int:
    return sum(len(topic.partitions) for topic in response.topics)


def _broker_ids(ids: Sequence[int]) -> list[int]:
    listed = list(ids)
    for broker_id in listed:
        require_int("a broker id", broker_id, *_INT32)
    return listed


def _controller_timeout_ms(cluster: Cluster) -> int:
    """Less than our own timeout, so that the controller's verdict still reaches us."""
    return milliseconds(cluster.timeout * 0.9)


async def _wait_for_brokers(cluster: Cluster, name: str, counts: Container[int]) -> None:
    """Let a change in the partition count reach each broker, since the next call may ask any."""
    cluster.topics.pop(name, None)

    async def wait_for(broker: Address) -> None:
        with contextlib.suppress(KafkaError):  # The change itself has been made.
            for tries in itertools.count():
                response = await cluster.pool.call(broker, METADATA, metadata_request([name]))
                if _count(response) in counts:
                    return
                await trio.sleep(backoff(tries))

    with trio.move_on_after(_PROPAGATION_TIMEOUT):
        async with trio.open_nursery() as nursery:
            for broker in cluster.brokers.values():
                nursery.start_soon(wait_for, broker)
