"""Keeps a consumer's partitions in step with its subscription: as a group's member, or alone."""

import trio

from kafkalite.client._cluster import Cluster
from kafkalite.client._consumer.assignment import Assignment
from kafkalite.client._consumer.committer import Committer
from kafkalite.client._consumer.membership import GroupOptions, Membership
from kafkalite.client._consumer.rebalance import RebalanceHandler
from kafkalite.client._consumer.subscription import Subscription
from kafkalite.client._coordinator import GroupCoordinator
from kafkalite.client._model import ConsumerGroupMetadata

_TOPIC_CHECK_INTERVAL = 0.5


class Subscriber:
    def __init__(self, cluster: Cluster, assignment: Assignment, committer: Committer) -> None:
        self.subscription: Subscription | None = None
        self.membership: Membership | None = None
        self.rebalance = RebalanceHandler(assignment, committer)
        self._cluster = cluster
        self._assignment = assignment
        self._committer = committer

    def member(self) -> ConsumerGroupMetadata | str:
        """Who it is to its group, or else why it is out."""
        if not self.membership:
            return ConsumerGroupMetadata()
        membership = self.membership
        return membership.identity() if membership.is_member else membership.why_out()

    def is_awaited(self, topic: str) -> bool:
        return (
            (self.subscription is not None and self.subscription.asks_for(topic))
            or (self.membership is not None and topic in self.membership.shared_topics)
            or any(partition.topic == topic for partition in self._assignment.cursors)
        )

    async def follow_in_group(
        self, coordinator: GroupCoordinator, options: GroupOptions, *, shares_loop: bool
    ) -> Exception:
        """Returns only if membership fails for good."""
        self.membership = Membership(self._cluster, coordinator, options, self.rebalance)
        self._committer.commit_as_member(self.membership.commit)
        return await self.membership.run(self._subscribed, shares_loop=shares_loop)

    async def follow_alone(self) -> None:
        while True:
            await trio.sleep(_TOPIC_CHECK_INTERVAL)
            self._subscribed().look_for_missing()
            if self._cluster.partitions(self._subscribed().topics) != self._assignment.partitions:
                await self._assignment.in_poll(self.assign_all_partitions)

    async def assign_all_partitions(self) -> None:
        share = self._cluster.partitions(self._subscribed().topics)
        await self.rebalance.revoke(self.rebalance.surplus(share))
        await self.rebalance.give(self.rebalance.lacking(share))

    def _subscribed(self) -> Subscription:
        assert self.subscription
        return self.subscription
