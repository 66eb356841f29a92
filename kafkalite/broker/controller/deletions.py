"""Deleting topics: record the deletion, tell the brokers, and then erase the znodes.

A deletion does not wait for brokers that are down. Its record stands until they have returned.
"""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from kafkalite.broker.controller import reads
from kafkalite.broker.controller.decisions import Decisions
from kafkalite.broker.controller.jobs import TOPIC_WEIGHT, Jobs, in_steps
from kafkalite.broker.controller.writes import Writer
from kafkalite.broker.metadata import config_keys, znodes
from kafkalite.broker.metadata.model import without
from kafkalite.protocol.ids import NO_ID, format_id
from kafkalite.store.interface import Delete, Store

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Deletions:
    _store: Store
    _writer: Writer
    _decisions: Decisions
    _jobs: Jobs
    _on_gone: Callable[[str], None]
    # The brokers that have yet to remove each deleted topic's logs.
    awaited: dict[bytes, tuple[int, ...]] = field(default_factory=dict)

    async def load(self) -> None:
        records = await reads.read_deleted_topics(self._store)
        self.awaited = {topic_id: record.brokers for topic_id, record in records.items()}

    async def begin(self, names: list[str]) -> dict[str, bytes]:
        """Act on these requests as far as brokers are concerned. Returns the topics to erase."""
        topics = self._decisions.cluster.topics
        ids = {name: topics[name].id if name in topics else NO_ID for name in names}
        if not self._decisions.settings[config_keys.DELETE_TOPIC_ENABLE]:
            ids = {name: topic_id for name, topic_id in ids.items() if topic_id in self.awaited}
            await self._writer.write_groups(
                [Delete(f"{znodes.DELETE_TOPICS}/{name}")] for name in names if name not in ids
            )
        # By id, since two topics that were written by hand may have been given the same one.
        new = {ids[name]: topics[name] for name in ids if name in topics}
        self.awaited |= await self._writer.record_deletions(
            [topic for topic_id, topic in new.items() if topic_id not in self.awaited]
        )
        for name in ids:
            self._on_gone(name)
        return ids

    async def erase(self, ids: dict[str, bytes]) -> None:
        for names in in_steps(ids, lambda _: TOPIC_WEIGHT):
            await self._jobs.give_way()
            for groups in in_steps(await self._writer.plan_erasure({n: ids[n] for n in names})):
                await self._jobs.give_way()
                await self._writer.erase(groups)
            for name in names:
                logger.info("Deleted topic %s", name)
                self._on_gone(name)

    async def note_logs_removed(self, broker_id: int, topic_ids: Iterable[bytes]) -> None:
        for step in in_steps(topic_ids):
            done = []
            for topic_id in step:
                if topic_id not in self.awaited:
                    continue
                self.awaited[topic_id] = without(self.awaited[topic_id], [broker_id])
                if not self.awaited[topic_id]:
                    done.append(f"{znodes.DELETED_TOPICS}/{format_id(topic_id)}")
                    del self.awaited[topic_id]
            await self._writer.write_groups([Delete(path)] for path in done)
            await self._jobs.give_way()
