import contextlib

import msgpack
import pytest
from playwright.sync_api import expect

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Producer
from tests.support.dashboard import kl_ui
from tests.support.pages import submit
from tests.support.wait import wait_until

START = 1_738_324_800_000  # noon on 2025-01-31


@pytest.fixture
def admin(bootstrap, topic):
    with Admin(bootstrap) as opened:
        opened.create_topic(topic, partitions=1, configs={"retention.ms": -1})
        yield opened


@pytest.fixture
def producer(bootstrap, admin):
    with Producer(bootstrap) as opened:
        yield opened


@pytest.fixture
def visit(page, dashboard, topic, producer):
    """Opens the topic's page, and gives its rows."""

    def visit(query=""):
        producer.flush()
        page.goto(f"{dashboard.url}/#/topic/{topic}{query}")
        return page.locator(".records summary")

    return visit


def search(page, **fields):
    for name, text in fields.items():
        page.locator(f'.search [name="{name}"]').fill(text)
    page.get_by_role("button", name="Search").click()


def test_transactions_are_marked_and_what_is_hidden_is_explained(
    page, visit, bootstrap, topic, producer
):
    with Producer(bootstrap, transactional_id=topic) as transactional:
        with transactional.transaction():
            transactional.send(topic, b"kept")
        with contextlib.suppress(InterruptedError), transactional.transaction():
            transactional.send(topic, b"dropped").wait()
            raise InterruptedError
        with transactional.transaction():
            transactional.send(topic, b"pending").wait()
            producer.send(topic, b"behind")
            rows = visit("?tail=true")
            expect(rows).to_contain_text(["kept"])
            expect(rows).to_have_count(1)
            for note in "holds back partition 0 from offset 4", "aborted", "Offsets skip":
                expect(page.locator(".notes")).to_contain_text(note)
            page.get_by_label("Transactions").select_option("all")
            expect(page.locator(".records .mark")).to_have_text(["held back", "open", "aborted"])
    expect(page.locator(".records .mark")).to_have_text(["aborted"])
    expect(rows).to_have_count(4)


def test_lag_after_transactions_is_a_bound_until_it_is_none(
    page, dashboard, bootstrap, topic, admin
):
    with Producer(bootstrap, transactional_id=topic) as producer:
        for _ in range(2):
            with producer.transaction():
                producer.send(topic, b"kept")
        with contextlib.suppress(InterruptedError), producer.transaction():
            producer.send(topic, b"dropped").wait()
            raise InterruptedError
    admin.alter_group_offsets(topic, {TopicPartition(topic, 0): 0})
    page.goto(f"{dashboard.url}/#/group/{topic}")
    expect(page.locator(".title")).to_contain_text("lag at most 3 ")
    submit(page, "Reset offsets", "Reset", to="latest")
    expect(page.locator("#toast")).to_contain_text("skipped: at most 3. To be read again: 0.")
    admin.alter_group_offsets(topic, {TopicPartition(topic, 0): 3})
    expect(page.locator("td[data-label=Committed]")).to_have_text("3")
    expect(page.locator(".title")).to_contain_text("lag 0 ")


def test_a_search_by_time_finds_records_that_are_out_of_order(page, visit, topic, producer):
    producer.send(topic, b"an hour ahead", timestamp=START + 3_600_000)
    for n in range(40):
        producer.send(topic, b"%d" % n, timestamp=START + n)
        producer.send(topic, b"later", timestamp=START + 1500)
    rows = visit("?since=2025-01-31T12:00:00&until=2025-01-31T12:00:00")
    expect(rows).to_have_count(40)
    expect(page.get_by_role("button", name="Look further")).to_have_count(0)


def test_what_is_shown_can_be_found_and_survives_a_reload(page, visit, topic, producer):
    order = {"status": "paid"}
    values = [rb'{"status":"paid","to":"\u0416"}', msgpack.packb(order), b"\xfe\x00", b"paid"]
    for value in values:
        producer.send(topic, value)
    rows = visit()
    for text, count in ('"status": "paid"', 2), ("FE 00", 1), ("nowhere", 0), ("ж", 1):
        search(page, value=text)
        expect(rows).to_have_count(count)
        if not count:
            expect(page.locator(".empty strong")).to_have_text("No match")
    page.reload()
    expect(page.get_by_label("Value contains")).to_have_value("ж")
    expect(rows).to_contain_text(['"to": "Ж"'])


def test_a_partition_whose_leader_returns_is_not_left_out(page, make_cluster):
    cluster = make_cluster(2)
    with Admin(cluster.bootstrap) as admin, Producer(cluster.bootstrap) as producer:
        admin.create_topic("t", assignment=[[1], [2]])
        for n in range(70):
            producer.send("t", b"", partition=int(n >= 60))
    cluster.stop(2)
    rows, further = (
        page.locator(".records summary"),
        page.get_by_role("button", name="Look further"),
    )
    with kl_ui(cluster.address(1)) as dashboard:
        page.goto(f"{dashboard.url}/#/topic/t")
        expect(rows).to_have_count(50)
        further.click()
        expect(rows).to_have_count(60)
        expect(page.locator(".notes")).to_contain_text("t-1 has no leader")
        # With nothing to show, a page tries again by itself.
        other = page.context.new_page()
        other.goto(f"{dashboard.url}/#/topic/t?partition=1")
        expect(other.locator(".empty strong")).to_have_text("Not known")
        cluster.start(2)
        expect(other.locator(".records summary")).to_have_count(10)
        wait_until(lambda: not dashboard.post("records", topic="t")["problems"], "the leader")
        further.click()
        expect(rows).to_have_count(70)
        expect(page.locator(".notes")).to_be_empty()
        expect(further).to_have_count(0)


@pytest.mark.parametrize("query", ["?tail=true", ""])
def test_a_topic_that_is_created_again_shows_only_its_own(
    visit, bootstrap, topic, admin, producer, query
):
    for _ in range(2):
        producer.send(topic, b"old")
    rows = visit(query)
    expect(rows).to_have_count(2)
    admin.delete_topic(topic)
    admin.create_topic(topic, partitions=1)
    with Producer(bootstrap) as fresh:
        fresh.send(topic, b"new")
    expect(rows.filter(has_text="old")).to_have_count(0)
    if query:
        expect(rows).to_contain_text(["new"])


def test_an_open_row_stays_open_while_tailing(page, visit, topic, producer):
    producer.send(topic, b"first")
    rows = visit("?tail=true")
    rows.click()
    producer.send(topic, b"second").wait()
    expect(rows).to_have_count(2)
    expect(page.locator(".records [open] pre")).to_have_text(["first"])


def test_looking_further_after_a_deletion_gives_the_rest(page, visit, topic, admin, producer):
    for n in range(200):
        producer.send(topic, b"%d" % n)
    rows = visit()
    expect(rows).to_have_count(50)
    admin.delete_records(TopicPartition(topic, 0), before=120)
    page.get_by_role("button", name="Look further").click()
    expect(rows).to_have_count(80)
    expect(page.locator(".notes .problem")).to_have_count(0)
    expect(page.get_by_role("button", name="Look further")).to_have_count(0)


def test_bytes_are_shown_for_what_they_are_on_a_phone(page, visit, topic, producer):
    page.set_viewport_size({"width": 390, "height": 800})
    for n in 1001, 1002:
        value, headers = "a\u202eb\u200b".encode(), [("long", b"h" * 600 + b"end")]
        producer.send(topic, value, key=n.to_bytes(8), headers=headers)
    rows = visit()
    expect(rows.locator(".key")).to_have_text(["integer1002", "integer1001"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    label = "row => getComputedStyle(row.children[1], '::before').content"
    assert "Offset" in rows.first.evaluate(label)
    rows.first.click()
    parts = page.locator(".records [open] pre")
    expect(parts).to_have_text(["1002", r"a\u202eb\u200b", "h" * 600 + "end"])
    page.locator(".records [open]").get_by_role("button", name="Raw bytes").click()
    expect(parts).to_contain_text(["00 00 03 ea", "61 e2 80 ae 62 e2 80 8b", "65 6e 64"])
    page.get_by_text("More choices").click()
    page.get_by_label("Keys as").select_option("binary")
    expect(rows.locator(".key")).to_contain_text(["03 ea", "03 e9"])
