"""--reset-offsets: works out groups' new offsets, and with --execute commits them."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import NamedTuple

import click

from kafkalite.client import Admin, BrokerError, KafkaError, TopicPartition
from kafkalite_cli.consumer_groups.offset_files import COLUMNS, OffsetPlan, format_plan, read_plan
from kafkalite_cli.consumer_groups.request import Request, for_each_group, named_partitions
from kafkalite_cli.shared import flags
from kafkalite_cli.shared.command import fail_if_any, warn
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.output import print_json, table
from kafkalite_cli.shared.partitions import leaders
from kafkalite_cli.shared.times import duration_ms, instant_ms

_HINTS = 10  # Each takes a search through all the groups.


class Target(NamedTuple):
    """Where to go. `amount` is an offset, a distance, or milliseconds since 1970."""

    flag: str
    amount: int


def read_target(flag: str, request: Request) -> Target | OffsetPlan:
    if request.from_file:
        return read_plan(request.from_file)
    if request.to_datetime is not None:
        return Target(flag, Entry("the value", request.to_datetime, flag).read(instant_ms))
    if request.by_duration is not None:
        ago = Entry("the value", request.by_duration, flag).read(duration_ms)
        return Target(flag, int(time.time() * 1000) - ago)
    return Target(flag, request.to_offset or request.shift_by or 0)


async def reset_offsets(admin: Admin, request: Request, target: Target | OffsetPlan) -> None:
    named = await named_partitions(admin, request.topics)
    names = request.groups
    if isinstance(target, dict):
        target = await _chosen_rows(admin, request, target, set(named))
        names = names or [name for name in target if name is not None]

    async def reset(name: str) -> dict[TopicPartition, int]:
        exists = await _require_idle(admin, name)
        if isinstance(target, Target):
            committed = await admin.list_group_offsets(name)
            offsets = await _new_offsets(admin, named or sorted(committed), committed, target)
        else:
            offsets = await _within_log(admin, target.get(name, {}))
        if not (offsets or exists or request.from_file):
            raise click.ClickException(
                f"Group {name!r} does not exist.{await _hint(admin, name)} "
                "To create it, give --topic."
            )
        if not offsets:
            source = f"in {request.from_file}" if request.from_file else "yet. Give --topic"
            raise click.ClickException(f"Group {name!r} has no offsets to reset {source}.")
        if request.execute:
            await admin.alter_group_offsets(name, offsets)
        if not exists:
            outcome = "has created" if request.execute else "would create"
            hint = await _hint(admin, name) if len(names) <= _HINTS else ""
            warn(f"Group {name!r} is new: this reset {outcome} it.{hint}")
        return offsets

    plan, problems = await for_each_group(admin, names, reset)
    rows = [(name, *p, offset) for name, offsets in plan.items() for p, offset in offsets.items()]
    if request.as_json:
        print_json([dict(zip(COLUMNS, row, strict=True)) for row in rows])
    elif request.export:
        click.echo(format_plan(plan, with_groups=len(request.groups) != 1), nl=False)
    elif plan:
        click.echo("\n" + table({"GROUP": 30, "TOPIC": 30, "PARTITION": 10, "NEW-OFFSET": 0}, rows))
    if plan and not flags.given("--execute", "--dry-run"):
        warn("Nothing has changed. Add --execute to commit these offsets.")
    fail_if_any(problems)


async def _chosen_rows(
    admin: Admin, request: Request, plan: OffsetPlan, named: Collection[TopicPartition]
) -> OffsetPlan:
    """The rows that --group and --topic choose. A mistake in any row stops the whole reset."""
    path = request.from_file
    if None in plan:
        if len(request.groups) != 1:
            raise click.UsageError(f"{path} names no groups, so give exactly one --group.")
        plan = {request.groups[0]: plan[None]}
    problems: list[str] = []
    if others := plan.keys() - set(request.groups):
        existing = await admin.list_groups()
        problems += (
            f"{path}: group {name!r} does not exist."
            f"{_nearest(name, [*existing, *request.groups]) if number < _HINTS else ''} "
            "To create it, name it with --group."
            for number, name in enumerate(sorted(map(str, others - existing.keys())))
        )
    known = leaders(await admin.describe_topics())
    absent = {p for offsets in plan.values() for p in offsets if p not in known}
    problems += (f"{path}: {p} does not exist, or you may not describe it." for p in sorted(absent))
    fail_if_any(problems)

    chosen: OffsetPlan = {
        name: {p: offset for p, offset in offsets.items() if not named or p in named}
        for name, offsets in plan.items()
        if not (request.groups and name in others)
    }
    total = sum(map(len, plan.values()))
    if left_out := total - sum(map(len, chosen.values())):
        warn(f"--group and --topic leave out {left_out} of the {total} rows of {path}.")
    return chosen


async def _hint(admin: Admin, name: str) -> str:
    with suppress(KafkaError):
        return _nearest(name, (await admin.list_groups(skip_offline=True)).keys() - {name})
    return ""


def _nearest(name: str, names: Iterable[str]) -> str:
    nearest = get_close_matches(name, names, n=1, cutoff=0.75)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


async def _require_idle(admin: Admin, name: str) -> bool:
    """Returns whether the group exists."""
    try:
        state = (await admin.describe_group(name)).state
    except BrokerError as error:
        if error.code == "GROUP_ID_NOT_FOUND":  # Its first members will start at these offsets.
            return False
        raise
    if state != "Empty":
        raise click.ClickException(
            f"Group {name!r} must be inactive for a reset, but is {state}. Stop its consumers."
        )
    return True


async def _new_offsets(
    admin: Admin,
    partitions: Sequence[TopicPartition],
    committed: Mapping[TopicPartition, int],
    target: Target,
) -> dict[TopicPartition, int]:
    if target.flag == "--to-earliest":
        return await admin.list_offsets(partitions, at="earliest")
    if target.flag == "--to-offset":
        return await _within_log(admin, dict.fromkeys(partitions, target.amount))
    if target.flag == "--shift-by":
        for partition in partitions:
            if partition not in committed:
                raise click.ClickException(
                    f"There is no offset to shift in {partition}. Choose others with --topic T:0,1."
                )
        return await _within_log(admin, {p: committed[p] + target.amount for p in partitions})

    # The end is read first, so that a record which arrives meanwhile is not passed over.
    ends = await admin.list_offsets(partitions, at="latest")
    if target.flag in ("--to-datetime", "--by-duration"):
        # In a request, times before 1970 stand for the start, the end and the like.
        found = await admin.list_offsets(partitions, at=max(target.amount, 0))
        for partition in sorted(ends.keys() - found.keys()):
            warn(f"{partition} has no record from that time on. Using its end.")
        return ends | found
    if target.flag == "--to-current":
        return {partition: committed.get(partition, end) for partition, end in ends.items()}
    return ends


async def _within_log(
    admin: Admin, offsets: Mapping[TopicPartition, int]
) -> dict[TopicPartition, int]:
    starts = await admin.list_offsets(offsets, at="earliest")
    ends = await admin.list_offsets(offsets, at="latest")
    kept = {p: min(max(offset, starts[p]), ends[p]) for p, offset in offsets.items()}
    for partition, offset in offsets.items():
        if kept[partition] != offset:
            warn(f"Offset {offset} is outside {partition}. Using {kept[partition]}.")
    return kept
