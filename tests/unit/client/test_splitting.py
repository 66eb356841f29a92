"""Split batches, against a model leader that checks sizes, keys and sequences as Kafka does."""

import random
from collections import deque

import pytest

from kafkalite.client import KafkaError, UnavailableError
from kafkalite.client._producer.accumulator import Accumulator
from kafkalite.protocol.batch import read_header
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.records import read_records

LIMIT, BUFFER = 300, 10**6


class Leader:
    def __init__(self):
        self.log = []
        self.requests = 0
        self._epoch = None
        self._recent = deque(maxlen=5)  # first sequence, count, offset

    def append(self, encoded):
        """Returns the arguments for `PartitionQueue.answered` that follow the time."""
        self.requests += 1
        header, records = read_header(encoded), read_records(encoded)
        if len(encoded) > LIMIT:
            return ErrorCode.MESSAGE_TOO_LARGE, -1
        if keyless := [index for index, record in enumerate(records) if record.key is None]:
            return ErrorCode.INVALID_RECORD, -1, None, dict.fromkeys(keyless[:2], "It has no key")
        if self._epoch is not None:
            if header.producer_epoch < self._epoch:
                return ErrorCode.INVALID_PRODUCER_EPOCH, -1
            if header.producer_epoch > self._epoch:
                expected = 0
            else:
                for first, count, offset in self._recent:
                    if (first, count) == (header.base_sequence, len(records)):
                        return 0, offset
                expected = sum(self._recent[-1][:2])
            if header.base_sequence != expected:
                return ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, -1
        if header.producer_epoch != self._epoch:
            self._epoch = header.producer_epoch
            self._recent.clear()
        self._recent.append((header.base_sequence, len(records), len(self.log)))
        self.log += [int(record.key) for record in records]
        return 0, len(self.log) - len(records)


def play(rng, records, fault_rate):
    accumulator = Accumulator(
        compression=Compression.NONE,
        batch_size=2000,
        buffer_size=BUFFER,
        linger=0,
        delivery_timeout=10**6,
    )
    accumulator.clock = lambda: 0
    queue, leader, wire, now = accumulator.queue("t", 0), Leader(), deque(), 0.0
    waiting, deliveries = deque(records), []
    while waiting or queue.batches:
        now += 0.1
        while waiting and rng.random() < 0.95:
            record = waiting.popleft()
            joined = accumulator.join_batch(queue, record)
            deliveries.append(joined or accumulator.start_batch(queue, record))
        while queue.ready_at(now) <= now and (taken := queue.take(9)):
            wire.append(taken)
        is_broken = rng.random() < fault_rate
        while wire:
            batch, encoded = wire.popleft()
            answer = leader.append(encoded)
            if not is_broken:
                queue.answered(batch, now, *answer)
                break
            queue.unanswered(batch, now, UnavailableError("it broke"), was_sent=True)
    assert accumulator.room == BUFFER
    return deliveries, leader


async def outcome(delivery):
    assert delivery.done
    try:
        return (await delivery.wait()).offset
    except KafkaError as error:
        return error.code


def record(number, kind="good"):
    key = None if kind == "INVALID_RECORD" else b"%d" % number
    return number, key, bytes(LIMIT if kind == "MESSAGE_TOO_LARGE" else 20), ()


@pytest.mark.parametrize("fault_rate", [0, 0.1])
async def test_only_records_at_fault_fail_and_the_rest_are_written_once_in_order(fault_rate):
    for seed in range(60):
        rng = random.Random(seed)
        kinds = rng.choices(["good", "INVALID_RECORD", "MESSAGE_TOO_LARGE"], [40, 2, 1], k=150)
        deliveries, leader = play(rng, [record(*each) for each in enumerate(kinds)], fault_rate)
        assert leader.log == sorted(set(leader.log)), seed
        for number, (kind, delivery) in enumerate(zip(kinds, deliveries, strict=True)):
            result = await outcome(delivery)
            if kind == "good" and isinstance(result, int):
                assert leader.log[result] == number, seed
            elif result != kind:  # Behind a failure, one that went unanswered is not risked again.
                assert fault_rate, seed
                assert result == "OUT_OF_ORDER_SEQUENCE_NUMBER", seed


def test_broken_connections_alone_fail_nothing():
    for seed in range(60):
        _, leader = play(random.Random(seed), [record(number) for number in range(150)], 0.2)
        assert leader.log == list(range(150)), seed


def test_later_batches_are_made_small_enough():
    _, leader = play(random.Random(0), [record(number) for number in range(5000)], 0)
    assert len(leader.log) == 5000
    assert leader.requests < 5000 / 3
