"""Leader election: who leads a partition, and who is in its ISR (its in-sync replicas).

Each function maps a state to the next one, and all keep one invariant: every replica in `isr` or
`eligible` holds every committed record. So a leader comes from the first of these that has one:

1. The ISR (`elect_leader`).
2. The eligible replicas, which left the ISR when it fell below `min.insync.replicas`. Nothing has
   been committed without them since (KIP-966, also in `elect_leader`).
3. A comparison of the logs (`elect_most_complete`). It is for when every complete replica has
   restarted and may have lost data, or for an unclean election.
"""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from kafkalite.broker.log.epochs import LeaderEpochs
from kafkalite.broker.metadata.control import LogEnd, Loss
from kafkalite.broker.metadata.model import NO_LEADER, DiskState, PartitionState, without
from kafkalite.protocol.batch import NO_LEADER_EPOCH


def initial(state: PartitionState, active: Collection[int]) -> PartitionState:
    isr = tuple(broker for broker in state.replicas if broker in active)
    # All replicas are equally empty, so with none alive, whichever comes first may lead.
    leader = isr[0] if isr else NO_LEADER
    return replace(state, leader=leader, leader_epoch=0, isr=isr or state.replicas)


def with_isr(state: PartitionState, isr: Iterable[int], min_isr: int | None) -> PartitionState:
    """Change the ISR. If it is now below its minimum, those who leave it stay eligible."""
    isr = tuple(isr)
    if len(isr) >= state.required_isr(min_isr):  # so records are committed without the others
        return replace(state, isr=isr, eligible=(), last_known_eligible=())
    return replace(
        state,
        isr=isr,
        eligible=without(state.eligible + state.isr, isr),
        last_known_eligible=without(state.last_known_eligible, isr),
    )


def with_leader(state: PartitionState, leader: int) -> PartitionState:
    if leader == state.leader:
        return state
    return replace(state, leader=leader, leader_epoch=state.leader_epoch + 1)


def demote_to_last_known(state: PartitionState, brokers: Collection[int]) -> PartitionState:
    """Take brokers that may have lost data out of the ISR and the eligible replicas.

    They become last known eligible: they once had every committed record, and may still have.
    """
    demoted = tuple(broker for broker in state.isr + state.eligible if broker in brokers)
    state = replace(
        state,
        isr=without(state.isr, brokers),
        eligible=without(state.eligible, brokers),
        last_known_eligible=state.last_known_eligible + demoted,
    )
    return with_leader(state, NO_LEADER) if state.leader in brokers else state


def with_disk_state(state: PartitionState, broker: int, disk_state: DiskState) -> PartitionState:
    offline, read_only = without(state.offline, [broker]), without(state.read_only, [broker])
    if disk_state is DiskState.OFFLINE:  # there is no knowing what a failed disk has kept
        if state.leader not in (broker, NO_LEADER) and broker not in state.offline:
            # A new epoch makes the leader forget this follower's offset. Otherwise it could
            # propose the follower for the ISR to a new controller that has not heard of the fault.
            state = replace(state, leader_epoch=state.leader_epoch + 1)
        state, offline = demote_to_last_known(state, [broker]), (*offline, broker)
    elif disk_state is DiskState.READ_ONLY:
        read_only = (*read_only, broker)
    return replace(state, offline=offline, read_only=read_only)


def elect_leader(
    state: PartitionState, live: Collection[int], active: Collection[int], min_isr: int | None
) -> PartitionState:
    """Drop dead brokers from the ISR. If the leader is one, elect the first replica still in it.

    `active` are the live brokers that are not shutting down or out of disk. Any other live broker
    leads only as a last resort.
    """
    usable = [b for b in state.replicas if b in active and b not in state.read_only]
    if isr := [broker for broker in state.isr if broker in usable]:
        leader = state.leader if state.leader in isr else next(b for b in usable if b in isr)
        return with_leader(with_isr(state, isr, min_isr), leader)
    for leader in (*usable, state.leader, *state.replicas):
        if leader in live and leader in state.replicas and leader in state.isr + state.eligible:
            return with_leader(with_isr(state, [leader], min_isr), leader)
    return with_leader(state, NO_LEADER)  # the ISR stays, to say whom to wait for


def fail_over_from_damaged(
    state: PartitionState, damaged: int, active: Collection[int], min_isr: int | None
) -> PartitionState | None:
    """Stop counting on a damaged replica, provided that another can lead."""
    others = [broker for broker in active if broker != damaged]
    failed_over = elect_leader(demote_to_last_known(state, [damaged]), others, others, min_isr)
    if failed_over.leader == NO_LEADER:
        return None
    # A new leader epoch in any case: the replica takes that as its cue to start again from nothing.
    return replace(failed_over, leader_epoch=state.leader_epoch + 1)


def can_compare_all(state: PartitionState, live: Collection[int]) -> bool:
    """Whether the logs must decide, and every one of them can be seen.

    With no replica known to be complete, any of them may be the only one to hold a record.
    """
    are_all_live = all(broker in live for broker in state.replicas)
    return are_all_live and not (state.isr or state.eligible or state.offline)


def candidates_to_compare(state: PartitionState, live: Collection[int], unclean: bool) -> list[int]:
    """The replicas of a leaderless partition whose logs decide its leader. If none, it waits."""
    usable = [broker for broker in state.replicas if broker in live and broker not in state.offline]
    return usable if unclean or can_compare_all(state, live) else []


def lost_replicas(
    state: PartitionState, logs: Mapping[int, LogEnd], syncs_every_write: bool
) -> tuple[int, ...]:
    """The last known eligible replicas that came back without records that may exist nowhere else.

    Each had all that was committed. So if one has lost nothing, the others do not matter.
    """
    losses = {broker: logs[broker].loss for broker in state.last_known_eligible if broker in logs}
    harmless = (Loss.NOTHING, Loss.UNSYNCED) if syncs_every_write else (Loss.NOTHING,)
    has_never_been_led = state.leader_epoch == 0
    if has_never_been_led or any(loss in harmless for loss in losses.values()):
        return ()
    return tuple(broker for broker, loss in losses.items() if loss is Loss.ANYTHING)


def elect_most_complete(
    state: PartitionState, logs: Mapping[int, LogEnd], min_isr: int | None
) -> PartitionState:
    """Elect the candidate with the latest leader epoch, and then the longest log.

    That alone is not safe: a later epoch may have committed nothing, while records that it lacks
    were committed afterwards (Raft's figure 8). A last known eligible replica once had all that was
    committed, so the winner's log must contain the best of theirs.
    """

    def completeness(broker: int) -> tuple[int, int]:
        return logs[broker].last_epoch, logs[broker].end_offset

    candidates = list(logs)
    if last_known := [broker for broker in candidates if broker in state.last_known_eligible]:
        best = logs[max(last_known, key=completeness)]
        candidates = [broker for broker in candidates if _contains(logs[broker], best)]
    leader = max(candidates, key=completeness)
    # The others stay last known eligible until the ISR is large enough to commit records again.
    state = with_isr(replace(state, isr=(), eligible=(), lost=()), [leader], min_isr)
    return with_leader(state, leader)


def _contains(log: LogEnd, other: LogEnd) -> bool:
    if other.last_epoch == NO_LEADER_EPOCH:
        return True
    epoch, end_offset = LeaderEpochs(log.epochs).end_of(other.last_epoch, log.end_offset)
    return epoch == other.last_epoch and end_offset >= other.end_offset


def risk_of_election(
    before: PartitionState,
    elected: PartitionState,
    logs: Mapping[int, LogEnd],
    is_unclean: bool,
    syncs_every_write: bool,
) -> str | None:
    """Why a comparison of the logs may have lost records, if it may have."""
    outcome = (
        f"broker {elected.leader} leads in epoch {elected.leader_epoch}, and its log ends at "
        f"offset {max(logs[elected.leader].end_offset, 0)}"
    )
    holders = sorted(before.isr + before.eligible + before.last_known_eligible)
    if is_unclean:
        return f"After an unclean election, {outcome}. Brokers {holders} last had every record."
    losses = [logs[broker].loss for broker in before.last_known_eligible if broker in logs]
    if Loss.NOTHING in losses or syncs_every_write or before.leader_epoch == 0:
        return None
    return (
        f"Brokers {holders} had every record, and have lost what they had not synced, as in a "
        f"power cut. As the fullest replica, {outcome}."
    )


def can_elect_preferred(state: PartitionState, active: Collection[int]) -> bool:
    preferred = state.replicas[0]
    return preferred != state.leader and preferred in active and preferred in state.isr
