"""--delete and --delete-offsets."""

import click

from kafkalite.client import Admin
from kafkalite_cli.consumer_groups.request import Request, for_each_group, named_partitions
from kafkalite_cli.shared.command import fail_if_any
from kafkalite_cli.shared.output import table


async def delete(admin: Admin, request: Request) -> None:
    deleted, problems = await for_each_group(admin, request.groups, admin.delete_group)
    if deleted:
        names = ", ".join(deleted)
        click.echo(f"Deletion of requested consumer groups ('{names}') was successful.")
    fail_if_any(problems)


async def delete_offsets(admin: Admin, request: Request) -> None:
    partitions = await named_partitions(admin, request.topics)
    done, problems = await for_each_group(
        admin, request.groups, lambda name: admin.delete_group_offsets(name, partitions)
    )
    topics = ", ".join(request.topics)
    for name in done:
        click.echo(f"Request succeed for deleting offsets with topic {topics} group {name}\n")
        rows = [[*partition, "Successful"] for partition in partitions]
        click.echo(table({"TOPIC": 30, "PARTITION": 15, "STATUS": 0}, rows))
    fail_if_any(problems)
