"""Partitions move. Each move is left to finish, as nothing would hold the two sides at one step."""

from kafkalite.protocol.messages import alter_partition_reassignments as altering
from kafkalite.protocol.messages import list_partition_reassignments as listing
from kafkalite.protocol.messages.common import TopicIndexes
from tests.support.differential.sequences.base import TIMEOUT_MS, Sequence, by_topic, step
from tests.support.differential.side import controller

ALTER, LIST = altering.ALTER_PARTITION_REASSIGNMENTS, listing.LIST_PARTITION_REASSIGNMENTS


class Reassignments(Sequence):
    apis = (ALTER, LIST)
    steps = 40

    def set_up(self):
        self.topic = self.create_topic([[1], [2]]).name

    def possible_outcomes(self, api, version):
        return {"served"} if api is LIST else super().possible_outcomes(api, version)

    def partitions(self):
        return [(self.mostly(self.topic, self.name()), i) for i in self.some((0, 0, 1, 1, 7, -1))]

    @step(3)
    def move(self):
        odd = None, None, [], [1, 1], [-1], [1, 99]
        targets = {
            key: self.pick(*odd, *map(self.replicas, [None] * 9)) for key in self.partitions()
        }
        entries = [(t, altering.ReassignablePartition(i, ids)) for (t, i), ids in targets.items()]
        topics = [altering.ReassignableTopic(*item) for item in by_topic(entries)]
        request = altering.AlterPartitionReassignmentsRequest(TIMEOUT_MS, topics)
        reply = self.call(ALTER, request, controller)
        moved = {
            result.partition_index: targets[topic.name, result.partition_index]
            for topic in reply.responses
            for result in topic.partitions
            if not result.error_code
        }

        def has_moved(side):
            views = [side.wire(broker).describe(self.topic) for broker in side.addresses]
            return all(
                p.replica_nodes == moved[p.partition_index]
                and sorted(p.isr_nodes) == sorted(p.replica_nodes)
                for view in views
                for p in view.partitions
                if p.partition_index in moved
            )

        self.pair.settle(has_moved, "the moves to finish")

    @step(1)
    def list_moves(self):
        wanted = [TopicIndexes(*t) for t in by_topic(self.partitions())]
        request = listing.ListPartitionReassignmentsRequest(TIMEOUT_MS, self.mostly(wanted, None))
        self.call(LIST, request, controller, only=("topics", "name"))
