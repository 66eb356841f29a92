"""Which of a log's oldest segments have outlived their topic's retention, and saying what goes."""

import logging

from kafkalite.broker.log.log import Log

logger = logging.getLogger(__name__)


def expired_offset(log: Log, retention_ms: int, retention_bytes: int) -> tuple[int, str]:
    """The offset before which everything may go, and why. Either limit is off if negative."""
    now_ms = log.storage.now_ms()
    remaining = size = log.size
    offset = log.start_offset
    reasons: dict[str, None] = {}
    for segment in log.segments:
        end_offset = segment.index.next_offset
        if not segment.size or end_offset > log.high_watermark:
            break
        if end_offset <= log.start_offset:
            pass  # deleted already, and waiting for a checkpoint
        elif 0 <= retention_ms < now_ms - segment.newest_time_ms():
            reasons[f"their timestamps are older than retention.ms={retention_ms}"] = None
        elif 0 <= retention_bytes <= remaining - segment.size:
            reasons[f"the log's {size} bytes are over retention.bytes={retention_bytes}"] = None
        else:
            break
        remaining -= segment.size
        offset = max(offset, end_offset)
    return offset, ", or ".join(reasons)


def report_deletion(partition: object, old_start: int, new_start: int, reason: str) -> None:
    """Records that are gone leave no other trace, so none goes without a line in the log."""
    if new_start > old_start:
        logger.info(
            "Deleted offsets %d to %d of %s: %s", old_start, new_start - 1, partition, reason
        )
