"""Compaction leaves gaps between offsets. Empty batches say what a gap alone cannot."""

from collections.abc import Iterable, Iterator

from kafkalite.broker.log.segment import Batch
from kafkalite.protocol.batch import NO_LEADER_EPOCH, read_header, set_max_timestamp
from kafkalite.protocol.records import build_batch


def placeholder(offsets: range, leader_epoch: int, timestamp: int) -> bytearray:
    """An empty batch. It names no producer, so it opens no transaction."""
    first, last = offsets[0], offsets[-1]
    batch = build_batch([], base_offset=first, last_offset=last, leader_epoch=leader_epoch)
    set_max_timestamp(batch, timestamp, log_append_time=False)
    return batch


def with_gaps_confirmed(
    batches: Iterable[Batch], end_offset: int, last_epoch: int
) -> Iterator[Batch]:
    """The batches, for a log that ends at `end_offset`, with a placeholder at the end of each gap.

    A batch's CRC leaves out its offset, so recovery tells a gap from a flipped bit by the batch
    that follows. A log's last batch has none, so it must never come straight after a gap.
    """
    for header, batch in batches:
        if header.base_offset > end_offset:
            epoch = header.leader_epoch if last_epoch == NO_LEADER_EPOCH else last_epoch
            # Only the gap's last offset, since another replica's log may end inside the gap.
            offsets = range(header.base_offset - 1, header.base_offset)
            empty = placeholder(offsets, epoch, header.max_timestamp)
            yield read_header(empty), empty
        yield header, batch
        end_offset, last_epoch = header.next_offset, header.leader_epoch
