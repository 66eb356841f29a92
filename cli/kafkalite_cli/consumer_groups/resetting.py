"""Works out a group's new offsets for kl-consumer-groups --reset-offsets."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import click

from kafkalite.client import Admin, TopicPartition
from kafkalite_cli.shared.command import warn


class Target(NamedTuple):
    """Where to go. `amount` is an offset, a distance, or milliseconds since 1970."""

    kind: Literal["earliest", "latest", "current", "offset", "shift", "time"]
    amount: int = 0


async def new_offsets(
    admin: Admin,
    partitions: Sequence[TopicPartition],
    committed: Mapping[TopicPartition, int],
    target: Target,
) -> dict[TopicPartition, int]:
    if target.kind == "earliest":
        return await admin.list_offsets(partitions, at="earliest")
    if target.kind == "offset":
        return await within_log(admin, dict.fromkeys(partitions, target.amount))
    if target.kind == "shift":
        for partition in partitions:
            if partition not in committed:
                raise click.ClickException(
                    f"There is no offset to shift in {partition}. Choose others with --topic T:0,1."
                )
        return await within_log(admin, {p: committed[p] + target.amount for p in partitions})

    # The end is read first, so that a record which arrives meanwhile is not passed over.
    ends = await admin.list_offsets(partitions, at="latest")
    if target.kind == "time":
        # In a request, times before 1970 stand for the start, the end and the like.
        found = await admin.list_offsets(partitions, at=max(target.amount, 0))
        for partition in sorted(ends.keys() - found.keys()):
            warn(f"{partition} has no record from that time on. Using its end.")
        return ends | found
    if target.kind == "current":
        return {partition: committed.get(partition, end) for partition, end in ends.items()}
    return ends


async def within_log(
    admin: Admin, offsets: Mapping[TopicPartition, int]
) -> dict[TopicPartition, int]:
    starts = await admin.list_offsets(offsets, at="earliest")
    ends = await admin.list_offsets(offsets, at="latest")
    kept = {p: min(max(offset, starts[p]), ends[p]) for p, offset in offsets.items()}
    for partition, offset in offsets.items():
        if kept[partition] != offset:
            warn(f"Offset {offset} is outside {partition}. Using {kept[partition]}.")
    return kept
