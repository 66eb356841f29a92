import json
import socket
from urllib.parse import urlsplit

import psutil
import pytest

from kafkalite.local.cluster import LocalCluster
from kafkalite.local.dashboard_process import DashboardProcess
from kafkalite.local.services import SERVICES
from tests.support.dashboard import Dashboard
from tests.support.wait import wait_until


def test_it_serves_an_embedded_cluster_until_stopped_from_elsewhere(tmp_path):
    def states():
        return [broker["state"] for broker in dashboard.get("summary")["brokers"]]

    with LocalCluster(tmp_path) as cluster:
        cluster.up(brokers=2, port=0, embedded=True)
        dashboard = Dashboard(DashboardProcess(tmp_path).start())
        elsewhere = DashboardProcess(tmp_path)
        try:
            assert elsewhere.url == dashboard.url
            wait_until(lambda: states() == ["up", "up"], "both brokers")
            nodes = dashboard.post("znodes", paths=["/brokers/ids", "/controller"])
            assert nodes["/brokers/ids"]["children"] == ["1", "2"]
            assert json.loads(nodes["/controller"]["data"])["brokerid"] == cluster.controller()

            dashboard.post("broker", broker=2, action="kill")
            wait_until(lambda: states() == ["up", "stopped"], "the kill to show")
            status, answer = dashboard.attempt("broker", {"broker": 2, "action": "pause"})
            assert (status, "not running" in answer["error"]) == (400, True)
        finally:
            elsewhere.stop()
        assert elsewhere.url is None
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", urlsplit(dashboard.url).port))


def test_a_secured_cluster_shows_other_users_of_the_machine_nothing(tmp_path):
    with LocalCluster(tmp_path) as cluster:
        cluster.up(brokers=1, port=0, embedded=True, secure=True, services=SERVICES)
        earlier, url = cluster.dashboard.start(), cluster.dashboard.start()
        address, _, token = url.partition("/#token=")
        for stranger in Dashboard(address), Dashboard(f"{address}/#{urlsplit(earlier).fragment}"):
            assert stranger.request("GET", "/").status == 200
            for call in (
                "summary",
                "subjects",
                "subject",
                "schema",
                "topic-subjects",
                "applications",
                "sql-catalogue",
            ):
                assert stranger.request("GET", f"/api/{call}").status == 401
            for call in "records", "znodes", "broker", "sql":
                assert stranger.attempt(call, {})[0] == 401
        assert Dashboard(url).get("summary")["access"] == "write"
        assert Dashboard(url).get("subjects")["total"] == 0
        assert Dashboard(url).get("sql-catalogue")["queries"] == []

        assert token not in str([each.cmdline() for each in psutil.Process().children()])
        for name in "dashboard/url", "broker-1", "embedded", "security":
            assert (tmp_path / name).stat().st_mode & 0o077 == 0, name
