"""The newest Apache Kafka, which has no ZooKeeper mode. The first broker is the controller too."""

import subprocess
from pathlib import Path

from tests.support import maven
from tests.support.apache_kafka import jvm
from tests.support.apache_kafka.cluster import LIKE_KAFKALITE, KafkaCluster
from tests.support.ports import free_port

USER, PASSWORD = "ada", "ada-secret"
LOGIN_LIFETIME_S = 2

_CLUSTER_ID = "a2Fma2FsaXRlLXRlc3RzIQ"
_PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule"


class KraftCluster(KafkaCluster):
    """Each broker also has a listener whose PLAIN logins soon expire."""

    def __init__(self, directory, brokers=3, settings=None):
        self._login_ports = {}
        self._controller = f"127.0.0.1:{free_port()}"
        super().__init__(directory, None, brokers, LIKE_KAFKALITE | (settings or {}))

    @property
    def login_bootstrap(self):
        return ",".join(f"127.0.0.1:{port}" for port in self._login_ports.values())

    def __enter__(self):
        for id_ in self.broker_ids:
            arguments = "format", "--cluster-id", _CLUSTER_ID, "--config", self.properties(id_)
            command = _command("kafka.tools.StorageTool", *arguments)
            done = subprocess.run(command, capture_output=True, text=True, timeout=120)
            assert not done.returncode, done.stderr
        return super().__enter__()

    def _own_settings(self, broker_id):
        self._login_ports[broker_id] = free_port()
        listeners = [
            f"PLAINTEXT://{self.address(broker_id)}",
            f"SASL_PLAINTEXT://127.0.0.1:{self._login_ports[broker_id]}",
        ]
        is_controller = broker_id == 1
        return {
            "node.id": broker_id,
            "process.roles": "broker,controller" if is_controller else "broker",
            "controller.quorum.voters": f"1@{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT"
            ),
            "listeners": ",".join(listeners + [f"CONTROLLER://{self._controller}"] * is_controller),
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
                f'{_PLAIN} required user_{USER}="{PASSWORD}";'
            ),
            "connections.max.reauth.ms": LOGIN_LIFETIME_S * 1000,
        }

    def _command(self, broker_id):
        return _command("kafka.Kafka", self.properties(broker_id))


def _command(main_class, *arguments):
    jars = maven.jars("apache-kafka-4", Path(__file__).with_name("pom-4.xml"))
    options = [*jvm.QUICK, "-Dlog4j2.level=INFO"]
    return jvm.command([f"{jars}/*"], main_class, *arguments, options=options)
