"""--list and --describe: a summary of each group, and Kafka's three tables of it."""

from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, TypeVar

import click
import trio

from kafkalite import client
from kafkalite.client import Admin, GroupInfo, KafkaError, TopicPartition
from kafkalite.protocol.lag import lag
from kafkalite.protocol.messages.common import by_topic
from kafkalite_cli.consumer_groups.request import Request, for_each_group, unlisted_groups
from kafkalite_cli.shared import client_keys, connecting, flags
from kafkalite_cli.shared.command import fail_if_any
from kafkalite_cli.shared.entries import Entry, one_of
from kafkalite_cli.shared.output import commas, print_json, table
from kafkalite_cli.shared.partitions import leaders, no_leader

_STATES = ("Empty", "PreparingRebalance", "CompletingRebalance", "Stable", "Dead")
_NEW_PROTOCOL_STATES = ("Assigning", "Reconciling")
_TYPES = ("Classic", "Consumer")
_COUNTING_TIMEOUT = 5.0  # after which a group's lag stays a number of offsets
_WIDTH = 15  # of most of Kafka's columns
_OFFSET_COLUMNS = {
    "topic": "TOPIC",
    "partition": "PARTITION",
    "offset": "CURRENT-OFFSET",
    "end_offset": "LOG-END-OFFSET",
    "lag": "LAG",
}
_TIME_COLUMNS = {"lag_seconds": "LAG-SECONDS", "commit_age_seconds": "COMMIT-AGE"}

K = TypeVar("K")
V = TypeVar("V")
Offsets = Mapping[TopicPartition, int]
Summary = dict[str, Any]


async def list_groups(admin: Admin, request: Request) -> None:
    states = _kept("--state", request.state, _STATES + _NEW_PROTOCOL_STATES)
    types = _kept("--type", request.type, _TYPES)
    newer = await admin.list_groups(skip_offline=True, protocol="consumer")
    every = await admin.list_groups(skip_offline=True)
    type_of = {name: "Consumer" if name in newer else "Classic" for name in every}
    listed = {
        name: state
        for name, state in every.items()
        if (not states or state in states) and (not types or type_of[name] in types)
    }
    if request.as_json:
        print_json([{"group": name, "state": state} for name, state in listed.items()])
    elif extras := [flag.lstrip("-").upper() for flag in flags.given("--type", "--state")]:
        width = max([15, *map(len, listed)]) + 10
        cells = {"TYPE": [type_of[name] for name in listed], "STATE": list(listed.values())}
        rows = zip(listed, *(cells[extra] for extra in extras), strict=True)
        click.echo(table({"GROUP": width} | dict.fromkeys(extras, 20), rows))
    elif listed:
        click.echo("\n".join(listed))
    fail_if_any(await unlisted_groups(admin))


async def describe(admin: Admin, request: Request) -> None:
    async def look_up(name: str) -> tuple[GroupInfo, dict[TopicPartition, int]]:
        return await admin.describe_group(name), await admin.list_group_offsets(name)

    found, problems = await for_each_group(admin, request.groups, look_up)
    starts, ends = {}, {}
    if found and (request.as_json or not (request.members or request.state is not None)):
        used = {p for _, committed in found.values() for p in committed}
        used.update(p for group, _ in found.values() for m in group.members for p in m.partitions)
        known = {p: id_ for p, id_ in leaders(await admin.describe_topics()).items() if p in used}
        led = [p for p, leader in known.items() if leader is not None]
        starts, ends = await admin.list_offsets(led, at="earliest"), await admin.list_offsets(led)
        problems += (f"The lag is not known: {no_leader(p)}" for p in known if known[p] is None)
    summaries = [summarise(group, committed, starts, ends) for group, committed in found.values()]
    await _count_records(summaries)
    if request.times and found:
        offsets = {name: committed for name, (_, committed) in found.items()}
        problems += await _add_times(summaries, offsets, starts, ends)
    if request.as_json:
        print_json(summaries)
    else:
        for summary in summaries:
            _print_group(summary, request)
    fail_if_any(problems)


async def _count_records(summaries: list[Summary]) -> None:
    """A group that has only markers and aborted records left is not behind."""
    behind = [[entry for entry in each["offsets"] if entry["lag"]] for each in summaries]
    if not any(behind):
        return
    async with client.Consumer[bytes, bytes](**connecting.arguments(client_keys.ADMIN)) as consumer:
        with trio.move_on_after(_COUNTING_TIMEOUT):
            for entries in behind:
                named = {TopicPartition(each["topic"], each["partition"]): each for each in entries}
                ranges = {
                    p: (e["end_offset"] - e["lag"], e["end_offset"]) for p, e in named.items()
                }
                for partition, count in (await consumer.count(ranges)).items():
                    named[partition]["lag"] = count


async def _add_times(
    summaries: list[Summary], committed: Mapping[str, Offsets], starts: Offsets, ends: Offsets
) -> list[str]:
    """Returns what kept any of them from being known."""
    from kafkalite_cli.consumer_groups import ages

    problems = []

    async def attempt(what: str, work: Awaitable[dict[K, V]]) -> dict[K, V]:
        try:
            return await work
        except KafkaError as error:
            problems.append(f"{what} is not known: {error}")
            return {}

    arguments = connecting.arguments(client_keys.ADMIN)
    async with client.Consumer[bytes, bytes](**arguments, read_committed=False) as consumer:
        commits = await attempt("The age of commits", ages.of_commits(consumer, committed))
        for summary in summaries:
            group = summary["group"]
            work = ages.of_next_records(consumer, committed[group], starts, ends)
            waits = await attempt(f"The lag of {group!r} in seconds", work)
            for entry in summary["offsets"]:
                partition = TopicPartition(entry["topic"], entry["partition"])
                entry["lag_seconds"] = waits.get(partition)
                entry["commit_age_seconds"] = commits.get(group, {}).get(partition)
    return problems


def _print_group(summary: Summary, request: Request) -> None:
    if summary["state"] == "Empty":
        click.echo(f"\nConsumer group '{summary['group']}' has no active members.", err=True)
    elif summary["state"] != "Stable":
        click.echo(f"\nWarning: Consumer group '{summary['group']}' is rebalancing.", err=True)
    text: str | None
    if request.members:
        text = members_table(summary, with_assignment=request.verbose)
    elif request.state is not None:
        text = state_table(summary)
    else:
        text = offsets_table(summary, with_times=request.times)
    if text:
        click.echo(f"\n{text}")


def _kept(flag: str, text: str | None, names: Sequence[str]) -> list[str]:
    name = one_of({name.lower(): name for name in names})
    return [Entry("the value", part, flag).read(name) for part in text.split(",")] if text else []


def summarise(group: GroupInfo, committed: Offsets, starts: Offsets, ends: Offsets) -> Summary:
    """The group as --json prints it."""
    owners = {p: member.id for member in group.members for p in member.partitions}
    measured = committed.keys() & ends.keys()
    return {
        "group": group.name,
        "state": group.state,
        "assignor": group.assignor,
        "coordinator": {key: getattr(group.coordinator, key) for key in ("id", "host", "port")},
        "members": [
            member._asdict() | {"partitions": [p._asdict() for p in member.partitions]}
            for member in group.members
        ],
        "offsets": [
            {
                **p._asdict(),
                "offset": committed.get(p),
                "end_offset": ends.get(p),
                "lag": lag(committed[p], starts[p], ends[p]) if p in measured else None,
                "member": owners.get(p),
            }
            for p in sorted({*committed, *owners})
        ],
    }


def offsets_table(summary: Summary, *, with_times: bool = False) -> str | None:
    members = {m["id"]: [m["id"], m["host"], m["client_id"]] for m in summary["members"]}
    fields = _OFFSET_COLUMNS | (_TIME_COLUMNS if with_times else {})
    rows = [
        [summary["group"], *(entry[f] for f in fields), *members.get(entry["member"], [None] * 3)]
        for entry in summary["offsets"]
    ]
    headings = "GROUP", *fields.values(), "CONSUMER-ID", "HOST", "CLIENT-ID"
    columns = dict.fromkeys(headings, _WIDTH) | {"PARTITION": 10}
    return table(columns, rows) if rows else None


def members_table(summary: Summary, *, with_assignment: bool) -> str:
    members = summary["members"]
    cells = {
        "GROUP": [summary["group"]] * len(members),
        "CONSUMER-ID": [member["id"] for member in members],
        "GROUP-INSTANCE-ID": [member["instance_id"] or "" for member in members],
        "HOST": [member["host"] for member in members],
        "CLIENT-ID": [member["client_id"] for member in members],
        "#PARTITIONS": [len(member["partitions"]) for member in members],
        "ASSIGNMENT": [_assignment(member["partitions"]) for member in members],
    }
    if not any(cells["GROUP-INSTANCE-ID"]):
        del cells["GROUP-INSTANCE-ID"]
    if not with_assignment:
        del cells["ASSIGNMENT"]
    return table(dict.fromkeys(cells, _WIDTH), zip(*cells.values(), strict=True))


def state_table(summary: Summary) -> str:
    coordinator = "{host}:{port}  ({id})".format_map(summary["coordinator"])
    assignor = summary["assignor"] or ""
    widths = {"GROUP": 25, "COORDINATOR (ID)": 25, "ASSIGNMENT-STRATEGY": 20, "STATE": 15}
    row = [summary["group"], coordinator, assignor, summary["state"], len(summary["members"])]
    return table(widths | {"#MEMBERS": 0}, [row])


def _assignment(partitions: list[dict[str, Any]]) -> str | None:
    topics = by_topic((each["topic"], each["partition"]) for each in partitions)
    return ", ".join(f"{topic}({commas(indexes)})" for topic, indexes in topics.items()) or None
