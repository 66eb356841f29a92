"""Turning a group of one protocol into one of the other, with its members and its offsets.

A classic group becomes a consumer group when the first member of that protocol joins. It turns back
once the last has gone, and the classic members have taken over its partitions.
"""

from collections.abc import Callable

from kafkalite.broker.groups.classic.group import ClassicGroup, GroupMember, GroupState
from kafkalite.broker.groups.classic.rebalance import refuse_waiting
from kafkalite.broker.groups.classic.records import GroupEntry
from kafkalite.broker.groups.consumer import classic_members, sessions
from kafkalite.broker.groups.consumer.group import (
    FIRST_EPOCH,
    ConsumerGroup,
    ConsumerGroupState,
    Member,
)
from kafkalite.broker.groups.consumer.records import ConsumerGroupEntry, MemberEntry
from kafkalite.broker.groups.consumer.storing import take_unwritten
from kafkalite.broker.groups.step import LogEntry, Step, Succession
from kafkalite.broker.metadata import config_keys
from kafkalite.protocol.consumer_protocol import PROTOCOL_TYPE
from kafkalite.protocol.errors import ApiError, ErrorCode, MalformedMessage


def allows(step: Step, direction: str) -> bool:
    return step.settings[config_keys.CONSUMER_MIGRATION_POLICY] in (direction, "bidirectional")


def upgrade(step: Step, old: ClassicGroup, then: Callable[[Step, ConsumerGroup], None]) -> None:
    old.require_alive()
    epoch = max(old.generation, FIRST_EPOCH) if old.members else FIRST_EPOCH
    new = ConsumerGroup(old.id, old.offsets, epoch, assignment_epoch=epoch)
    if old.members:
        if not allows(step, "upgrade"):
            raise _stays_classic("group.consumer.migration.policy forbids an upgrade")
        if old.protocol_type != PROTOCOL_TYPE:
            raise _stays_classic("its members are not consumers")
        try:
            _carry_members(step, old, new)
        except MalformedMessage:
            raise _stays_classic("a member's subscription or assignment is unreadable") from None
    entries: list[LogEntry] = []
    if old.members or old.generation:
        new.epoch_since_ms, new.unwritten[None] = step.now_ms, None
        entries = [GroupEntry(old.id, None), *take_unwritten(new)]

    def take_over(step: Step) -> None:
        for member in old.members.values():
            refuse_waiting(step, old, member, ErrorCode.REBALANCE_IN_PROGRESS)
        old.state = GroupState.DEAD
        if old.members:
            step.log_lines.append("now uses the consumer protocol")
        sessions.on_loaded(step, new)
        then(step, new)

    step.succession = Succession(new, entries, take_over)


def _carry_members(step: Step, old: ClassicGroup, new: ConsumerGroup) -> None:
    claims = []
    for m in old.members.values():
        subscription = classic_members.read_subscription(m.protocols)
        assignment = classic_members.read_assignment(m.assignment)
        if assignment.user_data:
            raise _stays_classic("its assignor sends data of its own, which would be lost")
        assigned = classic_members.with_ids(step, assignment.assigned_partitions)
        assigned = {partition for partition in assigned if partition not in new.owners}
        member = Member(
            *(m.id, m.instance_id, subscription.rack_id, m.client_id, m.client_host),
            *(m.rebalance_timeout_ms, frozenset(subscription.topics)),
            epoch=old.generation,
            previous_epoch=old.generation,
            assigned=dict.fromkeys(assigned, old.generation),
            classic_session_timeout_ms=m.session_timeout_ms,
            classic_protocols=m.protocols,
            target=frozenset(assigned),
        )
        new.add(member)
        claims.append((member, classic_members.with_ids(step, subscription.owned_partitions)))
    # A cooperative member may not yet have given up what the last rebalance took from it.
    for member, owned in claims:
        member.revoking = {p: old.generation for p in owned if p not in new.owners}
        new.owners.update(dict.fromkeys(member.revoking, member))


def _stays_classic(why: str) -> ApiError:
    message = f"The group has classic members, and cannot change its protocol: {why}."
    return ApiError(ErrorCode.GROUP_ID_NOT_FOUND, message)


def can_downgrade(step: Step, group: ConsumerGroup) -> bool:
    """Only a stable group: a classic one is stored with one generation and a whole assignment."""
    return (
        group.classic_members == len(group.members)
        and allows(step, "downgrade")
        and not (group.unwritten or group.uncommitted)
        and group.state is ConsumerGroupState.STABLE
    )


def downgrade(step: Step, old: ConsumerGroup, then: Callable[[Step, ClassicGroup], None]) -> None:
    old.require_alive()
    new = ClassicGroup(old.id, old.offsets)
    for m in old.members.values():
        names = m.id, m.instance_id, m.client_id, m.client_host
        timeouts = m.classic_session_timeout_ms, m.rebalance_timeout_ms
        assignment = classic_members.assignment_of(step, m)
        new.add(GroupMember(*names, *timeouts, m.classic_protocols, assignment))
    member_ids = filter(None, old.members | old.unwritten)
    entries: list[LogEntry] = [MemberEntry(old.id, member_id, None) for member_id in member_ids]
    entries.append(ConsumerGroupEntry(old.id, None))
    if old.members:
        new.state, new.state_since_ms, new.generation = GroupState.STABLE, step.now_ms, old.epoch
        new.protocol_type, new.protocol = PROTOCOL_TYPE, new.elect_protocol()
        new.read_subscriptions()
        entries.append(new.snapshot())

    def take_over(step: Step) -> None:
        old.mark_dead(step)
        step.log_lines.append("now uses the classic protocol")
        for member in new.members.values():
            new.keep_alive(step, member)
        then(step, new)

    step.succession = Succession(new, entries, take_over)
