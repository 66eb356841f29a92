"""A step's stream time, which is stored with its state and so outlives a restart."""

from kafkalite.streams._graph import reach
from kafkalite.streams._milestones import Settled
from kafkalite.streams._operators.base import Stateful


class Clock:
    """`time` follows the latest timestamp, but never passes what upstream tasks may yet send.

    They report that as a timestamp. Where theirs say nothing of this step's, it waits for them to
    catch up instead, and then moves to the latest timestamp that had come before.
    """

    def __init__(self, owner: Stateful, name: str = "time") -> None:
        self._owner, self._context = owner, owner.context
        self._notes, self._name = owner.notes.values, name
        self.time: int
        self.latest: int
        self.time, self.latest = self._notes.get(name, (-1, -1))
        self._heard_at = owner.context.now
        is_waiting = owner.step.awaits_writers and owner.context.has_reports
        self._settled = Settled() if is_waiting else None
        before = reach(owner.step.inputs, lambda s: [] if s.kind == "repartition" else s.inputs)
        self._earlier = [owner.context.operators[step] for step in before if step.uses_time]
        owner.caches.insert(0, self)

    @property
    def limit(self) -> int:
        return self._owner.time_limit if self._settled is None else self.time

    def observe(self, timestamp: int) -> int:
        """A timestamp of -1 only looks whether the limit has moved."""
        context = self._context
        if timestamp >= 0:
            self._heard_at = context.now
            if context.quiet_ms:
                self._owner.stirred_at = context.now
        elif self._settled is not None:
            settled = self._settled.follow(self.latest, context.now, context.caught_up_at)
            self.time = max(self.time, settled)
        if timestamp > self.latest:
            self.latest = timestamp
        if self.latest > self.time:
            self.time = max(self.time, min(self.latest, self.limit))
        return self.time

    def tick(self, idle_until: int) -> int:
        """While the input is idle, stream time goes on at the pace of the wall clock.

        It stops at `idle_until`, when all that is waiting is due. Any further, and it would only
        make the next records of a replay late.
        """
        self.time = max(self.time, min(self.idle_time(), idle_until))
        return self.observe(-1)

    def idle_time(self) -> int:
        context = self._context
        known_until = context.known_until if self._settled is None else context.caught_up_at
        # A step whose quiet has begun anew still holds results that are due before ours.
        quiet_ms = known_until - max([self._heard_at, *(o.stirred_at for o in self._earlier)])
        if context.idle_ms is None or quiet_ms < context.idle_ms or self.latest < 0:
            return -1
        # Only this step may be quiet, as behind a filter. Then it keeps behind the task's input.
        furthest = max(self.latest + context.quiet_ms if context.quiet_ms else -1, context.reached)
        return min(self.latest + quiet_ms, furthest)

    def keep(self) -> None:
        """Has the time stored, as it must be once it has had an effect."""
        self._notes[self._name] = [self.time, self.latest]

    def flush(self) -> None:
        # Idle time alone is not worth a write, or a quiet application would never stop writing.
        time, latest = self._notes.get(self._name, (-1, -1))
        if self.latest != latest or time < min(self.time, self.latest):
            self.keep()

    def size(self) -> int:
        return 0

    def evict(self) -> None:
        """There is nothing to drop."""
