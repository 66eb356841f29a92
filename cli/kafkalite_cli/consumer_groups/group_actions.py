"""What each action of kl-consumer-groups does. One group's failure does not stop the others."""

import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

import click

from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.client import Admin, BrokerError, GroupInfo, KafkaError, TopicPartition
from kafkalite_cli.consumer_groups import tables as groups
from kafkalite_cli.consumer_groups.resetting import Target, new_offsets, within_log
from kafkalite_cli.shared import flags, times
from kafkalite_cli.shared.command import fail_if_any, warn
from kafkalite_cli.shared.entries import Entry, one_of
from kafkalite_cli.shared.output import print_json, table
from kafkalite_cli.shared.partition_files import OffsetPlan, format_plan, read_plan
from kafkalite_cli.shared.partitions import leaderless, leaders, no_leader

T = TypeVar("T")

_STATES = ("Empty", "PreparingRebalance", "CompletingRebalance", "Stable", "Dead")
_NEW_PROTOCOL_STATES = ("Assigning", "Reconciling")  # only in Apache Kafka
_TYPES = ("Classic", "Consumer")
_HINTS = 10  # Each takes a search through all the groups.


@dataclass
class Request:
    groups: Sequence[str]  # none stands for all
    topics: Sequence[str]  # none stands for all
    members: bool
    verbose: bool
    state: str | None
    type: str | None
    to_offset: int | None
    to_datetime: str | None
    by_duration: str | None
    shift_by: int | None
    from_file: Path | None
    execute: bool
    export: bool
    as_json: bool
    target: Target | OffsetPlan = field(init=False)

    def aim(self, flag: str) -> None:
        if self.from_file:
            self.target = read_plan(self.from_file)
        elif self.to_datetime is not None:
            self.target = Target("time", _read(flag, self.to_datetime, times.instant_ms))
        elif self.by_duration is not None:
            ago = _read(flag, self.by_duration, times.duration_ms)
            self.target = Target("time", int(time.time() * 1000) - ago)
        else:
            self.target = {
                "--to-earliest": Target("earliest"),
                "--to-latest": Target("latest"),
                "--to-current": Target("current"),
                "--to-offset": Target("offset", self.to_offset or 0),
                "--shift-by": Target("shift", self.shift_by or 0),
            }[flag]


async def _list(admin: Admin, request: Request) -> None:
    states = _kept("--state", request.state, _STATES + _NEW_PROTOCOL_STATES)
    types = _kept("--type", request.type, _TYPES)
    listed = {
        name: state
        for name, state in (await admin.list_groups(skip_offline=True)).items()
        if (not states or state in states) and (not types or "Classic" in types)
    }
    if request.as_json:
        print_json([{"group": name, "state": state} for name, state in listed.items()])
    elif extras := [flag.lstrip("-").upper() for flag in flags.given("--type", "--state")]:
        width = max([15, *map(len, listed)]) + 10
        rows = [
            [name, *({"TYPE": "Classic", "STATE": state}[extra] for extra in extras)]
            for name, state in listed.items()
        ]
        click.echo(table({"GROUP": width} | dict.fromkeys(extras, 20), rows))
    elif listed:
        click.echo("\n".join(listed))
    fail_if_any(await _unlisted(admin))


async def _unlisted(admin: Admin) -> list[str]:
    """No broker lists the groups of a partition that has no leader."""
    return [
        f"The groups kept in {partition} are left out. {no_leader(partition)}"
        for partition in await leaderless(admin, OFFSETS_TOPIC)
    ]


async def _describe(admin: Admin, request: Request) -> None:
    async def look_up(name: str) -> tuple[GroupInfo, dict[TopicPartition, int]]:
        return await admin.describe_group(name), await admin.list_group_offsets(name)

    found, problems = await _for_each_group(admin, request.groups, look_up)
    ends = {}
    if found and (request.as_json or not (request.members or request.state is not None)):
        used = {p for _, committed in found.values() for p in committed}
        used.update(p for group, _ in found.values() for m in group.members for p in m.partitions)
        known = {p: id_ for p, id_ in leaders(await admin.describe_topics()).items() if p in used}
        ends = await admin.list_offsets(p for p, leader in known.items() if leader is not None)
        problems += (f"The lag is not known: {no_leader(p)}" for p in known if known[p] is None)
    summaries = {name: groups.summarise(*each, ends) for name, each in found.items()}
    if request.as_json:
        print_json(list(summaries.values()))
    else:
        for summary in summaries.values():
            _print_group(summary, request)
    fail_if_any(problems)


def _print_group(summary: groups.Summary, request: Request) -> None:
    if summary["state"] == "Empty":
        click.echo(f"\nConsumer group '{summary['group']}' has no active members.", err=True)
    elif summary["state"] != "Stable":
        click.echo(f"\nWarning: Consumer group '{summary['group']}' is rebalancing.", err=True)
    text: str | None
    if request.members:
        text = groups.members_table(summary, with_assignment=request.verbose)
    elif request.state is not None:
        text = groups.state_table(summary)
    else:
        text = groups.offsets_table(summary)
    if text:
        click.echo(f"\n{text}")


async def _delete(admin: Admin, request: Request) -> None:
    deleted, problems = await _for_each_group(admin, request.groups, admin.delete_group)
    if deleted:
        names = ", ".join(deleted)
        click.echo(f"Deletion of requested consumer groups ('{names}') was successful.")
    fail_if_any(problems)


async def _delete_offsets(admin: Admin, request: Request) -> None:
    partitions = await _named_partitions(admin, request.topics)
    done, problems = await _for_each_group(
        admin, request.groups, lambda name: admin.delete_group_offsets(name, partitions)
    )
    topics = ", ".join(request.topics)
    for name in done:
        click.echo(f"Request succeed for deleting offsets with topic {topics} group {name}\n")
        rows = [[*partition, "Successful"] for partition in partitions]
        click.echo(table({"TOPIC": 30, "PARTITION": 15, "STATUS": 0}, rows))
    fail_if_any(problems)


async def _reset_offsets(admin: Admin, request: Request) -> None:
    named = await _named_partitions(admin, request.topics)
    target, names = request.target, request.groups
    if isinstance(target, dict):
        target = await _chosen_rows(admin, request, target, set(named))
        names = names or [name for name in target if name is not None]

    async def reset(name: str) -> dict[TopicPartition, int]:
        exists = await _require_idle(admin, name)
        if isinstance(target, Target):
            committed = await admin.list_group_offsets(name)
            offsets = await new_offsets(admin, named or sorted(committed), committed, target)
        else:
            offsets = await within_log(admin, target.get(name, {}))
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

    plan, problems = await _for_each_group(admin, names, reset)
    if request.as_json:
        print_json(
            [
                {"group": name, **partition._asdict(), "offset": offset}
                for name, offsets in plan.items()
                for partition, offset in offsets.items()
            ]
        )
    elif request.export:
        click.echo(format_plan(plan, with_groups=len(request.groups) != 1), nl=False)
    elif plan:
        click.echo(f"\n{groups.plan_table(plan)}")
    if plan and not flags.given("--execute", "--dry-run"):
        warn("Nothing has changed. Add --execute to commit these offsets.")
    fail_if_any(problems)


async def _chosen_rows(
    admin: Admin, request: Request, plan: OffsetPlan, named: Collection[TopicPartition]
) -> OffsetPlan:
    """The rows that --group and --topic choose. A slip in any row stops the whole reset."""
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


async def _for_each_group(
    admin: Admin, names: Sequence[str], work: Callable[[str], Awaitable[T]]
) -> tuple[dict[str, T], list[str]]:
    """No names stand for all."""
    results, problems = {}, [] if names else await _unlisted(admin)
    wanted = list(dict.fromkeys(names or await admin.list_groups(skip_offline=True)))
    for tried, name in enumerate(wanted, start=1):
        try:
            results[name] = await work(name)
        except (BrokerError, click.ClickException) as error:
            problems.append(str(error))
        except KafkaError as error:  # An outage, which each of the rest would wait out in turn.
            rest = f" The groups after {name!r} were not tried." if tried < len(wanted) else ""
            problems.append(f"{error}{rest}")
            break
    return results, problems


async def _named_partitions(admin: Admin, topics: Sequence[str]) -> list[TopicPartition]:
    partitions: set[TopicPartition] = set()
    for text in topics:
        name, colon, indexes = text.partition(":")
        if colon:
            partitions.update(TopicPartition(name, i) for i in flags.numbers("--topic T:", indexes))
        else:
            partitions.update(leaders(await admin.describe_topics(name)))
    return sorted(partitions)


def _kept(flag: str, text: str | None, names: Sequence[str]) -> list[str]:
    name = one_of({name.lower(): name for name in names})
    return [_read(flag, part, name) for part in text.split(",")] if text else []


def _read(flag: str, text: str, kind: Callable[[str], T]) -> T:
    return Entry("the value", text, flag).read(kind)


ACTIONS = {
    "--list": _list,
    "--describe": _describe,
    "--delete": _delete,
    "--reset-offsets": _reset_offsets,
    "--delete-offsets": _delete_offsets,
}
