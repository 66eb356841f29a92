"""The steps of `kl-demo raft`."""

from collections.abc import Callable, Mapping
from functools import partial

import click
import trio

from kafkalite.client import Admin
from kafkalite.local.cluster import LocalCluster
from kafkalite.store.raft.wire import Status
from kafkalite_cli.demo.screen import Screen
from kafkalite_cli.demo.temporary_cluster import in_thread, run_on_new_cluster, until

Views = Mapping[int, Status | None]

_SHOWN_ENTRIES = 16


def run() -> None:
    click.echo("Three brokers keep their metadata in a Raft log, and need no ZooKeeper.")
    run_on_new_cluster(lambda *given: _Raft(*given).run(), {}, embedded=False, kraft=True)


def describe(voter: int, view: Status | None) -> str:
    """The log is shown by its entries' terms. Those after the bar are not committed yet."""
    if not view:
        return f"node {voter}  does not answer"
    terms = [str(term) for term in view.last_terms[-_SHOWN_ENTRIES:]]
    terms.insert(max(len(terms) - (view.last_index - view.commit_index), 0), "|")
    vote = "no vote" if view.voted_for is None else f"voted for {view.voted_for}"
    state = f"{view.role:<12}term {view.term}  {vote:<13}"
    return f"node {voter}  {state}log to {view.last_index}: {' '.join(terms)}"


def _leader(views: Views) -> Status | None:
    """Once all that answer have the whole of its log, and know that to be committed."""
    answers = [view for view in views.values() if view]
    positions = {
        (view.term, end) for view in answers for end in (view.commit_index, view.last_index)
    }
    leaders = (view for view in answers if view.role == "leader")
    return next(leaders, None) if len(positions) == 1 else None


class _Raft:
    def __init__(self, cluster: LocalCluster, screen: Screen) -> None:
        self._cluster = cluster
        self._screen = screen
        self._topics: list[str] = []

    async def run(self) -> None:
        cluster, step = self._cluster, self._screen.step
        step("One node has won an election. A change counts once a majority has it")
        await self._create("first")
        first = await self._show_leader(voters=3)

        step(f"Kill the leader, node {first.node_id}. The others elect one, in a new term")
        await self._kill(first.node_id)
        await self._create("second")
        second = await self._show_leader(voters=2)

        follower = next(n for n in cluster.running_brokers() if n != second.node_id)
        step(f"Kill node {follower} too. One of three is no majority, so the leader steps down")
        await self._kill(follower)
        await self._show("the leader to step down", lambda views: not _has_role(views, "leader"))
        self._screen.event("Its trial elections fail, so its term does not rise")

        step(f"Start node {first.node_id} again. Its log is behind, so it cannot win")
        await in_thread(partial(cluster.start, first.node_id, in_sync=False))
        third = await self._show_leader(voters=2)

        step(f"Start node {follower} again, and check what the cluster knows")
        await in_thread(partial(cluster.start, follower))
        await self._show_leader(voters=3)
        async with Admin(cluster.bootstrap) as admin:
            found = await admin.list_topics()
        self._screen.figure("topics created", str(len(self._topics)))
        self._screen.figure("topics found", str(len(found)))
        if sorted(found) != sorted(self._topics) or third.node_id != second.node_id:
            raise click.ClickException("A node led without all that had been committed.")
        click.secho("\nEvery committed change outlived its leader.", fg="green")

    async def _kill(self, node: int) -> None:
        self._screen.event(f"kill -9 {self._cluster.process(node).pid}", "red")
        await trio.to_thread.run_sync(self._cluster.kill, node)

    async def _create(self, topic: str) -> None:
        await in_thread(self._cluster.wait_ready)
        async with Admin(self._cluster.bootstrap) as admin:
            await admin.create_topic(topic, replication_factor=1)
        self._topics.append(topic)
        self._screen.event(f"Created the topic {topic!r}", "green")

    async def _show_leader(self, voters: int) -> Status:
        def is_settled(views: Views) -> bool:
            return sum(map(bool, views.values())) == voters and _leader(views) is not None

        leader = _leader(await self._show("the voters to agree", is_settled))
        assert leader
        return leader

    async def _show(self, what: str, is_reached: Callable[[Views], bool]) -> Views:
        async def look() -> Views | None:
            views = await trio.to_thread.run_sync(self._cluster.voters)
            return views if any(views.values()) and is_reached(views) else None

        views = await until(what, look)
        for voter, view in views.items():
            is_leader = view is not None and view.role == "leader"
            self._screen.event(describe(voter, view), "cyan" if is_leader else None)
        return views


def _has_role(views: Views, role: str) -> bool:
    return any(view and view.role == role for view in views.values())
