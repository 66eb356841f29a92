"""What kl-consumer-groups prints: one summary of a group, and Kafka's three tables of it."""

from collections.abc import Mapping
from typing import Any

from kafkalite.client import GroupInfo, TopicPartition
from kafkalite_cli.shared.output import commas, table

Offsets = Mapping[TopicPartition, int]
Summary = dict[str, Any]

_WIDTH = 15  # of most of Kafka's columns


def summarise(group: GroupInfo, committed: Offsets, ends: Offsets) -> Summary:
    """The group as --json prints it."""
    owners = {p: member.id for member in group.members for p in member.partitions}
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
                "lag": ends[p] - committed[p] if p in ends and p in committed else None,
                "member": owners.get(p),
            }
            for p in sorted({*committed, *owners})
        ],
    }


def offsets_table(summary: Summary) -> str | None:
    members = {m["id"]: [m["id"], m["host"], m["client_id"]] for m in summary["members"]}
    fields = ("topic", "partition", "offset", "end_offset", "lag")
    rows = [
        [summary["group"], *(entry[f] for f in fields), *members.get(entry["member"], [None] * 3)]
        for entry in summary["offsets"]
    ]
    headings = "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID"
    columns = dict.fromkeys(headings.split(), _WIDTH) | {"PARTITION": 10}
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
    rows = list(zip(*cells.values(), strict=True))
    return table(dict.fromkeys(cells, _WIDTH), rows)


def state_table(summary: Summary) -> str:
    coordinator = "{host}:{port}  ({id})".format_map(summary["coordinator"])
    assignor = summary["assignor"] or ""
    return table(
        {
            "GROUP": 25,
            "COORDINATOR (ID)": 25,
            "ASSIGNMENT-STRATEGY": 20,
            "STATE": 15,
            "#MEMBERS": 0,
        },
        [[summary["group"], coordinator, assignor, summary["state"], len(summary["members"])]],
    )


def plan_table(plan: Mapping[str, Offsets]) -> str:
    return table(
        {"GROUP": 30, "TOPIC": 30, "PARTITION": 10, "NEW-OFFSET": 0},
        [[group, *p, offset] for group, offsets in plan.items() for p, offset in offsets.items()],
    )


def _assignment(partitions: list[dict[str, Any]]) -> str | None:
    by_topic: dict[str, list[int]] = {}
    for partition in partitions:
        by_topic.setdefault(partition["topic"], []).append(partition["partition"])
    return ", ".join(f"{topic}({commas(indexes)})" for topic, indexes in by_topic.items()) or None
