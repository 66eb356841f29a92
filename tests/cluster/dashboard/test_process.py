import json
import socket
from urllib.parse import urlsplit

import pytest

from kafkalite.cluster.dashboard_process import DashboardProcess
from kafkalite.cluster.local import LocalCluster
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
