"""One term as controller: a queue of jobs, run one at a time, with the news sent after each."""

import random
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import trio

from kafkalite.controller.admin import Administrator
from kafkalite.controller.decisions import Decisions
from kafkalite.controller.mirror import Job, Mirror
from kafkalite.controller.publisher import Publisher
from kafkalite.controller.writes import Term, Writer
from kafkalite.metadata import table
from kafkalite.metadata.control import (
    AdminRequest,
    AdminResult,
    AlterPartitions,
    ClusterUpdate,
    DamageReport,
    Identity,
    ProducerIdBlock,
    UpdateApplied,
    Withdrawal,
)
from kafkalite.metadata.settings import Settings
from kafkalite.metadata.topic_names import INTERNAL_TOPICS
from kafkalite.net.peer import Dialer, Empty
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite_zk.store import Store

T = TypeVar("T")


class Controller:
    def __init__(
        self,
        term: Term,
        store: Store,
        dialer: Dialer,
        settings: Settings,
        rng: random.Random,
        nursery: trio.Nursery,
    ) -> None:
        self._nursery = nursery
        self._jobs: dict[Job, None] = {}  # in order; a job that is already waiting is not added
        self._has_jobs = Wakeup()
        self._callers: dict[trio.CancelScope, None] = {}
        self._writer = Writer(store, term)
        self._decisions = Decisions(term.broker_id, settings)
        self._mirror = Mirror(store, self._writer, self._decisions, rng, self._enqueue)
        self._admin = Administrator(self._decisions, self._mirror, self._writer, rng)
        self._publisher = Publisher(term, dialer, nursery, self._update_applied)

    async def run(self) -> None:
        """Raises as soon as a write fails or is in doubt. The next term reads everything anew."""
        if self._decisions.settings[table.AUTO_LEADER_REBALANCE]:
            self._nursery.start_soon(self._rebalance_regularly)
        job: Job = self._mirror.load
        while True:
            await job()
            for name in INTERNAL_TOPICS:
                if grown := self._decisions.internal_topic_growth(name):
                    await self._mirror.apply(grown)
            self._mirror.publish(self._publisher)
            while not self._jobs:
                await self._has_jobs.wait()
            job = next(iter(self._jobs))
            del self._jobs[job]

    def resign(self) -> None:
        for caller in self._callers:
            caller.cancel()

    # Requests from brokers.

    async def alter_partitions(self, request: AlterPartitions) -> Empty:
        await self._call(lambda: self._mirror.apply(self._decisions.isr_proposed(request)))
        return Empty()

    async def administer(self, request: AdminRequest) -> AdminResult:
        result = await self._call(lambda: self._admin.carry_out(request))
        await self._publisher.wait_until_delivered()
        return result

    async def report_damage(self, report: DamageReport) -> Empty:
        await self._call(lambda: self._mirror.apply(self._decisions.damage_reported(report)))
        return Empty()

    async def withdraw(self, request: Withdrawal) -> Empty:
        await self._call(
            lambda: self._mirror.apply(
                self._decisions.broker_withdrew(request), brokers_changed=True
            )
        )
        await self._publisher.wait_until_delivered()
        return Empty()

    async def allocate_producer_ids(self, _request: Empty) -> ProducerIdBlock:
        block = await self._call(self._writer.allocate_producer_ids)
        return ProducerIdBlock(block.start, block.stop)

    async def _call(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work` as a job, and wait for its result."""
        done = trio.Event()
        outcome: list[T | ApiError] = []

        async def job() -> None:
            try:
                outcome.append(await work())
            except ApiError as error:
                outcome.append(error)
            self._mirror.publish(self._publisher)
            done.set()

        self._enqueue(job)
        with trio.CancelScope() as scope:
            self._callers[scope] = None
            try:
                await done.wait()
            finally:
                del self._callers[scope]
        result = outcome[0] if outcome else ApiError(ErrorCode.NOT_CONTROLLER)
        if isinstance(result, ApiError):
            raise result
        return result

    def _enqueue(self, job: Job) -> None:
        self._jobs[job] = None
        self._has_jobs.set()

    def _update_applied(
        self, broker: Identity, update: ClusterUpdate, applied: UpdateApplied
    ) -> None:
        if not applied.failure and (removed := update.deleted_topic_ids):
            self._enqueue(partial(self._mirror.note_logs_removed, broker.broker_id, removed))
        if logs := applied.removed:
            self._enqueue(
                lambda: self._mirror.apply(self._decisions.logs_removed(broker.broker_id, logs))
            )
        if log_ends := applied.log_ends:
            self._enqueue(
                lambda: self._mirror.apply(self._decisions.log_ends_reported(broker, log_ends))
            )

    async def _rebalance_regularly(self) -> None:
        while True:
            await trio.sleep(self._decisions.settings[table.IMBALANCE_CHECK_SECONDS])
            self._enqueue(lambda: self._mirror.apply(self._decisions.rebalance_leaders()))
