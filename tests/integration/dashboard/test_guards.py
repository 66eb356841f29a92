import json
import socket
from urllib.parse import urlsplit

import pytest

from kafkalite.client.blocking import Admin
from kafkalite.local.ports import HOST
from tests.support.commands import refusal
from tests.support.dashboard import kl_ui

OTHER_ADDRESS = "127.0.0.2"
CHANGES = ["create-topic", "send-record", "reset-offsets", "broker"]


@pytest.fixture
def other_address():
    try:
        socket.create_server((OTHER_ADDRESS, 0)).close()
    except OSError:
        pytest.skip(f"this system has no {OTHER_ADDRESS}")
    return OTHER_ADDRESS


def topics(bootstrap):
    with Admin(bootstrap) as admin:
        return admin.list_topics()


def test_it_listens_on_loopback_and_forbids_foreign_content(dashboard):
    assert urlsplit(dashboard.url).hostname == HOST
    policy = dashboard.request("GET", "/").getheader("Content-Security-Policy")
    assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';")
    assert "frame-ancestors 'none'" in policy


@pytest.mark.parametrize("path", ["/", "/api/summary"])
def test_only_its_own_host_names_are_answered(dashboard, path):
    def status(host):
        return dashboard.request("GET", path, headers={"Host": host}).status

    assert {status(host) for host in ("localhost:1234", "[::1]:80", "LOCALHOST")} == {200}
    assert {status(host) for host in ("other.test", "localhost.other.test", "[", "")} == {403}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
    ],
)
def test_another_site_changes_nothing(dashboard, bootstrap, topic, headers, status):
    assert dashboard.attempt("create-topic", {"name": topic}, headers)[0] == status
    assert topic not in topics(bootstrap)


def test_another_site_reads_nothing(dashboard):
    def status(origin):
        return dashboard.request("GET", "/api/summary", headers={"Origin": origin}).status

    assert (status(dashboard.url), status("http://other.test")) == (200, 403)


def test_a_link_changes_nothing(dashboard, topic):
    assert dashboard.request("GET", f"/api/create-topic?name={topic}").status == 404


def test_on_another_address_it_is_read_only(bootstrap, other_address):
    with kl_ui(bootstrap, "--host", other_address, "--allow-host", "class.test") as dashboard:
        assert dashboard.get("summary")["access"] == "read-only"
        assert dashboard.request("GET", "/", headers={"Host": "class.test:80"}).status == 200
        for call in CHANGES:
            status, answer = dashboard.attempt(call, {}, {"Authorization": "Bearer None"})
            assert (status, "KL_UI_TOKEN" in answer["error"]) == (403, True)


def test_a_token_allows_changes(bootstrap, topic, other_address):
    with kl_ui(bootstrap, "--host", other_address, "--token", "sesame") as dashboard:
        assert dashboard.get("summary")["access"] == "locked"
        for headers in {}, {"Authorization": "Bearer sesam"}, {"Authorization": "Bearer é"}:
            assert {dashboard.attempt(call, {}, headers)[0] for call in CHANGES} == {401}
        right = {"Authorization": "Bearer sesame"}
        assert dashboard.attempt("create-topic", {"name": topic}, right)[0] == 200
    assert topic in topics(bootstrap)


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "/../api.py", None, 404),
        ("GET", "/api/partitions?size=1000000", None, 400),
        ("POST", "/api/records", "{", 400),
        ("POST", "/api/records", '{"topic": "no such topic"}', 409),
        ("POST", "/api/znodes", '{"paths": ["/../other"]}', 400),
        ("POST", "/api/create-topic", '{"name": "a b"}', 409),
        ("POST", "/api/broker", '{"broker": 1, "action": "kill"}', 400),
    ],
)
def test_a_bad_request_gets_one_line(dashboard, method, path, body, status):
    response = dashboard.request(method, path, body, {"Content-Type": "application/json"})
    assert response.status == status
    assert len(json.loads(response.data)["error"].splitlines()) == 1


def test_an_empty_parameter_has_its_default(dashboard):
    assert dashboard.get("groups", page="", troubled="")["first"] == 0


def test_an_oversized_body_is_refused(dashboard):
    assert dashboard.request("POST", "/api/records", b" " * (2 * 1024 * 1024 + 1)).status == 413


def test_a_taken_port_is_explained(dashboard, bootstrap):
    port = urlsplit(dashboard.url).port
    assert "another with --port" in refusal(
        "kl-ui", "--bootstrap-server", bootstrap, "--port", port
    )
