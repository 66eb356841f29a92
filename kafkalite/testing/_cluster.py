"""`Cluster`: all that a test can ask of its brokers. The other modules do the work."""

import contextlib
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Self

from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from kafkalite.client import Record, TopicPartition
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.errors import ClusterError
from kafkalite.local.services import choose_services
from kafkalite.local.user import User
from kafkalite.system.processes import StartError
from kafkalite.testing import _metadata, _records, _users
from kafkalite.testing._events import Timeline
from kafkalite.testing._injector import FaultInjector
from kafkalite.testing._metadata import START_TIMEOUT_S, TIMEOUT_S, partition_views, wait
from kafkalite.testing._records import (
    AnySerializer,
    Data,
    Endpoint,
    Headers,
    Records,
    Serializers,
    find_coordinating_partition,
    open_admin,
)
from kafkalite.testing._rules import Fault, make_rule
from kafkalite.testing._runners import HookedProcesses, HookedThreads
from kafkalite.testing._scratch import scratch_directory

__all__ = ["Cluster", "ClusterError", "Fault", "User"]

_SETTINGS = {
    # Kafka's own default. Leaders must not move back by themselves in the middle of a test.
    "leader.imbalance.check.interval.seconds": "300",
    # Kafka's too. A test's records need not outlast a power cut, so no write waits for the disk.
    "log.flush.interval.messages": str(2**63 - 1),
}


class Cluster:
    """Brokers on free ports, for the length of a `with` block. Every method blocks until done.

    They run on threads of this process, or with `processes` as processes on a real ZooKeeper.
    With `kraft` they are processes too, of which the first three are a Raft quorum in its place.
    `settings` are for every broker, by Kafka's names. `secure` turns on TLS, logins and ACLs.
    `services` are other servers to start, such as "registry".
    """

    def __init__(
        self,
        brokers: int = 3,
        *,
        processes: bool = False,
        kraft: bool = False,
        secure: bool = False,
        settings: Mapping[str, str | int | float | bool] | None = None,
        services: Iterable[str] = (),
    ) -> None:
        self._count = brokers
        self._services = choose_services(services)
        self._processes = processes or kraft
        self._kraft = kraft
        self._secure = secure
        self._settings = _SETTINGS | _as_text(settings)
        self._running: FaultInjector | None = None

    def __enter__(self) -> Self:
        if self._running:
            raise ClusterError("This cluster is already running.")
        with contextlib.ExitStack() as stack:
            directory = stack.enter_context(scratch_directory())
            self._timeline = Timeline(directory)
            runner = HookedProcesses(directory) if self._processes else HookedThreads(directory)
            cluster = LocalCluster(directory, runner=runner)
            injector = FaultInjector(cluster, runner.hold_session, self._timeline)
            stack.callback(injector.close)
            stack.enter_context(cluster)
            stack.callback(runner.kill_all)  # The data is thrown away, so nothing need be saved.
            try:
                cluster.up(
                    brokers=self._count,
                    port=0,
                    embedded=not self._processes,
                    kraft=self._kraft,
                    secure=self._secure,
                    settings=self._settings,
                    services=self._services,
                    notify=_refuse,
                    timeout_s=START_TIMEOUT_S,
                )
            except StartError as error:
                raise ClusterError(str(error)) from None
            self._running, self._stack = injector, stack.pop_all()
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._running = None
        if isinstance(error, Exception):
            error.add_note(self._timeline.report())
        self._stack.close()

    # Addresses and roles.

    @property
    def bootstrap_servers(self) -> str:
        """Every broker's `host:port`, joined by commas."""
        return self._local.bootstrap

    @property
    def broker_ids(self) -> list[int]:
        """From 1, running or not."""
        return self._local.broker_ids

    def address(self, broker_id: int) -> str:
        """A broker's `host:port`, which a restart does not change."""
        self._injector.require(broker_id)
        return self._local.address(broker_id)

    def url(self, service: str) -> str:
        """Of one of its `services`. On a secured cluster, it takes the login of `super_user`."""
        if url := self._local.service_urls.get(service):
            return url
        raise ClusterError(f"This cluster has no {service}. Make it with services=[{service!r}].")

    def leader(self, topic: str, partition: int = 0) -> int:
        """The leader, even a dead or paused one that has yet to be replaced. Waits if none.

        It asks the running brokers, so there must be one.
        """
        return wait(lambda: _metadata.find_leader(self._local, topic, partition))

    def wait_for_leader(
        self,
        topic: str,
        partition: int = 0,
        *,
        other_than: int | None = None,
        timeout: float = TIMEOUT_S,
    ) -> int:
        """Wait until a running broker leads the partition and knows it, and return its id."""
        look = partial(_metadata.find_running_leader, self._local, topic, partition, other_than)
        return wait(look, timeout)

    def controller(self) -> int:
        """The controller, even a dead or paused one that has yet to be replaced. Waits if none."""
        return wait(lambda: _metadata.find_controller(self._local))

    def coordinator(self, group: str) -> int:
        """The broker that coordinates a group, which need not exist yet."""
        return self.leader(*find_coordinating_partition(self._endpoint, OFFSETS_TOPIC, group))

    def transaction_coordinator(self, transactional_id: str) -> int:
        """The broker that coordinates a transactional id, which need not be in use yet."""
        found = find_coordinating_partition(self._endpoint, TRANSACTIONS_TOPIC, transactional_id)
        return self.leader(*found)

    def events(self) -> list[str]:
        """What was done to the cluster and what its brokers logged, oldest first."""
        return self._injector.timeline.lines()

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
        with open_admin(self._endpoint) as admin:
            admin.create_topic(
                name,
                partitions=partitions,
                replication_factor=replication_factor,
                configs=_as_text(configs),
            )

    def seed(
        self,
        topic: str,
        records: Records,
        *,
        partition: int | None = None,
        key_serializer: AnySerializer = None,
        value_serializer: AnySerializer = None,
        headers: Mapping[str, Data] | Iterable[Headers] | None = None,
        timestamps: Iterable[int] | None = None,
    ) -> None:
        """Write values, `(key, value)` pairs or a mapping. Creates a missing topic.

        Without a serializer, text is written as UTF-8. `headers` is one dict for all records, or a
        list with one for each, as `timestamps` is.
        """
        serializers = Serializers(key_serializer, value_serializer)
        _records.write(self._endpoint, topic, records, partition, serializers, headers, timestamps)

    def read(
        self,
        topic: str,
        *,
        read_committed: bool = True,
        key_serializer: AnySerializer = None,
        value_serializer: AnySerializer = None,
    ) -> list[Record[Any, Any]]:
        """Every record that the topic now holds, by partition and then by offset.

        `read_committed` leaves out aborted records, and all from an open transaction onwards.
        """
        serializers = Serializers(key_serializer, value_serializer)
        return _records.read(self._endpoint, topic, read_committed, serializers)

    def wait_for_records(
        self,
        topic: str,
        count: int,
        *,
        key_serializer: AnySerializer = None,
        value_serializer: AnySerializer = None,
        timeout: float = TIMEOUT_S,
    ) -> list[Record[Any, Any]]:
        """Wait until the topic has at least `count` committed records, and return all of them."""
        serializers = Serializers(key_serializer, value_serializer)
        return _records.wait_for(self._endpoint, topic, count, serializers, timeout)

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """The group's committed offset for each partition that has one."""
        with open_admin(self._endpoint) as admin:
            return _records.committed(admin, group, topic)

    def wait_until_stable(
        self, group: str, *, members: int | None = None, timeout: float = TIMEOUT_S
    ) -> None:
        """Wait until the group has finished rebalancing, with that many members if given."""
        _records.wait_with_admin(
            self._endpoint, lambda admin: _records.find_instability(admin, group, members), timeout
        )

    def wait_until_caught_up(self, group: str, topic: str, *, timeout: float = TIMEOUT_S) -> None:
        """Wait until the group has committed the end of every partition of the topic."""
        endpoint = self._endpoint
        _records.wait_with_admin(
            endpoint, lambda admin: _records.find_lag(endpoint, admin, group, topic), timeout
        )

    # Users of a secured cluster.

    @property
    def super_user(self) -> User:
        """`admin`, who may do anything, whatever the ACLs say."""
        return _users.security_files(self._local).admin

    def add_user(self, name: str, *rights: tuple[str, str, str]) -> User:
        """Make a user with only these rights, each like `("topic", "orders", "write")`.

        Returns once every running broker knows of them.
        """
        return _users.add(self._local, self._endpoint, name, rights)

    # Faults of brokers.

    def kill(self, broker_id: int, *, detect_after: float = 0) -> None:
        """Crash a broker, with no handover and no flush, and return after the failover.

        With `detect_after`, return at once: for that many seconds the cluster does not notice.
        """
        self._injector.kill(broker_id, detect_after)

    def stop(self, broker_id: int) -> None:
        """Have a broker hand over its leadership and shut down."""
        self._injector.stop(broker_id)

    def start(self, broker_id: int) -> None:
        """Bring a broker back on its port, and wait until it is in sync unless links are cut."""
        self._injector.start(broker_id)

    def restart(self, broker_id: int) -> None:
        """`stop`, then `start`."""
        self.stop(broker_id)
        self.start(broker_id)

    def pause(self, broker_id: int) -> None:
        """Freeze a broker. It keeps its roles until its session expires."""
        self._injector.pause(broker_id)

    def resume(self, broker_id: int) -> None:
        """Let a paused broker go on."""
        self._injector.resume(broker_id)

    def expire_session(self, broker_id: int) -> None:
        """End a broker's ZooKeeper session now. It loses its roles, and then registers again."""
        self._injector.expire_session(broker_id)

    def move_leader(self, topic: str, partition: int = 0, *, to: int | None = None) -> int:
        """Have another in-sync replica lead, and become the preferred one. Returns its id."""
        partition_views(self._local, topic, partition)  # A missing one is not worth a wait.
        old = self.wait_for_leader(topic, partition)
        isr = partition_views(self._local, topic, partition)[old].isr_nodes
        able = [each for each in isr if self._local.broker(each).state == "running"]
        new = next((each for each in able if each != old), None) if to is None else to
        if new is None or new not in able:
            which = "No other broker is" if to is None else f"Broker {to} is not"
            raise ClusterError(f"{which} a running, in-sync replica of {topic}-{partition}.")
        self._timeline.note(f"move the leader of {topic}-{partition} to broker {new}")
        self._injector.command(self.controller(), "prefer", topic, partition, new)
        with open_admin(self._endpoint) as admin:

            def elect() -> str | None:
                admin.elect_leaders([TopicPartition(topic, partition)])
                leader = self.wait_for_leader(topic, partition)
                return None if leader == new else f"broker {leader} still led {topic}-{partition}"

            wait(elect)
        return new

    # Faults of links.

    def cut(self, broker_id: int, *others: int) -> None:
        """Silence a broker's links to these brokers, or to all. Clients still reach it."""
        self._injector.cut(broker_id, others)

    def cut_store(self, broker_id: int) -> None:
        """Cut a broker off from ZooKeeper. It goes on serving, and in time its session expires."""
        self._injector.cut_store(broker_id)

    def heal(self) -> None:
        """Mend every link that `cut` or `cut_store` has cut."""
        self._injector.heal()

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
        return self._injector.enforce(rule, f"fail {api} requests with {error}")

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
        return self._injector.enforce(rule, f"delay {api} requests by {seconds:g} s")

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
        return self._injector.enforce(rule, f"drop the replies to {api} requests")

    @property
    def _injector(self) -> FaultInjector:
        if not self._running:
            raise ClusterError("The cluster is not running. Use it inside `with Cluster() as ...`.")
        return self._running

    @property
    def _local(self) -> LocalCluster:
        return self._injector.cluster

    @property
    def _endpoint(self) -> Endpoint:
        if not (running := self._local.running_brokers()):
            raise ClusterError("No broker is running.")
        return Endpoint(",".join(map(self._local.address, running)), self._local.security)


def _as_text(values: Mapping[str, str | int | float | bool] | None) -> dict[str, str]:
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in (values or {}).items()
    }


def _refuse(note: str) -> None:
    """`kl-cluster` only prints a note about a misspelt setting, but a test must fail on one."""
    if not note.endswith("has no effect here."):
        raise ClusterError(note)
    warnings.warn(note, stacklevel=1)  # It is a real setting of Kafka's.
