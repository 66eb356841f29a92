"""The producer's sequence rules, against a model leader that checks sequences as Kafka does."""

import math
import random
from collections import deque

from kafkalite.client import TopicPartition, UnavailableError
from kafkalite.client._producer import partition_queue
from kafkalite.client._producer.delivery import Outcome
from kafkalite.client._producer.partition_queue import Batch, PartitionQueue
from kafkalite.protocol.batch import NO_PRODUCER_ID, read_header
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.records import BatchBuilder, read_records

PARTITION = TopicPartition("t", 0)
PRODUCER_ID = 9
BROKEN = UnavailableError("the connection broke")


def queue_of(count):
    queue = PartitionQueue(PARTITION, lambda batch, error: None)
    return queue, [add(queue, number) for number in range(count)]


def add(queue, number, expires_at=1000):
    builder = BatchBuilder()
    builder.append(0, None, b"%d" % number)
    batch = Batch(builder, Outcome(PARTITION), 0, expires_at)
    queue.batches.append(batch)
    return batch


def drain(queue, now, producer_id=PRODUCER_ID):
    """The epoch and sequence of each batch that may be sent now."""
    sent = []
    while queue.ready_at(now) <= now and (taken := queue.take(producer_id)):
        header = read_header(taken[1])
        sent.append((header.producer_epoch, header.base_sequence))
    return sent


def test_one_batch_goes_alone_until_the_leader_knows_the_producer_and_then_five():
    queue, batches = queue_of(9)
    assert drain(queue, 0) == [(0, 0)]
    queue.answered(batches[0], 0, 0, 0)
    assert drain(queue, 0) == [(0, 1), (0, 2), (0, 3), (0, 4), (0, 5)]


def test_a_batch_goes_alone_again_after_a_long_silence():
    queue, batches = queue_of(3)
    drain(queue, 0)
    queue.answered(batches[0], 0, 0, 0)
    assert drain(queue, 500) == [(0, 1)]


def test_without_idempotence_batches_never_overlap():
    queue, batches = queue_of(3)
    drain(queue, 0, NO_PRODUCER_ID)
    queue.answered(batches[0], 0, 0, 0)
    assert drain(queue, 0, NO_PRODUCER_ID) == [(-1, -1)]


def overlapping():
    queue, batches = queue_of(3)
    drain(queue, 0)
    queue.answered(batches[0], 0, 0, 0)
    assert drain(queue, 0) == [(0, 1), (0, 2)]
    return queue, batches[1], batches[2]


def test_a_retry_keeps_its_number_and_waits_for_those_behind_it():
    queue, first, second = overlapping()
    queue.answered(first, 0, ErrorCode.NOT_ENOUGH_REPLICAS, -1)
    assert drain(queue, 1) == []
    queue.answered(second, 1, ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, -1)
    assert drain(queue, 2) == [(0, 1)]


def test_numbering_starts_over_behind_a_batch_that_failed_for_good():
    queue, first, second = overlapping()
    queue.answered(first, 0, ErrorCode.MESSAGE_TOO_LARGE, -1)
    queue.answered(second, 0, ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, -1)
    assert first.outcome.error.code == "MESSAGE_TOO_LARGE"
    assert drain(queue, 1) == [(1, 0)]


def test_a_batch_that_may_be_in_the_log_fails_rather_than_take_a_new_number():
    queue, first, second = overlapping()
    queue.answered(first, 0, ErrorCode.MESSAGE_TOO_LARGE, -1)
    queue.unanswered(second, 0, BROKEN, was_sent=True)
    assert drain(queue, 1) == [(0, 2)]
    queue.answered(second, 1, ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, -1)
    assert drain(queue, 2) == []
    assert second.outcome.error.code == "OUT_OF_ORDER_SEQUENCE_NUMBER"


def test_an_expired_batch_stays_failed_and_says_whether_it_may_have_been_written():
    queue, (sent, unsent) = queue_of(2)
    drain(queue, 0)
    queue.expire(1000)
    queue.answered(sent, 1001, 0, 0)
    assert "may or may not have been written" in str(sent.outcome.error)
    assert "were not written" in str(unsent.outcome.error)


def test_sequences_wrap():
    queue, batches = queue_of(2)
    queue._next_sequence = 2**31 - 1
    assert drain(queue, 0) == [(0, 2**31 - 1)]
    queue.answered(batches[0], 0, 0, 0)
    assert drain(queue, 0) == [(0, 0)]


def test_a_new_producer_id_is_needed_when_the_epochs_run_out(monkeypatch):
    monkeypatch.setattr(partition_queue, "MAX_EPOCH", 0)
    queue, batches = queue_of(2)
    drain(queue, 0)
    queue.answered(batches[0], 0, ErrorCode.MESSAGE_TOO_LARGE, -1)
    assert drain(queue, 1) == []
    assert queue.spent_producer_id == PRODUCER_ID
    assert drain(queue, 1, PRODUCER_ID + 1) == [(0, 0)]


class Leader:
    def __init__(self):
        self.log = []
        self.epoch = None
        self.recent = deque(maxlen=5)  # sequence, offset

    def append(self, encoded):
        header = read_header(encoded)
        epoch, sequence = header.producer_epoch, header.base_sequence
        if self.epoch is not None:
            if epoch < self.epoch:
                return ErrorCode.INVALID_PRODUCER_EPOCH, -1
            if epoch == self.epoch and sequence in dict(self.recent):
                return 0, dict(self.recent)[sequence]
            if sequence != (self.recent[-1][0] + 1 if epoch == self.epoch else 0):
                return ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, -1
        if epoch != self.epoch:
            self.epoch = epoch
            self.recent.clear()
        self.recent.append((sequence, len(self.log)))
        self.log.append(int(read_records(encoded)[0].value))
        return 0, len(self.log) - 1


def run_with_faults(rng, lifetime, fatal_rate):
    queue, batches = queue_of(0)
    leader, wire, stragglers, now = Leader(), deque(), [], 0.0
    while len(batches) < 40 or queue.batches:
        now += rng.random() * 0.05
        while len(batches) < 40 and rng.random() < 0.4:
            batches.append(add(queue, len(batches), now + lifetime))
        queue.expire(now)
        while queue.ready_at(now) <= now and (taken := queue.take(PRODUCER_ID)):
            wire.append(taken)
        if stragglers and rng.random() < 0.2:  # from a connection that we gave up on
            leader.append(stragglers.pop(0))
        if not wire:
            continue
        if rng.random() < 0.1:
            while wire:
                batch, encoded = wire.popleft()
                stragglers.append(encoded)
                queue.unanswered(batch, now, BROKEN, was_sent=True)
            continue
        batch, encoded = wire.popleft()
        if rng.random() < 0.1:
            code, offset = ErrorCode.NOT_ENOUGH_REPLICAS, -1
        elif rng.random() < fatal_rate:
            code, offset = ErrorCode.INVALID_RECORD, -1
        else:
            code, offset = leader.append(encoded)
            if not code and rng.random() < 0.1:
                code, offset = ErrorCode.NOT_LEADER_OR_FOLLOWER, -1
        queue.answered(batch, now, code, offset)
    for encoded in stragglers:
        leader.append(encoded)
    return batches, leader.log


def test_passing_faults_lose_repeat_and_reorder_nothing():
    for seed in range(150):
        batches, log = run_with_faults(random.Random(seed), math.inf, 0)
        assert log == [batch.outcome.base_offset for batch in batches] == list(range(40)), seed


def test_failed_batches_leave_the_rest_unique_ordered_and_truly_reported():
    for seed in range(300):
        batches, log = run_with_faults(random.Random(seed), 0.6, 0.05)
        assert log == sorted(set(log)), seed
        for number, batch in enumerate(batches):
            if not batch.outcome.error:
                assert log[batch.outcome.base_offset] == number, seed
            elif "were not written" in str(batch.outcome.error):
                assert number not in log, seed
