"""The rows for stream processing. All sides work against one kafkalite broker, taking turns."""

import contextlib
import math
import time

from tests.bench import results, usage
from tests.bench.clusters import Kafkalite
from tests.bench.rows import worst_row
from tests.bench.streams import sides
from tests.bench.streams.application import PARTITIONS, Application
from tests.bench.streams.jobs import FEW_KEYS, Job

_WARMING_S = 120  # at most
_LARGE_ROUND = 2  # times the usual length, so that each side must write to its disk within it
_STANDBY_KEYS = 200_000
_MOST_MEMORY = {sides.QUIX: 1, sides.JAVA: 0.25}


def against_peers(kind, *, many_keys, then_widen=False, ours=None, name="Streams"):
    """`ours` is a `Side`, for another way of running the same jobs."""

    def scenario(arena):
        job = Job(kind, arena.effort.keys if many_keys else FEW_KEYS)
        peers = [sides.QUIX, sides.JAVA] if arena.with_peers else []
        with _running(arena, job, dict.fromkeys([ours or sides.kafkalite(), *peers], 1)) as apps:
            worked = _work(arena, apps)
            rows = list(_rows(f"{name}: {job.title}", worked, "records_per_s", kind))
            if then_widen:
                for app in apps:
                    app.widen(arena.effort.keys)
                title = f"{name}: {apps[0].job.title}"
                rows += _rows(title, _work(arena, apps), "records_per_s", kind)
            if kind == "join":
                rounds = 1 if many_keys else None
                restored = arena.alternate(apps, Application.restore, rounds)
                title = f"{name}: restore of {job.keys:,} keys"
                rows += _rows(title, restored, "keys_per_s", "restore")
        yield from rows

    return scenario


def two_workers(arena):
    job = Job("count", FEW_KEYS)
    workers = {sides.kafkalite("two workers"): 2, sides.kafkalite("one worker"): 1}
    with _running(arena, job, workers) as apps:
        worked = _work(arena, apps)
    two, one = (results.summary(app.label, worked[app], "records_per_s") for app in apps)
    note = "the broker shares the cores"
    name = f"Streams on two workers: {job.title}"
    yield results.ratio(name, "records/s", two, one, at_least=1, note=note)


def standby(arena):
    job = Job("join", min(_STANDBY_KEYS, arena.effort.keys))
    side = sides.kafkalite("kafkalite", "--standbys=1", "--session-timeout=6")
    with _running(arena, job, {side: 2}) as (app,):
        seconds = [_take_over(app) for _ in range(arena.effort.slow_rounds)]
    name = f"Streams: from a killed worker's session ending to its standby's commit, {job.title}"
    yield results.from_row(worst_row(name, seconds, at_most=2))


def _take_over(app):
    """The victim dies at work, so it probably leaves a transaction open."""
    survivor, victim = app.workers
    _share_out(app)
    usage.wait_quiet(app.processes(), timeout_s=30)  # The standbys have caught up.
    members, idle = app.group().members, app.committed()
    app.order(_STANDBY_KEYS)
    app.wait("to commit", lambda done: done != idle)
    victim.kill()
    app.order(1)  # in case it had finished

    def orphans():
        left = {member.id for member in app.group().members}
        return [at for member in members if member.id not in left for at in member.partitions]

    app.wait("to lose a worker", lambda _: orphans(), [survivor])
    noticed, stuck, moving = time.monotonic(), app.committed(), orphans()
    app.wait("to take over", lambda done: any(done[at] > stuck[at] for at in moving), [survivor])
    seconds = time.monotonic() - noticed
    victim.load()
    victim.start()
    app.catch_up()
    return seconds


def _share_out(app):
    def is_even(_):
        group = app.group()
        shares = [{each.partition for each in member.partitions} for member in group.members]
        even = [PARTITIONS // len(app.workers)] * len(app.workers)
        return group.state == "Stable" and list(map(len, shares)) == even

    if len(app.workers) > 1:
        app.wait("to share out its tasks", is_even)


@contextlib.contextmanager
def _running(arena, job, workers):
    """The sides build their state at the same time, untimed. Their results are checked last."""
    arena.close()
    settings = {"group.initial.rebalance.delay.ms": "0"}
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(Kafkalite(arena.directory, 1, settings=settings))
        apps = [stack.enter_context(Application(s, job, cluster, n)) for s, n in workers.items()]
        for app in apps:
            app.start()
        for app in apps:
            app.catch_up()
            _share_out(app)
        yield apps
        for app in apps:
            app.audit()


def _work(arena, apps):
    def play(app):
        # RocksDB goes on compacting after its own side's round.
        usage.wait_quiet([process for each in apps for process in each.processes()])
        is_large = app.job.has_large_state and app.side.most_keys == math.inf
        return app.work(arena.effort.seconds * (_LARGE_ROUND if is_large else 1))

    for app in apps * 2:  # to learn how much fills a round
        app.work(0.3 * arena.effort.seconds)
    if jvm := next((app for app in apps if app.side.is_jvm), None):
        deadline = time.monotonic() + (0 if arena.effort.quick else _WARMING_S)
        return arena.once_warm(apps, jvm, play, "records_per_s", deadline)
    return arena.alternate(apps, play)


def _rows(title, played, key, kind):
    ours, *peers = played

    def row(name, unit, key, peer, **target):
        note = ""
        if peer and peer.job.keys < ours.job.keys:
            note = f"{peer.label} has only {peer.job.keys:,} keys"
        base = peer and results.summary(peer.label, played[peer], key)
        mine = results.summary(ours.label, played[ours], key)
        return results.ratio(name, unit, mine, base, note=note, **target)

    for peer in peers or [None]:
        side = peer.side if peer else sides.QUIX
        lead = 0.7 if side.is_jvm else 5 if kind == "count" else 3
        yield row(title, key.replace("_per_", "/"), key, peer, at_least=lead)
        yield row(f"{title}: memory", "MB", "mb", peer, at_most=_MOST_MEMORY[side])


SCENARIOS = {
    "compare/streams-filter": against_peers("filter", many_keys=False, then_widen=True),
    **{
        f"compare/streams-{name}-{size}": against_peers(kind, many_keys=size == "5m")
        for size in ("1k", "5m")
        for kind, name in [("count", "count"), ("join", "join-and-restore")]
    },
    "compare/streams-two-workers": two_workers,
    "compare/streams-standby": standby,
}
