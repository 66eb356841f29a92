"""How far the tasks that write a repartition topic have come.

In a replay, one task may be hours of event time ahead of another. If their reader took its time
from the records, those of the slower task would all be late. So each writer reports its own time,
in the topic and behind its records, and the reader follows the slowest writer that is not idle.
"""

from collections import deque
from enum import IntEnum

import msgspec

from kafkalite.streams._errors import RawRecord
from kafkalite.streams._operators.base import Output
from kafkalite.streams._operators.topics import RepartitionSink
from kafkalite.streams._state.deadlines import NEVER

# Writers commit at different moments, so the word of one is not relied on sooner than this.
SETTLE_MS = 500
# A report is repeated this often, since a reader that restarts has forgotten it.
_REPEAT_MS = 2000
_HEADER = "__streams.progress", None


class Pace(IntEnum):
    LAGGING = 0
    CAUGHT_UP = 1
    IDLE = 2


def is_report(record: RawRecord) -> bool:
    return record.key is None and _HEADER in record.headers


class Reporter:
    def __init__(self, sink: RepartitionSink) -> None:
        self._sink = sink
        self._last: tuple[int, Pace] | None = None
        self._sent_at = 0

    def report(self, inputs_pace: Pace) -> list[Output]:
        sink, context = self._sink, self._sink.context
        time, pace = min(sink.latest, context.time_limit), inputs_pace
        if sink.written_at is not None and context.now < sink.written_at + SETTLE_MS:
            pace = min(pace, Pace.CAUGHT_UP)
        elif pace == Pace.CAUGHT_UP and context.time_limit < NEVER:
            time = context.time_limit  # It has nothing to send, but those further up may have.
        if (time, pace) == self._last and context.now < self._sent_at + _REPEAT_MS:
            return []
        self._last, self._sent_at = (time, pace), context.now
        value = msgspec.msgpack.encode([context.partition, time, pace])
        return [
            Output(sink.step.topic, partition, [None], [value], [context.now], [[_HEADER]])
            for partition in range(sink.step.partitions or 1)
        ]


class Progress:
    """What a reader knows of its writers."""

    def __init__(self, writers: int) -> None:
        self._reports = dict.fromkeys(range(writers), (-1, Pace.LAGGING))
        self._settled = -1
        self._recent: deque[tuple[int, int]] = deque()  # when a report was sent, and the limit then
        self._slowest = -1
        self.limit = -1  # No more records are expected before this time.
        self.pace = Pace.LAGGING

    def read(self, report: RawRecord) -> None:
        writer, time, pace = msgspec.msgpack.decode(report.value or b"")
        if writer not in self._reports:
            return
        self._reports[writer] = time, Pace(pace)
        reports = self._reports.values()
        self._slowest = min((time for time, pace in reports if pace != Pace.IDLE), default=NEVER)
        self._recent.append((report.timestamp, self._slowest))
        self.pace = min(pace for _, pace in reports)
        self.settle(report.timestamp)

    def wake(self) -> None:
        """Records have come. If all writers were idle, others may be about to send theirs."""
        if self._slowest == NEVER:
            self._slowest = max(time for time, _ in self._reports.values())
            self.limit = self._settled = min(self.limit, self._slowest)
            self._recent.clear()
            self.pace = Pace.CAUGHT_UP

    def settle(self, now: int) -> None:
        while self._recent and self._recent[0][0] + SETTLE_MS <= now:
            _, self._settled = self._recent.popleft()
        self.limit = min([self._settled, *(limit for _, limit in self._recent)])
