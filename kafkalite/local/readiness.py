"""Asks each broker for its metadata, and judges whether writes would succeed.

A client settles for the first broker that answers. Here every one must agree, since the user's
client may pick any. The calls block, so that callers may have an event loop running.
"""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING, TypeVar

from kafkalite.broker.metadata.lost_replicas import explain_loss
from kafkalite.local.ports import HOST
from kafkalite.net.blocking_metadata import request_metadata
from kafkalite.net.network import Address
from kafkalite.protocol.api import Api, Request, Response
from kafkalite.protocol.messages.metadata import (
    METADATA,
    MetadataRequest,
    MetadataRequestTopic,
    MetadataResponse,
    MetadataResponsePartition,
)

if TYPE_CHECKING:
    from kafkalite.client import Security

Found = TypeVar("Found")

CLIENT_ID = "kl-cluster"

_POLL_INTERVAL_S = 0.005
_MAX_POLL_INTERVAL_S = 0.1
_TIMEOUT_S = 2.0


def ask_broker(
    port: int, security: "Security | None" = None, topics: Iterable[str] | None = None
) -> MetadataResponse | None:
    """By default about every topic, which costs as much as the cluster is large."""
    named = None if topics is None else [MetadataRequestTopic(name=name) for name in topics]
    request = MetadataRequest(named, allow_auto_topic_creation=False)
    if security:
        return ask_logged_in(port, security, METADATA, request)
    return request_metadata(Address(HOST, port), request, CLIENT_ID, _TIMEOUT_S)


def ask_logged_in(
    port: int, security: "Security", api: Api[Request, Response], request: Request
) -> Response | None:
    """None if the broker does not answer, or refuses the login."""
    from concurrent.futures import ThreadPoolExecutor  # These are slow to import.

    import trio

    from kafkalite.client import KafkaError
    from kafkalite.client._connection import BrokerConnection
    from kafkalite.net.tcp import TcpNetwork

    async def ask() -> Response | None:
        connection = BrokerConnection(Address(HOST, port), CLIENT_ID, security)
        with trio.move_on_after(_TIMEOUT_S), closing(connection), suppress(KafkaError):
            await connection.open(TcpNetwork())
            return await connection.call(api, request)
        return None

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: trio.run(ask)).result()


def poll(look: Callable[[], Found | str], timeout_s: float) -> Found | str:
    """Repeat `look` while it returns text, which names an obstacle, or until the time runs out."""
    began = time.monotonic()
    while isinstance(found := look(), str) and (waited := time.monotonic() - began) < timeout_s:
        time.sleep(min(_POLL_INTERVAL_S + waited / 20, _MAX_POLL_INTERVAL_S))
    return found


def find_obstacle(views: Mapping[int, MetadataResponse | None]) -> str | None:
    """What is still unsettled among the running brokers, whose ids are the keys of `views`."""
    running = set(views)
    controllers = set()
    for broker_id, view in views.items():
        if view is None:
            return f"broker {broker_id} does not answer"
        if unknown := running - {broker.node_id for broker in view.brokers}:
            return f"broker {broker_id} has not heard of broker {min(unknown)}"
        controllers.add(view.controller_id)
        if len(controllers) > 1 or view.controller_id < 0:
            return "the brokers have not agreed on a controller"
        if obstacle := _unsettled_partition(view, running):
            return obstacle
    return None


def _unsettled_partition(view: MetadataResponse, running: set[int]) -> str | None:
    for topic in view.topics:
        for partition in topic.partitions:
            name = f"{topic.name}-{partition.partition_index}"
            replicas, isr = set(partition.replica_nodes), set(partition.isr_nodes)
            if partition.leader_id in running:
                if behind := replicas & running - isr:
                    return f"broker {min(behind)} has not caught up on {name}"
            # Otherwise it needs a broker that is down or a lost log, and no patience would help.
            elif (replicas <= running or isr & running) and not _lost_on(partition, running):
                return f"{name} has no running leader"
    return None


def find_losses(views: Mapping[int, MetadataResponse | None]) -> list[str]:
    """For each partition that is offline because its log is lost: why, and what to do."""
    view = next(filter(None, views.values()), None)
    return [
        explain_loss((topic.name or "", partition.partition_index), lost)
        for topic in (view.topics if view else ())
        for partition in topic.partitions
        if (lost := _lost_on(partition, set(views)))
    ]


def _lost_on(partition: MetadataResponsePartition, running: set[int]) -> list[int]:
    is_waiting = partition.leader_id < 0 and not partition.isr_nodes
    all_are_running = running.issuperset(partition.replica_nodes)
    return partition.offline_replicas if is_waiting and all_are_running else []
