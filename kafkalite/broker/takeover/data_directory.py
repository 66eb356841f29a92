"""Taking over a data directory.

It is Kafka's for as long as it has Kafka's file of recovery points. Until that is renamed, nothing
that Kafka needs is removed, and after a kill the takeover starts again. From then on, all that is
left to do is to remove Kafka's files.
"""

import logging
import posixpath
from dataclasses import dataclass, field

from kafkalite.broker.log.broker_checkpoint import UNREADABLE, BrokerCheckpoint, LogHistory
from kafkalite.broker.log.directories import LogDirectories
from kafkalite.broker.log.directory import LogDirectory
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.layout import (
    DELETED_SUFFIX,
    STRAY_SUFFIX,
    LogKey,
    deleted_log_key,
    has_segments,
    log_key,
    read_topic_id,
)
from kafkalite.broker.log.state_file import TEMPORARY_SUFFIX, UnusableData
from kafkalite.broker.takeover import kafka_files, unsupported
from kafkalite.broker.takeover.log_conversion import convert_log
from kafkalite.broker.takeover.log_inspection import InspectedLog, KafkaOffsets, inspect_log
from kafkalite.broker.takeover.zookeeper import Survey
from kafkalite.protocol.ids import NO_ID, format_id

logger = logging.getLogger(__name__)

_CLEARING_UP = "takeover.unfinished"
_CHECKPOINTS = (  # in the order of the fields of `KafkaOffsets`
    kafka_files.START_OFFSETS,
    kafka_files.CLEANED_OFFSETS,
    kafka_files.HIGH_WATERMARKS,
    kafka_files.RECOVERY_POINTS,
)


@dataclass
class InspectedDirectory:
    directory: LogDirectory
    topic_ids: dict[str, bytes]  # as they were at the inspection, so perhaps NO_ID
    logs: dict[LogKey, InspectedLog] = field(default_factory=dict)
    # The logs that are no replica of this broker's, by path, with the suffix that each is to get.
    retired: dict[str, str] = field(default_factory=dict)
    missing: list[LogKey] = field(default_factory=list)  # though the cluster counts on them


def is_kafkas(disk: Disk, path: str) -> bool:
    def has(name: str) -> bool:
        return disk.read(f"{path}/{name}") is not None

    # Someone may have removed the recovery points. Opened as ours, such logs could be cut at a gap.
    return has(kafka_files.RECOVERY_POINTS) or (
        not has(_CLEARING_UP) and any(map(has, (kafka_files.CLEAN_SHUTDOWN, *_CHECKPOINTS)))
    )


async def inspect_directory(directory: LogDirectory, survey: Survey) -> InspectedDirectory:
    storage = directory.storage
    disk, path, broker_id = storage.disk, directory.path, directory.identity.broker_id
    names = disk.names(path)
    unsupported.check_directory(path, names)
    if broker_id is None or directory.identity.cluster_id is None:
        raise UnusableData(
            f"{path}/meta.properties does not say which broker of which cluster this is. "
            "Start Kafka on this data directory to have it written, and stop it cleanly."
        )
    if not {kafka_files.CLEAN_SHUTDOWN, kafka_files.RECOVERY_POINTS} <= set(names):
        raise UnusableData(
            f"Kafka did not stop cleanly on {path}, so its logs and checkpoints may disagree. "
            "Start Kafka on it to have them recovered, and stop it cleanly."
        )
    checkpoints = [kafka_files.read_offsets(disk, f"{path}/{name}") for name in _CHECKPOINTS]
    topic_ids = {topic.name: topic.id for topic in survey.cluster.topics.values()}
    inspected = InspectedDirectory(directory, topic_ids)
    for name in names:
        log_path = f"{path}/{name}"
        if not ((key := log_key(name)) and _is_log(disk, log_path)):
            continue
        if suffix := _retirement(survey, broker_id, key, log_path, read_topic_id(disk, log_path)):
            inspected.retired[log_path] = suffix
            continue
        offsets = KafkaOffsets(*(checkpoint.get(key, 0) for checkpoint in checkpoints))
        inspected.logs[key] = await inspect_log(storage, log_path, offsets)
        _check_epoch(survey, key, inspected.logs[key])
    return inspected


def _is_log(disk: Disk, path: str) -> bool:
    return has_segments(disk, path) or read_topic_id(disk, path) is not None


def find_missing(
    directories: LogDirectories, inspected: list[InspectedDirectory], survey: Survey
) -> list[LogKey]:
    found: set[LogKey | None] = {key for each in inspected for key in each.logs}
    for directory in directories.online:
        if not is_kafkas(directories.disk, directory.path):  # a kill may have come between two
            found.update(map(log_key, directories.disk.names(directory.path)))
    return [
        key
        for key, state in survey.cluster.partitions()
        if directories.broker_id in state.isr + state.eligible
        and key not in found
        and key[0] not in survey.being_deleted
    ]


def _retirement(
    survey: Survey, broker_id: int, key: LogKey, path: str, topic_id: bytes | None
) -> str | None:
    """The suffix for a log that is not to be served."""
    # Brokers that were taken over earlier may have deleted its topic, and even made another.
    for deleted_id, deleted in survey.deleted.items():
        is_meant = topic_id == deleted_id if topic_id else key[0] == deleted.name
        if is_meant and broker_id in deleted.brokers:
            # With no id, it could as well be a log of the topic that has the name now.
            is_certain = topic_id or key[0] not in survey.cluster.topics
            return DELETED_SUFFIX if is_certain or key[0] in survey.being_deleted else STRAY_SUFFIX
    state = survey.cluster.partition(key)
    if state is None or broker_id not in state.replicas:
        return STRAY_SUFFIX
    expected = survey.cluster.topics[key[0]].id
    if topic_id not in (None, expected):
        raise UnusableData(
            f"{path} is of the topic with id {format_id(topic_id)}, but in ZooKeeper {key[0]} has "
            f"{'no id' if expected == NO_ID else f'id {format_id(expected)}'}. If they are one "
            "topic, remove the log's partition.metadata. If not, move it out of log.dirs."
        )
    return None


def _check_epoch(survey: Survey, key: LogKey, log: InspectedLog) -> None:
    state = survey.cluster.partition(key)
    if state and log.last_epoch > state.leader_epoch:
        raise UnusableData(
            f"{log.directory} has records of leader epoch {log.last_epoch}, but ZooKeeper has "
            f"only reached {state.leader_epoch}. Use the ZooKeeper data that Kafka last ran with."
        )


async def convert_directory(inspected: InspectedDirectory, given_ids: dict[str, bytes]) -> None:
    directory = inspected.directory
    disk, path = directory.storage.disk, directory.path
    topic_ids = given_ids | {name: id_ for name, id_ in inspected.topic_ids.items() if id_ != NO_ID}
    for name, _ in [*inspected.logs, *inspected.missing]:
        if name not in topic_ids:
            raise UnusableData(f"Topic {name} was deleted during the takeover. Start again.")
    for log_path, suffix in inspected.retired.items():
        renamed = directory.retire(log_path, suffix)
        logger.warning("%s is no replica of this broker's, and is now %s", log_path, renamed)
    checkpoint = BrokerCheckpoint(directory.storage, path)
    checkpoint.load()  # a directory that kafkalite has used before goes on counting its starts
    for (name, index), log in inspected.logs.items():
        await convert_log(disk, log, topic_ids[name])
        history = LogHistory(posixpath.basename(log.directory))
        checkpoint.note((topic_ids[name], index), log.checkpoint.offset, history)
    for name, index in inspected.missing:
        # Listed all the same, so that the broker finds it gone, and tells the controller.
        logger.warning("The log of %s-%d is missing, so this broker must catch up", name, index)
        checkpoint.note((topic_ids[name], index), UNREADABLE, LogHistory(f"{name}-{index}"))
    checkpoint.may_have_lost_data = False
    await checkpoint.save(stopped_cleanly=True)
    disk.rename(f"{path}/{kafka_files.RECOVERY_POINTS}", f"{path}/{_CLEARING_UP}")
    await disk.sync(path)


async def clear_up(disk: Disk, path: str) -> None:
    """Remove Kafka's files. If it came back, it would trust them, however stale they were."""
    if disk.read(f"{path}/{_CLEARING_UP}") is None:
        return
    disk.remove(f"{path}/{kafka_files.CLEAN_SHUTDOWN}")  # first, so that Kafka would rebuild
    await disk.sync(path)
    for name in disk.names(path):
        if deleted_log_key(name):
            await disk.remove_directory(f"{path}/{name}")
        elif log_key(name) and _is_log(disk, f"{path}/{name}"):
            for file in filter(kafka_files.is_side_file, disk.names(f"{path}/{name}")):
                disk.remove(f"{path}/{name}/{file}")
            await disk.sync(f"{path}/{name}")
        elif name.removesuffix(TEMPORARY_SUFFIX) in _CHECKPOINTS:
            disk.remove(f"{path}/{name}")
    await disk.sync(path)
    disk.remove(f"{path}/{_CLEARING_UP}")
