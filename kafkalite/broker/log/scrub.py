"""Reading a whole log, slowly, to find damage while other replicas can still make up for it."""

import errno

import trio

from kafkalite.broker.log.log import Log
from kafkalite.broker.log.segment import DamagedSegment, Segment

# Together these hold a scrub to 5 MB/s and well under 1% of a core.
_SLICE_BYTES = 1024 * 1024
_BYTES_PER_BATCH = 12 * 1024  # checking this much costs as much as handling one batch
_BYTES_PER_SEGMENT = 48 * 1024  # or as opening one segment
_PAUSE = 0.2


class Scrubber:
    def __init__(self) -> None:
        self._work = 0
        self._position = 0  # in the segment at hand

    async def scrub(self, log: Log) -> None:
        try:
            for segment in list(log.segments):
                self._position = 0
                try:
                    await self._scrub_segment(log, segment)
                except OSError as error:
                    if error.errno != errno.EIO:
                        raise
                    # One bad sector must not take the directory offline after every start.
                    raise DamagedSegment(segment.path, self._position) from error
                self._work += _BYTES_PER_SEGMENT if segment.size else _BYTES_PER_BATCH
                await self._pause_if_due()
        except DamagedSegment as error:
            log.note_damage(error)

    async def _scrub_segment(self, log: Log, segment: Segment) -> None:
        generation, size = log.generation, segment.size

        def is_current() -> bool:
            return not log.is_closed and log.generation == generation and segment in log.segments

        if size and is_current():
            await segment.prefetch(0, _SLICE_BYTES)
        if not is_current():
            return
        end_offset = segment.base_offset
        for header, _ in segment.batches(0):
            if self._position >= size:
                return  # the rest has only just been written
            if not log.epochs.agree_with(header):
                raise DamagedSegment(segment.path, self._position)
            self._position, end_offset = self._position + header.size, header.next_offset
            self._work += header.size + _BYTES_PER_BATCH
            if await self._pause_if_due():
                if is_current():
                    await segment.prefetch(self._position, _SLICE_BYTES)
                if not is_current():
                    return
        log.check_joins_next(segment, end_offset)

    async def _pause_if_due(self) -> bool:
        slices, self._work = divmod(self._work, _SLICE_BYTES)
        if slices:
            await trio.sleep(slices * _PAUSE)
        return bool(slices)
