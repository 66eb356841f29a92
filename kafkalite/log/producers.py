"""What each idempotent producer last wrote, so that a retry is recognised and not stored twice.

Every replica keeps this from the batches in its log, which is why it survives a failover.
"""

from collections import deque
from collections.abc import Mapping

import msgspec

from kafkalite.protocol.batch import BatchHeader
from kafkalite.protocol.errors import ApiError, ErrorCode

# An idempotent producer has at most this many batches in flight.
_REMEMBERED_BATCHES = 5


class WrittenBatch(msgspec.Struct, frozen=True, array_like=True, gc=False):
    base_sequence: int
    last_sequence: int
    base_offset: int
    next_offset: int
    max_timestamp: int


class ProducerState(msgspec.Struct, frozen=True, gc=False):
    epoch: int
    batches: tuple[WrittenBatch, ...]
    # By the broker's clock: record timestamps are the producer's to choose, and may be -1.
    written_at_ms: int


class Producers:
    __slots__ = ("_states", "_undo")

    def __init__(self, states: Mapping[int, ProducerState] | None = None) -> None:
        self._states = dict(states or {})
        # For each uncommitted batch: its last offset, its producer, and the state that it replaced.
        self._undo: deque[tuple[int, int, ProducerState | None]] | None = None

    def would_skip(self, header: BatchHeader) -> bool:
        """Whether batches that its producer sent before this one are missing here."""
        state = self._states.get(header.producer_id)
        if state is None or state.epoch < header.producer_epoch:
            return header.base_sequence > 0
        is_ahead = header.base_sequence > state.batches[-1].last_sequence + 1
        return state.epoch == header.producer_epoch and is_ahead

    def check(self, header: BatchHeader) -> WrittenBatch | None:
        """Return the original if the batch is a retry. Raise if it is fenced or out of order."""
        state = self._states.get(header.producer_id)
        if state is None:
            return None  # its state may have expired, so it may start anywhere (KIP-360)
        if header.producer_epoch < state.epoch:
            raise ApiError(
                ErrorCode.INVALID_PRODUCER_EPOCH,
                f"Producer {header.producer_id} sent epoch {header.producer_epoch}, "
                f"but has already written with epoch {state.epoch}.",
            )
        expected = 0
        if header.producer_epoch == state.epoch:
            for batch in state.batches:
                if batch.base_sequence == header.base_sequence:
                    if batch.last_sequence == header.last_sequence:
                        return batch
                    break
            expected = (state.batches[-1].last_sequence + 1) % 2**31
        if header.base_sequence != expected:
            raise ApiError(
                ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
                f"Producer {header.producer_id} sent sequence {header.base_sequence}, "
                f"but {expected} is next.",
            )
        return None

    def wrote_last(self, header: BatchHeader) -> bool:
        """Whether this is the batch from which a new replica would learn its producer's state."""
        state = self._states.get(header.producer_id)
        return state is not None and state.batches[-1].base_offset == header.base_offset

    def record(self, header: BatchHeader, now_ms: int) -> None:
        previous = self._states.get(header.producer_id)
        batch = WrittenBatch(
            header.base_sequence,
            header.last_sequence,
            header.base_offset,
            header.next_offset,
            header.max_timestamp,
        )
        earlier = previous.batches if previous and previous.epoch == header.producer_epoch else ()
        batches = (*earlier[1 - _REMEMBERED_BATCHES :], batch)
        self._states[header.producer_id] = ProducerState(header.producer_epoch, batches, now_ms)
        if self._undo is None:
            self._undo = deque()
        self._undo.append((header.last_offset, header.producer_id, previous))

    def commit(self, high_watermark: int) -> None:
        while self._undo and self._undo[0][0] < high_watermark:
            self._undo.popleft()

    def truncate(self, offset: int) -> None:
        """Forget the batches from `offset` on, none of which may be committed."""
        while self._undo and self._undo[-1][0] >= offset:
            _restore(self._states, *self._undo.pop()[1:])

    def committed(self) -> dict[int, ProducerState]:
        """The state as of the high watermark."""
        states = dict(self._states)
        for _, producer_id, previous in reversed(self._undo or ()):
            _restore(states, producer_id, previous)
        return states

    def expire(self, written_before_ms: int) -> None:
        self._states = {
            producer_id: state
            for producer_id, state in self._states.items()
            if state.written_at_ms >= written_before_ms
        }


def _restore(
    states: dict[int, ProducerState], producer_id: int, state: ProducerState | None
) -> None:
    if state is None:
        states.pop(producer_id, None)
    else:
        states[producer_id] = state
