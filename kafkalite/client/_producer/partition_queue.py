"""One partition's unacknowledged batches, and the rules that keep them unique and in order.

An idempotent producer numbers its records. The leader takes a batch only if it follows the last,
and recognises a repeat of the latest five, so a batch may be sent again and again as long as it
keeps its number. When a batch fails for good, the numbers after it can never follow. Numbering then
starts over in a new producer epoch, which also makes the leader refuse stragglers from the old one
(KIP-360). A transactional producer's epochs are its coordinator's to give, so there a failed batch
fails the transaction, and numbering starts over in the next.

A batch that is too large, or has invalid records, is split. Its parts share out its numbers, so the
batches behind it keep theirs.

There is no I/O here, and the time is passed in.
"""

import math
from collections import deque
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile

from kafkalite.client._cluster import backoff
from kafkalite.client._errors import BrokerError, KafkaError, UnavailableError, refusal
from kafkalite.client._model import TopicPartition
from kafkalite.client._producer.delivery import Outcome
from kafkalite.client._producer.splitting import describe, split
from kafkalite.protocol.batch import NO_PRODUCER_ID, NO_SEQUENCE
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.records import MAX_EXPANDED_SIZE, BatchBuilder

MAX_IN_FLIGHT = 5  # as many batches as a leader remembers
MAX_EPOCH = 2**15 - 1
# A leader that does not know a producer takes any first number, so a second batch could overtake a
# refused first. Batches overlap only this soon after an acknowledgement has shown that it knows us.
_REMEMBERED_FOR = 60.0

_OUT_OF_SEQUENCE = (ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, ErrorCode.UNKNOWN_PRODUCER_ID)
_TOO_LARGE = (ErrorCode.MESSAGE_TOO_LARGE, ErrorCode.RECORD_LIST_TOO_LARGE)
_NOT_IN_THE_LOG = (ErrorCode.NOT_ENOUGH_REPLICAS, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@dataclass(eq=False, slots=True)
class Batch:
    builder: BatchBuilder
    outcome: Outcome
    send_at: float
    expires_at: float
    sequence: int = NO_SEQUENCE
    in_flight: bool = False
    # It may be in the log, so under a new number it could be there twice, or behind a later one.
    in_doubt: bool = False
    room: int = 0  # what it took from the buffer, less its size, which differ after a split


class PartitionQueue:
    def __init__(
        self, partition: TopicPartition, on_settled: Callable[[Batch, KafkaError | None], None]
    ) -> None:
        self.partition = partition
        self.batches: deque[Batch] = deque()
        self.open: Batch | None = None  # the last batch, for as long as records may be added
        self.spent_producer_id: int | None = None  # one whose epochs have run out
        self.last_error: KafkaError | None = None  # what to blame if a batch expires
        self.size_limit = 2**31 - 1  # lowered when the topic finds a batch too large
        self._on_settled = on_settled
        self._producer_id = NO_PRODUCER_ID
        self._epoch = 0
        self._next_sequence = 0
        self._in_flight = 0
        self._overlap_until = -math.inf
        self._retry_at = -math.inf
        self._failures = 0
        self._has_gap = False
        self._sequence_error: BrokerError | None = None

    def stop_lingering(self) -> None:
        """The open batch may go at once, though records still join it until it does."""
        if self.open:
            self.open.send_at = -math.inf

    def close_batch(self) -> None:
        if batch := self.open:
            batch.builder.seal()
            self.open = None

    def ready_at(self, now: float) -> float:
        """When `take` will have a batch, unless a response or a new record comes first."""
        if self._in_flight >= len(self.batches):
            return math.inf
        if self._in_flight and (self._in_flight >= MAX_IN_FLIGHT or now >= self._overlap_until):
            return math.inf
        batch = self.batches[self._in_flight]
        return max(batch.send_at, self._retry_at) if batch is self.open else self._retry_at

    def take(self, producer_id: int) -> tuple[Batch, bytearray] | None:
        """Encode the batch that is ready. None means that there is no longer one to send."""
        if producer_id != NO_PRODUCER_ID and not self._prepare_numbering(producer_id):
            return None
        return self._take(is_transactional=False)

    def take_transactional(self, producer_id: int, epoch: int) -> tuple[Batch, bytearray] | None:
        if (producer_id, epoch) != (self._producer_id, self._epoch):
            self._producer_id, self._epoch, self._next_sequence = producer_id, epoch, 0
            self._has_gap, self._sequence_error, self._overlap_until = False, None, -math.inf
        if self._sequence_error:
            self.abort(self._sequence_error)
            return None
        return self._take(is_transactional=True)

    def _take(self, *, is_transactional: bool) -> tuple[Batch, bytearray]:
        batch = self.batches[self._in_flight]
        if batch is self.open:
            self.close_batch()
        batch.in_flight = True
        self._in_flight += 1
        if self._producer_id == NO_PRODUCER_ID:
            return batch, batch.builder.build()
        if batch.sequence == NO_SEQUENCE:
            batch.sequence = self._next_sequence
            self._next_sequence = (batch.sequence + batch.builder.record_count) % 2**31
        return batch, batch.builder.build(
            producer_id=self._producer_id,
            producer_epoch=self._epoch,
            base_sequence=batch.sequence,
            is_transactional=is_transactional,
        )

    def _prepare_numbering(self, producer_id: int) -> bool:
        if self._sequence_error:
            for batch in [batch for batch in self.batches if batch.in_doubt]:
                self._settle(batch, self._sequence_error)
            for batch in self.batches:
                batch.sequence = NO_SEQUENCE
            self._sequence_error = None
            self._has_gap = True
        if not self.batches:
            return False
        if self._has_gap and self.batches[0].sequence == NO_SEQUENCE:
            self._has_gap = False
            self._next_sequence = 0
            self._epoch += 1
            if self._epoch > MAX_EPOCH:
                self.spent_producer_id = self._producer_id
                self._producer_id, self._epoch = NO_PRODUCER_ID, 0
        if self._producer_id == NO_PRODUCER_ID and producer_id != self.spent_producer_id:
            self._producer_id = producer_id
        return self._producer_id != NO_PRODUCER_ID

    def answered(
        self,
        batch: Batch,
        now: float,
        code: int,
        base_offset: int,
        detail: str | None = None,
        faults: Mapping[int, str | None] | None = None,
    ) -> None:
        """The leader has responded to a batch in flight. `faults` names bad records by index."""
        if not self._end_flight(batch):
            return
        if code in (ErrorCode.NONE, ErrorCode.DUPLICATE_SEQUENCE_NUMBER):
            self._acknowledge(batch, now, base_offset)
            return
        error = refusal(code, f"write to {self.partition}", detail)
        if code in _OUT_OF_SEQUENCE:
            # Behind a batch that is to be sent again, this is only to be expected.
            if batch is self.batches[0]:
                self._sequence_error = error
            self._retry(now, self.last_error or error)
        elif error.retriable:
            # Even "not the leader" can come after the append, from a leader since deposed.
            batch.in_doubt |= code not in _NOT_IN_THE_LOG
            self._retry(now, error)
        elif (faults or code in _TOO_LARGE) and batch.builder.size <= MAX_EXPANDED_SIZE:
            self._fail_in_part(batch, error, code, faults or {})
        else:
            self._settle(batch, error)

    def _fail_in_part(
        self, batch: Batch, error: BrokerError, code: int, faults: Mapping[int, str | None]
    ) -> None:
        """Fail the records that are at fault, and have the others sent again."""
        count = batch.builder.record_count
        faults = {index: why for index, why in faults.items() if 0 <= index < count}
        if code in _TOO_LARGE and count > 1:
            self.size_limit = min(self.size_limit, batch.builder.size // 2)
        elif not faults:
            self._settle(batch, error)
            return
        for start, part in self._split(batch, faults).items():
            if start in faults:
                action = f"write {describe(part.builder)} to {self.partition}"
                self._settle(part, refusal(code, action, faults[start]))

    def _split(self, batch: Batch, alone: Container[int]) -> dict[int, Batch]:
        """Put parts in its place, and return them by the index of their first records."""
        builders = split(batch.builder, self.size_limit, alone)
        starts = [0, *accumulate(builder.record_count for builder in builders[:-1])]
        outcomes = batch.outcome.split(starts)
        parts = {}
        for start, builder, outcome in zip(starts, builders, outcomes, strict=True):
            part = parts[start] = replace(batch, builder=builder, outcome=outcome, room=0)
            if batch.sequence != NO_SEQUENCE:
                part.sequence = (batch.sequence + start) % 2**31
        # Between them they give back just what the whole took.
        part.room = batch.room + batch.builder.size - sum(builder.size for builder in builders)
        place = self.batches.index(batch)
        self.batches.rotate(-place)
        self.batches.popleft()
        self.batches.extendleft(reversed(parts.values()))
        self.batches.rotate(place)
        self._overlap_until = -math.inf
        return parts

    def unanswered(self, batch: Batch, now: float, error: KafkaError, *, was_sent: bool) -> None:
        """The connection failed under a batch in flight."""
        if not self._end_flight(batch):
            return
        batch.in_doubt |= was_sent
        if error.retriable:
            self._retry(now, error)
        else:
            self._settle(batch, error)

    def expire(self, now: float) -> None:
        while self.batches and (batch := self.batches[0]).expires_at <= now:
            cause = self.last_error or (
                "its leader did not answer" if batch.in_flight else "it has no leader"
            )
            doubt = "may or may not have been" if batch.in_doubt or batch.in_flight else "were not"
            message = f"Records for {self.partition} timed out and {doubt} written: {cause}"
            self._settle(batch, UnavailableError(message.removesuffix(".") + "."))

    def abort(self, error: KafkaError) -> None:
        while self.batches:
            self._settle(self.batches[0], error)

    def abort_unsent(self, error: KafkaError) -> None:
        """Those that have no number yet leave no gap."""
        while self.batches and self.batches[-1].sequence == NO_SEQUENCE:
            self._settle(self.batches[-1], error)

    def _end_flight(self, batch: Batch) -> bool:
        """Returns False for a batch that expired on the way."""
        batch.in_flight = False
        self._in_flight -= 1
        return not batch.outcome.settled.is_set()

    def _acknowledge(self, batch: Batch, now: float, base_offset: int) -> None:
        for earlier in takewhile(lambda other: other is not batch, self.batches):
            earlier.in_doubt = True
        batch.outcome.base_offset = base_offset
        self._settle(batch, None)
        self._failures = 0
        self.last_error = None
        # After trouble, batches go one at a time until none is in doubt. Otherwise newer ones could
        # push a doubtful one out of the five that the leader remembers.
        is_troubled = self._has_gap or (self.batches and self.batches[0].in_doubt)
        is_in_step = not self._in_flight or now < self._overlap_until
        if batch.sequence != NO_SEQUENCE and is_in_step and not is_troubled:
            self._overlap_until = now + _REMEMBERED_FOR

    def _retry(self, now: float, error: KafkaError) -> None:
        self._overlap_until = -math.inf
        self.last_error = error
        if self._retry_at <= now:
            self._retry_at = now + backoff(self._failures)
            self._failures += 1

    def _settle(self, batch: Batch, error: KafkaError | None) -> None:
        self.batches.remove(batch)
        if batch is self.open:
            self.open = None
        if error:
            self._overlap_until = -math.inf
            self._has_gap |= batch.sequence != NO_SEQUENCE
        batch.outcome.settle(error)
        self._on_settled(batch, error)
