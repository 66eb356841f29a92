"""Each event about members, passed to the protocol that its group uses at the moment."""

from kafkalite.broker.groups import migration
from kafkalite.broker.groups.classic import joining, syncing
from kafkalite.broker.groups.classic import sessions as classic_sessions
from kafkalite.broker.groups.classic.group import ClassicGroup
from kafkalite.broker.groups.classic.rebalance import rebalance
from kafkalite.broker.groups.consumer import classic_members, heartbeats, sessions
from kafkalite.broker.groups.consumer.group import ConsumerGroup
from kafkalite.broker.groups.step import Step, Waiter
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.consumer_group_heartbeat import JOINING
from kafkalite.protocol.messages.heartbeat import HeartbeatRequest
from kafkalite.protocol.messages.join_group import JoinGroupResponse
from kafkalite.protocol.messages.leave_group import MemberIdentity, MemberResponse
from kafkalite.protocol.messages.sync_group import SyncGroupRequest, SyncGroupResponse

AnyGroup = ClassicGroup | ConsumerGroup


def consumer_heartbeat(
    step: Step, group: AnyGroup, call: heartbeats.Heartbeat, waiter: heartbeats.Beater
) -> None:
    if isinstance(group, ConsumerGroup):
        heartbeats.heartbeat(step, group, call, waiter)
    elif call.request.member_epoch == JOINING:
        migration.upgrade(step, group, lambda s, new: heartbeats.heartbeat(s, new, call, waiter))
    else:
        raise ApiError(ErrorCode.GROUP_ID_NOT_FOUND, "There is no such consumer group.")


def join(
    step: Step, group: AnyGroup, call: joining.Join, waiter: Waiter[JoinGroupResponse]
) -> None:
    if isinstance(group, ClassicGroup):
        joining.join(step, group, call, waiter)
    elif not group.members:
        migration.downgrade(step, group, lambda s, new: joining.join(s, new, call, waiter))
    elif group.classic_members or migration.allows(step, "downgrade"):
        classic_members.join(step, group, call, waiter)
    else:
        raise ApiError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)


def sync(
    step: Step, group: AnyGroup, request: SyncGroupRequest, waiter: Waiter[SyncGroupResponse]
) -> None:
    if isinstance(group, ClassicGroup):
        syncing.sync(step, group, request, waiter)
    else:
        classic_members.sync(step, group, request, waiter)


def heartbeat(step: Step, group: AnyGroup, request: HeartbeatRequest) -> ErrorCode:
    if isinstance(group, ClassicGroup):
        return classic_sessions.heartbeat(step, group, request)
    outcome = classic_members.heartbeat(step, group, request)
    if migration.can_downgrade(step, group):
        # The rebalance tells one member that it leads, and so must watch the topics from now on.
        migration.downgrade(step, group, lambda s, new: rebalance(s, new, "it needs a leader"))
    return outcome


def leave(step: Step, group: AnyGroup, leavers: list[MemberIdentity]) -> list[MemberResponse]:
    if isinstance(group, ClassicGroup):
        return classic_sessions.leave(step, group, leavers)
    return classic_members.leave(step, group, leavers)


def check_deadlines(step: Step, group: AnyGroup) -> None:
    if isinstance(group, ClassicGroup):
        classic_sessions.check_deadlines(step, group)
    else:
        sessions.check_deadlines(step, group)


def on_loaded(step: Step, group: AnyGroup) -> None:
    if isinstance(group, ClassicGroup):
        classic_sessions.on_loaded(step, group)
    else:
        sessions.on_loaded(step, group)


def on_unloaded(step: Step, group: AnyGroup) -> None:
    """In a consumer group, a request waits for nothing but its write."""
    if isinstance(group, ClassicGroup):
        classic_sessions.on_unloaded(step, group)
