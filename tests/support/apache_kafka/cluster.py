"""Kafka brokers as processes, behind the same few methods as `LocalCluster`."""

import re

from kafkalite.system.processes import spawn
from kafkalite.system.properties import format_properties
from tests.support.apache_kafka import jvm
from tests.support.ports import free_port

START_TIMEOUT_S = 180
_STARTED = re.compile(r"\[KafkaServer id=\d+\] started|Kafka Server started")

# kafkalite's defaults where they differ, so that both answer alike and no test waits 18 s.
LIKE_KAFKALITE = {
    "zookeeper.session.timeout.ms": 6000,
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 8,
    "transaction.state.log.num.partitions": 8,
    "log.cleaner.dedupe.buffer.size": 16 * 1024**2,
    # Kafka's default, as no value there means "the live brokers, up to 3".
    "default.replication.factor": 1,
}


class KafkaCluster:
    """As a context manager, it is started on entry and killed on exit."""

    def __init__(
        self, directory, zookeeper, brokers=3, settings=LIKE_KAFKALITE, jvm_options=jvm.QUICK
    ):
        self.directory = directory
        self.zookeeper = zookeeper
        self.broker_ids = range(1, brokers + 1)
        self._jvm_options = jvm_options
        self._ports = {id_: free_port() for id_ in self.broker_ids}
        self._children = {}
        replicas = min(brokers, 3)
        for id_ in self.broker_ids:
            values = {
                **self._own_settings(id_),
                "log.dirs": self.data(id_),
                "offsets.topic.replication.factor": replicas,
                "transaction.state.log.replication.factor": replicas,
                "transaction.state.log.min.isr": min(replicas, 2),
                **settings,
            }
            self.properties(id_).parent.mkdir(parents=True, exist_ok=True)
            self.properties(id_).write_text(
                format_properties({k: str(v) for k, v in values.items()})
            )

    def __enter__(self):
        try:
            self.start(*self.broker_ids)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info):
        for id_ in list(self._children):
            self.kill(id_)

    @property
    def bootstrap(self):
        return ",".join(map(self.address, self.broker_ids))

    @property
    def running(self):
        return sorted(self._children)

    def address(self, broker_id):
        return f"127.0.0.1:{self._ports[broker_id]}"

    def properties(self, broker_id):
        return self.directory / f"broker-{broker_id}" / "server.properties"

    def data(self, broker_id):
        return self.properties(broker_id).with_name("data")

    def process(self, broker_id):
        return self._children[broker_id].process

    def start(self, *broker_ids):
        for id_ in broker_ids:
            log = self.properties(id_).with_name("server.log")
            self._children[id_] = spawn(self._command(id_), log=log)
        for id_ in broker_ids:
            self._wait_started(id_)

    def stop(self, *broker_ids):
        """One after another."""
        for id_ in broker_ids:
            self._children.pop(id_).stop()

    def kill(self, broker_id):
        self._children.pop(broker_id).kill()

    def _own_settings(self, broker_id):
        return {
            "broker.id": broker_id,
            "listeners": f"PLAINTEXT://{self.address(broker_id)}",
            "zookeeper.connect": self.zookeeper,
        }

    def _command(self, broker_id):
        return jvm.broker_command(self.properties(broker_id), self._jvm_options)

    def _wait_started(self, broker_id):
        child = self._children[broker_id]
        if not child.wait_until(lambda: _STARTED.search(child.output()), START_TIMEOUT_S):
            raise AssertionError(
                f"Kafka broker {broker_id} did not start:\n{child.output()[-3000:]}"
            )
