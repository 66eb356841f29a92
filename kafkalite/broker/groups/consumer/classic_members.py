"""JoinGroup, SyncGroup, Heartbeat and LeaveGroup, from the classic members of a consumer group.

Such a member goes through its usual rebalance, but alone. Its generation is its epoch, its
JoinGroup says what it owns, and it is never the leader.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

from kafkalite.broker.groups.classic.joining import Join, applicant_of, new_member_id
from kafkalite.broker.groups.classic.rebalance import storage_error
from kafkalite.broker.groups.consumer import sessions
from kafkalite.broker.groups.consumer.group import ConsumerGroup, Member, Partition
from kafkalite.broker.groups.consumer.heartbeats import by_topic_id
from kafkalite.broker.groups.consumer.reconciling import free_for, reconcile, update_targets
from kafkalite.broker.groups.consumer.storing import store
from kafkalite.broker.groups.step import Step, Waiter
from kafkalite.protocol import consumer_protocol as wire
from kafkalite.protocol.api import MAX_REQUEST_ELEMENTS
from kafkalite.protocol.errors import ApiError, ErrorCode, MalformedMessage
from kafkalite.protocol.messages.heartbeat import HeartbeatRequest
from kafkalite.protocol.messages.join_group import JoinGroupResponse
from kafkalite.protocol.messages.leave_group import MemberIdentity, MemberResponse
from kafkalite.protocol.messages.sync_group import SyncGroupRequest, SyncGroupResponse


def join(step: Step, group: ConsumerGroup, call: Join, waiter: Waiter[JoinGroupResponse]) -> None:
    applicant = applicant_of(step, call)
    is_shared = any(group.supporters[name] == group.classic_members for name in applicant.protocols)
    if call.request.protocol_type != wire.PROTOCOL_TYPE or not is_shared:
        raise ApiError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    try:
        subscription = read_subscription(applicant.protocols)
    except MalformedMessage:
        raise ApiError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL) from None

    member_id = applicant.id or new_member_id(step, applicant)
    former = group.static_member(applicant.instance_id)
    if former and not applicant.id:
        member = sessions.successor_of(former, member_id)
    elif applicant.id and (applicant.instance_id is not None or applicant.id in group.members):
        former = member = _require_member(group, applicant.id, applicant.instance_id)
    else:
        sessions.require_room(step, group)
        if not applicant.id and applicant.instance_id is None and call.version >= 4:
            error = ErrorCode.MEMBER_ID_REQUIRED
            step.reply(waiter, JoinGroupResponse(error_code=error, member_id=member_id))
            return
        member = Member(member_id, applicant.instance_id)
    member = replace(
        member,
        rack_id=subscription.rack_id,
        client_id=applicant.client_id,
        client_host=applicant.client_host,
        rebalance_timeout_ms=applicant.rebalance_timeout_ms,
        topic_names=frozenset(subscription.topics),
        pattern=None,
        matched_topics=frozenset(),
        assignor=None,
        classic_session_timeout_ms=applicant.session_timeout_ms,
        classic_protocols=applicant.protocols,
    )
    member = sessions.enter(step, group, former, member)
    sessions.keep_alive(step, group, member)
    update_targets(step, group)
    reconcile(step, group, member, with_ids(step, subscription.owned_partitions))
    member.must_act_by = group.wake_by(step.after(member.rebalance_timeout_ms))
    response = JoinGroupResponse(
        generation_id=member.epoch,
        protocol_type=wire.PROTOCOL_TYPE,
        protocol_name=next(iter(member.classic_protocols)),
        member_id=member.id,
    )

    def answer(step: Step, error: ErrorCode) -> None:
        refusal = JoinGroupResponse(error_code=storage_error(error), member_id=applicant.id)
        step.reply(waiter, refusal if error else response)

    store(step, group, member, answer)


def sync(
    step: Step, group: ConsumerGroup, request: SyncGroupRequest, waiter: Waiter[SyncGroupResponse]
) -> None:
    member = _require_current(step, group, request)
    protocol = next(iter(member.classic_protocols))
    is_alike = request.protocol_type in (None, wire.PROTOCOL_TYPE)
    if not is_alike or request.protocol_name not in (None, protocol):
        raise ApiError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    member.must_act_by = math.inf
    response = SyncGroupResponse(0, 0, wire.PROTOCOL_TYPE, protocol, assignment_of(step, member))

    def answer(step: Step, error: ErrorCode) -> None:
        step.reply(waiter, SyncGroupResponse(0, storage_error(error)) if error else response)

    store(step, group, member, answer)


def heartbeat(step: Step, group: ConsumerGroup, request: HeartbeatRequest) -> ErrorCode:
    member = _require_current(step, group, request)
    update_targets(step, group)
    store(step, group)
    # It joins again when that would change something: not while it only waits for others.
    is_behind = member.epoch != group.assignment_epoch or member.revoking
    if not is_behind and not free_for(group, member):
        return ErrorCode.NONE
    deadline = min(member.must_act_by, step.after(member.rebalance_timeout_ms))
    member.must_act_by = group.wake_by(deadline)
    return ErrorCode.REBALANCE_IN_PROGRESS


def leave(step: Step, group: ConsumerGroup, leavers: list[MemberIdentity]) -> list[MemberResponse]:
    """An administrator removes members of either protocol with this."""
    group.require_alive()
    results = [MemberResponse(who.member_id, who.group_instance_id) for who in leavers]
    for result in results:
        named = None if result.member_id else group.static_member(result.group_instance_id)
        try:
            member = named or group.require_member(result.member_id, result.group_instance_id)
        except ApiError as error:
            result.error_code = error.code
        else:
            sessions.expel(step, group, member, "an administrator named" if named else "left")
    store(step, group)
    return results


def _require_member(group: ConsumerGroup, member_id: str, instance_id: str | None) -> Member:
    member = group.require_member(member_id, instance_id)
    if not member.classic_protocols:
        raise ApiError(ErrorCode.UNKNOWN_MEMBER_ID)
    return member


def _require_current(
    step: Step, group: ConsumerGroup, request: HeartbeatRequest | SyncGroupRequest
) -> Member:
    member = _require_member(group, request.member_id, request.group_instance_id)
    if request.generation_id != member.epoch:
        raise ApiError(ErrorCode.ILLEGAL_GENERATION)
    sessions.keep_alive(step, group, member)
    return member


def read_subscription(protocols: dict[str, bytes]) -> wire.ConsumerProtocolSubscription:
    """Every protocol of a member names the same topics. Raises `MalformedMessage`."""
    data = next(iter(protocols.values()))
    return wire.SUBSCRIPTION.decode_within(data, _version(data), 2, MAX_REQUEST_ELEMENTS)[0]


def read_assignment(data: bytes) -> wire.ConsumerProtocolAssignment:
    if not data:
        return wire.ConsumerProtocolAssignment()
    return wire.ASSIGNMENT.decode_within(data, _version(data), 2, MAX_REQUEST_ELEMENTS)[0]


def assignment_of(step: Step, member: Member) -> bytes:
    topics = [
        wire.TopicPartition(step.topic_names[topic_id], indexes)
        for topic_id, indexes in by_topic_id(member.assigned).items()
        if topic_id in step.topic_names
    ]
    version = _version(next(iter(member.classic_protocols.values())))
    return wire.encode_assignment(wire.ConsumerProtocolAssignment(topics, b""), version)


def with_ids(step: Step, topics: Iterable[wire.TopicPartition]) -> set[Partition]:
    return {
        (step.topics[each.topic].id, index)
        for each in topics
        if each.topic in step.topics
        for index in each.partitions
    }


def _version(data: bytes) -> int:
    return min(int.from_bytes(data[:2]), wire.LATEST_VERSION)
