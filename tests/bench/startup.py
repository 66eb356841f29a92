"""How long a test waits for its cluster: from the call to the first acknowledged write."""

import time

from confluent_kafka import Producer

from kafkalite.testing import Cluster
from tests.bench.rows import median_row
from tests.support.history import Violation


def measure(_directory, *, quick):
    for name, processes, at_most in ("embedded", False, 0.5), ("on ZooKeeper", True, 2):
        samples = [_first_write(processes) for _ in range(3 if quick else 10)]
        yield median_row(f"Three brokers {name}, start to first write", samples, at_most)


def _first_write(processes):
    began, errors = time.monotonic(), []
    with Cluster(brokers=3, processes=processes) as cluster:
        cluster.create_topic("first", replication_factor=3)
        producer = Producer({"bootstrap.servers": cluster.bootstrap_servers, "linger.ms": 0})
        producer.produce("first", b"x", on_delivery=lambda error, _: errors.append(error))
        producer.flush(30)
        elapsed = time.monotonic() - began
        del producer  # or it complains when the brokers go
    if errors != [None]:
        raise Violation(f"the first write was not acknowledged: {errors}")
    return elapsed
