"""Where the records that consumers are given end, in a log that has transactions."""

from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from kafkalite.broker.log.log import Log
from kafkalite.protocol.batch import BatchHeader

# One call may do this much work, counted in batch headers. That takes a few milliseconds.
_BUDGET = 2000
_COST_OF_A_READ = 15


class ReadableEnd(NamedTuple):
    offset: int
    is_exact: bool  # If not, the real one may be earlier.


class ReadableEndFinder:
    """Remembers the run of offsets, at a leader's high watermark, that holds no record to read.

    A monitor asks often, so each call looks back only a little further than the last.
    """

    __slots__ = ("_run",)

    def __init__(self) -> None:
        self._run = range(0)

    def find(self, log: Log) -> ReadableEnd | None:
        """The high watermark, less the markers and aborted records that come just before it.

        A group that commits the offset after its last record stops there, and is not behind. None
        if the log has no transactions.
        """
        if log.producers.last_marker_offset < log.start_offset:
            return None
        end, is_exact, spent = log.high_watermark, False, 0
        with suppress(OSError):
            while not is_exact and spent < _BUDGET:
                if end - 1 in self._run:
                    end = self._run.start
                start, headers = _headers_before(log, end)
                last = next((each for each in reversed(headers) if _is_readable(log, each)), None)
                end = min(last.next_offset, end) if last else start
                is_exact = last is not None or end <= log.start_offset
                spent += _COST_OF_A_READ + len(headers)
        self._run = range(end, log.high_watermark)
        return ReadableEnd(end, is_exact)


def _headers_before(log: Log, end: int) -> tuple[int, list[BatchHeader]]:
    """Those since the index entry before `end`, which one read gives, and where they start."""
    if end <= log.start_offset:
        return log.start_offset, []
    _, start = log.segments_from(end - 1)[0].index.entry_before(end - 1)
    start = max(start, log.start_offset)
    return start, list(takewhile(lambda header: header.base_offset < end, log.headers(start)))


def _is_readable(log: Log, header: BatchHeader) -> bool:
    if header.is_control or not header.record_count:
        return False
    aborts = log.producers.aborts.overlapping(header.base_offset, header.next_offset)
    return not any(abort.producer_id == header.producer_id for abort in aborts)
