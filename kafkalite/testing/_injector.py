"""Injects faults into a running cluster, and waits until its brokers have reacted to them."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence

from kafkalite.broker.metadata import znodes
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.control import NoAnswer, send_command
from kafkalite.local.errors import ClusterError
from kafkalite.local.readiness import find_obstacle, poll
from kafkalite.local.server import State
from kafkalite.testing._events import Timeline
from kafkalite.testing._faults import FaultBoard, Faults, Rule
from kafkalite.testing._metadata import START_TIMEOUT_S, TIMEOUT_S, find_controller, wait
from kafkalite.testing._rules import Fault

_FAILOVER_S = 2.0  # Only other faults make one take longer, and then it is for the test to wait.


class FaultInjector:
    """`Cluster`'s methods of the same names say what each fault is."""

    def __init__(
        self, cluster: LocalCluster, hold_session: Callable[[int, float], None], timeline: Timeline
    ) -> None:
        self.cluster = cluster
        self.timeline = timeline
        self._hold_session = hold_session
        self._board = FaultBoard(cluster.directory)
        self._faults = Faults()
        self._cut_from_store: set[int] = set()

    def close(self) -> None:
        self._faults.rules.clear()  # so that a late `Fault.cancel` has nothing to do
        self._board.keep_hit_counts()
        self._board.close()

    def kill(self, broker_id: int, detect_after: float) -> None:
        self.require(broker_id, "running", "paused")
        if not 0 <= detect_after < float("inf"):
            raise ValueError("detect_after must be a number of seconds, 0 or more.")
        port = self.cluster.broker_ports[broker_id]
        self._hold_session(broker_id, detect_after)
        self._await_peer_connections(broker_id)
        held = f", to be noticed after {detect_after:g} s" if detect_after else ""
        with self._changing(f"kill broker {broker_id}{held}") as faults:
            faults.silent_until[port] = sys.float_info.max if detect_after else 0
        self.cluster.kill(broker_id)
        self._cut_from_store.discard(broker_id)
        if detect_after:
            with self._changing() as faults:
                faults.silent_until[port] = time.monotonic() + detect_after
        else:
            self._await_departure(broker_id)

    def stop(self, broker_id: int) -> None:
        self.require(broker_id, "running", "paused")
        self.timeline.note(f"stop broker {broker_id}")
        self.cluster.stop(broker_id)
        self._cut_from_store.discard(broker_id)
        self._await_departure(broker_id)

    def start(self, broker_id: int) -> None:
        self.require(broker_id, "stopped")
        self._require_link_to_controller(broker_id)
        with self._changing(f"start broker {broker_id}") as faults:
            faults.silent_until.pop(self.cluster.broker_ports[broker_id], None)
        self.cluster.start(broker_id, START_TIMEOUT_S, in_sync=False)
        if not (self._faults.cuts or self._cut_from_store):
            wait(lambda: find_obstacle(self.cluster.metadata()))

    def pause(self, broker_id: int) -> None:
        self.require(broker_id, "running")
        self._await_peer_connections(broker_id)  # It may be killed while it is frozen.
        self.timeline.note(f"pause broker {broker_id}")
        self.cluster.pause(broker_id)

    def resume(self, broker_id: int) -> None:
        self.require(broker_id, "paused")
        self.timeline.note(f"resume broker {broker_id}")
        self.cluster.resume(broker_id)
        if broker_id not in self._cut_from_store:  # It would have missed a `heal`.
            self.command(broker_id, "cut_store", False)

    def expire_session(self, broker_id: int) -> None:
        self.require(broker_id, "running")
        if broker_id in self._cut_from_store:
            raise ClusterError(f"Broker {broker_id} is cut off from the store. Heal that first.")
        self.timeline.note(f"expire the session of broker {broker_id}")
        path = znodes.broker_path(broker_id)
        before = self.cluster.znodes(path)  # It holds the time of the registration.
        self.command(broker_id, "expire")
        try:
            wait(lambda: "the session lived on" if self.cluster.znodes(path) == before else None)
            # A controller that was back before its successor had looked would keep its partitions.
            self._await_departure(broker_id)
        finally:
            self.command(broker_id, "reconnect")

    def cut(self, broker_id: int, others: Sequence[int]) -> None:
        for each in broker_id, *others:
            self.require(each)
        if broker_id in others:
            raise ClusterError(f"Broker {broker_id} cannot be cut off from itself.")
        ports = self.cluster.broker_ports
        peers = [each for each in others or ports if each != broker_id]
        with self._changing(f"cut broker {broker_id} off from brokers {peers}") as faults:
            for peer in peers:
                faults.cuts |= {(broker_id, ports[peer]), (peer, ports[broker_id])}

    def cut_store(self, broker_id: int) -> None:
        self.require(broker_id, "running")
        self.timeline.note(f"cut broker {broker_id} off from the store")
        self.command(broker_id, "cut_store", True)
        self._cut_from_store.add(broker_id)

    def heal(self) -> None:
        with self._changing("heal all links") as faults:
            faults.cuts.clear()
        while self._cut_from_store:
            if self.cluster.broker(broker_id := self._cut_from_store.pop()).state == "running":
                self.command(broker_id, "cut_store", False)

    def enforce(self, rule: Rule, action: str) -> Fault:
        def cancel() -> None:
            if rule in self._faults.rules:
                with self._changing(f"cancel: {action}") as faults:
                    faults.rules.remove(rule)

        if rule.broker_id is not None:
            self.require(rule.broker_id)
        with self._changing(action) as faults:
            faults.rules.append(rule)
        return Fault(rule, self._board, cancel)

    def require(self, broker_id: int, *states: State) -> None:
        broker = self.cluster.broker(broker_id)
        if states and (state := broker.state) not in states:
            raise ClusterError(f"Broker {broker_id} is {state}, not {states[0]}.")

    def _require_link_to_controller(self, broker_id: int) -> None:
        """A broker is not ready until the controller has told it of the cluster."""
        if not self._faults.cuts:
            return
        running, controller = self.cluster.running_brokers(), find_controller(self.cluster)
        if isinstance(controller, int) and controller in running:
            needed = {controller: f"the controller, broker {controller}"}
        else:
            electable = (each for each in running if each not in self._cut_from_store)
            needed = {each: f"broker {each}, which may become the controller" for each in electable}
        for peer, name in needed.items():
            if (peer, self.cluster.broker_ports[broker_id]) in self._faults.cuts:
                raise ClusterError(
                    f"Broker {broker_id} cannot start while it is cut off from {name}. "
                    "Call heal() first."
                )

    @contextlib.contextmanager
    def _changing(self, action: str | None = None) -> Iterator[Faults]:
        if action:
            self.timeline.note(action)
        yield self._faults
        self._board.post(self._faults)

    def command(self, broker_id: int, *command: object) -> None:
        self.require(broker_id, "running")
        send_command(self.cluster.broker(broker_id).control, *command, timeout_s=TIMEOUT_S)

    def _await_peer_connections(self, broker_id: int) -> None:
        """Peers notice a death only if they have reached the broker since it last registered."""
        if self.cluster.broker(broker_id).state != "running" or broker_id in self._cut_from_store:
            return

        def find_unconnected_peer() -> str | None:
            for peer in set(self.cluster.running_brokers()) - {broker_id} - self._cut_from_store:
                if not self._faults.blocks(peer, self.cluster.broker_ports[broker_id]):
                    control = self.cluster.broker(peer).control
                    if broker_id not in send_command(control, "reached", timeout_s=_FAILOVER_S):
                        return f"broker {peer} has not reached it"
            return None

        with contextlib.suppress(NoAnswer):
            poll(find_unconnected_peer, _FAILOVER_S)

    def _await_departure(self, broker_id: int) -> None:
        def find_stale_view() -> str | None:
            for peer, view in self.cluster.metadata(topics=()).items():
                listed = (broker.node_id for broker in view.brokers) if view else ()
                if peer != broker_id and broker_id in listed:
                    return "it is still listed"
            return None

        poll(find_stale_view, _FAILOVER_S)
