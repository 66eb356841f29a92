"""Setting and clearing the throttles of a reassignment, under the names that Kafka's tool uses.

Others may have set throttles too, so a list of replicas is added to and taken from, never replaced.
"""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, get_args
from urllib.parse import quote

import click
import msgspec

from kafkalite.client import Admin, ReplicaAssignment, TopicPartition
from kafkalite.protocol.messages.common import by_topic
from kafkalite.system.private_files import write_private
from kafkalite.system.processes.records import state_directory
from kafkalite_cli.reassign_partitions.plan_files import Assignment
from kafkalite_cli.shared.command import warn
from kafkalite_cli.shared.output import commas, plural
from kafkalite_cli.shared.partitions import live_racks

Kind = Literal["topic", "broker"]
Values = dict[str, str | None]  # None is a setting that is not set

_RATES = ("leader.replication.throttled.rate", "follower.replication.throttled.rate")
_LISTS = ("leader.replication.throttled.replicas", "follower.replication.throttled.replicas")
_ALL = "*"
_MOST_LISTED = 500  # of a topic's partitions, since a setting's value must fit in 32,767 bytes


class Edit(NamedTuple):
    kind: Kind
    name: str
    before: Values
    after: Values


async def plan_throttles(
    admin: Admin, current: Mapping[TopicPartition, ReplicaAssignment], plan: Assignment, rate: int
) -> list[Edit]:
    """For the planned moves, and for those under way."""
    moves = [p for p, now in current.items() if p in plan or now.adding or now.removing]
    topics = by_topic(moves)
    edits = []
    brokers: set[int] = set()
    for topic, before in (await _read(admin, "topic", topics)).items():
        leaders: list[str] = []
        followers: list[str] = []
        for index in topics[topic]:
            now = current[partition := TopicPartition(topic, index)]
            sources = [broker for broker in now.replicas if broker not in now.adding]
            sinks = [b for b in plan.get(partition, now.target) if b not in sources]
            leaders += (f"{index}:{broker}" for broker in sources)
            followers += (f"{index}:{broker}" for broker in sinks)
            brokers.update(sources, sinks)
        after: Values = {}
        for key, added in zip(_LISTS, (leaders, followers), strict=True):
            is_all = _ALL in (listed := _entries(before[key])) or len(topics[topic]) > _MOST_LISTED
            after[key] = _ALL if is_all else _list(listed.union(added))
        edits.append(Edit("topic", topic, before, after))
    rates = await _read(admin, "broker", [str(b) for b in await live_racks(admin) if b in brokers])
    edits += (Edit("broker", b, rates[b], dict.fromkeys(_RATES, str(rate))) for b in rates)
    return edits


async def set_throttles(admin: Admin, edits: list[Edit], rate: int) -> None:
    for edit in edits:
        await _write(admin, edit)
    click.echo(f"The inter-broker throttle limit was set to {rate} B/s")


async def _take_back(admin: Admin, edits: list[Edit]) -> list[Edit]:
    """Undo the edits, the last first, but not what others have changed since.

    Returns those of brokers that are down, which cannot be undone yet.
    """
    topics = await admin.list_topics(include_internal=True)
    there = {"topic": topics, "broker": [str(broker) for broker in await live_racks(admin)]}
    for kind in get_args(Kind):
        names = {edit.name for edit in edits if edit.kind == kind}.intersection(there[kind])
        found = await _read(admin, kind, sorted(names))
        wanted = {name: dict(values) for name, values in found.items()}
        for edit in reversed(edits):
            if edit.kind != kind or edit.name not in names:
                continue
            for key, now in wanted[edit.name].items():
                if now == edit.after[key]:
                    wanted[edit.name][key] = edit.before[key]
                elif kind == "topic":
                    added = _entries(edit.after[key]) - _entries(edit.before[key])
                    wanted[edit.name][key] = _list(_entries(now) - added)
        for name in found:
            await _write(admin, Edit(kind, name, found[name], wanted[name]))
    return [edit for edit in edits if edit.kind == "broker" and edit.name not in there["broker"]]


async def clear_throttles(admin: Admin, plan: Iterable[TopicPartition]) -> None:
    """Take a plan's partitions off the lists. The rates go unless another list needs them."""
    planned, edits, others = by_topic(plan), [], []
    for topic, before in (await _throttled_topics(admin)).items():
        own = {str(index) for index in planned.get(topic, ())}
        if len(own) > _MOST_LISTED:
            own.add(_ALL)
        after = {
            key: _list({each for each in _entries(text) if each.partition(":")[0] not in own})
            for key, text in before.items()
        }
        if topic in planned:
            edits.append(Edit("topic", topic, before, after))
        if any(after.values()):
            others.append(topic)
    if others:
        warn(f"The brokers keep their rates, for the other throttles of {_some_topics(others)}.")
    else:
        brokers = await live_racks(admin)
        click.echo(f"Clearing broker-level throttles on broker{plural(brokers)} {commas(brokers)}")
        for broker in brokers:
            await admin.alter_configs("broker", str(broker), dict.fromkeys(_RATES))
    topics = sorted(planned)
    click.echo(f"Clearing topic-level throttles on topic{plural(topics)} {commas(topics)}")
    for edit in edits:
        await _write(admin, edit)


async def _throttled_topics(admin: Admin) -> dict[str, Values]:
    found = await _read(admin, "topic", await admin.list_topics(include_internal=True))
    return {t: lists for t, lists in found.items() if any(v is not None for v in lists.values())}


def _some_topics(topics: list[str]) -> str:
    return f"topic {topics[0]}" + (f" and {len(topics) - 1} more" if topics[1:] else "")


async def _read(admin: Admin, kind: Kind, names: Iterable[str]) -> dict[str, Values]:
    keys, source = _LISTS if kind == "topic" else _RATES, f"DYNAMIC_{kind.upper()}_CONFIG"
    return {
        name: {
            k: config[k].value if k in config and config[k].source == source else None for k in keys
        }
        for name, config in (await admin.describe_configs(kind, names)).items()
    }


async def _write(admin: Admin, edit: Edit) -> None:
    if edit.after != edit.before:
        await admin.alter_configs(edit.kind, edit.name, edit.after)


def _entries(text: str | None) -> set[str]:
    return {entry.strip() for entry in (text or "").split(",")} - {""}


def _list(entries: set[str]) -> str | None:
    return commas(sorted(entries)) or None


class OwnThrottles:
    """The throttles that --rebalance and --retire have set, and what they replaced.

    A cluster does not say who set a throttle. So they are noted in a file before they are set, and
    the run that finishes the moves, which may be a later one, takes back just those.
    """

    def __init__(self, admin: Admin, cluster_id: str) -> None:
        self._admin = admin
        self._file = state_directory() / "throttles" / f"{quote(cluster_id, safe='')}.json"

    async def set(self, edits: list[Edit], rate: int) -> None:
        self._save(self._load() + edits)
        await set_throttles(self._admin, edits, rate)

    async def take_back(self) -> list[str]:
        """Returns what could not be done."""
        left = []
        if edits := self._load():
            self._save(left := await _take_back(self._admin, edits))
        if others := list(await _throttled_topics(self._admin)):
            warn(
                f"The throttles of {_some_topics(others)} stay, since this command did "
                "not set them here. kl-configs shows and removes them."
            )
        return [
            f"Broker {name} is down, and keeps its throttle. Run this again once it is up."
            for name in dict.fromkeys(edit.name for edit in left)
        ]

    def _load(self) -> list[Edit]:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=list[Edit])
        except FileNotFoundError:
            return []
        except msgspec.DecodeError:
            raise click.ClickException(
                f"{self._file} is damaged. Delete it, and remove the throttles with kl-configs."
            ) from None

    def _save(self, edits: list[Edit]) -> None:
        if edits:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            write_private(self._file, msgspec.json.encode(edits).decode())
        else:
            self._file.unlink(missing_ok=True)
