"""`Producer`, `Consumer` and `Admin` for plain scripts: the same, without `async` and `await`."""

import contextlib
import functools
import inspect
import math
import re
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, get_origin

import trio

from kafkalite.client import _at_exit as at_exit
from kafkalite.client._admin import admin
from kafkalite.client._consumer import consumer, rebalance
from kafkalite.client._consumer.loop import Loop
from kafkalite.client._consumer.record import Record
from kafkalite.client._consumer.transactional import TransactionalReader
from kafkalite.client._coordinator import ConsumedOffsets
from kafkalite.client._errors import KafkaError
from kafkalite.client._lifetime import Client, is_clean_exit
from kafkalite.client._model import K, Receipt, TopicPartition, V
from kafkalite.client._options import require_type
from kafkalite.client._portal import Portal
from kafkalite.client._producer import delivery, producer
from kafkalite.client._producer.transaction import Transaction

__all__ = ["Admin", "Consumer", "Delivery", "Producer"]

P = ParamSpec("P")
T = TypeVar("T")
B = TypeVar("B", bound="_Blocking")

_Callback = Callable[[list[TopicPartition]], object]


class _Blocking:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._portal = Portal(client)

    def open(self) -> Self:
        """Connect, for a client that outlives any one `with` block."""
        self._portal.open()
        return self

    def close(self) -> None:
        """Any thread or signal handler may call this. Closing again does nothing."""
        self._close(None)

    def __enter__(self) -> Self:
        return self.open()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close(error)

    def _close(self, error: BaseException | None) -> None:
        self._portal.close(block_failed=error is not None)

    def _on_loop(self, action: Callable[[], T]) -> T:
        async def work() -> T:
            return action()

        return self._portal.call(work)

    def _clean_up_on_loop(self, action: Callable[[], None]) -> None:
        """If the client has closed there is no need, and the reason for that must come out."""
        with contextlib.suppress(RuntimeError):
            self._on_loop(action)


def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate[_Blocking, P], T]:
    @functools.wraps(method)
    def call(self: _Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._portal.call(lambda: method(self._client, *args, **kwargs))

    return call


def _from_arguments_of(
    trio_form: Callable[P, T],
) -> Callable[[Callable[[B, T], None]], Callable[Concatenate[B, P], None]]:
    """Has a constructor take the trio form's arguments, and receive the client that they make."""

    def decorate(init: Callable[[B, T], None]) -> Callable[Concatenate[B, P], None]:
        @functools.wraps((get_origin(trio_form) or trio_form).__init__)  # for `help`
        def construct(self: B, /, *args: P.args, **kwargs: P.kwargs) -> None:
            init(self, trio_form(*args, **kwargs))

        return construct

    return decorate


class Admin(_Blocking):
    """See `kafkalite.client.Admin`."""

    @_from_arguments_of(admin.Admin)
    def __init__(self, client: admin.Admin) -> None:
        super().__init__(client)

    describe_cluster = _blocking(admin.Admin.describe_cluster)
    list_topics = _blocking(admin.Admin.list_topics)
    describe_topics = _blocking(admin.Admin.describe_topics)
    create_topic = _blocking(admin.Admin.create_topic)
    grow_topic = _blocking(admin.Admin.grow_topic)
    delete_topic = _blocking(admin.Admin.delete_topic)
    describe_configs = _blocking(admin.Admin.describe_configs)
    alter_configs = _blocking(admin.Admin.alter_configs)
    list_offsets = _blocking(admin.Admin.list_offsets)
    delete_records = _blocking(admin.Admin.delete_records)
    elect_leaders = _blocking(admin.Admin.elect_leaders)
    reassign_partitions = _blocking(admin.Admin.reassign_partitions)
    list_reassignments = _blocking(admin.Admin.list_reassignments)
    list_assignments = _blocking(admin.Admin.list_assignments)
    list_groups = _blocking(admin.Admin.list_groups)
    describe_group = _blocking(admin.Admin.describe_group)
    delete_group = _blocking(admin.Admin.delete_group)
    list_group_offsets = _blocking(admin.Admin.list_group_offsets)
    alter_group_offsets = _blocking(admin.Admin.alter_group_offsets)
    delete_group_offsets = _blocking(admin.Admin.delete_group_offsets)
    describe_users = _blocking(admin.Admin.describe_users)
    set_password = _blocking(admin.Admin.set_password)
    delete_password = _blocking(admin.Admin.delete_password)
    describe_quotas = _blocking(admin.Admin.describe_quotas)
    alter_quotas = _blocking(admin.Admin.alter_quotas)
    list_transactions = _blocking(admin.Admin.list_transactions)
    describe_transaction = _blocking(admin.Admin.describe_transaction)
    describe_log_dirs = _blocking(admin.Admin.describe_log_dirs)
    describe_producers = _blocking(admin.Admin.describe_producers)
    abort_transaction = _blocking(admin.Admin.abort_transaction)
    create_acls = _blocking(admin.Admin.create_acls)
    describe_acls = _blocking(admin.Admin.describe_acls)
    delete_acls = _blocking(admin.Admin.delete_acls)


class Delivery:
    """See `kafkalite.client.Delivery`."""

    __slots__ = ("_delivery", "_portal")

    def __init__(self, pending: delivery.Delivery, portal: Portal) -> None:
        self._delivery = pending
        self._portal = portal

    @property
    def done(self) -> bool:
        self._portal.require_this_process()
        return self._delivery.done

    def wait(self) -> Receipt:
        if not self.done:
            try:
                return self._portal.call(self._delivery.wait)
            except RuntimeError:
                if not self.done:  # Otherwise the producer has closed, and settled it.
                    raise
        with self._portal.lock:
            return self._delivery._result()


class Producer(_Blocking, Generic[K, V]):
    """See `kafkalite.client.Producer`. Several threads may share one."""

    @_from_arguments_of(producer.Producer[K, V])
    def __init__(self, client: producer.Producer[K, V]) -> None:
        self._producer = client
        super().__init__(client)
        accumulator = self._producer._accumulator
        accumulator.clock = self._portal.clock.current_time
        accumulator.wake_sender = functools.partial(self._portal.soon, accumulator.changed.set)
        self._portal.before_loan = accumulator.close_batches

    def open(self) -> Self:
        """Connect. If the program exits without closing the producer, it is flushed then."""
        super().open()
        at_exit.register(self._close_at_exit)
        return self

    def _close(self, error: BaseException | None) -> None:
        try:
            self._portal.close(block_failed=not (error is None or is_clean_exit(error)))
        finally:
            if not self._portal.needs_closing:
                at_exit.unregister(self._close_at_exit)

    def _close_at_exit(self) -> str | None:
        unseen = self._producer._accumulator.unseen
        try:
            self.close()
        except BaseException as error:
            if unseen.count:
                return f"A producer was left open, and {unseen}"
            if not is_clean_exit(error):
                return f"A producer was left open, and could not be flushed: {error!r}"
        return None

    def send(
        self,
        topic: str,
        value: V | None,
        *,
        key: K | None = None,
        headers: Sequence[tuple[str, bytes | None]] = (),
        partition: int | None = None,
        timestamp: int | None = None,
    ) -> Delivery:
        inner, portal = self._producer, self._portal
        if timestamp is None:
            timestamp = int(time.time() * 1000)
        record = inner._encode(value, key, headers, timestamp)
        pending, was_interrupted = None, False
        if portal.may_take_lock():
            with portal.lock:
                loans = portal.loans
                pending = inner._buffer(topic, partition, record)
                was_interrupted = portal.loans != loans
        if not pending:
            pending = portal.call(lambda: inner._buffer_when_possible(topic, partition, record))
        elif was_interrupted and not pending.done:
            self._on_loop(self._resume_after_handler)
        return Delivery(pending, portal)

    def _resume_after_handler(self) -> None:
        """The loop ran in the middle of a `send`, which may have added its record too late."""
        accumulator = self._producer._accumulator
        accumulator.changed.set()
        try:
            self._producer._require_taking_records()
        except KafkaError as error:  # Its transaction has failed, and the next must not get it.
            accumulator.abort_unsent(error)
            raise

    flush = _blocking(producer.Producer.flush)

    @contextlib.contextmanager
    def transaction(self, consumer: "Consumer[Any, Any] | None" = None) -> Iterator[None]:
        # The steps of the trio form, but each on the thread of the client that it concerns.
        require_type(Consumer, or_none=True, consumer=consumer)
        reading = consumer._consumer._reading() if consumer else None
        portal, transaction = self._portal, Transaction()
        with contextlib.ExitStack() as stack:
            with portal.lock:
                transactions = stack.enter_context(self._producer._one_at_a_time())
            if consumer and reading:
                stack.callback(
                    consumer._clean_up_on_loop, lambda: reading.settle(transaction.is_committed)
                )
            stack.callback(self._clean_up_on_loop, transactions.give_up)
            portal.call(lambda: transactions.begin(transaction))
            yield
            progress = consumer._progress(reading) if consumer and reading else None
            portal.call(lambda: transactions.commit(transaction, progress))


class Consumer(_Blocking, Generic[K, V]):
    """See `kafkalite.client.Consumer`. Callbacks are plain functions, run by the polling thread."""

    @_from_arguments_of(consumer.Consumer[K, V])
    def __init__(self, client: consumer.Consumer[K, V]) -> None:
        self._consumer = client
        self._slice_ends_at = -math.inf
        self._reader: int | None = None  # the thread that last asked for records
        self._reads: set[trio.CancelScope] = set()
        self._is_closed = False
        self._is_interrupted = True  # until its block ends in order
        super().__init__(client)
        self._portal.before_closing = self._stop_reading

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Only this can finish the last record, since `close` may come at any moment."""
        if not (error or self._is_closed) and self._reader in (None, threading.get_ident()):
            self._is_interrupted = False
        self._close(error)

    def _close(self, error: BaseException | None) -> None:
        if self._portal.needs_closing:
            self._is_closed = True
        super()._close(error)

    def _stop_reading(self) -> None:
        for scope in self._reads:
            scope.cancel()
        if self._is_interrupted:
            self._consumer._hand_back()

    def _require_reading(self) -> None:
        if self._is_closed:
            raise RuntimeError("this Consumer is not open; it has been closed")

    def _progress(self, reading: TransactionalReader) -> ConsumedOffsets:
        def take() -> ConsumedOffsets:
            self._require_reading()  # Closing has moved the positions back.
            return reading.take()

        return self._on_loop(take)

    def _read(self, read: Callable[[], Awaitable[T]]) -> T | None:
        """Returns None once the consumer is being closed, by a signal handler or another thread."""

        async def read_until_closed() -> T | None:
            with trio.CancelScope() as scope:
                self._reads.add(scope)
                try:
                    return None if self._is_closed else await read()
                finally:
                    self._reads.discard(scope)
            return None

        self._portal.require_this_process()
        self._reader, self._slice_ends_at = threading.get_ident(), -math.inf
        try:
            result = self._portal.call(read_until_closed, undo=self._consumer._hand_back)
        except RuntimeError:
            if not self._is_closed:
                raise
            return None
        return None if self._is_closed else result

    def subscribe(
        self,
        topics: str | Iterable[str] | re.Pattern[str],
        *,
        on_assign: _Callback | None = None,
        on_revoke: _Callback | None = None,
        on_lose: _Callback | None = None,
    ) -> None:
        self._portal.call(
            lambda: self._consumer.subscribe(
                topics,
                on_assign=self._relay(on_assign),
                on_revoke=self._relay(on_revoke),
                on_lose=self._relay(on_lose),
            )
        )

    @property
    def assignment(self) -> list[TopicPartition]:
        self._portal.require_this_process()
        with self._portal.lock:
            return self._consumer.assignment

    def poll(self, *, timeout: float | None = None, max_records: int = 500) -> list[Record[K, V]]:
        self._require_reading()
        poll = functools.partial(self._consumer.poll, timeout=timeout, max_records=max_records)
        return self._read(poll) or []

    def __iter__(self) -> Loop[Record[K, V]]:
        self._require_reading()
        return Loop(self.__next__, self._consumer._note_break)

    def __next__(self) -> Record[K, V]:
        portal = self._portal
        if portal.clock.current_time() < self._slice_ends_at and portal.may_take_lock():
            with portal.lock:
                try:
                    record = None if self._is_closed else self._consumer._next_decoded()
                except IndexError:  # A signal handler has just sought or closed.
                    record = None
            if record and not self._is_closed:
                return record
        if not (record := self._read(self._consumer._next_record)):
            raise StopIteration
        self._slice_ends_at = portal.clock.current_time() + consumer.ITERATION_SLICE
        return record

    assign = _blocking(consumer.Consumer.assign)
    partitions = _blocking(consumer.Consumer.partitions)
    position = _blocking(consumer.Consumer.position)
    seek = _blocking(consumer.Consumer.seek)
    seek_to_time = _blocking(consumer.Consumer.seek_to_time)
    pause = _blocking(consumer.Consumer.pause)
    resume = _blocking(consumer.Consumer.resume)
    commit = _blocking(consumer.Consumer.commit)

    def _relay(self, callback: _Callback | None) -> rebalance.Callback | None:
        if callback is None:
            return None
        rebalance.require_callbacks(callback)
        if inspect.iscoroutinefunction(callback):  # Calling it would run none of it.
            raise TypeError("a blocking consumer's callback must be a plain function, not async")
        self._portal.has_callbacks = True
        return lambda partitions: self._portal.call_back(lambda: callback(partitions))
