"""The dashboard of a local cluster, as a process of its own, which any command can find."""

import contextlib
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from kafkalite.dashboard.errors import DashboardError
from kafkalite.dashboard.tokens import BEFORE_TOKEN, new_token
from kafkalite.local.errors import ClusterError
from kafkalite.local.interrupts import interrupts_deferred
from kafkalite.local.member import Member
from kafkalite.local.plan import Plan, plan_file
from kafkalite.local.ports import HOST
from kafkalite.system.private_files import write_private
from kafkalite.system.processes import StartError, spawn

if TYPE_CHECKING:
    from kafkalite.dashboard.model import Action
    from kafkalite.local.cluster import LocalCluster


class DashboardProcess:
    def __init__(self, cluster_directory: Path) -> None:
        self._cluster_directory = cluster_directory
        self._member = Member(cluster_directory / "dashboard", "url")

    @property
    def url(self) -> str | None:
        """None unless it runs. For a secured cluster, it ends in the token."""
        return self._member.config.read_text() if self._member.process else None

    def read_token(self) -> str:
        """For the process itself, whose arguments every user can see."""
        return self._member.config.read_text().partition(BEFORE_TOKEN)[2]

    def start(self, *, port: int = 0, detach: bool = False) -> str:
        """Return its address at once: connections wait while the process loads.

        If `port` is taken, or 0, it gets a free one. Unless detached, it ends with this process,
        and so do the brokers that its buttons have restarted.
        """
        self.stop()
        with _listen(port) as listener, interrupts_deferred():
            url = f"http://{HOST}:{listener.getsockname()[1]}"
            if (plan := Plan.load(plan_file(self._cluster_directory))) and plan.secure:
                url += BEFORE_TOKEN + new_token()
            self._member.directory.mkdir(exist_ok=True)
            write_private(self._member.config, url)
            command = [sys.executable, "-P", "-m", "kafkalite.local.dashboard_main"]
            command += [str(self._cluster_directory), "--listener-fd", str(listener.fileno())]
            child = spawn(
                command,
                log=self._member.log,
                detach=detach,
                lifeline_flag="--lifeline-fd",
                pass_fds=[listener.fileno()],
            )
            self._member.adopt(child)
        return url

    def stop(self) -> None:
        """It has nothing to save, so it is killed. Does nothing unless it runs."""
        self._member.kill()


def _listen(port: int) -> socket.socket:
    with contextlib.suppress(OSError):
        return socket.create_server((HOST, port))
    return socket.create_server((HOST, 0))


class LocalProcesses:
    """A local cluster's brokers, as the dashboard sees and controls them."""

    def __init__(self, cluster: "LocalCluster") -> None:
        self._cluster = cluster

    def states(self) -> dict[int, str]:
        try:
            return {id_: self._cluster.broker(id_).state for id_ in self._cluster.broker_ids}
        except ClusterError:  # Its directory has been deleted.
            return {}

    def act(self, action: "Action", broker_id: int) -> None:
        try:
            getattr(self._cluster, action)(broker_id)
        except (ClusterError, StartError) as error:
            raise DashboardError(str(error)) from None
