"""A member of the `consumer` group protocol, which a test moves one heartbeat at a time."""

from kafkalite.broker.groups.consumer.heartbeats import by_topic_id
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.consumer_group_heartbeat import (
    ConsumerGroupHeartbeatRequest,
    TopicPartitions,
)

REBALANCE_MS = 60_000
FORGOTTEN = ErrorCode.FENCED_MEMBER_EPOCH, ErrorCode.UNKNOWN_MEMBER_ID, ErrorCode.GROUP_ID_NOT_FOUND


class ConsumerMember:
    def __init__(self, id_, topics=("t",), group="g", instance=None, pattern=None, assignor=None):
        self.id, self.group, self.instance = id_, group, instance
        self.topics, self.pattern, self.assignor = list(topics), pattern, assignor
        self.epoch, self.owned, self.assigned = 0, set(), set()

    def request(self, epoch=None):
        owned = [TopicPartitions(*topic) for topic in by_topic_id(self.owned).items()]
        return ConsumerGroupHeartbeatRequest(
            *(self.group, self.id, self.epoch if epoch is None else epoch, self.instance, None),
            *(REBALANCE_MS, self.topics, self.pattern, self.assignor, owned),
        )

    def hear(self, response):
        """It takes new partitions at once, and gives up old ones only in `revoke`."""
        if response.error_code in FORGOTTEN or response.member_epoch < 0:
            self.epoch, self.owned, self.assigned = 0, set(), set()
        elif not response.error_code:
            self.epoch = response.member_epoch
            if response.assignment:
                topics = response.assignment.topic_partitions
                self.assigned = {(t.topic_id, index) for t in topics for index in t.partitions}
                self.owned |= self.assigned
        return ErrorCode(response.error_code)

    def revoke(self):
        self.owned = set(self.assigned)
