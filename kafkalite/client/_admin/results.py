"""What `Admin` reports."""

from typing import NamedTuple

from kafkalite.client._errors import BrokerError
from kafkalite.client._model import TopicPartition


class BrokerInfo(NamedTuple):
    id: int
    host: str
    port: int
    rack: str | None


class ClusterInfo(NamedTuple):
    id: str
    controller: int | None
    brokers: list[BrokerInfo]


class PartitionInfo(NamedTuple):
    partition: int
    leader: int | None
    leader_epoch: int
    replicas: list[int]
    isr: list[int]
    offline_replicas: list[int]


class TopicInfo(NamedTuple):
    name: str
    id: str
    is_internal: bool
    partitions: list[PartitionInfo]


class ConfigInfo(NamedTuple):
    """`source` is Kafka's name, such as "DYNAMIC_TOPIC_CONFIG" or "DEFAULT_CONFIG".

    `synonyms` holds the source, name and value of each setting that could supply this one's value,
    the strongest first.
    """

    value: str | None
    source: str
    is_read_only: bool
    is_sensitive: bool
    synonyms: list[tuple[str, str, str | None]]


class MemberInfo(NamedTuple):
    id: str
    instance_id: str | None
    client_id: str
    host: str
    partitions: list[TopicPartition]


class GroupInfo(NamedTuple):
    """`state` is Kafka's: "Empty", "PreparingRebalance", "CompletingRebalance" or "Stable".

    With the `consumer` protocol, a rebalance is "Assigning" and then "Reconciling".
    """

    name: str
    state: str
    protocol_type: str
    assignor: str
    coordinator: BrokerInfo
    members: list[MemberInfo]


class ElectionResult(NamedTuple):
    elected: list[TopicPartition]
    not_needed: list[TopicPartition]
    failed: dict[TopicPartition, BrokerError]


class TransactionInfo(NamedTuple):
    """A transactional id and its latest transaction. `state` is Kafka's, such as "Ongoing"."""

    id: str
    state: str
    coordinator: int
    producer_id: int
    producer_epoch: int
    timeout: float
    started_at: int | None
    partitions: list[TopicPartition]  # those that still lack a marker


class LogDirInfo(NamedTuple):
    """One of a broker's data directories. Sizes are in bytes, and unknown if it is offline."""

    path: str
    is_offline: bool
    total_bytes: int | None
    usable_bytes: int | None
    replicas: dict[TopicPartition, "ReplicaInfo"]


class ReplicaInfo(NamedTuple):
    """Only Apache Kafka has future replicas, which are on their way from another directory."""

    size: int
    offset_lag: int
    is_future: bool


class ProducerInfo(NamedTuple):
    """What a partition remembers of a producer. `open_from` is where its transaction begins."""

    id: int
    epoch: int
    coordinator_epoch: int
    last_sequence: int
    last_timestamp: int
    open_from: int | None


class Acl(NamedTuple):
    """Who may, or may not, do what. Kinds are Kafka's names in lower case: "transactional_id"."""

    resource_type: str
    name: str  # "*" is every name, and the cluster's is "kafka-cluster"
    principal: str
    operation: str
    permission: str = "allow"
    host: str = "*"
    pattern_type: str = "literal"


class ReplicaAssignment(NamedTuple):
    """While a partition moves, `replicas` holds both the old brokers and the new."""

    replicas: list[int]
    adding: list[int]
    removing: list[int]

    @property
    def target(self) -> list[int]:
        """The replicas once the move is over."""
        return [broker for broker in self.replicas if broker not in self.removing]
