"""Production brokers on simulated machines, and everything that can be done to them."""

import logging
import random

import trio

from kafkalite.broker.broker import run_broker
from kafkalite.broker.config import make_config
from kafkalite.broker.host import BrokerError, Host
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.metadata import znodes
from kafkalite.client import Admin, Consumer, Producer
from kafkalite.client._environment import Environment
from kafkalite.store.embedded import EmbeddedZooKeeper
from kafkalite.store.interface import SessionExpired, Unreachable
from tests.support.sim import scheduler
from tests.support.sim.disk import Kernel, SimDisk
from tests.support.sim.network import Internet

logger = logging.getLogger("kafkalite.sim")

EPOCH_MS = 1_700_000_000_000
DATA_DIRECTORY = "/data"
SECOND_DIRECTORY = "/second"
TWO_DIRECTORIES = f"{DATA_DIRECTORY},{SECOND_DIRECTORY}"
SETTINGS = {"default.replication.factor": 3, "min.insync.replicas": 2}


def now_ms():
    return EPOCH_MS + int(trio.current_time() * 1000)


def simulate(
    seed, scenario, *, brokers=3, first=1, settings=None, on_start=None, together=(), kind=None
):
    """Run `scenario(world)` on a cluster that is up, with broker `first` as its controller.

    The brokers whose ids are in `together` share a kernel, as containers on one host do.
    """

    async def main(freezer):
        async with trio.open_nursery() as nursery:
            values = SETTINGS | (settings or {})
            world = (kind or World)(seed, nursery, freezer, brokers, values, on_start)
            for number in together:
                world.machines[number].disk.kernel = world.machines[together[0]].disk.kernel
            try:
                await world.start_all(world.machines.get(first))
                return await scenario(world)
            finally:
                for machine in world.all_machines:
                    machine.resume()
                nursery.cancel_scope.cancel()

    bugs = _LoggedBugs()
    logging.getLogger("kafkalite").addHandler(bugs)
    try:
        result = scheduler.run(seed, main)
    except BaseExceptionGroup as group:
        bugs.errors.append(group)
    finally:
        logging.getLogger("kafkalite").removeHandler(bugs)
    if bugs.errors:
        raise _first_leaf(bugs.errors[0])
    return result


class _LoggedBugs(logging.Handler):
    """A broker outlives an unexpected error on a connection, but the run must not pass."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.errors = []

    def emit(self, record):
        if record.exc_info:
            self.errors.append(record.exc_info[1])


def _first_leaf(error):
    return _first_leaf(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def eventually(condition, what, within=120):
    with trio.move_on_after(within):
        while not (result := condition()):
            await trio.sleep(min(0.1, within / 50))
        return result
    raise AssertionError(f"still waiting after {within} s until {what}")


class World:
    voters = ()  # in KRaft mode

    def __init__(self, seed, nursery, freezer, brokers, settings, on_start):
        self.rng = random.Random(seed)
        self.nursery = nursery
        self.freezer = freezer
        self.settings = settings
        self.on_start = on_start or (lambda machine: None)
        self.internet = Internet(self.fork_rng())
        self.zookeeper = EmbeddedZooKeeper(trio.lowlevel.current_clock())
        self.machines = self.make_machines(brokers)
        self.bootstrap = [f"{machine.name}:9092" for machine in self.machines.values()]

    def make_machines(self, count):
        return {number: Machine(self, number) for number in range(1, count + 1)}

    @property
    def all_machines(self):
        """With any that run no broker."""
        return list(self.machines.values())

    def fork_rng(self):
        return random.Random(self.rng.random())

    async def start_all(self, first):
        first.start()
        await eventually(lambda: first.broker, "the first broker is up")
        for machine in self.machines.values():
            machine.start()
        await self.settle()

    async def settle(self):
        await eventually(self.is_healthy, "every broker is up and every replica in sync")

    def is_healthy(self):
        brokers = [machine.broker for machine in self.machines.values()]
        if not all(brokers):
            return False
        caches = [broker.services.cache for broker in brokers]
        epochs = {cache.broker_id: cache.broker_epoch for cache in caches}
        return all(
            {broker.id: broker.epoch for broker in cache.brokers.values()} == epochs
            and cache.topics == caches[0].topics
            and all(s.leader > 0 and len(s.isr) == len(s.replicas) for _, s in cache.partitions())
            for cache in caches
        )

    def has_finished_moves(self):
        for machine in self.machines.values():
            services = machine.broker.services
            for key, state in services.cache.partitions():
                has_log = bool(services.directories.holder(key, services.cache.topics[key[0]].id))
                if state.is_moving or state.removed or has_log != (machine.id in state.replicas):
                    return False
        return True

    def up(self):
        return [m for m in self.machines.values() if m.broker and not m.is_paused]

    def state(self, topic, index=0):
        """The newest state that any running broker has heard of."""
        states = [m.broker.services.cache.partition((topic, index)) for m in self.up()]
        return max(filter(None, states), key=lambda state: state.partition_epoch, default=None)

    def leader(self, topic, index=0):
        return self.machines.get(self.state(topic, index).leader)

    async def controller(self):
        async with self.zookeeper.client().connect() as store:
            node = await store.get(znodes.CONTROLLER)
        holder = node and znodes.decode(znodes.CONTROLLER, node, znodes.ControllerZnode).brokerid
        return self.machines.get(holder)

    def partition_off(self, machine, others=None, *, one_way=False):
        """Cut a machine off from other brokers. Clients and ZooKeeper still reach it."""
        for other in others or self.machines.values():
            if other is not machine:
                self.internet.blocked.add((machine.name, other.name))
                if not one_way:
                    self.internet.blocked.add((other.name, machine.name))

    def heal(self):
        self.internet.heal()
        for machine in self.all_machines:
            machine.disk.is_full = machine.disk.fail_next_sync = False
            machine.disk.full_directory = None
            machine.store_delay = 0
            machine.resume()
            machine.heal_store()

    def _environment(self):
        return Environment(self.internet.attach("client"), self.fork_rng(), lambda: now_ms() / 1000)

    def admin(self, **options):
        return Admin(self.bootstrap, _environment=self._environment(), **options)

    def producer(self, **options):
        return Producer(self.bootstrap, _environment=self._environment(), **options)

    def consumer(self, **options):
        options = {"offset_reset": "earliest"} | options
        return Consumer(self.bootstrap, _environment=self._environment(), **options)


class Machine:
    def __init__(self, world, broker_id, kind="broker"):
        self.id = broker_id
        self.name = f"{kind}-{broker_id}"
        self.disk = SimDisk(world.fork_rng(), now_ms, Kernel(self.name))
        self.settings = {}  # its own, from its next start
        self.broker = None  # once it has started
        self.store = None
        self.store_delay = 0
        self.is_running = self.is_paused = False
        self.refusal = None  # why the last process ended by itself
        self._is_cut_from_store = False
        self._world = world

    def __repr__(self):
        return self.name

    @property
    def has_offline_directory(self):
        directories = self.broker and self.broker.services.directories
        return bool(directories) and directories.online != directories.all

    def partition(self, topic, index=0):
        return self.broker.services.replicas.partitions[topic, index]

    def start(self):
        if self.is_running:
            return
        world = self._world
        world.internet.powered_off.discard(self.name)
        world.internet.retransmit()
        self._link_store()
        self._network = world.internet.attach(self.name)
        self._scope, self._stop, self._ended = trio.CancelScope(), trio.Event(), trio.Event()
        self.is_running, self.refusal = True, None
        world.nursery.start_soon(self._run)

    def _link_store(self):
        delays = self._world.fork_rng()
        self.store = self._world.zookeeper.client(
            latency=lambda: self.store_delay + delays.uniform(0.0002, 0.003)
        )
        self._update_store_link()

    def _store_settings(self):
        return {"listeners": f"PLAINTEXT://{self.name}:9092", "zookeeper.connect": "embedded"}

    async def _serve(self, config, nursery):
        rng = self._world.fork_rng()
        host = Host(self.name, self._network, self.disk, self.store.connect, rng, now_ms)
        self._note_start(await nursery.start(run_broker, config, host, self._stop))

    def _note_start(self, broker):
        if not self._scope.cancel_called:
            self.broker = broker
            self._world.on_start(self)

    async def _run(self):
        scheduler.current_process.set(self)
        world = self._world
        values = {"log.dirs": DATA_DIRECTORY, "broker.rack": self.name}
        values |= world.settings | self.settings
        values |= {"broker.id": self.id} | self._store_settings()
        config = make_config({name: str(value) for name, value in values.items()})
        try:
            with self._scope:
                async with trio.open_nursery() as nursery:
                    await self._serve(config, nursery)
        except* (BrokerError, UnusableData, OSError, SessionExpired, Unreachable) as group:
            self.refusal = _first_leaf(group)
            logger.warning("exited: %s", self.refusal)
        self._network.die()
        self.broker, self.is_running = None, False
        self._ended.set()

    async def kill(self):
        if self.is_running:
            self._die()
            await self._ended.wait()

    def _die(self):
        self.broker = None
        self._network.die()
        self.store.crash()
        self._scope.cancel()
        self.resume()

    async def stop(self):
        if self.is_running:
            self.resume()
            self._stop.set()
            await (self._ended.wait() if self._has_started else self.kill())

    @property
    def _has_started(self):
        return bool(self.broker)

    @property
    def neighbours(self):
        """All that share its kernel, itself included."""
        return [m for m in self._world.all_machines if m.disk.kernel is self.disk.kernel]

    async def lose_power(self, *, wipe=False):
        """So do its neighbours, but only its own disk is wiped."""
        # Another fault may start one again at the very moment that it ends.
        while running := [machine for machine in self.neighbours if machine.is_running]:
            self._world.internet.powered_off.update(machine.name for machine in running)
            for machine in running:
                machine._die()
            for machine in running:
                await machine.kill()
        for machine in self.neighbours:
            machine.disk.lose_power()
        if wipe:
            self.disk.wipe()

    def pause(self):
        if self.is_running and not self.is_paused:
            self.is_paused = True
            self._world.freezer.freeze(self)
            self._update_store_link()

    def resume(self):
        if self.is_paused:
            self.is_paused = False
            self._world.freezer.thaw(self)
            self._update_store_link()

    def cut_store(self):
        self._is_cut_from_store = True
        self._update_store_link()

    def heal_store(self):
        self._is_cut_from_store = False
        self._update_store_link()

    def _update_store_link(self):
        if self.is_paused or self._is_cut_from_store:
            self.store.cut()
        else:
            self.store.heal()
