"""What the client raises. Every message is one line, fit to show to a user as it is."""

import re
from typing import TYPE_CHECKING

from kafkalite.client._model import TopicPartition
from kafkalite.protocol.errors import ErrorCode

if TYPE_CHECKING:
    from kafkalite.client._consumer.record import Record


class KafkaError(Exception):
    """The base of the family. A `retriable` error may clear if the call is made again."""

    retriable: bool = False


class UnavailableError(KafkaError):
    """No broker could be reached, or the cluster did not do the work in time."""

    retriable = True


class AuthenticationError(KafkaError):
    """A broker and this client did not accept each other's certificates, or the login failed."""


class BrokerError(KafkaError):
    """The cluster refused. `code` is Kafka's name for why, such as "TOPIC_ALREADY_EXISTS"."""

    def __init__(self, message: str, code: str, retriable: bool = False) -> None:
        super().__init__(message, code)
        self.code = code
        self.retriable = retriable

    def __str__(self) -> str:
        return str(self.args[0])


class AbortedError(KafkaError):
    """A transaction will never commit, for a reason that need not stop the next one."""

    retriable = True


class BadRecordError(KafkaError):
    """A record is damaged, or its serializer cannot read it. Seek to `next_offset` to skip it.

    `record` has the key and value as bytes. It is None if the damage leaves no record to show.
    """

    def __init__(
        self,
        message: str,
        partition: TopicPartition,
        next_offset: int,
        record: "Record[bytes, bytes] | None" = None,
    ) -> None:
        super().__init__(message, partition, next_offset, record)
        self.record = record
        self.partition = partition
        self.next_offset = next_offset

    def __str__(self) -> str:
        return str(self.args[0])


_REMEDIES = {
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION: "Check the name, or create the topic.",
    ErrorCode.MESSAGE_TOO_LARGE: "Raise the topic's max.message.bytes, or send smaller records.",
    ErrorCode.NOT_ENOUGH_REPLICAS: "Start the brokers that are down, or lower min.insync.replicas.",
    ErrorCode.NON_EMPTY_GROUP: "Stop its consumers first.",
    ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC: "Stop its consumers first.",
    ErrorCode.INCONSISTENT_GROUP_PROTOCOL: "Choose an assignor that the other members have.",
    ErrorCode.INVALID_SESSION_TIMEOUT: "Keep it within group.min/max.session.timeout.ms.",
    ErrorCode.FENCED_INSTANCE_ID: "Give each consumer an instance id of its own.",
    ErrorCode.INVALID_TRANSACTION_TIMEOUT: "Keep it within transaction.max.timeout.ms.",
}


def refusal(
    number: int, action: str, detail: str | None = None, *, final: bool = False
) -> BrokerError:
    """The error for a code in a response. `action` completes "Cannot ..."."""
    code = ErrorCode.from_wire(number)
    cause = " ".join((detail or code.description).split()).removesuffix(".")
    stop = "" if cause.endswith(("?", "!")) else "."
    message = f"Cannot {action}: {cause}{stop} {_REMEDIES.get(code, '')}".rstrip()
    return BrokerError(message, code.name, code.retriable and not final)


def no_such_partition(partition: TopicPartition, count: int, *, final: bool) -> BrokerError:
    known = f"partitions 0 to {count - 1}" if count > 1 else "partition 0"
    message = (
        f"Cannot use topic {partition.topic!r}: It has no partition {partition.partition}, "
        f"only {known}."
    )
    return BrokerError(message, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION.name, not final)


def topic_refusal(number: int, verb: str, topic: str) -> BrokerError:
    """The error for a topic's code in a Metadata response, which has no room for a message."""
    detail = _why_invalid(topic) if number == ErrorCode.INVALID_TOPIC_EXCEPTION else None
    return refusal(number, f"{verb} topic {topic!r}", detail)


def _why_invalid(topic: str) -> str:
    if illegal := re.search(r"[^a-zA-Z0-9._-]", topic):
        return f"Its name holds {illegal[0]!r}. Use only ASCII letters, digits, '.', '_' and '-'"
    if not 1 <= len(topic) <= 249:
        return f"Its name has {len(topic)} characters. Use from 1 to 249"
    if topic in (".", ".."):
        return "That name is reserved. Choose another"
    return "It collides with another topic, as '.' and '_' count as the same. Choose another name"


def is_rebalance(error: KafkaError) -> bool:
    """Whether the error says that the group is moving on, or has done so without us."""
    codes = "REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID"
    return isinstance(error, BrokerError) and error.code in codes


def check(number: int, action: str, detail: str | None = None) -> None:
    if number:
        raise refusal(number, action, detail)
