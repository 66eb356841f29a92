"""The partition for a key, chosen as Java's producer chooses it."""

from collections.abc import Iterable
from typing import Final

from mypy_extensions import i64

_SEED: Final = 0x9747B28C
_MULTIPLIER: Final = 0x5BD1E995  # below 2**31, so that every product fits in an i64
_MASK: Final = 0xFFFFFFFF


def murmur2(data: bytes) -> i64:
    """The 32-bit MurmurHash2 of `data` with Kafka's seed, unsigned."""
    size: i64 = len(data)
    state: i64 = _SEED ^ size
    at: i64 = 0
    while at + 4 <= size:
        word: i64 = data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24
        word = word * _MULTIPLIER & _MASK
        state = (state * _MULTIPLIER ^ (word ^ word >> 24) * _MULTIPLIER) & _MASK
        at += 4
    if at < size:
        while at < size:
            state ^= data[at] << 8 * (at & 3)
            at += 1
        state = state * _MULTIPLIER & _MASK
    state = (state ^ state >> 13) * _MULTIPLIER & _MASK
    return state ^ state >> 15


def partition_for_key(key: bytes, partition_count: int) -> int:
    """Where a producer puts a record with this serialized key."""
    if partition_count < 1:
        raise ValueError(f"partition_count must be at least 1, not {partition_count}")
    return int((murmur2(key) & 0x7FFFFFFF) % partition_count)


def partitions_for_keys(keys: Iterable[bytes], partition_count: int) -> list[int]:
    return [partition_for_key(key, partition_count) for key in keys]
