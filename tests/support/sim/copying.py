"""Consume, transform, produce: copiers that commit, abort, die and come back from the dead."""

import contextlib

import trio

from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.client import AbortedError, BrokerError, KafkaError, TopicPartition
from tests.support.copies import Copies
from tests.support.history import Violation
from tests.support.sim import workload

TOPIC = "copies"
PARTITIONS = [TopicPartition(TOPIC, index) for index in range(2)]
DURATION = 0.06  # roughly, from a burst of writes to the markers of the transaction that copies it

_GROUP = "copiers"
_PLANS = {"commit": 14, "abort": 3, "abandon": 2, "zombie": 2}
_TRANSACTION_TIMEOUT = 8
_PATIENCE = 90


class _ChangeOfMind(Exception):
    pass


class Copying:
    def __init__(self, world, source, pace):
        self.copies = Copies(len(PARTITIONS))
        self._world = world
        self._source = source
        self._pace = pace
        self._rng = world.fork_rng()
        # A static member is replaced at once, and the other kind by a rebalance.
        self._instance_id = self._rng.choice([None, "copier"])

    async def prepare(self, admin):
        await admin.create_topic(TOPIC, partitions=len(PARTITIONS))
        # The transaction log starts with all its replicas, as in a cluster that has been up.
        with contextlib.suppress(BrokerError):
            await admin.describe_transaction("first")

    async def run(self):
        async with trio.open_nursery() as nursery:
            while True:
                seems_dead = trio.Event()
                nursery.start_soon(self._live, seems_dead)
                await seems_dead.wait()

    async def _live(self, seems_dead):
        """A successor with the same transactional id fences it. Otherwise only the group can."""
        consumer = self._world.consumer(
            group=_GROUP, auto_commit=False, instance_id=self._instance_id, session_timeout=6
        )
        producer = self._world.producer(
            transactional_id=self._rng.choice(["this", "that"]),
            transaction_timeout=_TRANSACTION_TIMEOUT,
            timeout=self._rng.choice([2, 30]),
            linger=0,
        )
        with trio.CancelScope() as life, contextlib.suppress(KafkaError):
            async with consumer, producer:
                await consumer.subscribe(self._source)
                while not seems_dead.is_set():
                    records = await consumer.poll()
                    await self._attempt(producer, consumer, records, life, seems_dead)
        await trio.sleep(0.3)
        seems_dead.set()

    async def _attempt(self, producer, consumer, records, life, seems_dead):
        copies, rng = self.copies, self._rng
        (plan,) = rng.choices(list(_PLANS), list(_PLANS.values()))
        attempt = copies.begin(plan := "commit" if self._pace.is_stopped else plan)
        places = [(record.partition, record.offset) for record in records]
        *most, last = [each for place in places for each in copies.make(attempt, place)]
        if plan == "abandon":  # at any step, up to and including the commit
            life.deadline = min(life.deadline, trio.current_time() + rng.uniform(0, DURATION))
        try:
            async with producer.transaction(consumer):
                for index, value in most:
                    await producer.send(TOPIC, value, partition=index)
                if plan == "zombie":
                    await producer.flush()
                    seems_dead.set()
                    await trio.sleep(rng.choice([0.05, 0.3, 3]) * rng.random())
                await producer.send(TOPIC, last[1], partition=last[0])
                if plan == "abort":
                    await trio.sleep(rng.uniform(0, 0.03))
                    raise _ChangeOfMind
                copies.may_commit.add(attempt)
        except (_ChangeOfMind, AbortedError):
            copies.may_commit.discard(attempt)
        except KafkaError as error:
            if not error.retriable:
                raise
        else:
            copies.committed.add(attempt)

    async def check(self, ends):
        """`ends` are those of the source's partitions, to which nothing is written any more."""
        async with self._world.admin() as admin:

            async def find_open_transaction():
                (offsets_topic,) = await admin.describe_topics(OFFSETS_TOPIC)
                homes = [
                    TopicPartition(OFFSETS_TOPIC, p.partition) for p in offsets_topic.partitions
                ]
                latest = await admin.list_offsets(PARTITIONS + homes)
                stable = await admin.list_offsets(latest, read_committed=True)
                stuck = [str(p) for p in latest if stable[p] < latest[p]]
                return stuck and f"{stuck} are stuck behind an open transaction"

            async def find_lag():
                offsets = await admin.list_group_offsets(_GROUP)
                if any(offsets.get(partition, 0) != end for partition, end in ends.items()):
                    return f"the copiers have committed {offsets} of {ends}"
                return None

            with trio.move_on_after(_PATIENCE):
                obstacle = "the cluster does not answer"
                while obstacle := await find_open_transaction() or await find_lag():
                    await trio.sleep(1)
                # A commit can come between the two looks, with markers still on their way.
                while obstacle := await find_open_transaction():
                    await trio.sleep(1)
        if obstacle:
            raise Violation(f"after {_PATIENCE} s, {obstacle}")
        records, _ = await workload.read_all(self._world, PARTITIONS, read_committed=True)
        self.copies.check_final(
            {place[1:]: record.value for place, record in records.items()},
            {index: end for (_, index), end in ends.items()},
        )
