"""What a follower does with its leader's answer for one partition: append, or truncate.

A follower may hold records that a former leader wrote and the new one never got. So each fetch
names the epoch of the follower's last batch, and the leader answers with where that epoch ends in
its own log. The follower truncates whatever it has beyond that point (KIP-101, KIP-279).
"""

import logging

from kafkalite.broker.log.retention import report_deletion
from kafkalite.broker.replication import tombstones
from kafkalite.broker.replication.messages import Position, Progress
from kafkalite.broker.replication.partition import Partition
from kafkalite.protocol.batch import is_intact, split_batches
from kafkalite.protocol.errors import ApiError, ErrorCode

logger = logging.getLogger(__name__)


def position_of(partition: Partition) -> Position:
    log = partition.log
    return Position(
        partition.key,
        partition.topic_id,
        partition.state.leader_epoch,
        log.start_offset,
        log.end_offset,
        log.last_epoch,
        log.compaction.cleaned_offset,
        log.compaction.min_cleaned_offset,
    )


def follow(partition: Partition, progress: Progress, records: memoryview) -> bool:
    """Apply the answer. Returns whether the follower must send the leader a new position."""
    log, asked = partition.log, progress.position
    current = partition.topic_id, partition.state.leader_epoch, log.end_offset
    if (asked.topic_id, asked.leader_epoch, asked.end_offset) != current:
        return True  # the answer was overtaken by a change of role
    _follow_start(partition, progress.start_offset)  # first, as it may free a full disk
    if progress.is_out_of_range:
        _start_again(partition, progress, "the leader no longer has all that it missed")
        return True
    if progress.diverges:
        _truncate(partition, progress, *progress.diverges)
        return True
    if cleaning := progress.cleaning:
        tombstones.adopt_cleaning(log, cleaning)
    if batches := list(split_batches(records)):
        # The leader has checked the records, so a CRC is enough here.
        if not all(is_intact(data, header) for header, data in batches):
            raise ApiError(ErrorCode.CORRUPT_MESSAGE, "the leader sent a damaged batch")
        log.append_as_follower(batches)
    log.advance_high_watermark(progress.high_watermark)
    _follow_start(partition, progress.start_offset)
    if cleaning and tombstones.has_missed_a_marker(log, cleaning, progress.high_watermark):
        _start_again(partition, progress, "it has missed the end of a transaction")
        return True
    return bool(records) or log.start_offset != asked.start_offset


def _follow_start(partition: Partition, offset: int) -> None:
    log = partition.log
    if offset > (before := log.start_offset):
        log.advance_start_offset(offset)
        report_deletion(partition, before, log.start_offset, "its leader has deleted them")


def _start_again(partition: Partition, progress: Progress, reason: str) -> None:
    logger.info("Starting %s again at offset %d: %s", partition, progress.start_offset, reason)
    partition.log.reset(progress.start_offset)


def _truncate(
    partition: Partition, progress: Progress, leader_epoch: int, leader_end_offset: int
) -> None:
    """Truncate to where the last shared epoch ends, in whichever of the two logs that is sooner.

    Not to the high watermark: ours lags the leader's, so committed records may lie above it.
    """
    log = partition.log
    _, own_end_offset = log.epochs.end_of(leader_epoch, log.end_offset)
    offset = min(leader_end_offset, own_end_offset)
    if offset < log.high_watermark and (log.compaction.cleaned_offset or partition.is_compacted):
        # Only after an unclean election. What would be left lacks the values that these replaced.
        _start_again(partition, progress, "it was compacted by records that the leader has lost")
        return
    logger.info("Truncating %s from offset %d to %d", partition, log.end_offset, offset)
    log.truncate(offset)
