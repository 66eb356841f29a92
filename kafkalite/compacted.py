"""A compacted topic of one partition, as the shared state of several servers.

Every server reads all of it, and any may write. They take turns through one transactional id:
opening a producer with it fences the last writer, and settles what that left open. So a server
that opens one and then reads to the end knows all that was ever committed, and its own commit
succeeds only while that is still so. No leader is elected, and nothing waits for a dead one.
"""

import logging
import math
import random
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import trio

from kafkalite.client import (
    Admin,
    BrokerError,
    Consumer,
    KafkaError,
    Producer,
    Security,
    TopicPartition,
    UnavailableError,
)

logger = logging.getLogger(__name__)

T = TypeVar("T")
Change = tuple[bytes, bytes | None]  # a key, and a value or a tombstone
Decide = Callable[[], Awaitable[tuple[Sequence[Change], T]]]

_FENCED = ("PRODUCER_FENCED", "INVALID_PRODUCER_EPOCH", "INVALID_PRODUCER_ID_MAPPING")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0  # after losing the turn to another writer
_GONE_AFTER = 3.0  # seconds for which the brokers do not know the topic


async def once_known(attempt: Callable[[], Awaitable[T]], patience: float) -> T:
    """Apache Kafka's brokers each hear of a new topic in their own time."""
    deadline = trio.current_time() + patience
    while True:
        try:
            return await attempt()
        except BrokerError as error:
            if error.code != "UNKNOWN_TOPIC_OR_PARTITION" or trio.current_time() > deadline:
                raise
        await trio.sleep(_FIRST_PAUSE)


class UnfitTopic(KafkaError):
    """The topic could lose state, or has."""


async def create_compacted(
    admin: Admin,
    name: str,
    *,
    partitions: int | None = 1,
    replication_factor: int | None = 3,
    configs: Mapping[str, str] | None = None,
) -> None:
    """Unless it exists. It gets no more replicas than there are brokers. None is their default."""
    if name in await admin.list_topics():
        return
    brokers = len((await admin.describe_cluster()).brokers)
    safe = {"cleanup.policy": "compact", "unclean.leader.election.enable": "false"}
    try:
        await admin.create_topic(
            name,
            partitions=partitions,
            replication_factor=replication_factor and min(replication_factor, brokers),
            configs={**(configs or {}), **safe},
        )
    except BrokerError as error:
        if error.code != "TOPIC_ALREADY_EXISTS":  # Another server was quicker.
            raise


async def require_compacted(admin: Admin, name: str) -> None:
    configs = (await admin.describe_configs("topic", name))[name]
    if (policy := configs["cleanup.policy"].value) != "compact":
        raise UnfitTopic(
            f"Topic {name} has cleanup.policy={policy}, so its records would expire. "
            "Set cleanup.policy=compact on it."
        )


@dataclass
class _Write:
    decide: Decide[Any]
    deadline: float
    changes: Sequence[Change] = ()
    result: Any = None
    decided_at: int = -1  # how many records had been applied
    offset: int = -1  # of its last record, in the latest attempt
    is_stored: bool = False
    error: Exception | None = None
    done: trio.Event = field(default_factory=trio.Event)


class CompactedTopic:
    """`apply` is given each record's key, value and offset, in order, on the loop.

    None is applied while a task holds `frozen`, so that task may read the state from a thread.
    """

    def __init__(
        self,
        bootstrap: str,
        name: str,
        apply: Callable[[bytes, bytes | None, int], None],
        *,
        security: Security | None = None,
        replication_factor: int = 3,
        client_id: str = "kafkalite",
        transactional_id: str | None = None,
        timeout: float = 30.0,
    ) -> None:
        self.name = name
        self._transactional_id = transactional_id or f"kafkalite-{name}"
        self.frozen = trio.Lock()
        self.position = 0
        self.start = 0  # the earliest offset, when it began to read
        self._partition = TopicPartition(name, 0)
        self._apply = apply
        self._replication_factor = replication_factor
        self._timeout = timeout
        self._client: dict[str, Any] = {
            "bootstrap": bootstrap,
            "security": security,
            "client_id": client_id,
            "timeout": timeout,
        }
        self.admin = Admin(**self._client)  # open while `run` runs
        self._applied = 0
        self._advanced = trio.Event()
        self._writing: _Write | None = None
        self._submit, self._submitted = trio.open_memory_channel[_Write](math.inf)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Create or check the topic, report a start once all of it is applied, and follow it."""
        consumer: Consumer = Consumer(**self._client, offset_reset="error")
        async with self.admin, consumer, trio.open_nursery() as nursery:
            await create_compacted(
                self.admin, self.name, replication_factor=self._replication_factor
            )
            await self._once_known(self._check)
            await self._once_known(self._find_start)
            await consumer.assign([self._partition])
            await consumer.seek(self._partition, "earliest")
            nursery.start_soon(self._follow, consumer)
            await self._once_known(self.catch_up)
            task_status.started()
            await self._write_all()

    async def _once_known(
        self, action: Callable[[], Awaitable[Any]], patience: float = math.inf
    ) -> None:
        await once_known(action, min(patience, self._timeout))

    async def _check(self) -> None:
        (topic,) = await self.admin.describe_topics(self.name)
        if (count := len(topic.partitions)) != 1:
            raise UnfitTopic(f"Topic {self.name} must have one partition, not {count}.")
        await require_compacted(self.admin, self.name)

    async def _find_start(self) -> None:
        starts = await self.admin.list_offsets([self._partition], at="earliest")
        self.start = starts[self._partition]

    async def _follow(self, consumer: Consumer) -> None:
        while True:
            try:
                batches = await consumer.poll_batches()
            except KafkaError as error:
                if error.retriable:
                    continue
                raise UnfitTopic(f"Topic {self.name} can no longer be followed. {error}") from None
            async with self.frozen:
                for batch in batches:
                    for record in batch.records:
                        self._apply(record.key or b"", record.value, record.offset)
                        if self._writing and record.offset == self._writing.offset:
                            self._writing.is_stored = True
                    self._applied += len(batch.records)
                    self.position = batch.next_offset
            self._advanced.set()
            self._advanced = trio.Event()

    async def catch_up(self) -> None:
        """Wait until every write that has returned, on any server, is applied."""
        await self._read_to_end(read_committed=True)

    async def _read_to_end(self, *, read_committed: bool) -> None:
        """Without `read_committed`, this also waits for every transaction that is open."""
        ends = await self.admin.list_offsets([self._partition], read_committed=read_committed)
        await self._reach(ends[self._partition])

    async def _reach(self, position: int) -> None:
        while self.position < position:
            with trio.move_on_after(self._timeout) as waiting:
                await self._advanced.wait()
            if waiting.cancelled_caught:
                raise UnavailableError(f"Nothing came from {self.name} for {self._timeout:g} s.")

    async def write(self, decide: Decide[T]) -> T:
        """Store all or none of the changes that `decide` gives, and return its result.

        It sees the latest state, and is called again if another server changes that first. After
        an `UnavailableError`, the changes may or may not be stored.
        """
        write = _Write(decide, trio.current_time() + self._timeout)
        with trio.move_on_at(write.deadline):
            await self._require_topic()
            await self.catch_up()
            await self._decide(write)
            if write.changes:  # Most requests change nothing, and need fence nobody.
                self._submit.send_nowait(write)
            else:
                write.done.set()
            await write.done.wait()
        if not write.done.is_set():
            raise UnavailableError(f"A write to {self.name} took over {self._timeout:g} s.")
        if write.error:
            raise write.error
        return write.result  # type: ignore[no-any-return]

    async def _require_topic(self) -> None:
        """Otherwise a write would wait out its time, or make a topic that is not compacted."""
        try:
            await self._once_known(lambda: self.admin.describe_topics(self.name), _GONE_AFTER)
        except BrokerError as error:
            if error.code != "UNKNOWN_TOPIC_OR_PARTITION":
                raise
            raise UnfitTopic(
                f"Topic {self.name} has been deleted. Save what this server still knows: "
                "it will start again empty."
            ) from None

    async def _decide(self, write: _Write) -> None:
        async with self.frozen:
            if write.decided_at != self._applied:
                write.decided_at, write.changes, write.error = self._applied, (), None
                try:
                    write.changes, write.result = await write.decide()
                except Exception as error:
                    write.error = error

    async def _write_all(self) -> None:
        """In a task of its own, so that no caller's cancellation cuts a transaction short."""
        write, pause = await self._submitted.receive(), _FIRST_PAUSE
        while True:
            producer: Producer = Producer(
                **self._client,
                transactional_id=self._transactional_id,
                delivery_timeout=self._timeout,
                linger=0,
            )
            try:
                async with producer:
                    await self._read_to_end(read_committed=False)
                    while True:
                        await self._commit(producer, write)
                        write, pause = await self._submitted.receive(), _FIRST_PAUSE
            except KafkaError as error:
                is_fenced = isinstance(error, BrokerError) and error.code in _FENCED
                if not is_fenced:
                    logger.warning("Cannot write to %s: %s", self.name, error)
                if (is_fenced or error.retriable) and trio.current_time() < write.deadline:
                    await trio.sleep(random.uniform(0, pause))
                    pause = min(pause * 2, _LONGEST_PAUSE)
                    continue
                write.error = error
                write.done.set()
            write = await self._submitted.receive()

    async def _commit(self, producer: Producer, write: _Write) -> None:
        self._writing = write
        # An attempt whose commit went unanswered may have got through after all.
        if not write.is_stored:
            if trio.current_time() >= write.deadline:
                return
            await self._decide(write)
        if write.changes and not write.is_stored:
            async with producer.transaction():
                for key, value in write.changes:
                    delivery = await producer.send(self.name, value, key=key, partition=0)
                write.offset = (await delivery.wait()).offset
            await self._reach(write.offset + 1)
        write.done.set()
