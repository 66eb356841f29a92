"""What the page can do to a cluster."""

from collections.abc import Iterable
from typing import Annotated, Literal

import trio
from msgspec import Meta, Struct

from kafkalite.client import Producer, TopicPartition
from kafkalite.dashboard.model import Action
from kafkalite.dashboard.monitor import CHANGE_TIMEOUT, CLIENT_ID, Monitor
from kafkalite.dashboard.payloads import Format, parse
from kafkalite.dashboard.subjects import Subjects
from kafkalite.web.errors import HttpError

Name = Annotated[str, Meta(min_length=1, max_length=1000)]


class NewTopic(Struct):
    name: Name
    partitions: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    replication_factor: Annotated[int, Meta(ge=1, le=1000)] | None = None


class NewRecord(Struct):
    topic: Name
    value: str
    format: Format | Literal["schema"] = "text"
    key: str | None = None
    key_format: Format | Literal["schema"] = "text"
    subject: str = ""  # for "schema". By default it is named after the topic.
    key_subject: str = ""
    headers: list[tuple[str, str]] = []
    partition: Annotated[int, Meta(ge=0)] | None = None


class BrokerAction(Struct):
    broker: int
    action: Action


async def create_topic(monitor: Monitor, topic: NewTopic) -> str:
    async with monitor.admin() as admin:
        await admin.create_topic(
            topic.name, partitions=topic.partitions, replication_factor=topic.replication_factor
        )
    return f"Created {topic.name}."


async def send_record(subjects: Subjects, monitor: Monitor, record: NewRecord) -> str:
    async def encode(
        part: str, text: str | None, format: Format | Literal["schema"], subject: str
    ) -> bytes | None:
        if text is None:
            return None
        if format == "schema":
            return await subjects.encode(part, subject.strip() or f"{record.topic}-{part}", text)
        return parse(part, text, format)

    key = await encode("key", record.key, record.key_format, record.key_subject)
    value = await encode("value", record.value, record.format, record.subject)
    # Otherwise the broker would create the topic.
    require_partitions(monitor, record.topic, [record.partition or 0])
    async with Producer(
        monitor.addresses(),
        client_id=CLIENT_ID,
        security=monitor.security,
        timeout=CHANGE_TIMEOUT,
        delivery_timeout=CHANGE_TIMEOUT,
    ) as producer:
        delivery = await producer.send(
            record.topic,
            value,
            key=key,
            headers=[(name, text.encode()) for name, text in record.headers],
            partition=record.partition,
        )
        receipt = await delivery.wait()
    return f"Written to partition {receipt.partition} at offset {receipt.offset}."


async def act_on_broker(monitor: Monitor, request: BrokerAction) -> str:
    if not monitor.processes:
        raise HttpError("Only the dashboard that kl-cluster up serves can control brokers.")
    await trio.to_thread.run_sync(
        monitor.processes.act, request.action, request.broker, abandon_on_cancel=True
    )
    done = {"kill": "Killed", "pause": "Paused", "resume": "Resumed", "start": "Restarted"}
    return f"{done[request.action]} broker {request.broker}."


def require_partitions(
    monitor: Monitor, topic: str, indexes: Iterable[int] | None = None
) -> list[TopicPartition]:
    """By default, all of the topic's."""
    if not (found := monitor.layout.topics.get(topic)):
        raise HttpError(f"There is no topic {topic!r}.")
    chosen = found.indexes if indexes is None else sorted(indexes)
    if missing := set(chosen).difference(found.indexes):
        last = found.indexes[-1]
        raise HttpError(f"There is no partition {min(missing)}. The last in {topic} is {last}.")
    return [TopicPartition(topic, index) for index in chosen]
