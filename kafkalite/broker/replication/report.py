"""Read-only calls, by which the dashboard and the metrics learn how far replicas have got.

Nothing is counted for them while records flow. Whoever asks works out rates from two reports.
"""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from kafkalite.broker.log.readable import ReadableEnd
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.peer import Call, Empty


class ReplicaReport(Struct, array_like=True, gc=False):
    key: PartitionKey
    start_offset: int
    high_watermark: int
    end_offset: int
    size: int  # bytes on disk
    readable_end: int | None = None  # at most; from the leader of a log that has transactions


class ReplicaReports(Struct):
    replicas: list[ReplicaReport]
    has_zookeeper: bool = True  # or in KRaft mode, its quorum
    is_kraft: bool = False


class EndsWanted(Struct):
    keys: list[PartitionKey]


class Ends(Struct):
    high_watermarks: list[int]  # -1 if it is not led here, or its readable end is not yet known
    start_offsets: list[int] = []
    readable_ends: list[int | None] = []


REPORT_REPLICAS = Call("ReportReplicas", Empty, ReplicaReports)
REPORT_ENDS = Call("ReportEnds", EndsWanted, Ends)


def report_ends(partitions: Mapping[PartitionKey, Partition], wanted: EndsWanted) -> Ends:
    ends = Ends([])
    for partition in map(partitions.get, wanted.keys):
        log = partition.log if partition and partition.leadership else None
        readable = _readable_end(partition) if partition else None
        is_known = readable is None or readable.is_exact
        ends.high_watermarks.append(log.high_watermark if log and is_known else -1)
        ends.start_offsets.append(log.start_offset if log else -1)
        ends.readable_ends.append(readable.offset if readable else None)
    return ends


def report_replicas(
    partitions: Iterable[Partition], *, has_zookeeper: bool, is_kraft: bool
) -> ReplicaReports:
    return ReplicaReports(list(map(_report, partitions)), has_zookeeper, is_kraft)


def _report(partition: Partition) -> ReplicaReport:
    log = partition.log
    readable = found.offset if (found := _readable_end(partition)) else None
    return ReplicaReport(
        partition.key, log.start_offset, log.high_watermark, log.end_offset, log.size, readable
    )


def _readable_end(partition: Partition) -> ReadableEnd | None:
    leadership = partition.leadership
    return leadership.readable_end.find(partition.log) if leadership else None
