import json
import signal
import subprocess
import sys

import pytest
import trio
from kazoo.client import KazooClient

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.dashboard import group_views, views
from kafkalite.dashboard.monitor import Monitor
from kafkalite.dashboard.selection import Selection
from kafkalite.net.peer import Call, Empty
from tests.support.dashboard import write, write_and_abort
from tests.support.wait import wait_until


@pytest.mark.usefixtures("shared_cluster")  # Only kafkalite reports followers and bytes.
def test_positions_and_throughput_follow_writes(dashboard, bootstrap, topic, make_topic):
    def row():
        return dashboard.get("partitions", name=topic)["rows"][0]

    make_topic()
    wait_until(lambda: row()["high_watermark"] == 0, "the empty log")
    write(bootstrap, topic, 10)
    wait_until(lambda: dashboard.get("summary")["bytes_per_second"], "throughput")
    wait_until(lambda: [each["end"] for each in row()["replicas"]] == [10] * 3, "the positions")
    assert row()["size"] > 1000
    assert sorted(each["role"] for each in row()["replicas"]) == ["in sync", "in sync", "leader"]


async def test_without_the_private_call_leaders_offsets_remain(bootstrap, topic, monkeypatch):
    # The broker hangs up on a call that it does not know, as Apache Kafka does on this one.
    unknown = Call("Unknown", Empty, Empty)
    monkeypatch.setattr("kafkalite.dashboard.positions.REPORT_REPLICAS", unknown)
    await trio.to_thread.run_sync(write, bootstrap, topic, 7)
    monitor = Monitor(bootstrap)
    with trio.fail_after(30):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(monitor.run)
            while monitor.high_watermark((topic, 0)) != 7:
                monitor.note_viewer()
                await trio.sleep(0.05)
            nursery.cancel_scope.cancel()
    (row,) = views.partitions(monitor, Selection(name=topic)).rows
    assert [replica.role for replica in row.replicas if replica.end is not None] == ["leader"]
    summary = views.summary(monitor)
    assert (row.size, summary.bytes_per_second) == (None, None)
    assert {broker.state for broker in summary.brokers} == {"up"}


@pytest.mark.parametrize("has_private_call", [True, False])
async def test_a_long_aborted_tail_is_no_lag(bootstrap, topic, monkeypatch, has_private_call):
    def prepare():
        write_and_abort(bootstrap, topic, aborted=120)
        with Admin(bootstrap) as admin:
            admin.alter_group_offsets(topic, {TopicPartition(topic, 0): 1})

    if not has_private_call:
        unknown = Call("Unknown", Empty, Empty)
        monkeypatch.setattr("kafkalite.dashboard.positions.REPORT_REPLICAS", unknown)
    await trio.to_thread.run_sync(prepare)
    monitor, group = Monitor(bootstrap), {}
    with trio.fail_after(30):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(monitor.run)
            while group.get("lag") != 0:
                assert not group.get("lag") or group["has_gaps"]  # Until then it is "at most".
                monitor.note_viewer()
                await trio.sleep(0.05)
                group = group_views.group(monitor, Selection(name=topic)) or {}
            nursery.cancel_scope.cancel()


async def test_a_position_from_before_the_page_closed_is_not_shown(make_cluster, monkeypatch):
    async def until(condition, *, is_watched=True):
        while not condition():
            if is_watched:
                monitor.note_viewer()
            await trio.sleep(0.05)

    def ends():
        rows = views.partitions(monitor, Selection(name="orders")).rows
        return {replica.broker: replica.end for row in rows for replica in row.replicas}

    monkeypatch.setattr("kafkalite.dashboard.monitor._WATCHED_FOR", 0.5)
    cluster = await trio.to_thread.run_sync(make_cluster)
    await trio.to_thread.run_sync(write, cluster.bootstrap, "orders", 5)
    monitor = Monitor(cluster.bootstrap)
    with trio.fail_after(60):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(monitor.run)
            await until(lambda: ends() == {1: 5, 2: 5, 3: 5})
            await until(lambda: ends()[3] is None, is_watched=False)
            await trio.to_thread.run_sync(write, cluster.bootstrap, "orders", 100)
            await trio.to_thread.run_sync(cluster.kill, 3)
            await until(lambda: ends()[1] == ends()[2] == 105)
            nursery.cancel_scope.cancel()
    assert ends()[3] is None


def test_a_group_shows_its_lag_and_resets_once_empty(dashboard, bootstrap, topic, make_topic):
    def group():
        return dashboard.get("group", name=topic) or {}

    make_topic()
    write(bootstrap, topic, 10)
    partition = TopicPartition(topic, 0)
    reset = {"group": topic, "topic": topic, "offsets": {0: 3}}
    with Consumer(bootstrap, group=topic, offset_reset="earliest", auto_commit=False) as consumer:
        consumer.subscribe(topic)
        consumer.poll()
        consumer.commit({partition: 4})
        wait_until(lambda: group().get("lag") == 6, "the lag")
        assert [member["partitions"] for member in group()["members"]] == [1]
        assert "active members" in dashboard.attempt("reset-offsets", reset)[1]["error"]
    events = [
        e["text"] for e in dashboard.get("events", name="rebalance") if e["subjects"] == topic
    ]
    assert "Group rebalanced, with 1 member" in events

    with Admin(bootstrap) as admin:
        for target, offset in (
            ({"to": "offset", "offset": 99}, 10),
            ({"to": "offset", "offset": 3}, 3),
            ({"to": "time", "time": -1}, 0),
            ({"to": "time", "time": 2**60}, 10),
        ):
            (move,) = dashboard.post("plan-reset", group=topic, topic=topic, **target)
            dashboard.post("reset-offsets", **reset | {"offsets": {0: move["new"]}})
            assert admin.list_group_offsets(topic) == {partition: offset}
    refusal = dashboard.attempt("reset-offsets", reset | {"offsets": {0: 11}})[1]["error"]
    assert "past the end" in refusal


def test_lag_is_what_a_group_will_really_read(dashboard, bootstrap, topic, make_topic):
    def lags():
        group = dashboard.get("group", name=topic)
        return group and (group["lag"], [row["lag"] for row in group["offsets"]["rows"]])

    make_topic(partitions=2)
    first = TopicPartition(topic, 0)
    with Producer(bootstrap) as producer:
        for partition in [0] * 100 + [1] * 50:
            producer.send(topic, b"x", partition=partition)
    with Admin(bootstrap) as admin:
        admin.alter_group_offsets(topic, {first: 10})
        admin.delete_records(first, before=92)
    wait_until(lambda: lags() == (58, [8, 50]), "the lag")


def test_znodes_come_from_the_brokers_zookeeper_without_secrets(dashboard, shared_cluster):
    path = "/dashboard-test"
    config = {"SCRAM-SHA-256": "salt=sesame", "producer_byte_rate": "1024"}
    client = KazooClient(shared_cluster.zookeeper)
    client.start()
    try:
        client.create(path, json.dumps({"config": config}).encode(), ephemeral=True)
        nodes = dashboard.post("znodes", paths=["/brokers/ids", path, "/missing"])
    finally:
        client.stop()
        client.close()
    assert list(nodes) == ["/brokers/ids", path]
    assert nodes["/brokers/ids"]["children"] == ["1", "2", "3"]
    assert json.loads(nodes[path]["data"])["config"] == config | {"SCRAM-SHA-256": "[hidden]"}
    assert nodes[path]["session"]


def test_the_terminal_overview_runs_until_ctrl_c(bootstrap):
    source = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from kafkalite.dashboard.terminal import watch; watch({bootstrap!r})"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", source], **pipes) as process:
        try:
            line = next(line for line in process.stdout if "up, controller" in line)
            assert line.split()[1] in bootstrap.split(",")
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)
        finally:
            process.kill()
