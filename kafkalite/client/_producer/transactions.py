"""A transactional producer's dealings with its coordinator (KIP-98).

The coordinator must hear of a partition before the producer writes there, so that it knows where to
put the markers that end the transaction. A background task runs each transaction to its end, and so
the application can be cancelled at any point without leaving one half ended.

A request that got no answer may yet arrive, and nothing in it says which transaction it was for: a
late EndTxn would cut the next one in two. So after any such request, as after a gap in a
partition's numbers, the producer moves to a new epoch, in which late ones are refused (KIP-360).
"""

import threading
from functools import partial

import trio

from kafkalite.client._cluster import Cluster, backoff, retry_forever
from kafkalite.client._coordinator import (
    ConsumedOffsets,
    Coordinator,
    GroupCoordinator,
    TransactionCoordinator,
)
from kafkalite.client._errors import KafkaError, UnavailableError, refusal
from kafkalite.client._model import TopicPartition
from kafkalite.client._options import milliseconds
from kafkalite.client._producer.accumulator import Accumulator
from kafkalite.client._producer.partition_queue import Batch
from kafkalite.client._producer.transaction import Transaction
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.api import Api, Request, Response
from kafkalite.protocol.batch import NO_PRODUCER_EPOCH, NO_PRODUCER_ID, NO_SEQUENCE
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.add_offsets_to_txn import (
    ADD_OFFSETS_TO_TXN,
    AddOffsetsToTxnRequest,
)
from kafkalite.protocol.messages.add_partitions_to_txn import (
    ADD_PARTITIONS_TO_TXN,
    AddPartitionsToTxnRequest,
    AddPartitionsToTxnTopic,
)
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.messages.end_txn import END_TXN, EndTxnRequest
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite.protocol.messages.txn_offset_commit import TXN_OFFSET_COMMIT, TxnOffsetCommitRequest

_ABORT_GRACE = 1.0  # how long an abort waits for batches in flight, which spares a new epoch
_FENCED = ErrorCode.PRODUCER_FENCED, ErrorCode.INVALID_PRODUCER_EPOCH


class Transactions:
    def __init__(
        self, cluster: Cluster, accumulator: Accumulator, transactional_id: str, timeout: float
    ) -> None:
        self._coordinator = TransactionCoordinator(cluster, transactional_id)
        self.id = transactional_id
        self.in_block = threading.Lock()  # held by the application, whose threads may race for it
        self.producer = NO_PRODUCER_ID, NO_PRODUCER_EPOCH
        self._cluster = cluster
        self._accumulator = accumulator
        self._timeout = timeout
        self._groups: dict[str, GroupCoordinator] = {}
        self._current: Transaction | None = None
        self._changed = Wakeup()
        self._idle = trio.Event()
        self._idle.set()
        self._needs_epoch = False
        self._last_error = "the coordinator did not answer."
        self._fatal: KafkaError | None = None
        accumulator.on_settled = self._on_settled

    async def start(self) -> None:
        """Take over the id, which fences its last producer and ends what that one left open."""
        await self._cluster.retry(self._obtain_epoch)

    async def run(self) -> None:
        try:
            while True:
                while not self._current:
                    await self._changed.wait()
                await self._run_transaction(self._current)
                self._current = None
                self._idle.set()
        except KafkaError as error:
            self.stop(error)

    def stop(self, error: KafkaError) -> None:
        """There will be no more transactions, and whoever waits for one is told why."""
        self._fatal = self._fatal or error
        if transaction := self._current:
            transaction.fail(error)
            transaction.decided.set()
            transaction.ended.set()
        self._accumulator.abort(error)
        self._idle.set()

    async def wait_until_idle(self) -> None:
        await self._idle.wait()

    @property
    def is_open(self) -> bool:
        """Whether records may be added."""
        current = self._current
        return current is not None and not (current.is_complete or current.error)

    def require_open(self) -> None:
        current = self._current
        if not current or current.is_complete:
            raise RuntimeError("a transactional producer sends only inside `transaction()`")
        if error := self._fatal or current.error:
            raise error.with_traceback(None)

    def admits(self, partition: TopicPartition) -> bool:
        """Whether batches may go to the partition yet. If not, the coordinator is told of it."""
        if self._current and partition in self._current.partitions:
            return True
        self._changed.set()
        return False

    async def begin(self, transaction: Transaction) -> None:
        with trio.move_on_after(self._cluster.timeout):
            await self._idle.wait()
        if self._fatal:
            raise self._fatal.with_traceback(None)
        if self._current:
            raise UnavailableError(self._gave_up("the last transaction has yet to end"))
        self._current, self._idle = transaction, trio.Event()
        self._changed.set()

    async def commit(self, transaction: Transaction, progress: ConsumedOffsets | None) -> None:
        transaction.is_complete, transaction.progress = True, progress
        if progress and progress.error:
            transaction.fail(progress.error)
        self._accumulator.stop_lingering()
        self._changed.set()
        await transaction.decided.wait()
        # An abort is waited for too, since only its answer tells whether we have been fenced.
        with trio.move_on_after(self._cluster.timeout):
            await transaction.ended.wait()
        if transaction.is_committed:
            return
        if error := self._fatal or transaction.error:
            raise error.with_traceback(None)
        raise UnavailableError(self._gave_up("the transaction may or may not commit"))

    def give_up(self) -> None:
        """Abort in the background, unless it is too late for that."""
        if transaction := self._current:
            transaction.is_complete = True
            transaction.fail(KafkaError("The transaction was aborted by the application."))
            self._changed.set()

    def _note_error(self, error: KafkaError) -> None:
        self._last_error = str(error)

    def _gave_up(self, consequence: str) -> str:
        return f"Gave up after {self._cluster.timeout:g} s, and {consequence}: {self._last_error}"

    def _on_settled(self, batch: Batch, error: KafkaError | None) -> None:
        if error and self._current:
            self._current.fail(error)
            self._needs_epoch |= batch.sequence != NO_SEQUENCE
        self._changed.set()

    async def _run_transaction(self, transaction: Transaction) -> None:
        try:
            await self._add_partitions_until_complete(transaction)
            if not transaction.error and (progress := transaction.progress) and progress.offsets:
                transaction.has_begun = True
                await self._cluster.retry(self._add_group, progress.group)
                await self._cluster.retry(self._send_offsets, progress)
        except KafkaError as error:
            transaction.fail(error)
        transaction.decided.set()
        if transaction.error:
            await self._drop_batches(transaction.error)
        else:
            transaction.is_committed = None
        if transaction.has_begun:  # No other can begin until it has ended, so there is no timeout.
            await retry_forever(partial(self._end, commit=not transaction.error), self._note_error)
        transaction.is_committed = not transaction.error
        transaction.ended.set()
        if self._needs_epoch:
            await retry_forever(self._obtain_epoch, self._note_error)
        while not transaction.is_complete:  # Until its block ends, `send` must raise its error.
            await self._changed.wait()
        self._accumulator.forget_failures()

    async def _add_partitions_until_complete(self, transaction: Transaction) -> None:
        busy, failures = self._accumulator.busy, 0
        while not transaction.error and (busy or not transaction.is_complete):
            if not (wanted := [p for p in busy if p not in transaction.partitions]):
                await self._changed.wait()
                continue
            transaction.has_begun = True
            try:
                await self._add_partitions(wanted)
            except KafkaError as error:
                if not error.retriable:
                    raise
                for partition in busy.keys() & wanted:  # This goes on until their batches expire.
                    busy[partition].last_error = error
                self._cluster.refresh_soon()  # A topic may have been deleted.
                await trio.sleep(backoff(failures))
                failures += 1
            else:
                transaction.partitions.update(wanted)
                self._accumulator.changed.set()
                failures = 0

    async def _drop_batches(self, error: KafkaError) -> None:
        self._accumulator.abort_unsent(error)
        deadline = trio.current_time() + _ABORT_GRACE
        while self._accumulator.busy and trio.current_time() < deadline:
            await self._changed.wait(deadline)
        self._accumulator.abort(error)

    async def _call(
        self,
        coordinator: Coordinator,
        api: Api[Request, Response],
        request: Request,
        oldest: int = 0,
    ) -> Response:
        await coordinator.find()
        try:
            return await coordinator.call(api, request, oldest=oldest)
        except BaseException:
            self._needs_epoch = True
            raise

    def _check(self, code: int, action: str) -> None:
        if code in _FENCED:
            detail = "Another producer has taken over the id, or a transaction has timed out"
            raise refusal(ErrorCode.PRODUCER_FENCED, f"{action} {self._coordinator}", detail)
        # The id has expired from disuse, and asking for an epoch brings it back.
        self._needs_epoch |= code == ErrorCode.INVALID_PRODUCER_ID_MAPPING
        self._coordinator.check(code, action)

    async def _obtain_epoch(self) -> None:
        """Naming the present epoch keeps a fenced producer from fencing its successor in turn."""
        request = InitProducerIdRequest(self.id, milliseconds(self._timeout), *self.producer)
        response = await self._coordinator.call(INIT_PRODUCER_ID, request, oldest=3)
        if response.error_code == ErrorCode.POLICY_VIOLATION:
            detail = "The broker takes no new ones. Reuse an id, or raise max.transactional.ids"
            self._coordinator.check(response.error_code, "use", detail)
        self._check(response.error_code, "use")
        self.producer = response.producer_id, response.producer_epoch
        self._needs_epoch = False

    async def _add_partitions(self, partitions: list[TopicPartition]) -> None:
        topics = [AddPartitionsToTxnTopic(*topic) for topic in by_topic(partitions).items()]
        request = AddPartitionsToTxnRequest(self.id, *self.producer, topics)
        response = await self._call(self._coordinator, ADD_PARTITIONS_TO_TXN, request)
        answers = [
            (answer.partition_error_code, f"{topic.name}-{answer.partition_index}")
            for topic in response.results
            for answer in topic.results_by_partition
        ]
        # All are added or none, and the one at fault comes first.
        answers.sort(key=lambda answer: answer[0] == ErrorCode.OPERATION_NOT_ATTEMPTED)
        for code, partition in answers:
            self._check(code, f"write to {partition} as")

    async def _add_group(self, group: str) -> None:
        request = AddOffsetsToTxnRequest(self.id, *self.producer, group)
        response = await self._call(self._coordinator, ADD_OFFSETS_TO_TXN, request)
        self._check(response.error_code, f"commit for group {group!r} as")

    async def _send_offsets(self, progress: ConsumedOffsets) -> None:
        """The member's generation shuts out one whose partitions have moved on (KIP-447)."""
        group, member, offsets, _ = progress
        coordinator = self._groups.setdefault(group, GroupCoordinator(self._cluster, group))
        if not (topics := await coordinator.for_transaction(offsets)):
            return
        producer_id, epoch = self.producer
        request = TxnOffsetCommitRequest(self.id, group, producer_id, epoch, *member, topics)
        response = await self._call(coordinator, TXN_OFFSET_COMMIT, request, oldest=3)
        for topic in response.topics:
            for answer in topic.partitions:
                action = f"commit {topic.name}-{answer.partition_index} for"
                coordinator.check(answer.error_code, action)

    async def _end(self, *, commit: bool) -> None:
        request = EndTxnRequest(self.id, *self.producer, commit)
        code = (await self._call(self._coordinator, END_TXN, request)).error_code
        if commit:
            self._check(code, "confirm the commit of")
        elif code == ErrorCode.INVALID_PRODUCER_ID_MAPPING:
            self._needs_epoch = True
        elif code != ErrorCode.INVALID_TXN_STATE:  # which says that there is nothing to abort
            self._check(code, "go on as")
