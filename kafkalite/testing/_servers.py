"""The two ways to run a test's brokers, behind one interface. Callers check the brokers' states."""

import contextlib
import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import trio

from kafkalite.broker.config import BrokerConfig
from kafkalite.broker.host import Host
from kafkalite.broker.metadata import table, znodes
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.process.main import raise_descriptor_limit
from kafkalite.client import Security
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.embedded.brokers import EmbeddedBrokers
from kafkalite.local.errors import ClusterError
from kafkalite.local.keyring import Keyring
from kafkalite.local.member import State
from kafkalite.local.plan import make_plan
from kafkalite.net.network import Address
from kafkalite.store.threaded import ThreadedClient
from kafkalite.store.tree import Tree
from kafkalite.system.processes import StartError
from kafkalite.testing._hooks import run_with_hooks

_START_TIMEOUT_S = 60


class Servers(Protocol):
    ports: dict[int, int]
    keyring: Keyring | None  # if the cluster is secured

    @property
    def security(self) -> Security | None:
        return self.keyring.broker.security if self.keyring else None

    def running(self) -> list[int]:
        return [broker_id for broker_id in self.ports if self.state(broker_id) == "running"]

    def controller(self) -> int | None:
        """Whoever holds the znode, running or not."""
        holder = self.znodes(znodes.CONTROLLER).get(znodes.CONTROLLER)
        return int(json.loads(holder)["brokerid"]) if holder else None

    def state(self, broker_id: int) -> State: ...

    def znodes(self, root: str) -> dict[str, bytes]: ...

    def check_can_hold(self, seconds: float) -> None:
        """Raise unless a dead broker's session can be made to last this long."""

    def kill(self, broker_id: int, hold_session_s: float) -> None: ...

    def stop(self, broker_id: int) -> None: ...

    def start(self, broker_id: int) -> None: ...

    def pause(self, broker_id: int) -> None: ...

    def resume(self, broker_id: int) -> None: ...


class Threads(Servers):
    """Embedded in the test's own process, since a new one would take too long to import it all."""

    def __init__(
        self,
        directory: Path,
        count: int,
        settings: Mapping[str, str],
        secure: bool,
        stack: contextlib.ExitStack,
    ) -> None:
        plan = make_plan(None, count, 0, None, True, settings, stack, _refuse, secure=secure)
        self.ports = dict(zip(plan.broker_ids, plan.ports, strict=True))
        self.keyring = Keyring(directory) if secure else None
        plan.configure(directory)
        raise_descriptor_limit()
        self._brokers = EmbeddedBrokers(directory, Tree(), _run_embedded)
        stack.callback(self._brokers.close, abruptly=True)
        self._brokers.start(plan.broker_ids, _START_TIMEOUT_S)
        if self.keyring:
            self.keyring.enrol(self.keyring.admin, plan.ports)

    def state(self, broker_id: int) -> State:
        return self._brokers.state(broker_id)

    def znodes(self, root: str) -> dict[str, bytes]:
        return self._brokers.store.znodes(root)

    def check_can_hold(self, seconds: float) -> None:
        """The embedded store holds a session for as long as it is told to."""

    def kill(self, broker_id: int, hold_session_s: float) -> None:
        self._brokers.threads[broker_id].kill(hold_session_s)

    def stop(self, broker_id: int) -> None:
        self._brokers.threads[broker_id].stop()

    def start(self, broker_id: int) -> None:
        self._brokers.start([broker_id], _START_TIMEOUT_S)

    def pause(self, broker_id: int) -> None:
        self._brokers.threads[broker_id].pause()

    def resume(self, broker_id: int) -> None:
        self._brokers.threads[broker_id].resume()


class Processes(Servers):
    def __init__(
        self,
        directory: Path,
        count: int,
        settings: Mapping[str, str],
        secure: bool,
        stack: contextlib.ExitStack,
    ) -> None:
        self._session_timeout_s = Settings.static(settings)[table.SESSION_TIMEOUT_MS] / 1000
        cluster = LocalCluster(directory, broker_module="kafkalite.testing._broker")
        self._cluster = stack.enter_context(cluster)
        try:
            cluster.up(
                brokers=count,
                port=0,
                embedded=False,
                secure=secure,
                settings=settings,
                notify=_refuse,
            )
        except StartError as error:
            raise ClusterError(str(error)) from None
        stack.callback(cluster.down, abruptly=True)
        self.keyring = cluster.keyring if secure else None
        self.ports = {id_: Address.parse(cluster.address(id_)).port for id_ in cluster.broker_ids}

    def state(self, broker_id: int) -> State:
        return self._cluster.broker(broker_id).state

    def znodes(self, root: str) -> dict[str, bytes]:
        return self._cluster.znodes(root)

    def check_can_hold(self, seconds: float) -> None:
        # A broker's last ping may be a third of the timeout old when it dies.
        if seconds > (limit := self._session_timeout_s * 2 / 3):
            raise ClusterError(
                f"A real ZooKeeper may notice the death after {limit:g} s, so detect_after cannot "
                f"be {seconds:g}. Raise the setting zookeeper.session.timeout.ms, or run embedded."
            )

    def kill(self, broker_id: int, hold_session_s: float) -> None:
        self._cluster.kill(broker_id)

    def stop(self, broker_id: int) -> None:
        self._cluster.stop(broker_id)

    def start(self, broker_id: int) -> None:
        self._cluster.start(broker_id, _START_TIMEOUT_S, in_sync=False)

    def pause(self, broker_id: int) -> None:
        self._cluster.pause(broker_id)

    def resume(self, broker_id: int) -> None:
        self._cluster.resume(broker_id)


async def _run_embedded(
    config: BrokerConfig,
    host: Host,
    stop_requested: trio.Event,
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    link = host.connect_store
    assert isinstance(link, ThreadedClient)

    def set_store_cut(is_cut: bool) -> None:
        (link.cut if is_cut else link.heal)("fault")

    await run_with_hooks(config, host, stop_requested, set_store_cut, task_status)


def _refuse(note: str) -> None:
    """What a command would only remark on, a misspelt setting, must not let a test pass."""
    if not note.endswith("has no effect here."):
        raise ClusterError(note)
    warnings.warn(note, stacklevel=1)  # It is a real setting of Kafka's.
