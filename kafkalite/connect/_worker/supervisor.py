"""Decides when a worker starts, stops and restarts its connectors and tasks. It does no I/O.

`step` compares what should run with what does, and returns the orders that close the gap. A unit
has one run at a time: the next starts only when the last has been reported as `ended`.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kafkalite.connect._worker.config_state import ConfigState, RestartRequest, Target
from kafkalite.connect._worker.units import CONNECTOR, Unit

Action = Literal["start", "stop"]
State = Literal["UNASSIGNED", "RUNNING", "PAUSED", "STOPPED", "RESTARTING", "FAILED"]

_STATES: dict[Target, State] = {"STARTED": "RUNNING", "PAUSED": "PAUSED", "STOPPED": "STOPPED"}


class Wanted(NamedTuple):
    """A run is replaced when its revision or its target changes. A paused task has none."""

    revision: int
    target: Target
    may_start: bool = True


class Backoff(NamedTuple):
    """Seconds until a failed unit is restarted, which double with each failure in a row."""

    first: float = 1.0
    longest: float = 60.0  # A run that lasts this long ends the row.


def wanted_units(
    state: ConfigState, share: Collection[Unit], awaiting: Collection[str] = ()
) -> dict[Unit, Wanted]:
    """The tasks of the connectors in `awaiting` must not start yet."""
    wanted = {}
    for unit in share:
        if not (connector := state.connectors.get(unit.connector)):
            continue
        target = state.target(unit.connector)
        if not unit.is_task:
            wanted[unit] = Wanted(connector.revision, target)
        elif unit.task < len(connector.tasks) and target != "STOPPED":
            wanted[unit] = Wanted(connector.tasks_revision, target, unit.connector not in awaiting)
    return wanted


@dataclass
class _Slot:
    wanted: Wanted
    phase: Literal["idle", "starting", "running", "stopping"] = "idle"
    is_restart_due: bool = False
    running_since: float = math.inf
    delay: float = 0.0
    start_at: float = -math.inf
    trace: str | None = None  # of the last failure, until a run is under way again


class Supervisor:
    def __init__(self, backoff: Backoff) -> None:
        self._backoff = backoff
        self._slots: dict[Unit, _Slot] = {}

    @property
    def running(self) -> set[Unit]:
        return {unit for unit, slot in self._slots.items() if slot.phase != "idle"}

    def step(self, wanted: Mapping[Unit, Wanted], now: float) -> list[tuple[Action, Unit]]:
        orders: list[tuple[Action, Unit]] = []
        for unit in wanted.keys() - self._slots.keys():
            self._slots[unit] = _Slot(wanted[unit])
        # A new split moves work between tasks, so the new ones wait until the old have stopped.
        revisions = {unit.connector: want.revision for unit, want in wanted.items() if unit.is_task}
        draining = {
            name
            for name, task in self.running
            if task != CONNECTOR
            and self._slots[Unit(name, task)].wanted.revision != revisions.get(name)
        }
        for unit, slot in sorted(self._slots.items()):
            if (want := wanted.get(unit)) and unit.is_task and unit.connector in draining:
                want = want._replace(may_start=False)
            if not want and slot.phase == "idle":
                del self._slots[unit]
            elif action := self._decide(unit, slot, want, now):
                orders.append((action, unit))
        return orders

    def _decide(self, unit: Unit, slot: _Slot, want: Wanted | None, now: float) -> Action | None:
        is_outdated = slot.is_restart_due or not want or want[:2] != slot.wanted[:2]
        if slot.phase != "idle":
            if slot.phase == "stopping" or not is_outdated:
                return None
            slot.phase = "stopping"
            return "stop"
        assert want
        if is_outdated:
            slot.delay, slot.start_at, slot.trace = 0.0, -math.inf, None
        slot.wanted, slot.is_restart_due = want, False
        if now < slot.start_at or not want.may_start or (unit.is_task and want.target == "PAUSED"):
            return None
        slot.phase = "starting"
        return "start"

    def started(self, unit: Unit, now: float) -> bool:
        """Returns whether that is news."""
        if is_news := (slot := self._slots[unit]).phase == "starting":
            slot.phase, slot.running_since, slot.trace = "running", now, None
        return is_news

    def ended(self, unit: Unit, trace: str | None, now: float) -> float | None:
        """Returns the seconds until the next attempt, if this one has failed."""
        slot, (first, longest) = self._slots[unit], self._backoff
        was_stopping, lasted = slot.phase == "stopping", now - slot.running_since
        slot.phase, slot.running_since = "idle", math.inf
        if was_stopping:
            return None
        slot.delay = min(max(first, 0 if lasted >= longest else 2 * slot.delay), longest)
        slot.start_at, slot.trace = now + slot.delay, trace
        return slot.delay

    def restart(self, request: RestartRequest) -> None:
        for unit, slot in self._slots.items():
            if request.covers(unit, has_failed=slot.trace is not None):
                slot.is_restart_due = True

    def restart_all(self) -> None:
        for slot in self._slots.values():
            slot.is_restart_due = True

    def next_start(self, now: float) -> float:
        times = (slot.start_at for slot in self._slots.values() if slot.phase == "idle")
        return min((time for time in times if time > now), default=math.inf)

    def states(self) -> dict[Unit, tuple[State, str | None]]:
        """Each unit's state and trace, for the status topic."""
        return {unit: (_state(unit, slot), slot.trace) for unit, slot in self._slots.items()}


def _state(unit: Unit, slot: _Slot) -> State:
    if slot.trace is not None:
        return "FAILED"
    if slot.is_restart_due:
        return "RESTARTING"
    if slot.running_since < math.inf or (unit.is_task and slot.wanted.target == "PAUSED"):
        return _STATES[slot.wanted.target]
    return "UNASSIGNED"
