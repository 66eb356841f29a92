"""Reading the files that Kafka keeps beside its segments."""

import re
import struct
from typing import NamedTuple

import google_crc32c

from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.epochs import EpochStart
from kafkalite.broker.log.layout import LogKey
from kafkalite.broker.log.state_file import UnusableData

# In the data directory. Kafka creates RECOVERY_POINTS whenever it starts.
CLEAN_SHUTDOWN = ".kafka_cleanshutdown"
RECOVERY_POINTS = "recovery-point-offset-checkpoint"
HIGH_WATERMARKS = "replication-offset-checkpoint"
START_OFFSETS = "log-start-offset-checkpoint"
CLEANED_OFFSETS = "cleaner-offset-checkpoint"
FUTURE_SUFFIX = "-future"

# In a partition's directory.
LEADER_EPOCHS = "leader-epoch-checkpoint"
SWAP_SUFFIX = ".swap"

_SNAPSHOT_NAME = re.compile(r"(\d{20})\.snapshot")
_SIDE_FILE = re.compile(
    rf"\d{{20}}\.(index|timeindex|txnindex|snapshot|.*\.(deleted|cleaned))|{LEADER_EPOCHS}(\.tmp)?"
)
_SNAPSHOT_HEADER = struct.Struct(">hIi")  # a version, a CRC-32C of what follows it, and a count
_SNAPSHOT_ENTRY = struct.Struct(">qhiqiqiq")
_SNAPSHOT_VERSION = 1
_SNAPSHOT_CRC_END = 6


class SnapshotEntry(NamedTuple):
    producer_id: int
    epoch: int
    last_sequence: int
    last_offset: int  # -1 if only a marker has been written in this epoch
    offset_delta: int
    timestamp: int
    coordinator_epoch: int
    transaction_start: int


def is_side_file(name: str) -> bool:
    """Whether a file in a partition's directory is one that only Kafka keeps up to date."""
    return bool(_SIDE_FILE.fullmatch(name))


def read_offsets(disk: Disk, path: str) -> dict[LogKey, int]:
    try:
        return {(topic, int(index)): int(offset) for topic, index, offset in _rows(disk, path)}
    except ValueError:
        raise UnusableData(
            f"{path} is damaged. Restore it from a backup or, to do without it, empty it."
        ) from None


def read_epochs(disk: Disk, directory: str) -> list[EpochStart]:
    try:
        rows = _rows(disk, f"{directory}/{LEADER_EPOCHS}")
        return [(int(epoch), int(offset)) for epoch, offset in rows]
    except ValueError:
        return []


def _rows(disk: Disk, path: str) -> list[list[str]]:
    """The lines are a version, a count, and so many rows."""
    if not (data := disk.read(path)):
        return []
    version, count, *lines = data.decode().splitlines()
    if (int(version), int(count)) != (0, len(lines)):
        raise ValueError("the version or the count is wrong")
    return [line.split() for line in lines]


def latest_snapshot(disk: Disk, directory: str, offset: int) -> tuple[int, list[SnapshotEntry]]:
    """The last offset, up to this one, for which the producers' state is on file; or -1."""
    for name in reversed(disk.names(directory)):
        if (match := _SNAPSHOT_NAME.fullmatch(name)) and int(match[1]) <= offset:
            entries = _parse_snapshot(disk.read(f"{directory}/{name}") or b"")
            if entries is not None:
                return int(match[1]), entries
    return -1, []


def _parse_snapshot(data: bytes) -> list[SnapshotEntry] | None:
    if len(data) < _SNAPSHOT_HEADER.size:
        return None
    body = data[_SNAPSHOT_HEADER.size :]
    version, crc, count = _SNAPSHOT_HEADER.unpack_from(data)
    is_whole = len(body) == count * _SNAPSHOT_ENTRY.size
    is_intact = is_whole and crc == google_crc32c.value(data[_SNAPSHOT_CRC_END:])
    if version != _SNAPSHOT_VERSION or not is_intact:
        return None
    return [SnapshotEntry(*fields) for fields in _SNAPSHOT_ENTRY.iter_unpack(body)]
