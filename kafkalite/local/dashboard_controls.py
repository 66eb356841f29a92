"""A local cluster's brokers and store, as the dashboard sees and controls them."""

from collections.abc import Callable
from functools import partial

from kafkalite.dashboard.model import Action
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.errors import ClusterError
from kafkalite.store.raft.wire import Status
from kafkalite.system.processes import StartError
from kafkalite.web.errors import HttpError

_METHODS: dict[Action, Callable[[LocalCluster, int], None]] = {
    "kill": LocalCluster.kill,
    "pause": LocalCluster.pause,
    "resume": LocalCluster.resume,
    "start": partial(LocalCluster.start, in_sync=False),  # The page shows it catching up.
}


class LocalProcesses:
    def __init__(self, cluster: LocalCluster) -> None:
        self._cluster = cluster

    def states(self) -> dict[int, str]:
        try:
            return {id_: self._cluster.broker(id_).state for id_ in self._cluster.broker_ids}
        except ClusterError:  # Its directory has been deleted.
            return {}

    def act(self, action: Action, broker_id: int) -> None:
        try:
            _METHODS[action](self._cluster, broker_id)
        except (ClusterError, StartError) as error:
            raise HttpError(str(error)) from None

    def voters(self) -> dict[int, Status | None]:
        try:
            return self._cluster.voters()
        except ClusterError as error:
            raise HttpError(str(error)) from None

    def znodes(self) -> dict[str, bytes]:
        try:
            return self._cluster.znodes()
        except ClusterError as error:
            raise HttpError(str(error)) from None
