"""OffsetCommit and TxnOffsetCommit: storing how far a group has read."""

from typing import NamedTuple

from kafkalite.broker.coordination.records import NO_TIME
from kafkalite.broker.groups.offsets.group import Group
from kafkalite.broker.groups.offsets.records import OffsetCommitValue, OffsetEntry
from kafkalite.broker.groups.step import Step, Waiter, Write
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.value_kinds import MAX_LONG
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
)

Outcomes = dict[PartitionKey, ErrorCode]


class Commit(NamedTuple):
    request: OffsetCommitRequest
    offsets: dict[PartitionKey, OffsetCommitRequestPartition]  # of the partitions that exist
    producer: tuple[int, int] | None = None  # the id and epoch, for TxnOffsetCommit


def commit(step: Step, group: Group, call: Commit, waiter: Waiter[Outcomes]) -> None:
    group.check_commit(step, call.request, in_transaction=bool(call.producer))
    retention_ms = call.request.retention_time_ms
    expires_ms = NO_TIME if retention_ms == NO_TIME else min(step.now_ms + retention_ms, MAX_LONG)
    max_length = step.settings[config_keys.OFFSET_METADATA_MAX_BYTES]
    entries, refused = [], {}
    for key, offset in call.offsets.items():
        value = OffsetCommitValue(
            offset.committed_offset,
            offset.committed_leader_epoch,
            offset.committed_metadata or "",
            step.now_ms if offset.commit_timestamp == NO_TIME else offset.commit_timestamp,
            expires_ms,
        )
        # Despite the setting's name, Kafka measures the string as Java holds it.
        if value.metadata and len(value.metadata.encode("utf-16-be")) // 2 > max_length:
            refused[key] = ErrorCode.OFFSET_METADATA_TOO_LARGE
        else:
            entries.append(OffsetEntry(group.id, key, value, step.topics[key[0]].id))

    def answer(step: Step, error: ErrorCode) -> None:
        if error == ErrorCode.MESSAGE_TOO_LARGE:
            error = ErrorCode.INVALID_COMMIT_OFFSET_SIZE
        step.reply(waiter, dict.fromkeys(call.offsets, error) | refused)

    step.writes.append(Write(entries, answer, producer=call.producer))
