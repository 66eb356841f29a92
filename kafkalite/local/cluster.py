"""A cluster on this machine, as `kl-cluster`, the demos and the test fixtures all control it."""

import contextlib
import fcntl
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from kafkalite.local.broker_process import READY_TIMEOUT_S
from kafkalite.local.dashboard_process import DashboardProcess
from kafkalite.local.embedded.runner import EmbeddedRunner
from kafkalite.local.errors import ClusterError, NotRetiredError
from kafkalite.local.interrupts import interrupts_deferred
from kafkalite.local.plan import Plan, make_plan, plan_file, read_plan
from kafkalite.local.ports import HOST
from kafkalite.local.process_runner import ProcessRunner
from kafkalite.local.readiness import ask_broker, find_losses, find_obstacle, poll
from kafkalite.local.runner import Runner
from kafkalite.local.security_files import SecurityFiles
from kafkalite.local.server import Server, State, zookeeper_files
from kafkalite.local.service_process import ServiceProcess
from kafkalite.local.services import SERVICES, Surroundings
from kafkalite.protocol.messages.metadata import MetadataResponse
from kafkalite.system.processes import Process

if TYPE_CHECKING:
    from kafkalite.client import Security
    from kafkalite.store.raft.wire import Status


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
    metrics: dict[int, str]  # each broker's URL
    services: dict[str, str]  # likewise, by name


class LocalCluster:
    """The cluster in a directory. All its state is there, so several processes can control it.

    Servers end with the process that started them, unless `detach` is set. As a context manager,
    it takes down what its own `up` started. A `runner` replaces the one that the plan calls for.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str],
        *,
        detach: bool = False,
        runner: Runner | None = None,
    ) -> None:
        self.directory = Path(directory).expanduser().absolute()
        self.dashboard = DashboardProcess(self.directory)  # `down` ends it, if it was started
        self.security_files = SecurityFiles(self.directory)  # Only a secured cluster has any.
        self.services = {name: ServiceProcess(self.directory, name) for name in SERVICES}
        self._detach = detach
        self._embedded_runner = runner or EmbeddedRunner(self.directory, detach=detach)
        self._process_runner = runner or ProcessRunner(self.directory, detach=detach)
        self._plan_file = plan_file(self.directory)
        self._run_file = self.directory / "up"  # From `up` to `down`, it holds the id of that run.
        self._run_id: str | None = None
        self._port_claims = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        with self._port_claims:
            if self._is_our_run():
                self.down()

    @property
    def broker_ids(self) -> list[int]:
        return self._plan().broker_ids

    @property
    def broker_ports(self) -> dict[int, int]:
        return self._plan().broker_ports

    @property
    def first_port(self) -> int:
        """Broker 1's, even if that has been removed."""
        return self._plan().ports[0]

    @property
    def bootstrap(self) -> str:
        return ",".join(map(self.address, self.broker_ids))

    @property
    def zookeeper(self) -> str:
        """The brokers' zookeeper.connect."""
        return self._plan().zookeeper

    @property
    def service_urls(self) -> dict[str, str]:
        """Of the servers that it has beside the brokers, such as "registry"."""
        return self._plan().service_urls

    @property
    def is_embedded(self) -> bool:
        return self._plan().embedded

    @property
    def voter_ids(self) -> list[int]:
        """The brokers that are the quorum's voters too. There are none but in KRaft mode."""
        return list(range(1, len(self._plan().voter_ports) + 1))

    def voters(self) -> "dict[int, Status | None]":
        """Each voter's own view of the quorum, or None if it does not answer."""
        from kafkalite.local.quorum import read_voters  # slow to import

        cluster_id = self._plan().cluster_id
        return read_voters(self.broker(1).config, cluster_id) if cluster_id else {}

    def lacks_majority(self) -> bool:
        voters = self.voter_ids
        return bool(voters) and len({*voters} & {*self.running_brokers()}) <= len(voters) // 2

    @property
    def is_secure(self) -> bool:
        return self._plan().secure

    @property
    def security(self) -> "Security | None":
        """A login that may do anything, if the cluster needs one."""
        return self.security_files.broker.security if self.is_secure else None

    def znodes(self, root: str = "/") -> dict[str, bytes]:
        """The data of `root` and of every znode under it, in order of path."""
        if self.has_lost_zookeeper():
            raise ClusterError("The cluster's ZooKeeper is not running.")
        return self._runner.znodes(root)

    def address(self, broker_id: int) -> str:
        return f"{HOST}:{self.broker_ports[broker_id]}"

    def broker(self, broker_id: int) -> Server:
        if broker_id not in (ids := self.broker_ids):
            known = ", ".join(map(str, ids))
            raise ClusterError(f"There is no broker {broker_id!r}. This cluster has {known}.")
        return self._runner.broker(broker_id)

    def running_brokers(self) -> list[int]:
        runner = self._runner
        return [id_ for id_ in self.broker_ids if runner.broker(id_).state == "running"]

    def metadata(self, topics: Sequence[str] | None = None) -> dict[int, MetadataResponse | None]:
        """Each running broker's own view, by default of all topics. None if it does not answer."""
        ports, security = self.broker_ports, self.security
        return {id_: ask_broker(ports[id_], security, topics) for id_ in self.running_brokers()}

    def controller(self) -> int | None:
        """The controller, if it is running and says so itself."""
        views = self.metadata(topics=())
        return next((id_ for id_, v in views.items() if v and v.controller_id == id_), None)

    def status(self) -> ClusterStatus:
        brokers = []
        for broker_id, port in self.broker_ports.items():
            broker = self.broker(broker_id)
            pid = process.pid if (process := broker.process) else None
            brokers.append(BrokerStatus(broker_id, port, pid, broker.state))
        urls = self._plan().metrics_urls, self.service_urls
        return ClusterStatus(self.bootstrap, self.zookeeper, self.controller(), brokers, *urls)

    def has_processes(self) -> bool:
        return self._plan_file.exists() and any(each.process for each in self._runner.processes())

    def has_lost_zookeeper(self) -> bool:
        return self._runner.has_lost_store()

    def up(
        self,
        *,
        brokers: int | None = None,
        port: int | None = None,
        zookeeper: str | None = None,
        embedded: bool | None = None,
        kraft: bool = False,
        secure: bool = False,
        metrics: bool = False,
        services: Iterable[str] | None = None,
        settings: Mapping[str, str] | None = None,
        notify: Callable[[str], None] = lambda _: None,
        timeout_s: float = READY_TIMEOUT_S,
    ) -> None:
        """Start the directory's cluster, or a new one, and return when a write would succeed.

        A new one has three brokers from port 9092 and its own ZooKeeper, unless told otherwise.
        Where no ZooKeeper can be had it is embedded, unless `embedded` is False. Port 0 picks
        free ports. One that was made `secure` stays so. If this fails, nothing is left running.
        """
        self.directory.mkdir(parents=True, exist_ok=True)
        with self._locked():
            old = Plan.load(self._plan_file)
            if self.has_processes():
                raise ClusterError(
                    f"The cluster in {self.directory} is already up. "
                    "Take it down first, or use another --dir and --port for a second one."
                )
            self._kill_services()  # They outlive brokers that were killed one by one.
            claims = self._port_claims
            plan = make_plan(
                old,
                brokers,
                port,
                zookeeper,
                embedded,
                secure,
                settings or {},
                claims,
                notify,
                kraft,
            )
            if metrics:
                plan = plan.with_metrics(old, claims)
            plan = plan.with_services(services, old, claims)
            plan.save(self._plan_file)
            try:
                self._launch(plan, timeout_s)
            except BaseException:
                with interrupts_deferred():
                    self._kill_all()
                    # Flags that did not work must not bind the next attempt.
                    if old:
                        old.save(self._plan_file)
                    elif self._is_bound_to(plan):
                        replace(plan, settings={}, services={}).save(self._plan_file)
                    else:
                        self._plan_file.unlink()
                raise

    def down(self, *, abruptly: bool = False) -> None:
        """End every process, and keep the data. Ctrl-C makes it abrupt."""
        self._plan()
        if abruptly:
            self._kill_all()  # This also ends any start that holds the lock.
        with self._locked():
            try:
                if not abruptly:
                    for service in reversed(self.services.values()):  # while they have brokers
                        service.stop()
                    self._runner.stop_all()
            finally:
                with interrupts_deferred():
                    self._kill_all()

    def disown(self) -> None:
        """Leave the cluster up when the `with` block ends."""
        self._run_id = None

    def wait_down(self) -> None:
        """Return once another process has taken down what our `up` started."""
        servers = self._runner.processes()
        while self._is_our_run():
            time.sleep(0.1)
            for server in servers:
                server.reap()

    def kill(self, broker_id: int) -> None:
        """A crash. Returns when the broker is gone, which may be before its peers notice."""
        self._require_started(broker_id).kill()

    def stop(self, broker_id: int) -> None:
        """The broker hands over its leadership first."""
        if not self._require_started(broker_id).stop():
            raise ClusterError(f"Broker {broker_id} did not stop in time, and was killed.")

    def start(
        self, broker_id: int, timeout_s: float = READY_TIMEOUT_S, *, in_sync: bool = True
    ) -> None:
        """Return once the broker is back on its port and, with `in_sync`, has caught up."""
        broker = self.broker(broker_id)
        with self._locked():
            if broker.state != "stopped":
                hint = " Resume it." if broker.state == "paused" else ""
                raise ClusterError(f"Broker {broker_id} is already {broker.state}.{hint}")
            self._check_is_up()
            self._start_brokers([broker_id], timeout_s)
        # This can take long, and other commands need not wait for it.
        if in_sync and not self.lacks_majority():
            self._wait_caught_up(broker_id, timeout_s)

    def add_broker(self) -> int:
        """Start one more broker, with no replicas yet, and return its id."""
        with self._locked():
            old = self._plan()
            self._check_is_up()
            plan = old.with_another_broker(self._port_claims)
            broker_id = plan.broker_ids[-1]
            plan.configure_broker(self.directory, broker_id)
            plan.save(self._plan_file)
            try:
                self._start_brokers([broker_id], READY_TIMEOUT_S)
                self._wait_caught_up(broker_id, READY_TIMEOUT_S)
            except ClusterError:
                if self.broker(broker_id).state == "stopped":  # It would fail every later `up`.
                    old.save(self._plan_file)
                raise
        return broker_id

    def remove_broker(self, broker_id: int) -> None:
        """Stop a broker that holds no replicas, and leave it out from now on. Its files stay."""
        broker = self.broker(broker_id)
        with self._locked():
            self._check_is_up()
            if broker_id in self.voter_ids:
                raise ClusterError(f"Broker {broker_id} is one of the quorum's voters, which stay.")
            self._check_is_empty(broker_id)
            if broker.state != "stopped":
                broker.stop()
                self._check_is_empty(broker_id)  # It could be given new topics until it stopped.
            plan = self._plan()
            replace(plan, removed=[*plan.removed, broker_id]).save(self._plan_file)

    def _check_is_empty(self, broker_id: int) -> None:
        views = [view for id_, view in self.metadata().items() if id_ != broker_id]
        if not (answers := [view for view in views if view and view.brokers]):
            raise ClusterError(f"Broker {broker_id} can be removed only while another is running.")
        for topic in (topic for view in answers for topic in view.topics):
            for partition in topic.partitions:
                if broker_id in partition.replica_nodes:
                    raise NotRetiredError(
                        f"Broker {broker_id} holds a replica of "
                        f"{topic.name}-{partition.partition_index}."
                    )

    def pause(self, broker_id: int) -> None:
        """The broker goes silent, and keeps its place until its session expires."""
        if (broker := self._require_started(broker_id)).state == "paused":
            raise ClusterError(f"Broker {broker_id} is already paused.")
        broker.pause()

    def resume(self, broker_id: int) -> None:
        if (broker := self._require_started(broker_id)).state != "paused":
            raise ClusterError(f"Broker {broker_id} is not paused.")
        broker.resume()

    def process(self, broker_id: int) -> Process:
        if self.is_embedded:
            raise ClusterError("An embedded broker has no process of its own.")
        if process := self.broker(broker_id).process:
            return process
        raise _not_running(broker_id)

    def wait_ready(self, timeout_s: float = READY_TIMEOUT_S) -> None:
        """Wait until the running brokers know each other, and their replicas are in sync."""
        if obstacle := poll(lambda: find_obstacle(self.metadata()), timeout_s):
            raise ClusterError(
                f"The cluster was not ready after {timeout_s:g} s: {obstacle}. "
                f"See the logs in {self.directory}"
            )

    def losses(self) -> list[str]:
        """For each partition that is offline because its log is lost: why, and what to do."""
        return find_losses(self.metadata())

    def _require_started(self, broker_id: int) -> Server:
        if (broker := self.broker(broker_id)).state == "stopped":
            raise _not_running(broker_id)
        return broker

    def _check_is_up(self) -> None:
        if not self._run_file.exists():
            raise ClusterError(f"The cluster in {self.directory} is down. Bring it up first.")
        if self.has_lost_zookeeper():
            raise ClusterError(
                "The cluster's ZooKeeper is not running. Take the cluster down, then up again."
            )

    def _is_bound_to(self, plan: Plan) -> bool:
        """Whether a failed start has left what another kind of cluster could not open."""
        may_have_acls = plan.secure and zookeeper_files(self.directory).data.exists()
        has_cluster_id = any(self.directory.glob("broker-*/data/meta.properties"))
        return may_have_acls or has_cluster_id

    def _launch(self, plan: Plan, timeout_s: float) -> None:
        self._run_id = uuid.uuid4().hex
        self._run_file.write_text(self._run_id)
        plan.configure(self.directory)
        self.security_files = files = SecurityFiles(self.directory)  # Its passwords may be new.
        self._start_brokers(plan.broker_ids, timeout_s)
        self.wait_ready(timeout_s)
        for broker_id in plan.broker_ids:
            self._check_still_runs(broker_id)
        if plan.secure:
            files.add_user(files.admin, plan.broker_ports.values())
        user = files.admin if plan.secure else None
        for name in plan.services:
            service = self.services[name]
            around = Surroundings(self.bootstrap, user, plan.service_urls, service.data)
            service.start(around, detach=self._detach, timeout_s=timeout_s)

    def _start_brokers(self, broker_ids: list[int], timeout_s: float) -> None:
        self._runner.start_brokers(broker_ids, timeout_s)
        for broker_id in broker_ids:
            self._check_still_runs(broker_id)

    def _wait_caught_up(self, broker_id: int, timeout_s: float) -> None:
        try:
            self.wait_ready(timeout_s)
        except BaseException:
            with contextlib.suppress(ClusterError):  # It may have ended already.
                self.kill(broker_id)
            raise
        self._check_still_runs(broker_id)

    def _check_still_runs(self, broker_id: int) -> None:
        """`wait_ready` looks only at running brokers, so it misses one that dies or is paused."""
        if (broker := self.broker(broker_id)).state == "stopped":
            raise ClusterError(f"Broker {broker_id} has ended. See {broker.log}")
        if broker.state == "paused":
            raise ClusterError(f"Broker {broker_id} was paused while it was starting.")

    def _kill_services(self) -> None:
        for service in self.services.values():
            service.kill()

    def _kill_all(self) -> None:
        self._kill_services()
        self._runner.kill_all()
        self.dashboard.stop()
        self._run_file.unlink(missing_ok=True)

    @property
    def _runner(self) -> Runner:
        """Not chosen in `__init__`, since a new cluster has no plan until `up`."""
        return self._embedded_runner if self.is_embedded else self._process_runner

    def _plan(self) -> Plan:
        return read_plan(self.directory)

    def _is_our_run(self) -> bool:
        try:
            return self._run_file.read_text() == self._run_id
        except (FileNotFoundError, NotADirectoryError):
            return False

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Commands that start or end servers take turns."""
        with (self.directory / "cluster.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def _not_running(broker_id: int) -> ClusterError:
    return ClusterError(f"Broker {broker_id} is not running. Start it first.")
