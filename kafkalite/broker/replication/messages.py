"""The call by which a follower fetches from a leader.

The leader remembers each position for as long as the connection lasts, so a fetch names only the
partitions that moved, and a reply only those with news. Idle partitions cost nothing.
"""

from msgspec import Struct

from kafkalite.broker.metadata.control import Identity
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.net.peer import Call


class Position(Struct, frozen=True, array_like=True, gc=False):
    key: PartitionKey
    topic_id: bytes
    leader_epoch: int
    start_offset: int
    end_offset: int
    last_epoch: int
    # These two, and `Cleaning`, are explained in `tombstones.py`.
    cleaned_offset: int = 0
    min_cleaned_offset: int | None = None


class Allowance(Struct, array_like=True, gc=False):
    """What a follower's throttle has room for."""

    rate: int
    balance: float  # in bytes


class ReplicaFetch(Struct):
    """It also ends the wait of the fetch before it, so a follower can add partitions at once."""

    follower: Identity
    connection_number: int  # rises within a broker epoch
    max_wait_ms: int
    positions: list[Position]
    forgotten: list[PartitionKey]
    allowance: Allowance | None = None


class Cleaning(Struct, frozen=True, array_like=True, gc=False):
    """How far compaction has got, according to the leader."""

    min_cleaned_offset: int
    wanted_offset: int  # tombstones wait for the follower to compact up to here
    stable_offset: int  # the leader's, or 0 for a follower that is known to be complete


class Progress(Struct, array_like=True, gc=False):
    """The leader's answer to one position."""

    position: Position
    start_offset: int
    high_watermark: int = -1
    size: int = 0  # of its batches, which are attached to the reply in this order
    # Where the logs part ways: the leader's last epoch in common, and where it ends.
    diverges: tuple[int, int] | None = None
    # The follower's log does not reach into the leader's, or is too stale, so it must start again.
    is_out_of_range: bool = False
    is_throttled: bool = False  # whether it was taken out of the follower's allowance
    cleaning: Cleaning | None = None


class ReplicaFetchResult(Struct):
    partitions: list[Progress]


REPLICA_FETCH = Call("ReplicaFetch", ReplicaFetch, ReplicaFetchResult)
