"""--rebalance and --retire: plan, move, wait and tidy up.

The cluster knows what is moving, so the same command picks up after an interruption.
"""

from collections import Counter
from collections.abc import Collection

import click

from kafkalite.broker.controller.balancing import drop_surplus_replicas
from kafkalite.client import Admin
from kafkalite_cli.reassign_partitions import steps, throttles
from kafkalite_cli.reassign_partitions.moving import Found, changes_in, move, unfinished
from kafkalite_cli.reassign_partitions.plan_files import Assignment
from kafkalite_cli.shared.command import fail_if_any, warn
from kafkalite_cli.shared.output import commas, plural
from kafkalite_cli.shared.partitions import live_racks


async def rebalance(
    admin: Admin,
    retiring: Collection[int],
    throttle: int | None,
    *,
    by_rack: bool,
    reduce_replicas: bool,
    dry_run: bool,
) -> None:
    own_throttles = throttles.OwnThrottles(admin, (await admin.describe_cluster()).id)
    asked: Assignment = {}
    found = await admin.list_assignments()
    await _require_known(admin, retiring, found)
    while True:  # again for topics that were created on a retiring broker meanwhile
        current = {partition: now.target for partition, now in found.items()}
        racks = await _staying(admin, current, retiring)
        fitted = drop_surplus_replicas(current, racks, of_all_topics=reduce_replicas)
        plan = steps.plan_for(fitted, racks, by_rack, "add --reduce-replicas to keep fewer")
        _warn_of_fewer_replicas(current, plan)
        changes = changes_in(plan, found)
        if dry_run:
            steps.show_plan({partition: current[partition] for partition in changes}, changes)
            return
        await move(admin, found, plan, throttle, own_throttles)
        asked |= changes
        found = await admin.list_assignments()
        if not any(b in retiring for now in found.values() for b in now.replicas):
            break

    current = {partition: now.target for partition, now in found.items()}
    problems = await own_throttles.take_back()
    problems += map(str, (await admin.elect_leaders()).failed.values())
    problems += unfinished(asked, found)
    await _require_no_other_logs(admin, retiring, current)
    for broker in sorted(set(retiring) - (await live_racks(admin)).keys()):
        warn(f"Broker {broker} is down, so only the topics that you may describe were checked.")
    _report(current, racks, retiring)
    fail_if_any(problems)


async def _require_known(admin: Admin, retiring: Collection[int], found: Found) -> None:
    live = await live_racks(admin)
    holders = {broker for now in found.values() for broker in now.replicas}
    if unknown := sorted(set(retiring).difference(live, holders)):
        raise click.ClickException(
            f"Broker {unknown[0]} is not running and holds no replicas, so there is nothing to "
            f"retire. The live brokers are {commas(live)}. If an interrupted run has emptied it, "
            "finish with --rebalance."
        )
    if live.keys() <= set(retiring):
        raise click.ClickException("No broker would remain. Start another first.")


def _warn_of_fewer_replicas(current: Assignment, plan: Assignment) -> None:
    reduced = {p.topic: ids for p, ids in plan.items() if len(ids) < len(current[p])}
    for topic, kept in reduced.items():
        warn(f"Topic {topic} goes down to {len(kept)} replica{plural(kept)}.")


async def _staying(
    admin: Admin, current: Assignment, retiring: Collection[int]
) -> dict[int, str | None]:
    racks = await live_racks(admin)
    holders = {broker for replicas in current.values() for broker in replicas}
    if down := sorted(holders.difference(racks, retiring)):
        raise click.ClickException(
            f"Broker {down[0]} holds replicas, and is down. Start it, or if it is gone for good, "
            f"give --retire {commas(sorted([*retiring, *down]))}."
        )
    return {broker: rack for broker, rack in racks.items() if broker not in retiring}


async def _require_no_other_logs(admin: Admin, retired: Collection[int], known: Assignment) -> None:
    """Metadata silently leaves out the topics that the user may not describe."""
    live = (await live_racks(admin)).keys() & retired
    for broker, directories in (await admin.describe_log_dirs(live)).items():
        if others := [p for each in directories for p in each.replicas if p not in known]:
            raise click.ClickException(
                f"Broker {broker} still has a log of {others[0]}, which was not in the plan. If "
                "that topic exists, run this again as a user who may describe every topic."
            )


def _report(assignment: Assignment, brokers: Collection[int], retired: Collection[int]) -> None:
    holds = Counter(broker for replicas in assignment.values() for broker in replicas)
    leads = Counter(replicas[0] for replicas in assignment.values())
    click.echo("BROKER  REPLICAS  PREFERRED LEADERS")
    for broker in brokers:
        click.echo(f"{broker:<8}{holds[broker]:<10}{leads[broker]}")
    for broker in retired:
        click.echo(
            f"Broker {broker} holds no replicas. Stop it, before a new topic is placed on it."
        )
