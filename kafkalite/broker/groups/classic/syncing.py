"""SyncGroup: the second phase of a rebalance, in which the leader's assignment is handed out."""

from kafkalite.broker.groups.classic.group import ClassicGroup, GroupState
from kafkalite.broker.groups.classic.rebalance import (
    answer_syncs,
    describe_assignment,
    rebalance,
    refuse_waiting,
    storage_error,
)
from kafkalite.broker.groups.step import Step, Waiter, Write
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.sync_group import SyncGroupRequest, SyncGroupResponse


def sync(
    step: Step, group: ClassicGroup, request: SyncGroupRequest, waiter: Waiter[SyncGroupResponse]
) -> None:
    member = group.require_member(
        request.member_id, request.group_instance_id, request.generation_id
    )
    is_alike = request.protocol_type in (None, group.protocol_type)
    if not is_alike or request.protocol_name not in (None, group.protocol):
        raise ApiError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    if group.state is GroupState.PREPARING:
        raise ApiError(ErrorCode.REBALANCE_IN_PROGRESS)

    group.unsynced.pop(member.id, None)
    if group.state is GroupState.STABLE:
        step.reply(waiter, describe_assignment(group, member))
    else:
        refuse_waiting(step, group, member, ErrorCode.REBALANCE_IN_PROGRESS)
        group.syncing[member.id] = waiter
        # Were a second assignment stored, the log would differ from what the members were told.
        if member.id == group.leader and not group.has_assignment:
            _store_assignment(step, group, request)
    group.keep_alive(step, member)


def _store_assignment(step: Step, group: ClassicGroup, request: SyncGroupRequest) -> None:
    """Members hear of it only once it is committed, so that the next coordinator knows it too."""
    given = {entry.member_id: entry.assignment for entry in request.assignments}
    for member in group.members.values():
        member.assignment = given.get(member.id, b"")
    group.has_assignment = True

    def hand_out(step: Step, error: ErrorCode) -> None:
        if (group.state, group.generation) != (GroupState.COMPLETING, request.generation_id):
            return  # another rebalance has overtaken this one
        answer_syncs(step, group, storage_error(error))
        if error:
            rebalance(step, group, f"its assignment was not stored ({error.name})")
        else:
            group.become(step, GroupState.STABLE)

    step.writes.append(Write([group.snapshot()], hand_out))
