"""Production stream workers as simulated processes. Their state is in real files."""

import contextlib
import inspect
import tempfile
from functools import partial
from pathlib import Path

import trio

from kafkalite.client import JSON, TEXT, Admin, KafkaError
from kafkalite.client._environment import Environment
from kafkalite.streams import App, Worker
from kafkalite.streams._runtime.disk import DiskTable
from kafkalite.streams._runtime.options import Host
from tests.support.sim import scheduler
from tests.support.sim.world import eventually, now_ms, simulate

ONE_BROKER = {
    "default.replication.factor": 1,
    "min.insync.replicas": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
}
CHANGELOG = "app-counts-changelog"  # of `counting_app`
KEPT = {"retention.ms": "-1"}  # Tests use small timestamps.


class Process:
    """A worker that can be killed, frozen, cut off and started again, with the same directory."""

    def __init__(self, world, name, app, state_dir, **options):
        self.name = name
        self.app = app
        self.options = {"state_dir": state_dir, "session_timeout": 6, "endpoint": name} | options
        self.worker = None
        self.error = None  # why it last ended by itself
        self.is_running = self.is_paused = False
        self.may_fail = False
        self._world = world

    def __repr__(self):
        return self.name

    def start(self):
        if not self.is_running:
            world = self._world
            self._network = world.internet.attach(self.name)
            outside = Environment(self._network, world.fork_rng(), lambda: now_ms() / 1000)
            lender = Admin(world.bootstrap, _environment=outside)
            host = Host(now_ms, world.fork_rng())
            self.worker = Worker(self.app, lender, _host=host, **self.options)
            self._scope, self._ended = trio.CancelScope(), trio.Event()
            self.is_running, self.error = True, None
            world.nursery.start_soon(self._run)
        return self

    async def _run(self):
        scheduler.current_process.set(self)
        self._has_started = False
        try:
            with self._scope:
                await self.worker.run(self)
        except Exception as error:
            self.error = error
            is_cluster_away = isinstance(error, KafkaError) and not self._has_started
            if not (self.may_fail or is_cluster_away):
                raise
        finally:
            self._network.die()
            self.is_running = False
            self._ended.set()

    def started(self):
        self._has_started = True

    def die(self):
        self._network.die()
        self._scope.cancel()
        self.resume()

    async def kill(self):
        if self.is_running:
            self.die()
            await self._ended.wait()

    async def stop(self):
        if self.is_running:
            self.resume()
            self.worker.stop()
            await self._ended.wait()

    async def failure(self):
        """Start it, and return the error that ends it."""
        self.may_fail = True
        self.start()
        await eventually(lambda: not self.is_running, f"{self} has ended")
        self.may_fail = False
        return self.error

    def pause(self):
        if self.is_running and not self.is_paused:
            self.is_paused = True
            self._world.freezer.freeze(self)

    def resume(self):
        if self.is_paused:
            self.is_paused = False
            self._world.freezer.thaw(self)

    def routes(self):
        brokers = [machine.name for machine in self._world.machines.values()]
        return {(self.name, each) for each in brokers} | {(each, self.name) for each in brokers}

    @property
    def status(self):
        return self.worker.status()

    def tasks(self, role="active", state="running"):
        return [task for task in self.status.tasks if (task.role, task.state) == (role, state)]

    async def until_running(self, tasks=None):
        def is_running():
            return self.status.state == "running" and tasks in (None, len(self.tasks()))

        await eventually(is_running, f"{self} is running")
        return self


class Stage:
    """A cluster's topics and workers, for a scripted test."""

    def __init__(self, world, directory):
        self.world = world
        self.directory = directory
        self.processes = []

    def process(self, app, name="a", **options):
        options = {"state_dir": self.directory / name} | options
        self.processes.append(Process(self.world, name, app, **options))
        return self.processes[-1]

    async def start(self, app, name="a", **options):
        return await self.process(app, name, **options).start().until_running()

    async def create(self, **partitions):
        async with self.world.admin() as admin:
            for topic, count in partitions.items():
                await admin.create_topic(topic, partitions=count, configs=KEPT)

    async def send(self, topic, pairs, **options):
        async with self.world.producer(key_serializer=TEXT, value_serializer=JSON) as producer:
            for key, value in pairs:
                await producer.send(topic, value, key=key, **options)

    async def records(self, topic, *, raw=False):
        """Those that are committed, short of any open transaction."""
        serializers = {} if raw else {"key_serializer": TEXT, "value_serializer": JSON}
        async with self.world.consumer(**serializers) as consumer:
            ends = await consumer.end_offsets(await consumer.partitions(topic))
            read = consumer.read({partition: (None, end) for partition, end in ends.items()})
            return sorted([record async for record in read], key=lambda r: (r.partition, r.offset))

    async def check_disk(self, process, *, after_stop=False):
        """Its files must hold what was committed before their offsets, whose sum this gives."""
        if after_stop:
            await process.stop()
        changes, total = await self.records(CHANGELOG, raw=True), 0
        for path in process.options["state_dir"].rglob("*.sqlite"):
            with contextlib.closing(DiskTable(path)) as disk:
                offsets = disk.load().offsets
                rows = {c.key: c.value for c in changes if c.offset < offsets.get(c.partition, 0)}
                assert dict(disk.scan(b"", b"\xff", 10**6)) == {k: v for k, v in rows.items() if v}
            total += sum(offsets.values())
        return total

    async def pairs(self, topic):
        return [(record.key, record.value) for record in await self.records(topic)]

    async def until(self, topic, expected, within=60):
        """Until the topic has these pairs in any order, or for a dict, these latest values."""
        is_table, found = isinstance(expected, dict), None
        expected = expected if is_table else sorted(expected, key=repr)
        with trio.move_on_after(within):
            while found != expected:
                await trio.sleep(0.2)
                with contextlib.suppress(KafkaError):
                    pairs = await self.pairs(topic)
                    found = dict(pairs) if is_table else sorted(pairs, key=repr)
        assert found == expected, f"{topic} has {found}"


def counting_app(**options):
    """Counts the keys of "in" to "out", with every update."""
    app = App("app", caching=False, **options)
    app.stream("in").group_by_key().count(name="counts").to("out")
    return app


def updates(**counts):
    """What `counting_app` gives, if each key has come that many times."""
    return [(key, n + 1) for key, count in counts.items() for n in range(count)]


def play(seed, script, *, brokers=1, settings=ONE_BROKER, **options):
    with tempfile.TemporaryDirectory() as directory:

        async def main(world):
            stage = Stage(world, Path(directory))
            try:
                return await script(stage)
            finally:
                for process in stage.processes:
                    if process.is_running:
                        process.die()

        return simulate(seed, main, brokers=brokers, settings=settings, **options)


def staged(script=None, **options):
    """Make a test of `async def test(stage, ...)`, whose other arguments are pytest's."""
    if script is None:
        return partial(staged, **options)

    def test(**arguments):
        play(0, lambda stage: script(stage, **arguments), **options)

    signature = inspect.signature(script)
    test.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    test.__doc__ = script.__doc__
    test.pytestmark = getattr(script, "pytestmark", [])
    return test
