"""A producer made of bare requests, which can outlive one cluster and carry on with the next."""

from collections import Counter

from kafkalite.protocol.messages import add_offsets_to_txn, add_partitions_to_txn, txn_offset_commit
from kafkalite.protocol.messages.end_txn import END_TXN, EndTxnRequest
from kafkalite.protocol.messages.find_coordinator import (
    FIND_COORDINATOR,
    GROUP_KEY,
    TRANSACTION_KEY,
    FindCoordinatorRequest,
)
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.takeover.answers import settled
from tests.support.wire import Wire, batch_of, produce_request


def ask_coordinator(address, kind, key, api, request, error=lambda answer: answer.error_code):
    def ask():
        with Wire(address) as wire:
            found = settled(
                lambda: wire.call(FIND_COORDINATOR, FindCoordinatorRequest(key, kind), 3)
            )
        with Wire(f"{found.host}:{found.port}") as wire:
            return wire.call(api, request)

    return settled(ask, error)


class BareProducer:
    """`address` must be that of the leader of whatever it writes to."""

    def __init__(self, address, transactional_id=None):
        self.address = address
        self.transactional_id = transactional_id
        self.sent = []  # each batch, and the offset that it got
        self._sequences = Counter()
        request = InitProducerIdRequest(transactional_id, 900_000)
        if transactional_id:
            answer = self._coordinate(INIT_PRODUCER_ID, request)
        else:
            with Wire(address) as wire:
                answer = settled(lambda: wire.call(INIT_PRODUCER_ID, request))
        self.id, self.epoch = answer.producer_id, answer.producer_epoch

    def send(self, topic, *values, key=None, acks=-1):
        if self.transactional_id:
            api = add_partitions_to_txn
            topics = [api.AddPartitionsToTxnTopic(topic, [0])]
            self._coordinate(
                api.ADD_PARTITIONS_TO_TXN,
                api.AddPartitionsToTxnRequest(self.transactional_id, self.id, self.epoch, topics),
                lambda answer: answer.results[0].results_by_partition[0].partition_error_code,
            )
        batch = batch_of(
            *values,
            key=key,
            producer_id=self.id,
            producer_epoch=self.epoch,
            base_sequence=self._sequences[topic],
            is_transactional=bool(self.transactional_id),
        )
        self._sequences[topic] += len(values)
        self.sent.append((batch, settled(lambda: self.produce(topic, batch, acks)).base_offset))

    def produce(self, topic, batch, acks=-1):
        request = produce_request(topic, batch, acks=acks)
        request.transactional_id = self.transactional_id
        with Wire(self.address) as wire:
            return wire.call(PRODUCE, request).responses[0].partition_responses[0]

    def send_offset(self, group_id, topic, offset):
        request = add_offsets_to_txn.AddOffsetsToTxnRequest(
            self.transactional_id, self.id, self.epoch, group_id
        )
        self._coordinate(add_offsets_to_txn.ADD_OFFSETS_TO_TXN, request)
        api = txn_offset_commit
        offsets = [api.TxnOffsetCommitRequestPartition(0, offset)]
        request = api.TxnOffsetCommitRequest(self.transactional_id, group_id, self.id, self.epoch)
        request.topics = [api.TxnOffsetCommitRequestTopic(topic, offsets)]
        ask_coordinator(
            self.address, GROUP_KEY, group_id, api.TXN_OFFSET_COMMIT, request, first_error
        )

    def end(self, *, commit):
        self._coordinate(END_TXN, EndTxnRequest(self.transactional_id, self.id, self.epoch, commit))

    def _coordinate(self, *call):
        return ask_coordinator(self.address, TRANSACTION_KEY, self.transactional_id, *call)


def first_error(answer):
    return answer.topics[0].partitions[0].error_code
