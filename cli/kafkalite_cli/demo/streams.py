"""The steps of `kl-demo streams`."""

import signal
from functools import partial

import click
import trio

from kafkalite.client import Admin, TopicPartition
from kafkalite.local.cluster import LocalCluster
from kafkalite.streams import describe_application
from kafkalite_cli.demo import revenue
from kafkalite_cli.demo.command_process import SESSION_TIMEOUT_S, CommandProcess
from kafkalite_cli.demo.screen import Screen
from kafkalite_cli.demo.shop import Shop, Totals, read_revenue
from kafkalite_cli.demo.temporary_cluster import in_thread, run_on_new_cluster, until
from kafkalite_cli.shared.output import format_instant

PROGRAM = revenue.__name__

_ORDERS = [TopicPartition("orders", index) for index in range(4)]
_ORDERS_PER_STEP = 1000


def run(*, embedded: bool) -> None:
    click.echo("Revenue for each customer and minute, through two crashes. Is every cent right?")
    click.echo(f"The application is {revenue.__file__}")
    run_on_new_cluster(
        lambda cluster, screen: _Streams(cluster, screen).run(), {}, embedded=embedded
    )


def report(screen: Screen, orders: int, right: Totals, found: Totals) -> None:
    wrong = sorted(key for key in right.keys() | found.keys() if right.get(key) != found.get(key))
    screen.figure("orders", str(orders))
    screen.figure("cents, added up directly", str(sum(right.values())))
    screen.figure("cents, by the application", str(sum(found.values())))
    screen.figure("totals compared", str(len(right.keys() | found.keys())))
    screen.figure("totals that differ", str(len(wrong)), "red" if wrong else "green")
    if wrong:
        customer, start = first = wrong[0]
        raise click.ClickException(
            f"The results differ. In the minute from {format_instant(start)}, {customer} paid "
            f"{right.get(first, 0)} cents, and the application says {found.get(first, 'nothing')}."
        )
    click.secho("\nEvery order was counted exactly once.", fg="green")


class _Streams:
    def __init__(self, cluster: LocalCluster, screen: Screen) -> None:
        self._cluster = cluster
        self._screen = screen
        self._admin = Admin(cluster.bootstrap)
        self._shop = Shop(self._admin)

    async def run(self) -> None:
        step = self._screen.step
        async with self._admin, trio.open_nursery() as working:
            step("Write a table of customers, and then a steady stream of orders")
            for topic in "customers", "orders", "revenue":
                await self._admin.create_topic(topic, partitions=len(_ORDERS), replication_factor=3)
            await in_thread(self._cluster.wait_ready)
            async with trio.open_nursery() as selling:
                await selling.start(self._shop.run)
                step("Start two workers, each with standby copies of the other's state")
                survivor, victim = [await self._start(name, working) for name in "AB"]
                await until("both workers to run tasks", self._both_work)
                await self._let_orders_flow()

                step(f"Kill worker {victim.name} at its work")
                self._screen.event(f"kill -9 {victim.pid}", "red")
                await victim.end(signal.SIGKILL)
                self._screen.event(f"The group waits out its session of {SESSION_TIMEOUT_S} s")
                await self._let_orders_flow()

                await self._kill_coordinator()
                await self._let_orders_flow()
                self._shop.close()

            step("Stop the orders, and compare the results with sums that the demo has kept")
            await self._catch_up()
            await self._catch_up()  # with what the last orders have put in the repartition topic
            await survivor.end(signal.SIGTERM)
            found = await read_revenue(self._admin)
        report(self._screen, self._shop.orders, self._shop.revenue, found)

    async def _start(self, name: str, nursery: trio.Nursery) -> CommandProcess:
        def show(line: str) -> None:
            self._screen.event(line.replace("Worker", f"Worker {name}", 1), "cyan")

        directory = self._cluster.directory / "streams"
        directory.mkdir(exist_ok=True)
        settings = directory / "settings.properties"
        if not settings.exists():
            settings.write_text(f"session.timeout.ms={SESSION_TIMEOUT_S * 1000}\n")
        command = [
            *("kl-streams", "run", PROGRAM, "--bootstrap-server", self._cluster.bootstrap),
            *("--standbys=1", f"--state-dir={directory / name}", f"--command-config={settings}"),
        ]
        worker = CommandProcess(name, show)
        await nursery.start(worker.run, command, directory / f"{name}.log")
        return worker

    async def _both_work(self) -> bool | None:
        found = await describe_application(self._admin, revenue.app.id)
        roles = [{task.role for task in worker.tasks} for worker in found.workers] if found else []
        return roles == [{"active", "standby"}] * 2 or None

    async def _kill_coordinator(self) -> None:
        broker_id = (await self._admin.describe_group(revenue.app.id)).coordinator.id
        self._screen.step(f"Kill broker {broker_id}, which coordinates the workers")
        await trio.to_thread.run_sync(self._cluster.kill, broker_id)
        self._screen.event("It has gone, with no handover, and it stays down", "red")

    async def _let_orders_flow(self) -> None:
        goal = self._shop.orders + _ORDERS_PER_STEP

        async def reached() -> bool | None:
            return self._shop.orders >= goal or None

        await until("more orders", reached)
        self._screen.event(f"{await self._catch_up()} orders processed and committed", "green")

    async def _catch_up(self) -> int:
        """Until the application has committed all that its topics hold now. Counts the orders."""
        committed = partial(self._admin.list_group_offsets, revenue.app.id)
        ends = await self._admin.list_offsets({*_ORDERS, *await committed()})

        async def reached() -> int | None:
            done = await committed()
            is_done = all(done.get(partition, 0) >= end for partition, end in ends.items())
            return sum(done.get(partition, 0) for partition in _ORDERS) if is_done else None

        return await until("the workers to catch up", reached)
