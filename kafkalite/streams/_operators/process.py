"""The custom step: a function with state and timers for each key."""

from typing import Any, Generic, Literal, TypeVar

from kafkalite.streams._errors import RawRecord
from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import SKIPPED, Function, Rows, TaskContext
from kafkalite.streams._operators.clock import Clock
from kafkalite.streams._operators.stateless import require_timestamp
from kafkalite.streams._operators.tables import Stored
from kafkalite.streams._state.bytes import PAGE
from kafkalite.streams._state.deadlines import Deadlines

R = TypeVar("R")


class Context(Generic[R]):
    """What a custom step's functions get. All of it is about the present key.

    Nothing takes effect until the function returns, so one that fails leaves no trace.
    """

    __slots__ = ("_has_timers", "_results", "_timers", "now", "record", "state", "timestamp")

    def __init__(
        self, state: Any, timestamp: int, now: int, record: RawRecord | None, has_timers: bool
    ) -> None:
        self.state = state  # None at first. Set it to None to delete it.
        self.timestamp = timestamp  # of the record, or of the timer
        self.now = now  # by the wall clock
        self.record = record  # the input as it was read, or None in a timer
        self._has_timers = has_timers
        self._results: list[tuple[R | None, int]] = []
        self._timers: list[tuple[str, int, bool]] = []

    def forward(self, value: R | None, timestamp: int | None = None) -> None:
        time = self.timestamp if timestamp is None else require_timestamp(timestamp)
        self._results.append((value, time))

    def set_timer(self, at: int, clock: Literal["event", "wall"] = "event") -> None:
        """Has `on_timer` called once for this key, when the clock reaches `at` milliseconds."""
        self._change_timer(at, clock, True)

    def cancel_timer(self, at: int, clock: Literal["event", "wall"] = "event") -> None:
        self._change_timer(at, clock, False)

    def _change_timer(self, at: int, clock: str, is_set: bool) -> None:
        if not self._has_timers:
            raise TypeError("a timer needs the step to have an on_timer function")
        if clock not in ("event", "wall"):
            raise ValueError(f"clock must be 'event' or 'wall', not {clock!r}")
        self._timers.append((clock, require_timestamp(at), is_set))


class Process(Stored):
    def __init__(
        self, step: Step, context: TaskContext, function: Function, on_timer: Function | None
    ) -> None:
        super().__init__(step, context)
        self._function, self._on_timer = function, on_timer
        self._clock = Clock(self)
        self._timers = {"event": Deadlines(self.store), "wall": Deadlines(self.store, b"w")}
        self.caches += self._timers.values()
        self._results: list[tuple[Any, ...]] = []

    def receive(self, rows: Rows) -> None:
        rows, ids = self.with_row_ids(rows)
        self.cache.load(ids)
        for id, (key, value, time, origin) in zip(ids, rows.each(), strict=True):
            # Timers up to a record's time come first, so that it cannot cancel one that was due.
            while self._fire_one("event", self._clock.observe(time)):
                pass
            self._run(id, time, origin, self._function, key, value)
        self._forward_results()

    def tick(self) -> bool:
        time, now = max(self._clock.observe(-1), self._clock.idle_time()), self.context.now
        has_more = all(
            self._fire_one("event", time) or self._fire_one("wall", now) for _ in range(PAGE)
        )
        self._forward_results()
        return has_more

    def _fire_one(self, clock: str, time: int) -> bool:
        if self._on_timer is None or (due := self._timers[clock].pop(time)) is None:
            return False
        at, id = due
        self._run(id, at, None, self._on_timer, self.key.decode(id[1:]), fired=clock)
        return True

    def _run(
        self,
        id: bytes,
        time: int,
        origin: RawRecord | None,
        function: Function,
        *arguments: Any,
        fired: str | None = None,
    ) -> None:
        state = self.codec.value(self.cache.get(id))
        context: Context[Any] = Context(state, time, self.context.now, origin, bool(self._on_timer))
        if self.call(origin, _call_step, function, arguments, context, fired) is SKIPPED:
            return
        self.cache.put(id, self.codec.encode(context.state, time, origin))
        for clock, at, is_set in context._timers:
            if is_set:
                self._timers[clock].add(at, id, is_new=False)
            else:
                self._timers[clock].remove(at, id)
        self._results += [(arguments[0], value, at, origin) for value, at in context._results]

    def _forward_results(self) -> None:
        results, self._results = self._results, []
        self.forward(Rows.of(results))


def _call_step(
    function: Function, arguments: tuple[Any, ...], context: Context[Any], fired: str | None
) -> None:
    function(*arguments, context)
    for clock, at, is_set in context._timers:
        if is_set and clock == fired and at <= context.timestamp:
            raise ValueError(
                "a timer must set the next one for a later time, or it would never end"
            )
