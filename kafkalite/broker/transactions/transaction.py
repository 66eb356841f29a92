"""What the coordinator knows of one transactional id, and how each request changes that.

    Empty -> Ongoing -> PrepareCommit -> CompleteCommit -> Ongoing ...
                     -> PrepareAbort  -> CompleteAbort  -> Ongoing ...

The outcome is settled once a Prepare state is replicated. Complete only notes that every partition
has its marker. Each function returns the next state, or the same object if nothing changes, and
refuses by raising `ApiError`.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.protocol.errors import ApiError, ErrorCode

# The highest epoch of all is kept back, so that a producer with this one can still be fenced.
_LAST_EPOCH = 2**15 - 2


class State(StrEnum):
    """In the order of their numbers in the log."""

    EMPTY = "Empty"
    ONGOING = "Ongoing"
    PREPARE_COMMIT = "PrepareCommit"
    PREPARE_ABORT = "PrepareAbort"
    COMPLETE_COMMIT = "CompleteCommit"
    COMPLETE_ABORT = "CompleteAbort"


_COMPLETED = {
    State.PREPARE_COMMIT: State.COMPLETE_COMMIT,
    State.PREPARE_ABORT: State.COMPLETE_ABORT,
}


class ProducerIdAndEpoch(NamedTuple):
    id: int
    epoch: int


class Transaction(Struct, frozen=True, gc=False):
    producer: ProducerIdAndEpoch
    timeout_ms: int
    updated_ms: int
    state: State = State.EMPTY
    partitions: tuple[PartitionKey, ...] = ()
    started_ms: int = -1
    # Who asked for the present epoch, if that was a producer renewing its own (KIP-360).
    previous: ProducerIdAndEpoch | None = None

    @property
    def is_prepared(self) -> bool:
        return self.state in _COMPLETED

    @property
    def is_open(self) -> bool:
        return self.state is State.ONGOING or self.is_prepared

    def has_timed_out(self, now_ms: int) -> bool:
        return self.state is State.ONGOING and now_ms > self.started_ms + self.timeout_ms


def needs_producer_id(current: Transaction | None) -> bool:
    return current is None or current.producer.epoch >= _LAST_EPOCH


def init(
    current: Transaction | None,
    claimed: ProducerIdAndEpoch | None,
    timeout_ms: int,
    new_id: int | None,
    now_ms: int,
) -> Transaction:
    """A new epoch, which fences whoever had the last. An open transaction is aborted instead, and
    the caller must come again. `new_id` is given if `needs_producer_id`.
    """
    if current and claimed and claimed != current.producer:
        if claimed == current.previous:
            return current  # it missed the reply
        raise ApiError(ErrorCode.PRODUCER_FENCED)
    if current and current.is_prepared:
        raise ApiError(ErrorCode.CONCURRENT_TRANSACTIONS)
    if current and current.state is State.ONGOING:
        return fence(current, now_ms)
    if current and not needs_producer_id(current):
        producer = ProducerIdAndEpoch(current.producer.id, current.producer.epoch + 1)
    elif new_id is None:
        raise ApiError(ErrorCode.CONCURRENT_TRANSACTIONS)  # the last epoch went a moment ago
    else:
        producer = ProducerIdAndEpoch(new_id, 0)
    started_ms = current.started_ms if current else -1  # Kafka goes on reporting the last start
    return Transaction(producer, timeout_ms, now_ms, started_ms=started_ms, previous=claimed)


def add_partitions(
    current: Transaction | None,
    producer: ProducerIdAndEpoch,
    keys: Iterable[PartitionKey],
    now_ms: int,
) -> Transaction:
    current = writable(current, producer)
    partitions = tuple(dict.fromkeys((*current.partitions, *keys)))
    if current.state is not State.ONGOING:
        current = replace(current, state=State.ONGOING, started_ms=now_ms)
    elif partitions == current.partitions:
        return current
    return replace(current, partitions=partitions, updated_ms=now_ms)


def end(
    current: Transaction | None, producer: ProducerIdAndEpoch, commit: bool, now_ms: int
) -> Transaction:
    current = _owned(current, producer)
    prepared = State.PREPARE_COMMIT if commit else State.PREPARE_ABORT
    if current.state is State.ONGOING:
        return replace(current, state=prepared, updated_ms=now_ms)
    if current.state is _COMPLETED[prepared]:
        return current  # it missed the reply
    if current.state is prepared:
        raise ApiError(ErrorCode.CONCURRENT_TRANSACTIONS)
    raise ApiError(ErrorCode.INVALID_TXN_STATE)


def fence(current: Transaction, now_ms: int) -> Transaction:
    """Abort under an epoch that nobody has. The markers tell each partition of it."""
    producer = ProducerIdAndEpoch(current.producer.id, min(current.producer.epoch, _LAST_EPOCH) + 1)
    return replace(
        current, producer=producer, state=State.PREPARE_ABORT, updated_ms=now_ms, previous=None
    )


def complete(current: Transaction, now_ms: int) -> Transaction:
    return replace(current, state=_COMPLETED[current.state], partitions=(), updated_ms=now_ms)


def _owned(current: Transaction | None, producer: ProducerIdAndEpoch) -> Transaction:
    if current is None or current.producer.id != producer.id:
        raise ApiError(ErrorCode.INVALID_PRODUCER_ID_MAPPING)
    if current.producer.epoch != producer.epoch:
        raise ApiError(ErrorCode.PRODUCER_FENCED)
    return current


def writable(current: Transaction | None, producer: ProducerIdAndEpoch) -> Transaction:
    current = _owned(current, producer)
    if current.is_prepared:
        raise ApiError(ErrorCode.CONCURRENT_TRANSACTIONS)
    return current
