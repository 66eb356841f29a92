"""ConsumerGroupHeartbeat: with it a member joins, stays, hears of its partitions, and leaves."""

import base64
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from kafkalite.broker.groups.consumer import sessions
from kafkalite.broker.groups.consumer.group import ConsumerGroup, Member, Partition
from kafkalite.broker.groups.consumer.reconciling import reconcile, update_targets
from kafkalite.broker.groups.consumer.storing import store
from kafkalite.broker.groups.step import Step, Waiter
from kafkalite.broker.metadata import config_keys
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.consumer_group_heartbeat import (
    JOINING,
    LEAVING,
    RESTARTING,
    Assignment,
    ConsumerGroupHeartbeatRequest,
    ConsumerGroupHeartbeatResponse,
    TopicPartitions,
)

# A member that waits for partitions is asked back this soon, so that they do not lie unread.
_EAGER_INTERVAL_MS = 500

Beater = Waiter[ConsumerGroupHeartbeatResponse]


class Heartbeat(NamedTuple):
    request: ConsumerGroupHeartbeatRequest
    client_id: str
    client_host: str
    matched_topics: frozenset[str] = frozenset()  # by the member's pattern


def heartbeat(step: Step, group: ConsumerGroup, call: Heartbeat, waiter: Beater) -> None:
    request = call.request
    group.require_alive()
    if request.member_epoch in (LEAVING, RESTARTING):
        _leave(step, group, request, waiter)
        return
    owned = None
    if request.topic_partitions is not None:
        owned = {(t.topic_id, index) for t in request.topic_partitions for index in t.partitions}
    if request.member_epoch == JOINING:
        former, member = _admit(step, group, request)
    else:
        former = member = group.require_member(request.member_id, request.instance_id)
        _check_epoch(member, request.member_epoch, owned)

    member = sessions.enter(step, group, former, _updated(member, call))
    sessions.keep_alive(step, group, member)
    update_targets(step, group)
    reconcile(step, group, member, owned)

    interval_ms = step.settings[config_keys.CONSUMER_HEARTBEAT_MS]
    if group.assignment_epoch < group.epoch or not group.is_reconciled(member):
        interval_ms = min(interval_ms, _EAGER_INTERVAL_MS)
    response = ConsumerGroupHeartbeatResponse(0, 0, None, member.id, member.epoch, interval_ms)
    assigned = member.assigned
    if not member.knows_assignment or _is_full(request):
        topics = by_topic_id(assigned)
        response.assignment = Assignment([TopicPartitions(*topic) for topic in topics.items()])

    def answer(step: Step, error: ErrorCode) -> None:
        if not error and member.assigned is assigned:
            member.knows_assignment = True
        step.reply(waiter, _not_stored(error) if error else response)

    store(step, group, member, answer)


def by_topic_id(partitions: Iterable[Partition]) -> dict[bytes, list[int]]:
    topics: dict[bytes, list[int]] = {}
    for topic_id, index in sorted(partitions):
        topics.setdefault(topic_id, []).append(index)
    return topics


def _admit(
    step: Step, group: ConsumerGroup, request: ConsumerGroupHeartbeatRequest
) -> tuple[Member | None, Member]:
    """Returns the member whose place is taken, if any, and the one that takes it."""
    # In version 0 the coordinator chooses the id.
    member_id = request.member_id or base64.urlsafe_b64encode(step.rng.randbytes(16))[:22].decode()
    known = group.members.get(member_id)
    if known and known.instance_id != request.instance_id:
        raise ApiError(ErrorCode.FENCED_INSTANCE_ID, "The member had another instance id.")
    former = known or group.static_member(request.instance_id)
    if not former:
        sessions.require_room(step, group)
        return None, Member(member_id, request.instance_id)
    if former.epoch == RESTARTING or former.classic_protocols:
        successor = sessions.successor_of(former, member_id)
        return former, replace(successor, classic_protocols={}, classic_session_timeout_ms=0)
    if not known:
        raise ApiError(ErrorCode.UNRELEASED_INSTANCE_ID)
    return known, known


def _check_epoch(member: Member, epoch: int, owned: set[Partition] | None) -> None:
    if member.classic_protocols:
        raise ApiError(ErrorCode.UNKNOWN_MEMBER_ID)
    # It may have missed the reply that raised its epoch.
    is_one_behind = epoch == member.previous_epoch and member.epoch != RESTARTING
    has_no_more = owned is not None and owned <= member.assigned.keys()
    if epoch != member.epoch and not (is_one_behind and has_no_more):
        message = f"The member is in epoch {member.epoch}, not {epoch}. It must join again."
        raise ApiError(ErrorCode.FENCED_MEMBER_EPOCH, message)


def _updated(member: Member, call: Heartbeat) -> Member:
    request = call.request
    member = replace(member, client_id=call.client_id, client_host=call.client_host)
    if request.member_epoch == JOINING:  # what it leaves out now, it no longer wants
        member.topic_names, member.pattern, member.assignor = frozenset(), None, None
    if request.rack_id is not None:
        member.rack_id = request.rack_id
    if request.rebalance_timeout_ms != -1:
        member.rebalance_timeout_ms = request.rebalance_timeout_ms
    if request.subscribed_topic_names is not None:
        member.topic_names = frozenset(request.subscribed_topic_names)
    if request.subscribed_topic_regex is not None:
        member.pattern = request.subscribed_topic_regex or None
    if request.server_assignor is not None:
        member.assignor = request.server_assignor
    member.matched_topics = call.matched_topics
    return member


def _is_full(request: ConsumerGroupHeartbeatRequest) -> bool:
    """A client says everything when it joins, and after any error. It is then told everything."""
    subscription = request.subscribed_topic_names, request.subscribed_topic_regex
    has_partitions = request.topic_partitions is not None
    return has_partitions and request.rebalance_timeout_ms != -1 and subscription != (None, None)


def _leave(
    step: Step, group: ConsumerGroup, request: ConsumerGroupHeartbeatRequest, waiter: Beater
) -> None:
    member = group.require_member(request.member_id, request.instance_id)
    if request.member_epoch == RESTARTING:
        away = replace(sessions.successor_of(member, member.id), epoch=RESTARTING)
        sessions.keep_alive(step, group, sessions.enter(step, group, member, away))
    else:
        sessions.expel(step, group, member, "left")
    response = ConsumerGroupHeartbeatResponse(0, 0, None, member.id, request.member_epoch)

    def answer(step: Step, error: ErrorCode) -> None:
        step.reply(waiter, _not_stored(error) if error else response)

    store(step, group, member, answer)


def _not_stored(error: ErrorCode) -> ConsumerGroupHeartbeatResponse:
    if error == ErrorCode.MESSAGE_TOO_LARGE:
        message = "The member's topics do not fit in max.message.bytes of __consumer_offsets."
        return ConsumerGroupHeartbeatResponse(0, ErrorCode.INVALID_REQUEST, message)
    return ConsumerGroupHeartbeatResponse(0, error, error.description)
