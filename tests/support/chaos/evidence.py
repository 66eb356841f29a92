"""Checks on what the brokers leave on disk: their replicas and their logs."""

import itertools
import re

from kafkalite.protocol.batch import is_intact, split_batches
from tests.support.history import Violation


def replica_difference(brokers):
    """Where two replicas first differ, or None. Every broker has a replica of every partition."""
    first, *others = brokers
    for name in _partition_names(brokers):
        ours = _batches(first, name)
        for other in others:
            for mine, theirs in itertools.zip_longest(ours, _batches(other, name)):
                if mine != theirs:
                    return (
                        f"in {name}, {first} has {_describe(mine)} "
                        f"where {other} has {_describe(theirs)}"
                    )
    return None


def check_replicas(brokers):
    """For stopped brokers. Return how many batches each holds."""
    if difference := replica_difference(brokers):
        raise Violation(difference)
    count = 0
    for name in _partition_names(brokers):
        for header, batch in _batches(brokers[0], name):
            if not is_intact(batch, header):
                raise Violation(f"in {name}, the batch at {header.base_offset} is damaged")
            count += 1
    if not count:
        raise Violation(f"there is nothing to compare in {brokers[0].data}")
    return count


def check_logs(brokers):
    for broker in brokers:
        for number, line in enumerate(broker.log.read_text(errors="replace").splitlines(), 1):
            if "Traceback (most recent call last)" in line:
                raise Violation(f"there is a traceback at {broker.log}:{number}")


def _partition_names(brokers):
    names = {path.parent.name for each in brokers for path in each.data.glob("*/*.log")}
    # Each replica compacts or purges these at a time of its own.
    return sorted(
        name for name in names if not re.search(r"-(streams-info|repartition)-\d+$", name)
    )


def _batches(broker, name):
    # Replicas may roll their segments at different offsets.
    segments = sorted((broker.data / name).glob("*.log"))
    return [batch for segment in segments for batch in split_batches(segment.read_bytes())]


def _describe(batch):
    if batch is None:
        return "nothing"
    header, _ = batch
    return (
        f"offsets {header.base_offset}-{header.last_offset} "
        f"(leader epoch {header.leader_epoch}, CRC {header.crc:08x})"
    )
