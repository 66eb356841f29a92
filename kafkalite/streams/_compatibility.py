"""A topology's description, and whether a new one can go on from the state of an old one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kafkalite.streams._graph import Step, reach
from kafkalite.streams._plan.flow import children_of
from kafkalite.streams._plan.partitioning import roots
from kafkalite.streams._serializers import key_format, value_format
from kafkalite.streams._windows import Hopping, Session, Sliding, Window

if TYPE_CHECKING:
    from kafkalite.streams._topology import Subtopology, Topology

# Of the description, and of everything in stores and internal topics.
VERSION = 2

_FIXED = {
    "kind": "the kind of step",
    "window": "the window",
    "shape": "the form of the state",
    "key": "the key serializer",
    "value": "the value serializer",
    "partitions": "the number of partitions",
    "global": "being global",
}


def describe(topology: Topology) -> dict[str, Any]:
    children = children_of(topology.steps)

    def facts(step: Step) -> dict[str, Any]:
        below = reach([step], lambda each: children[each])
        sinks = sorted({each.topic for each in below if each.kind == "sink"})
        return {"stem": step.stem, "inputs": _placed_by(step), "sinks": sinks}

    stores: dict[str, Any] = {}
    topics: dict[str, Any] = {}
    for step in topology.steps:
        if step.layout is not None:
            spec = topology.stores[step.id]
            alone = [
                root
                for root in roots([step])
                if root.is_verbatim or (root.kind == "source" and not root.is_aligned)
                if spec.partitions > 1
            ]
            stores[step.id] = facts(step) | {
                "kind": step.kind,
                "window": _window(step.layout.window),
                "shape": step.layout.shape,
                "key": key_format(step.layout.key),
                "value": value_format(step.layout.value),
                "partitions": spec.partitions,
                "global": step.is_global,
                "as_written": sorted(set(map(_origin, alone))),
                "changelog": spec.changelog,
                "queryable": spec.queryable,
            }
        elif step.kind == "repartition" and step.twin_of is None:
            topics[step.topic] = facts(step) | {
                "key": key_format(step.key),
                "value": value_format(step.value),
                "partitions": step.partitions,
                "inputs": [],
            }
    return {
        "version": VERSION,
        "id": topology.app.id,
        "subtopologies": [_subtopology(part) for part in topology.subtopologies],
        "stores": stores,
        "repartition_topics": topics,
    } | ({"pattern_partitions": topology.widths} if topology.widths else {})


def _placed_by(step: Step) -> list[str]:
    """What decides the step's keys. Rerouting a topic changes none of them."""
    return sorted({_origin(root) for root in roots([step])})


def _origin(root: Step) -> str:
    return _origin(root.inputs[0]) if root.is_rerouting else root.topic


def _window(window: Window | None) -> str:
    match window:
        case Hopping():
            return f"{window.size_ms} ms, every {window.advance_ms} ms"
        case Sliding():
            return f"sliding, {window.size_ms} ms"
        case Session():
            return f"sessions with a gap of {window.gap_ms} ms"
    return ""


def _subtopology(part: Subtopology) -> dict[str, Any]:
    steps: list[dict[str, Any]] = []
    for step in part.steps:
        is_read = step.kind == "repartition"
        inputs = [] if is_read else dict.fromkeys(each.id for each in step.inputs + step.tables)
        facts = {"id": step.id, "kind": "source" if is_read else step.kind, "inputs": list(inputs)}
        optional = {
            "topic": not step.pattern and step.topic,
            "pattern": step.pattern and step.pattern.pattern,
            "topics": list(step.matched),
            "chooses_topic": step.chooses_topic,
            "store": step.layout and step.id,
            "versioned": step.layout and step.layout.is_versioned,
            "name": step.name,
            "late": step.late and step.late.topic,
        }
        steps.append(facts | {name: fact for name, fact in optional.items() if fact})
    steps += [
        {
            "id": f"{step.id}-sink",
            "kind": "sink",
            "inputs": [step.inputs[0].id],
            "topic": step.topic,
        }
        for step in part.written
    ]
    return {"name": part.name, "tasks": part.tasks, "global": part.is_global, "steps": steps}


def incompatibilities(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """The reasons why `new` cannot take over what `old` stored. Functions are not compared."""
    if old["version"] != new["version"]:
        return [f"the state has format {old['version']}, and this version reads {new['version']}"]
    return [
        f"{what} {name}: {reason}"
        for what, part in (("store", "stores"), ("repartition topic", "repartition_topics"))
        for name in old[part]
        for reason in _changes(name, old[part], new[part])
    ]


def _changes(name: str, olds: dict[str, Any], news: dict[str, Any]) -> list[str]:
    old, new = olds[name], news.get(name)
    if new is None:
        return ["its step was removed or renamed, and what it holds would be lost"]
    reasons = [
        f"{words} was {old[fact] or 'none'} and is now {new[fact] or 'none'}"
        for fact, words in _FIXED.items()
        if old.get(fact) != new.get(fact)
    ]
    if not set(old["inputs"]) <= set(new["inputs"]):
        was, now = ", ".join(old["inputs"]), ", ".join(new["inputs"])
        reasons.append(f"its keys came from {was} and now come from {now}")
    elif moved := set(old.get("as_written", ())) - set(new.get("as_written", ())):
        reasons.append(
            f"its rows are in whichever partitions the producers of {', '.join(sorted(moved))} "
            "chose, and a join or merge now needs them where Java's partitioner puts them"
        )
    alike = [other for other, facts in news.items() if facts["stem"] == new["stem"]]
    if new["stem"] and len(alike) > 1 and not _is_same_step(name, old, alike, olds, news):
        reasons.append(
            "it is one of several like steps with no names, and may now belong to another; "
            "give the new step a name, or put it after the others"
        )
    return reasons


def _is_same_step(
    name: str, old: dict[str, Any], alike: list[str], olds: dict[str, Any], news: dict[str, Any]
) -> bool:
    """Steps that differ only in their number are told apart by the topics that they lead to."""
    fitting = [other for other in alike if set(old["sinks"]) <= set(news[other]["sinks"])]
    if any(other not in olds for other in alike):
        return [other for other in fitting if other == name or other not in olds] == [name]
    return name in fitting or not fitting
