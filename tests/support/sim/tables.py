"""A compacted topic that is used as a table. Each replica must fold to what was acknowledged."""

import contextlib
import itertools
from collections import defaultdict

import trio

from kafkalite.broker.metadata.config_keys import CLEANUP_POLICY
from kafkalite.client import AbortedError, KafkaError, TopicPartition
from kafkalite.protocol.markers import read_marker
from kafkalite.protocol.records import read_records
from tests.support.history import Violation
from tests.support.sim import workload
from tests.support.sim.invariants import can_be_read, readable_batches
from tests.support.sim.world import eventually
from tests.support.table_history import TableHistory

TOPIC = "state"
PLACE = TopicPartition(TOPIC, 0)
CLEANER_BACKOFF = 0.7  # for a run that ends in `long_outage` or `move_and_kill`

_CONFIGS = {
    "cleanup.policy": "compact",
    "min.cleanable.dirty.ratio": "0.1",
    "max.compaction.lag.ms": "500",
    "delete.retention.ms": "500",
}
_KEYS = [b"a", b"b", b"c", b"d"]


class _ChangeOfMind(Exception):
    pass


class Tables:
    def __init__(self, world, pace, *, is_transactional):
        self._world = world
        self._pace = pace
        self._is_transactional = is_transactional
        self._history = TableHistory()
        self._rng = world.fork_rng()
        self._values = (b"%d" % number for number in itertools.count())
        self._checked = {}  # log -> its end and size then

    async def prepare(self, admin):
        await admin.create_topic(TOPIC, configs=_CONFIGS)

    # Writing

    async def write(self):
        rng = self._rng
        while await self._pace.wait():
            pairs = [
                (rng.choice(_KEYS), None if rng.random() < 0.3 else next(self._values))
                for _ in range(rng.randint(1, 3))
            ]
            if self._is_transactional and rng.random() < 0.4:
                await self._transact(pairs, commit=rng.random() < 0.6)
            else:
                await self._put(*pairs)

    async def _send(self, producer, write):
        delivery = await producer.send(TOPIC, write.value, key=write.key)
        write.offset = (await delivery.wait()).offset

    async def _put(self, *pairs):
        with contextlib.suppress(KafkaError):
            async with self._world.producer(linger=0) as producer:
                for pair in pairs:
                    await self._send(producer, write := self._history.begin(*pair))
                    self._history.acknowledge(write)

    async def _transact(self, pairs, *, commit, before_end=trio.lowlevel.checkpoint):
        history, writes = self._history, []
        options = {"transactional_id": TOPIC, "transaction_timeout": 8, "linger": 0}
        try:
            async with self._world.producer(**options) as producer, producer.transaction():
                for pair in pairs:
                    writes.append(history.begin(*pair))
                    await self._send(producer, writes[-1])
                await before_end()
                if not commit:
                    raise _ChangeOfMind
        except (_ChangeOfMind, KafkaError) as error:
            if not commit or isinstance(error, AbortedError):
                for write in writes:
                    history.abort(write)
        else:
            for write in writes:
                history.acknowledge(write)

    # Faults that take longer than the cleaner, for a cluster that is otherwise healed

    async def long_outage(self):
        """A replica misses a deletion and the end of a transaction, and leaders change."""
        world, rng = self._world, self._rng
        await self._move(rng.sample(list(world.machines), 3))
        absent, other, _ = (world.machines[n] for n in rng.sample(world.state(TOPIC).replicas, 3))
        deleted, aborted, busy = rng.sample(_KEYS, 3)
        await self._put((deleted, next(self._values)))
        if self._is_transactional:
            pairs = [(aborted, next(self._values))]
            await self._transact(pairs, commit=False, before_end=absent.kill)
            await self._transact([(busy, next(self._values))], commit=True)
        await absent.kill()
        await self._put((deleted, None))
        for restarts in False, rng.random() < 0.5, False, False:
            if restarts:
                await other.kill()
                other.start()
            await self._put((busy, next(self._values)))
            await trio.sleep(2 * CLEANER_BACKOFF)
        absent.start()

    async def move_and_kill(self):
        """A new replica must hold, all by itself, what it had copied when all were killed."""
        world, rng = self._world, self._rng
        new, *others = rng.sample(list(world.machines), 3)
        await self._move(others)
        await self._until_all_is_decided()
        key = rng.choice(_KEYS)
        await self._put(*[(key, next(self._values)) for _ in range(3)])
        await trio.sleep(3 * CLEANER_BACKOFF)
        await self._move([*others, new])
        async with trio.open_nursery() as nursery:
            for machine in world.machines.values():
                nursery.start_soon(machine.kill)
        (machine := world.machines[new]).start()
        for voter in world.voters:
            voter.start()
        partition = await eventually(lambda: _replica(machine), f"{machine} has its log")
        self._history.check(committed_records(partition.log), machine)

    async def _move(self, replicas):
        def is_done():
            state = self._world.state(TOPIC)
            return list(state.replicas) == replicas and not (state.is_moving or state.removed)

        async with self._world.admin() as admin:
            await admin.reassign_partitions({PLACE: replicas})
        await eventually(is_done, f"{TOPIC} is on {replicas}")

    # Checking

    async def watch(self):
        while True:
            self._check_replicas()
            await trio.sleep(0.5)

    def _check_replicas(self):
        """Those that are in sync, and have seen the end of all that was acknowledged."""
        for machine in filter(can_be_read, self._world.machines.values()):
            if (partition := _replica(machine)) and machine.id in partition.state.isr:
                log = partition.log
                version = log.end_offset, log.size
                is_whole = self._history.end_offset <= log.stable_offset == log.end_offset
                if is_whole and self._checked.get(log) != version:
                    self._checked[log] = version
                    self._history.check(committed_records(log), machine)

    async def check(self):
        """Call once all is healed, and nothing more is written."""
        await self._until_all_is_decided()
        self._check_replicas()
        records, _ = await workload.read_all(self._world, [PLACE], read_committed=True)
        self._history.check(records.values(), "what a consumer reads")

    async def _until_all_is_decided(self):
        def behind():
            logs = {m: p.log for m in self._world.machines.values() if (p := _replica(m))}
            end_offset = max(log.end_offset for log in logs.values())
            return [machine for machine, log in logs.items() if log.stable_offset < end_offset]

        with trio.move_on_after(60):
            while behind():
                await trio.sleep(0.5)
        if behind():
            raise Violation(f"{TOPIC} is stuck behind an open transaction in {behind()}")


def check_tables_agree(world):
    """Replicas of any compacted partition, internal ones too, that have got equally far."""
    tables = {}
    for machine in filter(can_be_read, world.machines.values()):
        for partition in machine.broker.services.replicas.partitions.values():
            log = partition.log
            if "compact" in partition.settings[CLEANUP_POLICY] and (
                log.stable_offset == log.end_offset and machine.id in partition.state.isr
            ):
                folded = {record.key: record.value for record in committed_records(log)}
                table = {key: value for key, value in folded.items() if value is not None}
                other, its = tables.setdefault((partition.key, log.end_offset), (machine, table))
                if its != table:
                    raise Violation(f"{partition} is {table} in {machine}, but {its} in {other}")


def committed_records(log):
    """By the markers themselves, whatever the broker has concluded from them."""
    records, undecided = [], defaultdict(list)
    for header, batch in readable_batches(log, 0):
        if header.is_control:
            ended = undecided.pop(header.producer_id, [])
            records += ended if read_marker(batch).is_commit else []
        elif header.is_transactional:
            undecided[header.producer_id] += read_records(batch)
        else:
            records += read_records(batch)
    return sorted(records)


def _replica(machine):
    return machine.broker and machine.broker.services.replicas.partitions.get(PLACE)
