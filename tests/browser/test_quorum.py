from playwright.sync_api import expect

from kafkalite.local.cluster import LocalCluster
from tests.support.dashboard import kl_ui


def test_the_quorum_is_followed_through_an_election(page, tmp_path):
    with LocalCluster(tmp_path) as cluster:
        cluster.up(port=0, kraft=True)
        cluster.dashboard.start(port=0, detach=False)
        page.goto(cluster.dashboard.url)
        page.get_by_role("link", name="Quorum").click()
        leader = page.locator("tbody tr", has_text="leader")
        expect(leader).to_have_count(1)
        expect(leader.locator(".entries .chip").first).to_be_visible()
        first = int(leader.locator(".chip").first.inner_text())

        cluster.kill(first)
        expect(page.locator("tbody tr").nth(first - 1)).to_contain_text("not answering")
        expect(leader).to_have_count(1)
        with kl_ui(cluster.bootstrap) as elsewhere:
            page.goto(f"{elsewhere.url}/#/quorum")
            expect(page.locator("tbody tr")).to_have_count(3)
            expect(leader).to_have_count(1)
            cluster.kill(cluster.running_brokers()[0])
            expect(page.locator(".banner").first).to_contain_text("have lost the quorum")
        cluster.down(abruptly=True)
