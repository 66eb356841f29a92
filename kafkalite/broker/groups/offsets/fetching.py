"""OffsetFetch: where a group goes on reading."""

from collections.abc import Sequence
from typing import NamedTuple

from kafkalite.broker.groups.offsets.cleanup import is_orphan, outlives_topic
from kafkalite.broker.groups.offsets.group import Group
from kafkalite.broker.groups.step import Step
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.common import TopicIndexes
from kafkalite.protocol.messages.offset_fetch import (
    OffsetFetchResponsePartition,
    OffsetFetchResponseTopic,
)


class Fetch(NamedTuple):
    topics: Sequence[TopicIndexes] | None  # None: all that have an offset
    require_stable: bool
    member_id: str | None = None
    member_epoch: int = -1


def fetch(step: Step, group: Group, call: Fetch) -> list[OffsetFetchResponseTopic]:
    group.check_fetch(call.member_id, call.member_epoch)
    if call.topics is None:
        keys = sorted(
            key
            for key, entry in group.offsets.committed.items()
            if key[0] in step.topics and not is_orphan(step, entry)
        )
    else:
        keys = [(topic.name, index) for topic in call.topics for index in topic.partition_indexes]
    topics: dict[str, list[OffsetFetchResponsePartition]] = {}
    for key in dict.fromkeys(keys):
        result = OffsetFetchResponsePartition(key[1])
        entry = group.offsets.committed.get(key)
        if call.require_stable and group.offsets.is_unstable(key):
            result.error_code = ErrorCode.UNSTABLE_OFFSET_COMMIT
        elif entry and entry.value and not is_orphan(step, entry):
            result.committed_offset = entry.value.offset
            result.committed_leader_epoch = entry.value.leader_epoch
            result.metadata = entry.value.metadata
        elif entry and entry.value and outlives_topic(entry.value):
            result.metadata = entry.value.metadata
        topics.setdefault(key[0], []).append(result)
    return [OffsetFetchResponseTopic(name, results) for name, results in topics.items()]
