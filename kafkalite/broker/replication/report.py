"""Read-only calls, by which the dashboard and the metrics learn how far replicas have got.

Nothing is counted for them while records flow. Whoever asks works out rates from two reports.
"""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from kafkalite.broker.log.readable import readable_end
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.peer import Call, Empty


class ReplicaReport(Struct, array_like=True, gc=False):
    key: PartitionKey
    start_offset: int
    high_watermark: int
    end_offset: int
    size: int  # bytes on disk
    readable_end: int | None = None  # given by the leader of a log that has transactions


class ReplicaReports(Struct):
    replicas: list[ReplicaReport]
    has_zookeeper: bool = True


class EndsWanted(Struct):
    keys: list[PartitionKey]


class Ends(Struct):
    high_watermarks: list[int]  # -1 for a partition that is not led here
    start_offsets: list[int] = []
    readable_ends: list[int | None] = []


REPORT_REPLICAS = Call("ReportReplicas", Empty, ReplicaReports)
REPORT_ENDS = Call("ReportEnds", EndsWanted, Ends)


def report_ends(partitions: Mapping[PartitionKey, Partition], wanted: EndsWanted) -> Ends:
    found = map(partitions.get, wanted.keys)
    logs = [each.log if each and each.leadership else None for each in found]
    return Ends(
        [-1 if log is None else log.high_watermark for log in logs],
        [-1 if log is None else log.start_offset for log in logs],
        [None if log is None else readable_end(log) for log in logs],
    )


def report_replicas(partitions: Iterable[Partition], *, has_zookeeper: bool) -> ReplicaReports:
    return ReplicaReports(list(map(_report, partitions)), has_zookeeper)


def _report(partition: Partition) -> ReplicaReport:
    log = partition.log
    readable = readable_end(log) if partition.leadership else None
    return ReplicaReport(
        partition.key, log.start_offset, log.high_watermark, log.end_offset, log.size, readable
    )
