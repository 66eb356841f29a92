"""The first to join leads the group, so each client in turn assigns partitions to the other."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import confluent_kafka
import pytest

from kafkalite.client import blocking
from tests.support.wait import wait_until


@contextlib.contextmanager
def ours(bootstrap, topic, assignor):
    options = {"group": topic, "offset_reset": "earliest", "assignors": assignor}
    with blocking.Consumer(bootstrap, **options) as consumer:
        consumer.subscribe(topic)
        yield lambda: ([r.value for r in consumer.poll(timeout=0.05)], consumer.assignment)


@contextlib.contextmanager
def theirs(bootstrap, topic, assignor):
    settings = {
        "bootstrap.servers": bootstrap,
        "group.id": topic,
        "auto.offset.reset": "earliest",
        "partition.assignment.strategy": assignor.replace("round-robin", "roundrobin"),
        "heartbeat.interval.ms": 100,
        "enable.metrics.push": False,
    }
    with contextlib.closing(confluent_kafka.Consumer(settings)) as consumer:
        consumer.subscribe([topic])
        yield lambda: ([m.value() for m in consumer.consume(9, 0.05)], consumer.assignment())


@pytest.mark.parametrize("we_lead", [True, False])
@pytest.mark.parametrize("assignor", ["round-robin", "cooperative-sticky"])
def test_sharing_a_group(bootstrap, topic, assignor, we_lead):
    stop = threading.Event()
    held, values = {ours: [], theirs: []}, []

    def run(client):
        with client(bootstrap, topic, assignor) as poll:
            while not stop.is_set():
                fresh, assignment = poll()
                values.extend(fresh)
                held[client] = [partition.partition for partition in assignment]

    leader, follower = (ours, theirs) if we_lead else (theirs, ours)
    with ThreadPoolExecutor() as pool, blocking.Producer(bootstrap) as producer:
        try:
            runs = [pool.submit(run, leader)]
            wait_until(lambda: len(held[leader]) == 3)
            runs.append(pool.submit(run, follower))
            wait_until(
                lambda: all(held.values()) and sorted(held[ours] + held[theirs]) == [0, 1, 2]
            )
            for index in range(3):
                producer.send(topic, b"%d" % index, partition=index)
            wait_until(lambda: len(values) >= 3)
        finally:
            stop.set()
    assert [run.exception() for run in runs] == [None, None]
    assert sorted(values) == [b"0", b"1", b"2"]
