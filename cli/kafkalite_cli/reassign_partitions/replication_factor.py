"""Giving topics more replicas or fewer. Like a rebalance, it picks up after an interruption."""

from collections.abc import Collection

import click

from kafkalite.broker.controller.balancing import resize
from kafkalite.client import Admin
from kafkalite_cli.reassign_partitions import throttles
from kafkalite_cli.reassign_partitions.moving import move, unfinished
from kafkalite_cli.shared.command import fail_if_any
from kafkalite_cli.shared.output import plural
from kafkalite_cli.shared.partitions import live_racks


async def change(admin: Admin, topics: Collection[str], factor: int, throttle: int | None) -> None:
    racks = await live_racks(admin)
    if factor > len(racks):
        raise click.ClickException(
            f"{factor} replicas need as many brokers, and the cluster has {len(racks)} running."
        )
    in_sync = {
        (topic.name, each.partition): each.isr
        for topic in await admin.describe_topics(topics)
        for each in topic.partitions
    }
    found = await admin.list_assignments()
    plan = resize(
        {partition: now.target for partition, now in found.items()}, racks, in_sync, factor
    )
    own_throttles = throttles.OwnThrottles(admin, (await admin.describe_cluster()).id)
    await move(admin, found, plan, throttle, own_throttles)
    fail_if_any(await own_throttles.take_back() + unfinished(plan, await admin.list_assignments()))
    for topic in topics:
        click.echo(f"Topic {topic} now has {factor} replica{plural(range(factor))}.")
