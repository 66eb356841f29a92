"""How offsets and groups end: on request, by age, or with their topic. Each takes a tombstone."""

from collections.abc import Callable, Collection, Sequence

from kafkalite.broker.groups.group import Group, State
from kafkalite.broker.groups.offsets import Outcomes, is_orphan, outlives_topic
from kafkalite.broker.groups.records import (
    NO_TIME,
    Entry,
    GroupEntry,
    OffsetCommitValue,
    OffsetEntry,
)
from kafkalite.broker.groups.step import Step, Waiter, Write
from kafkalite.broker.metadata import table
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.protocol.consumer_protocol import PROTOCOL_TYPE
from kafkalite.protocol.errors import ApiError, ErrorCode


def delete_group(step: Step, group: Group, _request: None, waiter: Waiter[ErrorCode]) -> None:
    _require_existing(group)
    if group.state is not State.EMPTY:
        raise ApiError(ErrorCode.NON_EMPTY_GROUP)
    group.pending.clear()
    _bury(step, group, _latest(group), lambda step, error: step.reply(waiter, _retriable(error)))


def delete_offsets(
    step: Step, group: Group, keys: Sequence[PartitionKey], waiter: Waiter[Outcomes | ErrorCode]
) -> None:
    """The reply is a single error if the tombstones could not be committed."""
    _require_existing(group)
    if group.state is not State.EMPTY and group.protocol_type != PROTOCOL_TYPE:
        raise ApiError(ErrorCode.NON_EMPTY_GROUP)
    outcomes = {
        key: ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC if _may_be_read(group, key) else ErrorCode.NONE
        for key in keys
    }

    def answer(step: Step, error: ErrorCode) -> None:
        step.reply(waiter, _retriable(error) or outcomes)

    latest = _latest(group)
    _bury(step, group, [key for key in outcomes if key in latest and not outcomes[key]], answer)


def drop_orphans(step: Step, group: Group) -> None:
    if keys := [key for key, e in _latest(group).items() if _goes_with_topic(step, e)]:
        step.notes.append(f"is dropping {len(keys)} offsets of deleted topics")
        _bury(step, group, keys)


def expire(step: Step, group: Group) -> None:
    """Drop the offsets that have been out of use for too long (KIP-211), and any orphans."""
    if group.state is State.DEAD:
        return
    # One offset in a live topic is enough to show that the group is not new.
    has_live = any(not is_orphan(step, entry) for entry in group.offsets.values())
    is_unwanted = is_orphan if has_live else _goes_with_topic
    keys = [
        key
        for key, entry in group.offsets.items()
        if key not in group.unsettled
        and key not in group.provisional
        and entry.value
        and (is_unwanted(step, entry) or _has_expired(step, group, key, entry.value))
    ]
    if keys:
        topics = ", ".join(sorted({name for name, _ in keys}))
        step.notes.append(f"is dropping {len(keys)} expired offsets, of {topics}")
    _bury(step, group, keys)


def _goes_with_topic(step: Step, entry: OffsetEntry) -> bool:
    return entry.value is not None and is_orphan(step, entry) and not outlives_topic(entry.value)


def _has_expired(step: Step, group: Group, key: PartitionKey, value: OffsetCommitValue) -> bool:
    # Subscriptions are in flux during a rebalance (KAFKA-13636).
    if group.state not in (State.EMPTY, State.STABLE) or _may_be_read(group, key):
        return False
    if value.expire_timestamp != NO_TIME:
        return step.now_ms >= value.expire_timestamp
    # A member may have read it until the last rebalance, and anyone may have committed it since.
    unused_since = max(group.state_since_ms, value.commit_timestamp)
    return step.now_ms - unused_since >= step.settings[table.OFFSETS_RETENTION_MINUTES] * 60_000


def _may_be_read(group: Group, key: PartitionKey) -> bool:
    topics = group.subscribed_topics
    return group.state is not State.EMPTY and (topics is None or key[0] in topics)


def _require_existing(group: Group) -> None:
    group.require_alive()
    if group.is_blank:
        raise ApiError(ErrorCode.GROUP_ID_NOT_FOUND)


def _latest(group: Group) -> dict[PartitionKey, OffsetEntry]:
    """The offsets as they will be once the whole log is committed, tombstones included."""
    provisional = {key: entry for _, key, entry in group.provisional.live()}
    return group.offsets | group.unsettled | provisional


def _bury(
    step: Step,
    group: Group,
    keys: Collection[PartitionKey],
    then: Callable[[Step, ErrorCode], None] | None = None,
) -> None:
    """Delete these offsets, and the group too if that leaves nothing of it."""
    entries: list[Entry] = [OffsetEntry(group.id, key, None) for key in keys]
    # A group that never had members has no record of its own. Any other's tombstone goes last, so
    # that a deletion which is cut short leaves no offsets without their group.
    if group.state is State.EMPTY and group.generation and not group.pending:
        doomed = set(keys)
        if all(key in doomed or not entry.value for key, entry in _latest(group).items()):
            entries.append(GroupEntry(group.id, None))
    if entries or then:
        step.writes.append(Write(entries, then, is_atomic=False))


def _retriable(error: ErrorCode) -> ErrorCode:
    """Admin clients try again after this error, and not after a timeout."""
    is_timeout = error == ErrorCode.REQUEST_TIMED_OUT
    return ErrorCode.COORDINATOR_NOT_AVAILABLE if is_timeout else error
