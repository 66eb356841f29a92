"""What a worker does before it joins: fit the topology to its topics, check it, and publish it."""

import hashlib
from functools import partial
from typing import NamedTuple

import msgspec

from kafkalite.client import Admin, Producer, TopicInfo
from kafkalite.compacted import once_known
from kafkalite.streams._app import App
from kafkalite.streams._compatibility import incompatibilities
from kafkalite.streams._runtime import info, losses, matches, placement, topics
from kafkalite.streams._runtime.errors import StreamsError
from kafkalite.streams._runtime.options import Options
from kafkalite.streams._runtime.retries import ignoring, logger
from kafkalite.streams._runtime.topics import TopicSpec
from kafkalite.streams._topology import Topology

_KNOWN_WITHIN = 30.0


class Deployment(NamedTuple):
    topology: Topology
    revision: int
    peers: list[str]  # the workers that were last known to be running
    topic_ids: dict[str, str]


async def deploy(admin: Admin, app: App, options: Options, *, is_first: bool) -> Deployment:
    """Only a worker that has just started may replace another program's topology."""
    return await once_known(partial(_deploy, admin, app, options, is_first), _KNOWN_WITHIN)


async def _deploy(admin: Admin, app: App, options: Options, is_first: bool) -> Deployment:
    if not (app.source_topics or app.source_patterns):
        raise StreamsError(f"{app.id!r} reads no topic. Give it a stream or a table.")
    matched = await matches.find(admin, app, is_first=is_first)
    known = await info.read_info(admin, app.id)
    old, program = known.deployed, _digest(app)
    if old and old.program != program and not is_first:
        raise StreamsError(
            f"Another version of {app.id!r} has started, with other tasks than this."
        )
    counts, replicas = await _look_at_sources(admin, app, options, matched)
    widths = old.topology.get("pattern_partitions") if old else None
    as_known = app.topology(counts, known.rerouted, widths)
    misplaced = await placement.sample(admin, as_known) if is_first else set()
    topology = app.topology(counts, known.rerouted | misplaced, widths)
    description, internal = _as_stored(topology), topics.internal_topics(topology)
    if old and (reasons := incompatibilities(old.topology, description)):
        raise StreamsError(
            f"{app.id!r} cannot run on the state that it has: {'; '.join(reasons)}. "
            "Undo the change, reset the application, or give it a new id."
        )
    await losses.check_names(admin, app.id, internal)
    await losses.check_topics(admin, app.id, known, internal)
    await topics.check_existing(admin, internal)
    await losses.check_offsets(admin, app.id, known, [*counts, *internal])
    made = sorted({*internal, *(old.internal_topics if old else ())})
    counts |= {topic: spec.partitions or 0 for topic, spec in internal.items()}
    own = {app.id + info.SUFFIX: TopicSpec(1, info.CONFIGS)}
    sinks = {topic: TopicSpec(count) for topic, count in app.sink_topics.items()}
    await topics.create_missing(admin, own | internal | sinks, replicas)
    topology.sink_rules = await topics.rules_of(admin, sinks)
    topology.chosen.prepare = partial(topics.prepare_chosen, admin, replicas)
    found = {topic.name: topic for topic in await admin.describe_topics([*counts, *own])}
    topic_ids = {name: topic.id for name, topic in found.items()}
    own_ids = {name: topic_ids[name] for name in sorted(found.keys() & {*own, *internal})}
    new = info.Deployed(info.FORMAT, program, description, counts, made, own_ids)
    if not old and options.offset_reset == "latest":
        await _start_at_ends(admin, app, counts)
    async with Producer(admin, auto_create_topics=False) as producer:
        writer = info.InfoWriter(producer, app.id)
        for topic in sorted(misplaced):
            logger.warning(
                "Repartitioning %r, whose keys are not placed as Java places them.", topic
            )
            await writer.reroute(topic)
        if old:
            await placement.require_found_in_time(admin, as_known, misplaced)
        await writer.forget_departed(known)
        revision = known.revision if new == old else await writer.deploy(new)
    return Deployment(topology, revision, known.peers, topic_ids)


async def reroute(admin: Admin, topology: Topology, topic: str) -> None:
    async with Producer(admin, auto_create_topics=False) as producer:
        await info.InfoWriter(producer, topology.app.id).reroute(topic)
    await placement.require_found_in_time(admin, topology, [topic])


def _as_stored(topology: Topology) -> dict[str, object]:
    return msgspec.json.decode(msgspec.json.encode(topology.describe()), type=dict[str, object])


def _digest(app: App) -> str:
    return hashlib.sha256(
        msgspec.json.encode(app.topology().describe(), order="sorted")
    ).hexdigest()


async def _look_at_sources(
    admin: Admin, app: App, options: Options, matched: dict[str, TopicInfo]
) -> tuple[dict[str, int], int | None]:
    """Their partition counts, and the replicas that make new topics as safe as they are."""
    found = await topics.find_expected(admin, set(app.source_topics) - app.sink_topics.keys())
    found |= await topics.find(admin, set(app.source_topics) & app.sink_topics.keys())
    if missing := sorted(set(app.source_topics) - found.keys() - app.sink_topics.keys()):
        raise StreamsError(
            f"{app.id!r} reads topic {missing[0]!r}, which does not exist. Create it."
        )
    found |= matched
    # A partition that is being moved has more for a while.
    factors = [min(len(p.replicas) for p in topic.partitions) for topic in found.values()]
    replicas = options.replication_factor or max(factors, default=None)
    if written := {t: TopicSpec(app.sink_topics[t]) for t in app.source_topics if t not in found}:
        await topics.create_missing(admin, written, replicas)
        found |= {topic.name: topic for topic in await admin.describe_topics(written)}
    return {name: len(topic.partitions) for name, topic in found.items()}, replicas


async def _start_at_ends(admin: Admin, app: App, counts: dict[str, int]) -> None:
    """Tables are still read whole. The group refuses if another worker has begun already."""
    names = {*app.source_topics, *app.matching(counts)} - app.table_topics
    for pattern in app.table_patterns:
        names -= app.matching(counts, pattern)
    streams = placement.partitions_of({topic: counts[topic] for topic in names})
    if streams and not await admin.list_group_offsets(app.id):
        ends = await admin.list_offsets(streams, read_committed=True)
        with ignoring("UNKNOWN_MEMBER_ID", "REBALANCE_IN_PROGRESS", "NON_EMPTY_GROUP"):
            await admin.alter_group_offsets(app.id, ends)
