import random

from kafka.partitioner.default import murmur2 as their_murmur2

from kafkalite.client._producer.partitioner import murmur2, partition_for_key, partitions_for_keys


def test_keys_land_where_kafka_python_puts_them():
    rng = random.Random(1)
    for length in [*range(40), 1000]:
        for _ in range(20):
            key = rng.randbytes(length)
            theirs = their_murmur2(key)
            assert murmur2(key) == theirs & 0xFFFFFFFF
            assert partition_for_key(key, 7) == (theirs & 0x7FFFFFFF) % 7
            assert partitions_for_keys([key] * 2, 7) == [partition_for_key(key, 7)] * 2
