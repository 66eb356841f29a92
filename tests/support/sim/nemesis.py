"""Faults chosen by the seed. They pile up at random, within the documented fault budget."""

import contextlib
import logging

import trio

from kafkalite.broker.log import state_file
from kafkalite.broker.log.broker_checkpoint import _BrokerState
from kafkalite.broker.metadata import znodes
from kafkalite.client import KafkaError
from kafkalite.store.interface import Delete, NoNode
from tests.support.sim.world import DATA_DIRECTORY, SECOND_DIRECTORY, eventually

logger = logging.getLogger("kafkalite.sim")

_RATE, _THROTTLED = "leader.replication.throttled.rate", "leader.replication.throttled.replicas"


class Nemesis:
    def __init__(self, world, *, syncs_every_write):
        self.count = 0
        self._world = world
        self._rng = world.fork_rng()
        self._syncs_every_write = syncs_every_write
        # The one broker that may be short of acknowledged data: min.insync.replicas - 1.
        # Or else all the brokers of one machine, through a power cut and nothing else.
        self._lossy = []
        self._has_throttled = False
        faults = {
            self.kill: 5,
            self.kill_all: 1,
            self.stop: 2,
            self.cut_power: 3,
            self.cut_all_power: 1,
            self.replace_disk: 1,
            self.damage_log: 1,
            self.fill_disk: 2,
            self.fail_sync: 1,
            self.pause: 3,
            self.partition: 5,
            self.cut_off_from_everything: 2,
            self.cut_off_clients: 1,
            self.delay: 2,
            self.reset_connections: 2,
            self.accuse_wrongly: 2,
            **self._store_faults(),
            self.reassign: 7,
        }
        if "log.dirs" in world.settings:
            faults |= {self.fail_directory: 8, self.fill_directory: 3}
        if any(len(machine.neighbours) > 1 for machine in world.machines.values()):
            faults[self.cut_power] = 10
        # Leaving some kinds out of each run lets the others go deeper.
        self._faults = {f: weight for f, weight in faults.items() if self._rng.random() < 0.7}
        self._faults = self._faults or faults

    def _store_faults(self):
        return {
            self.cut_store: 2,
            self.slow_store: 2,
            self.depose_controller: 1,
            self.expire_session: 2,
            self.lose_store_reply: 3,
        }

    async def run(self, count, stir, busy_for):
        """`stir` makes the clients busy, so that each fault catches requests in flight."""
        world, rng = self._world, self._rng
        async with trio.open_nursery() as nursery:
            for self.count in range(1, count + 1):
                await trio.sleep(rng.choice([0.005, 0.05, 0.5, 2, 5]) * rng.random())
                machine = rng.choice([*world.machines.values(), await world.controller()])
                if self._lossy and world.is_healthy() and not self._has_fault_pending():
                    self._lossy = []
                stir()
                await trio.sleep(rng.uniform(0, busy_for))
                (fault,) = rng.choices(list(self._faults), list(self._faults.values()))
                machine = machine or rng.choice(list(world.machines.values()))
                logger.info("FAULT %s on %s", fault.__name__, machine)
                nursery.start_soon(fault, machine)
        world.heal()
        while self._has_throttled:  # the rate may be below that of the writes
            for machine in world.all_machines:
                machine.start()
            with contextlib.suppress(KafkaError):
                async with world.admin(timeout=5) as admin:
                    await admin.alter_configs("broker", "", {_RATE: 10_000})
                self._has_throttled = False
            await trio.sleep(0.1)

    def _has_fault_pending(self):
        return any(
            machine.disk.fail_next_sync
            or machine.disk.failed_directory
            or machine.disk.has_damage()
            or _is_still_doubted(machine.disk)
            for machine in self._lossy
        )

    def _may_lose_data(self, *machines):
        self._lossy = self._lossy or list(machines)
        return self._lossy == list(machines)

    async def _a_while(self):
        """From an instant to longer than a session, or than a follower may lag."""
        await trio.sleep(self._rng.choice([0.01, 0.3, 3, 12]) * self._rng.uniform(0.6, 1))

    async def _restart_later(self, machine):
        await self._a_while()
        machine.start()

    def _some_others(self, machine):
        others = [other for other in self._world.machines.values() if other is not machine]
        return self._rng.sample(others, self._rng.randint(1, len(others)))

    async def _block(self, routes, table=None):
        internet = self._world.internet
        table = internet.blocked if table is None else table
        table.update(routes)
        await self._a_while()
        table.difference_update(routes)
        internet.retransmit()

    async def kill(self, machine):
        await machine.kill()
        await self._restart_later(machine)

    async def kill_all(self, _):
        async with trio.open_nursery() as nursery:
            for machine in self._world.machines.values():
                nursery.start_soon(self.kill, machine)

    async def stop(self, machine):
        await machine.stop()
        await self._restart_later(machine)

    async def cut_power(self, machine):
        """To the whole machine, whichever brokers are on it."""
        if self._syncs_every_write or self._may_lose_data(*machine.neighbours):
            await machine.lose_power()
            async with trio.open_nursery() as nursery:
                for neighbour in machine.neighbours:
                    nursery.start_soon(self._restart_later, neighbour)

    async def cut_all_power(self, _):
        async with trio.open_nursery() as nursery:
            for machine in self._world.machines.values():
                nursery.start_soon(self.cut_power, machine)

    async def replace_disk(self, machine):
        if self._may_lose_data(machine):
            if machine.neighbours == [machine]:
                await machine.lose_power()
            while machine.is_running:
                await machine.kill()
            machine.disk.wipe()
            await self._restart_later(machine)

    async def damage_log(self, machine):
        if self._may_lose_data(machine):
            await machine.kill()
            if not machine.is_running:
                machine.disk.damage_a_batch(DATA_DIRECTORY)
            await self._restart_later(machine)

    async def fill_disk(self, machine):
        machine.disk.is_full = True
        await self._a_while()
        machine.disk.is_full = False

    async def fail_sync(self, machine):
        if self._may_lose_data(machine):
            machine.disk.fail_next_sync = True
            await self._a_while()
            machine.disk.fail_next_sync = False
            if machine.has_offline_directory or not machine.broker:  # it may fail while starting
                await machine.kill()
            machine.start()

    async def fill_directory(self, machine):
        machine.disk.full_directory = full = self._rng.choice([DATA_DIRECTORY, SECOND_DIRECTORY])
        await self._a_while()
        machine.disk.full_directory = None
        # A new directory that had no room to be claimed is offline, and needs its operator.
        if not machine.disk.exists(f"{full}/meta.properties"):
            await eventually(lambda: _can_make(machine.disk, full), "there is room")
            await self.kill(machine)

    async def fail_directory(self, machine):
        """Then it comes back, or is replaced by an empty one."""
        disk, rng = machine.disk, self._rng
        if disk.failed_directory or not self._may_lose_data(machine):
            return
        failed, other = rng.sample([DATA_DIRECTORY, SECOND_DIRECTORY], 2)
        disk.failed_directory = failed
        await self._a_while()
        if rng.random() < 0.4:
            await rng.choice([self.stop, self.kill])(machine)
            await self._a_while()
        while machine.is_running:
            await machine.kill()
        # A loss that no running broker has had a sign of cannot be told from none.
        was_seen = disk.exists(other) and any(n.endswith(".failed") for n in disk.names(other))
        disk.repair_directory(loses_unsynced=was_seen, wipe=rng.random() < 0.3)
        await self._restart_later(machine)

    async def pause(self, machine):
        machine.pause()
        await self._a_while()
        machine.resume()

    async def partition(self, machine):
        routes = [(machine.name, other.name) for other in self._some_others(machine)]
        back = [route[::-1] for route in routes]
        await self._block(self._rng.choice([routes, back, routes + back]))

    async def cut_off_from_everything(self, machine):
        """But from clients, who go on talking to a broker that has been replaced."""
        routes = [(machine.name, other.name) for other in self._world.machines.values()]
        routes = [route for route in routes if route[0] != route[1]]
        machine.cut_store()
        await self._block(routes + [route[::-1] for route in routes])
        machine.heal_store()

    async def cut_off_clients(self, machine):
        await self._block([self._rng.choice([(machine.name, "client"), ("client", machine.name)])])

    async def delay(self, machine):
        self._world.internet.extra_delay[machine.name] = self._rng.choice([0.02, 0.5])
        await self._a_while()
        self._world.internet.extra_delay.pop(machine.name, None)

    async def reset_connections(self, machine):
        for other in ["client", *(other.name for other in self._some_others(machine))]:
            self._world.internet.reset(machine.name, other)

    async def accuse_wrongly(self, machine):
        """A firewall makes a live broker look dead to some of its peers."""
        internet, accusers = self._world.internet, self._some_others(machine)
        for accuser in accusers:
            internet.reset(machine.name, accuser.name)
        await self._block([(other.name, machine.name) for other in accusers], internet.rejecting)

    async def cut_store(self, machine):
        victims = self._rng.choice([[machine], list(self._world.machines.values())])
        for victim in victims:
            victim.cut_store()
        await self._a_while()
        for victim in victims:
            victim.heal_store()

    async def slow_store(self, machine):
        machine.store_delay = self._rng.choice([0.05, 0.4])
        await self._a_while()
        machine.store_delay = 0

    async def depose_controller(self, machine):
        """As operators do, by deleting /controller. The holder may be slow to hear of it."""
        async with self._world.zookeeper.client().connect() as store:
            with contextlib.suppress(NoNode):
                await store.write(Delete(znodes.CONTROLLER))
        await self.slow_store(machine)

    async def expire_session(self, machine):
        machine.store.expire()

    async def lose_store_reply(self, machine):
        machine.store.lose_next_reply(applied=self._rng.random() < 0.7)
        await self.kill(self._rng.choice(self._some_others(machine)))  # so that there is a write

    async def reassign(self, _):
        """Faults strike while these last. Some moves are slow, and some are taken back."""
        world, rng = self._world, self._rng
        with contextlib.suppress(KafkaError), trio.move_on_after(20):
            async with world.admin(timeout=5) as admin:
                known = list(await admin.list_assignments())
                chosen = rng.sample(known, min(len(known), rng.randint(1, 5)))
                if rng.random() < 0.5:
                    self._has_throttled = True
                    await admin.alter_configs("broker", "", {_RATE: rng.choice([200, 2000])})
                    for topic in sorted({partition.topic for partition in chosen}):
                        await admin.alter_configs("topic", topic, {_THROTTLED: "*"})
                # Two replicas are as many as min.insync.replicas, so the budget stays the same.
                for _ in range(rng.randint(1, 3)):
                    ids = list(world.machines)
                    await admin.reassign_partitions(
                        {p: rng.sample(ids, rng.choice([2, 3, 3])) for p in chosen}
                    )
                    await trio.sleep(rng.choice([0, 0.02, 0.3, 3]))
                    await admin.reassign_partitions({p: None for p in chosen if rng.random() < 0.3})


def _is_still_doubted(disk):
    """A broker that has caught up takes a moment to write that down."""
    paths = (f"{directory}/broker.checkpoint" for directory in (DATA_DIRECTORY, SECOND_DIRECTORY))
    states = filter(None, (state_file.load(disk, path, _BrokerState) for path in paths))
    return any(history.may_be_stale for state in states for history in state.histories)


def _can_make(disk, directory):
    with contextlib.suppress(OSError):
        disk.make_directory(directory)
        disk.sync_now("/")
        return True
    return False
