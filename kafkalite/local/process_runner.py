"""Runs brokers as processes, on a real ZooKeeper (its own or a given one) or in KRaft mode."""

import contextlib
import os
import signal
from collections.abc import Iterable
from pathlib import Path

from kafkalite.local.broker_process import BROKER_MODULE, PausedError, spawn_broker
from kafkalite.local.errors import ClusterError
from kafkalite.local.interrupts import interrupts_deferred
from kafkalite.local.plan import Plan, plan_file, read_plan
from kafkalite.local.runner import Runner
from kafkalite.local.security_files import SecurityFiles
from kafkalite.local.server import ServerProcess, broker_files, zookeeper_files
from kafkalite.system.processes import StartError
from kafkalite_zk.server import read_config, start_server
from kafkalite_zk.server.installation import find_jars


class ProcessRunner(Runner):
    def __init__(
        self, directory: Path, *, detach: bool = False, module: str = BROKER_MODULE
    ) -> None:
        self._directory = directory
        self._detach = detach
        self._module = module
        self._zookeeper = ServerProcess(zookeeper_files(directory))
        self._brokers: dict[int, ServerProcess] = {}

    def broker(self, broker_id: int) -> ServerProcess:
        files = broker_files(self._directory, broker_id)
        return self._brokers.setdefault(broker_id, ServerProcess(files))

    def processes(self) -> list[ServerProcess]:
        # There is no plan before the first `up`, nor once the directory has been deleted.
        plan = Plan.load(plan_file(self._directory))
        return [*map(self.broker, plan.broker_ids if plan else self._brokers), self._zookeeper]

    def start_brokers(self, broker_ids: Iterable[int], timeout_s: float) -> None:
        """The brokers load their code while ZooKeeper starts, and look for it only after that."""
        if needs_zookeeper := self.has_lost_store():
            find_jars()  # This may download them, and Ctrl-C should not have to wait for that.
        self._format_new(broker_ids := list(broker_ids))
        reading, writing = os.pipe()
        with open(reading), open(writing, "w") as gate, contextlib.ExitStack() as killed_on_failure:
            starting = {}
            for broker_id in broker_ids:
                broker = self.broker(broker_id)
                spawning = spawn_broker(
                    broker.config,
                    log=broker.log,
                    detach=self._detach,
                    module=self._module,
                    gate_fd=reading,
                )
                with interrupts_deferred():
                    starting[broker_id] = killed_on_failure.enter_context(spawning)
                    broker.record(starting[broker_id].child)
            if needs_zookeeper:
                self._start_zookeeper()
            gate.close()
            for broker_id, each in starting.items():
                try:
                    each.wait_ready(timeout_s)
                except PausedError:
                    continue  # It may yet be resumed.
                except StartError as error:
                    raise ClusterError(f"Broker {broker_id} did not start: {error}") from None

    def _format_new(self, broker_ids: list[int]) -> None:
        cluster_id = read_plan(self._directory).cluster_id
        for broker in map(self.broker, broker_ids):
            if cluster_id and not (broker.data / "meta.properties").exists():
                from kafkalite.local.quorum import format_directory  # slow to import

                format_directory(broker.config, cluster_id)

    def stop_all(self) -> None:
        *brokers, zookeeper = self.processes()
        running = [process for broker in brokers if (process := broker.process)]
        for process in running:
            process.send_signal(signal.SIGTERM)
            process.send_signal(signal.SIGCONT)
        for process in running:
            process.wait(timeout_s=60)
        zookeeper.stop()

    def has_lost_store(self) -> bool:
        return read_plan(self._directory).owns_zookeeper and not self._zookeeper.process

    def znodes(self, root: str) -> dict[str, bytes]:
        if cluster_id := read_plan(self._directory).cluster_id:
            from kafkalite.local import quorum  # These are slow to import.

            return quorum.read_znodes(self.broker(1).config, cluster_id, root)
        from kafkalite.local.znode_reader import read_znodes
        from kafkalite_zk.access import Access, read_digest

        login = SecurityFiles(self._directory).zookeeper_login
        access = Access(read_digest(login) if login.exists() else None)
        return read_znodes(read_plan(self._directory).zookeeper, root, access)

    def _start_zookeeper(self) -> None:
        zookeeper = self._zookeeper
        zookeeper.configure(read_plan(self._directory).zookeeper_settings(zookeeper.data))
        config = read_config(zookeeper.config)
        with interrupts_deferred():
            zookeeper.record(start_server(config, log=zookeeper.log, detach=self._detach).child)
