from playwright.sync_api import expect

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Producer
from tests.support.dashboard import kl_ui, write
from tests.support.pages import card, fill, submit
from tests.support.wait import wait_until


def test_a_reset_shows_its_effect_first(page, dashboard, bootstrap, topic):
    first, second = TopicPartition(topic, 0), TopicPartition(topic, 1)
    with Admin(bootstrap) as admin, Producer(bootstrap) as producer:
        admin.create_topic(topic, partitions=2)
        for partition in [0] * 10 + [1] * 20:
            producer.send(topic, b"x", partition=partition)
        producer.flush()
        admin.alter_group_offsets(topic, {first: 4})
    page.goto(f"{dashboard.url}/#/group/{topic}")
    expect(page.locator(".title")).to_contain_text("lag 26")

    page.get_by_role("button", name="Reset offsets").click()
    rows = page.locator(".plan tbody tr")
    fill(page, to="offset", offset="999")
    expect(rows.nth(0).locator("td")).to_contain_text(["4", "10", "Skips 6That is past the end"])
    expect(rows.nth(1).locator("td")).to_contain_text(["none", "20", "Skips 20"])
    expect(page.locator(".notice")).to_contain_text("pass over 26 records")
    fill(page, partition="2")
    expect(page.locator("dialog .problem")).to_contain_text("There is no partition 2")

    fill(page, offset="-1", partition="1", to="latest")  # The bad offset no longer applies.
    expect(rows).to_have_count(1)
    page.locator("dialog").get_by_role("button", name="Reset").click()
    expect(page.locator("#toast")).to_contain_text("Records skipped: 20")
    with Admin(bootstrap) as admin:
        assert admin.list_group_offsets(topic) == {first: 4, second: 20}


def test_a_refused_reset_that_was_edited_meanwhile_is_planned_again(
    page, dashboard, bootstrap, topic
):
    write(bootstrap, topic, 10)
    with Admin(bootstrap) as admin:
        admin.alter_group_offsets(topic, {TopicPartition(topic, 0): 4})
    held = []
    page.route("**/api/reset-offsets", lambda route: held.append(route))
    page.goto(f"{dashboard.url}/#/group/{topic}")
    # Until the dashboard has read the topic's settings, its counts say "at most".
    expect(page.locator(".title")).to_contain_text("lag 6")
    submit(page, "Reset offsets", "Reset", to="latest")
    expect(page.get_by_role("button", name="Waiting")).to_be_visible()
    fill(page, to="earliest")
    wait_until(lambda: page.title() and held, "the request")[0].abort()
    expect(page.locator(".plan")).to_contain_text("Reads 4 again")
    expect(page.locator("dialog .problem")).to_contain_text("not answering")


def test_cancel_drops_a_slow_send_and_spares_the_next_form(page, make_cluster):
    cluster = make_cluster(brokers=1, settings={"zookeeper.session.timeout.ms": 20_000})
    write(cluster.bootstrap, "orders", 1)
    with kl_ui(cluster.bootstrap) as dashboard:
        page.goto(f"{dashboard.url}/#/topic/orders")
        expect(page.get_by_role("button", name="Send a record")).to_be_visible()
        cluster.pause(1)
        submit(page, "Send a record", "Send", value="cancelled")
        expect(page.get_by_role("button", name="Waiting")).to_be_focused()
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Send a record").click()
        fill(page, value="wanted")
        cluster.resume(1)
        write(cluster.bootstrap, "orders", 1)
        expect(page.locator("[data-partition] .num")).to_contain_text("2")
        expect(page.locator("dialog [name=value]")).to_have_value("wanted")
        page.locator("dialog").get_by_role("button", name="Send").click()
        expect(page.locator("#toast")).to_contain_text("at offset 2.")


def test_cancel_drops_a_slow_create_and_spares_the_next_form(page, make_cluster):
    cluster = make_cluster(brokers=1, settings={"zookeeper.session.timeout.ms": 20_000})
    with kl_ui(cluster.bootstrap) as dashboard:
        page.goto(dashboard.url)
        expect(card(page, 1)).to_contain_text("Up")
        cluster.pause(1)
        submit(page, "New topic", "Create", name="cancelled")
        expect(page.get_by_role("button", name="Waiting")).to_be_focused()
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="New topic").click()
        fill(page, name="wanted")
        cluster.resume(1)
        write(cluster.bootstrap, "later", 1)
        expect(page.locator("[data-partition] a")).to_have_text(["later-0"])
        expect(page.locator("dialog [name=name]")).to_have_value("wanted")
        page.locator("dialog").get_by_role("button", name="Create").click()
        expect(page.locator("#toast")).to_have_text("Created wanted.")
    with Admin(cluster.bootstrap) as admin:
        assert sorted(topic.name for topic in admin.describe_topics()) == ["later", "wanted"]


def test_refusals_name_their_cause(page, dashboard, bootstrap, topic):
    refusal = page.locator("dialog .problem")
    page.goto(dashboard.url)
    submit(page, "New topic", "Create", name=topic, partitions="20000")
    expect(refusal).to_have_text("The value for partitions must be at most 10000.")
    expect(page.get_by_role("button", name="Create")).to_be_focused()

    write(bootstrap, topic, 1)
    page.goto(f"{dashboard.url}/#/topic/{topic}")
    page.get_by_role("button", name="Send a record").click()
    page.locator("dialog [name=key]").evaluate("input => input.value = 'x '.repeat(1.1e6)")
    page.locator("dialog").get_by_role("button", name="Send").click()
    expect(refusal).to_contain_text("2 MiB at most")
