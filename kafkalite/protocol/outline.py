"""As much of each record as compaction needs. `records` describes their layout.

These read records that were validated when they were written, so they check nothing. Each takes up
to `count` records from a position, and stops early once it has passed `limit`.
"""

from kafkalite.protocol.varint import read_signed

_NULL = 1  # a length of -1, zigzagged


def read_keys(
    data: bytes, at: int, count: int, limit: int
) -> tuple[list[bytes | None], list[int], int]:
    """Each record's key, the indexes of those whose value is null, and where the last one ends."""
    keys: list[bytes | None] = []
    nulls: list[int] = []
    for number in range(count):
        if (byte := data[at]) < 128:
            end = at + 1 + byte // 2
            at += 2  # here and below, past the attributes too
        elif (high := data[at + 1]) < 128:
            end = at + byte // 2 + high * 64 - 62
            at += 3
        else:
            length, at = read_signed(data, at)
            end = at + length
            at += 1
        while data[at] > 127:  # the timestamp
            at += 1
        at += 1
        while data[at] > 127:  # the offset
            at += 1
        if (byte := data[at + 1]) < 128 and byte != _NULL:
            length = byte // 2
            at += 2
        else:
            length, at = read_signed(data, at + 1)
        if length < 0:
            keys.append(None)
        else:
            keys.append(data[at : at + length])
            at += length
        if data[at] == _NULL:
            nulls.append(number)
        at = end
        if at > limit:
            break
    return keys, nulls, at


def read_places(data: bytes, at: int, count: int, limit: int) -> list[tuple[int, int, int, int]]:
    """Each record's timestamp delta, its start, the position after that delta, and its end."""
    places: list[tuple[int, int, int, int]] = []
    for _ in range(count):
        length, body = read_signed(data, at)
        delta, rest = read_signed(data, body + 1, 64)
        places.append((delta, at, rest, body + length))
        at = body + length
        if at > limit:
            break
    return places
