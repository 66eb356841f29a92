"""Polls that take decoded records without a hop between threads keep a poll's promises."""

import contextlib
import threading
from collections import Counter

import pytest

from kafkalite.client import JSON, BadRecordError, blocking
from kafkalite.client._consumer.cursor import Cursor
from tests.support.client import PATIENCE, numbers


@pytest.fixture
def consumer(bootstrap, topic, partitions, monkeypatch):
    """Each partition has 200 numbers in small batches, and then a bad record."""
    monkeypatch.setattr("kafkalite.client._consumer.consumer.ITERATION_SLICE", 60)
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
    def interrupt_without_hop(cursor, limit):
        records = hand_over(cursor, limit)
        if threading.current_thread() is caller and not interrupted:
            interrupted.append(records)
            raise KeyboardInterrupt
        return records

    hand_over, interrupted, values = Cursor.hand_over, [], []
    caller = threading.current_thread()
    monkeypatch.setattr(Cursor, "hand_over", interrupt_without_hop)
    consumer.assign(partitions[:1])
    while len(values) < 200:
        with contextlib.suppress(KeyboardInterrupt):
            values += [record.value for record in poll(consumer)]
    assert interrupted
    assert values == list(range(200))
