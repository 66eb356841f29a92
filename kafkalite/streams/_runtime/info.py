"""An application's info topic: its topology, and the last status of each worker.

Workers read it to learn what was deployed before them, and tools to show what is running.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from kafkalite.client import Admin, Consumer, Producer
from kafkalite.streams._graph import INFO_SUFFIX
from kafkalite.streams._runtime.errors import StreamsError
from kafkalite.streams._runtime.retries import ignoring
from kafkalite.streams._runtime.status import ApplicationInfo, WorkerStatus

FORMAT = 1
SUFFIX = INFO_SUFFIX
CONFIGS = {"cleanup.policy": "compact", "segment.bytes": str(1024 * 1024)}

_TOPOLOGY, _WORKER, _REROUTED, _CONSUMED = "topology", "worker/", "rerouted/", "consumed/"
_DEPARTED_KEPT = 20


class Deployed(msgspec.Struct):
    version: int
    program: str  # a digest of the topology that does not depend on its topics' partitions
    topology: dict[str, Any]
    partitions: dict[str, int]
    internal_topics: list[str]  # also those of earlier topologies, for a reset to delete
    topic_ids: dict[str, str] = {}  # of the internal topics in use, and of the info topic


class _Versioned(msgspec.Struct):
    version: int


@dataclass
class Info:
    deployed: Deployed | None = None
    revision: int = -1  # the offset at which it was deployed
    rerouted: set[str] = field(default_factory=set)
    consumed: dict[str, str] = field(default_factory=dict)  # the ids of topics with offsets
    workers: dict[str, WorkerStatus] = field(default_factory=dict)  # the latest to write is last

    @property
    def peers(self) -> list[str]:
        """Who was in the group when anybody last said."""
        return next((each.peers for each in reversed(self.workers.values()) if each.peers), [])

    def departed(self, peers: list[str]) -> list[WorkerStatus]:
        return [
            worker
            for worker in reversed(self.workers.values())
            if worker.id not in peers or worker.state in ("stopped", "failed")
        ]


async def read_info(admin: Admin, app_id: str) -> Info:
    """It is empty for an application that has never run."""
    if app_id + SUFFIX not in await admin.list_topics():
        return Info()
    latest: dict[bytes, tuple[int, bytes]] = {}
    async with Consumer(admin) as consumer:
        with ignoring("UNKNOWN_TOPIC_OR_PARTITION"):
            async for record in consumer.read(app_id + SUFFIX):
                latest.pop(record.key or b"", None)
                if record.key and record.value is not None:
                    latest[record.key] = record.offset, record.value
    info = Info()
    for key, (offset, value) in latest.items():
        try:
            _apply(info, key.decode(), offset, value)
        except ValueError as error:
            raise StreamsError(
                f"Cannot read offset {offset} of {app_id}{SUFFIX}: {error}."
            ) from None
    return info


def _apply(info: Info, key: str, offset: int, value: bytes) -> None:
    if key == _TOPOLOGY:
        if (version := msgspec.json.decode(value, type=_Versioned).version) > FORMAT:
            raise ValueError(f"It has format {version}, from a later kafkalite")
        info.deployed, info.revision = msgspec.json.decode(value, type=Deployed), offset
    elif key.startswith(_REROUTED):
        info.rerouted.add(key.removeprefix(_REROUTED))
    elif key.startswith(_CONSUMED):
        info.consumed[key.removeprefix(_CONSUMED)] = msgspec.json.decode(value, type=str)
    elif key.startswith(_WORKER):
        info.workers[key.removeprefix(_WORKER)] = msgspec.json.decode(value, type=WorkerStatus)


@dataclass
class InfoWriter:
    producer: Producer
    app_id: str

    async def deploy(self, deployed: Deployed) -> int:
        return await self._put(_TOPOLOGY, deployed)

    async def reroute(self, topic: str) -> None:
        await self._put(_REROUTED + topic, True)

    async def note_consumed(self, topic: str, topic_id: str) -> None:
        await self._put(_CONSUMED + topic, topic_id)

    async def report(self, status: WorkerStatus) -> None:
        await self._put(_WORKER + status.id, status)

    async def forget_departed(self, info: Info) -> None:
        for worker in info.departed(info.peers)[_DEPARTED_KEPT:]:
            await self._put(_WORKER + worker.id, None)

    async def _put(self, key: str, value: object) -> int:
        encoded = None if value is None else msgspec.json.encode(value)
        sent = await self.producer.send(
            self.app_id + SUFFIX, encoded, key=key.encode(), partition=0
        )
        return (await sent.wait()).offset


async def list_applications(admin: Admin) -> list[str]:
    """The ids of the applications that have run on this cluster."""
    return applications_among(await admin.list_topics())


def applications_among(topics: Iterable[str]) -> list[str]:
    """The same, for a caller that knows the cluster's topics already."""
    return [name.removesuffix(SUFFIX) for name in topics if name.endswith(SUFFIX)]


async def describe_application(admin: Admin, app_id: str) -> ApplicationInfo | None:
    """An application's topology and workers, or None if there is no such application."""
    info = await read_info(admin, app_id)
    if not info.deployed:
        return None
    departed = info.departed(info.peers if await count_members(admin, app_id) else [])
    present = sorted(info.workers.keys() - {worker.id for worker in departed})
    workers = [info.workers[worker_id] for worker_id in present]
    topology, partitions = info.deployed.topology, info.deployed.partitions
    return ApplicationInfo(app_id, topology, partitions, workers, departed)


async def count_members(admin: Admin, group: str) -> int:
    with ignoring("GROUP_ID_NOT_FOUND"):
        return len((await admin.describe_group(group)).members)
    return 0
