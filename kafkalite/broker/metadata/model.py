"""What a cluster is made of. The controller decides it, and every broker holds a copy."""

import enum
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import msgspec

from kafkalite.net.network import Address

NO_LEADER = -1
NO_CONTROLLER = -1
ALL_BROKERS = "<default>"  # the name under which settings apply to every broker

PartitionKey = tuple[str, int]  # a topic's name, and a partition's index
Config = dict[str, str]


def default_min_isr(replicas: int) -> int:
    """Two copies of every record, wherever that still leaves room for a broker to fail."""
    return 2 if replicas >= 3 else 1


def without(brokers: tuple[int, ...], others: Collection[int]) -> tuple[int, ...]:
    return tuple(broker for broker in brokers if broker not in others)


class BrokerInfo(msgspec.Struct, frozen=True):
    id: int
    epoch: int  # of its registration: higher each time it registers (KIP-380)
    endpoints: dict[str, Address]  # by listener name
    rack: str | None = None
    withdrawn: bool = False  # shutting down, or out of disk: it leads only what no other can
    # The kernel's, so it is the same for all brokers on one machine, in containers or not.
    boot_id: str | None = None

    def is_apart_from(self, other: "BrokerInfo") -> bool:
        """Whether the two are known to be on different machines.

        Virtual machines on one host have kernels of their own, so the racks must differ too.
        """
        places = (self.boot_id, other.boot_id), (self.rack, other.rack)
        return all(mine and theirs and mine != theirs for mine, theirs in places)


class DiskState(enum.Enum):
    """What a replica's data directory allows it to do."""

    HEALTHY = "fit"
    READ_ONLY = "withdrawn"  # it takes no writes, so the replica leads only if no other can
    OFFLINE = "offline"  # it has failed


class PartitionState(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    replicas: tuple[int, ...]  # the first is the preferred leader
    leader: int = NO_LEADER
    leader_epoch: int = -1  # rises with each change of leader
    partition_epoch: int = -1  # rises with each change of any kind; -1 until first stored
    isr: tuple[int, ...] = ()  # the in-sync replicas: each has every committed record
    # Replicas whose leaving took the ISR below its minimum. Until it has grown again, nothing is
    # committed without them, so they may still lead (KIP-966).
    eligible: tuple[int, ...] = ()
    # Replicas that were in `isr` or `eligible` until they restarted, perhaps with less data.
    last_known_eligible: tuple[int, ...] = msgspec.field(default=(), name="suspects")
    # The replicas that a move under way brings in, and those that will go at its end (KIP-455).
    adding: tuple[int, ...] = ()
    removing: tuple[int, ...] = ()
    # Brokers that a move has taken off the partition, until they have deleted their logs of it.
    removed: tuple[int, ...] = ()
    # By `DiskState`. These are not stored: their brokers tell each new controller again.
    offline: tuple[int, ...] = ()
    read_only: tuple[int, ...] = msgspec.field(default=(), name="withdrawn")
    # Last known eligible replicas that came back without their records, so that there is no
    # leader. Not stored either: each controller works it out from the replicas' logs.
    lost: tuple[int, ...] = ()

    @property
    def assignment(self) -> tuple[tuple[int, ...], ...]:
        """The part that is stored in the topic's znode."""
        return self.replicas, self.adding, self.removing

    @property
    def is_moving(self) -> bool:
        return bool(self.adding or self.removing)

    @property
    def is_ending_move(self) -> bool:
        """Whether a move only waits for the replicas that stay to sync, before the others go."""
        return bool(self.removing) and set(self.target) <= set(self.isr)

    @property
    def is_handing_over(self) -> bool:
        """Whether a move may delete a complete copy at any moment, so that all must be on disk."""
        return bool(self.removing) and (
            self.is_ending_move or any(broker in self.isr for broker in self.adding)
        )

    @property
    def origin(self) -> tuple[int, ...]:
        return without(self.replicas, self.adding)

    @property
    def target(self) -> tuple[int, ...]:
        return without(self.replicas, self.removing)

    def disk_state_of(self, broker: int) -> DiskState:
        if broker in self.offline:
            return DiskState.OFFLINE
        return DiskState.READ_ONLY if broker in self.read_only else DiskState.HEALTHY

    def required_isr(self, min_insync_replicas: int | None) -> int:
        """The fewest replicas that can commit a record. With None, nobody has set a minimum."""
        replicas = len(self.replicas) - len(self.adding)
        return min(min_insync_replicas or default_min_isr(replicas), replicas)


class Topic(msgspec.Struct):
    name: str
    id: bytes  # tells it from an earlier topic of the same name (KIP-516)
    config: Config = {}
    partitions: dict[int, PartitionState] = {}


@dataclass
class Cluster:
    brokers: dict[int, BrokerInfo] = field(default_factory=dict)  # the live ones
    topics: dict[str, Topic] = field(default_factory=dict)
    broker_configs: dict[str, Config] = field(default_factory=dict)  # by id, or ALL_BROKERS

    def partition(self, key: PartitionKey) -> PartitionState | None:
        topic = self.topics.get(key[0])
        return topic.partitions.get(key[1]) if topic else None

    def partitions(self) -> Iterator[tuple[PartitionKey, PartitionState]]:
        for topic in self.topics.values():
            for index, state in topic.partitions.items():
                yield (topic.name, index), state

    def is_active(self, broker_id: int, epoch: int | None = None) -> bool:
        """Whether the broker, in that life if one is given, is live and fit for work."""
        broker = self.brokers.get(broker_id)
        return broker is not None and not broker.withdrawn and epoch in (None, broker.epoch)
