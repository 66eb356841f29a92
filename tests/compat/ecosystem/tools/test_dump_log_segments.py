"""Kafka's DumpLogSegments reads the segment files that kafkalite writes."""

import json
import re

import pytest

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer
from tests.support.ecosystem.results import PATIENCE_S, read_topic
from tests.support.ecosystem.tools import begin_and_write, run_tool, transactional_producer
from tests.support.wait import wait_until
from tests.support.wire import create_topic, segment_files

pytestmark = pytest.mark.timeout(600)

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


@pytest.fixture
def cluster(make_cluster):
    settings = {
        "log.cleaner.backoff.ms": 50,
        "log.cleaner.min.cleanable.ratio": 0,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.num.partitions": 1,
    }
    return make_cluster(1, settings)


def dump(cluster, topic, *options):
    """Return the lines for batches, whose checksums it has verified, and those for records."""
    files = ",".join(map(str, segment_files(cluster, 1, topic)))
    output = run_tool("kafka.tools.DumpLogSegments", "--files", files, "--print-data-log", *options)
    batches = re.findall("^baseOffset: .*", output, re.MULTILINE)
    assert batches
    assert all(line.endswith("isvalid: true") for line in batches)
    assert "invalid bytes" not in output
    return batches, re.findall(r"^\| .*", output, re.MULTILINE)


def field(name, lines):
    return [found and found[1] for found in (re.search(rf" {name}: (\S+)", s) for s in lines)]


def test_every_codec(cluster):
    create_topic(cluster, "t", [[1]])
    for codec in CODECS:
        with Producer(cluster.bootstrap, compression=codec) as producer:
            producer.send("t", codec.encode() * 100, key=b"k", headers=[("trace", b"1")])

    batches, records = dump(cluster, "t")
    assert field("compresscodec", batches) == CODECS
    assert field("offset", records) == ["0", "1", "2", "3", "4"]
    assert field("payload", records) == [codec * 100 for codec in CODECS]
    assert field("headerKeys", records) == ["[trace]"] * 5


def test_batches_that_compaction_has_rewritten(cluster):
    create_topic(cluster, "t", [[1]], {"cleanup.policy": "compact", "segment.bytes": "1024"})
    with Producer(cluster.bootstrap, compression="gzip", linger=60) as producer:
        for batch in (
            [(b"a", b"old"), (b"b", b"kept"), (b"c", b"old")],
            [(b"a", b"older"), (b"c", None), (b"a", b"new")],
        ):
            for key, value in batch:
                producer.send("t", value, key=key)
            producer.flush()
    with Producer(cluster.bootstrap) as producer:
        producer.send("t", b"x" * 900, key=b"z")  # too large for that segment, so it is closed
    wait_until(lambda: len(read_topic(cluster.bootstrap, "t")) == 4, "compaction", PATIENCE_S)

    batches, records = dump(cluster, "t")
    assert field("count", batches) == ["1", "2", "1"]
    assert field("offset", records) == ["1", "4", "5", "6"]
    assert field("key", records) == ["b", "c", "a", "z"]
    assert field("payload", records) == ["kept", None, "new", "x" * 900]


def test_the_offsets_decoder(cluster):
    create_topic(cluster, "t", [[1]])
    with Producer(cluster.bootstrap) as producer:
        producer.send("t", b"x")
    options = {"offset_reset": "earliest", "auto_commit": False, "client_id": "reader"}
    with Consumer(cluster.bootstrap, group="g", **options) as consumer:
        consumer.subscribe("t")
        assert consumer.poll(timeout=PATIENCE_S)
        consumer.commit({TopicPartition("t", 0): 1})
    with Admin(cluster.bootstrap) as admin:
        admin.delete_group("g")

    _, records = dump(cluster, "__consumer_offsets", "--offsets-decoder")
    keys = [json.loads(key)["data"] for key in field("key", records)]
    offset_key, group_key = {"group": "g", "topic": "t", "partition": 0}, {"group": "g"}
    assert keys == [group_key, offset_key, group_key, offset_key, group_key]
    payloads = field("payload", records)
    assert payloads[3:] == ["<DELETE>", "<DELETE>"]
    stable, commit, empty = (json.loads(payload)["data"] for payload in payloads[:3])
    [member] = stable["members"]
    assert member["clientId"] == "reader"
    assert member["assignment"]["assignedPartitions"] == [{"topic": "t", "partitions": [0]}]
    assert commit["offset"] == 1
    assert (empty["generation"], empty["members"]) == (2, [])


def test_markers_and_the_transaction_log_decoder(cluster):
    create_topic(cluster, "t", [[1]])
    producer = transactional_producer(cluster.bootstrap, "till")
    begin_and_write(producer, "t", b"committed")
    producer.commit_transaction(PATIENCE_S)
    begin_and_write(producer, "t", b"aborted")
    producer.abort_transaction(PATIENCE_S)
    # A new epoch is granted only once the abort is complete.
    transactional_producer(cluster.bootstrap, "till")

    batches, records = dump(cluster, "t")
    assert field("isTransactional", batches) == ["true"] * 4
    assert field("isControl", batches) == ["false", "true"] * 2
    assert field("payload", records) == ["committed", None, "aborted", None]
    assert field("endTxnMarker", records) == [None, "COMMIT", None, "ABORT"]
    [producer_id] = set(field("producerId", batches))

    _, records = dump(cluster, "__transaction_state", "--transaction-log-decoder")
    assert set(field("key", records)) == {"transaction_metadata::transactionalId=till"}
    pattern = r"producerId:(\d+),producerEpoch:(\d+),state=(\w+),partitions=\[(.*?)\]"
    assert [re.search(pattern, line).groups() for line in records] == [
        (producer_id, "0", "Empty", ""),
        (producer_id, "0", "Ongoing", "t-0"),
        (producer_id, "0", "PrepareCommit", "t-0"),
        (producer_id, "0", "CompleteCommit", ""),
        (producer_id, "0", "Ongoing", "t-0"),
        (producer_id, "0", "PrepareAbort", "t-0"),
        (producer_id, "0", "CompleteAbort", ""),
        (producer_id, "1", "Empty", ""),
    ]
