"""A million mixed records through export and import, in memory that does not grow with them."""

import subprocess
import sys

from kafkalite.client.blocking import Admin, Consumer, Producer
from tests.support.commands import command_path
from tests.support.mixed_records import kept_parts, mixed_records

KINDS, ROUNDS = 20_000, 50  # Each round has other timestamps.
# A child's peak begins at its parent's size, so the parent must be a small process.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_mb(*arguments):
    command = [sys.executable, "-c", MEASURE, command_path("kl-records"), *arguments]
    return int(subprocess.check_output(command)) / (2**20 if sys.platform == "darwin" else 2**10)


def test_a_million_mixed_records_survive(make_cluster, tmp_path):
    bootstrap = make_cluster(1, {"log.retention.ms": -1}).bootstrap
    path, mixed = tmp_path / "all.jsonl", list(map(kept_parts, mixed_records(KINDS)))
    shares = [[parts for parts in mixed if parts[0] == index] for index in range(3)]
    with Admin(bootstrap) as admin, Producer(bootstrap) as producer:
        admin.create_topic("a", partitions=3)
        for index, share in enumerate(shares):
            _, times, keys, values, headers = zip(*share, strict=True)
            for turn in range(ROUNDS):
                later = [time + turn for time in times]
                producer.send_many(
                    "a", values, keys=keys, headers=headers, timestamps=later, partition=index
                )
    exporting = peak_mb("export", "--topic", "a", "-o", path, "--bootstrap-server", bootstrap)
    importing = peak_mb("import", "--topic", "b", path, "--bootstrap-server", bootstrap)
    counts = [0, 0, 0]
    with Consumer(bootstrap) as consumer:
        for record in consumer.read("b"):
            share = shares[record.partition]
            turn, at = divmod(record.offset, len(share))
            index, time, key, value, headers = share[at]
            assert kept_parts(record) == (index, time + turn, key, value, headers)
            counts[index] += 1
    assert counts == [len(share) * ROUNDS for share in shares]
    print(f"MiB: export {exporting:.0f}, import {importing:.0f}, file {path.stat().st_size >> 20}")
    assert max(exporting, importing) < path.stat().st_size / 2**20
