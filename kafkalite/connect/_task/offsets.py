"""Sources' offsets, as Java stores them: `["connector",{partition}]` to `{offset}`, in JSON.

Java orders a map's keys in its own way, so keys are compared once they are parsed. A change goes
under every spelling that has been seen, or compaction would keep a stale one for ever.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

import trio

from kafkalite.client import Admin, BrokerError
from kafkalite.client.blocking import Producer
from kafkalite.compacted import create_compacted, once_known, require_compacted
from kafkalite.connect._context import Position
from kafkalite.connect._errors import ConnectError
from kafkalite.connect._task.clients import Clients
from kafkalite.connect._task.offset_file import OffsetFile

logger = logging.getLogger(__name__)

# Only a segment that has been rolled is compacted, and every task reads the topic as it starts.
TOPIC_CONFIGS = {"segment.bytes": str(4 * 1024 * 1024)}
_PATIENCE = 30.0

Changes = dict[bytes, bytes | None]


def identity(partition: Position) -> str:
    return json.dumps(dict(partition), sort_keys=True)


def as_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()


def _parsed(data: bytes) -> Any:
    value = json.loads(data)
    is_wrapped = isinstance(value, dict) and value.keys() == {"schema", "payload"}
    return value["payload"] if is_wrapped else value  # as old workers wrote it


class Offsets:
    """The worker's file or `shared` topic, and perhaps the connector's `own`, which comes first."""

    def __init__(
        self,
        clients: Clients,
        file: OffsetFile | None,
        shared: str | None,
        own: str,
        partitions: int,
    ) -> None:
        self._clients = clients
        self._file = file
        self._topics = [topic for topic in (shared, own) if topic]
        self._partitions = partitions
        self._spellings: dict[str, set[bytes]] = {}

    def create_topics(self) -> None:
        if self._topics:
            trio.run(self._create_topics)

    async def _create_topics(self) -> None:
        partitions = self._partitions if self._partitions > 0 else None
        async with Admin(**self._clients.arguments("admin", "offsets")) as admin:
            for topic in self._topics:
                await create_compacted(admin, topic, partitions=partitions, configs=TOPIC_CONFIGS)
                await once_known(partial(require_compacted, admin, topic), _PATIENCE)

    def read(self, connector: str) -> list[tuple[Position, Position]]:
        found: dict[str, tuple[Position, bytes | None]] = {}
        for key, value in self._entries():
            try:
                name, partition = _parsed(key)
                if name != connector:
                    continue
                self._spellings.setdefault(identity(partition), set()).add(key)
            except (ValueError, TypeError):
                logger.warning("Passing over an offset whose key is not Connect's: %.200r", key)
                continue
            found[identity(partition)] = partition, value
        offsets = [(p, _offset(connector, p, value)) for p, value in found.values() if value]
        return [(partition, offset) for partition, offset in offsets if offset is not None]

    def _entries(self) -> Iterator[tuple[bytes, bytes | None]]:
        """Each key's latest value. Of two that mean the same, the one that counts comes last."""
        if self._file:
            yield from self._file.entries.items()
        for topic in self._topics:
            latest: dict[bytes, tuple[int, int, bytes | None]] = {}
            try:
                with self._clients.reader("offsets") as consumer:
                    for batch in consumer.read_batches(topic):
                        for record in batch.records:
                            if record.key:
                                latest[record.key] = record.timestamp, record.offset, record.value
            except BrokerError as error:
                if error.code != "UNKNOWN_TOPIC_OR_PARTITION" or self._exists(topic):
                    raise
            for key in sorted(latest, key=lambda key: latest[key][:2]):
                yield key, latest[key][2]

    def _exists(self, topic: str) -> bool:
        with self._clients.admin("offsets") as admin:
            return topic in admin.list_topics()

    def encode(self, connector: str, partition: Position, offset: Position | None) -> Changes:
        """`read` must have come first, to learn the spellings."""
        keys = self._spellings.get(name := identity(partition))
        keys = keys or self._spellings.setdefault(name, {as_json([connector, dict(partition)])})
        return dict.fromkeys(keys, None if offset is None else as_json(dict(offset)))

    def send(self, producer: Producer, changes: Changes) -> None:
        """They are stored in topics once the producer has flushed, or has committed."""
        for topic in self._topics:
            producer.send_many(topic, changes.values(), keys=changes.keys())
        if self._file:
            self._file.write(changes)

    def producer(self, transactional_id: str | None = None) -> Producer:
        return self._clients.producer("offsets", transactional_id)

    def write(
        self,
        connector: str,
        offsets: Iterable[tuple[Position, Position | None]],
        transactional_id: str | None = None,
    ) -> None:
        """For a connector that is stopped. None resets a partition."""
        self.create_topics()
        self.read(connector)
        changes: Changes = {}
        for partition, offset in offsets:
            changes |= self.encode(connector, partition, offset)
        with (
            self.producer(transactional_id) as producer,
            producer.transaction() if transactional_id else nullcontext(),
        ):
            self.send(producer, changes)


def _offset(connector: str, partition: Position, value: bytes) -> Position | None:
    try:
        offset = _parsed(value)
        if offset is None or isinstance(offset, dict):
            return offset
    except ValueError:
        pass
    raise ConnectError(
        f"The stored offset of {connector} for {identity(partition)} is no JSON object: "
        f"{value[:200]!r}. Stop the connector, and change or reset its offsets."
    )
