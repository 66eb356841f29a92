"""Three brokers and their ZooKeeper ensemble, each server on a host of its own."""

import itertools
import logging
import os
import time

from confluent_kafka.admin import AdminClient, NewTopic

from kafkalite.client.blocking import Admin
from kafkalite.local.interrupts import interrupts_deferred
from kafkalite.local.quorum import format_directory
from kafkalite.local.readiness import find_obstacle
from tests.support.chaos.network import open_network
from tests.support.chaos.servers import CLUSTER_ID, Broker, Voter, ZooKeeper
from tests.support.history import Violation

BROKER_IDS = (1, 2, 3)
# A partition for each order of replicas, so every broker leads two and follows four.
ASSIGNMENT = [list(order) for order in itertools.permutations(BROKER_IDS)]
PARTITIONS = range(len(ASSIGNMENT))
PATIENCE_S = 60

logger = logging.getLogger(__name__)


class Watch:
    """Waits that end as soon as a server or a client fails."""

    def __init__(self, watched=()):
        self.watched = list(watched)  # anything with a `check` method

    def wait_out(self, find_obstacle, interval_s=0.05):
        """`find_obstacle` says what is still wrong, or returns None."""
        start, logged = time.monotonic(), 0
        while obstacle := find_obstacle():
            self.check()
            if (waited := int(time.monotonic() - start)) >= PATIENCE_S:
                raise Violation(f"after {PATIENCE_S} s, {obstacle}")
            if waited > logged:
                logger.debug("after %d s, %s", logged := waited, obstacle)
            time.sleep(interval_s)

    def check(self):
        for each in self.watched:
            each.check()

    def stop(self, *servers):
        for server in servers:
            server.terminate()
        self.wait_out(lambda: next((f"{s} still runs" for s in servers if s.is_stopping), None))


class Testbed(Watch):
    def __init__(self, directory, *, zookeepers, broker_settings, tick_ms, kraft=False):
        """With `kraft`, `zookeepers` are the quorum's voters."""
        kind, word = (Voter, "voter") if kraft else (ZooKeeper, "zookeeper")
        broker_names = {id_: f"broker-{id_}" for id_ in BROKER_IDS}
        zookeeper_names = [f"{word}-{number + 1}" for number in range(zookeepers)]
        self.network = network = open_network([*broker_names.values(), *zookeeper_names])
        self.brokers = {id_: Broker(name, directory, network) for id_, name in broker_names.items()}
        self.zookeepers = [kind(name, directory, network) for name in zookeeper_names]
        self.servers = [*self.brokers.values(), *self.zookeepers]
        self.workers = []  # of a stream application, if there is one
        super().__init__(self.servers)
        if kraft:
            self._configure_brokers(broker_settings | self._configure_voters())
            for server in self.servers:
                format_directory(server.config, CLUSTER_ID)
        else:
            self._configure_zookeepers(tick_ms)
            connect = ",".join(each.address for each in self.zookeepers)
            self._configure_brokers(broker_settings | {"zookeeper.connect": connect})

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        with interrupts_deferred():
            for server in self.servers:
                server.kill()

    def client_settings(self, brokers=None):
        return confluent_settings(broker.address for broker in brokers or self.brokers.values())

    def own_admin(self):
        return Admin([broker.address for broker in self.brokers.values()])

    def admin(self):
        return AdminClient(self.client_settings())

    def up(self):
        for zookeeper in self.zookeepers:
            zookeeper.start()
        self.wait_out(self._zookeeper_obstacle)
        for broker in self.brokers.values():
            broker.start()
        self.converge()

    def create_topic(self, name, settings):
        admin = self.admin()
        topic = NewTopic(name, len(ASSIGNMENT), replica_assignment=ASSIGNMENT, config=settings)
        admin.create_topics([topic])[name].result(PATIENCE_S)
        self.converge()

    def view(self):
        """The metadata of the longest-running broker that answers, or None."""
        brokers = sorted(self.brokers.values(), key=lambda broker: broker.started_at)
        return next(filter(None, (broker.view() for broker in brokers if broker.is_up)), None)

    def converge(self):
        """Wait until every server is back and every replica is in sync."""
        self.wait_out(lambda: self._zookeeper_obstacle() or self._broker_obstacle())

    def _zookeeper_obstacle(self):
        return next((f"{each} does not serve" for each in self.zookeepers if not each.mode()), None)

    def _broker_obstacle(self):
        views = {id_: broker.view() for id_, broker in self.brokers.items()}
        if obstacle := find_obstacle(views):
            return obstacle
        first, *others = (_leaderships(view) for view in views.values())
        return None if all(each == first for each in others) else "the brokers disagree on leaders"

    def _configure_zookeepers(self, tick_ms):
        network = self.network
        members = {
            f"server.{n}": f"{network.address(each.name)}:{network.new_port()}:{network.new_port()}"
            for n, each in enumerate(self.zookeepers, start=1)
        }
        for number, zookeeper in enumerate(self.zookeepers, start=1):
            (zookeeper.data / "myid").write_text(f"{number}\n")
            zookeeper.configure(
                {
                    "dataDir": zookeeper.data,
                    "clientPort": zookeeper.port,
                    "clientPortAddress": network.bind_address(zookeeper.name),
                    "sslQuorum": "false",  # Nobody else is on this network.
                    "tickTime": tick_ms,
                    "initLimit": 15,
                    "maxClientCnxns": 0,
                    # An election left waiting backs off to a minute, and outlasts its fault.
                    "fastleader.maxNotificationInterval": 1000,
                    **members,
                }
            )

    def _configure_voters(self):
        """Returns the settings by which a broker finds them."""
        voters = dict(enumerate(self.zookeepers, start=101))
        shared = {
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(f"{n}@{v.address}" for n, v in voters.items()),
            "controller.listener.requires.login": "false",  # Nobody else is on this network.
            "metadata.log.max.record.bytes.between.snapshots": 20_000,
        }
        for node_id, voter in voters.items():
            listener = f"CONTROLLER://{self.network.bind_address(voter.name)}:{voter.port}"
            own = {"node.id": node_id, "listeners": listener, "log.dirs": voter.data}
            voter.configure(shared | own | {"process.roles": "controller"})
        return shared | {"process.roles": "broker"}

    def _configure_brokers(self, settings):
        for id_, broker in self.brokers.items():
            bind_address = self.network.bind_address(broker.name)
            broker.configure(
                {
                    "broker.id": id_,
                    "listeners": f"PLAINTEXT://{bind_address}:{broker.port}",
                    "advertised.listeners": f"PLAINTEXT://{broker.address}",
                    "log.dirs": broker.data,
                    **settings,
                }
            )


def confluent_settings(addresses):
    settings = {"bootstrap.servers": ",".join(addresses), "enable.metrics.push": False}
    if contexts := os.environ.get("KL_LIBRDKAFKA_DEBUG"):  # such as broker,metadata,eos
        # To stderr, with true times. A logger gets each line only at the client's next poll.
        return {**settings, "debug": contexts}
    return {**settings, "logger": logging.getLogger("librdkafka")}


def partitions_of(view, topic):
    return [
        partition for each in view.topics if each.name == topic for partition in each.partitions
    ]


def _leaderships(view):
    return {
        (topic.name, partition.partition_index): (partition.leader_id, partition.leader_epoch)
        for topic in view.topics
        for partition in topic.partitions
    }
