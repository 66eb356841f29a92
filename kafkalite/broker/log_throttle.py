"""For lines that a client can provoke at will, and so could fill the disk with."""

import logging
from functools import partial

import trio

_LINES_PER_PERIOD = 10
_PERIOD = 10.0


class LogThrottle:
    def __init__(self, logger: logging.Logger, level: int) -> None:
        self._write = partial(logger.log, level)
        self._period_ends = 0.0
        self._count = 0

    def log(self, message: str, *arguments: object, exc_info: bool = False) -> None:
        if (now := trio.current_time()) >= self._period_ends:
            if (omitted := self._count - _LINES_PER_PERIOD) > 0:
                self._write("%d lines that clients provoked were left out", omitted)
            self._period_ends, self._count = now + _PERIOD, 0
        self._count += 1
        if self._count <= _LINES_PER_PERIOD:
            self._write(message, *arguments, exc_info=exc_info)
