import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.local.cluster import LocalCluster
from tests.support.commands import running
from tests.support.in_process import Shell
from tests.support.wait import wait_until

REASSIGN = "kl-reassign-partitions"


def plan_file(tmp_path, topic, **entry):
    path = tmp_path / "plan.json"
    path.write_text(json.dumps({"partitions": [{"topic": topic, "partition": 0} | entry]}))
    return f"--reassignment-json-file {path}"


def test_generate_execute_list_cancel_and_verify(shell, topic, tmp_path):
    shell.run(f"kl-topics --create --topic {topic} --replica-assignment 1")
    shell.run(f"kl-console-producer --topic {topic}", "a\n")
    (tmp_path / "topics.json").write_text(json.dumps({"topics": [{"topic": topic}]}))
    generate = f"--generate --topics-to-move-json-file {tmp_path}/topics.json --broker-list"
    assert "Unknown broker id 9" in shell.refusal(f"{REASSIGN} {generate} 2,9")
    (tmp_path / "plan.json").write_text(shell.lines(f"{REASSIGN} {generate} 2")[-1])
    plan = f"--reassignment-json-file {tmp_path}/plan.json"

    assert shell.lines(f"{REASSIGN} --execute {plan} --throttle 0")[-2:] == [
        "The inter-broker throttle limit was set to 0 B/s",
        f"Successfully started partition reassignment for {topic}-0",
    ]
    assert f"{topic}-0: replicas: 2,1. adding: 2. removing: 1." in shell.lines(f"{REASSIGN} --list")
    describe = f"kl-topics --describe --topic {topic}"
    moving = "\tIsr: 1\tAdding Replicas: 2\tRemoving Replicas: 1\t"
    wait_until(lambda: moving in shell.run(describe).stdout, "the move to be described")
    assert shell.lines(f"{describe} --under-replicated-partitions") == []
    assert shell.lines(f"{REASSIGN} --verify {plan}")[-1].endswith("is still in progress.")
    assert "--additional" in shell.refusal(f"{REASSIGN} --execute {plan}")
    assert "Successfully cancelled" in shell.lines(f"{REASSIGN} --cancel {plan}")[0]
    astray = shell.attempt(f"{REASSIGN} --verify {plan}")
    assert astray.stdout.splitlines()[1].endswith("is 1 rather than 2.")
    assert astray.exit_code == 1

    shell.run(f"{REASSIGN} --execute {plan}")
    wait_until(lambda: "completed" in shell.lines(f"{REASSIGN} --verify {plan}")[1], "the move")
    assert shell.lines(f"{REASSIGN} --list") == ["No partition reassignments found."]
    read = f"kl-console-consumer --topic {topic} --partition 0 --offset earliest --max-messages 1"
    assert shell.lines(read) == ["a"]
    misspelt = plan_file(tmp_path, f"{topic}x", replicas=[1])
    assert "Unable to find partition" in shell.refusal(f"{REASSIGN} --cancel {misspelt}")


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({}, "replicas must list brokers"),
        ({"replicas": [1, 1]}, "broker 1 of t-0 is listed twice"),
        ({"replicas": ["one"]}, "must be a whole number"),
        ({"replicas": [1], "log_dirs": ["/data"]}, 'must say "any"'),
    ],
)
def test_a_bad_plan_is_refused_before_connecting(tmp_path, entry, problem):
    assert problem in Shell().refusal(f"{REASSIGN} --execute {plan_file(tmp_path, 't', **entry)}")


def test_a_broker_is_added_and_the_controller_retired_under_load(make_cluster):
    cluster = make_cluster(3)
    shell, stop, acknowledged = Shell(cluster.bootstrap), threading.Event(), []
    shell.run("kl-topics --create --topic t --partitions 8")

    def write():
        with Producer(cluster.bootstrap) as producer:
            while not stop.is_set():
                values = [b"%0200d" % (len(acknowledged) + n) for n in range(16)]
                for delivery in [producer.send("t", v, partition=int(v) % 8) for v in values]:
                    delivery.wait()
                acknowledged.extend(values)

    with Admin(cluster.bootstrap) as admin, ThreadPoolExecutor() as pool:
        admin.alter_group_offsets("g", {TopicPartition("t", 0): 3})
        writing = pool.submit(write)
        try:
            wait_until(lambda: len(acknowledged) > 500, "some records")
            assert "only 2 brokers" in shell.refusal(f"{REASSIGN} --retire 1")
            assert cluster.add_broker() == 4
            lines = shell.lines(f"{REASSIGN} --rebalance --throttle 5000000")
            assert "which copies 12 replicas" in lines[0]
            total = lines[0].split()[1]
            progress = [line for line in lines if "have moved" in line]
            assert {line.split()[2] for line in progress} == {total}
            assert progress[-1].startswith(f"{total} of ")
            assert [line.split()[1:] for line in lines[-4:]] == [["12", "4"]] * 4
            assert "Reassigning 0 of 16" in shell.lines(f"{REASSIGN} --rebalance")[0]

            retired = cluster.controller()
            assert "holds no replicas" in shell.lines(f"{REASSIGN} --retire {retired}")[-1]
            data = cluster.broker(retired).data
            wait_until(lambda: not list(data.glob("*/*.log")), "its logs are gone")
            cluster.kill(retired)
        finally:
            stop.set()
        writing.result()
        assert admin.list_group_offsets("g") == {("t", 0): 3}
        configs = admin.describe_configs("topic", "t")["t"]
        assert configs["leader.replication.throttled.replicas"].source == "DEFAULT_CONFIG"

    with Consumer(cluster.bootstrap, offset_reset="earliest") as consumer:
        consumer.assign([TopicPartition("t", index) for index in range(8)])
        read = []

        def has_read_all():
            read.extend(record.value for record in consumer.poll(timeout=1))
            return len(read) >= len(acknowledged)

        wait_until(has_read_all, "every record")
    assert sorted(read) == acknowledged


def throttles(admin):
    found = admin.describe_configs("topic", admin.list_topics())
    found |= admin.describe_configs("broker", [1, 2])
    return {
        (name, key.partition(".")[0]): config.value
        for name, configs in found.items()
        for key, config in configs.items()
        if "throttled" in key and config.source.startswith("DYNAMIC")
    }


def test_other_peoples_throttles_outlast_moves_even_interrupted_ones(make_cluster, tmp_path):
    cluster = make_cluster(2)
    shell = Shell(cluster.bootstrap)
    for name in "ab":
        shell.run(f"kl-topics --create --topic {name} --replica-assignment 1,1")
        shell.run(f"kl-console-producer --topic {name}", "x\ny\n")
    with Admin(cluster.bootstrap) as admin:

        def expect(wanted):
            wait_until(lambda: throttles(admin) == wanted, f"the throttles to be {wanted}")

        admin.alter_configs("topic", "a", {"leader.replication.throttled.replicas": "*"})
        admin.alter_configs("topic", "b", {"follower.replication.throttled.replicas": "7:2"})
        admin.alter_configs("broker", 1, {"leader.replication.throttled.rate": 9_000_000})
        theirs = {("a", "leader"): "*", ("b", "follower"): "7:2", ("1", "leader"): "9000000"}
        expect(theirs)

        with running(
            REASSIGN, "--bootstrap-server", shell.bootstrap, "--rebalance", "--throttle", 0
        ):
            wait_until(admin.list_reassignments, "the moves to start")
        assert throttles(admin)["1", "leader"] == "0"
        assert (
            "throttles of topic a and 1 more stay"
            in shell.run(f"{REASSIGN} --rebalance --throttle 5000000").stderr
        )
        expect(theirs)
        shell.run(f"{REASSIGN} --rebalance")
        expect(theirs)

        plan = plan_file(tmp_path, "b", replicas=[1, 2])
        shell.run(f"{REASSIGN} --execute {plan} --throttle 9000000")
        wait_until(lambda: not admin.list_reassignments(), "the move")
        shell.run(f"{REASSIGN} --verify {plan}")
        expect(theirs | {(b, side): "9000000" for b in "12" for side in ("leader", "follower")})


def test_the_second_of_two_brokers_is_retired_and_removed(tmp_path):
    where = f"--dir {tmp_path}"
    with LocalCluster(tmp_path) as cluster:
        cluster.up(brokers=2, port=0, embedded=True)
        shell = Shell(cluster.bootstrap)
        shell.run("kl-console-producer --topic t", "a\nb\n")
        consume = "kl-console-consumer --topic t --group g --from-beginning --max-messages 1"
        assert shell.lines(consume) == ["a"]
        assert "nothing to retire" in shell.refusal(f"{REASSIGN} --retire 9")
        assert "No broker would remain" in shell.refusal(f"{REASSIGN} --retire 1,2")
        assert "--retire 1" in shell.refusal(f"kl-cluster remove 1 {where}")
        assert "--reduce-replicas" in shell.refusal(f"{REASSIGN} --retire 1")
        warnings = shell.run(f"{REASSIGN} --retire 1 --reduce-replicas").stderr
        assert "Topic __consumer_offsets goes down to 1 replica." in warnings
        assert "Topic t goes down to 1 replica." in warnings

        shell.run(f"kl-cluster remove 1 {where}")
        assert "only while another is running" in shell.refusal(f"kl-cluster remove 2 {where}")
        assert "There is no broker 1" in shell.refusal(f"kl-cluster start 1 {where}")
        cluster.down()
        cluster.up(brokers=1)
        assert [(each.id, each.state) for each in cluster.status().brokers] == [(2, "running")]
        assert shell.lines(consume) == ["b"]
        assert cluster.add_broker() == 3


def test_one_command_changes_the_replication_factor(shell, topic):
    def replicas():
        [described] = shell.json(f"kl-topics --describe --topic {topic}")
        assert not any("throttled" in key for key in described["configs"])
        return [each["replicas"] for each in described["partitions"]]

    shell.run(f"kl-topics --create --topic {topic} --replica-assignment 1,2,3")
    shell.run(f"kl-console-producer --topic {topic}", "a\nb\n")
    alter = f"kl-topics --alter --topic {topic} --replication-factor"
    assert shell.lines(f"{alter} 3 --throttle 9999999")[-1] == f"Topic {topic} now has 3 replicas."
    assert [(each[0], len(each)) for each in replicas()] == [(1, 3), (2, 3), (3, 3)]
    assert "the cluster has 3 running" in shell.refusal(f"{alter} 4")
    assert "do not go together" in shell.refusal(f"{alter} 2 --partitions 5")
    shell.run(f"{alter} 1")
    assert replicas() == [[1], [2], [3]]
    read = f"kl-console-consumer --topic {topic} --from-beginning --max-messages 2"
    assert sorted(shell.lines(read)) == ["a", "b"]
