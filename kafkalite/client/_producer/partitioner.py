"""The partition for a key, chosen as Java's producer chooses it."""

import struct
from functools import lru_cache

_SEED = 0x9747B28C
_MULTIPLIER = 0x5BD1E995
_MASK = 0xFFFFFFFF
_LONGEST_REMEMBERED = 128


def murmur2(data: bytes) -> int:
    """The 32-bit MurmurHash2 of `data` with Kafka's seed, unsigned."""
    words, spare = divmod(len(data), 4)
    state = _SEED ^ len(data)
    for word in struct.unpack_from(f"<{words}I", data):
        word = word * _MULTIPLIER & _MASK
        state = (state * _MULTIPLIER ^ (word ^ word >> 24) * _MULTIPLIER) & _MASK
    if spare:
        state = (state ^ int.from_bytes(data[-spare:], "little")) * _MULTIPLIER & _MASK
    state = (state ^ state >> 13) * _MULTIPLIER & _MASK
    return state ^ state >> 15


_recent_murmur2 = lru_cache(maxsize=4096)(murmur2)  # Keys recur, and it costs as much as a send.


def partition_for_key(key: bytes, partition_count: int) -> int:
    hashed = _recent_murmur2(key) if len(key) <= _LONGEST_REMEMBERED else murmur2(key)
    return (hashed & 0x7FFFFFFF) % partition_count
