"""Polls that take decoded records without a hop between threads keep a poll's promises."""

import contextlib
from collections import Counter

import pytest

from kafkalite.client import JSON, BadRecordError, blocking
from kafkalite.client._consumer.handover import Handover
from tests.support.client import PATIENCE, numbers


@pytest.fixture
def consumer(bootstrap, topic, partitions, monkeypatch):
    """Each partition has 200 numbers in small batches, and then a bad record."""
    monkeypatch.setattr("kafkalite.client._consumer.handover.ITERATION_SLICE", 60)
    with blocking.Producer(bootstrap, batch_size=200) as producer:
        for _, index in partitions:
            producer.send_many(topic, [*numbers(200), b"{"], partition=index)
    options = {"group": topic, "offset_reset": "earliest", "value_serializer": JSON}
    with blocking.Consumer(bootstrap, **options) as consumer:
        yield consumer


def poll(consumer):
    records = consumer.poll(timeout=PATIENCE, max_records=7)
    assert 0 < len(records) <= 7
    return records


def test_each_record_comes_once_and_a_bad_one_in_its_turn(consumer, partitions):
    consumer.assign(partitions)
    counts, stops = Counter(), []
    while len(stops) < len(partitions):
        try:
            for record in poll(consumer):
                assert record.value == counts[record.topic_partition]
                counts[record.topic_partition] += 1
        except BadRecordError as error:
            stops.append((counts[error.partition], consumer.position(error.partition)))
            consumer.pause([error.partition])
    assert stops == [(200, 200)] * 3


def test_a_seek_a_pause_and_a_commit_take_effect_at_once(consumer, partitions):
    first = partitions[0]
    consumer.assign([first])
    for _ in range(15):
        last = poll(consumer)[-1]
    consumer.commit()
    assert consumer.committed() == {first: last.offset + 1}
    consumer.pause([first])
    assert consumer.poll(timeout=0, max_records=7) == []
    consumer.resume([first])
    consumer.seek(first, 3)
    assert poll(consumer)[0].value == 3


def test_records_that_ctrl_c_cuts_off_come_again(consumer, partitions, monkeypatch):
    def interrupt_without_hop(handover, count):
        records = poll_decoded(handover, count)
        if records and not interrupted:
            interrupted.append(records)
            raise KeyboardInterrupt
        return records

    poll_decoded, interrupted, values = Handover.poll_decoded, [], []
    monkeypatch.setattr(Handover, "poll_decoded", interrupt_without_hop)
    consumer.assign(partitions[:1])
    while len(values) < 200:
        with contextlib.suppress(KeyboardInterrupt):
            values += [record.value for record in poll(consumer)]
    assert interrupted
    assert values == list(range(200))


def take_until_lent(consumer):
    """Returns a record that was taken without the lock, with more to follow it."""
    while True:
        loan, record = consumer._loan, next(consumer)
        if consumer._loan is loan and record in loan._lent[:-3]:
            return record


def test_a_seek_and_a_commit_end_a_loan(consumer, partitions):
    first = partitions[0]
    consumer.assign([first])
    last = take_until_lent(consumer)
    consumer.commit()
    assert consumer.committed() == {first: last.offset + 1}
    assert next(consumer).offset == last.offset + 1
    take_until_lent(consumer)
    consumer.seek(first, 3)
    assert [next(consumer).value for _ in range(100)] == list(range(3, 103))


def test_a_poll_goes_on_after_the_last_record_of_a_loan(consumer, partitions):
    consumer.assign(partitions[:1])
    last = take_until_lent(consumer)
    assert consumer.poll(max_records=1)[0].offset == last.offset + 1
    assert next(consumer).offset == last.offset + 2


@pytest.mark.parametrize("is_broken_off", [False, True])
def test_closing_commits_what_was_finished_of_a_loan(
    consumer, bootstrap, topic, partitions, is_broken_off
):
    consumer.assign(partitions[:1])
    take_until_lent(consumer)
    for last in consumer:  # noqa: B007
        break
    if not is_broken_off:
        last = take_until_lent(consumer)
    consumer.__exit__(None, None, None)
    with blocking.Admin(bootstrap) as admin:
        assert admin.list_group_offsets(topic) == {partitions[0]: last.offset + is_broken_off}


def test_a_record_that_ctrl_c_cuts_off_comes_again(consumer, partitions, monkeypatch):
    def interrupt_once(client):
        loan = lend(client)
        if not interrupted:
            interrupted.append(loan)
            raise KeyboardInterrupt
        return loan

    lend, interrupted, values = Handover.lend, [], []
    monkeypatch.setattr(Handover, "lend", interrupt_once)
    consumer.assign(partitions[:1])
    while len(values) < 200:
        with contextlib.suppress(KeyboardInterrupt):
            values.append(next(consumer).value)
    assert interrupted
    assert values == list(range(200))
