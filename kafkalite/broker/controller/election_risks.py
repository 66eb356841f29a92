"""Why an election among replicas that are not known to be complete may have lost records."""

from collections.abc import Mapping

from kafkalite.broker.metadata.control import LogEnd, Loss
from kafkalite.broker.metadata.model import PartitionState


def risk_of_election(
    before: PartitionState,
    elected: PartitionState,
    logs: Mapping[int, LogEnd],
    is_unclean: bool,
    syncs_every_write: bool,
) -> str | None:
    outcome = (
        f"broker {elected.leader} leads in epoch {elected.leader_epoch}, and its log ends at "
        f"offset {max(logs[elected.leader].end_offset, 0)}"
    )
    holders = sorted(before.isr + before.eligible + before.last_known_eligible)
    if is_unclean:
        return f"After an unclean election, {outcome}. Brokers {holders} last had every record."
    has_lost_nothing = any(
        logs[b].loss is Loss.NOTHING for b in before.last_known_eligible if b in logs
    )
    if has_lost_nothing or syncs_every_write or before.leader_epoch == 0:
        return None
    return (
        f"Brokers {holders} had every record, and have lost what they had not synced, as in a "
        f"power cut. As the fullest replica, {outcome}."
    )
