"""Who leads a partition, and who is in its ISR. Each function maps a state to the next one.

They all keep one invariant: every replica in `isr` or `eligible` holds every committed record.
"""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from kafkalite.metadata.model import NO_LEADER, PartitionState


def initial(state: PartitionState, active: Collection[int]) -> PartitionState:
    isr = tuple(broker for broker in state.replicas if broker in active)
    # All replicas are equally empty, so with none alive, whichever comes first may lead.
    leader = isr[0] if isr else NO_LEADER
    return replace(state, leader=leader, leader_epoch=0, isr=isr or state.replicas)


def with_isr(state: PartitionState, isr: Iterable[int], min_isr: int) -> PartitionState:
    isr = tuple(isr)
    eligible: tuple[int, ...] = ()
    if len(isr) < state.required_isr(min_isr):
        eligible = tuple(broker for broker in state.eligible + state.isr if broker not in isr)
    if (isr, eligible) == (state.isr, state.eligible):
        return state
    return replace(state, isr=isr, eligible=eligible)


def with_leader(state: PartitionState, leader: int) -> PartitionState:
    if leader == state.leader:
        return state
    return replace(state, leader=leader, leader_epoch=state.leader_epoch + 1)


def distrust(state: PartitionState, brokers: Collection[int]) -> PartitionState:
    """These brokers may have lost data, so they must catch up before they count again."""
    state = replace(
        state,
        isr=tuple(broker for broker in state.isr if broker not in brokers),
        eligible=tuple(broker for broker in state.eligible if broker not in brokers),
    )
    return with_leader(state, NO_LEADER) if state.leader in brokers else state


def follow_liveness(
    state: PartitionState, live: Collection[int], active: Collection[int], min_isr: int
) -> PartitionState:
    """Drop those who have gone from the ISR, and replace the leader if it is one of them.

    `active` are the live brokers that have not withdrawn. The others are a last resort.
    """
    usable = [broker for broker in state.replicas if broker in active]
    if isr := [broker for broker in state.isr if broker in usable]:
        leader = state.leader if state.leader in isr else next(b for b in usable if b in isr)
        return with_leader(with_isr(state, isr, min_isr), leader)
    for leader in (*usable, state.leader, *state.replicas):
        if leader in live and leader in state.replicas and leader in state.isr + state.eligible:
            return with_leader(with_isr(state, [leader], min_isr), leader)
    return with_leader(state, NO_LEADER)  # the ISR stays, to say whom to wait for


def relieve(
    state: PartitionState, damaged: int, active: Collection[int], min_isr: int
) -> PartitionState | None:
    """Stop counting on a damaged replica, provided that another can lead."""
    others = [broker for broker in active if broker != damaged]
    relieved = follow_liveness(distrust(state, [damaged]), others, others, min_isr)
    if relieved.leader == NO_LEADER:
        return None
    # A new leader epoch in any case: the replica takes that as its cue to start again from nothing.
    return replace(relieved, leader_epoch=state.leader_epoch + 1)


def candidates_to_compare(
    state: PartitionState, active: Collection[int], unclean: bool
) -> list[int]:
    """The replicas of a leaderless partition whose logs decide its leader. None means wait."""
    usable = [broker for broker in state.replicas if broker in active]
    # With no replica known to be complete, any of them may be the only one to hold a record.
    all_heard = not (state.isr or state.eligible) and len(usable) == len(state.replicas)
    return usable if unclean or all_heard else []


def elect_fullest(state: PartitionState, log_ends: Mapping[int, tuple[int, int]]) -> PartitionState:
    """`log_ends` has each candidate's last leader epoch and end offset."""
    leader = max(log_ends, key=log_ends.__getitem__)
    return with_leader(replace(state, isr=(leader,), eligible=()), leader)


def can_elect_preferred(state: PartitionState, active: Collection[int]) -> bool:
    preferred = state.replicas[0]
    return preferred != state.leader and preferred in active and preferred in state.isr
