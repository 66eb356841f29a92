"""What is known of one producer, in the form in which a checkpoint stores it."""

import msgspec

from kafkalite.protocol.batch import NO_SEQUENCE, NO_TIMESTAMP


class WrittenBatch(msgspec.Struct, frozen=True, array_like=True, gc=False):
    base_sequence: int
    last_sequence: int
    base_offset: int
    next_offset: int
    max_timestamp: int


class ProducerState(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    epoch: int
    batches: tuple[WrittenBatch, ...]  # none if only a marker has been written in this epoch
    # By the broker's clock: record timestamps are the producer's to choose, and may be -1.
    written_at_ms: int
    last_timestamp: int = NO_TIMESTAMP
    transaction_start: int = -1  # the offset at which its open transaction began
    marker_offset: int = -1  # of its latest marker
    coordinator_epoch: int = -1  # of that marker

    @property
    def last_sequence(self) -> int:
        return self.batches[-1].last_sequence if self.batches else NO_SEQUENCE
