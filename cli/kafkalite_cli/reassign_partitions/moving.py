"""Carrying out a plan to its end, for the commands that wait."""

from collections.abc import Mapping

import click
import trio

from kafkalite.client import Admin, ReplicaAssignment, TopicPartition
from kafkalite_cli.reassign_partitions import steps, throttles
from kafkalite_cli.reassign_partitions.plan_files import Assignment
from kafkalite_cli.shared.output import commas, plural
from kafkalite_cli.shared.partitions import live_racks

_POLL_INTERVAL = 0.25

Found = Mapping[TopicPartition, ReplicaAssignment]


def changes_in(plan: Assignment, found: Found) -> Assignment:
    return {p: replicas for p, replicas in plan.items() if replicas != found[p].target}


async def move(
    admin: Admin,
    found: Found,
    plan: Assignment,
    throttle: int | None,
    own_throttles: throttles.OwnThrottles,
) -> None:
    changes = changes_in(plan, found)
    # With those that an interrupted run has started.
    moves = {p for p in plan if p in changes or found[p].adding or found[p].removing}
    copies = [
        b for p in moves for b in plan[p] if b in found[p].adding or b not in found[p].replicas
    ]
    click.echo(
        f"Reassigning {len(moves)} of {len(plan)} partitions, which copies "
        f"{len(copies)} replica{plural(copies)}."
    )
    if throttle is not None:
        edits = await throttles.plan_throttles(admin, found, changes, throttle)
        await own_throttles.set(edits, throttle)
    await steps.submit(admin, changes)
    await _wait(admin, moves)


def unfinished(asked: Assignment, found: Found) -> list[str]:
    return [
        f"{p} is on brokers {commas(found[p].target)}, not {commas(replicas)}: its move was "
        "cancelled or replaced. Run this again."
        for p, replicas in asked.items()
        if p in found and not set(replicas).issubset(found[p].target)
    ]


async def _wait(admin: Admin, moves: set[TopicPartition]) -> None:
    """Some end at once, and are never listed. Others may start meanwhile, and are awaited too."""
    shown = ""
    while moving := await admin.list_reassignments():
        moves = moves.union(moving)
        line = f"{len(moves) - len(moving)} of {len(moves)} partitions have moved."
        live = await live_racks(admin)
        for partition, move in moving.items():
            down = [broker for broker in move.target if broker not in live]
            if not down and all(b in move.adding or b not in live for b in move.replicas):
                down = [broker for broker in move.replicas if broker not in live]
            if down:
                line += f" {partition} waits for broker {down[0]}, which is down."
                break
        if line != shown:
            click.echo(shown := line)
        await trio.sleep(_POLL_INTERVAL)
    if moves:
        click.echo(f"{len(moves)} of {len(moves)} partitions have moved.")
