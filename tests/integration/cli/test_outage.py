"""The commands while a broker is down."""

import json

import trio

from kafkalite.client import Admin
from kafkalite_cli import topics
from kafkalite_cli.console_producer import producing
from tests.support.in_process import Shell
from tests.support.wait import wait_until


def test_what_is_out_of_reach_is_reported_and_the_rest_is_served(make_cluster, monkeypatch):
    cluster = make_cluster(2)
    shell = Shell(cluster.bootstrap)
    shell.run("kl-topics --create --topic split --replica-assignment 1,2")
    shell.run(
        "kl-topics --create --topic safe --replica-assignment 1:2 --config min.insync.replicas=2"
    )
    cluster.kill(2)

    def short_of_replicas():
        return shell.json("kl-topics --describe --under-min-isr-partitions")

    wait_until(lambda: len(short_of_replicas()) == 2, "the controller to notice")
    [line] = shell.lines("kl-topics --describe --unavailable-partitions")
    assert line.startswith("\tTopic: split\tPartition: 1\tLeader: none\t")

    with monkeypatch.context() as patch:
        patch.setattr(topics, "_CONTROLLER_TIMEOUT", 0.01)
        patch.setattr(Admin, "list_reassignments", lambda _: trio.sleep_forever())
        result = shell.run("kl-topics --describe --unavailable-partitions")
    assert result.stdout == f"{line}\n"
    assert "The controller did not say" in result.stderr

    result = shell.attempt("kl-get-offsets --topic split")
    assert (result.exit_code, result.stdout) == (1, "split:0:0\n")
    assert "split-1 has no leader" in result.stderr

    monkeypatch.setattr(producing, "_WARN_AFTER", 0.1)
    produce = "kl-console-producer --topic safe --producer-property delivery.timeout.ms=1000"
    result = shell.attempt(produce, "a\n")
    waiting, failed = result.stderr.splitlines()
    assert result.exit_code == 1
    assert "Line 1 has not been acknowledged yet" in waiting
    assert "Line 1 failed" in failed
    assert "min.insync.replicas" in failed
    shell.run(f"{produce} --request-required-acks 1", "a\n")


def test_a_partial_answer_is_no_success(make_cluster, tmp_path):
    cluster = make_cluster(2, {"offsets.topic.replication.factor": 1})
    shell = Shell(cluster.bootstrap)
    shell.run("kl-topics --create --topic split --replica-assignment 1,2")
    shell.run("kl-console-producer --topic split", "a\na\n")
    groups = " ".join(f"--group g{number}" for number in range(8))
    shell.run(f"kl-consumer-groups --reset-offsets {groups} --topic split --to-earliest --execute")
    cluster.kill(2)
    wait_until(lambda: shell.json("kl-topics --describe --unavailable-partitions"), "the failover")

    def partial(line, problem):
        result = shell.attempt(line)
        assert result.exit_code == 1, line
        assert problem in result.stderr, line
        return result.stdout

    consume = "kl-console-consumer --topic split --from-beginning --timeout-ms 100"
    assert partial(consume, "split-1 has no leader") == "a\n"
    assert shell.lines(f"{consume} --partition 0") == ["a"]
    listed = partial("kl-consumer-groups --list", "are left out").split()
    assert 0 < len(listed) < 8
    partial("kl-consumer-groups --describe --all-groups --state", "are left out")
    assert "split" in partial(f"kl-consumer-groups --describe --group {listed[0]}", "lag is not")
    assert "split-0" in partial("kl-log-dirs --describe", "Broker 2 holds replicas, and is down")
    entries = [{"topic": "split", "partition": index, "offset": -1} for index in (1, 0)]
    (tmp_path / "offsets").write_text(json.dumps({"partitions": entries}))
    deleted = partial(f"kl-delete-records --offset-json-file {tmp_path}/offsets", "has no leader")
    assert "split-0\tlow_watermark: 1" in deleted
