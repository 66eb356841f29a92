"""What a worker says of a connector, with its secrets hidden."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from kafkalite.connect._remote.secrets import masked, scrubbed

CLASS = "connector.class"


class State(Struct, kw_only=True, omit_defaults=True):
    """Of a connector itself, or of a task. Only kafkalite's workers give `figures`."""

    id: int | None = None
    state: str
    worker_id: str | None = None
    trace: str | None = None
    figures: dict[str, Any] = {}

    @property
    def cause(self) -> str:
        """The line of the trace that says most. Python's traces end in it, and Java's do not."""
        lines = (self.trace or str(self.figures.get("retrying") or "")).strip().splitlines()
        causes = [line[10:] for line in lines if line.startswith("Caused by:")]
        if lines and lines[0].startswith("Traceback"):
            causes = [line for line in lines if line[:1].strip()]
        return (causes[-1] if causes else lines[0] if lines else "").strip()


class ConnectorStatus(Struct):
    name: str
    type: str
    connector: State
    tasks: list[State]
    config: dict[str, str]

    @property
    def class_name(self) -> str:
        return self.config.get(CLASS, "")

    @property
    def running(self) -> int:
        return sum(task.state == "RUNNING" for task in self.tasks)

    @property
    def state(self) -> str:
        """A connector counts as running even when all of its tasks have failed. This does not."""
        states = {self.connector.state, *(task.state for task in self.tasks)}
        worst = (each for each in ("FAILED", "RESTARTING", "UNASSIGNED") if each in states)
        return next(worst, "RUNNING" if "RUNNING" in states else self.connector.state)

    def causes(self) -> Iterator[str]:
        for part in self.connector, *self.tasks:
            if part.cause:
                yield part.cause if part.id is None else f"Task {part.id}: {part.cause}"


def read_status(info: dict[str, Any], status: dict[str, Any] | None) -> ConnectorStatus:
    """A new connector has no `status` yet."""
    config = {key: str(value) for key, value in dict(info["config"]).items() if value is not None}
    status = status or {"connector": {"state": "UNASSIGNED"}, "tasks": []}
    parts = msgspec.convert([status["connector"], *status["tasks"]], list[State])
    for part in parts:
        part.trace = part.trace and scrubbed(part.trace, config)
    tasks = sorted(parts[1:], key=lambda task: task.id or 0)
    return ConnectorStatus(
        str(info["name"]), str(info.get("type") or "unknown"), parts[0], tasks, masked(config)
    )
