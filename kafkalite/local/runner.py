"""The one interface to the ways of running a cluster's brokers and their store.

- `ProcessRunner`: a process for each broker, on a real ZooKeeper.
- `ThreadRunner`: a thread of this process for each broker, on the embedded store.
- `EmbeddedRunner`: a `ThreadRunner` in another process, so that it can outlive a command.
"""

from collections.abc import Iterable
from typing import Protocol

from kafkalite.local.server import Server, ServerProcess


class Runner(Protocol):
    """The brokers' files are already written, and callers check that a broker may be started."""

    def broker(self, broker_id: int) -> Server: ...

    def processes(self) -> list[ServerProcess]:
        """Those that it spawns, whether or not they are running."""

    def start_brokers(self, broker_ids: Iterable[int], timeout_s: float) -> None:
        """Start these, and the cluster's own store if that is not running.

        Return once all have joined the cluster or are paused. If one fails, none is left running.
        """

    def stop_all(self) -> None:
        """The brokers stop all at once, since there is nobody left to hand over to."""

    def kill_all(self) -> None:
        for server in self.processes():
            server.kill()

    def has_lost_store(self) -> bool: ...

    def znodes(self, root: str) -> dict[str, bytes]: ...
