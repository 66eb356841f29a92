"""One seeded run of a stream application, with faults to its workers and to the brokers."""

import contextlib
import logging
import random
import shutil
from collections import Counter

import trio

from kafkalite.client import KafkaError, TopicPartition
from tests.support import bank
from tests.support.history import Violation
from tests.support.sim import workload
from tests.support.sim.nemesis import Nemesis
from tests.support.sim.run import choose_settings
from tests.support.sim.streams import play
from tests.support.sim.world import eventually

logger = logging.getLogger("kafkalite.sim")

SOURCE = "payments"
PARTITIONS = [TopicPartition(SOURCE, index) for index in range(2)]
WORKER_FAULTS = ["kill", "kill", "lose_disk", "stop", "freeze", "cut_off", "lose_answers", "reset"]
BROKER_FAULTS = 4

_COMMIT = 0.08  # roughly, from a burst of writes to the end of the commits that it causes
_PATIENCE = 120
_REPORTS = 6  # of progress, with their markers: a lag that even a quiet task may have


def run_streams_seed(seed, faults=None):
    """Raises unless the results are exact. Returns counts of what happened, and the run's digest.

    Odd seeds have three brokers, which get faults too. `faults` names the workers' own, in order.
    """
    rng = random.Random(seed)
    settings = choose_settings(rng) | {"log.segment.bytes": 100_000}
    settings |= {
        "transaction.state.log.segment.bytes": 20_000,
        "offsets.topic.segment.bytes": 20_000,
    }
    brokers = 3 if seed % 2 else 1
    if brokers == 1:
        settings |= {"default.replication.factor": 1, "min.insync.replicas": 1}
    return play(seed, lambda stage: _Run(stage, faults).run(), brokers=brokers, settings=settings)


class _Run:
    def __init__(self, stage, faults):
        self._stage = stage
        self._world = world = stage.world
        self._rng = rng = world.fork_rng()
        self._faults = faults or rng.choices(WORKER_FAULTS, k=7)
        self._pace = workload.Pace(world.fork_rng(), pause=2)
        self._counts = Counter()
        options = {
            "standbys": rng.choice([0, 1]),
            "write_buffer": rng.choice([0, 2**20]),
            "cache_size": rng.choice([0, 2**20]),
            "commit_interval": rng.choice([0.01, 0.1]),
        }
        if rng.random() < 0.3:
            options["state_dir"] = stage.directory / "shared"
        app = bank.build("bank", SOURCE)
        self._workers = [
            stage.process(app, name, **options) for name in "abc"[: rng.choice([2, 3])]
        ]

    async def run(self):
        world = self._world
        await self._stage.create(
            **{SOURCE: len(PARTITIONS)}, **{f"bank-{s}": 1 for s in bank.SINKS}
        )
        for process in self._workers:
            process.start()
        for process in self._workers:
            await process.until_running()
        async with trio.open_nursery() as writers:
            writers.start_soon(self._write)
            await trio.sleep(0.1)
            async with trio.open_nursery() as faults:
                faults.start_soon(self._break_workers)
                if len(world.machines) > 1:
                    syncs = "log.flush.interval.messages" in world.settings
                    nemesis = Nemesis(world, syncs_every_write=syncs)
                    faults.start_soon(nemesis.run, BROKER_FAULTS, self._pace.stir, _COMMIT)
                    self._counts["faults"] += BROKER_FAULTS
            await eventually(self._heal, "the cluster has recovered")
            self._pace.stop()
        await self._check()
        return self._counts, world.internet.trace.hexdigest()

    def _heal(self):
        for each in [*self._world.machines.values(), *self._workers]:
            each.start()
        return self._world.is_healthy()

    async def _write(self):
        rng, number = self._world.fork_rng(), 0
        with contextlib.suppress(KafkaError):  # What was written is read back in the end.
            async with self._world.producer(linger=0) as producer:
                while await self._pace.wait():
                    for _ in range(rng.randint(2, 6)):
                        index, number = rng.choice(PARTITIONS).partition, number + 1
                        await producer.send(SOURCE, b"writer:%d" % number, partition=index)
                        await trio.sleep(rng.choice([0, 0.01]))

    async def _break_workers(self):
        rng = self._rng
        async with trio.open_nursery() as nursery:
            for fault in self._faults:
                await trio.sleep(rng.choice([0.5, 4, 12]) * rng.random())
                self._pace.stir()
                await trio.sleep(rng.uniform(0, _COMMIT))
                process = rng.choice(self._workers)
                logger.info("FAULT %s on %s", fault, process)
                nursery.start_soon(getattr(self, f"_{fault}"), process)
                self._counts["faults"] += 1

    async def _a_while(self):
        """From an instant to longer than a session, or than a transaction may be open."""
        await trio.sleep(self._rng.choice([0.05, 3, 9, 14]) * self._rng.uniform(0.7, 1))

    async def _kill(self, process):
        await process.kill()
        await self._a_while()
        process.start()

    async def _lose_disk(self, process):
        await process.kill()
        if not process.is_running and process.options["state_dir"].name != "shared":
            shutil.rmtree(process.options["state_dir"], ignore_errors=True)
        process.start()

    async def _stop(self, process):
        await process.stop()
        await self._a_while()
        process.start()

    async def _freeze(self, process):
        process.pause()
        await self._a_while()
        process.resume()

    async def _cut_off(self, process, routes=None):
        internet, routes = self._world.internet, routes or process.routes()
        internet.blocked |= routes
        await self._a_while()
        internet.blocked -= routes
        internet.retransmit()

    async def _lose_answers(self, process):
        await self._cut_off(
            process, {route for route in process.routes() if route[1] == process.name}
        )

    async def _reset(self, process):
        for machine in self._world.machines.values():
            self._world.internet.reset(process.name, machine.name)

    async def _check(self):
        records, _ = await workload.read_all(self._world, PARTITIONS)
        inputs = [record.value.decode() for record in records.values()]
        difference, settled_rounds = "the cluster does not answer", 0
        with trio.move_on_after(_PATIENCE):
            while difference and settled_rounds < 4:
                await trio.sleep(2)
                self._heal()
                unsettled = self._find_unsettled()
                with contextlib.suppress(KafkaError):
                    difference = unsettled or await self._find_difference(inputs)
                    settled_rounds = 0 if unsettled else settled_rounds + 1
        if difference:
            raise Violation(difference)
        self._counts["processed"] = len(inputs)

    def _find_unsettled(self):
        for status in (process.status for process in self._workers):
            lags = [task.lag for task in status.tasks if task.role == "active"]
            is_behind = any(lag is None or lag > _REPORTS for lag in lags)
            if status.state != "running" or len(status.peers) != len(self._workers) or is_behind:
                return f"after {_PATIENCE} s, a worker has not settled: {status}"
        return None

    async def _find_difference(self, inputs):
        """Once no input is left, what is right will stay so."""
        outputs = {sink: await self._stage.pairs(f"bank-{sink}") for sink in bank.SINKS}
        if difference := bank.find_difference(inputs, outputs):
            return difference
        if outputs["late"] and len(self._world.machines) == 1:  # whose input comes in order
            raise Violation(f"a window was closed too soon for {outputs['late'][0]}")
        stored = {}
        for process in self._workers:
            for owner in process.worker.owners("totals"):
                if owner.is_local:
                    stored |= dict(process.worker.store("totals", owner.partition).items())
        if stored != bank.expected_tables(inputs)["totals"]:
            return f"the stores hold totals of {stored}"
        return None
