"""What `kl-topics --describe` prints, and how its filters choose."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from kafkalite import client
from kafkalite.client import TopicPartition
from kafkalite_cli.shared.output import commas

Moves = Mapping[TopicPartition, "client.ReplicaAssignment"]
Row = dict[str, Any]  # a partition, as --json prints it

# Each is given a partition and its topic's min.insync.replicas.
PARTITION_FILTERS: dict[str, Callable[[Row, int], bool]] = {
    "--under-replicated-partitions": lambda p, minimum: len(p["isr"]) < _replication_factor(p),
    "--unavailable-partitions": lambda p, minimum: p["leader"] is None,
    "--under-min-isr-partitions": lambda p, minimum: p["leader"] is None or len(p["isr"]) < minimum,
    "--at-min-isr-partitions": lambda p, minimum: len(p["isr"]) == minimum,
}


def summarise(
    topic: "client.TopicInfo",
    configs: Mapping[str, "client.ConfigInfo"],
    moves: Moves,
    filters: Sequence[str],
) -> dict[str, Any]:
    """The topic as --json prints it, with the partitions that pass any of the filters."""
    minimum = int(configs["min.insync.replicas"].value or 1)
    rows = [_row(p, moves.get(TopicPartition(topic.name, p.partition))) for p in topic.partitions]
    return {
        "topic": topic.name,
        "id": topic.id,
        "internal": topic.is_internal,
        "partition_count": len(topic.partitions),
        "replication_factor": _replication_factor(rows[0]) if rows else 0,
        "configs": {key: c.value for key, c in configs.items() if c.source != "DEFAULT_CONFIG"},
        "partitions": [
            row
            for row in rows
            if not filters or any(PARTITION_FILTERS[name](row, minimum) for name in filters)
        ],
    }


def _row(partition: "client.PartitionInfo", move: "client.ReplicaAssignment | None") -> Row:
    return {
        "partition": partition.partition,
        "leader": partition.leader,
        "replicas": partition.replicas,
        "isr": partition.isr,
        "adding": move.adding if move else [],
        "removing": move.removing if move else [],
    }


def _replication_factor(row: Row) -> int:
    return sum(broker not in row["adding"] for broker in row["replicas"])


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
        adding, removing = commas(partition["adding"]), commas(partition["removing"])
        move = f"\tAdding Replicas: {adding}\tRemoving Replicas: {removing}"
        yield (
            f"\tTopic: {summary['topic']}\tPartition: {partition['partition']}\tLeader: {leader}"
            f"\tReplicas: {commas(partition['replicas'])}\tIsr: {commas(partition['isr'])}"
            f"{move if adding or removing else ''}\tElr: N/A\tLastKnownElr: N/A"
        )
