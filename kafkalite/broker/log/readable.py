"""Where the records that consumers are given end, in a log that has transactions."""

from contextlib import suppress

from kafkalite.broker.log.log import Log
from kafkalite.protocol.batch import BatchHeader

_MAX_BATCHES = 100  # to look back over, since a monitor asks often


def readable_end(log: Log) -> int | None:
    """The high watermark, less the markers and aborted records that come just before it.

    A group that commits the offset after its last record stops there, and is not behind. None if
    the log has no transactions.
    """
    if log.producers.last_marker_offset < log.start_offset:
        return None
    end = log.high_watermark
    with suppress(OSError):  # The log has noted it.
        for _ in range(_MAX_BATCHES):
            header = next(log.headers(end - 1), None) if end > log.start_offset else None
            if not header or not (header.is_control or _was_aborted(log, header)):
                break
            end = min(header.base_offset, end)
    return end


def _was_aborted(log: Log, header: BatchHeader) -> bool:
    aborts = log.producers.aborts.overlapping(header.base_offset, header.next_offset)
    return any(abort.producer_id == header.producer_id for abort in aborts)
