"""A tour of every page, in another browser and on another Kafka."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import expect

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin
from tests.support.apache_kafka.cluster import KafkaCluster
from tests.support.applications import Shop
from tests.support.dashboard import kl_ui, write, write_and_abort
from tests.support.pages import card, checked_page, replica, submit
from tests.support.zookeeper import local_zookeeper

MACOS_FIREFOX = "/Applications/Firefox.app/Contents/MacOS/firefox"
OFFLINE = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # The pages are at an IP address, so nothing else is in reach.
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}


@pytest.fixture
def firefox_page(driver):
    names = os.environ.get("KL_FIREFOX", "firefox"), "firefox-esr", MACOS_FIREFOX
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "Firefox is missing. Install it, or give its path in $KL_FIREFOX."
    # This channel drives an ordinary Firefox, rather than Playwright's own build.
    options = {"channel": "moz-firefox", "executable_path": path, "firefox_user_prefs": OFFLINE}
    with driver.firefox.launch(**options) as browser, checked_page(browser) as page:
        yield page


def tour(page, url, bootstrap, topic):
    page.goto(url)
    expect(card(page, 1)).to_contain_text("Up")
    submit(page, "New topic", "Create", name=topic)
    expect(page.locator("dialog")).to_be_hidden()
    page.get_by_label("Filter topics").fill(f"{topic}-0")
    expect(page.locator("[data-partition]")).to_contain_text(["Leader"])
    page.reload()
    expect(page.get_by_label("Filter topics")).to_have_value(f"{topic}-0")
    page.get_by_title(f"{topic}-0").click()
    submit(page, "Send a record", "Send", value="Earl Grey")
    expect(page.locator(".records")).to_contain_text("Earl Grey")

    write(bootstrap, topic, 9)
    with Admin(bootstrap) as admin:
        admin.alter_group_offsets(topic, {TopicPartition(topic, 0): 4})
    page.get_by_role("link", name="Groups").click()
    page.get_by_role("link", name=topic).click()
    expect(page.locator(".title")).to_contain_text("lag 6")
    submit(page, "Reset offsets", "Reset", to="offset", offset="1")
    expect(page.locator(".title")).to_contain_text("lag 9")

    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".events")).to_contain_text(topic)
    page.get_by_role("link", name="ZooKeeper").click()
    expect(page.locator("pre")).to_contain_text("brokerid")


def test_in_firefox(firefox_page, dashboard, bootstrap, full_dashboard, platform, topic):
    page = firefox_page
    tour(page, dashboard.url, bootstrap, topic)

    write(platform.bootstrap, topic, 2)
    page.goto(f"{full_dashboard.url}/#/sql")
    page.get_by_label("Statements").fill(f"PRINT '{topic}' FROM BEGINNING;")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator(".results")).to_contain_text("Live 2 rows")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".results")).to_contain_text("Stopped 2 rows")


@pytest.mark.needs_java
def test_on_apache_kafka(page, tmp_path, topic):
    with contextlib.ExitStack() as stack:
        zookeeper = stack.enter_context(contextlib.ExitStack())
        address = zookeeper.enter_context(local_zookeeper(tmp_path))
        kafka = stack.enter_context(KafkaCluster(tmp_path, address, 2))
        dashboard = stack.enter_context(kl_ui(kafka.bootstrap))
        tour(page, dashboard.url, kafka.bootstrap, topic)

        write_and_abort(kafka.bootstrap, "paid", aborted=150)
        with Admin(kafka.bootstrap) as admin:
            for group, offset in ("done", 1), ("new", 0):
                admin.alter_group_offsets(group, {TopicPartition("paid", 0): offset})
        for group, lag in ("done", 0), ("new", 1):
            page.goto(f"{dashboard.url}/#/group/{group}")
            expect(page.locator(".title")).to_contain_text(f"{group}Emptylag {lag} ·")

        shop = Shop(kafka.bootstrap, "shop", tmp_path)
        shop.order(5)
        with shop.worker():
            page.goto(f"{dashboard.url}/#/application/shop")
            expect(page.locator(".title")).to_contain_text("Runninglag 0 · 1 worker")

        with Admin(kafka.bootstrap) as admin:
            admin.create_topic("orders", replication_factor=2, configs={"min.insync.replicas": 2})
        page.get_by_role("link", name="Cluster").click()
        expect(page.locator('[data-partition="orders-0"] .follower')).to_have_text("In sync?")
        kafka.stop(2)
        expect(replica(page, 2)).to_contain_text("Offline")
        expect(page.locator('[data-partition="orders-0"]')).to_contain_text("acks=all refused")

        zookeeper.close()
        expect(page.locator("h1")).to_have_text("ZooKeeper has stopped answering")
        for tab in "Groups", "Timeline":
            page.get_by_role("link", name=tab).click()
            expect(page.locator("#banner")).to_contain_text("ZooKeeper has stopped answering")
