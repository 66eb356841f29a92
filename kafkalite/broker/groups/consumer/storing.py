"""Writing a consumer group to the log, and reading it back.

A member hears of its epoch and its partitions only once they are committed. So the next coordinator
knows of everything that any member believes it owns.
"""

from collections.abc import Callable, Iterable

from kafkalite.broker.groups.consumer.group import ConsumerGroup, Held, Member, count_down
from kafkalite.broker.groups.consumer.records import (
    ClassicProtocol,
    ConsumerGroupEntry,
    ConsumerGroupValue,
    HeldPartitions,
    MemberEntry,
    MemberValue,
)
from kafkalite.broker.groups.step import LogEntry, Step, Write
from kafkalite.protocol.errors import ErrorCode

_RETRY_MS = 1000


def store(
    step: Step,
    group: ConsumerGroup,
    caller: Member | None = None,
    then: Callable[[Step, ErrorCode], None] = lambda step, error: None,
) -> None:
    """Write what has changed. `then` follows once that, and all about the caller, is committed."""
    if caller and caller.id in group.uncommitted:
        group.unwritten[caller.id] = None
    if not group.unwritten:
        then(step, ErrorCode.NONE)
        return
    keys = list(group.unwritten)
    group.uncommitted.update(keys)

    def on_outcome(step: Step, error: ErrorCode) -> None:
        count_down(group.uncommitted, keys)
        if error and not group.is_dead:
            group.unwritten.update(dict.fromkeys(keys))
            group.wake_by(step.after(_RETRY_MS))
        # A record that can never be written would fail every later write of the group.
        is_too_large = error == ErrorCode.MESSAGE_TOO_LARGE
        if is_too_large and caller and group.members.get(caller.id) is caller:
            group.remove(caller)
            group.raise_epoch(step)
        if error == ErrorCode.REQUEST_TIMED_OUT:
            error = ErrorCode.COORDINATOR_NOT_AVAILABLE  # after which clients try again
        then(step, error)

    step.writes.append(Write(take_unwritten(group), on_outcome, is_atomic=False))


def take_unwritten(group: ConsumerGroup) -> list[LogEntry]:
    """In an order that is safe to cut short: the epoch, who has gone, then who has what."""
    keys, group.unwritten = group.unwritten, {}
    entries: list[LogEntry] = []
    if None in keys:
        value = ConsumerGroupValue(group.epoch, group.epoch_since_ms)
        entries.append(ConsumerGroupEntry(group.id, value))
    for member_id in sorted(filter(None, keys), key=group.members.__contains__):
        member = group.members.get(member_id)
        entries.append(MemberEntry(group.id, member_id, _value_of(member) if member else None))
    return entries


def restore(group: ConsumerGroup, entry: ConsumerGroupEntry | MemberEntry) -> None:
    if isinstance(entry, MemberEntry):
        if entry.value:
            group.add(_member_from(entry.member_id, entry.value))
            group.unwritten.clear()
    elif entry.value:
        group.epoch = group.assignment_epoch = entry.value.epoch
        group.epoch_since_ms = entry.value.epoch_timestamp


def _value_of(m: Member) -> MemberValue:
    return MemberValue(
        *(m.instance_id, m.rack_id, m.client_id, m.client_host, m.rebalance_timeout_ms),
        *(sorted(m.topic_names), m.pattern, sorted(m.matched_topics), m.assignor),
        *(m.epoch, m.previous_epoch, _packed(m.assigned), _packed(m.revoking)),
        m.classic_session_timeout_ms,
        [ClassicProtocol(*protocol) for protocol in m.classic_protocols.items()],
    )


def _member_from(member_id: str, v: MemberValue) -> Member:
    assigned = _unpacked(v.assigned)
    return Member(
        *(member_id, v.instance_id, v.rack_id, v.client_id, v.client_host, v.rebalance_timeout),
        *(frozenset(v.topic_names), v.pattern, frozenset(v.matched_topics), v.assignor),
        *(v.epoch, v.previous_epoch, assigned, _unpacked(v.revoking)),
        v.classic_session_timeout,
        {protocol.name: protocol.metadata for protocol in v.classic_protocols},
        target=frozenset(assigned),
    )


def _packed(held: Held) -> list[HeldPartitions]:
    runs: dict[tuple[bytes, int], list[int]] = {}
    for (topic_id, index), since in sorted(held.items()):
        runs.setdefault((topic_id, since), []).append(index)
    return [HeldPartitions(*key, indexes) for key, indexes in runs.items()]


def _unpacked(runs: Iterable[HeldPartitions]) -> Held:
    return {(run.topic_id, index): run.since_epoch for run in runs for index in run.partitions}
