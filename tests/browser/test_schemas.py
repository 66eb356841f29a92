import socket

from playwright.sync_api import expect

from kafkalite.client.blocking import Admin, Producer
from kafkalite.local.ports import HOST
from kafkalite.web.server import url
from tests.support.dashboard import kl_ui, order_schema
from tests.support.pages import MARKUP, assert_fits, fill


def test_a_subject_shows_its_versions_as_text(page, full_dashboard, registry, topic):
    name = f"{topic}{MARKUP}"
    registry.register(name, order_schema(doc=MARKUP))
    page.goto(full_dashboard.url)
    page.get_by_role("link", name="Schemas", exact=True).click()
    page.get_by_label("Filter subjects").fill("nothing has this")
    expect(page.get_by_text("No match")).to_be_visible()
    page.get_by_label("Filter subjects").fill(topic)
    expect(page.get_by_role("link", name=name)).to_be_visible()
    assert_fits(page)
    page.get_by_role("link", name=name).click()
    expect(page.locator("pre")).to_contain_text(MARKUP)

    registry.register(name, order_schema({"name": "note", "type": "string", "default": ""}))
    page.get_by_role("button", name="Changes since version 1").click()
    expect(page.locator("del")).to_contain_text([MARKUP])
    expect(page.locator("ins", has_text='"note"')).to_be_visible()
    assert_fits(page)
    page.get_by_role("button", name="1", exact=True).click()
    page.reload()
    expect(page.locator("h2")).to_contain_text("Version 1")
    expect(page.locator("main img")).to_have_count(0)


def test_a_record_is_sent_and_read_by_its_schema(page, platform, full_dashboard, registry, topic):
    id = registry.register(f"{topic}-value", order_schema())
    with Admin(platform.bootstrap) as admin:
        admin.create_topic(topic)
    page.goto(f"{full_dashboard.url}/#/topic/{topic}")
    page.get_by_role("button", name="Send a record").click()
    expect(page.locator("dialog [name=format]")).to_have_value("schema")
    send = page.locator("dialog").get_by_role("button", name="Send")
    fill(page, key="plain", value='{"id": "one", "item": "tea"}')
    send.click()
    expect(page.locator("dialog .problem")).to_contain_text("does not fit version 1")
    fill(page, value='{"id": 9007199254740993, "item": "tea"}')
    send.click()

    row = page.locator(".records summary")
    expect(row).to_contain_text(["Avro"])
    expect(row).to_contain_text('"id": 9007199254740993')
    row.click()
    page.get_by_role("link", name=f"schema {id}").click()
    page.get_by_role("link", name=f"{topic}-value").click()
    expect(page.locator("pre")).to_contain_text('"item"')


def test_a_search_without_the_registry_does_not_deny_a_match(page, platform, registry, topic):
    codec = registry.codec(registry.register(topic, order_schema()))
    with Producer(platform.bootstrap) as producer:
        producer.send(topic, codec.encode({"id": 77, "item": "tea"}))
    with (
        socket.create_server((HOST, 0)) as silent,
        kl_ui(platform.bootstrap, "--schema-registry", url(silent)) as dashboard,
    ):
        page.goto(f'{dashboard.url}/#/topic/{topic}?value="id": 77')
        expect(page.locator(".notes")).to_contain_text("does not answer")
        expect(page.locator(".empty")).to_contain_text("Not known")


def test_without_a_registry_it_says_how_to_get_one(page, dashboard):
    for address in "subjects", "subject/orders-value", "schema/1":
        page.goto(f"{dashboard.url}/#/{address}")
        expect(page.locator(".empty")).to_contain_text("kl-cluster up --with registry")
