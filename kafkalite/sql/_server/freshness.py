"""Lets a pull query wait for the queries that feed it, so that a script sees its own data."""

import contextlib
from collections.abc import Callable, Collection

import trio

from kafkalite.client import Admin, KafkaError, TopicPartition
from kafkalite.sql._catalogue.sources import Source
from kafkalite.sql._server.running import Running, until
from kafkalite.streams import Worker

_CATCH_UP = 10.0  # After this, it is answered from what there is.
_POLL = 0.05
_REPLY = 2.0
_HALTED = {"PAUSED": "is paused", "ERROR": "has failed"}


class Freshness:
    def __init__(self, admin: Admin, writers: Callable[[Source], list[Running]]) -> None:
        self._admin, self._writers = admin, writers

    async def warm_up(self, running: Running) -> None:
        with trio.move_on_after(_CATCH_UP), contextlib.suppress(KafkaError):
            await self._catch_up(running, set())
        running.is_warm.set()

    async def until_written(self, source: Source, *, is_fresh: bool) -> list[str]:
        """Until the source's queries have dealt with the input that they had when they started.

        With `is_fresh`, that is the input that they have now. Returns why rows may be missing.
        """
        writers = self._writers(source)
        if not is_fresh and all(running.is_warm.is_set() for running in writers):
            return []
        seen: set[Running] = set()
        with trio.move_on_after(_CATCH_UP), contextlib.suppress(KafkaError):
            for running in writers:
                await (self._catch_up(running, seen) if is_fresh else running.is_warm.wait())
            if writers and source.kind == "STREAM":
                await _until_visible(self._admin, [source.topic])
            return sorted(
                f"{each.query.id} {_HALTED[each.state]}, so results may be out of date."
                for each in seen
                if each.query and each.state in _HALTED
            )
        return [f"The queries that feed the {source} are behind, so results may be out of date."]

    async def _catch_up(self, running: Running, seen: set[Running]) -> None:
        """Until it has committed what is now in its inputs, and so have those that write them."""
        if running in seen or not running.query:
            return
        seen.add(running)
        for source in running.query.sources:
            for writer in (writers := self._writers(source)):
                await self._catch_up(writer, seen)
            if writers:
                await _until_visible(self._admin, [source.topic])
        await until(lambda: running.has_started or not running.query)
        if not (worker := running.worker) or not running.has_started:
            return
        topology = worker.topology
        for part in topology.subtopologies:
            await _until_visible(self._admin, part.topics.keys() & topology.repartition_topics)
            inputs = await _partitions(self._admin, part.topics)
            ends = await self._admin.list_offsets(inputs, read_committed=True)
            starts = await self._admin.list_offsets(inputs, at="earliest")
            while running.worker is worker and running.state == "RUNNING":
                if _reaches(starts | await self._admin.list_group_offsets(worker.app.id), ends):
                    break
                await trio.sleep(_POLL)
        await _until_stored(worker)


async def _until_stored(worker: Worker) -> None:
    """A commit's offsets may show before its worker hears of it, and updates its stores."""
    commits = worker.status().commits

    def has_heard() -> bool:
        status = worker.status()
        return status.commits > commits or not any(task.lag for task in status.tasks)

    with trio.move_on_after(_REPLY):  # Another's open transaction leaves a lag, and no commit.
        await until(has_heard)


async def _until_visible(admin: Admin, topics: Collection[str]) -> None:
    """A transaction's offsets may show a moment before its records do."""
    if topics:
        partitions = await _partitions(admin, topics)
        ends = await admin.list_offsets(partitions)
        while not _reaches(await admin.list_offsets(partitions, read_committed=True), ends):
            await trio.sleep(_POLL / 5)


async def _partitions(admin: Admin, topics: Collection[str]) -> list[TopicPartition]:
    found = await admin.describe_topics(topics)
    return [TopicPartition(each.name, n) for each in found for n in range(len(each.partitions))]


def _reaches(offsets: dict[TopicPartition, int], ends: dict[TopicPartition, int]) -> bool:
    return all(offsets[partition] >= end for partition, end in ends.items())
