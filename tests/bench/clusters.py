"""kafkalite and Apache Kafka, each with a ZooKeeper of its own, behind one interface.

Kafka has its scripts' JVM options, without JMX or the collector's log. As in kafkalite, the kernel
sizes its socket buffers and a deleted topic's files go at once. kafkalite's ZooKeeper starts with a
heap of 8 MB, the serial collector and only the quick JIT compiler, which is part of its lead in
memory and cold start. Neither side syncs before it acknowledges. kafkalite is told not to, since
brokers that share a machine otherwise would. A `durable` cluster is not told.
"""

import contextlib
import itertools
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path
from types import MappingProxyType

from kafkalite.client import BrokerError, UnavailableError
from kafkalite.client.blocking import Admin
from kafkalite.local.broker_process import BROKER_MODULE
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.process_runner import ProcessRunner
from kafkalite.local.readiness import ask_broker, find_obstacle
from kafkalite.local.server import ServerProcess, zookeeper_files
from kafkalite.system.processes import spawn
from kafkalite.system.properties import format_properties
from tests.bench import driver, usage
from tests.bench.results import KAFKA
from tests.bench.tls import TlsListeners
from tests.support.apache_kafka import jvm
from tests.support.apache_kafka.cluster import KafkaCluster
from tests.support.history import Violation
from tests.support.ports import free_port

PARTITIONS = 6
PATIENCE_S = 180
# Each retry asks for all of a topic's metadata, which for a large topic would be a load in itself.
GENTLY = {"backoff": "50ms"}

LARGE = {"size": 1000, "batch": 1_000_000}
SMALL = {"size": 100, "batch": 16384}
UNBATCHED = {"size": 100, "unbatched": True, "connections": 50}

# Its ZooKeeper client sends a heartbeat every 6 s, and gives up on a connection after 12.
_LONGEST_PAUSE_S = 5

# What Kafka's scripts pass, less JMX and the collector's log, which would only cost it more.
_STOCK_JVM = [
    "-server",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
    "-Djava.awt.headless=true",
]
# A compiler thread that ended would take the record of its CPU time with it.
METERED_JVM = [*_STOCK_JVM, "-XX:-UseDynamicNumberOfCompilerThreads"]
# Where Kafka's defaults would handicap it against kafkalite, which has no such settings.
_LIKE_OURS = {
    # It would keep a deleted topic's files for a minute, well into the next rounds.
    "log.segment.delete.delay.ms": 200,
    "log.initial.task.delay.ms": 1000,
    # Its followers would sit out a second when they reach a new partition before its leader does.
    "replica.fetch.backoff.ms": 50,
    # Sized by the kernel, instead of fixed at 100 and 64 KB.
    "socket.send.buffer.bytes": -1,
    "socket.receive.buffer.bytes": -1,
    "replica.socket.receive.buffer.bytes": -1,
}


class _Cluster:
    """As a context manager, it is started on entry. On exit it is killed, and leaves only logs.

    With `certificates`, the driver and the brokers themselves use TLS.
    """

    def __init__(self, parent, brokers=3, certificates=None, *, settings=None, durable=False):
        self.directory = Path(tempfile.mkdtemp(prefix=f"{self.label}-", dir=parent))
        self.broker_ids = range(1, brokers + 1)
        self.replicas = min(brokers, 3)
        self._tls = certificates and TlsListeners(certificates)
        self._topic_numbers = itertools.count()
        self._stack = contextlib.ExitStack()
        self._settings = {
            "min.insync.replicas": str(min(brokers, 2)),
            "leader.imbalance.check.interval.seconds": "300",  # the default, but for kl-cluster
            "log.cleaner.backoff.ms": "500",  # or compaction would sleep through a round
            **(settings or {}),
        }
        if not durable:
            self._settings["log.flush.interval.messages"] = str(2**63 - 1)  # Kafka's default

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.callback(self._remove_data)
            self._servers = self._launch(stack)
            self.bootstrap = self._servers.bootstrap
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exc_info):
        self._stack.close()

    def brokers(self):
        return usage.family(self._servers.process(id_).pid for id_ in self._running_ids())

    def processes(self):
        return [*self.brokers(), *usage.family([self._zookeeper_pid()])]

    def drive(self, command, topic, **flags):
        flags = {"replicas": self.replicas, "announce": True, **flags}
        gauges = self.gauges()
        with self.driving(command, topic, **flags) as load:
            return load.watched_report(gauges)

    @contextlib.contextmanager
    def metered(self):
        """Yield a dict that is filled at the end, with where the machine's time went."""
        gauges, beside = self.gauges(), {}
        yield beside
        beside.update(gauges.read())

    def driving(self, command, topic, **flags):
        if tls := self._tls:
            return driver.start(command, tls.bootstrap, topic, truststore=tls.truststore, **flags)
        return driver.start(command, self.bootstrap, topic, **flags)

    def new_name(self):
        return f"bench{next(self._topic_numbers)}"

    def create(self, partitions=PARTITIONS, configs=None, *, replicas=None, on=None):
        """`on` names the brokers that hold every partition, with the leader first."""
        name, configs = self.new_name(), dict(configs or {})
        replicas = len(on) if on else replicas or self.replicas
        if replicas == 1:
            configs["min.insync.replicas"] = 1
        shape = {"partitions": partitions, "replication_factor": replicas}
        with self._asking() as admin:
            placed = {"assignment": [on] * partitions} if on else shape
            admin.create_topic(name, configs=configs, **placed)
        self.settle(name)
        return name

    def delete(self, name):
        """Return once the files are gone, and with them any pages still to be written back."""
        with self._asking() as admin:
            admin.delete_topic(name)
        self.outwait(lambda: (left := self.folders(name)) and f"{left[0]} is not deleted")

    def clear(self):
        """Delete every topic but Kafka's own. It fails unless all brokers are up and in sync."""
        if set(self._running_ids()) != set(self.broker_ids):
            raise Violation(f"one of {self.label}'s brokers is not running")
        self.settle()
        for topic in self._view(1).topics:
            if not topic.is_internal:
                self.delete(topic.name)

    def folders(self, topic, broker_id="*"):
        return list(self.directory.glob(f"broker-{broker_id}/data/{topic}-*"))

    @contextlib.contextmanager
    def topic(self, partitions=PARTITIONS, configs=None, **placement):
        name = self.create(partitions, configs, **placement)
        yield name
        self.delete(name)

    def controller(self):
        return self._view(1).controller_id

    def settle(self, topic=None):
        """Wait until all brokers know of `topic`, and agree that every replica is in sync."""

        def unsettled():
            views = {id_: self._view(id_) for id_ in self.broker_ids}
            if obstacle := find_obstacle(views):
                return obstacle
            known = [{each.name for each in view.topics} for view in views.values()]
            return topic and not all(topic in names for names in known) and f"{topic} is unknown"

        self.outwait(unsettled)

    def fail_over(self, topic, victim, **flags):
        """Seconds from a SIGKILL until a connected client has written to every partition."""
        with self.driving("first-write", topic, wait=True, **flags) as writer:
            writer.report()
            usage.wait_quiet(self.processes())
            process, instant = self._servers.process(victim), time.time()
            process.send_signal(signal.SIGKILL)
            writer.tell(instant)
            seconds = writer.report()["seconds"]
        self._reap(victim)
        return seconds

    def revive(self, broker_id):
        """Seconds until the broker is back in sync. It is then given its partitions again."""
        began = time.monotonic()
        self._servers.start(broker_id)
        self.settle()
        seconds = time.monotonic() - began

        def misplaced():
            view = self._view(broker_id)
            partitions = (
                [each for topic in view.topics for each in topic.partitions] if view else []
            )
            if view and all(each.leader_id == each.replica_nodes[0] for each in partitions):
                return None
            with self._asking() as admin:
                admin.elect_leaders()
            return "leadership has not returned"

        self.outwait(misplaced)
        self.settle()
        return seconds

    @property
    def zookeeper(self):
        return self._servers.zookeeper

    def admin(self):
        return Admin(self.bootstrap, timeout=PATIENCE_S)

    @contextlib.contextmanager
    def _asking(self):
        """Kafka at times does the work and replies only at the timeout, so check the outcome."""
        with Admin(self.bootstrap, timeout=3) as admin, contextlib.suppress(UnavailableError):
            try:
                yield admin
            except BrokerError as error:
                if error.code != "REQUEST_TIMED_OUT":
                    raise

    def gauges(self):
        return usage.Gauges(broker_cores=usage.Meter(self.brokers()))

    def _view(self, broker_id):
        return ask_broker(int(self._servers.address(broker_id).rpartition(":")[2]))

    def _remove_data(self):
        for data in self.directory.glob("broker-*/data"):
            shutil.rmtree(data)

    def outwait(self, find):
        """Wait until `find()` no longer names an obstacle."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            began = time.monotonic()
            if not (obstacle := find()):
                return
            if began > deadline:
                raise Violation(f"{self.label}, after {PATIENCE_S} s: {obstacle}")
            # Asking about thousands of partitions is itself a load, so rest for as long.
            time.sleep(max(0.02, min(time.monotonic() - began, 1)))


class Kafkalite(_Cluster):
    """As kl-cluster runs it."""

    label = "kafkalite"
    SYNCING = MappingProxyType({})  # the settings of a topic that syncs, on a durable cluster

    def __init__(self, parent, brokers=3, certificates=None, *, module=BROKER_MODULE, **options):
        super().__init__(parent, brokers, certificates, **options)
        self._module = module

    def standing_aside(self):
        """Its sessions are too short for a pause, and it does next to nothing when idle."""
        return contextlib.nullcontext()

    def topics_command(self, *arguments):
        return [Path(sys.executable).with_name("kl-topics"), *arguments]

    def _launch(self, stack):
        runner = ProcessRunner(self.directory, module=self._module)
        cluster = stack.enter_context(LocalCluster(self.directory, runner=runner))
        cluster.up(brokers=len(self.broker_ids), port=0, embedded=False, settings=self._settings)
        stack.callback(cluster.down, abruptly=True)
        if self._tls:  # kl-cluster sets the listeners itself
            for id_ in self.broker_ids:
                cluster.stop(id_)
            for id_ in self.broker_ids:
                self._tls.add_to(cluster.broker(id_).config)
                cluster.start(id_)
        return cluster

    def _running_ids(self):
        return self._servers.running_brokers()

    def _zookeeper_pid(self):
        return ServerProcess(zookeeper_files(self.directory)).process.pid

    def _reap(self, broker_id):
        self._servers.broker(broker_id).kill()


class Kafka(_Cluster):
    """As its own scripts and sample files run it."""

    label = KAFKA
    SYNCING = MappingProxyType({"flush.messages": 1})

    def __init__(self, parent, brokers=3, certificates=None, **options):
        super().__init__(parent, brokers, certificates, **options)
        jvm.kafka_jars()  # Fetching them is no part of starting.

    def standing_aside(self):
        """Idle JVMs go on compiling and collecting, so they are paused for the other's round."""
        return usage.paused(self.brokers(), _LONGEST_PAUSE_S)

    def topics_command(self, *arguments):
        options = ["-Xmx256M", *_STOCK_JVM]
        return jvm.tool_command("org.apache.kafka.tools.TopicCommand", *arguments, options=options)

    def _launch(self, stack):
        address = self._spawn_zookeeper(stack)  # It is up before a broker has loaded its classes.
        options = ["-Xmx1G", "-Xms1G", *METERED_JVM]
        brokers, settings = len(self.broker_ids), self._settings | _LIKE_OURS
        cluster = KafkaCluster(self.directory, address, brokers, settings, options)
        for id_ in self.broker_ids if self._tls else ():
            self._tls.add_to(cluster.properties(id_))
        return stack.enter_context(cluster)

    def _spawn_zookeeper(self, stack):
        port, config = free_port(), self.directory / "zookeeper.properties"
        values = {
            "dataDir": str(self.directory / "zookeeper"),
            "clientPortAddress": "127.0.0.1",
            "clientPort": str(port),
            "maxClientCnxns": "0",
            "admin.enableServer": "false",
        }
        config.write_text(format_properties(values))
        main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
        command = jvm.tool_command(main, config, options=["-Xmx512M", "-Xms512M", *_STOCK_JVM])
        self._zookeeper = spawn(command, log=config.with_suffix(".log"))
        stack.callback(self._zookeeper.kill)
        return f"127.0.0.1:{port}"

    def gauges(self):
        brokers = self.brokers()
        return usage.Gauges(
            broker_cores=usage.Meter(brokers), jit_cores=usage.CompilerMeter(brokers)
        )

    def _running_ids(self):
        return self._servers.running

    def _zookeeper_pid(self):
        return self._zookeeper.process.pid

    def _reap(self, broker_id):
        self._servers.kill(broker_id)
