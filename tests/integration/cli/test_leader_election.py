import json

from tests.support.in_process import Shell
from tests.support.wait import wait_until

ELECT = "kl-leader-election --election-type preferred"


def test_a_preferred_leader_stays_and_a_missing_partition_fails(shell, topic, tmp_path):
    shell.run(f"kl-topics --create --topic {topic} --partitions 1")
    entries = [{"topic": topic, "partition": index} for index in (0, 7)]
    (tmp_path / "partitions.json").write_text(json.dumps({"partitions": entries}))
    result = shell.attempt(f"{ELECT} --path-to-json-file {tmp_path}/partitions.json")
    assert result.stdout == f"Valid replica already elected for partitions {topic}-0\n"
    assert result.exit_code == 1
    assert f"{topic}-7" in result.stderr


def test_leadership_returns_to_a_restarted_broker(make_cluster):
    cluster = make_cluster(2, {"auto.leader.rebalance.enable": "false"})
    shell = Shell(cluster.bootstrap)

    def partition():
        return shell.json("kl-topics --describe --topic t")[0]["partitions"][0]

    shell.run("kl-topics --create --topic t --replica-assignment 1:2")
    cluster.stop(1)
    cluster.start(1)
    wait_until(lambda: (p := partition())["leader"] == 2 and len(p["isr"]) == 2, "a full ISR")
    assert shell.lines(f"{ELECT} --topic t --partition 0") == [
        "Successfully completed leader election (PREFERRED) for partitions t-0"
    ]
    wait_until(lambda: partition()["leader"] == 1, "the preferred leader")
