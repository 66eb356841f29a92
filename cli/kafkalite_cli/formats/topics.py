"""What `kl-topics --describe` prints, and how its filters choose."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kafkalite_cli.formats.output import commas

if TYPE_CHECKING:
    from kafkalite.client import ConfigInfo, PartitionInfo, TopicInfo

# Each is given a partition and its topic's min.insync.replicas.
PARTITION_FILTERS: dict[str, Callable[["PartitionInfo", int], bool]] = {
    "--under-replicated-partitions": lambda p, minimum: len(p.isr) < len(p.replicas),
    "--unavailable-partitions": lambda p, minimum: p.leader is None,
    "--under-min-isr-partitions": lambda p, minimum: p.leader is None or len(p.isr) < minimum,
    "--at-min-isr-partitions": lambda p, minimum: len(p.isr) == minimum,
}


def summarise(
    topic: "TopicInfo", configs: Mapping[str, "ConfigInfo"], filters: Sequence[str]
) -> dict[str, Any]:
    """The topic as --json prints it, with the partitions that pass any of the filters."""
    minimum = int(configs["min.insync.replicas"].value or 1)
    return {
        "topic": topic.name,
        "id": topic.id,
        "internal": topic.is_internal,
        "partition_count": len(topic.partitions),
        "replication_factor": len(topic.partitions[0].replicas) if topic.partitions else 0,
        "configs": {key: c.value for key, c in configs.items() if c.source != "DEFAULT_CONFIG"},
        "partitions": [
            {"partition": p.partition, "leader": p.leader, "replicas": p.replicas, "isr": p.isr}
            for p in topic.partitions
            if not filters or any(PARTITION_FILTERS[name](p, minimum) for name in filters)
        ],
    }


def heading(summary: Mapping[str, Any]) -> str:
    configs = commas(f"{key}={value}" for key, value in summary["configs"].items())
    return (
        f"Topic: {summary['topic']}\tTopicId: {summary['id']}"
        f"\tPartitionCount: {summary['partition_count']}"
        f"\tReplicationFactor: {summary['replication_factor']}\tConfigs: {configs}"
    )


def partition_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    for partition in summary["partitions"]:
        leader = "none" if partition["leader"] is None else partition["leader"]
        yield (
            f"\tTopic: {summary['topic']}\tPartition: {partition['partition']}\tLeader: {leader}"
            f"\tReplicas: {commas(partition['replicas'])}\tIsr: {commas(partition['isr'])}"
            "\tElr: N/A\tLastKnownElr: N/A"
        )
