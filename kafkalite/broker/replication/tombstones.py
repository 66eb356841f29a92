"""When a compacted partition's tombstones and transaction markers may go.

Each replica compacts its own log, and one that missed a tombstone would keep the deleted value for
good. It is not enough that every replica has the tombstone: one may still hold the old value too,
and pass that to a new replica or a consumer, who then goes on from a leader that has neither.

So followers report how far they have compacted, and the lowest offset of all the replicas is
`min_cleaned_offset`. No replica holds a value that a tombstone before it deletes, so none ever will
again. A replica that is down reports nothing, and holds it back. Every replica learns it from the
leader and keeps it in its checkpoint. Only before it does `delete.retention.ms` begin to run.

A log that the leader has not counted, such as a restored backup, may have missed what has gone
since. Such a log ends before `min_cleaned_offset` without knowing that value, and is copied again.
"""

from kafkalite.broker.log.log import Log
from kafkalite.broker.replication.messages import Cleaning, Position
from kafkalite.broker.replication.partition import Partition

# As leader


def note_position(partition: Partition, broker_id: int, position: Position) -> None:
    follower = partition.require_leader().followers[broker_id]
    if follower.cleaned_offset != position.cleaned_offset:
        follower.cleaned_offset = position.cleaned_offset
        advance_min_cleaned_offset(partition)


def advance_min_cleaned_offset(partition: Partition) -> None:
    if leadership := partition.leadership:
        compaction = partition.log.compaction
        cleaned = [follower.cleaned_offset for follower in leadership.followers.values()]
        if (offset := min([compaction.cleaned_offset, *cleaned])) > compaction.min_cleaned_offset:
            compaction.min_cleaned_offset = offset
            _tell_followers(partition)


def cleaning_for(partition: Partition, follower: int) -> Cleaning | None:
    log, state = partition.log, partition.state
    compaction = log.compaction
    if not (compaction.min_cleaned_offset or compaction.waiting_offset is not None):
        return None
    return Cleaning(
        compaction.min_cleaned_offset,
        0 if compaction.waiting_offset is None else compaction.cleaned_offset,
        0 if follower in state.isr + state.eligible else log.stable_offset,
    )


def may_miss_tombstones(position: Position, log: Log) -> bool:
    """A new replica also ends before `min_cleaned_offset`, but it learned that while empty."""
    its, ours = position.min_cleaned_offset, log.compaction.min_cleaned_offset
    return (
        its is not None
        and its != ours
        and position.start_offset < position.end_offset < max(its, ours)
    )


def _tell_followers(partition: Partition) -> None:
    for session in partition.follower_sessions.values():
        session.offer(partition.key, urgent=False)


# As follower


def adopt_cleaning(log: Log, cleaning: Cleaning) -> None:
    """Call before appending what came with it."""
    compaction = log.compaction
    log.cleaning_wanted_to = cleaning.wanted_offset
    if log.start_offset == log.end_offset:
        compaction.min_cleaned_offset = cleaning.min_cleaned_offset
    else:  # it claims no more than it has compacted, in case the leader did not count it
        offset = min(cleaning.min_cleaned_offset, compaction.cleaned_offset)
        compaction.min_cleaned_offset = max(compaction.min_cleaned_offset, offset)


def has_missed_a_marker(log: Log, cleaning: Cleaning, high_watermark: int) -> bool:
    """A new replica can copy a transaction's records from one leader, and go on from another that
    had dropped them and their marker before the copy began.
    """
    decided = min(cleaning.stable_offset, cleaning.min_cleaned_offset)
    return log.end_offset >= high_watermark and log.stable_offset < decided


# In either role


def report_compaction(partition: Partition) -> None:
    if partition.fetcher:
        partition.fetcher.report(partition.key)
    advance_min_cleaned_offset(partition)
    _tell_followers(partition)
