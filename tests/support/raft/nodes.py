"""Nodes in KRaft mode, each started from a file of its own, as an operator does it."""

from kafkalite.client.blocking import Consumer, Producer
from kafkalite.system.properties import format_properties
from tests.support.commands import run
from tests.support.ports import free_port

CLUSTER_ID = "MkU3OEVBNTcwNTJENDM2Qk"


class Node:
    def __init__(self, directory, node_id, roles="broker,controller"):
        self.id, self.roles = node_id, roles
        self.data, self.file = directory / f"data-{node_id}", directory / f"{node_id}.properties"
        self.broker, self.controller = (f"localhost:{free_port()}" for _ in range(2))

    def configure(self, settings):
        listeners = {
            "broker": f"PLAINTEXT://{self.broker}",
            "controller": f"CONTROLLER://{self.controller}",
        }
        own = {
            "process.roles": self.roles,
            "node.id": str(self.id),
            "listeners": ",".join(listeners[role] for role in self.roles.split(",")),
            "controller.listener.names": "CONTROLLER",
            "log.dirs": str(self.data),
        }
        self.file.write_text(format_properties(own | settings))
        return self

    def format(self, *flags):
        return run("kl-storage", "format", "-t", CLUSTER_ID, "-c", self.file, *flags).stdout

    def start(self):
        """The `state_dir` fixture kills what is left running."""
        return run("kl-server-start", "-daemon", self.file).stdout

    def stop(self):
        run("kl-server-stop", self.file)

    @property
    def directory_id(self):
        return (self.data / "meta.properties").read_text().partition("directory.id=")[2].strip()


def static(*voters):
    return {"controller.quorum.voters": ",".join(f"{v.id}@{v.controller}" for v in voters)}


def dynamic(*voters):
    return {"controller.quorum.bootstrap.servers": ",".join(v.controller for v in voters)}


def write(bootstrap, topic, values, **options):
    with Producer(bootstrap, **options) as producer:
        for value in values:
            producer.send(topic, value, partition=0)


def read(bootstrap, topic, count, **options):
    values = []
    with Consumer(bootstrap, offset_reset="earliest", **options) as consumer:
        consumer.assign([(topic, 0)])
        while len(values) < count and (records := consumer.poll(timeout=60)):
            values += [record.value for record in records]
    return values
