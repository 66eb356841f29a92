"""Refuses to go on where offsets or state are gone or shared, as results would be wrong."""

from collections.abc import Collection, Iterable

from kafkalite.client import Admin, Consumer, TopicInfo, TopicPartition
from kafkalite.streams._runtime import topics
from kafkalite.streams._runtime.errors import StreamsError
from kafkalite.streams._runtime.info import SUFFIX, Info, list_applications, read_info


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


async def check_topics(admin: Admin, app_id: str, known: Info, internal: Collection[str]) -> None:
    ids, own = known.deployed.topic_ids if known.deployed else {}, app_id + SUFFIX
    expected = ids.keys() & {*internal, own}
    found = await topics.find_expected(admin, expected)
    # In a copy of the cluster, every topic has a new id.
    is_copy = own in found and found[own].id != ids[own]
    for topic in sorted(expected):
        if topic not in found or (found[topic].id != ids[topic] and not is_copy):
            raise StreamsError(
                f"The internal topic {topic!r} has been deleted, and its records were part of the "
                "application's state. Reset the application."
            )


async def check_names(admin: Admin, app_id: str, internal: Collection[str]) -> None:
    """Both "shop" and "shop-eu" might call a topic "shop-eu-orders-changelog"."""
    for other in await list_applications(admin):
        if other != app_id and any(topic.startswith(f"{other}-") for topic in internal):
            theirs = (await read_info(admin, other)).deployed
            if theirs and (shared := set(internal).intersection(theirs.internal_topics)):
                raise StreamsError(
                    f"{app_id!r} would keep its state in topic {min(shared)!r}, which belongs to "
                    f"the application {other!r}. Give it another id, or its step another name."
                )
