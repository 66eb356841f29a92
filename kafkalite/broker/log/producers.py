"""What each producer last wrote, so that a retry is recognised and not stored twice, and which
transaction it has open, so that `read_committed` readers stop short of it.

Every replica keeps this from the batches in its log, which is why it survives a failover.
"""

from collections import deque
from collections.abc import Iterable, Mapping

from kafkalite.broker.log.aborted_transactions import AbortedTransaction, AbortedTransactions
from kafkalite.broker.log.producer_state import ProducerState as ProducerState
from kafkalite.broker.log.producer_state import WrittenBatch as WrittenBatch
from kafkalite.protocol.batch import CONTROL, NO_SEQUENCE, TRANSACTIONAL, BatchHeader
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.markers import Marker, read_marker
from kafkalite.protocol.parts import Buffer

# An idempotent producer has at most this many batches in flight.
_REMEMBERED_BATCHES = 5


_UNKNOWN = ProducerState(-1, (), 0)


class Producers:
    __slots__ = ("_undo", "_unstable", "aborts", "last_marker_offset", "states")

    def __init__(
        self,
        states: Mapping[int, ProducerState] | None = None,
        aborts: Iterable[AbortedTransaction] = (),
        last_marker_offset: int = -1,
    ) -> None:
        self.states = dict(states or {})
        self.aborts = AbortedTransactions(aborts)
        markers = [state.marker_offset for state in self.states.values()]
        self.last_marker_offset = max([last_marker_offset, *markers])
        # For each uncommitted batch: its last offset, its producer, the state that it replaced,
        # and the start of the transaction that it ended.
        self._undo: deque[tuple[int, int, ProducerState | None, int]] | None = None
        # The starts of the transactions that have no committed marker, in rising order.
        starts = (state.transaction_start for state in self.states.values())
        self._unstable = dict.fromkeys(sorted(start for start in starts if start >= 0))

    def state_of(self, producer_id: int) -> ProducerState:
        """A blank one if the producer is unknown."""
        return self.states.get(producer_id, _UNKNOWN)

    def stable_offset(self, limit: int) -> int:
        """Where the oldest undecided transaction begins, if that is before `limit`."""
        return min(next(iter(self._unstable)), limit) if self._unstable else limit

    # Checking what a leader is asked to write

    def would_skip(self, header: BatchHeader) -> bool:
        """Whether batches that its producer sent before this one are missing here."""
        state = self.state_of(header.producer_id)
        if state.epoch < header.producer_epoch:
            return header.base_sequence > 0
        is_ahead = header.base_sequence > state.last_sequence + 1
        return state.epoch == header.producer_epoch and is_ahead

    def check(self, header: BatchHeader) -> WrittenBatch | None:
        """Return the original if the batch is a retry. Raise if it is fenced or out of order."""
        state = self.states.get(header.producer_id)
        if state is None:
            return None  # its state may have expired, so it may start anywhere (KIP-360)
        if header.producer_epoch != state.epoch:
            self.check_epoch(header.producer_id, header.producer_epoch)
        if header.base_sequence == NO_SEQUENCE:
            return None  # a coordinator's, which does not send twice
        expected = 0
        if header.producer_epoch == state.epoch:
            for batch in state.batches:
                if batch.base_sequence == header.base_sequence:
                    if batch.last_sequence == header.last_sequence:
                        return batch
                    break
            expected = (state.last_sequence + 1) % 2**31
        if header.base_sequence != expected:
            raise ApiError(
                ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
                f"Producer {header.producer_id} sent sequence {header.base_sequence}, "
                f"but {expected} is next.",
            )
        if state.transaction_start >= 0 and not header.is_transactional:
            raise ApiError(
                ErrorCode.INVALID_TXN_STATE,
                f"Producer {header.producer_id} has a transaction open, and wrote outside it.",
            )
        return None

    def check_epoch(self, producer_id: int, epoch: int) -> None:
        if epoch < (known := self.state_of(producer_id).epoch):
            raise ApiError(
                ErrorCode.INVALID_PRODUCER_EPOCH,
                f"Producer {producer_id} sent epoch {epoch}, but epoch {known} has begun.",
            )

    def check_marker(self, marker: Marker) -> None:
        self.check_epoch(marker.producer_id, marker.producer_epoch)
        if marker.coordinator_epoch < self.state_of(marker.producer_id).coordinator_epoch:
            raise ApiError(ErrorCode.TRANSACTION_COORDINATOR_FENCED)

    # Following the log

    def wrote_last(self, header: BatchHeader) -> bool:
        """Whether a new replica would learn its producer's sequence or epochs from this batch."""
        state = self.state_of(header.producer_id)
        if header.is_control:
            return state.marker_offset == header.base_offset
        return bool(state.batches) and state.batches[-1].base_offset == header.base_offset

    def record(self, header: BatchHeader, batch: Buffer, now_ms: int) -> None:
        previous = self.states.get(header.producer_id)
        old, ended = previous or _UNKNOWN, -1
        batches = old.batches if old.epoch == header.producer_epoch else ()
        start, next_offset = old.transaction_start, header.next_offset
        marker_offset, coordinator_epoch = old.marker_offset, old.coordinator_epoch
        if not header.attributes & CONTROL:
            written = WrittenBatch(
                header.base_sequence,
                header.last_sequence,
                header.base_offset,
                next_offset,
                header.max_timestamp,
            )
            batches = batches[1 - _REMEMBERED_BATCHES :] + (written,)  # noqa: RUF005
            if start < 0 and header.attributes & TRANSACTIONAL:
                start = header.base_offset
                self._unstable[start] = None
        elif marker := read_marker(batch):
            ended, start = start, -1
            marker_offset, coordinator_epoch = header.base_offset, marker.coordinator_epoch
            self.last_marker_offset = marker_offset
            if ended >= 0 and not marker.is_commit:
                stable = next((s for s in self._unstable if s != ended), next_offset)
                self.aborts.add(
                    AbortedTransaction(header.producer_id, ended, header.base_offset, stable)
                )
        else:
            return
        self.states[header.producer_id] = ProducerState(
            header.producer_epoch,
            batches,
            now_ms,
            header.max_timestamp,
            start,
            marker_offset,
            coordinator_epoch,
        )
        if self._undo is None:
            self._undo = deque()
        self._undo.append((next_offset - 1, header.producer_id, previous, ended))

    def commit(self, high_watermark: int) -> None:
        while self._undo and self._undo[0][0] < high_watermark:
            self._unstable.pop(self._undo.popleft()[3], None)

    def truncate(self, offset: int) -> None:
        """Forget the batches from `offset` on, none of which may be committed."""
        while self._undo and self._undo[-1][0] >= offset:
            entry = self._undo.pop()
            _restore(self.states, entry[1], entry[2])
        self._unstable = {start: None for start in self._unstable if start < offset}
        self.aborts.truncate(offset)

    def committed(self) -> dict[int, ProducerState]:
        """The state as of the high watermark."""
        states = dict(self.states)
        for entry in reversed(self._undo or ()):
            _restore(states, entry[1], entry[2])
        return states

    def expire(self, written_before_ms: int) -> None:
        self._undo = self._undo or None  # even an empty one takes 760 bytes
        self.states = {
            producer_id: state
            for producer_id, state in self.states.items()
            if state.written_at_ms >= written_before_ms or state.transaction_start >= 0
        }


def _restore(
    states: dict[int, ProducerState], producer_id: int, state: ProducerState | None
) -> None:
    if state is None:
        states.pop(producer_id, None)
    else:
        states[producer_id] = state
