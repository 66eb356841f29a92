"""`Cluster`, the face of this package."""

import contextlib
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Self

from kafkalite.broker.metadata import znodes
from kafkalite.client import Record, TopicPartition
from kafkalite.local.control import NoAnswer, send_command
from kafkalite.local.errors import ClusterError
from kafkalite.local.member import State, broker_files
from kafkalite.local.ports import HOST
from kafkalite.local.readiness import find_obstacle, outwait
from kafkalite.local.user import User
from kafkalite.testing import _records, _users
from kafkalite.testing._events import Timeline
from kafkalite.testing._faults import FaultBoard, Faults, Rule
from kafkalite.testing._records import Door, Records, open_admin
from kafkalite.testing._rules import Fault, make_rule
from kafkalite.testing._scratch import scratch_directory
from kafkalite.testing._servers import Processes, Servers, Threads
from kafkalite.testing._view import (
    TIMEOUT_S,
    NoSuchPartitionError,
    newest,
    partition_views,
    views,
    wait,
)

__all__ = ["Cluster", "ClusterError", "Fault", "User"]

_SETTINGS = {
    # Kafka's own default. Leaders must not move back by themselves in the middle of a test.
    "leader.imbalance.check.interval.seconds": "300",
    # Kafka's too. A test's records need not outlast a power cut, so no write waits for the disk.
    "log.flush.interval.messages": str(2**63 - 1),
}
_FAILOVER_S = 2.0  # Only other faults make one take longer, and then it is for the test to wait.


class Cluster:
    """Brokers on free ports, for the length of a `with` block. Every method blocks until done.

    They run on threads of this process, or with `processes` as processes on a real ZooKeeper.
    `settings` are for every broker, by Kafka's names. `secure` turns on TLS, logins and ACLs.
    """

    def __init__(
        self,
        brokers: int = 3,
        *,
        processes: bool = False,
        secure: bool = False,
        settings: Mapping[str, str | int | float | bool] | None = None,
    ) -> None:
        self._count = brokers
        self._kind = Processes if processes else Threads
        self._secure = secure
        self._settings = _SETTINGS | _as_text(settings)
        self._running: Servers | None = None

    def __enter__(self) -> Self:
        if self._running:
            raise ClusterError("This cluster is already running.")
        with contextlib.ExitStack() as stack:
            self._directory = stack.enter_context(scratch_directory())
            self._board = stack.enter_context(contextlib.closing(FaultBoard(self._directory)))
            stack.callback(self._board.keep_tallies)
            self._faults = Faults()
            self._cut_from_store: set[int] = set()
            self._timeline = Timeline(self._directory)
            servers = self._kind(self._directory, self._count, self._settings, self._secure, stack)
            wait(lambda: find_obstacle(views(servers)))
            self._running, self._stack = servers, stack.pop_all()
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._running = None
        if isinstance(error, Exception):
            error.add_note(self._timeline.report())
        self._stack.close()

    # Looking.

    @property
    def bootstrap_servers(self) -> str:
        """Every broker's `host:port`, joined by commas."""
        return ",".join(map(self.address, self.broker_ids))

    @property
    def broker_ids(self) -> list[int]:
        """From 1, running or not."""
        return list(self._servers.ports)

    def address(self, broker_id: int) -> str:
        """A broker's `host:port`, which a restart does not change."""
        self._require(broker_id)
        return f"{HOST}:{self._servers.ports[broker_id]}"

    def leader(self, topic: str, partition: int = 0) -> int:
        """The leader, even a dead or paused one that has yet to be replaced. Waits if none.

        It asks the running brokers, so there must be one.
        """
        leader = -1

        def find_vacancy() -> str | None:
            nonlocal leader
            leader = newest(partition_views(self._servers, topic, partition)).leader_id
            return f"{topic}-{partition} had no leader" if leader < 0 else None

        wait(find_vacancy)
        return leader

    def wait_for_leader(
        self,
        topic: str,
        partition: int = 0,
        *,
        other_than: int | None = None,
        timeout: float = TIMEOUT_S,
    ) -> int:
        """Wait until a running broker leads the partition and knows it, and return its id."""
        leader = -1

        def find_vacancy() -> str | None:
            nonlocal leader
            try:
                by_broker = partition_views(self._servers, topic, partition)
            except NoSuchPartitionError:
                return f"there was no partition {partition} of topic {topic!r}"
            leader = newest(by_broker).leader_id
            if leader == other_than:
                return f"broker {leader} still led {topic}-{partition}"
            if leader not in by_broker or by_broker[leader].leader_id != leader:
                return f"{topic}-{partition} had no running leader"
            return None

        wait(find_vacancy, timeout)
        return leader

    def controller(self) -> int:
        """The controller, even a dead or paused one that has yet to be replaced. Waits if none."""
        controller: int | None = None

        def find_vacancy() -> str | None:
            nonlocal controller
            controller = self._servers.controller()
            return "there was no controller" if controller is None else None

        wait(find_vacancy)
        assert controller is not None
        return controller

    def coordinator(self, group: str) -> int:
        """The broker that coordinates a group, which need not exist yet."""
        return self.leader(*_records.find_home(self._reachable, group))

    def transaction_coordinator(self, transactional_id: str) -> int:
        """The broker that coordinates a transactional id, which need not be in use yet."""
        return self.leader(*_records.find_transaction_home(self._reachable, transactional_id))

    def events(self) -> list[str]:
        """What was done to the cluster and what its brokers logged, oldest first."""
        self._check_running()
        return self._timeline.lines()

    # Topics, records and groups.

    def create_topic(
        self,
        name: str,
        *,
        partitions: int | None = None,
        replication_factor: int | None = None,
        configs: Mapping[str, str | int | float | bool] | None = None,
    ) -> None:
        """By default one partition, with a replica on each live broker, up to three."""
        with open_admin(self._reachable) as admin:
            admin.create_topic(
                name,
                partitions=partitions,
                replication_factor=replication_factor,
                configs=_as_text(configs),
            )

    def seed(self, topic: str, records: Records, *, partition: int | None = None) -> None:
        """Write values, `(key, value)` pairs or a mapping, as UTF-8. Creates a missing topic."""
        _records.write(self._reachable, topic, records, partition)

    def read(self, topic: str, *, read_committed: bool = True) -> list[Record[bytes, bytes]]:
        """Every record that the topic now holds, by partition and then by offset.

        With `read_committed`, but for aborted ones and those from an open transaction onwards.
        """
        return _records.read(self._reachable, topic, read_committed)

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """The group's committed offset for each partition that has one."""
        with open_admin(self._reachable) as admin:
            return _records.committed(admin, group, topic)

    def wait_until_stable(
        self, group: str, *, members: int | None = None, timeout: float = TIMEOUT_S
    ) -> None:
        """Wait until the group has finished rebalancing, with that many members if given."""
        _records.wait_with_admin(
            self._reachable, lambda admin: _records.find_instability(admin, group, members), timeout
        )

    def wait_until_caught_up(self, group: str, topic: str, *, timeout: float = TIMEOUT_S) -> None:
        """Wait until the group has committed the end of every partition of the topic."""
        door = self._reachable
        _records.wait_with_admin(
            door, lambda admin: _records.find_lag(door, admin, group, topic), timeout
        )

    # Users of a secured cluster.

    @property
    def super_user(self) -> User:
        """`admin`, whom no ACL binds."""
        return _users.keyring_of(self._servers).admin

    def add_user(self, name: str, *rights: tuple[str, str, str]) -> User:
        """Make a user with only these rights, each like `("topic", "orders", "write")`.

        Returns once every running broker knows of them.
        """
        return _users.add(self._servers, self._reachable, name, rights)

    # Faults of brokers.

    def kill(self, broker_id: int, *, detect_after: float = 0) -> None:
        """Crash a broker, with no handover and no flush, and return after the failover.

        With `detect_after`, return at once: for that many seconds the cluster does not notice.
        """
        self._require(broker_id, "running", "paused")
        if not 0 <= detect_after < float("inf"):
            raise ValueError("detect_after must be a number of seconds, 0 or more.")
        servers, port = self._servers, self._servers.ports[broker_id]
        servers.check_can_hold(detect_after)
        self._await_watchers(broker_id)
        held = f", to be noticed after {detect_after:g} s" if detect_after else ""
        with self._changing(f"kill broker {broker_id}{held}") as faults:
            faults.silent_until[port] = sys.float_info.max if detect_after else 0
        servers.kill(broker_id, detect_after)
        self._cut_from_store.discard(broker_id)
        if detect_after:
            with self._changing() as faults:
                faults.silent_until[port] = time.monotonic() + detect_after
        else:
            self._await_departure(broker_id)

    def stop(self, broker_id: int) -> None:
        """Have a broker hand over its leadership and shut down."""
        self._require(broker_id, "running", "paused")
        self._timeline.note(f"stop broker {broker_id}")
        self._servers.stop(broker_id)
        self._cut_from_store.discard(broker_id)
        self._await_departure(broker_id)

    def start(self, broker_id: int) -> None:
        """Bring a broker back on its port, and wait until it is in sync unless links are cut."""
        self._require(broker_id, "stopped")
        self._require_link_to_controller(broker_id)
        with self._changing(f"start broker {broker_id}") as faults:
            faults.silent_until.pop(self._servers.ports[broker_id], None)
        self._servers.start(broker_id)
        if not (self._faults.cuts or self._cut_from_store):
            wait(lambda: find_obstacle(views(self._servers)))

    def restart(self, broker_id: int) -> None:
        """`stop`, then `start`."""
        self.stop(broker_id)
        self.start(broker_id)

    def pause(self, broker_id: int) -> None:
        """Freeze a broker. It keeps its roles until its session expires."""
        self._require(broker_id, "running")
        self._await_watchers(broker_id)  # It may be killed while it is frozen.
        self._timeline.note(f"pause broker {broker_id}")
        self._servers.pause(broker_id)

    def resume(self, broker_id: int) -> None:
        """Let a paused broker go on."""
        self._require(broker_id, "paused")
        self._timeline.note(f"resume broker {broker_id}")
        self._servers.resume(broker_id)
        if broker_id not in self._cut_from_store:  # It would have missed a `heal`.
            self._command(broker_id, "cut_store", False)

    def expire_session(self, broker_id: int) -> None:
        """End a broker's ZooKeeper session now. It loses its roles, and then registers again."""
        self._require(broker_id, "running")
        if broker_id in self._cut_from_store:
            raise ClusterError(f"Broker {broker_id} is cut off from the store. Heal that first.")
        self._timeline.note(f"expire the session of broker {broker_id}")
        path = znodes.broker_path(broker_id)
        before = self._servers.znodes(path)  # It holds the time of the registration.
        self._command(broker_id, "expire")
        try:
            wait(lambda: "the session lived on" if self._servers.znodes(path) == before else None)
            # A controller that was back before its successor had looked would keep its partitions.
            self._await_departure(broker_id)
        finally:
            self._command(broker_id, "reconnect")

    def move_leader(self, topic: str, partition: int = 0, *, to: int | None = None) -> int:
        """Have another in-sync replica lead, and become the preferred one. Returns its id."""
        partition_views(self._servers, topic, partition)  # A missing one is not worth a wait.
        old = self.wait_for_leader(topic, partition)
        isr = partition_views(self._servers, topic, partition)[old].isr_nodes
        able = [each for each in isr if self._servers.state(each) == "running"]
        new = next((each for each in able if each != old), None) if to is None else to
        if new is None or new not in able:
            which = "No other broker is" if to is None else f"Broker {to} is not"
            raise ClusterError(f"{which} a running, in-sync replica of {topic}-{partition}.")
        self._timeline.note(f"move the leader of {topic}-{partition} to broker {new}")
        self._command(self.controller(), "prefer", topic, partition, new)
        with open_admin(self._reachable) as admin:

            def elect() -> str | None:
                admin.elect_leaders([TopicPartition(topic, partition)])
                leader = self.wait_for_leader(topic, partition)
                return None if leader == new else f"broker {leader} still led {topic}-{partition}"

            wait(elect)
        return new

    # Faults of links.

    def cut(self, broker_id: int, *others: int) -> None:
        """Silence a broker's links to these brokers, or to all. Clients still reach it."""
        for each in broker_id, *others:
            self._require(each)
        if broker_id in others:
            raise ClusterError(f"Broker {broker_id} cannot be cut off from itself.")
        ports = self._servers.ports
        peers = [each for each in others or ports if each != broker_id]
        with self._changing(f"cut broker {broker_id} off from brokers {peers}") as faults:
            for peer in peers:
                faults.cuts |= {(broker_id, ports[peer]), (peer, ports[broker_id])}

    def cut_store(self, broker_id: int) -> None:
        """Cut a broker off from ZooKeeper. It goes on serving, and in time its session expires."""
        self._require(broker_id, "running")
        self._timeline.note(f"cut broker {broker_id} off from the store")
        self._command(broker_id, "cut_store", True)
        self._cut_from_store.add(broker_id)

    def heal(self) -> None:
        """Mend every link that `cut` or `cut_store` has cut."""
        with self._changing("heal all links") as faults:
            faults.cuts.clear()
        while self._cut_from_store:
            if self._servers.state(broker_id := self._cut_from_store.pop()) == "running":
                self._command(broker_id, "cut_store", False)

    # Faults of requests.

    def fail_requests(
        self,
        api: str,
        error: str | int,
        *,
        times: int | None = 1,
        topic: str | None = None,
        partition: int | None = None,
        broker_id: int | None = None,
    ) -> Fault:
        """Refuse the next requests of an API, such as "Produce", with one of Kafka's errors."""
        rule = make_rule("fail", api, times, topic, partition, broker_id, error=error)
        return self._enforce(rule, f"fail {api} requests with {error}")

    def delay_requests(
        self,
        api: str,
        seconds: float,
        *,
        times: int | None = 1,
        topic: str | None = None,
        partition: int | None = None,
        broker_id: int | None = None,
    ) -> Fault:
        """Hold the next requests of an API, and those behind them, before carrying them out."""
        rule = make_rule("delay", api, times, topic, partition, broker_id, seconds=seconds)
        return self._enforce(rule, f"delay {api} requests by {seconds:g} s")

    def drop_replies(
        self,
        api: str,
        *,
        times: int | None = 1,
        topic: str | None = None,
        partition: int | None = None,
        broker_id: int | None = None,
    ) -> Fault:
        """Carry out the next requests of an API, then close the connection without a reply."""
        rule = make_rule("drop", api, times, topic, partition, broker_id)
        return self._enforce(rule, f"drop the replies to {api} requests")

    def _enforce(self, rule: Rule, action: str) -> Fault:
        def cancel() -> None:
            if self._running and rule in self._faults.rules:
                with self._changing(f"cancel: {action}") as faults:
                    faults.rules.remove(rule)

        if rule.broker_id is not None:
            self._require(rule.broker_id)
        with self._changing(action) as faults:
            faults.rules.append(rule)
        return Fault(rule, self._board, cancel)

    @property
    def _servers(self) -> Servers:
        return self._check_running()

    def _check_running(self) -> Servers:
        if not self._running:
            raise ClusterError("The cluster is not running. Use it inside `with Cluster() as ...`.")
        return self._running

    @property
    def _reachable(self) -> Door:
        running = self._servers.running()
        if not running:
            raise ClusterError("No broker is running.")
        return Door(",".join(map(self.address, running)), self._servers.security)

    def _require(self, broker_id: int, *states: State) -> None:
        if broker_id not in self._servers.ports:
            known = ", ".join(map(str, self.broker_ids))
            raise ClusterError(f"There is no broker {broker_id!r}. This cluster has {known}.")
        if states and (state := self._servers.state(broker_id)) not in states:
            raise ClusterError(f"Broker {broker_id} is {state}, not {states[0]}.")

    def _require_link_to_controller(self, broker_id: int) -> None:
        """A broker is not ready until the controller has told it of the cluster."""
        if not self._faults.cuts:
            return
        servers = self._servers
        running, controller = servers.running(), servers.controller()
        if controller in running:
            needed = {controller: f"the controller, broker {controller}"}
        else:
            electable = (each for each in running if each not in self._cut_from_store)
            needed = {each: f"broker {each}, which may become the controller" for each in electable}
        for peer, name in needed.items():
            if (peer, servers.ports[broker_id]) in self._faults.cuts:
                raise ClusterError(
                    f"Broker {broker_id} cannot start while it is cut off from {name}. "
                    "Call heal() first."
                )

    @contextlib.contextmanager
    def _changing(self, action: str | None = None) -> Iterator[Faults]:
        self._check_running()
        if action:
            self._timeline.note(action)
        yield self._faults
        self._board.post(self._faults)

    def _command(self, broker_id: int, *command: object) -> None:
        self._require(broker_id, "running")
        control = broker_files(self._directory, broker_id).control
        send_command(control, *command, timeout_s=TIMEOUT_S)

    def _await_watchers(self, broker_id: int) -> None:
        """Peers notice a death only if they have reached the broker since it last registered."""
        servers = self._servers
        if servers.state(broker_id) != "running" or broker_id in self._cut_from_store:
            return

        def find_stranger() -> str | None:
            for peer in set(servers.running()) - {broker_id} - self._cut_from_store:
                if not self._faults.blocks(peer, servers.ports[broker_id]):
                    control = broker_files(self._directory, peer).control
                    if broker_id not in send_command(control, "reached", timeout_s=_FAILOVER_S):
                        return f"broker {peer} has not reached it"
            return None

        with contextlib.suppress(NoAnswer):
            outwait(find_stranger, _FAILOVER_S)

    def _await_departure(self, broker_id: int) -> None:
        def find_believer() -> str | None:
            for viewer, view in views(self._servers, ()).items():
                if (
                    viewer != broker_id
                    and view
                    and any(b.node_id == broker_id for b in view.brokers)
                ):
                    return "it is still listed"
            return None

        outwait(find_believer, _FAILOVER_S)


def _as_text(values: Mapping[str, str | int | float | bool] | None) -> dict[str, str]:
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in (values or {}).items()
    }
