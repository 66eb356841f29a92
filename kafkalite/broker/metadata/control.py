"""The calls between the controller and the other brokers."""

import enum

from msgspec import Struct, field

from kafkalite.broker.metadata.model import BrokerInfo, Config, DiskState, PartitionKey, Topic
from kafkalite.net.peer import Call, Empty
from kafkalite.protocol.errors import ApiError, ErrorCode

# From the controller.


class ClusterUpdate(Struct):
    """Does the work of Kafka's UpdateMetadata, LeaderAndIsr and StopReplica."""

    controller_id: int
    controller_epoch: int
    sequence: int  # within the controller's epoch
    broker_id: int
    broker_epoch: int
    # If not, `topics` has only the topics that changed, with only the partitions that did.
    is_complete: bool
    brokers: list[BrokerInfo]
    broker_configs: dict[str, Config]
    topics: list[Topic]
    # Only these, and `removed` replicas, may go from disk. A topic that is merely absent is kept.
    deleted_topic_ids: list[bytes]
    max_logs: int | None = None  # to create or delete before answering. The rest is a backlog


class Loss(enum.Enum):
    """What a replica's log may have lost since it was last in sync."""

    NOTHING = "nothing"
    UNSYNCED = "unsynced"  # as after a power cut
    ANYTHING = "anything"  # it is missing, unreadable, cut short or an older copy


class LogEnd(Struct, frozen=True):
    """How far one replica of a partition without a leader has got."""

    key: PartitionKey
    topic_id: bytes
    leader_epoch: int  # of the leaderless state that this answers
    epochs: list[tuple[int, int]]  # each leader epoch that has records here, and its first offset
    end_offset: int
    loss: Loss = Loss.UNSYNCED

    @property
    def last_epoch(self) -> int:
        return self.epochs[-1][0] if self.epochs else -1


class RemovedLog(Struct, frozen=True):
    """A log that a move has taken off this broker is gone from its disk."""

    key: PartitionKey
    topic_id: bytes
    leader_epoch: int  # of the state that this answers


class UpdateApplied(Struct):
    log_ends: list[LogEnd]
    failure: str | None = None  # a log was not created or deleted, so the update must come again
    removed: list[RemovedLog] = []
    has_backlog: bool = False  # logs remain to be created or deleted, so another update must come


UPDATE_CLUSTER = Call("UpdateCluster", ClusterUpdate, UpdateApplied)


# Between any two brokers.


class Identity(Struct, frozen=True):
    broker_id: int
    broker_epoch: int


IDENTIFY = Call("Identify", Empty, Identity)


# To the controller.


class IsrProposal(Struct, frozen=True):
    key: PartitionKey
    topic_id: bytes
    partition_epoch: int
    isr: tuple[int, ...]
    # For a replica that joins: the broker epoch of the fetch that qualified it (KIP-903).
    joining: dict[int, int] = {}


class AlterPartitions(Struct):
    """The verdict comes as a `ClusterUpdate` with a higher partition epoch, for yes and for no."""

    leader: Identity
    proposals: list[IsrProposal]


class Withdrawal(Struct):
    """Kafka's ControlledShutdown, but a broker whose disk was full may also take it back."""

    broker: Identity
    withdrawn: bool = True


class DamagedReplica(Struct, frozen=True):
    key: PartitionKey
    topic_id: bytes
    leader_epoch: int
    is_unreadable: bool = False  # if not, all but the damaged part can still be served


class ReplicaDiskState(Struct, frozen=True):
    key: PartitionKey
    topic_id: bytes
    disk_state: DiskState = field(name="standing")


class SyncedLog(Struct, frozen=True):
    """A log that is to stay after a move is on a disk that works."""

    key: PartitionKey
    topic_id: bytes
    partition_epoch: int  # of the state that this answers


class DamageReport(Struct):
    """How a broker's disks are doing: what has gone wrong, and what a move waits to hear."""

    broker: Identity
    replicas: list[DamagedReplica]
    disk_states: list[ReplicaDiskState] = field(default_factory=list, name="standings")
    synced: list[SyncedLog] = []


class Outcome(Struct, omit_defaults=True):
    error_code: int = 0
    error_message: str | None = None
    topic_id: bytes = bytes(16)
    partitions: int = -1
    replication_factor: int = -1

    @classmethod
    def of(cls, error: ApiError) -> "Outcome":
        return cls(int(error.code), error.message)

    @property
    def ok(self) -> bool:
        return self.error_code == ErrorCode.NONE


class CreateTopic(Struct, tag=True):
    name: str
    partitions: int
    replication_factor: int
    assignment: dict[int, tuple[int, ...]] = {}  # instead of the two counts
    config: Config = {}


class GrowTopic(Struct, tag=True):
    name: str
    partitions: int
    assignment: list[tuple[int, ...]] | None = None  # of the added partitions


class DeleteTopic(Struct, tag=True):
    name: str | None
    topic_id: bytes  # used if there is no name


class ConfigEdit(Struct, frozen=True):
    name: str
    operation: int  # numbered as in IncrementalAlterConfigs
    value: str | None


class AlterConfig(Struct, tag=True):
    entity_type: str  # "topics" or "brokers"
    name: str
    edits: list[ConfigEdit]
    replace_all: bool = False


class ElectLeader(Struct, tag=True):
    key: PartitionKey
    unclean: bool


class MovePartition(Struct, tag=True):
    key: PartitionKey
    replicas: tuple[int, ...] | None  # None cancels the move under way


Operation = CreateTopic | GrowTopic | DeleteTopic | AlterConfig | ElectLeader | MovePartition


class AdminRequest(Struct):
    operations: list[Operation]
    validate_only: bool = False


class AdminResult(Struct):
    outcomes: list[Outcome]


class ProducerIdBlock(Struct):
    start: int
    end: int  # exclusive


ALTER_PARTITIONS = Call("AlterPartitions", AlterPartitions, Empty)
ADMINISTER = Call("Administer", AdminRequest, AdminResult)
WITHDRAW = Call("Withdraw", Withdrawal, Empty)
REPORT_DAMAGE = Call("ReportDamage", DamageReport, Empty)
ALLOCATE_PRODUCER_IDS = Call("AllocateProducerIds", Empty, ProducerIdBlock)
