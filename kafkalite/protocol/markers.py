"""A marker: the control batch that commits or aborts what a producer has open in a partition."""

import struct
from typing import NamedTuple

from kafkalite.protocol.batch import read_header
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.parts import Buffer
from kafkalite.protocol.records import Record, build_batch, read_records

_KEY = struct.Struct(">hh")  # a version, and the kind of control record
_VALUE = struct.Struct(">hi")  # a version, and the coordinator's epoch
_ABORT, _COMMIT = 0, 1


class Marker(NamedTuple):
    producer_id: int
    producer_epoch: int
    is_commit: bool
    coordinator_epoch: int  # the leader epoch of the coordinator's partition


def build_marker(marker: Marker, now_ms: int) -> bytearray:
    key = _KEY.pack(0, _COMMIT if marker.is_commit else _ABORT)
    return build_batch(
        [Record(0, now_ms, key, _VALUE.pack(0, marker.coordinator_epoch))],
        producer_id=marker.producer_id,
        producer_epoch=marker.producer_epoch,
        is_transactional=True,
        is_control=True,
    )


def read_marker(batch: Buffer) -> Marker | None:
    """None for a control batch of another kind, or one that compaction has emptied."""
    try:
        (record,) = read_records(batch)
        _, kind = _KEY.unpack_from(record.key or b"")
        _, coordinator_epoch = _VALUE.unpack_from(record.value or b"")
    except (ApiError, ValueError, struct.error):
        return None
    if kind not in (_ABORT, _COMMIT):
        return None
    header = read_header(batch)
    return Marker(header.producer_id, header.producer_epoch, kind == _COMMIT, coordinator_epoch)
