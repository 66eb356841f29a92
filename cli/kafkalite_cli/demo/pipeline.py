"""The steps of `kl-demo pipeline`."""

import contextlib
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import click
import trio

from kafkalite.client import JSON, Admin, Consumer
from kafkalite.connect._remote.worker import ConnectWorker
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.errors import ClusterError
from kafkalite.sql._remote import tables
from kafkalite.sql._remote.script import Session
from kafkalite.sql._remote.server import SqlServer
from kafkalite.system.properties import format_properties
from kafkalite_cli.demo.command_process import SESSION_TIMEOUT_S, CommandProcess
from kafkalite_cli.demo.databases import Databases, Revenue
from kafkalite_cli.demo.screen import Screen
from kafkalite_cli.demo.temporary_cluster import in_thread, run_on_new_cluster, until

STATEMENTS = Path(__file__).with_suffix(".sql")

_CHANGELOGS = "customers", "orders"
_CHANGES_PER_STEP = 300
_JSON = "org.apache.kafka.connect.json.JsonConverter"
_WORKER = {
    "group.id": "connect-cluster",
    "session.timeout.ms": str(SESSION_TIMEOUT_S * 1000),
    "consumer.session.timeout.ms": str(SESSION_TIMEOUT_S * 1000),
    "offset.storage.partitions": "1",
    "status.storage.partitions": "1",
    **{f"{part}.converter": _JSON for part in ("key", "value")},
    **{f"{part}.converter.schemas.enable": "false" for part in ("key", "value")},
}


class _Server(NamedTuple):
    process: CommandProcess
    url: str


def run(*, embedded: bool) -> None:
    click.echo("From one database through SQL into another, through two crashes. Do they agree?")
    click.echo(f"The pipeline is {STATEMENTS}")
    run_on_new_cluster(
        lambda cluster, screen: _Pipeline(cluster, screen).run(), {}, embedded=embedded
    )


def report(screen: Screen, right: Revenue, found: Revenue, repeats: int) -> None:
    countries = right.keys() | found.keys()
    wrong = sorted(each for each in countries if right.get(each) != found.get(each))
    screen.figure("paid orders", str(sum(orders for orders, _ in right.values())))
    screen.figure("cents, in the source", str(sum(cents for _, cents in right.values())))
    screen.figure("cents, in the report", str(sum(cents for _, cents in found.values())))
    screen.figure("countries compared", str(len(countries)))
    screen.figure("countries that differ", str(len(wrong)), "red" if wrong else "green")
    screen.figure("changes mirrored twice", str(repeats), "red" if repeats else "green")
    if wrong:
        source, copy = (
            "{} cents in {} orders".format(*reversed(side.get(wrong[0], (0, 0))))
            for side in (right, found)
        )
        message = (
            f"The tables differ. For {wrong[0]} the source has {source}, and the report {copy}."
        )
        raise click.ClickException(message)
    if repeats:
        raise click.ClickException("The changelogs hold some changes more than once.")
    click.secho("\nThe report agrees with the source.", fg="green")


class _Pipeline:
    def __init__(self, cluster: LocalCluster, screen: Screen) -> None:
        self._cluster, self._screen = cluster, screen
        self._admin = Admin(cluster.bootstrap)
        self._directory = cluster.directory / "pipeline"
        self._directory.mkdir()
        self._databases = Databases(self._directory)

    async def run(self) -> None:
        step, databases = self._screen.step, self._databases
        async with self._admin, trio.open_nursery() as nursery:
            step("Fill a shop's tables in SQLite, and keep selling, cancelling and moving house")
            for topic in _CHANGELOGS:
                await self._admin.create_topic(topic, partitions=2, replication_factor=3)
            await in_thread(self._cluster.wait_ready)
            await nursery.start(databases.run)

            step("Start two Connect workers and a SQL server")
            settings = _WORKER | {"file.allowed.directories": str(self._directory)}
            command = "kl-connect-distributed"
            workers = [await self._start(nursery, command, f"worker-{n}", settings) for n in "AB"]
            settings = {
                "ksql.connect.url": workers[0].url,
                "ksql.streams.state.dir": str(self._directory / "sql"),
            }
            sql = await self._start(nursery, "kl-sql-server", "sql", settings)

            step("Mirror the tables, join and sum them, and write the sums to another database")
            await self._declare(sql.url)
            await self._let_changes_flow()
            await self._kill_worker(workers)
            await self._let_changes_flow()
            await self._kill_broker()
            await self._let_changes_flow()

            step("Close the shop, and compare the report with what SQLite sums from the source")
            databases.close()
            with contextlib.suppress(ClusterError):  # The report says what differs.
                await until("the tables to agree", self._agree)
            right, found, repeats = databases.right(), databases.reported(), await self._repeats()
            nursery.cancel_scope.cancel()
        report(self._screen, right, found, repeats)

    async def _start(
        self, nursery: trio.Nursery, command: str, name: str, settings: Mapping[str, str]
    ) -> _Server:
        lines: list[str] = []
        file = self._directory / f"{name}.properties"
        shared = {"bootstrap.servers": self._cluster.bootstrap, "listeners": "http://127.0.0.1:0"}
        file.write_text(format_properties({**shared, **settings}))
        process = CommandProcess(name, lines.append)
        await nursery.start(process.run, [command, str(file)], file.with_suffix(".log"))

        async def first_line() -> str | None:
            return next(iter(lines), None)

        self._screen.event(line := await until(f"{name} to start", first_line), "cyan")
        return _Server(process, line.split()[-1])

    async def _declare(self, url: str) -> None:
        session = Session({"auto.offset.reset": "earliest"})
        session.variables |= {
            "shop": str(self._databases.shop),
            "reports": str(self._databases.reports),
        }
        async with contextlib.aclosing(SqlServer(url)) as server:
            for step in session.steps(STATEMENTS.read_text()):
                for entity in await server.execute(step.text, step.properties):
                    self._screen.event(str(next(tables.describe(entity))))

    async def _kill_worker(self, workers: list[_Server]) -> None:
        async with contextlib.aclosing(ConnectWorker(workers[0].url)) as connect:

            async def busiest() -> _Server | None:
                status = await connect.connector("shop")
                owners = [task.worker_id for task in status.tasks] if status else []
                busy = (it for id in owners[::-1] for it in workers if it.url.endswith(f"//{id}"))
                return next(busy, None)

            victim = (await until("the source's tasks", busiest)).process
        self._screen.step(f"Kill {victim.name}, which mirrors the shop")
        self._screen.event(f"kill -9 {victim.pid}", "red")
        await victim.end(signal.SIGKILL)
        self._screen.event(f"The group waits out its session of {SESSION_TIMEOUT_S} s")

    async def _kill_broker(self) -> None:
        broker_id = (await self._admin.describe_group(_WORKER["group.id"])).coordinator.id
        self._screen.step(f"Kill broker {broker_id}, which coordinates the workers")
        await trio.to_thread.run_sync(self._cluster.kill, broker_id)
        self._screen.event("It has gone, with no handover, and it stays down", "red")

    async def _let_changes_flow(self) -> None:
        """Until orders that are placed from now on are in the report."""
        goal = _orders(self._databases.right()) + _CHANGES_PER_STEP

        async def reached() -> int | None:
            orders = _orders(self._databases.reported())
            return orders if orders >= goal else None

        orders = await until("more orders to reach the report", reached)
        self._screen.event(f"{orders} paid orders are in the report", "green")

    async def _agree(self) -> bool | None:
        await trio.sleep(0.1)
        return self._databases.right() == self._databases.reported() or None

    async def _repeats(self) -> int:
        """An upsert would hide them from the report."""
        async with Consumer(self._admin, value_serializer=JSON) as consumer:
            rows = [record.value for topic in _CHANGELOGS async for record in consumer.read(topic)]
        return len(rows) - len({row["version"] for row in rows if row})


def _orders(revenue: Revenue) -> int:
    return sum(orders for orders, _ in revenue.values())
