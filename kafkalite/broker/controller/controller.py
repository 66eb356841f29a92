"""One broker's term as controller. It runs jobs one at a time, and tells the brokers after each."""

import contextlib
import random
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import trio
from msgspec.structs import replace

from kafkalite.broker.controller.admin import Administrator, split
from kafkalite.broker.controller.decisions import Changes, Decisions
from kafkalite.broker.controller.jobs import Jobs, Priority, partitions_in_steps
from kafkalite.broker.controller.publisher import Publisher
from kafkalite.broker.controller.writes import Term, Writer
from kafkalite.broker.controller.zookeeper_sync import ZooKeeperSync
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.control import (
    AdminRequest,
    AdminResult,
    AlterPartitions,
    DamageReport,
    Identity,
    IsrProposal,
    ProducerIdBlock,
    UpdateApplied,
    Withdrawal,
)
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS
from kafkalite.net.peer import Dialer, Empty
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.store.interface import Store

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
        self._jobs = Jobs(self._publish)
        self._callers: dict[trio.CancelScope, None] = {}
        self._writer = Writer(store, term)
        self._decisions = Decisions(term.broker_id, settings)
        self._sync = ZooKeeperSync(store, self._writer, self._decisions, rng, self._jobs)
        self._admin = Administrator(self._decisions, self._sync, self._writer, rng, self._jobs)
        self._publisher = Publisher(term, dialer, nursery, self._jobs, self._update_applied)

    async def run(self) -> None:
        """Raises as soon as a write fails or is in doubt. The next term reads everything anew."""
        if self._decisions.settings[config_keys.AUTO_LEADER_REBALANCE]:
            self._nursery.start_soon(self._rebalance_regularly)
        await self._sync.load()
        while True:
            for name in INTERNAL_TOPICS:
                if grown := self._decisions.internal_topic_growth(name):
                    await self._sync.apply(grown)
            self._publish()
            await self._jobs.run_next()

    def expect_failover(self) -> None:
        self._jobs.rest()

    def resign(self) -> None:
        for caller in self._callers:
            caller.cancel()

    # Requests from brokers.

    async def alter_partitions(self, request: AlterPartitions) -> Empty:
        async def decide(proposals: list[IsrProposal]) -> None:
            step = AlterPartitions(request.leader, proposals)
            await self._sync.apply(self._decisions.isr_proposed(step))

        steps = partitions_in_steps(request.proposals, lambda proposal: proposal.key[0])
        await self._call(Priority.REPLICATION, *(partial(decide, step) for step in steps))
        return Empty()

    async def administer(self, request: AdminRequest) -> AdminResult:
        steps = [partial(self._admin.carry_out, step) for step in split(request)]
        results = await self._call(Priority.BULK, *steps)
        await self._publisher.wait_until_delivered(with_logs=True)
        return AdminResult([outcome for outcomes in results for outcome in outcomes])

    async def report_damage(self, report: DamageReport) -> Empty:
        async def decide(part: DamageReport) -> None:
            await self._sync.apply(self._decisions.damage_reported(part))

        await self._call(Priority.FAILOVER, partial(decide, replace(report, synced=[])))
        # Logs that have been synced end moves, which may be thousands.
        steps = partitions_in_steps(report.synced, lambda log: log.key[0])
        parts = [DamageReport(report.broker, [], synced=step) for step in steps]
        await self._call(Priority.REPLICATION, *(partial(decide, part) for part in parts))
        return Empty()

    async def withdraw(self, request: Withdrawal) -> Empty:
        async def decide() -> None:
            await self._sync.apply(self._decisions.broker_withdrew(request), brokers_changed=True)

        await self._call(Priority.FAILOVER, decide)
        await self._publisher.wait_until_delivered(with_logs=False)
        return Empty()

    async def allocate_producer_ids(self, _request: Empty) -> ProducerIdBlock:
        (block,) = await self._call(Priority.REPLICATION, self._writer.allocate_producer_ids)
        return ProducerIdBlock(block.start, block.stop)

    async def _call(self, priority: Priority, *steps: Callable[[], Awaitable[T]]) -> list[T]:
        """Run the steps and return their results. After each, other requests have their turn."""
        done = trio.Event()
        results: list[T] = []
        error = ApiError(ErrorCode.NOT_CONTROLLER)

        async def job() -> None:
            nonlocal error
            try:
                results.append(await steps[len(results)]())
            except ApiError as refusal:
                error = refusal
            else:
                if len(results) < len(steps):
                    self._jobs.add(job, priority, delay=self._jobs.rest_left)
                    return
            self._publish()
            done.set()

        if not steps:
            return []
        self._jobs.add(job, priority)
        with trio.CancelScope() as scope:
            self._callers[scope] = None
            try:
                await done.wait()
            finally:
                del self._callers[scope]
        if len(results) < len(steps):
            raise error
        return results

    def _publish(self) -> None:
        self._sync.publish(self._publisher)

    def _update_applied(
        self, broker: Identity, applied: UpdateApplied, deleted_topic_ids: list[bytes]
    ) -> None:
        sync, decisions, jobs = self._sync, self._decisions, self._jobs

        async def note_removals() -> None:
            await sync.apply(decisions.logs_removed(broker.broker_id, applied.removed))

        async def compare_logs() -> None:
            await sync.apply(decisions.log_ends_reported(broker, applied.log_ends))

        if deleted_topic_ids:
            jobs.add(partial(sync.deletions.note_logs_removed, broker.broker_id, deleted_topic_ids))
        if applied.removed:
            jobs.add(note_removals, Priority.REPLICATION)
        if applied.log_ends:
            jobs.add(compare_logs, Priority.FAILOVER)

    async def _rebalance_regularly(self) -> None:
        while True:
            await trio.sleep(self._decisions.settings[config_keys.IMBALANCE_CHECK_SECONDS])
            self._jobs.add(self._rebalance)

    async def _rebalance(self) -> None:
        for keys in partitions_in_steps(self._decisions.leaders_to_rebalance(), lambda key: key[0]):
            changes: Changes = {}
            for key in keys:  # each is checked again, since a failover may have come between
                with contextlib.suppress(ApiError):
                    changes[key] = self._decisions.elect(key, unclean=False)
            await self._sync.apply(changes)
            await self._jobs.give_way()
