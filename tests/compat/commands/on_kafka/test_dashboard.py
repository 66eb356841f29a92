# ruff: noqa: F401, F811
from tests.integration.dashboard import test_records, test_views
from tests.support.dashboard import write
from tests.support.dashboard_fixtures import dashboard, make_topic
from tests.support.wait import wait_until


def test_what_only_kafkalite_reports_is_left_blank(dashboard, bootstrap, topic, make_topic):
    def row():
        return dashboard.get("partitions", name=topic)["rows"][0]

    make_topic()
    write(bootstrap, topic, 10)
    dashboard.post("send-record", topic=topic, value="eleventh")
    wait_until(lambda: row()["high_watermark"] == 11, "the offset")
    assert row()["size"] is None
    summary = dashboard.get("summary")
    assert summary["bytes_per_second"] is None
    assert [broker["state"] for broker in summary["brokers"]] == ["up"] * 3


def test_znodes_come_from_kafkas_zookeeper(dashboard):
    nodes = dashboard.post("znodes", paths=["/brokers/ids", "/controller"])
    assert nodes["/brokers/ids"]["children"] == ["1", "2", "3"]
    assert nodes["/controller"]["session"]
