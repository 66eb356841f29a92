"""Tells a topic that has gone quiet from one that the console consumer could not read."""

from typing import Any

import click
import trio

from kafkalite.client import Admin, Consumer, Record, TopicPartition
from kafkalite_cli.shared.command import fail_if_any, warn
from kafkalite_cli.shared.flags import TopicFilter
from kafkalite_cli.shared.partitions import leaders, no_leader, no_topic

Source = TopicFilter | str | TopicPartition

_POLL_INTERVAL = 0.05


class EndCheck:
    """`arguments` are the consumer's."""

    def __init__(self, source: Source, arguments: dict[str, Any]) -> None:
        self._source = source
        self._arguments = arguments
        self._timeout: float = arguments.get("timeout", 30.0)

    async def overdue_records(self, consumer: Consumer, max_records: int) -> list[Record]:
        """Records that are in the logs and were slow to come. None once all have been read."""
        shared = {"bootstrap", "security", "client_id", "timeout"} & self._arguments.keys()
        async with Admin(**{name: self._arguments[name] for name in shared}) as admin:
            deadline = trio.current_time() + self._timeout
            wanted = await self._partitions(admin)
            if "group" in self._arguments:
                while wanted and not consumer._has_joined():  # Until then it has no share.
                    self._check(deadline, f"group {self._arguments['group']!r} was not joined")
                    if records := await _poll(consumer, max_records):
                        return records
                if records := await _poll(consumer, max_records):  # which takes up the share
                    return records
                wanted = {p: wanted[p] for p in consumer.assignment if p in wanted}

            led = [partition for partition, leader in wanted.items() if leader is not None]
            read_committed = self._arguments["read_committed"]
            ends = await admin.list_offsets(led, read_committed=read_committed)
            while behind := await self._first_behind(consumer, ends):
                self._check(deadline, f"the rest of {behind} had not come")
                if records := await _poll(consumer, max_records):
                    return records

            fail_if_any([no_leader(p) for p, leader in wanted.items() if leader is None])
            if read_committed:
                await _warn_of_open_transactions(admin, ends)
        return []

    async def _partitions(self, admin: Admin) -> dict[TopicPartition, int | None]:
        """With their leaders."""
        source = self._source
        if isinstance(source, TopicPartition):
            return {source: leaders(await admin.describe_topics(source.topic)).get(source)}
        if isinstance(source, str):
            return leaders(await admin.describe_topics(source))
        topics = [t for t in await admin.describe_topics() if not t.is_internal]
        fail_if_any([no_topic(name) for name in source.missing(t.name for t in topics)])
        if not (topics := [topic for topic in topics if source.matches(topic.name)]):
            raise click.ClickException("No topic matches --include. See kl-topics --list.")
        return leaders(topics)

    async def _first_behind(
        self, consumer: Consumer, ends: dict[TopicPartition, int]
    ) -> TopicPartition | None:
        assigned = set(consumer.assignment)
        for partition, end in ends.items():
            if partition in assigned:
                if await consumer.position(partition) < end:
                    return partition
            elif "group" not in self._arguments:  # It is new, and the consumer will soon notice.
                return partition
        return None

    def _check(self, deadline: float, problem: str) -> None:
        if trio.current_time() > deadline:
            raise click.ClickException(f"Gave up after {self._timeout:g} s: {problem}.")


async def _poll(consumer: Consumer, max_records: int) -> list[Record]:
    return await consumer.poll(timeout=_POLL_INTERVAL, max_records=max_records)


async def _warn_of_open_transactions(admin: Admin, ends: dict[TopicPartition, int]) -> None:
    written = await admin.list_offsets(ends)
    # Asked second, so that a record which arrives between the two does not look held back.
    for partition, stable in (await admin.list_offsets(ends, read_committed=True)).items():
        if stable < written[partition]:
            warn(f"An open transaction holds back {partition} from offset {stable} on.")
