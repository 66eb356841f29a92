"""A million mixed records through export and import, in memory that does not grow with them."""

import hashlib
import subprocess
import sys

import msgspec

from kafkalite.client.blocking import Admin, Consumer, Producer
from tests.support.commands import command_path
from tests.support.mixed_records import kept_parts, mixed_records

COUNT = 1_000_000
# A child's peak begins at its parent's size, so the parent must be a small process.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Digests:
    def __init__(self):
        self._partitions = [hashlib.sha256() for _ in range(3)]

    def add(self, record):
        self._partitions[record.partition].update(ascii(kept_parts(record)).encode())

    def result(self):
        return [each.digest() for each in self._partitions]


def peak_mb(*arguments):
    command = [sys.executable, "-c", MEASURE, command_path("kl-records"), *arguments]
    return int(subprocess.check_output(command)) / (2**20 if sys.platform == "darwin" else 2**10)


def test_a_million_mixed_records_survive(make_cluster, tmp_path):
    bootstrap = make_cluster(1, {"log.retention.ms": -1}).bootstrap
    sent, received, path = Digests(), Digests(), tmp_path / "all.jsonl"
    with Admin(bootstrap) as admin, Producer(bootstrap) as producer:
        admin.create_topic("a", partitions=3)
        for record in mixed_records(COUNT):
            sent.add(record)
            _, partition, _, timestamp, key, value, headers, _ = msgspec.structs.astuple(record)
            where = {"partition": partition, "timestamp": timestamp}
            producer.send("a", value, key=key, headers=headers, **where)
    exporting = peak_mb("export", "--topic", "a", "-o", path, "--bootstrap-server", bootstrap)
    importing = peak_mb("import", "--topic", "b", path, "--bootstrap-server", bootstrap)
    with Consumer(bootstrap) as consumer:
        for record in consumer.read("b"):
            received.add(record)
    assert received.result() == sent.result()
    assert max(exporting, importing) < path.stat().st_size / 2**20
