from playwright.sync_api import expect

from kafkalite.client.blocking import Producer
from tests.support.dashboard import kl_ui
from tests.support.pages import MARKUP, assert_fits

SCRIPT = """CREATE STREAM sales (item STRING, cents BIGINT)
  WITH (kafka_topic='sales', value_format='JSON', partitions=1);
CREATE TABLE totals AS SELECT item, SUM(cents) AS cents FROM sales GROUP BY item;
INSERT INTO sales VALUES ('tea', 9007199254740993);
SELECT * FROM totals EMIT CHANGES;"""


def run(page, text):
    page.get_by_label("Statements").fill(text)
    page.get_by_role("button", name="Run", exact=True).click()


def test_a_script_makes_a_query_whose_rows_come_live(page, platform, full_dashboard):
    rows = page.get_by_role("region", name="Rows").locator("tbody tr")
    queries = page.locator(
        ".panel", has=page.get_by_role("heading", name="Queries", exact=True)
    ).last
    page.goto(full_dashboard.url)
    page.get_by_role("link", name="SQL", exact=True).click()
    run(page, SCRIPT)
    expect(rows).to_have_text(["tea9007199254740993"])
    with Producer(platform.bootstrap) as producer:
        producer.send("sales", b'{"item": "%s", "cents": 5}' % MARKUP.encode())
    expect(rows).to_have_text([f"{MARKUP}5", "tea9007199254740993"])
    expect(queries.locator("td[data-label=Kind]", has_text="Push")).to_be_visible()
    assert_fits(page)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".results")).to_contain_text("Stopped 2 rows")
    expect(queries.locator("tbody tr")).to_contain_text(["RunningPersistent"])
    expect(queries.locator("tbody tr")).to_have_count(1)

    page.get_by_role("button", name="TOTALS", exact=True).click()
    expect(page.locator(".results")).to_contain_text("BIGINT")
    assert_fits(page)
    queries.locator("th button").click()
    expect(page.locator(".results")).to_contain_text("Execution plan")
    assert_fits(page)
    page.get_by_role("link", name="Streams", exact=True).click()
    expect(page.get_by_role("row", name="CTAS_TOTALS")).to_contain_text("Running")
    page.get_by_role("link", name="SQL", exact=True).click()
    expect(page.get_by_label("Statements")).to_have_value(SCRIPT)
    page.get_by_role("button", name="Terminate").click()
    page.locator("dialog").get_by_role("button", name="Terminate").click()
    expect(queries).to_contain_text("No queries")


def test_a_mistake_is_marked_and_a_link_runs_nothing(page, full_dashboard):
    text, editor = (
        "SHOW TOPICS;\nSELECT '😀' FROM nowhere;\nSHOW TABLES;",
        page.get_by_label("Statements"),
    )
    page.goto(f"{full_dashboard.url}/#/sql")
    run(page, text)
    expect(page.locator("mark")).to_have_text("nowhere")
    expect(page.locator(".results")).to_contain_text("Not run: 1 more statement")
    assert_fits(page)
    page.get_by_role("button", name="Go to it").click()
    assert editor.evaluate("area => area.value.slice(area.selectionStart)").startswith("nowhere")

    page.reload()
    expect(editor).to_have_value(text)
    expect(page.get_by_role("heading", name="Streams and tables")).to_be_visible()
    expect(page.locator(".results")).to_have_count(0)
    editor.evaluate("area => area.setSelectionRange(0, 12)")
    editor.press("Control+Enter")
    expect(page.get_by_role("region")).to_contain_text("Partitions")
    expect(page.locator(".statement")).to_have_count(1)


def test_a_viewer_without_the_token_can_only_read(page, platform):
    flags = "--sql-server", platform.service_urls["sql"], "--token", "sesame"
    with kl_ui(platform.bootstrap, *flags) as dashboard:
        page.goto(f"{dashboard.url}/#/sql")
        expect(page.get_by_text("Only statements that read")).to_be_visible()
        run(page, "TERMINATE ALL;")
        expect(page.locator(".mistake")).to_contain_text("Changes need the dashboard's token")


def test_without_a_server_it_says_how_to_get_one(page, dashboard):
    page.goto(f"{dashboard.url}/#/sql")
    expect(page.locator(".empty")).to_contain_text("kl-cluster up --with sql")
