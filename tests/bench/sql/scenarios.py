"""The rows for SQL, against one kafkalite broker."""

import contextlib
import http.client
import json
import random
import sys
import time

from tests.bench import results, usage
from tests.bench.clusters import Kafkalite
from tests.bench.sql.on_sql import SOURCES
from tests.bench.streams import sides
from tests.bench.streams.application import PARTITIONS, Application
from tests.bench.streams.jobs import FEW_KEYS, Job
from tests.support.history import Violation
from tests.support.sql_server import SqlProcess
from tests.support.wait import wait_until

_SQL = sides.Side("SQL", lambda: [sys.executable, "-m", "tests.bench.sql.on_sql"])
_BY_HAND = sides.kafkalite("by hand")
_LEADS = {_BY_HAND: 1, sides.QUIX: 3}
_PULLS = 1000  # in a round
_COUNTS = "CREATE TABLE counts AS SELECT customer, COUNT(*) AS n FROM orders GROUP BY customer;"


def query(kind):
    def scenario(arena):
        job = Job(kind, FEW_KEYS)
        racing = [_SQL, _BY_HAND, *[sides.QUIX] * arena.with_peers]
        with _broker(arena) as cluster, contextlib.ExitStack() as stack:
            apps = [stack.enter_context(Application(side, job, cluster)) for side in racing]
            for app in apps:
                app.start()
            for app in apps * 2:  # to learn how much fills a round
                app.catch_up()
                app.work(0.2 * arena.effort.seconds)
            played = arena.alternate(apps, lambda app: app.work(0.7 * arena.effort.seconds))
            for app in apps:
                app.audit()
        ours, *others = (results.summary(app.label, played[app], "records_per_s") for app in apps)
        for side, other in zip(racing[1:], others, strict=True):
            name = f"SQL beside {'Streams' if side is _BY_HAND else side.label}: {job.title}"
            yield results.ratio(name, "records/s", ours, other, at_least=_LEADS[side])

    return scenario


def pull(arena):
    """Each is for a random key, from a client that keeps its connection, and its row is checked."""
    with _broker(arena) as cluster:
        for keys in FEW_KEYS, arena.effort.keys:
            name = cluster.new_name()
            with SqlProcess(cluster.bootstrap, name, cluster.directory / name) as server:
                _fill_table(cluster, server, name, keys)
                usage.wait_quiet(usage.family([server.process.pid]))
                rounds = [{"ms": _median_pull_ms(server, keys)} for _ in range(arena.effort.rounds)]
            title = f"SQL: a pull query by key among {keys:,} rows, median"
            yield results.limited(title, "ms", results.summary("SQL", rounds, "ms"), 2)


def _fill_table(cluster, server, name, keys):
    with cluster.admin() as admin:
        for topic in "orders", "customers":
            admin.create_topic(f"{name}-{topic}", partitions=PARTITIONS)
        *_, made = server.run(SOURCES.format(name=name) + _COUNTS)
        group = server.explain(made["commandStatus"]["queryId"])["applicationId"]
        flags = {"job": "count", "keys": keys, "to": keys, "epoch": int(time.time() * 1000)}
        with cluster.driving("order", f"{name}-orders", rising=True, **flags) as load:
            load.report()

        def is_full():  # Each partition ends in a marker.
            return sum(admin.list_group_offsets(group).values()) >= keys + PARTITIONS

        wait_until(is_full, "the table to fill", 400)


def _median_pull_ms(server, keys):
    connection, times = http.client.HTTPConnection(server.url.removeprefix("http://")), []
    with contextlib.closing(connection):
        for _ in range(_PULLS):
            key = f"customer-{2**28 + random.randrange(keys):x}"  # as in orders.go
            body = json.dumps({"sql": f"SELECT * FROM counts WHERE customer = '{key}';"}).encode()
            began = time.perf_counter()
            connection.request("POST", "/query-stream", body)
            answer = connection.getresponse().read()
            times.append(time.perf_counter() - began)
            if list(map(json.loads, answer.splitlines()[1:])) != [[key, 1]]:
                raise Violation(f"the row of {key} is wrong: {answer}")
    return 1000 * sorted(times)[_PULLS // 2]


def start(arena):
    """From the command to the first answer. Each server has a new service id, and so new topics."""
    rounds = []
    with _broker(arena) as cluster:
        for _ in range(arena.effort.rounds):
            server = SqlProcess(cluster.bootstrap, cluster.new_name(), cluster.directory / "sql")
            began = time.monotonic()
            with server:
                server.run("SHOW STREAMS;")
                seconds = time.monotonic() - began
                megabytes = usage.resident_mb(usage.family([server.process.pid]))
            rounds.append({"s": seconds, "MB": megabytes})
    for name, unit, limit in ("start to first answer", "s", 2), ("memory at the start", "MB", 100):
        ours = results.summary("SQL", rounds, unit)
        yield results.limited(f"SQL server: {name}", unit, ours, limit)


def _broker(arena):
    arena.close()
    return Kafkalite(arena.directory, 1, settings={"group.initial.rebalance.delay.ms": "0"})


SCENARIOS = {
    **{f"compare/sql-{kind}": query(kind) for kind in ("filter", "count", "join")},
    "compare/sql-pull": pull,
    "compare/sql-start": start,
}
