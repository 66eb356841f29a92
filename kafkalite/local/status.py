"""A local cluster at one moment."""

from dataclasses import dataclass

from kafkalite.local.server import State


@dataclass(frozen=True, slots=True)
class BrokerStatus:
    id: int
    port: int
    pid: int | None
    state: State


@dataclass(frozen=True, slots=True)
class ClusterStatus:
    bootstrap: str
    zookeeper: str
    controller: int | None
    brokers: list[BrokerStatus]
