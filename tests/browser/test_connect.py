import pytest
from playwright.sync_api import expect

from kafkalite.client.blocking import Admin, Producer
from tests.support.connect_tools import PASSWORD, failing_sink
from tests.support.connect_workers import ConnectClient, ConnectProcess
from tests.support.dashboard import kl_ui
from tests.support.pages import MARKUP, assert_fits


@pytest.fixture(scope="module")
def worker(bootstrap, tmp_path_factory):
    with ConnectProcess(bootstrap, tmp_path_factory.getbasetemp()) as process:
        yield process


def test_a_sink_is_followed_through_a_pause_a_failure_and_its_workers_death(
    page, worker, bootstrap, topic, tmp_path
):
    name, title = f"{MARKUP}/{'x' * 60}", page.locator(".title")
    with Admin(bootstrap) as admin:
        admin.create_topic(topic)
    with kl_ui(bootstrap, "--connect-url", worker.url) as served, Producer(bootstrap) as producer:
        page.goto(served.url)
        page.get_by_role("link", name="Connect", exact=True).click()
        expect(page.locator(".empty")).to_contain_text("kl-connect create")
        worker.put(name, failing_sink(tmp_path / "out.txt", topic))
        producer.send(topic, b"1").wait()
        expect(page.get_by_role("row", name=name)).to_contain_text("Running1 of 10")
        assert_fits(page)

        page.get_by_role("link", name=name).click()
        task = page.get_by_role("row", name="Task 0")
        expect(task).to_contain_text(f"Running0{worker.id}")
        page.get_by_role("button", name="Pause").click()
        expect(task).to_contain_text("Paused")
        producer.send(topic, b"2").wait()
        expect(title).to_contain_text("Pausedsink · lag 1")
        page.get_by_role("button", name="Resume").click()
        expect(title).to_contain_text("Runningsink · lag 0")

        producer.send(topic, b"not json").wait()
        expect(page.locator(".notice")).to_contain_text("offset 2")
        expect(page.locator("pre.code")).to_contain_text("offset 2")
        expect(page.get_by_role("row", name="literal")).to_contain_text("[hidden]")
        assert PASSWORD not in page.content()
        assert_fits(page)

        worker.kill()
        expect(page.locator("#banner")).to_contain_text("does not answer")
        expect(page.locator(".empty")).to_contain_text("Not known")
        expect(task).to_have_count(0)


def test_a_worker_of_another_cluster_is_not_taken_for_ours(page, platform, bootstrap):
    with kl_ui(bootstrap, "--connect-url", platform.service_urls["connect"]) as served:
        page.goto(f"{served.url}/#/connectors")
        expect(page.locator("#banner")).to_contain_text("works with another Kafka cluster")
        expect(page.get_by_text("No connectors")).to_have_count(0)


def test_a_connector_that_is_made_in_sql_stays_out_of_the_address(page, platform, full_dashboard):
    page.goto(f"{full_dashboard.url}/#/sql")
    page.get_by_label("Statements").fill(
        "CREATE SINK CONNECTOR quiet WITH ('connector.class'='FileStreamSink', 'topics'='quiet', "
        f"'connection.password'='{PASSWORD}', 'tasks.max'=0);"
    )
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator(".results")).to_contain_text("tasks.max")
    assert PASSWORD not in page.url
    assert ConnectClient(platform.service_urls["connect"]).ask("GET", "/connectors") == []
    page.get_by_role("link", name="Connect", exact=True).click()
    expect(page.locator(".empty")).to_contain_text("No connectors")


def test_without_a_worker_it_says_how_to_start_one(page, dashboard):
    page.goto(f"{dashboard.url}/#/connectors")
    expect(page.locator(".empty")).to_contain_text("kl-cluster up --with connect")
