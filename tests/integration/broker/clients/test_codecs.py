"""Unmodified clients write with every codec, and read what each other wrote."""

import confluent_kafka
import kafka
import pytest

from kafkalite.protocol.compression import Compression
from tests.support.readers import READERS, kcat, read_kcat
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


WRITERS = [write_confluent, write_kafka_python, write_kcat]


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
