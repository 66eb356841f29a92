"""Moving a partition's replicas to other brokers (KIP-455). Each function gives the next state.

During a move `replicas` holds both the old brokers and the new. The new ones copy the log as any
follower does. A replica that may hold committed records goes only when all who stay are in sync,
and have reported that their logs are on disk.
"""

from collections.abc import Collection

from msgspec.structs import replace

from kafkalite.broker.metadata.model import NO_LEADER, PartitionState, without
from kafkalite.protocol.errors import ApiError, ErrorCode


def check_target(state: PartitionState, target: tuple[int, ...], live: Collection[int]) -> None:
    if not target:
        problem = "A partition needs at least one replica."
    elif len(set(target)) != len(target) or min(target) < 0:
        problem = "A partition's replicas must be different, valid broker ids."
    elif absent := [b for b in target if b not in state.origin and b not in live]:
        problem = f"No live broker has the id {absent[0]}. The live ones are {sorted(live)}."
    else:
        return
    raise ApiError(ErrorCode.INVALID_REPLICA_ASSIGNMENT, problem)


def begin(state: PartitionState, target: tuple[int, ...]) -> PartitionState:
    """This replaces a move under way. To cancel one is to move to its origin.

    A replica that only the earlier move wanted is then in both `adding` and `removing`.
    """
    replicas = tuple(dict.fromkeys(target + state.replicas))
    return replace(
        state,
        replicas=replicas,
        adding=without(replicas, state.origin),
        removing=without(replicas, target),
    )


def advance(state: PartitionState, stored_leader_epoch: int) -> PartitionState:
    """Take a move as far as it can go without dropping a replica that is counted on."""
    if state.leader == NO_LEADER:
        return state
    if not state.last_known_eligible:  # else any replica may be the only one to hold a record
        complete = state.isr + state.eligible
        unwanted = [b for b in state.removing if b in state.adding and b not in complete]
        state = _remove(state, unwanted, stored_leader_epoch)
    only_adds = not state.removing
    return finish(state) if only_adds and set(state.replicas) <= set(state.isr) else state


def finish(state: PartitionState) -> PartitionState:
    state = replace(state, adding=(), eligible=(), last_known_eligible=())
    return _remove(state, state.removing, state.leader_epoch)


def _remove(
    state: PartitionState, brokers: Collection[int], stored_leader_epoch: int
) -> PartitionState:
    if not brokers:
        return state
    return replace(
        state,
        replicas=without(state.replicas, brokers),
        leader=state.target[0] if state.leader in brokers else state.leader,
        # Even if the leader stays: it must forget their offsets, in case they are added again.
        leader_epoch=max(state.leader_epoch, stored_leader_epoch + 1),
        isr=without(state.isr, brokers),
        adding=without(state.adding, brokers),
        removing=without(state.removing, brokers),
        removed=(*without(state.removed, brokers), *brokers),
    )
