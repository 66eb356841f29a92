import pytest
from playwright.sync_api import expect

from kafkalite.client.blocking import Admin, Producer
from tests.support.dashboard import kl_ui
from tests.support.pages import card, press, replica

NOTE_STATES = """card => {
    window.states = [];
    const note = () => states.push(card.querySelector(".dot").textContent);
    new MutationObserver(note).observe(card, { subtree: true, characterData: true });
}"""


@pytest.fixture
def cluster(make_cluster, page):
    """Three brokers and one partition, on the screen."""
    cluster = make_cluster(settings={"auto.leader.rebalance.enable": "false"})
    write(cluster, 5)
    page.goto(cluster.dashboard.start())
    return cluster


def write(cluster, count):
    with Producer(cluster.bootstrap) as producer:
        for _ in range(count):
            producer.send("orders", b"tea")


def leader(cluster):
    with Admin(cluster.bootstrap) as admin:
        return admin.describe_topics("orders")[0].partitions[0].leader


def test_a_leader_killed_from_the_page_is_replaced(page, cluster):
    old = leader(cluster)
    expect(replica(page, old)).to_have_attribute("title", "Log end offset 5")
    expect(replica(page, old)).to_have_text("Leader")

    press(page, old, "Kill")
    expect(replica(page, old)).to_have_text("Offline")
    assert cluster.broker(old).state == "stopped"
    new = leader(cluster)
    expect(replica(page, new)).to_have_text("Leader")
    expect(page.locator(".events")).to_contain_text(f"Broker {new} replaces {old} as leader")
    expect(page.locator("h1")).to_have_text("1 partition under-replicated")
    write(cluster, 3)
    expect(replica(page, old)).to_have_text("Offline≈ \N{MINUS SIGN}3")

    page.evaluate(NOTE_STATES, card(page, old).element_handle())
    restart = card(page, old).get_by_role("button", name="Restart")
    restart.dblclick()
    expect(replica(page, old)).to_have_text("In sync")
    expect(card(page, old)).to_contain_text("Up")
    assert set(page.evaluate("states")) <= {"Down", "Joining", "Up"}
    expect(restart).to_be_focused()
    expect(page.locator(".events")).to_contain_text(f"Broker {old} is back in the ISR")


def test_a_paused_controller_does_not_freeze_the_page(page, cluster):
    old = cluster.controller()
    expect(card(page, old)).to_contain_text("Controller")

    press(page, old, "Pause")
    expect(card(page, old)).to_contain_text("Paused")
    expect(page.locator(".events")).to_contain_text("is the new controller")
    expect(card(page, old)).not_to_contain_text("Controller")
    expect(page.locator(".events")).not_to_contain_text("unreachable")

    press(page, old, "Resume")
    expect(page.locator("h1")).to_have_text("Every replica is in sync")


def test_an_unreachable_cluster_is_announced_until_it_is_back(page, make_cluster):
    cluster = make_cluster(brokers=1)
    banner = page.locator("#banner")
    cluster.kill(1)
    with kl_ui(cluster.bootstrap) as dashboard:
        page.goto(dashboard.url)
        expect(banner).to_contain_text("The cluster is unreachable")
        expect(banner).to_contain_text(f"{cluster.bootstrap} refused the connection")

        cluster.start(1)
        expect(page.get_by_role("article", name="Broker 1")).to_contain_text("Up")
        expect(banner).to_be_empty()
        expect(page.get_by_role("button", name="Kill")).to_have_count(0)

        cluster.pause(1)
        expect(banner).to_contain_text("how it looked at")
    expect(banner).to_contain_text("server is not answering")
