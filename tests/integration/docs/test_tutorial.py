"""docs/learn/tutorial.md from top to bottom: its own commands, and what it says will happen."""

import contextlib
import itertools
import json
import re
import time

import pytest

from kafkalite.client import UnavailableError, blocking
from kafkalite.protocol.errors import ErrorCode
from kafkalite_zk.server.probe import grants_session
from tests.support.ports import free_ports
from tests.support.tutorial import PORTS, Reader
from tests.support.wait import wait_until
from tests.support.wire import Wire

PARTITION = re.compile(r"Partition: \d+\tLeader: (\w+)\tReplicas: (\S+)\tIsr: (\S*)")
BROKERS = {"0", "1", "2"}


@pytest.mark.needs_java
@pytest.mark.timeout(400)
def test_the_tutorial(tmp_path):
    with contextlib.closing(Reader(tmp_path, free_ports(len(PORTS)))) as reader:
        Tutorial(reader).follow()


def partitions(description):
    """The leader, replicas and ISR of each."""
    return [
        (leader, set(replicas.split(",")), set(isr.split(",")))
        for leader, replicas, isr in PARTITION.findall(description)
    ]


def column(table, heading):
    headings, *rows = (line.split() for line in table.splitlines() if line)
    return sorted(int(row[headings.index(heading)]) for row in rows)


class Tutorial:
    def __init__(self, reader):
        self.reader = reader
        self.numbers = itertools.count()
        self.servers = []
        self.typed = []  # into the producer that is running

    def follow(self):
        self.reader.install()
        self.start_zookeeper_and_a_broker()
        self.create_a_topic()
        self.add_two_brokers()
        self.misspell_a_topic()
        self.manage_topics()
        self.write_and_read()
        self.share_the_work()
        self.read_again()
        self.kill_the_first_broker()
        self.bring_it_back()
        self.clean_up()
        assert not self.reader.unread

    def start_zookeeper_and_a_broker(self):
        reader = self.reader
        reader.edit("zookeeper.properties")
        reader.edit("server.properties")
        self.servers.append(reader.start(reader.take("zookeeper-server-start.sh")))
        wait_until(lambda: grants_session("127.0.0.1", reader.ports[2181]), "ZooKeeper", 90)
        self.first_broker = self.start_broker("server.properties")
        self.wait_for_brokers(1)
        assert (reader.directory / "kafka/data/zookeeper/version-2").is_dir()

    def create_a_topic(self):
        reader = self.reader
        reader.sees(reader.do("--replication-factor 1"))
        wait_until((reader.directory / "kafka/data/broker-0/first_topic-2").is_dir, "the partition")
        error = reader.run(reader.take("--replication-factor 3"), fails=True)
        assert re.search(r"(?i)replication factor.* 3 .* 1\b", error)

    def add_two_brokers(self):
        reader = self.reader
        reader.do("cp ")
        reader.do("cp ")
        for name in "server-1.properties", "server-2.properties":
            reader.edit(name)
        for name in "server-1.properties", "server-2.properties":
            self.start_broker(name)
        self.wait_for_brokers(3)
        reader.do("--replication-factor 3")
        reader.sees(description := reader.do("--describe"))
        assert sorted(partitions(description)) == [(id, BROKERS, BROKERS) for id in "012"]
        assert json.loads(reader.do("get /controller"))["brokerid"] == 0

    def misspell_a_topic(self):
        """The broker that a client asks decides whether to create it, so each one is asked."""
        for port in PORTS[1:]:
            with Wire(f"127.0.0.1:{self.reader.ports[port]}") as wire:
                topic = wire.describe("frist_topic", create=True)
            assert topic.error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, port
        write = self.reader.localise("kafka-console-producer.sh --bootstrap-server localhost:9092")
        assert "not exist" in self.reader.run(f"{write} --topic frist_topic", fails=True, input="x")

    def manage_topics(self):
        reader = self.reader
        reader.do("--create")
        reader.run(alter := reader.take("--partitions 5"))
        assert [len(replicas) for _, replicas, _ in partitions(reader.do("--describe"))] == [3] * 5
        assert "5 partitions" in reader.run(alter.replace("ons 5", "ons 4"), fails=True)
        reader.do("--delete")
        reader.sees(reader.do("--list"))

    def write_and_read(self):
        reader = self.reader
        self.start_producer()
        early = self.type(4)
        with self.admin() as admin:
            keys = [("first_topic", index) for index in range(3)]
            wait_until(lambda: sum(admin.list_offsets(keys).values()) == 4, "the early lines")
            assert sorted(admin.list_offsets(keys).values()) == [1, 1, 2]
            settings = admin.describe_configs("topic", "first_topic")["first_topic"]
            assert int(settings["retention.ms"].value) == 7 * 24 * 3600 * 1000

        consumer = reader.start(reader.take("kafka-console-consumer.sh"))

        def reads_every_partition():
            """Only its output shows that a consumer has found the end of the log."""
            self.type(3)
            return len({self.typed.index(line) % 3 for line in consumer.lines}) == 3

        wait_until(reads_every_partition, "the consumer to start")
        typed_at = time.monotonic()
        consumer.wait_for(self.type(3))
        assert time.monotonic() - typed_at < 3
        consumer.ctrl_c()
        assert not set(early) & set(consumer.lines)

        self.replay_first_topic = reader.take("--from-beginning")
        consumer = reader.start(self.replay_first_topic)
        consumer.wait_for(self.typed)
        consumer.ctrl_c()
        assert sorted(consumer.lines) == self.typed
        self.first_topic = self.typed
        self.producer.ctrl_c()

    def share_the_work(self):
        reader = self.reader
        self.start_producer()
        join, describe = reader.take("--group my-app"), reader.take("--members")

        def expect(shares):
            self.wait_for_members(len(shares))
            assert column(reader.run(describe), "#PARTITIONS") == shares

        members = [reader.start(join), reader.start(join)]
        expect([1, 2])
        assert sorted(self.type_six(members)) == [2, 4]
        members.append(reader.start(join))
        expect([1, 1, 1])
        assert self.type_six(members) == [2, 2, 2]
        members.append(reader.start(join))
        expect([0, 1, 1, 1])
        counts = self.type_six(members)
        assert sorted(counts) == [0, 2, 2, 2]
        assert sorted(line for member in members for line in member.lines) == self.typed

        members.pop(counts.index(2)).crash()
        crashed_at = time.monotonic()
        self.type_six(members)
        assert time.monotonic() - crashed_at > 5
        expect([1, 1, 1])
        assert self.type_six(members) == [2, 2, 2]

        audit = reader.start(reader.take("--group audit"))
        audit.wait_for(self.typed)
        assert sorted(audit.lines) == self.typed
        for consumer in audit, *members:
            consumer.ctrl_c()
        with self.admin() as admin:
            assert admin.describe_group("my-app").state == "Empty"
        assert column(reader.do("--describe"), "LAG") == [0, 0, 0]
        reader.sees(reader.do("--list"))

    def read_again(self):
        reader = self.reader
        reset = reader.take("--reset-offsets")
        assert column(reader.run(reset), "NEW-OFFSET") == [0, 0, 0]
        self.consumer = reader.start(reader.take("--group my-app"))
        self.consumer.wait_for(self.typed)
        assert "Stable" in reader.run(reset, fails=True)

    def kill_the_first_broker(self):
        reader = self.reader
        self.first_broker.crash()
        self.servers.remove(self.first_broker)
        self.consumer.wait_for(late := self.type(6))
        assert sorted(self.consumer.lines) == self.typed
        assert json.loads(reader.do("get /controller"))["brokerid"] in (1, 2)
        reader.sees(description := reader.run(reader.take("--describe --topic second_topic")))
        for leader, replicas, isr in partitions(description):
            assert (leader in isr, replicas, isr) == (True, BROKERS, {"1", "2"})

        self.audit = reader.start(reader.take("--group audit --from-beginning"))
        self.audit.wait_for(late)
        assert sorted(self.audit.lines) == late
        leaders = [leader for leader, _, _ in partitions(reader.do("--topic first_topic"))]
        assert leaders == ["none"] * 3

        write = reader.localise("kafka-console-producer.sh --bootstrap-server localhost:9093")
        # Only a write with acks=all is refused for want of in-sync replicas.
        with self.admin() as admin:
            admin.alter_configs("topic", "second_topic", {"min.insync.replicas": "3"})
        write += " --topic second_topic --producer-property delivery.timeout.ms=2000"
        assert "min.insync.replicas" in reader.run(write, fails=True, input="x")

    def bring_it_back(self):
        self.start_broker("server.properties")
        with self.admin() as admin:

            def is_in_sync():
                [topic] = admin.describe_topics("second_topic")
                return all(0 in partition.isr for partition in topic.partitions)

            wait_until(is_in_sync, "broker 0 to be in sync", 60)
        replay = f"{self.replay_first_topic} --max-messages {len(self.first_topic)}"
        assert sorted(self.reader.run(replay).splitlines()) == self.first_topic

    def clean_up(self):
        reader = self.reader
        for client in self.producer, self.consumer, self.audit:
            client.ctrl_c()
        reader.do("kafka-server-stop.sh")
        reader.do("zookeeper-server-stop.sh")
        assert None not in [server.process.poll() for server in self.servers]
        reader.do("rm -r")
        assert not (reader.directory / "kafka/data").exists()

    def admin(self):
        return blocking.Admin(self.reader.localise("localhost:9092,localhost:9093"))

    def start_broker(self, name):
        command = self.reader.take(f"kafka-server-start.sh config/{name}")
        self.servers.append(self.reader.start(command))
        return self.servers[-1]

    def start_producer(self):
        self.producer = self.reader.start(self.reader.take("kafka-console-producer.sh"))
        self.typed = []

    def wait_for_brokers(self, count):
        def are_known():
            with contextlib.suppress(UnavailableError), self.admin() as admin:
                return len(admin.describe_cluster().brokers) == count

        wait_until(are_known, f"{count} brokers", 60)

    def wait_for_members(self, count):
        def have_settled():
            if "my-app" not in admin.list_groups():
                return False
            group = admin.describe_group("my-app")
            return (group.state, len(group.members)) == ("Stable", count)

        with self.admin() as admin:
            wait_until(have_settled, f"{count} members", 60)

    def type(self, count):
        lines = [f"line {next(self.numbers):05}" for _ in range(count)]
        self.producer.type(lines)
        self.typed += lines
        return lines

    def type_six(self, members):
        """Returns how many of them each member printed."""
        lines = set(self.type(6))

        def counts():
            return [len(lines.intersection(member.lines)) for member in members]

        wait_until(lambda: sum(counts()) >= 6, "six lines to be printed", 60)
        return counts()
