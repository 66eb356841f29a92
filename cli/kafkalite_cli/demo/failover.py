"""The steps of `kl-demo failover`."""

import signal
from functools import partial

import click
import trio

from kafkalite.broker.metadata.znodes import state_path
from kafkalite.client import Admin, PartitionInfo, TopicPartition
from kafkalite.local.cluster import LocalCluster
from kafkalite_cli.demo.screen import Screen
from kafkalite_cli.demo.tally import Tally, outage, tally
from kafkalite_cli.demo.temporary_cluster import in_thread, run_on_new_cluster, until
from kafkalite_cli.demo.traffic import Writer, read_back
from kafkalite_cli.demo.znodes import watching_znodes

TOPIC = "demo"
PARTITIONS = [TopicPartition(TOPIC, index) for index in range(3)]

_WRITES_PER_STEP = 1000  # so that a broker has something to lose, and something to catch up on


def run(*, embedded: bool) -> None:
    click.echo("Three brokers, a steady stream of writes, and two crashes. Is anything lost?")
    settings = {"leader.imbalance.check.interval.seconds": "2"}
    run_on_new_cluster(
        lambda cluster, screen: _Failover(cluster, screen).run(), settings, embedded=embedded
    )


def report(screen: Screen, counts: Tally, outages: dict[str, float]) -> None:
    screen.figure("acknowledged", str(counts.acknowledged))
    screen.figure("read", str(counts.read))
    faults = {
        "lost": counts.lost,
        "duplicated": counts.duplicated,
        "out of order": counts.out_of_order,
    }
    for name, count in faults.items():
        screen.figure(name, str(count), "red" if count else "green")
    for role, seconds in outages.items():
        screen.figure(f"outage, {role} killed", f"{seconds * 1000:.0f} ms")
    if found := ", ".join(f"{count} {name}" for name, count in faults.items() if count):
        raise click.ClickException(f"The records did not come back as written: {found}.")
    click.secho("\nEvery acknowledged record was read back, once and in order.", fg="green")


class _Failover:
    def __init__(self, cluster: LocalCluster, screen: Screen) -> None:
        self._cluster = cluster
        self._screen = screen
        self._admin = Admin(cluster.bootstrap)
        self._writer = Writer(cluster.bootstrap, PARTITIONS)

    async def run(self) -> None:
        async with self._admin:
            self._screen.step("Write numbered records to 3 partitions, 3 replicas each, acks=all")
            await self._admin.create_topic(TOPIC, partitions=len(PARTITIONS), replication_factor=3)
            await in_thread(self._cluster.wait_ready)
            states = [state_path(each) for each in PARTITIONS]
            async with (
                watching_znodes(self._cluster, states, self._screen.znode),
                trio.open_nursery() as writing,
            ):
                await writing.start(self._writer.run)
                await self._let_writes_flow()
                outages = await self._crash_twice()
                self._writer.finish()

            self._screen.step("Read everything back")
            numbers = await read_back(self._admin, self._cluster.bootstrap, PARTITIONS)
        report(self._screen, tally(self._writer.writes, numbers), outages)

    async def _crash_twice(self) -> dict[str, float]:
        controller = await until("a controller", self._controller)
        partition = next(each for each in await self._partitions() if each.leader != controller)
        leader = partition.replicas[0]
        self._screen.step(f"Kill broker {leader}, the leader of partition {partition.partition}")
        outages = {"leader": await self._kill(leader)}
        await self._restart(leader)

        controller = await until("a controller", self._controller)
        self._screen.step(f"Kill broker {controller}, the controller")
        outages["controller"] = await self._kill(controller)
        await self._restart(controller)
        return outages

    async def _kill(self, broker_id: int) -> float:
        process = None if self._cluster.is_embedded else self._cluster.process(broker_id)
        # On this thread, so that no record can be sent between the kill and its time.
        killed_at = trio.current_time()
        if process:
            process.send_signal(signal.SIGKILL)
            self._screen.event(f"kill -9 {process.pid}", "red")
        else:
            self._cluster.kill(broker_id)
            self._screen.event("Its thread is ended: no handover, no flush (no SIGKILL)", "red")

        async def measure() -> float | None:
            # Every partition had a replica on that broker, and acks=all waits for each replica.
            return outage(self._writer.writes, killed_at, [index for _, index in PARTITIONS])

        seconds = await until("writes to succeed again", measure)
        self._screen.event(f"All partitions took writes again after {seconds:.3f} s", "green")
        await self._let_writes_flow()
        return seconds

    async def _restart(self, broker_id: int) -> None:
        self._screen.step(f"Restart broker {broker_id}")
        await in_thread(partial(self._cluster.start, broker_id))
        self._screen.event(f"Broker {broker_id} has caught up", "green")

        async def balanced() -> bool | None:
            return all(each.leader == each.replicas[0] for each in await self._partitions()) or None

        await until(f"broker {broker_id} to lead again", balanced)
        await self._let_writes_flow()

    async def _let_writes_flow(self) -> None:
        writes = self._writer.writes
        goal = len(writes) + _WRITES_PER_STEP

        async def reached() -> int | None:
            return len(writes) if len(writes) >= goal else None

        count = await until("writes to be acknowledged", reached)
        self._screen.event(f"{count} records acknowledged so far")

    async def _controller(self) -> int | None:
        return (await self._admin.describe_cluster()).controller

    async def _partitions(self) -> list[PartitionInfo]:
        return (await self._admin.describe_topics(TOPIC))[0].partitions
