"""What the page can do to a cluster."""

from typing import Annotated, Literal

import trio
from msgspec import Meta, Struct

from kafkalite.client import Admin, Producer
from kafkalite.dashboard.model import Action
from kafkalite.dashboard.monitor import CLIENT_ID, Monitor
from kafkalite.dashboard.payloads import Format, parse
from kafkalite.web.errors import HttpError

_TIMEOUT = 10.0

Name = Annotated[str, Meta(min_length=1, max_length=1000)]


class NewTopic(Struct):
    name: Name
    partitions: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    replication_factor: Annotated[int, Meta(ge=1, le=1000)] | None = None


class NewRecord(Struct):
    topic: Name
    value: str
    format: Format = "text"
    key: str | None = None
    headers: list[tuple[str, str]] = []
    partition: Annotated[int, Meta(ge=0)] | None = None


class Reset(Struct):
    group: Name
    topic: Name
    to: Literal["earliest", "latest", "offset", "time"]
    at: Annotated[int, Meta(ge=0, le=2**62)] | None = None  # the offset, or the time


class BrokerAction(Struct):
    broker: int
    action: Action


async def create_topic(monitor: Monitor, topic: NewTopic) -> str:
    async with _admin(monitor) as admin:
        await admin.create_topic(
            topic.name, partitions=topic.partitions, replication_factor=topic.replication_factor
        )
    return f"Created {topic.name}."


async def send_record(monitor: Monitor, record: NewRecord) -> str:
    value = parse(record.value, record.format)
    if record.topic not in monitor.cluster.topics:  # or the broker would create it
        raise HttpError(f"There is no topic {record.topic!r}.")
    async with Producer(
        _addresses(monitor),
        client_id=CLIENT_ID,
        security=monitor.security,
        timeout=_TIMEOUT,
        delivery_timeout=_TIMEOUT,
    ) as producer:
        delivery = await producer.send(
            record.topic,
            value,
            key=None if record.key is None else record.key.encode(),
            headers=[(name, text.encode()) for name, text in record.headers],
            partition=record.partition,
        )
        receipt = await delivery.wait()
    return f"Written to partition {receipt.partition} at offset {receipt.offset}."


async def reset_offsets(monitor: Monitor, reset: Reset) -> str:
    if not (partitions := monitor.cluster.partitions([reset.topic])):
        raise HttpError(f"There is no topic {reset.topic!r}.")
    async with _admin(monitor) as admin:
        # The end is read first, so that a record which arrives meanwhile is not passed over.
        ends = await admin.list_offsets(partitions)
        starts = await admin.list_offsets(partitions, at="earliest")
        if reset.to in ("earliest", "latest"):
            offsets = starts if reset.to == "earliest" else ends
        elif reset.at is None:
            raise HttpError(f"Say which {reset.to} to reset to.")
        elif reset.to == "time":
            offsets = ends | await admin.list_offsets(partitions, at=reset.at)
        else:
            offsets = {p: min(max(reset.at, starts[p]), ends[p]) for p in partitions}
        await admin.alter_group_offsets(reset.group, offsets)
    return f"Reset the offsets of {reset.group} in {reset.topic}."


async def act_on_broker(monitor: Monitor, request: BrokerAction) -> str:
    if not monitor.processes:
        raise HttpError("Only the dashboard that kl-cluster up serves can control brokers.")
    await trio.to_thread.run_sync(
        monitor.processes.act, request.action, request.broker, abandon_on_cancel=True
    )
    done = {"kill": "Killed", "pause": "Paused", "resume": "Resumed", "start": "Restarted"}
    return f"{done[request.action]} broker {request.broker}."


def _admin(monitor: Monitor) -> Admin:
    return Admin(
        _addresses(monitor), client_id=CLIENT_ID, security=monitor.security, timeout=_TIMEOUT
    )


def _addresses(monitor: Monitor) -> list[str]:
    """The brokers given at the start may be the ones that are down."""
    answering = [str(broker.address) for broker in monitor.answering_brokers()]
    return answering or monitor.bootstrap.split(",")
