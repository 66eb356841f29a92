"""Which of a log's oldest segments have outlived their topic's retention."""

from kafkalite.log.log import Log


def expired_offset(log: Log, retention_ms: int, retention_bytes: int) -> int:
    """The offset before which everything may go. Either limit is off if negative."""
    now_ms = log.storage.now_ms()
    remaining = log.size
    offset = log.start_offset
    for segment in log.segments:
        end_offset = segment.index.next_offset
        if not segment.size or end_offset > log.high_watermark:
            break
        too_old = 0 <= retention_ms < now_ms - segment.newest_time_ms()
        too_much = 0 <= retention_bytes <= remaining - segment.size
        if not (too_old or too_much or end_offset <= log.start_offset):
            break
        remaining -= segment.size
        offset = max(offset, end_offset)
    return offset
