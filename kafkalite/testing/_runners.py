"""The two runners of a test's brokers. Both give each broker the hooks that faults need."""

from pathlib import Path

import trio

from kafkalite.broker.config import BrokerConfig
from kafkalite.broker.host import Host
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.settings import Settings
from kafkalite.local.embedded.thread_runner import ThreadRunner
from kafkalite.local.errors import ClusterError
from kafkalite.local.plan import read_plan
from kafkalite.local.process_runner import ProcessRunner
from kafkalite.store.threaded import ThreadedClient
from kafkalite.store.tree import Tree
from kafkalite.system.descriptors import raise_descriptor_limit
from kafkalite.testing._hooks import run_with_hooks


class HookedThreads(ThreadRunner):
    """In the test's own process, since a new one would take too long to import it all."""

    def __init__(self, directory: Path) -> None:
        raise_descriptor_limit()
        super().__init__(directory, Tree(), _run_embedded)

    def hold_session(self, broker_id: int, seconds: float) -> None:
        """Have the session of a broker that is about to be killed outlast it by `seconds`."""
        self.broker(broker_id).session_hold_s = seconds


class HookedProcesses(ProcessRunner):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory, module="kafkalite.testing._broker")

    def hold_session(self, broker_id: int, seconds: float) -> None:
        """A real ZooKeeper cannot be told to, so this only checks that its timeout is enough."""
        plan = read_plan(self._directory)
        kraft_timeout = config_keys.QUORUM_SESSION_TIMEOUT_MS
        timeout = kraft_timeout if plan.voter_ports else config_keys.SESSION_TIMEOUT_MS
        # A broker's last ping may be a third of the timeout old when it dies.
        if seconds > (limit := Settings.static(plan.settings)[timeout] / 1000 * 2 / 3):
            raise ClusterError(
                f"The death may be noticed after {limit:g} s, so detect_after cannot "
                f"be {seconds:g}. Raise the setting {timeout.name}, or run embedded."
            )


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
