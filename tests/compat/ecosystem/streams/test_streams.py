"""Kafka Streams gives an exact result while brokers and the application are killed."""

import collections
import shutil

import pytest

from tests.support.ecosystem.results import Tail, create_topics, read_topic, wait_on
from tests.support.ecosystem.streams.customers import Customers
from tests.support.ecosystem.streams.shop import PARTITIONS, Shop

pytestmark = pytest.mark.timeout(900)

CHANGELOGS = {
    f"shop-{store}-changelog-{partition}"
    for store in ("counts", "paid-this-join-store", "paid-other-join-store")
    for partition in PARTITIONS
}
SETTINGS = {
    "min.insync.replicas": 2,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
}


def test_the_result_is_exact_despite_kills(make_cluster, tmp_path):
    cluster = make_cluster(settings=SETTINGS)
    bootstrap = cluster.bootstrap
    topics = "orders", "payments", "order-counts", "paid-orders"
    create_topics(bootstrap, *topics, partitions=len(PARTITIONS))

    with Shop(bootstrap, tmp_path) as shop:
        # Input flows throughout, and new output is committed before and after every kill.
        with Customers(bootstrap) as customers:
            shop.wait_for_progress()

            # Among them they are the controller, both coordinators and every leader.
            for broker_id in cluster.broker_ids:
                cluster.kill(broker_id)
                shop.wait_for_progress()
                cluster.start(broker_id)

            # With its directory it keeps its transactional id, and can fence the open transaction.
            # Without, it gets a new one, and the coordinator has to time the transaction out.
            for loses_directory in False, True:
                shop.kill_in_a_transaction()
                if loses_directory:
                    shutil.rmtree(shop.state)
                shop.start()
                shop.wait_for_progress()
                assert shop.restored_changelogs() == CHANGELOGS

        counts, pairs = customers.expected_counts(), customers.expected_pairs()
        steps = sum(map(len, counts.values()))
        wait_for_records(shop, bootstrap, "order-counts", steps)
        wait_for_records(shop, bootstrap, "paid-orders", len(pairs))
        shop.child.stop()

    found = collections.defaultdict(list)
    for customer, count in texts(read_topic(bootstrap, "order-counts")):
        found[customer].append(int(count))
    assert found == counts
    assert sorted(texts(read_topic(bootstrap, "paid-orders"))) == pairs
    # The kills did leave aborted records for the reads above to skip.
    assert len(read_topic(bootstrap, "order-counts", "read_uncommitted")) > steps


def wait_for_records(shop, bootstrap, topic, count):
    with Tail(bootstrap, topic) as tail:
        wait_on(shop.child, lambda: len(tail.so_far()) >= count, f"{count} records in {topic}")


def texts(messages):
    return [(each.key().decode(), each.value().decode()) for each in messages]
