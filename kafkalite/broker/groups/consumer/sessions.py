"""How members of either protocol enter a consumer group, change, and go."""

import math
from dataclasses import replace

from kafkalite.broker.groups.consumer.group import ConsumerGroup, Member
from kafkalite.broker.groups.consumer.storing import store
from kafkalite.broker.groups.step import Step
from kafkalite.broker.metadata import config_keys
from kafkalite.protocol.errors import ApiError, ErrorCode


def require_room(step: Step, group: ConsumerGroup) -> None:
    setting = config_keys.CONSUMER_MAX_SIZE
    if len(group.members) >= (limit := step.settings[setting]):
        message = f"The group has the {limit} members that {setting.name} allows."
        raise ApiError(ErrorCode.GROUP_MAX_SIZE_REACHED, message)


def successor_of(former: Member, member_id: str) -> Member:
    """A static member that has restarted takes over its own partitions, and nobody else moves."""
    assigned = dict.fromkeys(former.assigned, 0)
    return replace(
        former,
        id=member_id,
        epoch=0,
        previous_epoch=0,
        assigned=assigned,
        revoking={},
        must_act_by=math.inf,
    )


def enter(step: Step, group: ConsumerGroup, former: Member | None, member: Member) -> Member:
    """Put a member in the place of what it was, if anything. Returns the one that is kept."""
    if member == former:
        return former
    if former:
        group.remove(former)
    else:
        step.log_lines.append(f"has a new member, {member.id!r}")
    group.add(member)
    if not former or _wishes(former) != _wishes(member):
        group.raise_epoch(step)
    return member


def _wishes(member: Member) -> object:
    return member.topic_names, member.pattern, member.matched_topics, member.assignor


def expel(step: Step, group: ConsumerGroup, member: Member, why: str) -> None:
    group.remove(member)
    group.raise_epoch(step)
    step.log_lines.append(f"removed {member.id!r}, which {why}")


def keep_alive(step: Step, group: ConsumerGroup, member: Member) -> None:
    timeout_ms = member.classic_session_timeout_ms
    if not member.classic_protocols:
        timeout_ms = step.settings[config_keys.CONSUMER_SESSION_MS]
    member.expires_at = group.wake_by(step.after(timeout_ms))


def check_deadlines(step: Step, group: ConsumerGroup) -> None:
    """The group's alarm has gone off. Heartbeats do not move it, so there may be nothing to do."""
    for member in list(group.members.values()):
        if member.expires_at <= step.now:
            expel(step, group, member, "sent no heartbeat in time")
        elif member.must_act_by <= step.now:
            expel(step, group, member, "did not rebalance in time")
    deadlines = (min(m.expires_at, m.must_act_by) for m in group.members.values())
    group.alarm = min(deadlines, default=math.inf)
    store(step, group)


def on_loaded(step: Step, group: ConsumerGroup) -> None:
    """This broker has become the coordinator. Each member gets a whole session to find it."""
    for member in group.members.values():
        keep_alive(step, group, member)
        if member.revoking:
            member.must_act_by = group.wake_by(step.after(member.rebalance_timeout_ms))
