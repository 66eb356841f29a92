from contextlib import ExitStack

from playwright.sync_api import expect

from kafkalite.client.blocking import Producer
from tests.support.applications import Shop
from tests.support.pages import MARKUP, assert_fits


def test_an_application_is_followed_through_a_restore_and_a_failure(
    page, platform, full_dashboard, tmp_path
):
    shop = Shop(platform.bootstrap, "shop", tmp_path)
    title = page.locator(".title")
    page.goto(full_dashboard.url)
    page.get_by_role("link", name="Streams", exact=True).click()
    shop.order(40)
    with shop.worker():
        expect(page.get_by_role("row", name="shop")).to_contain_text("5 of 5")
        assert_fits(page)
        page.get_by_role("link", name="shop", exact=True).click()
        expect(title).to_contain_text("Runninglag 0 · 1 worker")
        expect(page.locator(".step.stateful", has_text="count")).to_contain_text("store counts")
        expect(page.locator(".step", has_text="table join")).to_contain_text("shop-prices-table")
        expect(page.locator(".step.topic").last).to_contain_text("shop-counts")
    shop.order(3)
    expect(title).to_contain_text("Stoppedlag 3 · 0 workers")

    # A restore must wait for the outcome of a transaction that is open in its changelog.
    with Producer(platform.bootstrap, transactional_id="holder") as holder, ExitStack() as held:
        held.enter_context(holder.transaction())
        holder.send("shop-counts-changelog", None, key=b"nobody", partition=0).wait()
        with shop.worker("with no state") as worker:
            expect(title).to_contain_text("Restoring")
            bar = page.get_by_role("progressbar")
            expect(bar).to_have_count(1)
            assert 0 < bar.evaluate("bar => bar.position") < 1
            assert_fits(page)
            held.close()
            expect(title).to_contain_text("Runninglag 0")

            shop.order(1, fail=MARKUP)
            expect(title).to_contain_text("Failed")
            expect(page.locator(".notice")).to_contain_text(MARKUP)
            assert worker.failure()
    assert_fits(page)
    page.get_by_role("link", name=shop.orders, exact=True).click()
    expect(page.locator("h1")).to_have_text(shop.orders)


def test_without_applications_it_says_how_to_start_one(page, dashboard):
    page.goto(f"{dashboard.url}/#/applications")
    expect(page.locator(".empty")).to_contain_text("kl-streams run")
