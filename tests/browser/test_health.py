"""What the cluster page says when things are broken, or cannot be known."""

import pytest
from playwright.sync_api import expect

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.server import ServerProcess, zookeeper_files
from tests.support.dashboard import Dashboard, write
from tests.support.pages import card, press, replica
from tests.support.wait import wait_until


def test_stopped_writes_are_announced_and_the_worst_comes_first(page, make_cluster):
    cluster = make_cluster()
    with Admin(cluster.bootstrap) as admin:
        admin.create_topic("lenient")
        admin.create_topic("strict", configs={"min.insync.replicas": 3})
    cluster.kill(3)
    page.goto(cluster.dashboard.start())
    expect(page.locator("h1")).to_have_text("Writes have stopped on 1 partition")
    expect(page.locator(".explanation")).to_contain_text("acks=all is refused")
    page.get_by_role("button", name="In trouble").click()
    expect(page.locator("[data-partition] th")).to_contain_text(
        ["strict-0acks=all refused", "lenient-0"]
    )
    expect(page.locator('[data-partition="strict-0"] [data-broker="3"]')).to_have_text("Offline?")


def test_with_every_broker_gone_nothing_is_claimed(page, make_cluster):
    cluster = make_cluster(brokers=2)
    write(cluster.bootstrap, "shop-streams-info", 1)
    cluster.kill(1)
    cluster.kill(2)
    page.goto(cluster.dashboard.start())
    expect(page.locator("h1")).to_have_text("No broker is answering")
    expect(page.get_by_text("Not known")).to_be_visible()
    page.get_by_role("link", name="ZooKeeper").click()
    expect(page.get_by_role("button", name="topics")).to_be_visible()
    page.go_back()

    press(page, 1, "Restart")
    press(page, 2, "Restart")
    expect(page.locator("h1")).to_have_text("Every replica is in sync")
    expect(page.locator(".throughput")).to_contain_text("records/s")
    press(page, 1, "Pause")
    press(page, 2, "Pause")
    expect(page.locator("h1")).to_have_text("No broker is answering")
    for claim in "Controller", "Session still open", "records/s":
        assert claim not in page.locator("#page").inner_text()
    page.get_by_role("link", name="Streams", exact=True).click()
    expect(page.get_by_role("row", name="shop")).to_contain_text("Unknown")


def test_groups_whose_coordinator_is_gone_are_not_denied(page, make_cluster):
    cluster = make_cluster(brokers=2, settings={"offsets.topic.replication.factor": 1})
    write(cluster.bootstrap, "orders", 1)
    with Admin(cluster.bootstrap) as admin:
        admin.alter_group_offsets("billing", {TopicPartition("orders", 0): 1})
        coordinator = admin.describe_group("billing").coordinator.id
    cluster.kill(coordinator)
    url = cluster.dashboard.start()
    page.goto(url)
    expect(card(page, 3 - coordinator)).to_contain_text("Up")
    page.goto(f"{url}/#/group/billing")
    expect(page.locator(".empty")).to_contain_text("Not knownA coordinator is not answering")
    page.get_by_role("link", name="Groups").click()
    expect(page.locator(".panel .empty strong")).to_have_text("Not known")
    cluster.start(coordinator)
    expect(page.get_by_role("link", name="billing")).to_be_visible()
    expect(page.get_by_text("may be missing")).to_have_count(0)
    cluster.kill(coordinator)
    expect(page.locator("td[data-label=Members]")).to_have_text("\N{EN DASH}")


@pytest.mark.needs_java
def test_without_zookeeper_it_says_why_there_is_no_failover(page, tmp_path):
    with LocalCluster(tmp_path) as cluster:
        cluster.up(brokers=2, port=0, embedded=False)
        write(cluster.bootstrap, "orders", 1)
        dashboard = Dashboard(cluster.dashboard.start())
        (row,) = wait_until(lambda: dashboard.get("partitions")["rows"], "the partition")
        page.goto(dashboard.url)
        ServerProcess(zookeeper_files(tmp_path)).kill()
        expect(page.locator("h1")).to_have_text("The brokers have lost ZooKeeper")

        press(page, row["leader"], "Kill")
        expect(card(page, row["leader"])).to_contain_text("Down")
        expect(replica(page, row["leader"])).to_contain_text("Offline")
        expect(page.locator(".explanation")).to_contain_text("a broker that dies is not replaced")
        expect(page.locator(".explanation")).to_contain_text("1 partition with a silent leader")
        page.get_by_role("link", name="Groups").click()
        expect(page.locator("#banner")).to_contain_text("The brokers have lost ZooKeeper")
        page.get_by_role("link", name="ZooKeeper").click()
        expect(page.locator("#banner")).to_contain_text("Cannot read ZooKeeper")
        cluster.down(abruptly=True)
