"""Opening a log, however the broker last stopped.

A checkpoint says how far the log was both committed and synced, and holds the state derived from
the batches up to there. Recovery trusts that part, and checks and replays only what follows.
"""

import contextlib
import logging
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import msgspec

from kafkalite.broker.log import state_file
from kafkalite.broker.log.aborted_transactions import AbortedTransaction
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.epochs import EpochStart, LeaderEpochs
from kafkalite.broker.log.layout import segment_names
from kafkalite.broker.log.producers import Producers, ProducerState
from kafkalite.broker.log.segment import Batch, DamagedSegment, Segment
from kafkalite.broker.log.swap import finish_swaps
from kafkalite.protocol.batch import (
    HEADER_SIZE,
    LOG_OVERHEAD,
    MAGIC_POSITION,
    is_intact,
    read_header,
)

logger = logging.getLogger(__name__)

CHECKPOINT_FILE = "partition.checkpoint"

_SEARCH_BYTES = 1024 * 1024
# An offset, a length and a leader epoch, each with its high bytes clear, and then magic 2.
_BATCH_START = re.compile(rb"(?=\0\0.{6}[\0-\x07].{3}\0.{3}\x02)", re.DOTALL)


class Compaction(msgspec.Struct):
    cleaned_offset: int = 0  # no two records before it share a key
    tombstones_due_ms: int | None = None  # when the first of the tombstones there may go
    # Every replica has been compacted up to here, so none holds a value that an earlier tombstone
    # deletes. Only before it may tombstones and markers go (`replication/tombstones.py`).
    min_cleaned_offset: int = msgspec.field(default=0, name="settled_offset")
    waiting_offset: int | None = None  # of the first tombstone or marker that waits for that


class Checkpoint(msgspec.Struct, frozen=True):
    start_offset: int
    offset: int
    epochs: list[EpochStart] = []
    producers: dict[int, ProducerState] = {}
    compaction: Compaction = msgspec.field(default_factory=Compaction)
    aborts: list[AbortedTransaction] = []
    last_marker_offset: int = -1  # Only lag needs it, once every marker's producer has expired.


@dataclass(slots=True)
class Recovered:
    checkpoint: Checkpoint
    segments: list[Segment]
    epochs: LeaderEpochs
    producers: Producers
    # Whether more is missing than a last write that a kill interrupted, which nobody has seen.
    lost_data: bool = False
    damage: DamagedSegment | None = None  # that the log can be used in spite of
    has_bare_gaps: bool = False  # its writer ended no gap with a placeholder (`offset_gaps.py`)
    gap_end: int = 0  # of the last of those. Only what is committed is compacted


def recover(
    disk: Disk,
    directory: str,
    now_ms: int,
    *,
    after_power_loss: bool = False,
    has_bare_gaps: bool = False,
) -> Recovered:
    """Cut off a torn tail. Raises `DamagedSegment` rather than drop good batches after bad ones.

    Only a power cut excuses those, and only in the part that was not synced.
    """
    checkpoint_path = f"{directory}/{CHECKPOINT_FILE}"
    checkpoint = state_file.load(disk, checkpoint_path, Checkpoint)  # It may forbid any change.
    finish_swaps(disk, directory)
    found = list_segments(disk, directory)
    segments = found or [Segment.create(disk, directory, 0)]
    base_offset = segments[0].base_offset
    damage = None
    if checkpoint and checkpoint.start_offset < base_offset:
        damage = DamagedSegment(Segment(disk, directory, checkpoint.start_offset).path, 0)
    if checkpoint is None or damage:
        checkpoint = Checkpoint(base_offset, base_offset)

    epochs = LeaderEpochs(checkpoint.epochs)
    producers = Producers(checkpoint.producers, checkpoint.aborts, checkpoint.last_marker_offset)
    recovered = Recovered(checkpoint, segments, epochs, producers, not found, damage, has_bare_gaps)
    first = bisect_right(segments, checkpoint.offset, key=lambda s: s.base_offset) - 1
    for segment in segments[first:] if after_power_loss else ():
        # After a failed sync, the kernel may still show pages that never reached the disk.
        disk.open(segment.path).forget_cache()
        segment.size = disk.size(segment.path)
    last, later = _replay_all(segments[first:], recovered, now_ms)
    is_synced_part = last.index.next_offset < checkpoint.offset
    if (is_synced_part or not after_power_loss) and (
        any(segment.size for segment in later) or _has_intact_batch_after_damage(last)
    ):
        raise DamagedSegment(last.path, last.index.size)
    if later or last.index.size < last.size:
        recovered.lost_data = bool(later) or not _ends_in_torn_write(last)
        _cut(last, later)
        del segments[len(segments) - len(later) :]
    if is_synced_part:
        logger.error("%s has lost its records from offset %d on", directory, last.index.next_offset)
        disk.remove(checkpoint_path)  # it describes what is gone, so all must be read again
        recovered = recover(disk, directory, now_ms, has_bare_gaps=has_bare_gaps)
        recovered.lost_data = True
    return recovered


def _replay_all(
    segments: list[Segment], recovered: Recovered, now_ms: int
) -> tuple[Segment, list[Segment]]:
    """Returns the segment in which the valid part ends, and those after it."""
    segment, *later = segments
    while True:
        _replay(segment, recovered, later[0].base_offset if later else None, now_ms)
        index = segment.index
        if not later or index.size < segment.size or later[0].base_offset != index.next_offset:
            return segment, later
        segment = later.pop(0)


def list_segments(disk: Disk, directory: str) -> list[Segment]:
    return [
        Segment(disk, directory, int(name.partition(".")[0]), disk.size(f"{directory}/{name}"))
        for name in segment_names(disk, directory)
    ]


def _replay(segment: Segment, recovered: Recovered, end_offset: int | None, now_ms: int) -> None:
    """Index the segment, and apply it to the derived state, as far as it is valid.

    The CRC covers neither offset nor epoch, and a power cut can bring truncated batches back.
    """
    checkpoint, epochs = recovered.checkpoint, recovered.epochs
    index = segment.index_for_recovery(checkpoint.offset)
    for current, following in pairwise(chain(_intact_batches(segment, index.size), [None])):
        assert current
        header, batch = current
        # Compaction leaves gaps, but so does a flipped bit. What comes next tells them apart, and
        # a follower sees to it that something does (`offset_gaps.py`).
        is_confirmed = (
            following
            or header.next_offset in (checkpoint.offset, end_offset)
            or header.base_offset == checkpoint.offset
        )
        if recovered.has_bare_gaps and header.base_offset > index.next_offset >= checkpoint.offset:
            # Then all that shows a flipped bit is something after it that disagrees.
            is_confirmed = is_confirmed or (
                end_offset is None and not any(_intact_batches(segment, index.size + header.size))
            )
            recovered.gap_end = header.base_offset if is_confirmed else recovered.gap_end
        if header.base_offset < index.next_offset or (
            header.base_offset > index.next_offset and not is_confirmed
        ):
            return
        if header.next_offset > checkpoint.offset:
            if header.leader_epoch < epochs.at(header.base_offset):
                return
            epochs.begin(header.leader_epoch, header.base_offset)
            if header.producer_id >= 0:
                recovered.producers.record(header, batch, now_ms)
        index.add(header)


def _intact_batches(segment: Segment, start: int) -> Iterator[Batch]:
    with contextlib.suppress(DamagedSegment):
        yield from segment.batches(start)


def _has_intact_batch_after_damage(segment: Segment) -> bool:
    """Lengths cannot be trusted past damage, so look for anything that could start a batch."""
    for start in range(segment.index.size + 1, segment.size, _SEARCH_BYTES):
        chunk = segment.read(start, _SEARCH_BYTES + HEADER_SIZE)
        for match in _BATCH_START.finditer(chunk, 0, len(chunk) - HEADER_SIZE + MAGIC_POSITION + 1):
            header, position = read_header(chunk, match.start()), start + match.start()
            if (
                header.base_offset > segment.index.next_offset
                and HEADER_SIZE <= header.size <= segment.size - position
                and is_intact(segment.read(position, header.size), header)
            ):
                return True
    return False


def _ends_in_torn_write(segment: Segment) -> bool:
    position, offset = segment.index.size, segment.index.next_offset
    for header, _ in islice(_intact_batches(segment, position), 1):
        if not header.record_count:  # a placeholder, written together with the batch after it
            position, offset = position + header.size, header.next_offset
    if (size := segment.size - position) < HEADER_SIZE:
        return True
    header = read_header(segment.read(position, HEADER_SIZE))
    if header.base_offset != offset or header.size <= size:
        return False
    # Unless the batch is whole after all, and only its length is wrong.
    return not is_intact(segment.read(position, size), header._replace(length=size - LOG_OVERHEAD))


def _cut(segment: Segment, later: list[Segment]) -> None:
    logger.warning(
        "Dropping %d bytes of incomplete data from offset %d of %s",
        segment.size - segment.index.size + sum(s.size for s in later),
        segment.index.next_offset,
        segment.path,
    )
    for dropped in reversed(later):
        dropped.delete()
    segment.cut_at(segment.index.size)
