"""Making targets, and moving each member towards its own. No partition ever has two owners."""

import math
from collections import Counter
from collections.abc import Set

from kafkalite.broker.groups.consumer.assignors import ASSIGNORS
from kafkalite.broker.groups.consumer.group import ConsumerGroup, Member, Partition
from kafkalite.broker.groups.step import Step
from kafkalite.broker.metadata import config_keys


def assignor_of(step: Step, group: ConsumerGroup) -> str:
    """The one that most members ask for, or else the broker's first."""
    offered = step.settings[config_keys.CONSUMER_ASSIGNORS]
    votes = Counter(member.assignor for member in group.members.values())
    return max(offered, key=lambda name: votes[name])


def update_targets(step: Step, group: ConsumerGroup) -> None:
    is_due = group.assignment_epoch < group.epoch and step.now >= group.next_assignment_at
    if not is_due and group.metadata_version == step.metadata_version:
        return
    known, group.metadata_version = group.topics, step.metadata_version
    group.topics = {
        name: (topic.id, len(topic.partitions))
        for name in group.subscribers
        if (topic := step.topics.get(name))
    }
    if known not in (None, group.topics) and group.assignment_epoch == group.epoch:
        group.raise_epoch(step)
    # A crowd that joins at once shares an assignment, where each would otherwise cost its own.
    if known is not None and (
        group.assignment_epoch == group.epoch or step.now < group.next_assignment_at
    ):
        return

    members, assignor = list(group.members.values()), assignor_of(step, group)
    shares = ASSIGNORS[assignor](members, group.topics)
    targets = [frozenset(shares[member.id]) for member in members]
    if group.assignment_epoch == group.epoch:
        # Targets are not stored, so a group that was just loaded has them made again.
        if targets == [member.target for member in members]:
            return
        group.raise_epoch(step)
    for member, target in zip(members, targets, strict=True):
        member.target = target
    group.assignment_epoch = group.epoch
    interval_ms = step.settings[config_keys.CONSUMER_ASSIGNMENT_INTERVAL_MS]
    group.next_assignment_at = step.after(interval_ms)
    step.log_lines.append(f"has a {assignor} assignment for epoch {group.epoch}")


def reconcile(
    step: Step, group: ConsumerGroup, member: Member, owned: Set[Partition] | None
) -> None:
    """`owned` is what the member says that it has, or None if it did not say."""

    def may_own(partitions: Set[Partition]) -> bool:
        return bool(partitions) and (owned is None or not owned.isdisjoint(partitions))

    if group.is_reconciled(member) or may_own(member.revoking.keys()):
        return
    before = member.epoch, member.assigned, member.revoking
    group.release(member.revoking)
    member.revoking, member.must_act_by = {}, math.inf
    kept = {p: since for p, since in member.assigned.items() if p in member.target}
    surplus = {p: since for p, since in member.assigned.items() if p not in member.target}
    if may_own(surplus.keys()):
        # It stays in its epoch, in which it can still commit what it has read of these.
        member.revoking = surplus
        member.must_act_by = group.wake_by(step.after(member.rebalance_timeout_ms))
    else:
        group.release(surplus)
        if member.epoch != group.assignment_epoch:
            member.previous_epoch, member.epoch = member.epoch, group.assignment_epoch
        for partition in free_for(group, member):
            kept[partition] = member.epoch
            group.owners[partition] = member
    if kept != member.assigned:
        member.assigned, member.knows_assignment = kept, False
    if before != (member.epoch, member.assigned, member.revoking):
        group.unwritten[member.id] = None


def free_for(group: ConsumerGroup, member: Member) -> list[Partition]:
    """The part of a member's target that it lacks, and that the last owners have given up."""
    return [partition for partition in member.target if partition not in group.owners]
