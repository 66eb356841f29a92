"""Regrouping and joins on many partitions, while brokers and SQL servers are killed."""

import contextlib
import json
import random
from collections import Counter

from kafkalite.client import JSON, TEXT
from kafkalite.testing import Cluster
from tests.support.sql_server import SqlProcess
from tests.support.wait import wait_until

QUERIES = """
    CREATE STREAM orders (id STRING KEY, customer STRING, cents INT)
        WITH (KAFKA_TOPIC='orders', VALUE_FORMAT='JSON', PARTITIONS=6);
    CREATE STREAM payments (bank STRING KEY, paid STRING)
        WITH (KAFKA_TOPIC='payments', VALUE_FORMAT='JSON', PARTITIONS=3);
    CREATE TABLE customers (customer STRING PRIMARY KEY, land STRING)
        WITH (KAFKA_TOPIC='customers', VALUE_FORMAT='JSON');
    CREATE TABLE accounts (account STRING PRIMARY KEY, owner STRING, cents INT)
        WITH (KAFKA_TOPIC='accounts', VALUE_FORMAT='JSON', PARTITIONS=5);

    CREATE TABLE revenue AS
        SELECT land, COUNT(*) AS orders, SUM(cents) AS cents
        FROM orders JOIN customers ON orders.customer = customers.customer GROUP BY land;
    CREATE STREAM settled AS
        SELECT id, cents FROM orders JOIN payments WITHIN 1 HOUR ON id = paid;
    CREATE TABLE wealth AS SELECT owner, SUM(cents) AS cents FROM accounts GROUP BY owner;
    CREATE TABLE homes AS
        SELECT account, land FROM accounts JOIN customers ON owner = customers.customer;
"""
LANDS = {f"c{n}": f"land{n % 9}" for n in range(100)}


class Shop:
    """Writes the input, and works out what the queries must give."""

    def __init__(self, cluster):
        self._cluster, self._random = cluster, random.Random(7)
        self.orders, self.accounts = {}, {}

    def trade(self):
        pick, first = self._random.choice, len(self.orders)
        orders = {
            f"o{n}": {"customer": pick(list(LANDS)), "cents": pick(range(1000))}
            for n in range(first, first + 1000)
        }
        changes = [
            (f"a{pick(range(200))}", pick([None, *[{"owner": owner, "cents": n}] * 5]))
            for n, owner in enumerate(self._random.choices(list(LANDS), k=200))
        ]
        self.orders |= orders
        self.accounts |= changes
        payments = [(f"b{pick(range(9))}", {"paid": id}) for id in orders]
        for topic, records in ("orders", orders), ("payments", payments), ("accounts", changes):
            self._cluster.seed(topic, records, value_serializer=JSON)

    def tables(self):
        counts, cents, wealth = Counter(), Counter(), Counter()
        for order in self.orders.values():
            counts[LANDS[order["customer"]]] += 1
            cents[LANDS[order["customer"]]] += order["cents"]
        accounts = {name: account for name, account in self.accounts.items() if account}
        for account in accounts.values():
            wealth[account["owner"]] += account["cents"]
        return {
            "revenue": [[land, count, cents[land]] for land, count in counts.items()],
            "wealth WHERE cents <> 0": [[owner, total] for owner, total in wealth.items() if total],
            "homes": [[name, LANDS[account["owner"]]] for name, account in accounts.items()],
        }


def test_results_are_exact_through_kills(tmp_path):
    with Cluster(3, processes=True) as cluster, contextlib.ExitStack() as stack:
        cluster.create_topic("customers", partitions=4)
        for partition in range(4):  # by a partitioner that is not murmur2
            rows = [(c, json.dumps({"land": land})) for c, land in LANDS.items()][partition::4]
            cluster.seed("customers", rows, partition=partition)
        first, second = [
            stack.enter_context(
                SqlProcess(
                    cluster.bootstrap_servers,
                    "kills_",
                    tmp_path / name,
                    ksql_streams_session_timeout_ms=6000,
                )
            )
            for name in ("first", "second")
        ]
        first.run(QUERIES)
        shop = Shop(cluster)

        def settled():
            return cluster.read("SETTLED", key_serializer=TEXT, value_serializer=JSON)

        def in_mid_work(fault):
            before = len(settled())
            shop.trade()
            wait_until(lambda: len(settled()) > before, "the queries to make progress", 120)
            shop.trade()
            fault()

        in_mid_work(first.kill)
        first.start()
        broker = cluster.leader("_kl-sql-kills_-commands")
        in_mid_work(lambda: cluster.kill(broker))
        second.run("CREATE TYPE proof AS INT;")
        cluster.start(broker)
        controller = cluster.controller()
        in_mid_work(lambda: (second.kill(), cluster.kill(controller)))  # These two stay dead.
        shop.trade()

        for table, rows in shop.tables().items():
            first.until_rows(f"SELECT * FROM {table};", rows, timeout_s=120)
        wait_until(lambda: len(settled()) >= len(shop.orders), "every payment", 120)
        found = sorted((record.key, record.value["CENTS"]) for record in settled())
        assert found == sorted((id, order["cents"]) for id, order in shop.orders.items())
        written = cluster.read("REVENUE", key_serializer=TEXT, value_serializer=JSON)
        latest = {record.key: [record.key, *record.value.values()] for record in written}
        assert sorted(latest.values()) == sorted(shop.tables()["revenue"])
        assert list(first.run("SHOW TYPES;")[0]["types"]) == ["PROOF"]
        assert first.rows("SELECT * FROM ksql_processing_log;") == []
