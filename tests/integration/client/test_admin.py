import pytest

from kafkalite.client import BrokerError, Producer, TopicPartition


async def test_describe_cluster(admin, bootstrap):
    cluster = await admin.describe_cluster()
    ports = {int(address.rpartition(":")[2]) for address in bootstrap.split(",")}
    assert ports <= {broker.port for broker in cluster.brokers}
    assert cluster.controller in [broker.id for broker in cluster.brokers]
    assert cluster.id


async def test_each_change_to_a_topic_shows_in_the_next_call(admin, name):
    await admin.create_topic(name, partitions=2, replication_factor=3)
    assert name in await admin.list_topics()
    await admin.grow_topic(name, partitions=4)
    (topic,) = await admin.describe_topics(name)
    assert [partition.partition for partition in topic.partitions] == [0, 1, 2, 3]
    assert all(p.leader in p.isr and len(p.replicas) == 3 for p in topic.partitions)
    assert name in [topic.name for topic in await admin.describe_topics()]
    await admin.delete_topic(name)
    assert name not in await admin.list_topics()


async def test_replicas_go_where_they_are_told(admin, name):
    a, b, c = (broker.id for broker in (await admin.describe_cluster()).brokers)
    await admin.create_topic(name, assignment=[[c, a]])
    await admin.grow_topic(name, partitions=2, assignment=[[b, c]])
    (topic,) = await admin.describe_topics([name])
    assert [partition.replicas for partition in topic.partitions] == [[c, a], [b, c]]


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda admin, t: admin.create_topic(t), "TOPIC_ALREADY_EXISTS"),
        (lambda admin, t: admin.create_topic("a/b"), "INVALID_TOPIC_EXCEPTION"),
        (
            lambda admin, t: admin.create_topic(t + "x", replication_factor=9),
            "INVALID_REPLICATION_FACTOR",
        ),
        (lambda admin, t: admin.grow_topic(t, partitions=2), "INVALID_PARTITIONS"),
        (lambda admin, t: admin.delete_topic(t + "x"), "UNKNOWN_TOPIC_OR_PARTITION"),
        (lambda admin, t: admin.describe_topics(t + "x"), "UNKNOWN_TOPIC_OR_PARTITION"),
        (lambda admin, t: admin.list_offsets([TopicPartition(t, 3)]), "UNKNOWN_TOPIC_OR_PARTITION"),
        (lambda admin, t: admin.describe_configs("broker", "99"), "BROKER_NOT_AVAILABLE"),
    ],
)
async def test_a_refusal_has_kafkas_code_and_one_line(admin, topic, call, code):
    with pytest.raises(BrokerError, match=r"^Cannot [^\n]+\.$") as caught:
        await call(admin, topic)
    assert caught.value.code == code


async def test_describe_configs(admin, name):
    await admin.create_topic(name, configs={"max.message.bytes": "5000"})
    configs = (await admin.describe_configs("topic", name))[name]
    assert configs["max.message.bytes"][:2] == ("5000", "DYNAMIC_TOPIC_CONFIG")
    assert configs["cleanup.policy"][:2] == ("delete", "DEFAULT_CONFIG")
    ids = [str(broker.id) for broker in (await admin.describe_cluster()).brokers]
    described = await admin.describe_configs("broker", ids)
    assert [described[id_]["broker.id"].value for id_ in ids] == ids


async def test_list_offsets(admin, bootstrap, topic, partitions):
    used, empty, _ = partitions
    async with Producer(bootstrap) as producer:
        for timestamp in 2**40, 2**40 + 200, 2**40 + 100:
            await producer.send(topic, b"", partition=0, timestamp=timestamp)
    assert await admin.list_offsets([used, empty]) == {used: 3, empty: 0}
    assert await admin.list_offsets([used, empty], at="earliest") == {used: 0, empty: 0}
    assert await admin.list_offsets([used, empty], at=2**40 + 1) == {used: 1}
    assert await admin.list_offsets([used], at="max-timestamp") == {used: 1}
    assert await admin.list_offsets([used], at=2**41) == {}
