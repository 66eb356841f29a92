"""The steps of `kl-demo groups`."""

import signal

import click
import trio

from kafkalite.client import Admin, TopicPartition
from kafkalite.local.cluster import LocalCluster
from kafkalite_cli.demo.command_process import SESSION_TIMEOUT_S, CommandProcess
from kafkalite_cli.demo.screen import Screen
from kafkalite_cli.demo.tally import Tally, tally
from kafkalite_cli.demo.temporary_cluster import in_thread, run_on_new_cluster, until
from kafkalite_cli.demo.traffic import Writer

TOPIC = "demo"
GROUP = "readers"
COMMIT_INTERVAL_S = 2
PARTITIONS = [TopicPartition(TOPIC, index) for index in range(6)]

_READS_PER_STEP = 300  # by each member, so that every handover comes in the middle of the work


def run(*, embedded: bool) -> None:
    click.echo("One group, a steady stream of writes, and consumers that come and go.")
    run_on_new_cluster(
        lambda cluster, screen: _Groups(cluster, screen).run(), {}, embedded=embedded
    )


def report(screen: Screen, counts: Tally) -> None:
    screen.figure("written", str(counts.acknowledged))
    screen.figure("read", str(counts.read))
    screen.figure("skipped", str(counts.lost), "red" if counts.lost else "green")
    screen.figure("read twice", str(counts.duplicated))
    if counts.lost:
        raise click.ClickException(f"The group skipped {counts.lost} of the records.")
    click.secho("\nEvery record was read at least once.", fg="green")
    if counts.duplicated:
        click.echo("What a consumer reads between its last commit and its crash is read again.")


class ConsumerProcess(CommandProcess):
    """A kl-console-consumer, and the numbers that it has printed."""

    def __init__(self, name: str) -> None:
        super().__init__(name, lambda line: self.numbers.append(int(line)))
        self.numbers: list[int] = []

    def command(self, bootstrap: str) -> list[str]:
        return [
            *("kl-console-consumer", "--bootstrap-server", bootstrap, "--topic", TOPIC),
            *("--group", GROUP, "--from-beginning"),
            f"--consumer-property=client.id={self.name}",
            f"--consumer-property=session.timeout.ms={SESSION_TIMEOUT_S * 1000}",
            f"--consumer-property=auto.commit.interval.ms={COMMIT_INTERVAL_S * 1000}",
        ]


class _Groups:
    def __init__(self, cluster: LocalCluster, screen: Screen) -> None:
        self._cluster = cluster
        self._screen = screen
        self._admin = Admin(cluster.bootstrap)
        self._writer = Writer(cluster.bootstrap, PARTITIONS)
        self._live: list[ConsumerProcess] = []
        self._owners: dict[int, str] = {}

    async def run(self) -> None:
        step = self._screen.step
        members = stayer, leaver, victim = [ConsumerProcess(name) for name in "ABC"]
        async with self._admin, trio.open_nursery() as reading:
            step(f"Write numbered records to {len(PARTITIONS)} partitions")
            await self._admin.create_topic(TOPIC, partitions=len(PARTITIONS), replication_factor=3)
            await in_thread(self._cluster.wait_ready)
            async with trio.open_nursery() as writing:
                await writing.start(self._writer.run)
                self._screen.event("The producer is running")
                for member in members:
                    step(f"Consumer {member.name} joins the group")
                    await self._join(member, reading)

                step(f"Consumer {leaver.name} leaves: it commits, and tells the group")
                await self._end(leaver, signal.SIGTERM)
                await self._follow_rebalance()

                step(f"Consumer {victim.name} crashes: it tells nobody")
                await self._end(victim, signal.SIGKILL)
                self._screen.event(f"The group waits out its session of {SESSION_TIMEOUT_S} s")
                await self._follow_rebalance()
                self._writer.finish()

            step(f"Stop writing, and let {stayer.name} commit the rest")
            await self._wait_until_committed()
            await stayer.end(signal.SIGTERM)
        report(self._screen, tally(self._writer.writes, [each.numbers for each in members]))

    async def _join(self, member: ConsumerProcess, nursery: trio.Nursery) -> None:
        log = self._cluster.directory / f"consumer-{member.name}.log"
        await nursery.start(member.run, member.command(self._cluster.bootstrap), log)
        self._screen.event(f"It has pid {member.pid}, and commits every {COMMIT_INTERVAL_S} s")
        self._live.append(member)
        await self._follow_rebalance()

    async def _end(self, member: ConsumerProcess, how: signal.Signals) -> None:
        self._screen.event(f"kill -{how.value} {member.pid}", "red")
        self._live.remove(member)
        await member.end(how)

    async def _follow_rebalance(self) -> None:
        owners = await until("the group to rebalance", self._settled_owners)
        for member in self._live:
            held = sorted(index for index, owner in owners.items() if owner == member.name)
            self._screen.event(_describe_share(member.name, held, self._owners), "cyan")
        self._owners = owners

        goals = {member: len(member.numbers) + _READS_PER_STEP for member in self._live}

        async def reached() -> bool | None:
            return all(len(member.numbers) >= goal for member, goal in goals.items()) or None

        await until("every consumer to read", reached)
        counts = ", ".join(f"{len(member.numbers)} by {member.name}" for member in self._live)
        self._screen.event(f"Read so far: {counts}")

    async def _settled_owners(self) -> dict[int, str] | None:
        """Who holds each partition, once the coordinator knows of just the live members."""
        if GROUP not in await self._admin.list_groups():
            return None
        group = await self._admin.describe_group(GROUP)
        owners = {index: each.client_id for each in group.members for _, index in each.partitions}
        is_settled = set(owners.values()) == {member.name for member in self._live}
        return owners if group.state == "Stable" and is_settled else None

    async def _wait_until_committed(self) -> None:
        ends = await self._admin.list_offsets(PARTITIONS)

        async def caught_up() -> bool | None:
            return await self._admin.list_group_offsets(GROUP) == ends or None

        await until("the group to commit the last records", caught_up)
        self._screen.event("The group's lag is 0", "green")


def _describe_share(name: str, held: list[int], earlier_owners: dict[int, str]) -> str:
    """Such as "A holds 0 1 2   takes 2 from B"."""
    taken: dict[str, list[str]] = {}
    for index in held:
        if (owner := earlier_owners.get(index, name)) != name:
            taken.setdefault(owner, []).append(str(index))
    moves = ", ".join(f"{' '.join(indexes)} from {owner}" for owner, indexes in taken.items())
    share = f"{name} holds {' '.join(map(str, held))}"
    return f"{share:<22}takes {moves}" if moves else share
