"""Compares the records that were acknowledged with those that were read back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple


class Write(NamedTuple):
    """An acknowledged record. Times are in seconds."""

    partition: int
    number: int
    sent_at: float
    acknowledged_at: float


class Tally(NamedTuple):
    acknowledged: int
    read: int
    lost: int
    duplicated: int
    out_of_order: int


def tally(writes: Sequence[Write], partitions: Sequence[Sequence[int]]) -> Tally:
    """`partitions` holds the numbers that were read from each, in the order of their offsets."""
    copies = Counter(number for numbers in partitions for number in numbers)
    return Tally(
        acknowledged=len(writes),
        read=copies.total(),
        lost=sum(write.number not in copies for write in writes),
        duplicated=copies.total() - len(copies),
        out_of_order=sum(
            later < earlier
            for numbers in partitions
            for earlier, later in pairwise(dict.fromkeys(numbers))
        ),
    )


def outage(writes: Sequence[Write], killed_at: float, partitions: Iterable[int]) -> float | None:
    """How long until each partition had acknowledged a write again. None if one still has not.

    Only records sent after the kill count. The reply to an earlier one may have been on its way.
    """
    later = [write for write in writes if write.sent_at >= killed_at]
    times = [[w.acknowledged_at for w in later if w.partition == index] for index in partitions]
    return max(map(min, times)) - killed_at if all(times) else None
