"""Queries, health and metrics, from two real workers behind a login."""

import contextlib
import uuid
from urllib.parse import quote

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from kafkalite.client import JSON, TEXT, partition_for_key
from kafkalite.client.blocking import Admin, Producer
from tests.support.kl_streams import kl_streams_run

PROGRAM = """
from decimal import Decimal
from kafkalite.streams import App, Tumbling

app = App({name!r})
sales = app.stream("{name}-sales")
sales.group_by_key().count("counts")
sales.group_by_key().windowed_by(Tumbling(60, grace=0), retention=10**10).count("minutes")
sales.group_by(lambda key, price: (price, True)).aggregate(
    Decimal, lambda key, price, total: total + price, name="by-price"
)
app.table("{name}-sales", name="latest", history=3600)
app.stream("{name}-returns").group_by_key().count("returns")
app.global_table("{name}-rates", name="rates")
"""
KEYS = [*"abcdefgh", "a/b", "50% off?", "ü #"]
PARTITIONS = 4
TASKS = 4 * PARTITIONS + 2  # Each worker has the global table too.


class Shop:
    def __init__(self, name, run, http):
        self.name, self.run, self.urls, self._http = name, run, run.urls(2), http

    def get(self, path, worker=0, **options):
        return self._http.get(self.urls[worker] + path, **options)

    def ask_both(self, path):
        first, second = (self.get(path, worker) for worker in range(2))
        assert (first.status_code, first.text) == (second.status_code, second.text)
        return first

    def metrics(self, name):
        pages = (self.get("/metrics", worker).text for worker in range(2))
        families = (each for page in pages for each in text_string_to_metric_families(page))
        return [s for each in families for s in each.samples if s.name == f"kafkalite_{name}"]

    def is_settled(self):
        statuses = [self.get("/status", worker).json() for worker in range(2)]
        tasks = [task for status in statuses for task in status["tasks"]]
        roles = [{(task["role"], task["state"]) for task in each["tasks"]} for each in statuses]
        return (
            all(status["state"] == "running" for status in statuses)
            and roles == [{("active", "running"), ("standby", "running")}] * 2
            and not any(task["lag"] or task["to_restore"] for task in tasks)
            and sum(task["lag"] == 0 for task in tasks) == TASKS
            and len(self.get("/stores/by-price?wait=60").json()["rows"]) == 2
            and self.get("/stores/returns/stray?wait=60").json().get("value", 0) > 1
        )


def write_input(bootstrap, name):
    """The rates and the returns come from a producer that has its own idea of partitions."""
    with Admin(bootstrap) as admin:
        for topic in "sales", "returns", "rates":
            admin.create_topic(f"{name}-{topic}", partitions=PARTITIONS, replication_factor=1)
    with Producer(bootstrap, key_serializer=TEXT, value_serializer=JSON) as producer:
        for at, price in (1000, 5), (2000, 5), (61_000, 7):
            for key in KEYS:
                producer.send(f"{name}-sales", price, key=key, timestamp=at)
        home = partition_for_key(b"stray", PARTITIONS)
        for partition in home, (home + 1) % PARTITIONS:
            producer.send(f"{name}-returns", 7, key="stray", partition=partition)
        for partition, key in enumerate(["EUR", "USD"]):
            producer.send(f"{name}-rates", partition + 1, key=key, partition=partition)


@pytest.fixture(scope="module")
def shop(bootstrap, tmp_path_factory):
    directory, name = tmp_path_factory.mktemp("shop"), f"shop-{uuid.uuid4().hex[:8]}"
    (directory / "shop.py").write_text(PROGRAM.format(name=name))
    (directory / "users").write_text("ada: secret\n")
    settings = "listeners=http://127.0.0.1:0\nauthentication.users.file=users\n"
    (directory / "http.properties").write_text(settings)
    write_input(bootstrap, name)
    flags = "--workers=2", "--standbys=1", "--http-config=http.properties"
    with (
        kl_streams_run(directory, bootstrap, "shop", *flags) as run,
        httpx.Client(auth=("ada", "secret"), timeout=100, trust_env=False) as http,
    ):
        shop = Shop(name, run, http)
        run.wait_until(shop.is_settled, "the workers to settle")
        yield shop
        assert run.stop() == 0


@pytest.mark.parametrize("key", KEYS)
def test_any_worker_answers_for_any_key(shop, key):
    path = quote(key, safe="")
    assert shop.ask_both(f"/stores/counts/{path}").json() == {"key": key, "value": 3}
    assert shop.ask_both(f"/stores/latest/{path}").json() == {"key": key, "value": 7}


def test_a_key_is_found_wherever_its_producer_put_it(shop):
    assert shop.ask_both("/stores/returns/stray").json()["value"] == 2


def test_windows_come_in_order_and_can_be_chosen(shop):
    first = {"start": 0, "end": 60_000, "value": 2}
    second = {"start": 60_000, "end": 120_000, "value": 1}
    for query, windows in ("", [first, second]), ("from=1", [second]), ("to=0", [first]):
        assert shop.ask_both(f"/stores/minutes/a?{query}").json()["windows"] == windows
    assert shop.ask_both("/stores/minutes/nobody").json() == {"key": "nobody", "windows": []}


def test_a_versioned_table_is_asked_as_of_a_time(shop):
    assert shop.ask_both("/stores/latest/a?as_of=60999").json()["value"] == 5
    assert shop.ask_both("/stores/latest/a?as_of=61000").json()["value"] == 7
    assert shop.ask_both("/stores/latest/a?as_of=999").status_code == 404
    assert "has no history" in shop.get("/stores/counts/a?as_of=0").text


def test_keys_and_values_need_not_be_text(shop):
    reply = shop.ask_both("/stores/by-price/[5,true]?type=json").json()
    assert reply == {"key": [5, True], "value": str(10 * len(KEYS))}
    assert shop.ask_both("/stores/counts/61?type=hex").json() == {"key": "a", "value": 3}


def test_a_listing_has_every_partitions_rows_once(shop):
    reply = shop.ask_both("/stores/counts").json()
    assert sorted(row["key"] for row in reply["rows"]) == sorted(KEYS)
    assert not reply["more"]
    assert shop.ask_both("/stores/counts?limit=3").json() == {
        "rows": reply["rows"][:3],
        "more": True,
    }
    rates = shop.ask_both("/stores/rates").json()["rows"]
    assert rates == [{"key": "EUR", "value": 1}, {"key": "USD", "value": 2}]
    assert {"name": "minutes", "windowed": True, "partitions": 4} in shop.get("/stores").json()


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("counts/nobody", 404, "counts has no key 'nobody'"),
        ("by-price/5", 404, "add ?type=json"),
        ("count/a", 404, "There is no store 'count'. There are: "),
        ("counts/a?from=0", 400, "has no windows"),
        ("counts/a?stael=true", 400, "There is no parameter 'stael'"),
        ("counts/5?type=json", 400, "cannot be a key of counts"),
        ("by-price/[5?type=json", 400, "cannot be a key of by-price"),
        ("counts?limit=10001", 400, "limit must be at most 10000"),
        ("minutes/a?from=noon", 400, "from must be a whole number"),
    ],
)
def test_a_bad_query_is_explained(shop, path, status, cause):
    reply = shop.ask_both(f"/stores/{path}")
    assert reply.status_code == status
    assert cause in reply.json()["error"]


def test_only_health_checks_need_no_login(shop):
    for path in "/stores/counts/a", "/status", "/metrics":
        assert shop.get(path, auth=None).status_code == 401
    assert shop.get("/health/ready", auth=None).text == "ready\n"


def test_the_metrics_add_up(shop):
    active = [s for s in shop.metrics("streams_lag_offsets") if s.labels["role"] == "active"]
    assert [sample.value for sample in active] == [0] * TASKS
    assert {sample.labels["application"] for sample in active} == {shop.name}
    states = [s.labels["state"] for s in shop.metrics("streams_state") if s.value]
    assert states == ["running"] * 2
    assert sum(s.value for s in shop.metrics("streams_written_records_total")) > 3 * len(KEYS)


def test_a_standby_answers_for_a_frozen_worker_only_if_that_is_allowed(shop):
    port = int(shop.urls[1].rpartition(":")[2])
    (worker,) = (
        process
        for process in shop.run.workers()
        if any(c.laddr.port == port for c in process.net_connections())
    )
    with contextlib.ExitStack() as stack:
        worker.suspend()
        stack.callback(psutil.Process.resume, worker)
        refused = shop.get("/stores/counts?wait=0")
        stale = shop.get("/stores/counts?stale=true").json()
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert f"{shop.urls[1]} does not answer" in refused.json()["error"]
    assert (len(stale["rows"]), stale["stale"]) == (len(KEYS), True)
