"""Opening a log, however the broker last stopped.

A checkpoint says how far the log was both committed and synced, and holds the state derived from
the batches up to there. Recovery trusts that part, and checks and replays only what follows.
"""

import logging
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from kafkalite.log import state_file
from kafkalite.log.config import Storage
from kafkalite.log.epochs import EpochStart, LeaderEpochs
from kafkalite.log.producers import Producers, ProducerState
from kafkalite.log.segment import LOG_SUFFIX, DamagedSegment, Segment
from kafkalite.log.swap import finish_swaps
from kafkalite.protocol.batch import LOG_OVERHEAD, BatchHeader, is_intact

logger = logging.getLogger(__name__)

CHECKPOINT_FILE = "partition.checkpoint"


class Compaction(msgspec.Struct):
    cleaned_offset: int = 0  # no two records before it share a key
    tombstones_due_ms: int | None = None  # when the first of the tombstones there may go


class Checkpoint(msgspec.Struct, frozen=True):
    start_offset: int
    offset: int
    epochs: list[EpochStart] = []
    producers: dict[int, ProducerState] = {}
    compaction: Compaction = msgspec.field(default_factory=Compaction)


@dataclass(slots=True)
class Recovered:
    checkpoint: Checkpoint
    segments: list[Segment]
    epochs: LeaderEpochs
    producers: Producers
    # Whether more is missing than a last write that a kill interrupted, which nobody has seen.
    lost_data: bool = False


def recover(storage: Storage, directory: str) -> Recovered:
    """Raises `DamagedSegment`, and changes nothing, if data that was synced is not whole."""
    disk = storage.disk
    finish_swaps(disk, directory)
    segments = _list_segments(storage, directory)
    checkpoint = state_file.load(disk, f"{directory}/{CHECKPOINT_FILE}", Checkpoint)
    if checkpoint is None:
        segments = segments or [Segment.create(disk, directory, 0)]
        checkpoint = Checkpoint(segments[0].base_offset, segments[0].base_offset)
    elif not segments or segments[0].base_offset > checkpoint.start_offset:
        raise DamagedSegment(Segment(disk, directory, checkpoint.start_offset).path, 0)

    epochs, producers = LeaderEpochs(checkpoint.epochs), Producers(checkpoint.producers)
    recovered = Recovered(checkpoint, segments, epochs, producers)
    first = bisect_right(segments, checkpoint.offset, key=lambda s: s.base_offset) - 1
    for number in range(first, len(segments)):
        segment = segments[number]
        _replay(segment, recovered, storage.now_ms())
        later = segments[number + 1 :]
        if segment.index.next_offset < checkpoint.offset:
            raise DamagedSegment(segment.path, segment.index.size)
        if segment.index.size < segment.size or (
            later and later[0].base_offset != segment.index.next_offset
        ):
            recovered.lost_data = bool(later) or not _ends_in_torn_write(segment)
            _cut(segment, later)
            del segments[number + 1 :]
            break
    return recovered


def _list_segments(storage: Storage, directory: str) -> list[Segment]:
    disk = storage.disk
    return [
        Segment(disk, directory, int(stem), disk.size(f"{directory}/{name}"))
        for name in disk.names(directory)
        if name.endswith(LOG_SUFFIX) and (stem := name.removesuffix(LOG_SUFFIX)).isdecimal()
    ]


def _replay(segment: Segment, recovered: Recovered, now_ms: int) -> None:
    """Index the segment, and apply it to the derived state, as far as it is valid."""
    index = segment.index_for_recovery(recovered.checkpoint.offset)
    for header in _intact_batches(segment, index.size):
        # The CRC covers neither of these, and a power cut can bring truncated batches back.
        if header.base_offset < index.next_offset:
            return
        if header.next_offset > recovered.checkpoint.offset:
            if header.leader_epoch < recovered.epochs.at(header.base_offset):
                return
            recovered.epochs.begin(header.leader_epoch, header.base_offset)
            if header.producer_id >= 0:
                recovered.producers.record(header, now_ms)
        index.add(header)


def _intact_batches(segment: Segment, start: int) -> Iterator[BatchHeader]:
    try:
        for position, header in segment.headers(start):
            if not is_intact(segment.read(position, header.size), header):
                return
            yield header
    except DamagedSegment:
        return


def _ends_in_torn_write(segment: Segment) -> bool:
    rest = segment.read(segment.index.size, LOG_OVERHEAD)
    if len(rest) < LOG_OVERHEAD:
        return True
    base_offset, length = int.from_bytes(rest[:8]), int.from_bytes(rest[8:])
    return (
        base_offset == segment.index.next_offset
        and segment.index.size + LOG_OVERHEAD + length > segment.size
    )


def _cut(segment: Segment, later: list[Segment]) -> None:
    logger.warning(
        "Dropping %d bytes of unsynced, incomplete data from offset %d of %s",
        segment.size - segment.index.size + sum(s.size for s in later),
        segment.index.next_offset,
        segment.path,
    )
    for dropped in reversed(later):
        dropped.delete()
    segment.cut_at(segment.index.size)
