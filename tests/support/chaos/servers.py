"""Broker and ZooKeeper processes. Nothing here waits for a start, which a fault may hold up."""

import contextlib
import signal
import sys
import time

import trio

from kafkalite.local.broker_process import spawn_broker
from kafkalite.local.interrupts import interrupts_deferred
from kafkalite.local.readiness import ask_broker
from kafkalite.net.calls import PEER_FAILURES, Empty
from kafkalite.net.network import Address
from kafkalite.net.peer import Dialer
from kafkalite.net.tcp import TcpNetwork
from kafkalite.store.raft.wire import DESCRIBE
from kafkalite.system.processes import spawn
from kafkalite.system.properties import format_properties
from kafkalite_zk.server import probe
from tests.support.history import Violation

CLUSTER_ID = "chaos"  # in KRaft mode

_STOP_TIMEOUT_S = 30
_RUN_ZOOKEEPER = """
import pathlib, sys
from kafkalite_zk.server import exec_server, read_config
exec_server(read_config(pathlib.Path(sys.argv[1])))
"""


class Supervised:
    """Each action does nothing if it does not apply, since faults overlap."""

    def __init__(self, name, log):
        self.name = name
        self.log = log
        self.started_at = 0.0
        self._clean_exits = {0, -signal.SIGTERM}  # One that is still loading has no handler yet.
        self._child = None
        self._paused = False
        self._stop_by = None

    def __str__(self):
        return self.name

    @property
    def is_up(self):
        return self._child is not None and not self._paused and self._stop_by is None

    def start(self):
        if self._child is None:
            with interrupts_deferred():
                self._child = self._spawn()
            self.started_at = time.monotonic()

    def kill(self):
        if self._child:
            self._child.kill()
        self._child, self._paused, self._stop_by = None, False, None

    def pause(self):
        if self._child:
            self._child.process.send_signal(signal.SIGSTOP)
            self._paused = True

    def resume(self):
        if self._child:
            self._child.process.send_signal(signal.SIGCONT)
            self._paused = False

    def terminate(self):
        self._child.process.send_signal(signal.SIGTERM)
        self._stop_by = time.monotonic() + _STOP_TIMEOUT_S

    @property
    def is_stopping(self):
        self.check()
        return self._stop_by is not None

    def check(self):
        """Fail if the process ended unasked, or did not end well when asked."""
        status = self._child.exit_code() if self._child else None
        if self._stop_by is None:
            if status is not None:
                raise Violation(f"{self} exited by itself, with status {status}")
        elif status in self._clean_exits:
            self.kill()
        elif status is not None:
            raise Violation(f"{self} exited with status {status} after SIGTERM")
        elif time.monotonic() > self._stop_by:
            raise Violation(f"{self} still runs {_STOP_TIMEOUT_S} s after SIGTERM")


class Server(Supervised):
    def __init__(self, name, directory, network):
        super().__init__(name, directory / name / "server.log")
        self.port = network.new_port()
        self.address = f"{network.address(name)}:{self.port}"
        self.config = directory / name / "server.properties"
        self.data = directory / name / "data"
        self._network = network
        self.data.mkdir(parents=True)

    def configure(self, settings):
        self.config.write_text(format_properties({k: str(v) for k, v in settings.items()}))

    def start(self):
        with self._network.inside(self.name):
            super().start()


class Broker(Server):
    def view(self):
        """Its answer to a Metadata request, or None."""
        with self._network.inside(self.name):
            return ask_broker(self.port)

    def _spawn(self):
        with spawn_broker(self.config, log=self.log) as starting:
            return starting.child


class Voter(Broker):
    """A KRaft controller, which stands where a ZooKeeper server would."""

    def mode(self):
        """Leader or follower, or None while it knows of no leader."""

        async def ask():
            dialer = Dialer(TcpNetwork(), CLUSTER_ID, "CONTROLLER")
            endpoints = {"CONTROLLER": Address("127.0.0.1", self.port)}
            with (
                trio.move_on_after(2),
                contextlib.suppress(*PEER_FAILURES),
                await dialer.dial(endpoints) as peer,
            ):
                return await peer.call(DESCRIBE, Empty())
            return None

        with self._network.inside(self.name):
            status = trio.run(ask)
        return status.role if status and status.leader_id is not None else None


class ZooKeeper(Server):
    def mode(self):
        """One of leader, follower and standalone, or None while it does not serve."""
        with self._network.inside(self.name):
            words = probe.status("127.0.0.1", self.port).split()
        return words[words.index("Mode:") + 1] if "Mode:" in words else None

    def _spawn(self):
        return spawn([sys.executable, "-P", "-c", _RUN_ZOOKEEPER, str(self.config)], log=self.log)
