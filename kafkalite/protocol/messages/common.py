"""What several APIs share."""

from collections.abc import Iterable

from kafkalite.protocol.fields import INT32, array, frozen_message, int16, int32, message, string

# In an authorized-operations field: the client did not ask.
OPERATIONS_OMITTED = -(2**31)

# An isolation level. The other one, 0, also shows open and aborted transactions.
READ_COMMITTED = 1


@frozen_message
class LeaderIdAndEpoch:
    """Sent with a leadership error, to save the client a Metadata request (KIP-951)."""

    leader_id: int = int32(-1)
    leader_epoch: int = int32(-1)


@message
class NodeEndpoint:
    node_id: int = int32()
    host: str = string()
    port: int = int32()
    rack: str | None = string(None, since=1)  # only Metadata has this struct in version 0


@message
class TopicPartitions:
    topic: str = string()
    partitions: list[int] = array(INT32)


@message
class TopicIndexes:
    """The same, for the APIs in which Kafka has other names for the fields."""

    name: str = string()
    partition_indexes: list[int] = array(INT32)


@message
class PartitionError:
    partition_index: int = int32()
    error_code: int = int16()


@message
class TopicErrors:
    """For the responses that say nothing of a partition but whether it went well."""

    name: str = string()
    partitions: list[PartitionError] = array(PartitionError)


def by_topic(partitions: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    """Nest partitions' indexes under their topics, as messages do."""
    topics: dict[str, list[int]] = {}
    for topic, index in partitions:
        topics.setdefault(topic, []).append(index)
    return topics
