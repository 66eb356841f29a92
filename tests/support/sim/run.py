"""One seeded run: a cluster, a mixed workload and random faults; then healing, and the checks."""

import contextlib
import random
from collections import Counter
from functools import partial

import trio

from kafkalite.client import KafkaError, TopicPartition
from tests.support.history import History, Violation
from tests.support.logs import records_in
from tests.support.sim import copying, tables, workload
from tests.support.sim.invariants import Invariants
from tests.support.sim.kraft import KraftWorld, SeparateKraftWorld
from tests.support.sim.kraft_nemesis import KraftNemesis
from tests.support.sim.nemesis import Nemesis
from tests.support.sim.world import TWO_DIRECTORIES, eventually, simulate

FAULTS_PER_RUN = 8
ENDINGS = [tables.Tables.long_outage, tables.Tables.move_and_kill, None, None]

TOPICS = {
    "events": (2, {}),
    "expiring": (1, {"retention.bytes": "600"}),
    "table": (1, {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0.1"}),
}


def key_of(value):
    return b"%d" % (int(value.split(b":")[1]) % 5)


def choose_settings(rng):
    """Short intervals and tiny segments, so that every chore comes round many times."""
    settings = {
        "log.segment.bytes": rng.choice([400, 1500]),
        "offsets.topic.segment.bytes": 1500,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.segment.bytes": 1500,
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 2000,
        "log.flush.offset.checkpoint.interval.ms": rng.choice([3000, 60_000]),
        "log.retention.check.interval.ms": 4000,
        "log.cleaner.backoff.ms": 5000,
        "replica.lag.time.max.ms": rng.choice([4000, 30_000]),
        "replica.fetch.wait.max.ms": 3000,
        "leader.imbalance.check.interval.seconds": rng.choice([3, 300]),
        "auto.create.topics.enable": "false",
    }
    if rng.random() < 0.25:
        settings["log.flush.interval.messages"] = 1
    return settings


def shares_a_machine(seed):
    return seed % 5 == 4


def run_seed(seed, *, kraft=False):
    """Raises if any promise was broken. Returns counts of what happened, and the run's digest.

    A run has one consumer group, which for odd seeds copies what it reads in transactions.
    In every third, each broker has two data directories. In every fifth, two or three of the
    brokers are on one machine. Of every eight, two end with a replica's long outage, and two with
    a move and kills. In KRaft mode, three of every seven have the voters on machines of their own.
    """
    rng, invariants = random.Random(seed), Invariants()
    settings = choose_settings(rng)
    if seed % 3 == 2:
        settings["log.dirs"] = TWO_DIRECTORIES
    if ending := ENDINGS[seed // 2 % len(ENDINGS)]:
        settings["log.cleaner.backoff.ms"] = int(tables.CLEANER_BACKOFF * 1000)
    kind = (SeparateKraftWorld if seed % 7 < 3 else KraftWorld) if kraft else None
    nemesis = KraftNemesis if kraft else Nemesis
    return simulate(
        seed,
        lambda world: Run(world, invariants, ending, is_transactional=seed % 2 == 1).run(nemesis),
        kind=kind,
        brokers=rng.choice([3, 3, 3, 4]),
        settings=settings,
        on_start=invariants.watch,
        together=rng.choice([(1, 2), (1, 2, 3), (1, 2, 3)]) if shares_a_machine(seed) else (),
    )


class Run:
    def __init__(self, world, invariants, ending, *, is_transactional):
        self._world = world
        self._invariants = invariants
        self._history = History()
        self._pace = workload.Pace(world.fork_rng(), pause=3)
        self._copying = copying.Copying(world, "events", self._pace) if is_transactional else None
        self._tables = tables.Tables(world, self._pace, is_transactional=is_transactional)
        self._ending = ending
        self._consumed = set()  # the places that the group has been through
        self._commits = {}  # by group, each of which commits once
        self._scratch_values = []  # all that were acknowledged, in any life of the topic
        self._deleted_values = set()

    async def run(self, kind=Nemesis):
        world, history = self._world, self._history
        async with world.admin() as admin:
            for topic, (count, configs) in TOPICS.items():
                await admin.create_topic(topic, partitions=count, configs=configs)
            await self._tables.prepare(admin)
            # It starts with all its replicas, as it would have in a cluster that has been up.
            await admin.alter_group_offsets("first", {TopicPartition("events", 0): 0})
            if self._copying:
                await self._copying.prepare(admin)
        nemesis = kind(world, syncs_every_write="log.flush.interval.messages" in world.settings)
        places = [TopicPartition(t, i) for t, (count, _) in TOPICS.items() for i in range(count)]
        async with trio.open_nursery() as readers:
            readers.start_soon(self._invariants.run, world)
            readers.start_soon(self._tables.watch)
            if self._copying:
                readers.start_soon(self._copying.run)
                everywhere = places + copying.PARTITIONS
                readers.start_soon(
                    partial(workload.follow, read_committed=True), world, self, everywhere
                )
            else:
                readers.start_soon(workload.follow, world, history, places)
                readers.start_soon(self._be_a_member, False)
                readers.start_soon(self._be_a_member, True)
            async with trio.open_nursery() as writers:
                writers.start_soon(
                    partial(workload.write, world, history, places, self._pace, key_of)
                )
                writers.start_soon(self._tables.write)
                writers.start_soon(self._commit_offsets)
                writers.start_soon(self._delete_and_recreate)
                await trio.sleep(0.1)  # a client that finds no broker at all does not start
                busy_for = copying.DURATION if self._copying else workload.DURATION
                await nemesis.run(FAULTS_PER_RUN, self._pace.stir, busy_for)
                await self._heal()
                self._pace.stop()
            if self._ending:
                await self._heal()
                await self._ending(self._tables)
            await self._check(places)
            readers.cancel_scope.cancel()
        counts = Counter(faults=nemesis.count, acknowledged=len(history.acknowledged))
        counts += Counter(commits=len(self._commits))
        if self._copying:
            counts += self._copying.copies.tally()
        return counts, world.internet.trace.hexdigest()

    def read(self, value, place):
        if place[0] == copying.TOPIC:
            self._copying.copies.read(value, place[1:])
        else:
            self._history.read(value, place)

    async def _heal(self):
        def is_whole():
            for machine in self._world.all_machines:
                machine.start()
            return self._world.is_healthy() and not any(
                machine.disk.has_damage() for machine in self._world.machines.values()
            )

        await eventually(is_whole, "the cluster has recovered")

    async def _be_a_member(self, comes_and_goes):
        rng = self._world.fork_rng()
        while not (comes_and_goes and self._pace.is_stopped):
            await trio.sleep(rng.uniform(0, 20) if comes_and_goes else 0.5)
            leave_at = trio.current_time() + (rng.uniform(1, 6) if comes_and_goes else 10**6)
            with contextlib.suppress(KafkaError):
                async with self._world.consumer(group="readers", session_timeout=9) as consumer:
                    await consumer.subscribe("events")
                    while trio.current_time() < leave_at:
                        for record in await consumer.poll(timeout=3):
                            self._history.read(record.value, workload.place_of(record))
                            self._consumed.add(workload.place_of(record))

    async def _commit_offsets(self):
        rng = self._world.fork_rng()
        async with self._world.admin() as admin:
            while await self._pace.wait():
                group, offset = f"group-{rng.getrandbits(32)}", rng.randrange(1000)
                with contextlib.suppress(KafkaError):
                    await admin.alter_group_offsets(group, {TopicPartition("events", 0): offset})
                    self._commits[group] = offset

    async def _delete_and_recreate(self):
        """Replicas that miss a deletion must not bring the old topic's records into the new."""
        rng = self._world.fork_rng()
        async with self._world.admin() as admin:
            while await self._pace.wait():
                if rng.random() < 0.25:
                    with contextlib.suppress(KafkaError):
                        before = len(self._scratch_values)
                        await admin.delete_topic("scratch")
                        self._deleted_values = set(self._scratch_values[:before])
                    with contextlib.suppress(KafkaError):
                        await admin.create_topic("scratch")
                        async with self._world.producer(delivery_timeout=5) as producer:
                            value = rng.randbytes(8)
                            await (await producer.send("scratch", value)).wait()
                            self._scratch_values.append(value)

    def _check_deleted_records_are_gone(self):
        for machine in self._world.machines.values():
            if partition := machine.broker.services.replicas.partitions.get(("scratch", 0)):
                stored = records_in(batch for _, batch in partition.log.batches(0))
                if self._deleted_values.intersection(record.value for record in stored):
                    raise Violation(f"{machine} holds records of a topic that was deleted")

    async def _check(self, places):
        world, history = self._world, self._history
        await self._heal()
        records, starts = await workload.read_all(world, places)
        latest = {record.key: place for place, record in records.items() if place[0] == "table"}

        def may_be_gone(place):
            if place[0] == "table":
                return latest.get(key_of(history.seen[place]), ()) > place
            return place[0] == "expiring" and place[2] < starts[place[:2]]

        history.check_final({place: record.value for place, record in records.items()}, may_be_gone)
        async with world.admin() as admin:
            for group, offset in self._commits.items():
                if (found := await admin.list_group_offsets(group)) != {("events", 0): offset}:
                    raise Violation(f"{group} committed offset {offset}, and now has {found}")
        events = {place for place in records if place[0] == "events"}
        if self._copying:
            await self._copying.check(Counter(TopicPartition(*at[:2]) for at in sorted(events)))
        else:
            await eventually(lambda: events <= self._consumed, "the group has read every record")
        await eventually(self._replicas_are_level, "every replica has reached its leader's end")
        self._invariants.check_everything_again(world)
        await self._tables.check()
        tables.check_tables_agree(world)
        self._check_deleted_records_are_gone()
        await eventually(world.has_finished_moves, "every move is over, and its old logs are gone")

    def _replicas_are_level(self):
        ends = {}
        return self._world.is_healthy() and all(
            ends.setdefault(key, partition.log.end_offset) == partition.log.end_offset
            for machine in self._world.machines.values()
            for key, partition in machine.broker.services.replicas.partitions.items()
        )
