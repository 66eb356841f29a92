"""How far the tasks that write a repartition topic have come.

In a replay, one task may be hours of event time ahead of another. If their reader took its time
from the records, those of the slower task would all be late. So each writer reports its own time,
in the topic and behind its records, and the reader follows the slowest writer that is not idle.
A writer may die while it is idle, so its word counts only up to the moment when it last gave it.

With writers A and B, and half a second allowed after each report:

    The reader reads          Its limit   Because
    A's records up to 9:00    none yet    B has not spoken, and may be anywhere
    A: 9:00, lagging          none yet
    B: 2:00, lagging          2:00        Windows up to 2:00 may close, and B's 2:01 is on time
    B: 3:00, idle             9:00        B has no more input, so it holds nothing up
    A: 9:30, idle             NEVER       Stream time follows the records, and then the wall clock

A report also says when its writer last had no lag, nor any task before it. That is `caught_up_at`,
for the steps to which the writers' timestamps mean nothing.
"""

from collections import deque
from enum import IntEnum
from typing import NamedTuple

import msgspec

from kafkalite.streams._errors import RawRecord
from kafkalite.streams._graph import reach
from kafkalite.streams._milestones import SETTLE_MS, Settled
from kafkalite.streams._operators.base import Output
from kafkalite.streams._operators.topics import RepartitionSink
from kafkalite.streams._plan.partitioning import local_inputs
from kafkalite.streams._state.deadlines import NEVER

# A report is repeated at least this often, to show that it still holds.
_REPEAT_MS = 1000
_HEADER = "__streams.progress", None


class Pace(IntEnum):
    LAGGING = 0
    CAUGHT_UP = 1
    IDLE = 2


def is_report(record: RawRecord) -> bool:
    return record.key is None and _HEADER in record.headers


class Reporter:
    def __init__(self, sink: RepartitionSink, idle_ms: int | None) -> None:
        self.sink = sink
        self._repeat_ms = _REPEAT_MS if idle_ms is None else min(_REPEAT_MS, idle_ms // 2)
        self._last: tuple[int, Pace] | None = None
        self._sent_at = 0
        is_delayed = any(step.uses_time for step in reach(sink.step.inputs, local_inputs))
        self._settled = Settled() if is_delayed else None

    def report(self, inputs_pace: Pace, known_until: int, caught_up_at: int) -> list[Output]:
        sink, context = self.sink, self.sink.context
        time, pace = min(sink.latest, sink.time_limit), inputs_pace
        if sink.written_at is not None and context.now < sink.written_at + SETTLE_MS:
            pace = min(pace, Pace.CAUGHT_UP)
        elif pace == Pace.CAUGHT_UP and sink.time_limit < NEVER:
            time = sink.time_limit  # It has nothing to send, but those further up may have.
        if self._settled is not None:  # Steps before it have results to send once their time moves.
            caught_up_at = self._settled.follow(caught_up_at, context.now, caught_up_at)
            if pace == Pace.IDLE and sink.time_limit < NEVER:
                pace = Pace.CAUGHT_UP
        if (time, pace) == self._last and context.now < self._sent_at + self._repeat_ms:
            return []
        self._last, self._sent_at = (time, pace), context.now
        value = msgspec.msgpack.encode([context.partition, time, pace, known_until, caught_up_at])
        return [
            Output(sink.step.topic, partition, [None], [value], [context.now], [[_HEADER]])
            for partition in range(sink.step.partitions or 1)
        ]


class _Report(NamedTuple):
    time: int = -1
    pace: Pace = Pace.LAGGING
    known_until: int = -1  # by the wall clock
    caught_up_at: int = -1  # the same


class Progress:
    """What a reader knows of its writers."""

    def __init__(self, writers: int) -> None:
        self._reports = dict.fromkeys(range(writers), _Report())
        self.has_one_writer = writers == 1
        self._settled = -1
        self._recent: deque[tuple[int, int]] = deque()  # when a report was sent, and the limit then
        self._slowest = -1
        self.limit = -1  # No more records are expected before this time.
        self.pace = Pace.LAGGING
        self.known_until = NEVER  # Until then by the wall clock, the idle writers were still idle.
        self.caught_up_at = -1

    def read(self, record: RawRecord) -> None:
        writer, time, pace, *moments = msgspec.msgpack.decode(record.value or b"")
        if writer not in self._reports:
            return
        self._reports[writer] = _Report(time, Pace(pace), *moments)
        reports = self._reports.values()
        self._slowest = min((r.time for r in reports if r.pace != Pace.IDLE), default=NEVER)
        self.pace = min(report.pace for report in reports)
        self.caught_up_at = min(report.caught_up_at for report in reports)
        self.known_until = min(
            (r.known_until for r in reports if r.pace == Pace.IDLE), default=NEVER
        )
        sent_at = record.timestamp
        while self._recent and self._recent[-1][1] >= self._slowest:  # So the first is the least.
            sent_at, _ = self._recent.pop()
        self._recent.append((sent_at, self._slowest))
        self.settle(record.timestamp)

    def wake(self) -> None:
        """Records have come. If all writers were idle, others may be about to send theirs."""
        if self._slowest == NEVER:
            self._slowest = max(report.time for report in self._reports.values())
            self.limit = self._settled = min(self.limit, self._slowest)
            self._recent.clear()
            self.pace = Pace.CAUGHT_UP

    def settle(self, now: int) -> None:
        while self._recent and self._recent[0][0] <= min(now - SETTLE_MS, self.known_until):
            _, self._settled = self._recent.popleft()
        self.limit = min(self._settled, self._recent[0][1] if self._recent else NEVER)
