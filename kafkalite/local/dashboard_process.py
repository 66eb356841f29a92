"""The dashboard of a local cluster, as a process of its own, which any command can find."""

import contextlib
import socket
import sys
from pathlib import Path

from kafkalite.dashboard.tokens import BEFORE_TOKEN, new_token
from kafkalite.local.interrupts import interrupts_deferred
from kafkalite.local.plan import Plan, plan_file
from kafkalite.local.ports import HOST
from kafkalite.local.server import ServerFiles, ServerProcess
from kafkalite.system.private_files import write_private
from kafkalite.system.processes import spawn


class DashboardProcess:
    def __init__(self, cluster_directory: Path) -> None:
        self._cluster_directory = cluster_directory
        self._server = ServerProcess(ServerFiles(cluster_directory / "dashboard", "url"))

    @property
    def url(self) -> str | None:
        """None unless it runs. For a secured cluster, it ends in the token."""
        return self._server.config.read_text() if self._server.process else None

    def read_token(self) -> str:
        """For the process itself, whose arguments every user can see."""
        return self._server.config.read_text().partition(BEFORE_TOKEN)[2]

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
            self._server.directory.mkdir(exist_ok=True)
            write_private(self._server.config, url)
            command = [sys.executable, "-P", "-m", "kafkalite.local.dashboard_main"]
            command += [str(self._cluster_directory), "--listener-fd", str(listener.fileno())]
            child = spawn(
                command,
                log=self._server.log,
                detach=detach,
                lifeline_flag="--lifeline-fd",
                pass_fds=[listener.fileno()],
            )
            self._server.record(child)
        return url

    def stop(self) -> None:
        """It has nothing to save, so it is killed. Does nothing unless it runs."""
        self._server.kill()


def _listen(port: int) -> socket.socket:
    with contextlib.suppress(OSError):
        return socket.create_server((HOST, port))
    return socket.create_server((HOST, 0))
