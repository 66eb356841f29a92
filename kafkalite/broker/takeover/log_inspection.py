"""Reading one of Kafka's logs from end to end, and working out the checkpoint that it should have.

Nothing here writes.
"""

import logging
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import trio

from kafkalite.broker.log.epochs import LeaderEpochs
from kafkalite.broker.log.log import Storage
from kafkalite.broker.log.producers import Producers
from kafkalite.broker.log.recovery import Checkpoint, Compaction, list_segments
from kafkalite.broker.log.segment import Batch, DamagedSegment, Segment
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.takeover import kafka_files
from kafkalite.broker.takeover.producer_state import committed_producers
from kafkalite.protocol.batch import (
    LOG_OVERHEAD,
    MAGIC,
    MAGIC_POSITION,
    NO_LEADER_EPOCH,
    NO_TIMESTAMP,
    BatchHeader,
)
from kafkalite.protocol.parts import Buffer

logger = logging.getLogger(__name__)

_SLICE_BYTES = 1024 * 1024  # between chances to notice a request to stop

_IF_DAMAGED = (
    "Restore it from a backup or, if another broker has a whole replica, move this partition's "
    "directory out of log.dirs to have it copied again."
)


@dataclass(frozen=True, slots=True)
class KafkaOffsets:
    """What Kafka's checkpoint files say of one log."""

    start: int
    cleaned: int
    high_watermark: int
    recovery_point: int  # after a clean stop, the log's end


@dataclass(slots=True)
class Gap:
    """Offsets that compaction has taken from between two segments."""

    start: int
    end: int
    timestamp: int  # of a batch beside it, so that retention treats the two alike


@dataclass(frozen=True, slots=True)
class InspectedLog:
    directory: str
    segments: list[Segment]  # each with its index, whose size leaves out preallocated space
    gaps: list[Gap]
    last_epoch: int
    checkpoint: Checkpoint


async def inspect_log(storage: Storage, directory: str, offsets: KafkaOffsets) -> InspectedLog:
    """Raises `UnusableData` unless every batch can be served."""
    if any(name.endswith(kafka_files.SWAP_SUFFIX) for name in storage.disk.names(directory)):
        raise UnusableData(
            f"Kafka was replacing a segment in {directory} when it stopped. Start Kafka on this "
            "data directory to finish that, and stop it cleanly."
        )
    if not (segments := list_segments(storage.disk, directory)):
        raise UnusableData(f"{directory} has lost its segments. {_IF_DAMAGED}")
    scan = _Scan(storage, directory, segments, offsets)
    await scan.run()
    if scan.end_offset < max(offsets.recovery_point, offsets.start):
        raise UnusableData(
            f"{directory} ends at offset {scan.end_offset}, but Kafka left it ending at "
            f"{max(offsets.recovery_point, offsets.start)}. {_IF_DAMAGED}"
        )
    # No refusal, as a follower also gets gaps from a leader that has compacted further.
    if gap := next((gap for gap in scan.gaps if gap.end > offsets.cleaned), None):
        logger.warning(
            "%s has no segment for offsets %d to %d. Unless compaction took them, one is lost. %s",
            directory,
            gap.start,
            gap.end - 1,
            _IF_DAMAGED,
        )
    return InspectedLog(directory, segments, scan.gaps, scan.last_epoch, scan.checkpoint())


class _Scan:
    def __init__(
        self, storage: Storage, directory: str, segments: list[Segment], offsets: KafkaOffsets
    ) -> None:
        self.gaps: list[Gap] = []
        self.end_offset = segments[0].base_offset
        self.last_epoch = NO_LEADER_EPOCH
        self._storage = storage
        self._directory = directory
        self._segments = segments
        self._start_offset = max(offsets.start, self.end_offset)
        self._committed = max(offsets.high_watermark, self._start_offset)
        self._compaction = Compaction(offsets.cleaned)
        self._last_timestamp = NO_TIMESTAMP
        self._gaps_since_batch: list[Gap] = []
        # Kafka's list also knows where an epoch began whose first records have been compacted.
        self._listed_epochs = LeaderEpochs(kafka_files.read_epochs(storage.disk, directory))
        self._seen_epochs = LeaderEpochs()
        self._epochs_agree = True
        self._producers = Producers()

    async def run(self) -> None:
        unsliced = 0
        for segment in self._segments:
            self._begin(segment)
            index = segment.index_for_recovery(segment.base_offset)
            for header, batch in _checked_batches(segment):
                if header.leader_epoch < self.last_epoch:
                    raise _refusal(segment)
                self._note(header, batch)
                index.add(header)
                if (unsliced := unsliced + header.size) > _SLICE_BYTES:
                    unsliced = 0
                    await trio.lowlevel.checkpoint()
        self._storage.disk.close_idle()
        await trio.lowlevel.checkpoint()

    def _begin(self, segment: Segment) -> None:
        if segment.base_offset < self.end_offset:
            raise UnusableData(f"{segment.path} overlaps the segment before it. {_IF_DAMAGED}")
        if segment.base_offset > self.end_offset:
            self.gaps.append(Gap(self.end_offset, segment.base_offset, self._last_timestamp))
            self._gaps_since_batch.append(self.gaps[-1])
            self._skip_to(segment.base_offset)

    def _skip_to(self, offset: int) -> None:
        """Only what is committed is compacted, whatever the saved high watermark says."""
        self.end_offset = offset
        self._committed = max(self._committed, offset)

    def _note(self, header: BatchHeader, batch: Buffer) -> None:
        while self._gaps_since_batch:
            self._gaps_since_batch.pop().timestamp = header.max_timestamp
        if header.base_offset > self.end_offset:
            self._skip_to(header.base_offset)
        self.end_offset = header.next_offset
        self.last_epoch, self._last_timestamp = header.leader_epoch, header.max_timestamp
        self._seen_epochs.begin(header.leader_epoch, header.base_offset)
        listed = self._listed_epochs.at(header.last_offset)
        self._epochs_agree &= listed == header.leader_epoch or (
            listed == NO_LEADER_EPOCH and header.last_offset < self._start_offset
        )
        if header.has_delete_horizon:
            due_ms = self._compaction.tombstones_due_ms
            if due_ms is None or header.base_timestamp < due_ms:
                self._compaction.tombstones_due_ms = header.base_timestamp
        if header.producer_id >= 0:
            self._producers.record(header, batch, self._storage.now_ms())
        self._producers.commit(self._committed)

    def checkpoint(self) -> Checkpoint:
        start, committed = self._start_offset, min(self._committed, self.end_offset)
        self._producers.commit(committed)
        states = committed_producers(
            self._storage, self._directory, self._producers, committed, self.end_offset
        )
        epochs = self._listed_epochs if self._epochs_agree else self._seen_epochs
        self._compaction.cleaned_offset = min(self._compaction.cleaned_offset, committed)
        epoch_starts = epochs.between(start, committed)
        aborts = self._producers.aborts.before(committed)
        marker = self._producers.last_marker_offset
        return Checkpoint(start, committed, epoch_starts, states, self._compaction, aborts, marker)


def _checked_batches(segment: Segment) -> Iterator[Batch]:
    """The caller adds each to the segment's index, whose size then says where trouble begins."""
    try:
        yield from segment.batches(0)
    except DamagedSegment:
        # A preallocated segment is trimmed when Kafka stops, but that is not synced.
        rest = range(segment.index.size, segment.size, _SLICE_BYTES)
        if any(segment.read(position, _SLICE_BYTES).strip(b"\0") for position in rest):
            raise _refusal(segment) from None


def _refusal(segment: Segment) -> UnusableData:
    position = segment.index.size
    if (magic := _old_format(segment, position)) is not None:
        return UnusableData(
            f"{segment.path} holds messages in format {magic}, and kafkalite serves only format "
            f"{MAGIC}. With Kafka running, let retention or kafka-delete-records.sh remove that "
            "segment, or copy the records to a new topic and delete this one."
        )
    return UnusableData(f"{segment.path} is damaged at byte {position}. {_IF_DAMAGED}")


def _old_format(segment: Segment, position: int) -> int | None:
    """Such a message has a CRC-32, of all that follows it, where a batch has its leader epoch."""
    start = segment.read(position, MAGIC_POSITION + 1)
    if len(start) <= MAGIC_POSITION or start[MAGIC_POSITION] >= MAGIC:
        return None
    size = LOG_OVERHEAD + int.from_bytes(start[LOG_OVERHEAD - 4 : LOG_OVERHEAD])
    body = segment.read(position, min(size, segment.size - position))[MAGIC_POSITION:]
    crc = int.from_bytes(start[LOG_OVERHEAD:MAGIC_POSITION])
    return body[0] if body and zlib.crc32(body) == crc else None
