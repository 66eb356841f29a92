"""What has been seen of a cluster."""

from collections.abc import Mapping
from typing import Literal, Protocol

from msgspec import Struct

from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.client import MemberInfo
from kafkalite.net.network import Address
from kafkalite.protocol.messages.metadata import MetadataResponse
from kafkalite.store.raft.wire import Status

Action = Literal["kill", "pause", "resume", "start"]


class Processes(Protocol):
    """The brokers of a local cluster. Its methods block, and are called in threads."""

    def states(self) -> Mapping[int, str]:
        """By broker id: "running", "paused" or "stopped"."""

    def act(self, action: Action, broker_id: int) -> None:
        """Raises `HttpError` to refuse."""

    def voters(self) -> Mapping[int, Status | None]:
        """In KRaft mode, each one's own view of the quorum, or None if it does not answer."""


class PartitionInfo(Struct, frozen=True, gc=False):
    leader: int | None
    epoch: int
    replicas: list[int]
    isr: list[int]

    @property
    def is_healthy(self) -> bool:
        return self.leader is not None and len(self.isr) >= len(self.replicas)


class TopicInfo(Struct, frozen=True, gc=False):
    id: bytes  # It changes when a topic is deleted and created again.
    indexes: list[int]


class Layout(Struct, frozen=True):
    """One broker's answer to a request for metadata."""

    cluster_id: str = ""
    controller: int | None = None
    brokers: dict[int, Address] = {}
    partitions: dict[PartitionKey, PartitionInfo] = {}  # in order, with the internal topics last
    internal_topics: frozenset[str] = frozenset()
    topics: dict[str, TopicInfo] = {}

    def keys(self, topic: str) -> list[PartitionKey]:
        found = self.topics.get(topic)
        return [(topic, index) for index in found.indexes] if found else []


class Group(Struct, frozen=True):
    name: str
    state: str
    assignor: str
    coordinator: int
    members: list[MemberInfo]
    committed: dict[PartitionKey, int] | None  # None if they are not known

    @property
    def topics(self) -> set[str]:
        assigned = (key for member in self.members for key in member.partitions)
        return {topic for topic, _ in (*(self.committed or ()), *assigned)}


def read_layout(response: MetadataResponse) -> Layout:
    partitions, topics = {}, {}
    for topic in sorted(response.topics, key=lambda topic: (topic.is_internal, topic.name or "")):
        ordered = sorted(topic.partitions, key=lambda partition: partition.partition_index)
        if ordered:
            indexes = [each.partition_index for each in ordered]
            topics[topic.name or ""] = TopicInfo(topic.topic_id, indexes)
        for each in ordered:
            leader = each.leader_id if each.leader_id >= 0 else None
            partitions[topic.name or "", each.partition_index] = PartitionInfo(
                leader, each.leader_epoch, each.replica_nodes, sorted(each.isr_nodes)
            )
    return Layout(
        response.cluster_id or "",
        response.controller_id if response.controller_id >= 0 else None,
        {broker.node_id: Address(broker.host, broker.port) for broker in response.brokers},
        partitions,
        frozenset(topic.name or "" for topic in response.topics if topic.is_internal),
        topics,
    )
