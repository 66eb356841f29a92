"""Which of the things in a data directory are this broker's logs. Nothing else there is touched.

A name proves nothing: `backup-2024` looks like a partition, and a copy of a log has its topic's id.
A log is the broker's own if the directory's checkpoint lists it, or else if ZooKeeper agrees.
"""

import contextlib
import logging
import re
from dataclasses import dataclass, field

from kafkalite.broker.log import state_file
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.flusher import PARTITION_METADATA_FILE
from kafkalite.broker.log.segment import LOG_SUFFIX
from kafkalite.broker.log.trust import Trust
from kafkalite.protocol.ids import format_id, parse_id

logger = logging.getLogger(__name__)

DELETED_SUFFIX = "-delete"
STRAY_SUFFIX = "-stray"

_LOG_NAME = re.compile(r"(?P<topic>[\w.-]+)-(?P<partition>0|[1-9]\d*)(\+[\w-]{22})?", re.ASCII)
_DELETED_NAME = re.compile(rf"(.+)\.[0-9a-f]{{32}}{DELETED_SUFFIX}")
_METADATA_VERSION = re.compile(rb"version: (\d{1,9})")
_TOPIC_ID = re.compile(rb"^topic_id: ([\w-]{22})\s*$", re.MULTILINE)

LogKey = tuple[str, int]  # a topic's name, and a partition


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


def has_segments(disk: Disk, path: str) -> bool:
    with contextlib.suppress(NotADirectoryError, PermissionError):
        return any(
            name.endswith(LOG_SUFFIX) and name.removesuffix(LOG_SUFFIX).isdecimal()
            for name in disk.names(path)
        )
    return False


def _is_vacant(disk: Disk, path: str) -> bool:
    """Whether there is nothing, or only the start of an attempt to create a log."""
    with contextlib.suppress(NotADirectoryError, PermissionError):
        return not disk.exists(path) or set(disk.names(path)) <= {PARTITION_METADATA_FILE}
    return False


def is_free_for(disk: Disk, path: str, topic_id: bytes) -> bool:
    """Whether a log of this topic can be opened there, and change nothing of anyone else's."""
    with contextlib.suppress(PermissionError):
        return _is_vacant(disk, path) or read_topic_id(disk, path) == topic_id
    return False


@dataclass(slots=True)
class FoundLog:
    """Something that has the name of a log."""

    name: str
    key: LogKey
    topic_id: bytes | None
    has_metadata: bool
    is_listed: bool


@dataclass
class KnownTopics:
    """What ZooKeeper says of the topics whose logs no checkpoint lists."""

    ids: dict[LogKey, bytes] = field(default_factory=dict)  # the topic's, for each partition
    assigned: set[LogKey] = field(default_factory=set)  # to this broker
    deleted: dict[bytes, str] = field(default_factory=dict)  # whose logs it has yet to remove


def find_logs(disk: Disk, directory: str, trust: Trust) -> list[FoundLog]:
    listed, found = trust.listed_names(), []
    for name in disk.names(directory):
        if not (key := log_key(name)):
            continue
        path, listed_id = f"{directory}/{name}", listed.get(name)
        try:
            topic_id = read_topic_id(disk, path)
        except PermissionError:
            if listed_id:
                raise
            continue
        if topic_id or has_segments(disk, path) or (listed_id and _is_vacant(disk, path)):
            is_listed = listed_id is not None and topic_id in (None, listed_id)
            found.append(FoundLog(name, key, topic_id or listed_id, bool(topic_id), is_listed))
    return found


def own_logs(
    directory: str, found: list[FoundLog], trust: Trust, topics: KnownTopics
) -> list[tuple[FoundLog, bytes]]:
    """Each with its topic's id."""
    own: dict[LogKey, tuple[FoundLog, bytes]] = {}
    for log in sorted(found, key=lambda log: not log.is_listed):
        topic_id = log.topic_id if log.is_listed else _confirmed_id(log, trust, topics)
        if topic_id and log.key not in own:
            own[log.key] = log, topic_id
        else:
            logger.warning(
                "Leaving %s/%s as it is, since nothing shows it to be a log of this broker's",
                *(directory, log.name),
            )
    return list(own.values())


def _confirmed_id(log: FoundLog, trust: Trust, topics: KnownTopics) -> bytes | None:
    if log.topic_id is None:
        # As in Kafka, it is taken for the topic that has the name, unless an earlier one had too.
        is_certain = log.key in topics.assigned and log.key[0] not in topics.deleted.values()
        return topics.ids[log.key] if is_certain else None
    if topics.deleted.get(log.topic_id) == log.key[0]:
        # ZooKeeper has forgotten its partitions, and this may be somebody's copy of one.
        return log.topic_id if trust.may_have_had((log.topic_id, log.key[1])) else None
    return log.topic_id if topics.ids.get(log.key) == log.topic_id else None
