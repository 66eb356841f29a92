"""One broker on a kept directory, which is laid out as an embedded local cluster's is."""

import contextlib
import time
from dataclasses import replace

from kafkalite.broker.broker import run_broker
from kafkalite.broker.log.os_disk import OsDisk
from kafkalite.client import Security
from kafkalite.local.embedded.thread_runner import ThreadRunner
from kafkalite.local.server import broker_files
from kafkalite.store.durable_tree import DurableTree
from tests.support.ports import free_port

DATA, STORE, DUMP = "broker-1/data", "embedded/data/znodes", "znodes.json"
PASSING = "passing-znodes.json"  # those that a lone, stopped broker does not leave
ALICE = {"username": "alice", "password": "not-a-secret"}


class _NamelessDisk(OsDisk):
    boot_id = None


class KeptBroker:
    """Its clock starts at `now_ms`, so that nothing that was kept ever expires."""

    def __init__(self, directory, now_ms, tree=None):
        self.address, self.login_address = (f"127.0.0.1:{free_port()}" for _ in range(2))
        self.alice = Security(**ALICE, tls=False)
        self._directory, self._tree = directory, tree
        self._skew_ms = now_ms - time.time_ns() // 1_000_000
        self._files = broker_files(directory, 1)
        self._files.configure(
            {
                "broker.id": "1",
                "log.dirs": str(directory / DATA),
                "zookeeper.connect": "embedded",
                "listeners": f"PLAINTEXT://{self.address},SASL_PLAINTEXT://{self.login_address}",
                "sasl.enabled.mechanisms": "SCRAM-SHA-512",
                "authorizer.class.name": "kafka.security.authorizer.AclAuthorizer",
                "super.users": "User:ANONYMOUS",
                "offsets.topic.num.partitions": "1",
                "transaction.state.log.num.partitions": "1",
                "log.cleaner.backoff.ms": "50",
            }
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.stop()

    def start(self):
        (self._directory / STORE).parent.mkdir(parents=True, exist_ok=True)
        tree = self._tree or DurableTree(self._directory / STORE)
        self._brokers = ThreadRunner(self._directory, tree, self._run)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.stop)
            self._brokers.start_brokers([1], 60)
            on_failure.pop_all()

    def stop(self):
        self._brokers.stop_all()

    @property
    def is_running(self):
        return self._brokers.broker(1).state == "running"

    @property
    def log(self):
        return self._files.log.read_text()

    async def _run(self, config, host, stop_requested, task_status):
        def now_ms():
            return host.now_ms() + self._skew_ms

        plain = replace(host, name="kafka1.example.com", disk=_NamelessDisk(), now_ms=now_ms)
        await run_broker(config, plain, stop_requested, task_status=task_status)
