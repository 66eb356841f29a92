"""Several registries on one topic, while they and the brokers are killed."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.registry import RegistryClient, RegistryError, Schema
from kafkalite.registry._server.state import keep_last_id
from kafkalite.testing import Cluster
from tests.support.registry import RegistryProcess
from tests.support.wait import wait_until

_CLEANER = {"log.cleaner.backoff.ms": 100}
_EAGER = {"segment.ms": 100, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 0}


class Ledger:
    """Every id that a registry gave. No schema is registered twice."""

    def __init__(self):
        self.given, self.erased = [], set()
        self._numbers = itertools.count()

    def register(self, registry):
        name = f"S{next(self._numbers)}"
        id = registry.register(name, Schema(f'{{"type":"fixed","name":"{name}","size":1}}'))
        self.given.append((id, name))
        return name

    def erase(self, registry, name):
        self.erased.add(name)
        for permanent in False, True:
            registry.delete_subject(name, permanent)

    def check(self, url):
        assert len(dict(self.given)) == len(self.given), "an id was given twice"
        with RegistryClient(url) as registry:
            stored = {(each.id, each.subject) for each in registry.latest_versions()}
        assert {each for each in self.given if each[1] not in self.erased} <= stored


def compact_away(bootstrap, name):
    """Until the topic has no record of the subject, not even a tombstone."""

    def is_gone():
        producer.send("_schemas", b"{}", key=b'{"keytype":"NOOP","magic":0}').wait()
        return not any(f'"{name}"'.encode() in each.key for each in consumer.read("_schemas"))

    with Admin(bootstrap) as admin, Producer(bootstrap, linger=0.2) as producer:
        admin.alter_configs("topic", "_schemas", _EAGER | {"max.compaction.lag.ms": 200})
        with Consumer(bootstrap) as consumer:
            wait_until(is_gone, "compaction", 90)


def test_no_id_is_given_twice_through_kills_deletes_and_compaction(make_cluster):
    cluster, ledger, done = make_cluster(3, _CLEANER), Ledger(), threading.Event()

    def work(urls):
        with RegistryClient(urls, timeout=90) as registry:
            for turn in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                name = ledger.register(registry)
                try:
                    if turn % 2:
                        ledger.erase(registry, name)
                except RegistryError as error:  # A delete is not sent again.
                    assert error.code == 0 or error.status >= 500  # noqa: PT017

    def progress():
        count = len(ledger.given) + 10
        wait_until(lambda: len(ledger.given) > count or any(w.done() for w in workers), "ids", 90)

    with RegistryProcess(cluster.bootstrap) as one, RegistryProcess(cluster.bootstrap) as other:
        with ThreadPoolExecutor() as pool:
            workers = [pool.submit(work, [one.url, other.url][::step]) for step in (1, -1, 1)]
            try:
                for server in one, other:
                    progress()
                    server.kill_and_start()
                with Admin(cluster.bootstrap) as admin:
                    leader = admin.describe_topics("_schemas")[0].partitions[0].leader
                cluster.kill(leader)
                progress()
                cluster.start(leader)
            finally:
                done.set()
        for each in workers:
            each.result()
        with RegistryClient(other.url) as registry:
            ledger.erase(registry, highest := ledger.register(registry))
        compact_away(cluster.bootstrap, highest)
        one.kill_and_start()
        with RegistryClient(one.url) as registry:
            ledger.register(registry)
        ledger.check(one.url)
        ledger.check(other.url)


def test_the_check_fails_without_the_record_of_the_last_id():
    ledger = Ledger()
    with (
        Cluster(1, settings=_CLEANER) as cluster,
        RegistryProcess(cluster.bootstrap_servers) as server,
    ):
        with RegistryClient(server.url) as registry:
            ledger.erase(registry, name := ledger.register(registry))
            with Producer(cluster.bootstrap_servers) as producer:
                producer.send("_schemas", None, key=keep_last_id(0)[0])
            compact_away(cluster.bootstrap_servers, name)
            server.kill_and_start()
            ledger.register(registry)
        with pytest.raises(AssertionError, match="an id was given twice"):
            ledger.check(server.url)


def test_ids_still_read_while_kafka_is_down_but_none_is_called_missing():
    with Cluster(1, services=["registry"]) as cluster:
        with RegistryClient(cluster.url("registry")) as registry:
            id = registry.register("s", Schema('"int"'))
        assert json.loads(cluster.read("_schemas")[0].value)["id"] == id
        cluster.kill(1)
        with RegistryClient(cluster.url("registry")) as registry:
            assert registry.schema(id) == Schema('"int"')
        reply = httpx.get(f"{cluster.url('registry')}/schemas/ids/{id + 1}", timeout=30)
        assert reply.json()["error_code"] == 50002
