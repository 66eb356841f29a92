"""A group as its offsets see it."""

from dataclasses import dataclass, field
from typing import Protocol

from kafkalite.broker.coordination.pending import PendingValues
from kafkalite.broker.groups.offsets.records import OffsetEntry
from kafkalite.broker.groups.step import LogEntry, Step
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.protocol.messages.offset_commit import OffsetCommitRequest


@dataclass(slots=True)
class GroupOffsets:
    committed: dict[PartitionKey, OffsetEntry] = field(default_factory=dict)
    # The last entry for each partition that is in the log above the high watermark.
    pending: dict[PartitionKey, OffsetEntry] = field(default_factory=dict)
    # Those that were sent to transactions which are still open.
    transactional: PendingValues[PartitionKey, OffsetEntry] = field(default_factory=PendingValues)

    def __bool__(self) -> bool:
        return bool(self.committed or self.pending or self.transactional)

    def is_unstable(self, key: PartitionKey) -> bool:
        return key in self.pending or key in self.transactional

    def latest(self) -> dict[PartitionKey, OffsetEntry]:
        """The offsets as they will be once the whole log is committed, tombstones included."""
        transactional = {key: entry for _, key, entry in self.transactional.live()}
        return self.committed | self.pending | transactional

    def appended(self, entry: OffsetEntry) -> None:
        self.pending[entry.key] = entry
        self.transactional.supersede(entry.key)

    def transaction_ended(self, producer_id: int, is_commit: bool) -> list[OffsetEntry]:
        """Returns the entries that count once the marker is committed."""
        winners = self.transactional.end(producer_id, is_commit)
        self.pending.update(winners)
        return [entry for _, entry in winners]

    def replicated(self, entry: OffsetEntry) -> None:
        """Nothing else changes `committed`, so it is always what a replay would find."""
        if self.pending.get(entry.key) is entry:
            del self.pending[entry.key]
        if entry.value is None:
            self.committed.pop(entry.key, None)
        else:
            self.committed[entry.key] = entry


class Group(Protocol):
    """What offsets ask of a membership protocol. A refusal is an `ApiError`."""

    id: str
    offsets: GroupOffsets

    def check_commit(self, step: Step, request: OffsetCommitRequest, in_transaction: bool) -> None:
        """Refuse unless the member that the request names may commit now."""

    def check_fetch(self, member_id: str | None, epoch: int) -> None:
        """Refuse if a member is named, and it may not read the offsets now."""

    def check_offset_delete(self) -> None:
        """Refuse unless the offsets of topics that nobody subscribes to may be deleted."""

    def begin_delete(self) -> None:
        """Refuse unless the group is empty. Otherwise turn away anyone who was about to join."""

    def may_subscribe_to(self, topic: str) -> bool:
        """True also if the group has members whose subscriptions are not known."""

    def unchanged_since_ms(self) -> int | None:
        """When the group became empty, or its members last changed. None during a rebalance."""

    def tombstone(self) -> LogEntry | None:
        """What deletes the group's own record, if it has one and only its offsets keep it."""

    def is_ended_by(self, entry: LogEntry) -> bool:
        """Whether the entry is that tombstone."""

    def mark_dead(self, step: Step) -> None:
        """That tombstone has been appended."""
