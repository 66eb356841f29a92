"""The sinks on real brokers and real stores, read back by json, fastavro and pyarrow."""

import contextlib
import json

import pytest

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Producer
from kafkalite.connect import ConfigError, run_connector
from tests.support.storage.readers import read_all
from tests.support.storage.traps import trap_before
from tests.support.wait import wait_until

# On a new machine, the first test also waits for the servers to be fetched.
pytestmark = pytest.mark.timeout(900)

QUICKLY = {"format.class": "JsonFormat", "flush.size": 1000, "rotate.schedule.interval.ms": 200}


def orders(numbers):
    return [json.dumps({"n": n, "shop": f"{n % 2}:/é +"}) for n in numbers]


def numbers(store):
    return sorted(row["n"] for rows in read_all(store.files()).values() for row in rows)


def running(kafka, topic, config):
    return run_connector(kafka.bootstrap_servers, {"name": topic, "topics": topic} | config)


def catch_up(kafka, topic, run):
    with Admin(kafka.bootstrap_servers) as admin:
        ends = admin.list_offsets([TopicPartition(topic, 0)])
        run.wait_until(lambda: admin.list_group_offsets(f"connect-{topic}") == ends, 90)


def copy(kafka, topic, config):
    with running(kafka, topic, config) as run:
        catch_up(kafka, topic, run)


def test_s3_objects_have_confluents_names(kafka, bucket, topic):
    kafka.seed(topic, [(f'"k{n}"', value) for n, value in enumerate(orders(range(4)))])
    config = {
        "flush.size": 2,
        "format.class": "io.confluent.connect.s3.format.json.JsonFormat",
        "s3.compression.type": "gzip",
        "store.kafka.keys": True,
        "s3.acl.canned": "bucket-owner-full-control",
        "enable.conditional.writes": False,
    }
    copy(kafka, topic, bucket.settings() | config)
    stem, values = f"topics/{topic}/partition=0/{topic}+0+", list(map(json.loads, orders(range(4))))
    assert read_all(bucket.files()) == {
        f"{stem}0000000000.json.gz": values[:2],
        f"{stem}0000000000.keys.avro": ["k0", "k1"],
        f"{stem}0000000002.json.gz": values[2:],
        f"{stem}0000000002.keys.avro": ["k2", "k3"],
    }


def test_hdfs_files_have_confluents_names_with_only_its_quickstarts_settings(kafka, folder, topic):
    kafka.seed(topic, orders(range(3)))
    copy(kafka, topic, folder.settings() | {"flush.size": 3})
    name = f"topics/{topic}/partition=0/{topic}+0+0000000000+0000000002.avro"
    assert read_all(folder.files()) == {name: list(map(json.loads, orders(range(3))))}


def test_markers_a_reset_and_a_topic_made_again(kafka, store, topic):
    by_shop = {"partitioner.class": "FieldPartitioner", "partition.field.name": "shop"}
    config = store.settings() | QUICKLY | by_shop | {"format.class": "ParquetFormat"}
    kafka.create_topic(topic)
    with Producer(kafka.bootstrap_servers, transactional_id=topic) as producer:
        for batch in range(3), [-1, -2], range(3, 6):
            with contextlib.suppress(InterruptedError), producer.transaction():
                for value in orders(batch):
                    producer.send(topic, value.encode())
                producer.flush()
                if batch[0] < 0:
                    raise InterruptedError  # to abort
    copy(kafka, topic, config)
    assert numbers(store) == list(range(6))

    kafka.seed(topic, orders(range(6, 8)))
    with Admin(kafka.bootstrap_servers) as admin:
        admin.delete_group(f"connect-{topic}")
        with running(kafka, topic, config | {"flush.size": 3}) as run:
            catch_up(kafka, topic, run)
            assert numbers(store) == list(range(8))

            admin.delete_topic(topic)
            wait_until(lambda: topic not in admin.list_topics(), "the topic to go")
            kafka.seed(topic, orders(range(8, 12)))
            run.wait_until(lambda: len(numbers(store)) >= 12, 90)
            catch_up(kafka, topic, run)
    assert numbers(store) == list(range(12))


def test_confluents_files_and_committed_offset_carry_over(kafka, store, topic):
    """It died after its second file, before it had committed that."""
    kafka.seed(topic, orders(range(8)))
    theirs = {}
    for first in 0, 3:
        last = f"+{first + 2:010}" if "hdfs.url" in store.settings() else ""
        name = f"topics/{topic}/partition=0/{topic}+0+{first:010}{last}.json"
        theirs[name] = "\n".join([*orders(range(first, first + 3)), ""]).encode()
        store.write(name, theirs[name])
    with Admin(kafka.bootstrap_servers) as admin:
        admin.alter_group_offsets(f"connect-{topic}", {TopicPartition(topic, 0): 3})
    copy(kafka, topic, store.settings() | QUICKLY)
    assert numbers(store) == list(range(8))
    assert theirs.items() <= store.files().items()


def test_an_outage_is_waited_out_and_only_the_bad_record_is_a_dead_letter(kafka, store, topic):
    tolerant = {
        "errors.tolerance": "all",
        "errors.deadletterqueue.topic.name": f"{topic}-dead",
        "retry.backoff.ms": 100,
    }
    kafka.seed(topic, orders([0]))
    with trap_before(store) as trap:
        quick = {"s3.part.retries": 0} if "store.url" in trap.settings else {}
        with running(kafka, topic, trap.settings | QUICKLY | tolerant | quick) as run:
            catch_up(kafka, topic, run)
            trap.cut()
            one, two = orders([1, 2])
            kafka.seed(topic, [("1", one), ('"key"', None), ("2", two)])
            run.wait_until(lambda: "retrying" in run.figures())
            trap.heal()
            catch_up(kafka, topic, run)
    assert numbers(store) == [0, 1, 2]
    assert [record.key for record in kafka.read(f"{topic}-dead")] == [b'"key"']


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"s3.bucket.name": "no-such-bucket"}, "NoSuchBucket"),
        ({"aws.secret.access.key": "wrong-secret"}, "SignatureDoesNotMatch"),
    ],
)
def test_a_bucket_that_cannot_be_used_is_refused_at_once(kafka, bucket, topic, change, said):
    with pytest.raises(ConfigError, match=said) as caught:
        copy(kafka, topic, bucket.settings() | QUICKLY | change)
    assert "wrong-secret" not in str(caught.value)


def test_a_name_node_that_is_not_there_is_refused_at_once(kafka, folder, topic):
    with trap_before(folder) as trap, pytest.raises(ConfigError, match=r"hdfs\.url: hdfs://127"):  # noqa: PT012
        trap.cut()
        copy(kafka, topic, trap.settings | QUICKLY)
