"""PostgreSQL to a topic to MariaDB, while writers commit late and a worker and a broker die."""

import contextlib
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kafkalite.testing import Cluster
from tests.support.connect_workers import ConnectProcess
from tests.support.ecosystem.results import read_topic
from tests.support.wait import wait_until

pytestmark = pytest.mark.timeout(600)

TOPIC = "shop-orders"


def write(seed, run, is_over):
    dice = random.Random(seed)
    while not is_over.is_set():
        run("begin")
        run("insert into orders (price) select n / 100.0 from generate_series(1, 5) n")
        time.sleep(dice.uniform(0, 0.2))
        run("commit" if dice.random() < 0.9 else "rollback")


def test_each_row_is_inserted_once(pg, maria, tmp_path):
    pg("create table orders (id serial primary key, price numeric(6, 2))")
    maria("create table orders (id int, price decimal(6, 2))")  # No key hides a repeat.
    source = {"connector.class": "JdbcSource", "mode": "incrementing", "topic.prefix": "shop-"}
    sink = {"connector.class": "JdbcSink", "topics": TOPIC, "table.name.format": "orders"}
    is_over = threading.Event()

    def wait_for_a_new_row():
        [(newest,)] = pg("select coalesce(max(id), 0) from orders")
        wait_until(lambda: maria("select 1 from orders where id > ?", newest), "a new row", 120)

    with contextlib.ExitStack() as stack:
        settings = {"group.min.session.timeout.ms": 1000}
        cluster = stack.enter_context(Cluster(3, processes=True, settings=settings))
        cluster.create_topic(TOPIC, partitions=2, configs={"min.insync.replicas": 2})
        # With offsets seldom committed, each kill brings a replay.
        settings = {"offset.flush.interval.ms": 60_000, "consumer.session.timeout.ms": 3000}
        worker = stack.enter_context(ConnectProcess(cluster.bootstrap_servers, tmp_path, settings))
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(is_over.set)
        writers = [pool.submit(write, seed, pg.session(), is_over) for seed in range(3)]
        worker.put("in", {**source, **pg.config, "poll.interval.ms": 10})
        worker.put("out", {**sink, **maria.config})
        wait_for_a_new_row()
        cluster.kill(cluster.leader(TOPIC))
        wait_for_a_new_row()
        worker.kill()
        worker.start()
        wait_for_a_new_row()
        is_over.set()
        for writer in writers:
            writer.result()
        rows, everything = (
            pg("select * from orders order by id"),
            "select * from orders order by id",
        )
        wait_until(lambda: set(maria(everything)) >= set(rows), "every row", 120)
        assert maria(everything) == rows
        # Even if there was nothing to replay, the new task must have found the old one's ledger.
        ledger = maria("select topic_partition from kafkalite_connect_offsets")
        assert len(ledger) == len(set(ledger))
        sent = [
            json.loads(one.value())["payload"]
            for one in read_topic(cluster.bootstrap_servers, TOPIC)
        ]
        assert sorted(one["id"] for one in sent) == [row[0] for row in rows]
        assert pg.server.password not in worker.log.read_text()
