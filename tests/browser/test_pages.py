from playwright.sync_api import expect

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.local.cluster import LocalCluster
from tests.support.dashboard import kl_ui, write
from tests.support.pages import submit

MARKUP = '<img src=x class=planted onerror="throw 1"></pre><b class=planted>&amp;</b>'


def test_creating_sending_tailing_and_searching(page, dashboard, bootstrap, topic):
    page.goto(dashboard.url)
    submit(page, "New topic", "Create", name="not a name")
    expect(page.locator("dialog .problem")).to_contain_text("Cannot create topic")
    page.keyboard.press("Escape")
    submit(page, "New topic", "Create", name=topic, partitions="2")
    page.get_by_title(f"{topic}-1").click()

    rows = page.locator(".records summary")
    submit(page, "Send a record", "Send", key="ada", value='{"cups": 2}', format="msgpack")
    expect(rows).to_contain_text(['adamsgpack{ "cups": 2 }'])

    page.get_by_role("button", name="Tail").click()
    with Producer(bootstrap) as producer:
        for count, value in enumerate([b"\xff\x00", b'{"tea": true}'], start=2):
            producer.send(topic, value)
            expect(rows).to_have_count(count)
    expect(rows).to_contain_text(['JSON{ "tea": true }', "binaryff 00", "msgpack"])

    page.get_by_label("Value contains").fill("TEA")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("JSON")


def test_markup_in_records_and_names_stays_text(page, dashboard, bootstrap, topic):
    def shows_text(selector, times):
        expect(page.locator(selector).filter(has_text=MARKUP)).to_have_count(times)
        expect(page.locator(".planted")).to_have_count(0)

    data = MARKUP.encode()
    with Producer(bootstrap) as producer:
        producer.send(topic, data, key=data, headers=[(MARKUP, data)])
    page.goto(f"{dashboard.url}/#/topic/{topic}")
    page.locator(".records summary").click()
    shows_text("summary .mono, .whole h4, .whole pre", 6)

    with Consumer(bootstrap, group=MARKUP, client_id=MARKUP, offset_reset="earliest") as consumer:
        consumer.subscribe(topic)
        consumer.poll()
        page.get_by_role("link", name="Groups").click()
        page.get_by_role("link", name=MARKUP).click()
        shows_text("h1, td, th", 4)  # the group, the partition's owner, the member and its client
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".events")).to_contain_text(MARKUP)
    expect(page.locator(".planted")).to_have_count(0)


def test_a_name_cannot_turn_the_text_round(page, dashboard, bootstrap, topic):
    write(bootstrap, topic, 1)
    with Admin(bootstrap) as admin:
        admin.alter_group_offsets("gni\u202ellib", {TopicPartition(topic, 0): 0})
    page.goto(f"{dashboard.url}/#/groups?filter=gni")
    page.get_by_role("link", name=r"gni\u202ellib").click()
    expect(page.locator(".title")).to_contain_text("lag 1")


def test_resetting_offsets_needs_the_token(page, bootstrap, topic):
    with Producer(bootstrap) as producer, Admin(bootstrap) as admin:
        for _ in range(5):
            producer.send(topic, b"").wait()
        admin.alter_group_offsets(topic, {TopicPartition(topic, 0): 5})
    with kl_ui(bootstrap, "--token", "sesame") as dashboard:
        page.goto(f"{dashboard.url}/#/group/{topic}")
        expect(page.locator(".title")).to_contain_text("lag 0")
        expect(page.get_by_role("button", name="Reset offsets")).to_have_count(0)
        submit(page, "Unlock changes", "Unlock", token="sesame")
        submit(page, "Reset offsets", "Reset", to="offset", offset="2")
        expect(page.locator(".title")).to_contain_text("lag 3")


def test_the_znode_tree_opens(page, dashboard, shared_cluster):
    page.goto(f"{dashboard.url}/#/zookeeper")
    page.get_by_role("button", name="2", exact=True).click()
    expect(page.locator("pre")).to_contain_text(shared_cluster.address(2))
    expect(page.get_by_text("Ephemeral")).to_be_visible()


def test_a_secured_cluster_opens_only_with_its_token(page, tmp_path):
    with LocalCluster(tmp_path) as cluster:
        cluster.up(brokers=1, port=0, embedded=True, secure=True)
        url = cluster.dashboard.start()
        address = url.partition("#")[0]
        page.goto(address)
        expect(page.locator("#banner")).to_contain_text("kl-cluster status")
        expect(page.locator("#page")).to_be_empty()

        page.goto(url)
        expect(page.get_by_role("article", name="Broker 1")).to_contain_text("Up")
        expect(page).to_have_url(f"{address}#/")
        page.reload()
        expect(page.get_by_role("button", name="New topic")).to_be_visible()

        page.evaluate("sessionStorage.clear()")
        submit(page, "Enter the token", "Unlock", token=url.partition("#token=")[2])
        expect(page.locator("#banner")).to_be_empty()
