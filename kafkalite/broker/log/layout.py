"""How a log is named and labelled in a data directory: `orders-0/partition.metadata`."""

import contextlib
import re

from kafkalite.broker.log import state_file
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.segment import LOG_SUFFIX
from kafkalite.protocol.ids import format_id, parse_id

PARTITION_METADATA_FILE = "partition.metadata"
DELETED_SUFFIX = "-delete"
STRAY_SUFFIX = "-stray"

_LOG_NAME = re.compile(r"(?P<topic>[\w.-]+)-(?P<partition>0|[1-9]\d*)(\+[\w-]{22})?", re.ASCII)
_DELETED_NAME = re.compile(rf"(.+)\.[0-9a-f]{{32}}{DELETED_SUFFIX}")
_METADATA_VERSION = re.compile(rb"version: (\d{1,9})")
_TOPIC_ID = re.compile(rb"^topic_id: ([\w-]{22})\s*$", re.MULTILINE)

LogKey = tuple[str, int]  # a topic's name, and a partition
LogId = tuple[bytes, int]  # a topic's id, and a partition


def log_key(name: str) -> LogKey | None:
    """The partition whose log would have this name."""
    match = _LOG_NAME.fullmatch(name)
    return (match["topic"], int(match["partition"])) if match else None


def deleted_log_key(name: str) -> LogKey | None:
    """The same, for the name that a broker gives a log as it deletes it."""
    match = _DELETED_NAME.fullmatch(name)
    return log_key(match[1]) if match else None


def read_topic_id(disk: Disk, path: str) -> bytes | None:
    data = disk.read(file := f"{path}/{PARTITION_METADATA_FILE}") or b""
    if version := _METADATA_VERSION.match(data):
        state_file.check_version(file, int(version[1]), 0)
    found = _TOPIC_ID.search(data)
    return parse_id(found[1].decode()) if found else None


def partition_metadata(topic_id: bytes) -> bytes:
    return f"version: 0\ntopic_id: {format_id(topic_id)}".encode()


def segment_names(disk: Disk, path: str) -> list[str]:
    names = [name for name in disk.names(path) if name.endswith(LOG_SUFFIX)]
    return [name for name in names if name.removesuffix(LOG_SUFFIX).isdecimal()]


def has_segments(disk: Disk, path: str) -> bool:
    with contextlib.suppress(NotADirectoryError, PermissionError):
        return bool(segment_names(disk, path))
    return False


def is_vacant(disk: Disk, path: str) -> bool:
    """Whether there is nothing, or only the start of an attempt to create a log."""
    with contextlib.suppress(NotADirectoryError, PermissionError):
        return not disk.exists(path) or set(disk.names(path)) <= {PARTITION_METADATA_FILE}
    return False


def is_free_for(disk: Disk, path: str, topic_id: bytes) -> bool:
    """Whether a log of this topic can be opened there, and change nothing of anyone else's."""
    with contextlib.suppress(PermissionError):
        return is_vacant(disk, path) or read_topic_id(disk, path) == topic_id
    return False
