"""Real clients with `group.protocol=consumer` (KIP-848)."""

import pytest

from kafkalite.protocol.messages.find_coordinator import GROUP_KEY
from tests.support.clients.program import Reader
from tests.support.clients.roster import CLIENTS
from tests.support.clusters import _throwaway
from tests.support.wait import wait_until

pytestmark = pytest.mark.timeout(900)  # The first use of a program builds it.

SPEAKERS = [client for client in CLIENTS if client.id in ("java4", "confluent", "franz")]


@pytest.fixture(scope="module")
def cluster(request, tmp_path_factory):
    if request.config.getoption("--apache-kafka"):
        pytest.skip("the Apache Kafka of these tests has only the classic protocol")
    settings = {"group.consumer.heartbeat.interval.ms": 200}
    directory, zookeeper = tmp_path_factory.mktemp("kip-848"), request.getfixturevalue("zookeeper")
    with _throwaway(directory, zookeeper, settings=settings) as cluster:
        yield cluster


@pytest.fixture
def start(programs, topic):
    def start(client, number, group, protocol):
        return Reader(programs(client, number), topic, group, "read_uncommitted", protocol)

    yield start
    programs.reset()


def wait_for(witness, group, protocol, *shares):
    def is_so():
        is_listed = group in witness.admin.list_groups(protocol=protocol)
        return is_listed and sorted(witness.shares(group)) == list(shares)

    wait_until(is_so, f"a {protocol} group with the shares {shares}", 60)


@pytest.mark.parametrize("client", SPEAKERS, ids=lambda client: client.id)
def test_a_live_group_changes_its_protocol_both_ways(client, start, witness, topic):
    classic = start(client, 0, topic, "classic")
    wait_for(witness, topic, "classic", [0, 1])
    newcomer = start(client, 1, topic, "consumer")
    wait_for(witness, topic, "consumer", [0], [1])
    newcomer.stop()
    newcomer.program("close")
    wait_for(witness, topic, "classic", [0, 1])
    classic.stop()


def test_members_ride_through_a_killed_coordinator(cluster, start, witness, producer, topic):
    def write_and_read(label):
        for partition in 0, 1:
            producer.send(topic, b"value", key=label.encode(), partition=partition)
        producer.flush()
        for reader in readers.values():
            wait_until(lambda r=reader: [k for _, _, k, _ in r.records].count(label) == 2, label)

    def members():
        return [witness.admin.describe_group(group).members for group in readers]

    readers = {}
    for client in SPEAKERS:
        group = witness.name_coordinated_by(1, GROUP_KEY, f"{topic}-{client.id}")
        readers[group] = start(client, 0, group, "consumer")
        wait_for(witness, group, "consumer", [0, 1])
    write_and_read("before")
    before = members()

    cluster.kill(1)
    write_and_read("after")
    for group, reader in readers.items():
        assert len(reader.stop()) == 4
        reader.program("commit-offset", topic, 0, 2)
        assert witness.committed(group) == {0: 2}
    assert members() == before

    for client, group in zip(SPEAKERS, readers, strict=True):
        readers[group].program("close")
        successor = start(client, 1, group, "consumer")
        wait_until(lambda r=successor: len(r.records) >= 2, "the uncommitted records", 90)
        assert [partition for partition, *_ in successor.stop()] == [1, 1]
