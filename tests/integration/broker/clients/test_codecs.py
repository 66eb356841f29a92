"""Unmodified clients write with every codec, and read what each other wrote."""

import json
import subprocess

import confluent_kafka
import kafka
import pytest

from kafkalite.protocol.compression import Compression
from tests.support.wait import wait_until
from tests.support.wire import Wire, create_topic, now_ms, stored_headers

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
HEADERS = [("trace", b"abc"), ("trace", b"again"), ("empty", b"")]
# Clients send a batch uncompressed if that is smaller. So even the record with no value has a long
# key, in case it travels alone.
PAIRS = [
    (b"key", b"plain " * 200),
    (None, "İstanbul, กรุงเทพ ".encode() * 100),
    (b"tombstone " * 100, None),
    (b"large", b"0123456789" * 20_000),  # several blocks of snappy and of lz4
]
TIMES = [now_ms() - 60_000 + step for step in (0, 500, 250, 1000)]


def write_confluent(bootstrap, topic, codec):
    producer = confluent_kafka.Producer({"bootstrap.servers": bootstrap, "compression.type": codec})
    errors = []
    for (key, value), time in zip(PAIRS, TIMES, strict=True):
        producer.produce(
            topic, value, key, 0, lambda e, _: errors.append(e), timestamp=time, headers=HEADERS
        )
    producer.flush(30)
    assert errors == [None] * len(PAIRS)


def write_kafka_python(bootstrap, topic, codec):
    codec = None if codec == "none" else codec
    producer = kafka.KafkaProducer(bootstrap_servers=bootstrap.split(","), compression_type=codec)
    try:
        futures = [
            producer.send(topic, value, key, HEADERS, 0, time)
            for (key, value), time in zip(PAIRS, TIMES, strict=True)
        ]
        assert [future.get(30).offset >= 0 for future in futures] == [True] * len(PAIRS)
    finally:
        producer.close()


def write_kcat(bootstrap, topic, codec):
    headers = [word for name, value in HEADERS for word in ("-H", f"{name}={value.decode()}")]
    lines = b"".join((key or b"") + b"|" + (value or b"") + b"\n" for key, value in PAIRS)
    kcat(bootstrap, topic, "-P", "-Z", "-K|", "-z", codec, *headers, input=lines)


def kcat(bootstrap, topic, *args, input=b""):
    command = ["kcat", "-b", bootstrap, "-t", topic, "-p", "0", *args]
    done = subprocess.run(command, input=input, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


def read_confluent(bootstrap, topic, count):
    consumer = confluent_kafka.Consumer(
        {
            "bootstrap.servers": bootstrap,
            "group.id": topic,
            "enable.auto.commit": False,
            "check.crcs": True,
            "fetch.wait.max.ms": 10,
        }
    )
    try:
        consumer.assign([confluent_kafka.TopicPartition(topic, 0, 0)])
        messages = consumer.consume(count, 30)
        return [(m.offset(), m.key(), m.value(), m.headers(), m.timestamp()[1]) for m in messages]
    finally:
        consumer.close()


def read_kafka_python(bootstrap, topic, count):
    consumer = kafka.KafkaConsumer(
        bootstrap_servers=bootstrap.split(","),
        auto_offset_reset="earliest",
        consumer_timeout_ms=30_000,
        fetch_max_wait_ms=10,
    )
    try:
        consumer.assign([kafka.TopicPartition(topic, 0)])
        messages = [next(consumer) for _ in range(count)]
        return [(m.offset, m.key, m.value, m.headers, m.timestamp) for m in messages]
    finally:
        consumer.close()


def read_kcat(bootstrap, topic, count):
    def raw(text):
        return None if text is None else text.encode()

    output = kcat(bootstrap, topic, "-C", "-J", "-o0", f"-c{count}", "-Xfetch.wait.max.ms=10")
    messages = []
    for message in map(json.loads, output.splitlines()):
        flat = message.get("headers", [])
        headers = list(zip(flat[::2], map(raw, flat[1::2]), strict=True))
        key, value = raw(message["key"]), raw(message["payload"])
        messages.append((message["offset"], key, value, headers, message["ts"]))
    return messages


WRITERS = [write_confluent, write_kafka_python, write_kcat]
READERS = [read_confluent, read_kafka_python, read_kcat]


@pytest.mark.parametrize("write", WRITERS)
def test_every_client_reads_every_codec(shared_cluster, bootstrap, topic, write):
    create_topic(shared_cluster, topic, [[1, 2, 3]])
    began = now_ms()
    for codec in CODECS:
        earlier = len(stored_headers(shared_cluster, 1, topic))
        write(bootstrap, topic, codec)
        used = {header.compression for header in stored_headers(shared_cluster, 1, topic)[earlier:]}
        assert used == {Compression[codec.upper()]}

    expected = [(key, value, HEADERS) for key, value in PAIRS] * len(CODECS)
    for read in READERS:
        messages = read(bootstrap, topic, len(expected))
        assert [message[1:4] for message in messages] == expected, read.__name__
        times = [message[4] for message in messages]
        if write is write_kcat:  # it has no flag for a timestamp
            assert began <= min(times) <= max(times) <= now_ms()
        else:
            assert times == TIMES * len(CODECS)


@pytest.mark.parametrize("write", WRITERS)
def test_writing_creates_the_topic(shared_cluster, bootstrap, topic, write):
    write(bootstrap, topic, "none")
    assert [message[1:3] for message in read_kcat(bootstrap, topic, len(PAIRS))] == PAIRS
    with Wire(shared_cluster.address(1)) as wire:
        [partition] = wait_until(lambda: wire.describe(topic).partitions)
    assert sorted(partition.replica_nodes) == [1, 2, 3]
