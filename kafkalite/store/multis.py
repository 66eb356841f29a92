"""Packing many writes into few multis, since each multi waits for ZooKeeper's disk."""

from collections.abc import Iterable, Iterator

from kafkalite.store.interface import MAX_REQUEST_BYTES, Op
from kafkalite.system.chunks import chunks

_OP_OVERHEAD = 100  # bytes of framing, the ACL and a chroot, generously


def fits(group: list[Op]) -> bool:
    """Whether it can be written by itself, with room for one `Check`."""
    return _cost(group) + _OP_OVERHEAD <= MAX_REQUEST_BYTES


def pack(groups: Iterable[list[Op]]) -> Iterator[list[Op]]:
    """In order, and with no group split."""
    for chunk in chunks(filter(None, groups), _cost, MAX_REQUEST_BYTES // 2):
        yield [op for group in chunk for op in group]


def _cost(ops: list[Op]) -> int:
    return sum(len(op.path.encode()) + len(getattr(op, "data", b"")) + _OP_OVERHEAD for op in ops)
