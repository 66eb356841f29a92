import time
from dataclasses import replace

import pytest

from kafkalite.client.blocking import Admin, Producer
from tests.support.applications import Shop
from tests.support.wait import wait_until


@pytest.fixture
def shop(platform, topic, tmp_path):
    return Shop(platform.bootstrap, topic[-20:].strip("-"), tmp_path)


def until(dashboard, shop, headline, condition=lambda shown: True):
    def look():
        time.sleep(0.1)  # Each look reads a topic.
        shown = dashboard.get("application", name=shop.name)
        return shown and shown["verdict"]["headline"] == headline and condition(shown) and shown

    return wait_until(look, headline, 60)


def processed(shown, subtopology):
    tasks = [task for task in shown["tasks"]["rows"] if task["subtopology"] == subtopology]
    return sum(task["active"]["status"]["counters"].get("processed", 0) for task in tasks)


def test_an_application_runs_stops_and_falls_behind(full_dashboard, shop):
    def lag(shown):
        return shown["group"] and shown["group"]["lag"]

    assert full_dashboard.get("application", name=shop.name) is None
    shop.order(20)
    with shop.worker():
        shown = until(full_dashboard, shop, "Running", lambda it: processed(it, shop.orders) == 20)
        assert [task["partition"] for task in shown["tasks"]["rows"]].count(None) == 1  # global
        (row,) = full_dashboard.get("applications", filter=shop.name)["rows"]
        assert (row["worker_count"], row["running"], row["task_count"]) == (1, 5, 5)
        until(full_dashboard, shop, "Running", lambda it: lag(it) == 0)
    shop.order(7)
    shown = until(full_dashboard, shop, "Stopped", lambda it: lag(it) == 7)
    assert {task["state"] for task in shown["tasks"]["rows"]} == {"unassigned"}
    assert [worker["state"] for worker in shown["departed"]] == ["stopped"]


def test_an_old_report_is_not_shown_as_current(full_dashboard, shop, monkeypatch):
    with shop.worker() as worker:
        until(full_dashboard, shop, "Running")
        # Its clock falls behind, which spares the test from waiting for its report to grow old.
        slow = replace(worker.worker._host, now_ms=lambda: int(time.time() - 60) * 1000)
        monkeypatch.setattr(worker.worker, "_host", slow)
        shop.order(1)
        shown = until(full_dashboard, shop, "Not reporting")
        assert shown["running"] is None
        assert {task["active"]["status"] for task in shown["tasks"]["rows"]} == {None}


def test_a_topic_that_only_has_the_name_does_not_spoil_the_list(platform, full_dashboard, topic):
    def verdicts():
        rows = full_dashboard.get("applications", filter=topic)["rows"]
        return [row["verdict"]["headline"] for row in rows]

    with Admin(platform.bootstrap) as admin:
        admin.create_topic(f"{topic}-a-streams-info")
    with Producer(platform.bootstrap) as producer:
        producer.send(f"{topic}-b-streams-info", b"not JSON", key=b"topology")
    wait_until(lambda: verdicts() == ["Not deployed", "Unknown"], "both")
