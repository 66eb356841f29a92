"""What a worker says of itself, to its own process and through Kafka."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

WorkerState = Literal["starting", "rebalancing", "restoring", "running", "stopped", "failed"]


class TaskStatus(Struct):
    """`lag` counts offsets of the inputs, and the next two of the changelogs. None is unknown."""

    subtopology: str
    partition: int
    role: Literal["active", "standby"]
    state: Literal["restoring", "running"]
    lag: int | None
    restored: int
    to_restore: int | None
    counters: dict[str, int]


class WorkerStatus(Struct):
    id: str = ""
    endpoint: str | None = None
    state: WorkerState = "starting"
    error: str | None = None
    paused: bool = False
    updated: int = 0  # in ms
    peers: list[str] = []  # the group's workers at the last rebalance, itself included
    commits: int = 0
    aborts: int = 0
    rebalances: int = 0
    written: int = 0
    commit_seconds: float = 0.0
    tasks: list[TaskStatus] = []


class Owner(NamedTuple):
    """The worker that runs a store's partition."""

    partition: int
    endpoint: str | None
    is_local: bool
    standbys: list[str]  # the endpoints of those that keep a copy


class ApplicationInfo(NamedTuple):
    id: str
    topology: dict[str, Any]
    partitions: dict[str, int]  # of every topic that it reads or has made
    workers: list[WorkerStatus]
    departed: list[WorkerStatus]  # the last word of each that has gone, the latest first
