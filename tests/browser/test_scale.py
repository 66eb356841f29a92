from playwright.sync_api import expect

from kafkalite.protocol.messages.create_topics import (
    CREATE_TOPICS,
    CreatableTopic,
    CreateTopicsRequest,
)
from tests.support.dashboard import kl_ui
from tests.support.wire import Wire

QUICK_MS = 5000


def test_a_thousand_topics_stay_usable(page, make_cluster):
    cluster = make_cluster(brokers=1)
    topics = [CreatableTopic(f"topic-{number:03}", 1, 1) for number in range(1000)]
    with Wire(cluster.bootstrap) as wire:
        for first in range(0, 1000, 100):
            wire.call(CREATE_TOPICS, CreateTopicsRequest(topics[first : first + 100], 30_000))
    with kl_ui(cluster.bootstrap) as dashboard:
        page.goto(dashboard.url)
        expect(page.locator(".title")).to_contain_text("1,000 topics")
        rows = page.locator("[data-partition]")
        expect(rows).to_have_count(30)

        page.get_by_role("button", name="Next").click()
        expect(rows.first).to_contain_text("topic-030", timeout=QUICK_MS)
        page.get_by_label("Filter topics").press_sequentially("987", delay=300)
        expect(rows).to_have_count(1, timeout=QUICK_MS)
        rows.get_by_role("link").click()
        expect(page.locator("h1")).to_have_text("topic-987", timeout=QUICK_MS)

        page.get_by_role("link", name="ZooKeeper").click()
        page.get_by_role("button", name="topics").click()
        expect(page.get_by_text("800 more")).to_be_visible()
        page.get_by_label("Filter long lists").fill("987")
        expect(page.get_by_role("button", name="topic-987")).to_be_visible(timeout=QUICK_MS)
