"""Which of the things in a data directory are this broker's logs. Nothing else there is touched.

A name proves nothing: `backup-2024` looks like a partition, and a copy of a log has its topic's id.
A log is the broker's own if the directory's checkpoint lists it, or else if ZooKeeper agrees.
"""

import logging
from dataclasses import dataclass, field

from kafkalite.broker.log.broker_checkpoint import BrokerCheckpoint
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.layout import LogKey, has_segments, is_vacant, log_key, read_topic_id

logger = logging.getLogger(__name__)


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


def find_logs(disk: Disk, directory: str, checkpoint: BrokerCheckpoint) -> list[FoundLog]:
    listed, found = checkpoint.listed_names(), []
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
        if topic_id or has_segments(disk, path) or (listed_id and is_vacant(disk, path)):
            is_listed = listed_id is not None and topic_id in (None, listed_id)
            found.append(FoundLog(name, key, topic_id or listed_id, bool(topic_id), is_listed))
    return found


def own_logs(
    directory: str, found: list[FoundLog], checkpoint: BrokerCheckpoint, topics: KnownTopics
) -> list[tuple[FoundLog, bytes]]:
    """Each with its topic's id."""
    own: dict[LogKey, tuple[FoundLog, bytes]] = {}
    for log in sorted(found, key=lambda log: not log.is_listed):
        topic_id = log.topic_id if log.is_listed else _confirmed_id(log, checkpoint, topics)
        if topic_id and log.key not in own:
            own[log.key] = log, topic_id
        else:
            logger.warning(
                "Leaving %s/%s as it is, since nothing shows it to be a log of this broker's",
                *(directory, log.name),
            )
    return list(own.values())


def _confirmed_id(log: FoundLog, checkpoint: BrokerCheckpoint, topics: KnownTopics) -> bytes | None:
    if log.topic_id is None:
        # As in Kafka, it is taken for the topic that has the name, unless an earlier one had too.
        is_certain = log.key in topics.assigned and log.key[0] not in topics.deleted.values()
        return topics.ids[log.key] if is_certain else None
    if topics.deleted.get(log.topic_id) == log.key[0]:
        # ZooKeeper has forgotten its partitions, and this may be somebody's copy of one.
        return log.topic_id if checkpoint.may_have_had((log.topic_id, log.key[1])) else None
    return log.topic_id if topics.ids.get(log.key) == log.topic_id else None
