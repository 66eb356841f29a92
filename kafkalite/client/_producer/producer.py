"""`Producer`, the public class of this package."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any, Generic, Literal

import trio

from kafkalite.client._cluster import Cluster
from kafkalite.client._environment import Environment
from kafkalite.client._errors import KafkaError
from kafkalite.client._lifetime import Client, is_clean_exit
from kafkalite.client._log import logger
from kafkalite.client._model import K, TopicPartition, V
from kafkalite.client._options import (
    require_choice,
    require_int,
    require_positive,
    require_seconds,
    require_text,
    require_type,
)
from kafkalite.client._producer.accumulator import Accumulator, NewRecord
from kafkalite.client._producer.delivery import Delivery
from kafkalite.client._producer.partition_queue import PartitionQueue
from kafkalite.client._producer.partitioner import partition_for_key
from kafkalite.client._producer.sender import Sender
from kafkalite.client._producer.transaction import Transaction
from kafkalite.client._producer.transactions import Transactions
from kafkalite.client._security import Security
from kafkalite.client._serializers import Serializer, require_serializers
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.records import Header

if TYPE_CHECKING:
    from kafkalite.client._consumer.consumer import Consumer

_ACKS: dict[object, int] = {0: 0, 1: 1, "all": -1}
_CODECS = {codec.name.lower(): codec for codec in Compression}
_GOODBYE_TIMEOUT = 5.0  # the most that an exception or Ctrl-C waits for acknowledgements
_NOTICE_TIME = 1.0  # how long the application has to see a failure before it is logged


class Producer(Client, Generic[K, V]):
    """Writes records. Leaving its `async with` block flushes, unless it is cancelled."""

    def __init__(
        self,
        bootstrap: str | Iterable[str],
        *,
        key_serializer: Serializer[K] | None = None,
        value_serializer: Serializer[V] | None = None,
        acks: Literal[0, 1, "all"] = "all",
        idempotent: bool | None = None,
        compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "none",
        keyless: Literal["sticky", "round-robin"] = "sticky",
        linger: float = 0.005,
        batch_size: int = 64 * 1024,
        buffer_size: int = 32 * 1024 * 1024,
        delivery_timeout: float = 120.0,
        transactional_id: str | None = None,
        transaction_timeout: float = 60.0,
        security: Security | None = None,
        client_id: str = "kafkalite",
        timeout: float = 30.0,
        _environment: Environment | None = None,
    ) -> None:
        require_choice("acks", acks, _ACKS)
        require_choice("compression", compression, _CODECS)
        require_choice("keyless", keyless, ("sticky", "round-robin"))
        require_serializers(key_serializer, value_serializer)
        require_type(bool, or_none=True, idempotent=idempotent)
        require_int("batch_size", batch_size, 1)
        require_int("buffer_size", buffer_size, 1)
        require_positive(delivery_timeout=delivery_timeout, transaction_timeout=transaction_timeout)
        require_seconds("linger", linger)
        if not 0 <= linger < delivery_timeout:
            raise ValueError(f"linger must be from 0 to below delivery_timeout, not {linger!r}")
        if idempotent and acks != "all":
            raise ValueError("an idempotent producer needs acks='all'")
        if transactional_id is not None and (acks != "all" or idempotent is False):
            raise ValueError("a transactional producer is idempotent, and needs acks='all'")
        super().__init__(Cluster(bootstrap, client_id, timeout, _environment, security))
        self._key_serializer = key_serializer
        self._value_serializer = value_serializer
        self._acks = _ACKS[acks]
        self._is_idempotent = acks == "all" if idempotent is None else idempotent
        self._is_sticky = keyless == "sticky"
        self._accumulator = Accumulator(
            compression=_CODECS[compression],
            batch_size=batch_size,
            buffer_size=buffer_size,
            linger=linger,
            delivery_timeout=delivery_timeout,
        )
        self._transactions: Transactions | None = None
        if transactional_id is not None:
            self._transactions = Transactions(
                self._cluster, self._accumulator, transactional_id, transaction_timeout
            )
        self._takes_records = False
        self._is_in_transaction = False
        self._wall_clock = self._cluster.environment.wall_clock
        self._keyless_queues: dict[str, PartitionQueue] = {}
        self._yielded_at_ms = -1

    @asynccontextmanager
    async def _running(self, nursery: trio.Nursery) -> AsyncIterator[None]:
        sender = Sender(self._cluster, self._accumulator, self._acks, self._transactions, nursery)
        if self._transactions:
            await self._transactions.start()
            nursery.start_soon(self._transactions.run)
        elif self._is_idempotent:
            await sender.obtain_producer_id()
        nursery.start_soon(sender.run)
        if not self._transactions:  # whose block raises for any failure
            nursery.start_soon(self._warn_of_failures)
        self._takes_records = True
        try:
            yield
            await self._finish()
        except (Exception, SystemExit, KeyboardInterrupt, BaseExceptionGroup) as error:
            if is_clean_exit(error):
                await self._finish()
                raise
            # The exception must come out as it is, so neither a failure nor a cancellation may
            # replace it. The sender ends at the surrounding deadline, and so does the wait.
            limit = min(trio.current_time() + _GOODBYE_TIMEOUT, trio.current_effective_deadline())
            with trio.move_on_at(limit, shield=True):
                await self._finish(raises=False)
            raise
        finally:
            self._is_open = self._takes_records = False
            closed = KafkaError("The producer closed before an acknowledgement.")
            if self._transactions:
                self._transactions.stop(closed)
            self._accumulator.abort(closed)
            if self._accumulator.unseen.count and not self._transactions:
                logger.warning("A producer has closed, and %s", str(self._accumulator.unseen))

    async def _warn_of_failures(self) -> None:
        """A program that only ever sends would otherwise learn of them when it exits."""
        while True:
            await self._accumulator.failed.wait()
            unseen = self._accumulator.unseen
            await trio.sleep(_NOTICE_TIME)
            if unseen is self._accumulator.unseen and unseen.count:
                self._cluster.warnings.give("failed", "Since the last flush, %s", str(unseen))

    async def _finish(self, *, raises: bool = True) -> None:
        self._takes_records = False  # One from another task or thread would miss the last flush.
        if not self._transactions:
            await (self._accumulator.flush() if raises else self._accumulator.drain())
            return
        # Nothing is lost by leaving sooner: the coordinator ends the transaction when it times out.
        self._transactions.give_up()
        with trio.move_on_after(_GOODBYE_TIMEOUT):
            await self._transactions.wait_until_idle()

    async def send(
        self,
        topic: str,
        value: V | None,
        *,
        key: K | None = None,
        headers: Sequence[tuple[str, bytes | None]] = (),
        partition: int | None = None,
        timestamp: int | None = None,
    ) -> Delivery:
        """Buffer a record, waiting only for room or for a new topic's metadata.

        If this raises or is cancelled, the record is not sent.
        """
        now_ms = int(self._wall_clock() * 1000)
        record = self._encode(value, key, headers, now_ms if timestamp is None else timestamp)
        # A pass of the scheduler costs as much as dozens of records, so the sender gets a turn only
        # once a millisecond, and after each new batch.
        if now_ms != self._yielded_at_ms:
            self._require_open()
            self._yielded_at_ms = now_ms
            await trio.lowlevel.checkpoint()
        return self._buffer(topic, partition, record) or await self._buffer_when_possible(
            topic, partition, record
        )

    async def flush(self) -> None:
        """Wait for every record sent so far.

        Raises if one has failed since the last flush, unless its `Delivery` has raised already.
        """
        self._require_open()
        await self._accumulator.flush()

    @asynccontextmanager
    async def transaction(
        self, consumer: "Consumer[Any, Any] | None" = None
    ) -> AsyncIterator[None]:
        """Commit what is sent in the block, all or nothing. An exception aborts it.

        The commit includes `consumer`'s offsets, past every record that it has handed over. If it
        fails, the consumer goes back to hand those records over again.
        """
        if consumer is not None:
            from kafkalite.client._consumer.consumer import Consumer

            require_type(Consumer, consumer=consumer)
        reading = consumer._reading() if consumer else None
        transaction = Transaction()
        with self._one_at_a_time() as transactions:
            try:
                await transactions.begin(transaction)
                yield
                await transactions.commit(transaction, reading.take() if reading else None)
            finally:
                transactions.give_up()
                if reading:
                    reading.settle(transaction.is_committed)

    @contextmanager
    def _one_at_a_time(self) -> Iterator[Transactions]:
        self._require_open()
        if not self._transactions:
            raise RuntimeError("transactions need a producer with a transactional_id")
        if self._is_in_transaction:
            raise RuntimeError("this producer is in a transaction already")
        self._is_in_transaction = True
        try:
            yield self._transactions
        finally:
            self._is_in_transaction = False

    def _encode(
        self, value: V | None, key: K | None, headers: Sequence[Header], timestamp: int
    ) -> NewRecord:
        if not (isinstance(timestamp, int) and 0 <= timestamp < 2**63):
            raise ValueError(f"timestamp must be whole milliseconds since 1970, not {timestamp!r}")
        return (
            timestamp,
            None if key is None else _serialize(key, self._key_serializer, "key"),
            None if value is None else _serialize(value, self._value_serializer, "value"),
            _checked(headers) if headers else (),
        )

    async def _buffer_when_possible(
        self, topic: str, partition: int | None, record: NewRecord
    ) -> Delivery:
        require_text("topic", topic)
        while not (delivery := self._buffer(topic, partition, record)):
            await self._accumulator.wait_for_room()
            self._require_taking_records()
            await self._cluster.require([TopicPartition(topic, partition or 0)], create=True)
        return delivery

    def _require_taking_records(self) -> None:
        self._require_open()
        if not self._takes_records:
            raise RuntimeError("this Producer is closing, and takes no more records")
        if self._transactions:
            self._transactions.require_open()

    def _buffer(self, topic: str, partition: int | None, record: NewRecord) -> Delivery | None:
        """Returns None if the record must wait."""
        if partition is not None and not isinstance(partition, int):
            raise TypeError(f"partition must be an int, not {partition!r}")
        accumulator = self._accumulator
        known = self._cluster.topics.get(topic)
        if known is None or accumulator.room <= 0 or not self._takes_records:
            return None
        if self._transactions and not self._transactions.is_open:
            return None
        count = len(known.partitions)
        if partition is not None:
            if not 0 <= partition < count:
                return None
        elif (key := record[1]) is not None:
            partition = partition_for_key(key, count)
        elif (
            self._is_sticky
            and (last := self._keyless_queues.get(topic))
            and (delivery := accumulator.join_batch(last, record))
        ):
            return delivery
        else:
            partition = self._next_keyless_partition(topic, count)
        queue = accumulator.queue(topic, partition)
        if delivery := accumulator.join_batch(queue, record):
            return delivery
        self._yielded_at_ms = -1
        return accumulator.start_batch(queue, record)

    def _next_keyless_partition(self, topic: str, count: int) -> int:
        """The next in turn that has a leader. Producers start apart, to spread their load."""
        last = self._keyless_queues.get(topic)
        index = last.partition[1] if last else self._cluster.environment.random.randrange(count)
        for _ in range(count):
            index = (index + 1) % count
            queue = self._accumulator.queue(topic, index)
            if self._cluster.leader(queue.partition):
                break
        self._keyless_queues[topic] = queue
        return index


def _checked(headers: Sequence[Header]) -> Sequence[Header]:
    pairs: list[Header] = []  # tuples, which are all that the compiled encoder takes
    for header in headers:
        match header:
            case (str() as name, bytes() | None as value):
                pairs.append((name, value))
            case _:
                raise TypeError(f"a header must be a pair of a str and bytes, not {header!r}")
    return pairs


def _serialize(item: Any, serializer: Serializer[Any] | None, role: str) -> bytes:
    if serializer:
        item = serializer.encode(item)
    if isinstance(item, bytes):
        return item
    if isinstance(item, bytearray | memoryview):
        return bytes(item)
    if serializer:
        raise TypeError(f"the {role}_serializer must return bytes, not {type(item).__name__}")
    raise TypeError(
        f"a {role} must be bytes, not {type(item).__name__}, "
        f"unless the producer has a {role}_serializer such as TEXT or JSON"
    )
