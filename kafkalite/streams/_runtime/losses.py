"""Refuses to go on where offsets or state have gone, since results would silently be wrong."""

from collections.abc import Collection, Iterable

from kafkalite.client import Admin, BrokerError, Consumer, TopicInfo, TopicPartition
from kafkalite.streams._runtime import topics
from kafkalite.streams._runtime.errors import StreamsError
from kafkalite.streams._runtime.info import Info


async def check_offsets(admin: Admin, app_id: str, known: Info, inputs: Iterable[str]) -> None:
    """Kafka drops the offsets of a group that has been empty for a week."""
    present = await topics.find(admin, known.consumed.keys() & set(inputs))
    kept = {topic for topic, _ in await admin.list_group_offsets(app_id)} if present else set()
    for name, topic in present.items():
        if topic.id == known.consumed[name] and name not in kept:
            await _require_offsets(admin, app_id, topic)


async def _require_offsets(admin: Admin, app_id: str, topic: TopicInfo) -> None:
    """Unlike the admin's look, this waits for a commit that is under way."""
    async with Consumer(admin, group=app_id, auto_commit=False) as consumer:
        partitions = [TopicPartition(topic.name, each.partition) for each in topic.partitions]
        if not await consumer.committed(partitions):
            raise StreamsError(
                f"The offsets of {app_id!r} in topic {topic.name!r} have expired or been deleted, "
                "so it would process records a second time. Reset the application, or say where "
                "to go on with kl-consumer-groups --reset-offsets."
            )


async def check_topics(admin: Admin, known: Info, internal: Collection[str]) -> None:
    made = known.deployed.partitions.keys() & set(internal) if known.deployed else set()
    for topic in sorted(made - (await topics.find(admin, made)).keys()):
        try:
            await admin.describe_topics(topic)  # This gives a new topic time to become known.
        except BrokerError as error:
            if error.code != "UNKNOWN_TOPIC_OR_PARTITION":
                raise
            raise StreamsError(
                f"The internal topic {topic!r} has been deleted, and its records are part of the "
                "application's state. Reset the application."
            ) from None
