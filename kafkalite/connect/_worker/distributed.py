"""A worker of a group: its state is in compacted topics, and its share comes from the group."""

import contextlib
import logging
import socket
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec
import trio

from kafkalite.client import (
    Admin,
    Assignor,
    BrokerError,
    Consumer,
    KafkaError,
    MemberSubscription,
    Producer,
    Share,
    TopicPartition,
)
from kafkalite.compacted import (
    Change,
    CompactedTopic,
    UnfitTopic,
    create_compacted,
    once_known,
    require_compacted,
)
from kafkalite.connect._errors import ConnectError
from kafkalite.connect._worker.assignment import Member, Plan, Report, assign
from kafkalite.connect._worker.mode import Mode
from kafkalite.connect._worker.settings import DistributedSettings, InternalTopic, Setup
from kafkalite.connect._worker.units import Unit

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Java's workers have the same type and other protocols, so the coordinator keeps the two apart.
_PROTOCOL_TYPE, _PROTOCOL = "connect", "kafkalite-1"
_MIXED_GROUP = "INCONSISTENT_GROUP_PROTOCOL"
_PATIENCE = 30.0  # for brokers to hear of a new topic
_CHECK_INTERVAL = 0.1  # how long being out of the group can go unnoticed


class Distributed(Mode):
    def __init__(
        self, admin: Admin, setup: Setup, settings: DistributedSettings, worker_id: str
    ) -> None:
        super().__init__(admin)
        self._settings = settings
        self._topics = configs, _, _ = settings.internal_topics()
        self._client_id = f"{settings.client_id or 'connect'}-{socket.gethostname()}-{worker_id}"
        self._client: dict[str, Any] = {"security": setup.security, "client_id": self._client_id}
        self._configs = CompactedTopic(
            setup.bootstrap,
            configs.name,
            self._apply_config,
            transactional_id=f"connect-cluster-{settings.group_id}",
            **self._client,
        )
        self._status_topic = self._topics[2].name
        self._status_positions: dict[int, int] = {}
        self._producer: Producer = Producer(admin, linger=0, auto_create_topics=False)
        self._member = Member()
        self._is_member = False
        self._group: Consumer = Consumer(
            setup.bootstrap,
            group=settings.group_id,
            assignors=Assignor(
                _PROTOCOL, _assign, True, self._report, self._accept, _PROTOCOL_TYPE
            ),
            auto_commit=False,
            offset_reset="earliest",
            session_timeout=settings.session_timeout_ms / 1000,
            max_poll_interval=settings.rebalance_timeout_ms / 1000,
            **self._client,
        )

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        async with trio.open_nursery() as preparing:
            for topic in self._topics:
                preparing.start_soon(self._prepare, topic)
            preparing.start_soon(self._remove_former_self)
        async with self._producer, trio.open_nursery() as nursery:
            async with trio.open_nursery() as loading:
                loading.start_soon(nursery.start, self._configs.run)
                loading.start_soon(nursery.start, self._follow_statuses)
            nursery.start_soon(self._take_part)
            await self.wait_until(lambda: self._is_member)
            task_status.started()

    async def _prepare(self, topic: InternalTopic) -> None:
        await create_compacted(self.admin, **topic._asdict())
        await once_known(partial(require_compacted, self.admin, topic.name), _PATIENCE)

    async def _remove_former_self(self) -> None:
        """A member with this worker's port is dead. The group need not wait out its session."""
        with contextlib.suppress(BrokerError):
            group = await self.admin.describe_group(self._settings.group_id)
            for member in group.members:
                if member.client_id == self._client_id:
                    await self.admin.remove_group_member(group.name, member.id)

    def _apply_config(self, key: bytes, value: bytes | None, offset: int) -> None:
        self.config.apply(key, value, offset)
        self.notify()

    async def catch_up(self) -> None:
        await self._configs.catch_up()

    async def write(self, decide: Callable[[], tuple[Sequence[Change], T]]) -> T:
        async def decide_now() -> tuple[Sequence[Change], T]:
            return decide()

        return await self._configs.write(decide_now)

    async def _follow_statuses(self, task_status: trio.TaskStatus[None]) -> None:
        consumer: Consumer = Consumer(self.admin, offset_reset="earliest")
        async with consumer, trio.open_nursery() as nursery:
            partitions = await once_known(
                partial(consumer.partitions, self._status_topic), _PATIENCE
            )
            await consumer.subscribe(self._status_topic)
            nursery.start_soon(self._read_statuses, consumer)
            starts = await self.admin.list_offsets(partitions, at="earliest")
            for partition, end in (await consumer.end_offsets(partitions)).items():
                if end > starts[partition]:
                    await self._reach(partition.partition, end)
            task_status.started()

    async def _read_statuses(self, consumer: Consumer) -> None:
        while True:
            try:
                batches = await consumer.poll_batches()
            except KafkaError as error:
                if error.retriable:
                    continue
                raise UnfitTopic(f"Topic {self._status_topic} cannot be read. {error}") from None
            for batch in batches:
                for record in batch.records:
                    self.statuses.apply(record.key or b"", record.value)
                self._status_positions[batch.partition.partition] = batch.next_offset
            self.notify()

    async def _reach(self, partition: int, position: int) -> None:
        await self.wait_until(lambda: self._status_positions.get(partition, 0) >= position)

    async def publish(self, records: Sequence[Change]) -> None:
        send = partial(self._producer.send, self._status_topic)
        for delivery in [await send(value, key=key) for key, value in records]:
            receipt = await delivery.wait()
            await self._reach(receipt.partition, receipt.offset + 1)

    @property
    def share(self) -> Collection[Unit]:
        return self._member.share

    @property
    def obstacle(self) -> str | None:
        group = self._settings.group_id
        return None if self._is_member else f"The worker is out of group {group}, and runs nothing."

    async def _take_part(self) -> None:
        async with self._group as consumer:
            await consumer.subscribe(self._configs.name)  # The group gives out none of it.
            while True:
                try:
                    await consumer.poll(timeout=_CHECK_INTERVAL)
                except KafkaError as error:
                    if isinstance(error, BrokerError) and error.code == _MIXED_GROUP:
                        raise ConnectError(
                            f"Group {self._settings.group_id} has Java workers, or other members "
                            "that are not kafkalite's workers. Stop them all first, or give this "
                            "worker another group.id and other storage topics."
                        ) from None
                    if not error.retriable:
                        raise
                self._check_membership()
                if self._member.needs_round(*self._view()):
                    await consumer.rejoin()

    def _view(self) -> tuple[int, dict[str, int], Collection[Unit]]:
        return self.config.position, self.config.task_counts(), self.running()

    def _check_membership(self) -> None:
        if self._is_member and self._group.generation is None:
            logger.warning("This worker has lost its place in the group, and stops all its work.")
            self._is_member = False
            self._member.lose()
            self.on_lost()
            self.notify()

    def _report(self) -> bytes:
        self._check_membership()
        position, task_counts, running = self._view()
        # What it ran before it lost its place has been abandoned, and may be another's by now.
        report = self._member.report(position, task_counts, running if self._is_member else ())
        return msgspec.json.encode(report)

    def _accept(self, share: Share) -> None:
        self._member.accept(msgspec.json.decode(share.user_data, type=Plan))
        self._is_member, self.generation = True, self._group.generation or 0
        self.notify()


def _assign(
    members: Sequence[MemberSubscription], partitions: Sequence[TopicPartition]
) -> dict[str, Share]:
    reports = {member.id: msgspec.json.decode(member.user_data, type=Report) for member in members}
    return {
        member: Share([], msgspec.json.encode(plan)) for member, plan in assign(reports).items()
    }
