"""docs/apps/service.md, with its files saved and run as the page says."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.testing import Cluster
from tests.support.commands import running
from tests.support.ports import free_port
from tests.support.wait import wait_until

PAGE = (Path(__file__).parents[3] / "docs/apps/service.md").read_text()
FILES = dict(re.findall(r"`(\w+\.py)`:\n\n```python\n(.*?)```", PAGE, re.DOTALL))


class Shop:
    def __init__(self, directory, bootstrap, prefix=""):
        """`prefix` keeps its topics and its group apart from those of other tests."""
        self._bootstrap, self.prefix = bootstrap, prefix
        for name, source in FILES.items():
            source = re.sub(r'"(orders|orders\.dead|invoices|billing)"', rf'"{prefix}\1"', source)
            (directory / name).write_text(source)
        # The compiled form's runs set PYTHONSAFEPATH, which hides the files from each other.
        env = os.environ | {"KL_BOOTSTRAP_SERVER": bootstrap, "PYTHONSAFEPATH": ""}
        self._options = {"cwd": directory, "env": env}
        with Admin(bootstrap) as admin:
            for topic in "orders", "orders.dead", "invoices":
                admin.create_topic(prefix + topic, partitions=3)

    @contextlib.contextmanager
    def _until_sigterm(self, *command):
        with running(*command, **self._options) as process:
            yield
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0

    def worker(self):
        return self._until_sigterm("python", "worker.py")

    @contextlib.contextmanager
    def service(self):
        address = f"127.0.0.1:{free_port()}"
        with (
            self._until_sigterm("hypercorn", "service:app", "--workers", 0, "--bind", address),
            httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False) as self.http,
        ):
            wait_until(lambda: self.health() == 200, "the service", 60)
            yield

    def health(self):
        with contextlib.suppress(httpx.ConnectError):
            return self.http.get("/health").status_code

    def order(self, numbers, item="tea"):
        def post(number):
            return self.http.post("/orders", json={"id": str(number), "item": item, "count": 2})

        with ThreadPoolExecutor(8) as pool:
            assert {reply.status_code for reply in pool.map(post, numbers)} == {202}

    def read(self, topic):
        with Consumer(self._bootstrap) as consumer:
            return list(consumer.read(self.prefix + topic))

    def wait_for_invoices(self, count):
        """How many there are of each order."""
        wait_until(lambda: len({r.key for r in self.read("invoices")}) >= count, "invoices", 90)
        return Counter(int(record.key) for record in self.read("invoices") if record.value == b"6")


def test_the_pages_own_tests_pass(tmp_path):
    for name, source in FILES.items():
        (tmp_path / name).write_text(source)
    run = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "2 passed" in run.stdout, run.stdout


def test_bad_orders_are_set_aside_and_a_stop_repeats_nothing(tmp_path, bootstrap, topic):
    shop = Shop(tmp_path, bootstrap, prefix=f"{topic}-")
    with shop.service():
        shop.order(range(30))
        shop.order([999], item="unicorn")
        with Producer(bootstrap) as producer:
            producer.send(f"{shop.prefix}orders", b"\xff", key=b"garbled")
        shop.order(range(30, 60))
        with shop.worker():
            shop.wait_for_invoices(1)
        with shop.worker():
            shop.wait_for_invoices(60)
            wait_until(lambda: len(shop.read("orders.dead")) >= 2, "the dead letters")
    assert shop.wait_for_invoices(60) == Counter(range(60))
    assert sorted((letter.key, letter.value) for letter in shop.read("orders.dead")) == [
        (b"999", b'{"id":"999","item":"unicorn","count":2}'),
        (b"garbled", b"\xff"),
    ]


def test_no_order_is_lost_when_a_leader_a_coordinator_and_a_controller_are_killed(tmp_path):
    with Cluster() as cluster, ThreadPoolExecutor() as pool:
        shop = Shop(tmp_path, cluster.bootstrap_servers)
        victims = (
            lambda: cluster.leader("orders"),
            lambda: cluster.coordinator("billing"),
            cluster.controller,
        )
        with shop.service(), shop.worker():
            for turn, find_victim in enumerate(victims):
                ordering = pool.submit(shop.order, range(turn * 200, turn * 200 + 200))
                shop.wait_for_invoices(turn * 200 + 1)
                cluster.kill(victim := find_victim(), detect_after=0.5)
                ordering.result()
                shop.wait_for_invoices(turn * 200 + 200)
                cluster.start(victim)
            cluster.wait_until_caught_up("billing", "orders")
        assert shop.wait_for_invoices(600) == Counter(range(600))
        with shop.service():
            for broker_id in cluster.broker_ids:
                cluster.kill(broker_id, detect_after=1)
            wait_until(lambda: shop.health() == 503, "the health check to fail")
