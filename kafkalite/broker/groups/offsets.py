"""OffsetCommit and OffsetFetch: how far a group has read."""

from collections.abc import Sequence
from typing import NamedTuple

from kafkalite.broker.groups.group import Group, State
from kafkalite.broker.groups.records import NO_TIME, OffsetCommitValue, OffsetEntry
from kafkalite.broker.groups.step import Step, Waiter, Write
from kafkalite.broker.metadata import table
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.value_kinds import MAX_LONG
from kafkalite.protocol.consumer_protocol import TOPIC_ID_PREFIX
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
)
from kafkalite.protocol.messages.offset_fetch import (
    OffsetFetchRequestTopic,
    OffsetFetchResponsePartition,
    OffsetFetchResponseTopic,
)

Outcomes = dict[PartitionKey, ErrorCode]


class Commit(NamedTuple):
    request: OffsetCommitRequest
    offsets: dict[PartitionKey, OffsetCommitRequestPartition]  # of the partitions that exist
    producer: tuple[int, int] | None = None  # the id and epoch, for TxnOffsetCommit


class Fetch(NamedTuple):
    topics: Sequence[OffsetFetchRequestTopic] | None  # None: all that have an offset
    require_stable: bool


def commit(step: Step, group: Group, call: Commit, waiter: Waiter[Outcomes]) -> None:
    _check_committer(step, group, call.request, is_transactional=bool(call.producer))
    entries, refused = [], {}
    for key, offset in call.offsets.items():
        value = _value(step, offset, call.request.retention_time_ms)
        # Despite the setting's name, Kafka measures the string as Java holds it.
        length = len(value.metadata.encode("utf-16-be")) // 2
        if length > step.settings[table.OFFSET_METADATA_MAX_BYTES]:
            refused[key] = ErrorCode.OFFSET_METADATA_TOO_LARGE
        else:
            entries.append(OffsetEntry(group.id, key, value, step.topics[key[0]].id))

    def answer(step: Step, error: ErrorCode) -> None:
        if error == ErrorCode.MESSAGE_TOO_LARGE:
            error = ErrorCode.INVALID_COMMIT_OFFSET_SIZE
        step.reply(waiter, dict.fromkeys(call.offsets, error) | refused)

    step.writes.append(Write(entries, answer, producer=call.producer))


def _check_committer(
    step: Step, group: Group, request: OffsetCommitRequest, is_transactional: bool
) -> None:
    """Anyone may commit for an empty group. Otherwise only a member of this generation may."""
    generation = request.generation_id_or_member_epoch
    if group.state is State.EMPTY and generation < 0:
        return
    if is_transactional:
        group.require_alive()
        # Before KIP-447 a producer could not name its consumer, and relied on being fenced itself.
        if generation >= 0 or request.member_id or request.group_instance_id is not None:
            group.require_member(request.member_id, request.group_instance_id, generation)
        return
    if group.is_blank:
        raise ApiError(ErrorCode.ILLEGAL_GENERATION)
    member = group.require_member(request.member_id, request.group_instance_id, generation)
    # While PREPARING, members still own their partitions, and commit before giving them up.
    if group.state is State.COMPLETING:
        raise ApiError(ErrorCode.REBALANCE_IN_PROGRESS)
    group.keep_alive(step, member)


def _value(
    step: Step, offset: OffsetCommitRequestPartition, retention_ms: int
) -> OffsetCommitValue:
    return OffsetCommitValue(
        offset.committed_offset,
        offset.committed_leader_epoch,
        offset.committed_metadata or "",
        step.now_ms if offset.commit_timestamp == NO_TIME else offset.commit_timestamp,
        NO_TIME if retention_ms == NO_TIME else min(step.now_ms + retention_ms, MAX_LONG),
    )


def is_orphan(step: Step, entry: OffsetEntry) -> bool:
    """Whether its topic has been deleted, or another has taken the name.

    A topic that is merely absent keeps its logs and may return, as when its znode is restored.
    """
    name = entry.key[0]
    if entry.topic_id == NO_ID:  # Kafka wrote it, and the topic was absent when it was loaded
        return name in step.deleted_topics.values()
    topic = step.topics.get(name)
    return topic.id != entry.topic_id if topic else entry.topic_id in step.deleted_topics


def outlives_topic(value: OffsetCommitValue) -> bool:
    """Its metadata is still given out, so that its consumer can tell that the group is not new.

    A new group would start at the end of the next topic of that name, and skip what is there.
    """
    return value.metadata.startswith(TOPIC_ID_PREFIX)


def fetch(step: Step, group: Group, call: Fetch) -> list[OffsetFetchResponseTopic]:
    if call.topics is None:
        keys = sorted(
            key
            for key, entry in group.offsets.items()
            if key[0] in step.topics and not is_orphan(step, entry)
        )
    else:
        keys = [(topic.name, index) for topic in call.topics for index in topic.partition_indexes]
    topics: dict[str, list[OffsetFetchResponsePartition]] = {}
    for key in dict.fromkeys(keys):
        result = OffsetFetchResponsePartition(key[1])
        entry = group.offsets.get(key)
        if call.require_stable and (key in group.unsettled or key in group.provisional):
            result.error_code = ErrorCode.UNSTABLE_OFFSET_COMMIT
        elif entry and entry.value and not is_orphan(step, entry):
            result.committed_offset = entry.value.offset
            result.committed_leader_epoch = entry.value.leader_epoch
            result.metadata = entry.value.metadata
        elif entry and entry.value and outlives_topic(entry.value):
            result.metadata = entry.value.metadata
        topics.setdefault(key[0], []).append(result)
    return [OffsetFetchResponseTopic(name, results) for name, results in topics.items()]
