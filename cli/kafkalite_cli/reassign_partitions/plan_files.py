"""Kafka's JSON files: the topics to move, and the replicas that each partition is to have."""

import json
from collections.abc import Mapping
from pathlib import Path

import click

from kafkalite.client import TopicPartition
from kafkalite_cli.shared.flags import INT32
from kafkalite_cli.shared.partition_files import (
    instead,
    read_entries,
    read_list,
    read_number,
    read_partition,
    refuse_repeats,
)

Assignment = dict[TopicPartition, list[int]]


def read_assignment(path: Path) -> Assignment:
    assignment = {}
    entries = read_entries(path, '{"topic": "T", "partition": 0, "replicas": [1, 2]}')
    for partition, entry in entries.items():
        place, listed = f"{path}, {partition}", entry.get("replicas")
        if not (listed and isinstance(listed, list)):
            raise click.ClickException(f"{place}: replicas must list brokers, {instead(listed)}.")
        assignment[partition] = [read_number(place, "a replica", each, 0, INT32) for each in listed]
        refuse_repeats(path, (f"broker {each} of {partition}" for each in assignment[partition]))
        if entry.get("log_dirs") not in (None, ["any"] * len(listed)):
            raise click.ClickException(
                f'{place}: log_dirs must say "any" for each replica, or be left out. A broker '
                "chooses the directory itself."
            )
    return assignment


def format_assignment(assignment: Mapping[TopicPartition, list[int]]) -> str:
    entries = [
        {"topic": topic, "partition": index, "replicas": ids, "log_dirs": ["any"] * len(ids)}
        for (topic, index), ids in sorted(assignment.items())
    ]
    return json.dumps({"version": 1, "partitions": entries}, separators=(",", ":"))


def read_topics(path: Path) -> list[str]:
    entries = enumerate(read_list(path, "topics", '{"topic": "T"}'), start=1)
    topics = [
        read_partition(f"{path}, entry {n}", entry.get("topic"), 0).topic for n, entry in entries
    ]
    refuse_repeats(path, topics)
    return topics
