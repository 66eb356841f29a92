"""The brokers of an embedded cluster, and the store that they share."""

from collections.abc import Iterable
from pathlib import Path

from kafkalite.broker.broker import run_broker
from kafkalite.broker.config import read_config
from kafkalite.local.embedded.broker_thread import BrokerThread, RunBroker
from kafkalite.local.member import State, broker_files
from kafkalite.store.threaded import ThreadedZooKeeper
from kafkalite.store.tree import Tree


class EmbeddedBrokers:
    """`directory` is laid out as a local cluster's is."""

    def __init__(self, directory: Path, tree: Tree, run: RunBroker = run_broker) -> None:
        self.store = ThreadedZooKeeper(tree)
        self.threads: dict[int, BrokerThread] = {}  # each broker's latest run
        self._directory = directory
        self._run = run

    def state(self, broker_id: int) -> State:
        return thread.state if (thread := self.threads.get(broker_id)) else "stopped"

    def start(self, broker_ids: Iterable[int], timeout_s: float) -> None:
        """Return once all have joined the cluster. If one cannot, none is left running."""
        started = []
        try:
            for broker_id in broker_ids:
                files = broker_files(self._directory, broker_id)
                config = read_config(str(files.config))
                self.threads[broker_id] = BrokerThread(self._run, config, files.log, self.store)
                started.append(self.threads[broker_id])
            for thread in started:
                thread.wait_started(timeout_s)
        except BaseException:
            for thread in started:
                thread.kill()
            raise

    def close(self, *, abruptly: bool) -> None:
        threads = list(self.threads.values())
        if not abruptly:
            for thread in threads:  # All at once: there is nobody left to hand over to.
                thread.request_stop()
        for thread in threads:
            (thread.kill if abruptly else thread.stop)()
        self.store.close()
