"""How offsets and groups end: on request, by age, or with their topic. Each takes a tombstone."""

from collections.abc import Callable, Collection, Sequence

from kafkalite.broker.coordination.records import NO_TIME
from kafkalite.broker.groups.offsets.committing import Outcomes
from kafkalite.broker.groups.offsets.group import Group
from kafkalite.broker.groups.offsets.records import OffsetCommitValue, OffsetEntry
from kafkalite.broker.groups.step import LogEntry, Step, Waiter, Write
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.protocol.consumer_protocol import TOPIC_ID_PREFIX
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.ids import NO_ID


def delete_group(step: Step, group: Group, _request: None, waiter: Waiter[ErrorCode]) -> None:
    group.begin_delete()
    keys = group.offsets.latest()
    _delete(step, group, keys, lambda step, error: step.reply(waiter, _retriable(error)))


def delete_offsets(
    step: Step, group: Group, keys: Sequence[PartitionKey], waiter: Waiter[Outcomes | ErrorCode]
) -> None:
    """The reply is a single error if the tombstones could not be committed."""
    group.check_offset_delete()
    in_use = ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC
    outcomes = {key: in_use if group.may_subscribe_to(key[0]) else ErrorCode.NONE for key in keys}

    def answer(step: Step, error: ErrorCode) -> None:
        step.reply(waiter, _retriable(error) or outcomes)

    latest = group.offsets.latest()
    _delete(step, group, [key for key in outcomes if key in latest and not outcomes[key]], answer)


def drop_orphans(step: Step, group: Group) -> None:
    if keys := [key for key, e in group.offsets.latest().items() if _goes_with_topic(step, e)]:
        step.log_lines.append(f"is dropping {len(keys)} offsets of deleted topics")
        _delete(step, group, keys)


def expire(step: Step, group: Group) -> None:
    """Drop the offsets that have been out of use for too long (KIP-211), and any orphans."""
    # One offset in a live topic is enough to show that the group is not new.
    has_live = any(not is_orphan(step, entry) for entry in group.offsets.committed.values())
    is_unwanted = is_orphan if has_live else _goes_with_topic
    keys = [
        key
        for key, entry in group.offsets.committed.items()
        if not group.offsets.is_unstable(key)
        and entry.value
        and (is_unwanted(step, entry) or _has_expired(step, group, key, entry.value))
    ]
    if keys:
        topics = ", ".join(sorted({name for name, _ in keys}))
        step.log_lines.append(f"is dropping {len(keys)} expired offsets, of {topics}")
    _delete(step, group, keys)


def is_orphan(step: Step, entry: OffsetEntry) -> bool:
    """Whether the offset's topic has been deleted, or another has taken the name.

    A topic that is merely absent keeps its logs and may return, as when its znode is restored.
    """
    name = entry.key[0]
    if entry.topic_id == NO_ID:  # Kafka wrote it, and the topic was absent when it was loaded
        return name in step.deleted_topics.values()
    topic = step.topics.get(name)
    return topic.id != entry.topic_id if topic else entry.topic_id in step.deleted_topics


def outlives_topic(value: OffsetCommitValue) -> bool:
    """Whether an orphan is kept. Its metadata shows kafkalite's consumer that the group is not new.

    A new group would start at the end of the next topic of that name, and skip what is there.
    """
    return value.metadata.startswith(TOPIC_ID_PREFIX)


def _goes_with_topic(step: Step, entry: OffsetEntry) -> bool:
    return entry.value is not None and is_orphan(step, entry) and not outlives_topic(entry.value)


def _has_expired(step: Step, group: Group, key: PartitionKey, value: OffsetCommitValue) -> bool:
    # Subscriptions are in flux during a rebalance (KAFKA-13636).
    if (unchanged_since := group.unchanged_since_ms()) is None or group.may_subscribe_to(key[0]):
        return False
    if value.expire_timestamp != NO_TIME:
        return step.now_ms >= value.expire_timestamp
    # A member may have read it until the last rebalance, and anyone may have committed it since.
    unused_since = max(unchanged_since, value.commit_timestamp)
    retention_ms = step.settings[config_keys.OFFSETS_RETENTION_MINUTES] * 60_000
    return step.now_ms - unused_since >= retention_ms


def _delete(
    step: Step,
    group: Group,
    keys: Collection[PartitionKey],
    then: Callable[[Step, ErrorCode], None] | None = None,
) -> None:
    """Delete these offsets, and the group too if that leaves nothing of it."""
    entries: list[LogEntry] = [OffsetEntry(group.id, key, None) for key in keys]
    # The group's tombstone goes last, so that a deletion which is cut short leaves no offsets
    # without their group.
    if tombstone := group.tombstone():
        deleted = set(keys)
        if all(key in deleted or not entry.value for key, entry in group.offsets.latest().items()):
            entries.append(tombstone)
    if entries or then:
        step.writes.append(Write(entries, then, is_atomic=False))


def _retriable(error: ErrorCode) -> ErrorCode:
    """Admin clients try again after this error, and not after a timeout."""
    is_timeout = error == ErrorCode.REQUEST_TIMED_OUT
    return ErrorCode.COORDINATOR_NOT_AVAILABLE if is_timeout else error
