"""`copy`, from one topic to another, on the same cluster or not."""

from collections.abc import AsyncIterator
from typing import Any

import click

from kafkalite.client import Admin
from kafkalite_cli.records.chunk import Chunk
from kafkalite_cli.records.source import Source
from kafkalite_cli.records.target import Needs, Refusal, Target, Wishes, create_topic, find_topic
from kafkalite_cli.records.writing import Writer
from kafkalite_cli.shared.output import records_phrase
from kafkalite_cli.shared.progress import showing_progress

# Those of the source's own settings that decide whether a new topic can take and keep its records.
_INHERITED = ("cleanup.policy", "retention.ms", "retention.bytes", "max.message.bytes")
_SURVEYED_OFFSETS = 100


async def copy(
    source: Source, arguments: dict[str, Any], compression: str, name: str, wishes: Wishes
) -> None:
    async with Admin(**arguments) as admin:
        try:
            target = Target(admin, name, await _partitions(source, admin, name), wishes)
            await target.check(await _survey(source, wishes))
        except Refusal as error:
            raise click.ClickException(f"{error} Nothing was written.") from None
        writer = Writer(arguments | {"compression": compression}, target)
        async with showing_progress(source.offsets_in_all, lambda: source.offsets_read):
            await writer.write(_Chunks(source))
    click.echo(f"Copied {records_phrase(writer.written)} to {name}.", err=True)


async def _partitions(source: Source, admin: Admin, name: str) -> int:
    """The target's. It is created if need be."""
    original = source.topic.name
    if (found := await find_topic(admin, name)) is None:
        configs = (await source.admin.describe_configs("topic", original))[original]
        own = {key: c for key, c in configs.items() if c.source == "DYNAMIC_TOPIC_CONFIG"}
        inherited = {key: own[key].value or "" for key in _INHERITED if key in own}
        return await create_topic(admin, name, source.partition_count, inherited)
    here, there = await source.admin.describe_cluster(), await admin.describe_cluster()
    if name == original and here.id == there.id:
        raise Refusal(f"{name} would be copied into itself. Name another topic or cluster.")
    return len(found.partitions)


async def _survey(source: Source, wishes: Wishes) -> Needs:
    """Each partition's oldest records are almost always its first. Writing checks the rest."""
    needs = Needs()
    firsts = {
        partition: (start, min(stop, start + _SURVEYED_OFFSETS))
        for partition, (start, stop) in source.spans.items()
    }
    async for batch in source.consumer.read_batches(firsts):
        needs.add(wishes.applied_to(Chunk.of_batch(batch, source.partition_count)))
    return needs


class _Chunks(AsyncIterator[Chunk]):
    def __init__(self, source: Source) -> None:
        self._source = source

    async def __anext__(self) -> Chunk:
        return Chunk.of_batch(await anext(self._source), self._source.partition_count)
