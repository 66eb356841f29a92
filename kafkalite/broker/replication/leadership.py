"""What a leader knows about its followers, and what follows from it: high watermark and ISR.

A record is committed once every replica that the controller might elect has it. A follower leaves
the ISR when it has not caught up for `replica.lag.time.max.ms`, and joins when it reaches the high
watermark. The leader only proposes those changes. There is no I/O here, and time is an argument.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from kafkalite.broker.log.readable import ReadableEndFinder
from kafkalite.broker.metadata.model import PartitionState, without


class FollowerState:
    __slots__ = (
        "broker_epoch",
        "caught_up_at",
        "cleaned_offset",
        "end_offset",
        "fetched_at",
        "leader_end_at_fetch",
        "start_offset",
    )

    def __init__(self, caught_up_at: float = -math.inf) -> None:
        self.broker_epoch = -1
        self.start_offset = -1
        self.end_offset = -1
        self.cleaned_offset = 0  # how far it has compacted its log
        self.caught_up_at = caught_up_at
        self.fetched_at = -math.inf
        self.leader_end_at_fetch = 0


class IsrChange(NamedTuple):
    isr: tuple[int, ...]
    joining: dict[int, int]  # broker id -> broker epoch


class Leadership:
    def __init__(
        self,
        state: PartitionState,
        start_offset: int,
        max_lag: float,
        is_active: Callable[[int, int], bool],
        now: float,
    ) -> None:
        self.state = state
        # The log's end at the election. An earlier leader may have committed up to here.
        self.start_offset = start_offset
        self.followers: dict[int, FollowerState] = {}
        # The controller may accept it at any moment, until the partition epoch says otherwise.
        self.proposed: IsrChange | None = None
        self.readable_end = ReadableEndFinder()
        self._max_lag = max_lag
        self._is_active = is_active
        self.state_changed(state, now)

    def state_changed(self, state: PartitionState, now: float) -> None:
        if state.partition_epoch > self.state.partition_epoch:
            self.proposed = None
        self.state = state
        self.followers = {
            broker: self.followers.get(broker)
            or FollowerState(caught_up_at=now if broker in state.isr else -math.inf)
            for broker in state.replicas
            if broker != state.leader
        }

    def appending_at(self, end_offset: int, now: float) -> None:
        """A follower of an idle partition sends nothing, yet it was in sync until just now."""
        for follower in self.followers.values():
            if follower.end_offset >= end_offset:
                follower.caught_up_at = now

    def fetched(
        self, broker: int, epoch: int, offsets: tuple[int, int], leader_end: int, now: float
    ) -> None:
        """A fetch from an offset is the follower's word that it has everything before it."""
        follower = self.followers[broker]
        if follower.broker_epoch not in (-1, epoch):
            follower = self.followers[broker] = FollowerState()
        follower.broker_epoch = epoch
        follower.start_offset, follower.end_offset = offsets
        if follower.end_offset >= leader_end:
            follower.caught_up_at = now
        elif follower.end_offset >= follower.leader_end_at_fetch:
            # Under constant writes a healthy follower is always one fetch behind.
            follower.caught_up_at = max(follower.caught_up_at, follower.fetched_at)
        follower.fetched_at, follower.leader_end_at_fetch = now, leader_end

    def is_under_min_isr(self, min_insync_replicas: int | None) -> bool:
        """Whether too few replicas are in sync to take on `acks=all` writes."""
        state = self.state
        is_too_small = len(state.isr) < state.required_isr(min_insync_replicas)
        return is_too_small or bool(state.eligible or state.last_known_eligible)

    def may_commit(self, min_insync_replicas: int | None) -> bool:
        """Whether the high watermark may advance.

        Eligible replicas count too, so a new leader can expose what its predecessor committed.
        """
        state = self.state
        holders = len(state.isr) + len(state.eligible)
        return not state.last_known_eligible and holders >= state.required_isr(min_insync_replicas)

    def replicated_offset(self, own_offset: int, now: float) -> int:
        """The next high watermark: the lowest end offset of the replicas that are waited for."""
        for broker, follower in self.followers.items():
            if follower.end_offset < own_offset and (
                broker in self.state.isr or self.waits_for(broker, now)
            ):
                own_offset = follower.end_offset
        return own_offset

    def waits_for(self, broker: int, now: float) -> bool:
        """Whether nothing more is committed until this follower has it."""
        follower = self.followers[broker]
        return (
            broker in self.state.isr
            or broker in self.state.eligible
            or (self.proposed is not None and broker in self.proposed.joining)
            # Wait for one that is nearly there, or under load it would never get in.
            or (
                now - follower.caught_up_at <= self._max_lag
                and self._is_active(broker, follower.broker_epoch)
            )
        )

    def propose_growth(self, high_watermark: int, now: float) -> IsrChange | None:
        if self.proposed or len(self.state.isr) == len(self.state.replicas):
            return None
        joining = {
            broker: follower.broker_epoch
            for broker, follower in self.followers.items()
            if broker not in self.state.isr
            and follower.end_offset >= max(high_watermark, self.start_offset)
            and self._is_active(broker, follower.broker_epoch)
        }
        for broker in joining:
            self.followers[broker].caught_up_at = now
        if joining:
            self.proposed = IsrChange((*self.state.isr, *joining), joining)
        return self.proposed

    def propose_shrink(self, leader_end: int, now: float) -> IsrChange | None:
        if self.proposed:
            return None
        lagging = [
            broker
            for broker, follower in self.followers.items()
            if broker in self.state.isr
            and follower.end_offset < leader_end
            and now - follower.caught_up_at > self._max_lag
        ]
        for broker in lagging:
            self.followers[broker] = FollowerState()  # it takes a new fetch to get back in
        if lagging:
            self.proposed = IsrChange(without(self.state.isr, lagging), {})
        return self.proposed
