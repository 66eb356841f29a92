"""`Producer`, the public class of this package."""

import math
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import trio

from kafkalite.client._cluster import Bootstrap, Cluster
from kafkalite.client._environment import Environment
from kafkalite.client._errors import KafkaError
from kafkalite.client._lifetime import Caller, Client, is_interruption, sheltered_nursery
from kafkalite.client._model import K, TopicPartition, V
from kafkalite.client._options import (
    as_timeout,
    require_choice,
    require_int,
    require_positive,
    require_seconds,
    require_text,
    require_type,
)
from kafkalite.client._producer.accumulator import DEFAULT_LINGER, Accumulator, NewRecord
from kafkalite.client._producer.callbacks import Callbacks, OnDelivery, require_callback
from kafkalite.client._producer.delivery import Delivery, Outcome, run_here
from kafkalite.client._producer.intake import Headers, Intake, as_columns
from kafkalite.client._producer.sender import Sender
from kafkalite.client._producer.transaction_block import TransactionBlock
from kafkalite.client._producer.transactions import Transactions
from kafkalite.client._security import Security
from kafkalite.client._serializers import (
    MAX_LOOKUPS,
    AnySerializer,
    LookupNeeded,
    endless_lookups,
    look_up,
    require_serializers,
)
from kafkalite.protocol.compression import Compression

if TYPE_CHECKING:
    from kafkalite.client._consumer.consumer import Consumer

T = TypeVar("T")

_ACKS: dict[object, int] = {0: 0, 1: 1, "all": -1}
_CODECS = {codec.name.lower(): codec for codec in Compression}
_GOODBYE_TIMEOUT = 5.0  # the most that Ctrl-C or a cancellation waits for the next acknowledgement
_CHECK_INTERVAL = 0.1
_NOTICE_TIME = 1.0  # how long the application has to see a failure before it is logged


class Producer(Client, Generic[K, V]):
    """Writes records. Leaving its `async with` block flushes, and raises if any are lost."""

    _open_nursery = staticmethod(sheltered_nursery)  # to deliver even after a cancellation

    def __init__(
        self,
        bootstrap: Bootstrap,
        *,
        key_serializer: AnySerializer[K] | None = None,
        value_serializer: AnySerializer[V] | None = None,
        acks: Literal[0, 1, "all"] = "all",
        idempotent: bool | None = None,
        compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "none",
        keyless: Literal["sticky", "round-robin"] = "sticky",
        linger: float | None = None,
        batch_size: int = 64 * 1024,
        buffer_size: int = 32 * 1024 * 1024,
        delivery_timeout: float = 120.0,
        transactional_id: str | None = None,
        transaction_timeout: float = 60.0,
        auto_create_topics: bool = True,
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
        require_type(bool, auto_create_topics=auto_create_topics)
        require_int("batch_size", batch_size, 1)
        require_int("buffer_size", buffer_size, 1)
        require_positive(delivery_timeout=delivery_timeout, transaction_timeout=transaction_timeout)
        longest = DEFAULT_LINGER if linger is None else linger
        require_seconds("linger", longest)
        if not 0 <= longest < delivery_timeout:
            raise ValueError(f"linger must be from 0 to below delivery_timeout, not {longest!r}")
        if idempotent and acks != "all":
            raise ValueError("an idempotent producer needs acks='all'")
        if transactional_id is not None and (acks != "all" or idempotent is False):
            raise ValueError("a transactional producer is idempotent, and needs acks='all'")
        super().__init__(Cluster(bootstrap, client_id, timeout, _environment, security))
        self._acks = _ACKS[acks]
        self._creates = auto_create_topics
        self._is_idempotent = acks == "all" if idempotent is None else idempotent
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
        self._intake = Intake(
            self._cluster,
            self._accumulator,
            self._transactions,
            key_serializer,
            value_serializer,
            is_sticky=keyless == "sticky",
        )
        self._callbacks = Callbacks()
        self._wall_clock = self._cluster.environment.wall_clock

    @asynccontextmanager
    async def _running(self, nursery: trio.Nursery) -> AsyncIterator[None]:
        accumulator, transactions = self._accumulator, self._transactions
        sender = Sender(
            self._cluster, accumulator, self._acks, transactions, nursery, self._creates
        )
        if transactions:
            await transactions.start()
            nursery.start_soon(transactions.run)
        elif self._is_idempotent:
            await sender.obtain_producer_id()
        nursery.start_soon(sender.run)
        if not transactions:  # whose block raises for any failure
            nursery.start_soon(self._warn_of_failures)
        self._intake.is_open = True
        last: list[Outcome] = []
        try:
            try:
                yield
            except BaseException as error:
                if not is_interruption(error):
                    await self._finish(last)
                raise
            await self._finish(last)
        except BaseException as error:
            if is_interruption(error) and not isinstance(error, GeneratorExit):
                await self._finish_soon(last)
            raise
        finally:
            self._is_open = self._intake.is_open = False
            closed = KafkaError(
                "The producer closed before an acknowledgement, "
                f"so {_records(accumulator.count_records())} may not have been written."
            )
            if transactions:
                transactions.stop(closed)
            else:
                # This takes the place of any other exception, which the program might catch.
                accumulator.abort(closed)
                accumulator.raise_unseen(last)
            if not self._has_portal:  # whose callbacks may have yet to run
                self._callbacks.raise_fault()

    async def _warn_of_failures(self) -> None:
        """A program that only ever sends would otherwise learn of them when it exits."""
        while True:
            await self._accumulator.failed.wait()
            unseen = self._accumulator.unseen
            await trio.sleep(_NOTICE_TIME)
            if unseen is self._accumulator.unseen and unseen.count:
                self._cluster.warnings.give("failed", "Since the last flush, %s", str(unseen))

    async def _finish(self, last: list[Outcome]) -> None:
        """Wait for what is buffered, which is added to `last`."""
        self._intake.is_open = False  # A record from another task would miss the last flush.
        if not self._transactions:
            last += self._accumulator.unsettled()
            await self._accumulator.drain()
            return
        # Nothing is lost by leaving sooner: the coordinator ends the transaction when it times out.
        self._transactions.give_up()
        with trio.move_on_after(_GOODBYE_TIMEOUT):
            await self._transactions.wait_until_idle()

    async def _finish_soon(self, last: list[Outcome]) -> None:
        """After Ctrl-C or a cancellation, go on only for as long as acknowledgements do."""
        if self._transactions:
            with trio.move_on_at(trio.current_effective_deadline(), shield=True):
                await self._finish(last)
            return
        self._intake.is_open = False
        accumulator, room, give_up_at = self._accumulator, None, math.inf
        while accumulator.busy and trio.current_time() < give_up_at:
            if accumulator.room != room:
                room, give_up_at = accumulator.room, trio.current_time() + _GOODBYE_TIMEOUT
            with trio.move_on_after(_CHECK_INTERVAL, shield=True):
                await accumulator.drain()
            if not self._cluster.is_reachable:
                return

    async def send(
        self,
        topic: str,
        value: V | None,
        *,
        key: K | None = None,
        headers: Headers = (),
        partition: int | None = None,
        timestamp: int | None = None,
        on_delivery: OnDelivery | None = None,
    ) -> Delivery:
        """Buffer a record, waiting only for room or for a new topic's metadata.

        If this raises or is cancelled, the record is not sent.
        """
        intake, now_ms = self._intake, int(self._wall_clock() * 1000)
        if on_delivery is not None:
            require_callback(on_delivery)
        try:
            record = intake.encode(topic, value, key, headers, timestamp, now_ms)
        except LookupNeeded:
            (record,) = await self._encode_all(self, topic, [value], [key], [headers], [timestamp])
        # A pass of the scheduler costs as much as dozens of records, so the sender gets a turn only
        # once a millisecond, and after each new batch.
        if now_ms != intake.yielded_at_ms:
            self._require_open()
            intake.yielded_at_ms = now_ms
            await trio.lowlevel.checkpoint()
        delivery: Delivery = intake.buffer(topic, partition, record) or await self._when_ready(
            topic, partition, partial(intake.buffer, topic, partition, record)
        )
        if on_delivery:
            self._callbacks.add(run_here, on_delivery, (delivery,))
        return delivery

    async def send_many(
        self,
        topic: str,
        values: Iterable[V | None],
        *,
        keys: Iterable[K | None] | None = None,
        headers: Iterable[Headers] | None = None,
        partition: int | None = None,
        timestamps: Iterable[int | None] | None = None,
        on_delivery: OnDelivery | None = None,
    ) -> Sequence[Delivery]:
        """Buffer a record for each value. `keys`, `headers` and `timestamps` have as many items.

        If this raises or is cancelled, none is sent.
        """
        require_callback(on_delivery)
        records = await self._encode_all(self, topic, values, keys, headers, timestamps)
        self._require_open()
        await trio.lowlevel.checkpoint()
        attempt = partial(self._intake.buffer_all, topic, partition, records)
        deliveries = await self._when_ready(topic, partition, attempt)
        if on_delivery:
            self._callbacks.add(run_here, on_delivery, deliveries)
        return deliveries

    async def flush(self, timeout: float | None = None) -> None:
        """Wait for every record sent so far, or raise `TimeoutError` after `timeout` seconds.

        Raises if one has failed since the last flush, unless its `Delivery` has raised already.
        """
        self._raise_failures(await self._drain(timeout))

    def transaction(self, consumer: "Consumer[Any, Any] | None" = None) -> TransactionBlock:
        """Commit what is sent in the block, all or nothing. An exception aborts it.

        The commit includes `consumer`'s offsets, past every record that it has handed over. If it
        fails, the consumer goes back to hand those records over again.
        """
        if consumer is not None:
            from kafkalite.client._consumer.consumer import Consumer

            require_type(Consumer, consumer=consumer)
        return TransactionBlock(self, self._require_transactions, consumer)

    async def _encode_all(self, caller: Caller, topic: str, *columns: object) -> list[NewRecord]:
        """Serialize on the caller's thread, and run look-ups from the client's loop."""
        listed, now_ms = as_columns(*columns), int(self._wall_clock() * 1000)
        records: list[NewRecord] = []
        lookups: Counter[int] = Counter()  # for each record
        while True:
            try:
                self._intake.encode_rest(topic, listed, now_ms, records)
                return records
            except LookupNeeded as needed:
                lookups[len(records)] += 1
                if lookups[len(records)] > MAX_LOOKUPS:
                    raise endless_lookups() from None
                await caller._run(partial(look_up, needed, self._await_on_caller))

    def _require_transactions(self) -> Transactions:
        self._require_open()
        if not self._transactions:
            raise RuntimeError("transactions need a producer with a transactional_id")
        return self._transactions

    async def _drain(self, timeout: float | None) -> list[Outcome]:
        seconds = as_timeout(timeout)
        self._require_open()
        if not self._accumulator.busy:  # so that a timeout of 0 tells whether all is settled
            seconds = math.inf
        with trio.move_on_after(seconds):
            return await self._accumulator.drain()
        raise TimeoutError(
            f"After {seconds:g} s, {_records(self._accumulator.count_records())} had no "
            "acknowledgement. The producer is still trying."
        )

    def _raise_failures(self, outcomes: list[Outcome]) -> None:
        """Apart from `_drain`, so that another form's caller cannot be cancelled in between."""
        self._accumulator.raise_unseen(outcomes)
        self._callbacks.raise_fault()

    async def _when_ready(
        self, topic: str, partition: int | None, attempt: Callable[[], T | None]
    ) -> T:
        while (result := attempt()) is None:
            await self._make_ready(topic, partition)
        return result

    async def _make_ready(self, topic: str, partition: int | None) -> None:
        """Wait for what `Intake.buffer` lacked, or raise why it will not come."""
        require_text("topic", topic)
        await self._accumulator.wait_for_room()
        self._require_taking_records()
        await self._cluster.require([TopicPartition(topic, partition or 0)], create=self._creates)

    def _require_taking_records(self) -> None:
        self._require_open()
        if not self._intake.is_open:
            raise RuntimeError("this Producer is closing, and takes no more records")
        if self._transactions:
            self._transactions.require_open()


def _records(count: int) -> str:
    return "1 record" if count == 1 else f"{count} records"
