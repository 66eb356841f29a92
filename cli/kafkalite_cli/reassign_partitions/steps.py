"""The actions of kafka-reassign-partitions.sh, with its output."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import click

from kafkalite.broker.controller.balancing import MissingRacks, TooFewBrokers, plan_reassignment
from kafkalite.client import Admin, TopicPartition
from kafkalite_cli.reassign_partitions import throttles
from kafkalite_cli.reassign_partitions.plan_files import Assignment, format_assignment
from kafkalite_cli.shared.command import fail_if_any, warn
from kafkalite_cli.shared.output import commas, plural
from kafkalite_cli.shared.partitions import live_racks


async def generate(admin: Admin, topics: list[str], brokers: list[int], by_rack: bool) -> None:
    await admin.describe_topics(topics)  # which refuses one that does not exist
    named = set(topics)
    current = {p: a.target for p, a in (await admin.list_assignments()).items() if p[0] in named}
    live = await live_racks(admin)
    _require_live(brokers, live)
    show_plan(current, plan_for(current, {broker: live[broker] for broker in brokers}, by_rack))


async def execute(admin: Admin, plan: Assignment, throttle: int | None, additional: bool) -> None:
    current = await admin.list_assignments()
    if not additional and any(now.adding or now.removing for now in current.values()):
        raise click.ClickException(
            "A reassignment is under way. Give --additional to start this one beside it, or to "
            "change the throttle."
        )
    _require_partitions(plan, current)
    new = {broker for p in plan for broker in plan[p] if broker not in current[p].replicas}
    _require_live(new, await live_racks(admin))
    click.echo("Current partition replica assignment\n")
    click.echo(format_assignment({partition: current[partition].replicas for partition in plan}))
    click.echo("\nSave this to use as the --reassignment-json-file option during rollback")
    if throttle is not None:
        click.echo(
            "Warning: You must run --verify periodically, until the reassignment completes, to "
            "ensure the throttle is removed."
        )
        edits = await throttles.plan_throttles(admin, current, plan, throttle)
        for edit in edits:
            rates = set(edit.before.values()) - {None, str(throttle)}
            if edit.kind == "broker" and rates and not additional:
                warn(f"This replaces the throttle of {rates.pop()} B/s on broker {edit.name}.")
        await throttles.set_throttles(admin, edits, throttle)
    await submit(admin, plan)
    started = commas(sorted(plan))
    click.echo(f"Successfully started partition reassignment{plural(plan)} for {started}")


async def verify(admin: Admin, plan: Assignment, preserve_throttles: bool) -> None:
    current = await admin.list_assignments()
    moving = {partition for partition, now in current.items() if now.adding or now.removing}
    click.echo("Status of partition reassignment:")
    off_plan = 0
    for partition, wanted in sorted(plan.items()):
        replicas = current[partition].replicas if partition in current else []
        if partition in moving:
            click.echo(f"Reassignment of partition {partition} is still in progress.")
        elif replicas == wanted:
            click.echo(f"Reassignment of partition {partition} is completed.")
        else:
            off_plan += 1
            click.echo(
                f"There is no active reassignment of partition {partition}, but replica set is "
                f"{commas(replicas)} rather than {commas(wanted)}."
            )
    if not (moving or preserve_throttles):
        click.echo()
        await throttles.clear_throttles(admin, plan)
    _require_partitions(plan, current)
    if off_plan:
        raise click.ClickException(
            f"{off_plan} of the plan's {len(plan)} partitions will not reach their replicas. "
            "Start the moves with --execute."
        )


async def cancel(admin: Admin, plan: Assignment, preserve_throttles: bool) -> None:
    if moving := [partition for partition in await admin.list_reassignments() if partition in plan]:
        await submit(admin, dict.fromkeys(moving))
        click.echo(
            f"Successfully cancelled partition reassignment{plural(moving)} for: {commas(moving)}"
        )
    else:
        click.echo("None of the specified partition reassignments are active.")
    if not preserve_throttles:
        await throttles.clear_throttles(admin, plan)
    _require_partitions(plan, await admin.list_assignments())


async def list_moves(admin: Admin) -> None:
    if not (moving := await admin.list_reassignments()):
        click.echo("No partition reassignments found.")
        return
    click.echo("Current partition reassignments:")
    for partition, move in moving.items():
        parts = [f"{name}: {commas(ids)}." for name, ids in move._asdict().items() if ids]
        click.echo(f"{partition}: {' '.join(parts)}")


async def submit(admin: Admin, plan: Mapping[TopicPartition, Sequence[int] | None]) -> None:
    fail_if_any([str(error) for error in (await admin.reassign_partitions(plan)).values()])


def plan_for(
    current: Assignment,
    racks: dict[int, str | None],
    by_rack: bool,
    how_to_shrink: str = "give it fewer replicas with --execute",
) -> Assignment:
    try:
        return plan_reassignment(current, racks, by_rack=by_rack)
    except MissingRacks as error:
        remedy = "Give --disable-rack-aware to plan without racks"
        raise click.ClickException(f"{error} {remedy}.") from None
    except TooFewBrokers as error:
        raise click.ClickException(f"{error} Start another, or {how_to_shrink}.") from None


def show_plan(current: Assignment, plan: Assignment) -> None:
    click.echo(f"Current partition replica assignment\n{format_assignment(current)}\n")
    click.echo(f"Proposed partition reassignment configuration\n{format_assignment(plan)}")


def _require_partitions(plan: Assignment, existing: Collection[TopicPartition]) -> None:
    if missing := sorted(partition for partition in plan if partition not in existing):
        raise click.ClickException(f"Unable to find partition: {', '.join(map(str, missing))}")


def _require_live(brokers: Iterable[int], live: Collection[int]) -> None:
    if unknown := sorted(set(brokers).difference(live)):
        raise click.ClickException(
            f"Unknown broker id {unknown[0]}. The live brokers are {commas(live)}."
        )
