"""Transactions begin, write, commit offsets, end and are fenced, in order and out of it."""

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import add_partitions_to_txn as adding
from kafkalite.protocol.messages import offset_fetch as fetching
from kafkalite.protocol.messages import txn_offset_commit as commit
from kafkalite.protocol.messages import write_txn_markers as marking
from kafkalite.protocol.messages.add_offsets_to_txn import (
    ADD_OFFSETS_TO_TXN,
    AddOffsetsToTxnRequest,
)
from kafkalite.protocol.messages.common import TopicIndexes
from kafkalite.protocol.messages.describe_transactions import (
    DESCRIBE_TRANSACTIONS,
    DescribeTransactionsRequest,
)
from kafkalite.protocol.messages.end_txn import END_TXN, EndTxnRequest
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite.protocol.messages.list_transactions import LIST_TRANSACTIONS, ListTransactionsRequest
from tests.support.differential.sequences.base import Sequence, by_topic, step
from tests.support.differential.sequences.idempotence import Producer
from tests.support.differential.sequences.membership import Membership
from tests.support.differential.side import TRANSACTION, AnyBut, Coordinator

_TIMEOUT_MS = 600_000
_UNKNOWN_PRODUCER = 2**40
_STATES = ("Empty", "Ongoing", "CompleteCommit", "CompleteAbort", "ongoing", "Dead")


class Transactions(Sequence):
    apis = (
        *(adding.ADD_PARTITIONS_TO_TXN, ADD_OFFSETS_TO_TXN, commit.TXN_OFFSET_COMMIT, END_TXN),
        *(marking.WRITE_TXN_MARKERS, DESCRIBE_TRANSACTIONS, LIST_TRANSACTIONS),
    )
    steps = 500

    def set_up(self):
        self.topic = self.create_topic([self.replicas(2)] * 2)
        self.unused, *names = self.neighbours(3, TRANSACTION)
        self.coordinator = Coordinator(self.unused, TRANSACTION)
        self.group = Membership(self, self.neighbours(1)[0], [self.topic.name])
        self.group.add(self.pick(None, "instance"))
        self.producers = {}
        # Kafka applies a transaction's offsets some time after its markers. To see when, each
        # producer commits for a partition of its own.
        self.indexes = {name: index for index, name in enumerate(names)}
        for name in names:
            self.initialize(InitProducerIdRequest(name, _TIMEOUT_MS), self.coordinator)

    def tear_down(self):
        for name in self.producers:
            for side in self.pair.sides:
                request = InitProducerIdRequest(name, _TIMEOUT_MS)
                side.wire(self.coordinator).call(INIT_PRODUCER_ID, request)
            self.wait_for_markers(name)
        self.group.disband()

    def possible_outcomes(self, api, version):
        return {"served"} if api is LIST_TRANSACTIONS else super().possible_outcomes(api, version)

    def broker(self):
        return self.coordinator if self.chance(0.95) else AnyBut(self.coordinator)

    def claim(self, ahead=1):
        """A transactional id, producer id and epoch, of which one may be wrong.

        Partitions take a later epoch on trust, so what goes to one is never `ahead`.
        """
        name, producer = self.pick(*self.producers.items())
        claim = name, producer.id, producer.epoch
        return self.mostly(
            claim,
            (self.pick("", self.unused), *claim[1:]),
            (name, _UNKNOWN_PRODUCER, producer.epoch),
            (name, producer.id, max(producer.epoch - 1, 0)),
            (name, producer.id, producer.epoch + ahead),
        )

    def partitions(self, indexes=(0, 1)):
        keys = [(self.topic.name, index) for index in self.some(indexes)]
        return keys + self.mostly([], [(self.topic.name, 2)], [(self.name(), 0)])

    def wait_for_markers(self, name):
        def is_settled(side):
            return not side.transaction(name).transaction_state.startswith("Prepare")

        def is_stable(side):
            topics = [TopicIndexes(self.topic.name, [self.indexes[name]])]
            request = fetching.OffsetFetchRequest(self.group.id, topics, require_stable=True)
            reply = side.wire(self.group.coordinator).call(fetching.OFFSET_FETCH, request, 7)
            return not reply.topics[0].partitions[0].error_code

        self.pair.settle(is_settled, f"the markers of {name}")
        self.pair.settle(is_stable, f"the offsets of {name}")

    def initialize(self, request, broker):
        name, version = request.transactional_id, self.pick(*INIT_PRODUCER_ID.versions)
        busy = ErrorCode.CONCURRENT_TRANSACTIONS  # while it aborts the one that is open
        reply = self.call(INIT_PRODUCER_ID, request, broker, version, retry_on=busy)
        if not reply.error_code:
            self.wait_for_markers(name)
            self.producers[name] = Producer(reply.producer_id, reply.producer_epoch)
        elif name in self.producers:
            self.producers[name].epoch = self.pair.kafka.transaction(name).producer_epoch

    @step(1)
    def restart(self):
        name, *former = self.claim()
        timeout = self.mostly(_TIMEOUT_MS, 0, -1, 900_001)
        state = self.pair.kafka.transaction(name)
        if state.transaction_state == "Ongoing":  # which Kafka would abort even for a wrong epoch
            former[1] = state.producer_epoch
        if name != self.unused:
            request = InitProducerIdRequest(name, timeout, *self.pick(former, (-1, -1)))
            self.initialize(request, self.broker())

    @step(4)
    def add_partitions(self):
        topics = [adding.AddPartitionsToTxnTopic(*item) for item in by_topic(self.partitions())]
        request = adding.AddPartitionsToTxnRequest(*self.claim(), topics)
        self.call(adding.ADD_PARTITIONS_TO_TXN, request, self.broker())

    @step(7)
    def produce(self):
        (name, producer), index = self.pick(*self.producers.items()), self.pick(0, 1)
        batch = producer.next_batch(index, self.records(), is_transactional=True)
        if batch.base_sequence:  # a first batch may skip here, and not always in Kafka
            batch.base_sequence += self.mostly(0, 0, 1)
        claimed = self.mostly(name, name, self.unused, None)
        if claimed == name:
            batch.producer_epoch = self.mostly(producer.epoch, max(producer.epoch - 1, 0))
        if not self.write(self.topic, index, batch, claimed):
            producer.written.setdefault(index, []).append(batch)
            if self.chance(0.1):  # outside the transaction that is now open
                self.write(self.topic, index, producer.next_batch(index, self.records()))

    @step(2)
    def add_offsets(self):
        request = AddOffsetsToTxnRequest(*self.claim(), self.group.id)
        self.call(ADD_OFFSETS_TO_TXN, request, self.broker())

    @step(3)
    def commit_offsets(self):
        def offset(index):
            note = self.mostly("note", None, "x" * 4097)
            return commit.TxnOffsetCommitRequestPartition(index, self.rng.randrange(99), 2, note)

        group, (name, *producer) = self.group, self.claim(ahead=0)
        (member,) = group.members
        who = self.mostly(
            self.pick((group.generation, member.id, member.instance_id), (-1, "", None)),
            (group.generation + 1, member.id, None),
            (group.generation, "stranger", member.instance_id),
        )
        (owner,) = [n for n, p in self.producers.items() if p.id == producer[0]] or [name]
        partitions = self.partitions([self.indexes[owner]])
        keys = by_topic((topic, offset(index)) for topic, index in partitions)
        topics = [commit.TxnOffsetCommitRequestTopic(*item) for item in keys]
        request = commit.TxnOffsetCommitRequest(name, group.id, *producer, *who, topics)
        broker = group.coordinator if self.chance(0.95) else AnyBut(group.coordinator)
        self.call(commit.TXN_OFFSET_COMMIT, request, broker)

    @step(2)
    def end(self):
        request = EndTxnRequest(*self.claim(), self.chance(0.5))
        if not self.call(END_TXN, request, self.broker()).error_code:
            self.wait_for_markers(request.transactional_id)

    @step(0.3)
    def write_markers(self):
        """As an administrator aborts a transaction that hangs."""
        _, producer_id, epoch = self.claim(ahead=0)
        topics = [TopicIndexes(*item) for item in by_topic(self.partitions())]
        marker = marking.WritableTxnMarker(producer_id, epoch, False, topics, self.mostly(0, -1))
        request = marking.WriteTxnMarkersRequest([marker])
        leader = self.topic.partitions[0].leader_id
        self.call(marking.WRITE_TXN_MARKERS, request, self.mostly(leader, 1, 2, 3))

    @step(2)
    def read_records(self):
        index, isolation = self.pick(0, 1), self.pick(1, 1, 0)
        _, end = self.pair.kafka.wire(self.topic.partitions[0].leader_id).bounds(
            self.topic.name, index
        )
        self.read(self.topic, index, self.rng.randint(max(end - 30, 0), end), isolation)
        self.describe_producers(self.topic)

    @step(2)
    def read_offsets(self):
        topics = self.pick(None, [TopicIndexes(self.topic.name, [0, 1])])
        groups = [fetching.OffsetFetchRequestGroup(self.group.id, topics=topics)]
        request = fetching.OffsetFetchRequest(self.group.id, topics, groups, self.chance(0.6))
        self.call(fetching.OFFSET_FETCH, request, self.group.coordinator, self.pick(6, 7, 8, 9))

    @step(1)
    def describe(self):
        names = self.some(self.mostly([*self.producers], [self.unused, ""]))
        self.call(DESCRIBE_TRANSACTIONS, DescribeTransactionsRequest(names), self.broker())
        self.call(FIND_COORDINATOR, FindCoordinatorRequest(names[0], TRANSACTION, names))

    @step(1)
    def list_transactions(self):
        states, ids = self.pick([], self.some(_STATES)), self.pick([], [self.claim()[1]])
        request = ListTransactionsRequest(states, ids, self.mostly(-1, _TIMEOUT_MS))
        only = "transaction_states", "transactional_id"
        self.call(LIST_TRANSACTIONS, request, self.broker(), only=only)
