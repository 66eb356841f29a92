"""Kafka's error codes, and the exception that carries one."""

from enum import IntEnum
from typing import Self

_RETRIABLE = True


class ErrorCode(IntEnum):
    """The outcome of a request. `retriable` errors may clear if the request is sent again."""

    description: str
    retriable: bool

    def __new__(cls, number: int, description: str = "", retriable: bool = False) -> Self:
        code = int.__new__(cls, number)
        code._value_ = number
        code.description = description
        code.retriable = retriable
        return code

    @classmethod
    def from_wire(cls, number: int) -> "ErrorCode":
        """Like `ErrorCode(number)`, but tolerant of codes that newer brokers have added."""
        try:
            return cls(number)
        except ValueError:
            return cls.UNKNOWN_SERVER_ERROR

    UNKNOWN_SERVER_ERROR = -1, "The broker failed unexpectedly."
    NONE = 0, "No error."
    OFFSET_OUT_OF_RANGE = 1, "The offset lies outside the log."
    CORRUPT_MESSAGE = 2, "The record batch is damaged.", _RETRIABLE
    UNKNOWN_TOPIC_OR_PARTITION = 3, "No such topic or partition is known here.", _RETRIABLE
    INVALID_FETCH_SIZE = 4, "The fetch size is unusable."
    LEADER_NOT_AVAILABLE = 5, "The partition has no leader just now.", _RETRIABLE
    NOT_LEADER_OR_FOLLOWER = 6, "Another broker serves this partition.", _RETRIABLE
    REQUEST_TIMED_OUT = 7, "The work did not finish in time.", _RETRIABLE
    BROKER_NOT_AVAILABLE = 8, "That broker is down."
    REPLICA_NOT_AVAILABLE = 9, "That replica is offline.", _RETRIABLE
    MESSAGE_TOO_LARGE = 10, "The record batch is over the size limit."
    STALE_CONTROLLER_EPOCH = 11, "A newer controller has been elected."
    OFFSET_METADATA_TOO_LARGE = 12, "The commit's metadata is over the size limit."
    NETWORK_EXCEPTION = 13, "The connection broke before the reply came.", _RETRIABLE
    COORDINATOR_LOAD_IN_PROGRESS = 14, "The coordinator is still reading its state.", _RETRIABLE
    COORDINATOR_NOT_AVAILABLE = 15, "No broker can coordinate just now.", _RETRIABLE
    NOT_COORDINATOR = 16, "Another broker is the coordinator.", _RETRIABLE
    INVALID_TOPIC_EXCEPTION = 17, "The topic's name is illegal, or the topic cannot be used so."
    RECORD_LIST_TOO_LARGE = 18, "The record batch would not fit in a segment."
    NOT_ENOUGH_REPLICAS = 19, "Too few replicas are in sync; nothing was written.", _RETRIABLE
    NOT_ENOUGH_REPLICAS_AFTER_APPEND = 20, "The write reached too few replicas.", _RETRIABLE
    INVALID_REQUIRED_ACKS = 21, "acks must be 0, 1 or all."
    ILLEGAL_GENERATION = 22, "The group is in a different generation."
    INCONSISTENT_GROUP_PROTOCOL = 23, "The member shares no protocol with the group."
    INVALID_GROUP_ID = 24, "The group id is unusable."
    UNKNOWN_MEMBER_ID = 25, "The group has no such member."
    INVALID_SESSION_TIMEOUT = 26, "The session timeout is outside the broker's limits."
    REBALANCE_IN_PROGRESS = 27, "A rebalance has begun; join the group again."
    INVALID_COMMIT_OFFSET_SIZE = 28, "The commit is too large to store."
    TOPIC_AUTHORIZATION_FAILED = 29, "Permission on the topic is denied."
    GROUP_AUTHORIZATION_FAILED = 30, "Permission on the group is denied."
    CLUSTER_AUTHORIZATION_FAILED = 31, "Permission on the cluster is denied."
    INVALID_TIMESTAMP = 32, "The topic does not accept a record's timestamp."
    UNSUPPORTED_SASL_MECHANISM = 33, "That SASL mechanism is not enabled."
    ILLEGAL_SASL_STATE = 34, "The request is out of turn in the SASL exchange."
    UNSUPPORTED_VERSION = 35, "The broker does not speak that version of the API."
    TOPIC_ALREADY_EXISTS = 36, "The topic name is taken."
    INVALID_PARTITIONS = 37, "The partition count is unusable."
    INVALID_REPLICATION_FACTOR = 38, "The replication factor must be from 1 to the broker count."
    INVALID_REPLICA_ASSIGNMENT = 39, "The replicas cannot be placed as given."
    INVALID_CONFIG = 40, "A setting's name or value is wrong."
    NOT_CONTROLLER = 41, "Another broker is the controller.", _RETRIABLE
    INVALID_REQUEST = 42, "The request makes no sense as sent."
    UNSUPPORTED_FOR_MESSAGE_FORMAT = 43, "Only version 2 of the message format is supported."
    POLICY_VIOLATION = 44, "A policy of the cluster forbids this."
    OUT_OF_ORDER_SEQUENCE_NUMBER = 45, "The batch does not follow the producer's last one."
    DUPLICATE_SEQUENCE_NUMBER = 46, "The batch has been written before."
    INVALID_PRODUCER_EPOCH = 47, "The producer's epoch is out of date."
    INVALID_TXN_STATE = 48, "The transaction's state does not allow this."
    INVALID_PRODUCER_ID_MAPPING = 49, "The producer id does not belong to the transactional id."
    INVALID_TRANSACTION_TIMEOUT = 50, "The transaction timeout is outside the broker's limits."
    CONCURRENT_TRANSACTIONS = 51, "The transaction is busy with an earlier change.", _RETRIABLE
    TRANSACTION_COORDINATOR_FENCED = 52, "A newer transaction coordinator has taken over."
    TRANSACTIONAL_ID_AUTHORIZATION_FAILED = 53, "Permission on the transactional id is denied."
    SECURITY_DISABLED = 54, "The broker has no authorizer."
    OPERATION_NOT_ATTEMPTED = 55, "Skipped, because another part of the request failed."
    KAFKA_STORAGE_ERROR = 56, "The broker could not use its disk.", _RETRIABLE
    LOG_DIR_NOT_FOUND = 57, "The broker has no such log directory."
    SASL_AUTHENTICATION_FAILED = 58, "The credentials were refused."
    UNKNOWN_PRODUCER_ID = 59, "The partition holds no state for this producer."
    REASSIGNMENT_IN_PROGRESS = 60, "Replicas are being moved."
    DELEGATION_TOKEN_AUTH_DISABLED = 61, "Delegation tokens are turned off."
    DELEGATION_TOKEN_NOT_FOUND = 62, "There is no such delegation token."
    DELEGATION_TOKEN_OWNER_MISMATCH = 63, "The delegation token is someone else's."
    DELEGATION_TOKEN_REQUEST_NOT_ALLOWED = 64, "This connection may not manage delegation tokens."
    DELEGATION_TOKEN_AUTHORIZATION_FAILED = 65, "Permission on the delegation token is denied."
    DELEGATION_TOKEN_EXPIRED = 66, "The delegation token has run out."
    INVALID_PRINCIPAL_TYPE = 67, "That kind of principal cannot be used."
    NON_EMPTY_GROUP = 68, "The group still has members."
    GROUP_ID_NOT_FOUND = 69, "There is no such group."
    FETCH_SESSION_ID_NOT_FOUND = 70, "There is no such fetch session.", _RETRIABLE
    INVALID_FETCH_SESSION_EPOCH = 71, "The fetch session is at a different epoch.", _RETRIABLE
    LISTENER_NOT_FOUND = 72, "The leader lacks the listener that was used.", _RETRIABLE
    TOPIC_DELETION_DISABLED = 73, "delete.topic.enable is false."
    FENCED_LEADER_EPOCH = 74, "The request's leader epoch is behind the broker's.", _RETRIABLE
    UNKNOWN_LEADER_EPOCH = 75, "The request's leader epoch is ahead of the broker's.", _RETRIABLE
    UNSUPPORTED_COMPRESSION_TYPE = 76, "That compression codec cannot be used here."
    STALE_BROKER_EPOCH = 77, "The broker has registered again since."
    OFFSET_NOT_AVAILABLE = 78, "The new leader's high watermark is not settled.", _RETRIABLE
    MEMBER_ID_REQUIRED = 79, "Join again with the member id given."
    PREFERRED_LEADER_NOT_AVAILABLE = 80, "The preferred replica is down or behind.", _RETRIABLE
    GROUP_MAX_SIZE_REACHED = 81, "The group is full."
    FENCED_INSTANCE_ID = 82, "Another member has taken over this group.instance.id."
    ELIGIBLE_LEADERS_NOT_AVAILABLE = 83, "No replica is fit to lead.", _RETRIABLE
    ELECTION_NOT_NEEDED = 84, "The partition already has the leader it should.", _RETRIABLE
    NO_REASSIGNMENT_IN_PROGRESS = 85, "No replicas are being moved."
    GROUP_SUBSCRIBED_TO_TOPIC = 86, "The group is still reading the topic."
    INVALID_RECORD = 87, "The record batch breaks the rules of the format or the topic."
    UNSTABLE_OFFSET_COMMIT = 88, "An open transaction is committing this offset.", _RETRIABLE
    THROTTLING_QUOTA_EXCEEDED = 89, "A quota is used up.", _RETRIABLE
    PRODUCER_FENCED = 90, "Another producer has taken over this transactional id."
    RESOURCE_NOT_FOUND = 91, "There is no such resource."
    DUPLICATE_RESOURCE = 92, "The request names a resource twice."
    UNACCEPTABLE_CREDENTIAL = 93, "The credential does not meet the rules."
    INCONSISTENT_VOTER_SET = 94, "The two sides disagree about who votes."
    INVALID_UPDATE_VERSION = 95, "The update is based on the wrong version."
    FEATURE_UPDATE_FAILED = 96, "The feature levels could not be changed."
    PRINCIPAL_DESERIALIZATION_FAILURE = 97, "A forwarded principal could not be read."
    SNAPSHOT_NOT_FOUND = 98, "There is no such snapshot."
    POSITION_OUT_OF_RANGE = 99, "The position lies outside the snapshot."
    UNKNOWN_TOPIC_ID = 100, "No topic with that id is known here.", _RETRIABLE
    DUPLICATE_BROKER_REGISTRATION = 101, "The broker id is taken."
    BROKER_ID_NOT_REGISTERED = 102, "No broker has registered with that id."
    INCONSISTENT_TOPIC_ID = 103, "The log belongs to a topic with another id.", _RETRIABLE
    INCONSISTENT_CLUSTER_ID = 104, "The request is meant for another cluster."
    TRANSACTIONAL_ID_NOT_FOUND = 105, "There is no such transactional id."
    FETCH_SESSION_TOPIC_ID_ERROR = 106, "The fetch session mixes topic names and ids.", _RETRIABLE
    INELIGIBLE_REPLICA = 107, "A proposed replica may not join the ISR."
    NEW_LEADER_ELECTED = 108, "The ISR changed, and leadership moved with it."
    OFFSET_MOVED_TO_TIERED_STORAGE = 109, "The offset is held only in remote storage."
    FENCED_MEMBER_EPOCH = 110, "The member has been fenced and must join again."
    UNRELEASED_INSTANCE_ID = 111, "Another member still holds this group.instance.id."
    UNSUPPORTED_ASSIGNOR = 112, "The group cannot use that assignor."
    STALE_MEMBER_EPOCH = 113, "The member's epoch is out of date."
    MISMATCHED_ENDPOINT_TYPE = 114, "The request is meant for another kind of endpoint."
    UNSUPPORTED_ENDPOINT_TYPE = 115, "That kind of endpoint is not served."
    UNKNOWN_CONTROLLER_ID = 116, "There is no such controller."
    UNKNOWN_SUBSCRIPTION_ID = 117, "There is no such telemetry subscription."
    TELEMETRY_TOO_LARGE = 118, "The telemetry is over the size limit."
    INVALID_REGISTRATION = 119, "The controller refused the registration."
    TRANSACTION_ABORTABLE = 120, "The transaction failed; abort it and carry on."
    INVALID_RECORD_STATE = 121, "The record cannot be acknowledged in its present state."
    SHARE_SESSION_NOT_FOUND = 122, "There is no such share session.", _RETRIABLE
    INVALID_SHARE_SESSION_EPOCH = 123, "The share session is at a different epoch.", _RETRIABLE
    FENCED_STATE_EPOCH = 124, "The share group's state epoch is out of date."
    INVALID_VOTER_KEY = 125, "The request is meant for another voter."
    DUPLICATE_VOTER = 126, "That node votes already."
    VOTER_NOT_FOUND = 127, "That node does not vote."
    INVALID_REGULAR_EXPRESSION = 128, "The regular expression is not valid."


class ApiError(Exception):
    """A failure that travels in a response, as an error code and perhaps a message."""

    def __init__(self, code: int, message: str | None = None) -> None:
        super().__init__(code, message)
        self.code = ErrorCode.from_wire(code)
        self.message = message or self.code.description

    def __str__(self) -> str:
        return self.message


class BadRecords(ApiError):
    """A batch that is refused because of some of its records, which the reply names (KIP-467)."""

    # A small compressed batch can hold a million bad records, and must not get a huge reply.
    MAX_NAMED = 1000

    def __init__(self, code: int, faults: list[tuple[int, str]], count: int = 1) -> None:
        index, fault = faults[0]
        others = f", the first of {count} that are bad" if count > 1 else ""
        super().__init__(code, f"{fault} This is record {index} of the batch{others}.")
        self.faults = faults  # of the first `MAX_NAMED`: each one's index in the batch, and why


class MalformedMessage(Exception):
    """Bytes that are not the message they should be. The connection is beyond saving."""
