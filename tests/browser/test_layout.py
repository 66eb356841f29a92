"""Finding things, finding them again, and seeing them on a small screen."""

from playwright.sync_api import expect

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin
from tests.support.dashboard import write
from tests.support.pages import PHONE, assert_fits

MORE_TABS = """async () => {
    const { SECTIONS } = await import("./sections.js");
    SECTIONS.push({ title: "Another", pages: { another: null } });
}"""


def test_a_filter_finds_the_closest_and_survives_reload_and_back(page, dashboard, bootstrap, topic):
    with Admin(bootstrap) as admin:
        admin.create_topic(f"all-{topic}")
        admin.create_topic(topic, partitions=2)
    names, box = page.locator("[data-partition] a"), page.get_by_label("Filter topics")
    page.goto(dashboard.url)
    box.fill(f"{topic} ")
    expect(names).to_have_text([f"{topic}-0", f"{topic}-1", f"all-{topic}-0"])
    box.fill(f"{topic}-1")
    expect(names).to_have_text([f"{topic}-1"])

    page.reload()
    expect(names).to_have_text([f"{topic}-1"])
    names.click()
    expect(page.locator("h1")).to_have_text(topic)
    page.go_back()
    expect(box).to_have_value(f"{topic}-1")

    for address in "?filter=nothing+has+this", "groups?filter=nothing+has+this":
        page.goto(f"{dashboard.url}/#/{address}")
        expect(page.get_by_text("No match")).to_be_visible()


def test_a_tapped_znode_shows_its_data_in_sight(page, dashboard, bootstrap, topic):
    write(bootstrap, topic, 1)
    page.set_viewport_size(PHONE | {"height": 500})
    page.goto(f"{dashboard.url}/#/zookeeper")
    page.get_by_role("button", name="topics").click()
    page.get_by_role("button", name=topic).click()
    data = page.locator("pre", has_text="partitions")
    expect(data).to_be_in_viewport()
    page.reload()
    expect(data).to_be_in_viewport()


def test_long_names_and_more_tabs_fit(page, dashboard, bootstrap, topic):
    name = f"company.payments.{topic}.{'x' * 60}"
    write(bootstrap, name, 1)
    with Admin(bootstrap) as admin:
        admin.alter_group_offsets(name, {TopicPartition(name, 0): 0})
    page.set_viewport_size(PHONE)
    page.goto(dashboard.url)
    page.evaluate(MORE_TABS)
    expect(page.get_by_role("link", name="Another", exact=True)).to_be_in_viewport(ratio=1)
    for address in f"?filter={name}", f"topic/{name}", "groups", f"group/{name}":
        page.goto(f"{dashboard.url}/#/{address}")
        expect(page.get_by_role("link", name=name)).to_be_visible()
        assert_fits(page)
