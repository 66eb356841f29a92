"""Runs each broker as a thread of this process, and the store that they share as another."""

from collections.abc import Iterable
from pathlib import Path

from kafkalite.broker.broker import run_broker
from kafkalite.broker.process.main import EXPECTED_ERRORS, explain
from kafkalite.local.embedded.broker_thread import BrokerThread, RunBroker
from kafkalite.local.errors import ClusterError
from kafkalite.local.runner import Runner
from kafkalite.local.server import ServerProcess
from kafkalite.store.threaded import ThreadedZooKeeper
from kafkalite.store.tree import Tree


class ThreadRunner(Runner):
    """Its store runs from the start, until `stop_all` or `kill_all`."""

    def __init__(self, directory: Path, tree: Tree, run: RunBroker = run_broker) -> None:
        self._directory = directory
        self._run = run
        self._store = ThreadedZooKeeper(tree)
        self._threads: dict[int, BrokerThread] = {}  # each broker's latest run

    def broker(self, broker_id: int) -> BrokerThread:
        return self._threads.get(broker_id) or BrokerThread(self._directory, broker_id)

    def processes(self) -> list[ServerProcess]:
        return []

    def start_brokers(self, broker_ids: Iterable[int], timeout_s: float) -> None:
        started = []
        try:
            for broker_id in broker_ids:
                thread = BrokerThread(self._directory, broker_id)
                thread.start(self._run, self._store)
                self._threads[broker_id] = thread
                started.append(thread)
            for thread in started:
                thread.wait_started(timeout_s)
        except BaseException as error:
            for thread in started:
                thread.kill()
            if isinstance(error, EXPECTED_ERRORS):
                raise ClusterError(explain(error)) from None
            raise

    def stop_all(self) -> None:
        threads = list(self._threads.values())
        for thread in threads:
            thread.request_stop()
        for thread in threads:
            thread.stop()
        self._store.close()

    def kill_all(self) -> None:
        for thread in list(self._threads.values()):
            thread.kill()
        self._store.close()

    def has_lost_store(self) -> bool:
        return not self._store.is_running

    def znodes(self, root: str) -> dict[str, bytes]:
        return self._store.znodes(root)
