"""The read-only call by which the dashboard learns how far each of a broker's replicas has got.

Nothing is counted for it while records flow. Whoever asks works out rates from two reports.
"""

from collections.abc import Iterable

from msgspec import Struct

from kafkalite.metadata.model import PartitionKey
from kafkalite.net.peer import Call, Empty
from kafkalite.replication.partition import Partition


class ReplicaReport(Struct, array_like=True, gc=False):
    key: PartitionKey
    start_offset: int
    high_watermark: int
    end_offset: int
    size: int  # bytes on disk


class ReplicaReports(Struct):
    replicas: list[ReplicaReport]


REPORT_REPLICAS = Call("ReportReplicas", Empty, ReplicaReports)


def report_replicas(partitions: Iterable[Partition]) -> ReplicaReports:
    reports = []
    for partition in partitions:
        log = partition.log
        size = sum(segment.size for segment in log.segments)
        reports.append(
            ReplicaReport(partition.key, log.start_offset, log.high_watermark, log.end_offset, size)
        )
    return ReplicaReports(reports)
