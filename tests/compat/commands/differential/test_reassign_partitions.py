"""Kafka's tool drives kafkalite's brokers, and our command prints what it prints."""

import json

from tests.support.kafka_tools.comparison import Comparison, ended
from tests.support.wait import wait_until

REASSIGN = "kl-reassign-partitions"


def test_kafkas_tool_moves_a_partition(make_cluster, kafka_tools, tmp_path):
    cluster = make_cluster(3)
    tools = Comparison(kafka_tools, cluster.bootstrap, "t")
    tools.prepare("kl-topics --create --topic NAME --replica-assignment 1:2")
    tools.prepare("kl-console-producer --topic NAME", b"a\n")

    def kafkas(flags):
        outcome = tools.kafkas(f"{REASSIGN} {flags}")
        assert outcome.status == 0, outcome
        return outcome.stdout

    (tmp_path / "topics").write_text(json.dumps({"version": 1, "topics": [{"topic": "t"}]}))
    generated = kafkas(f"--generate --topics-to-move-json-file {tmp_path}/topics --broker-list 2,3")
    (tmp_path / "plan").write_text(generated.splitlines()[-1])
    plan = f"--reassignment-json-file {tmp_path}/plan"

    assert "Successfully started" in kafkas(f"--execute {plan} --throttle 0")
    assert "adding: 3. removing: 1." in tools.same(f"{REASSIGN} --list")
    assert "still in progress" in tools.same(f"{REASSIGN} --verify {plan}", ended)
    tools.same(f"{REASSIGN} --execute {plan} --additional --throttle 0")
    assert "Successfully cancelled" in kafkas(f"--cancel {plan}")
    theirs, ours = tools.both(f"{REASSIGN} --verify {plan}")
    assert "no active reassignment" in ours.stdout
    assert (ours.stdout, ours.status, theirs.status) == (theirs.stdout, 1, 0)

    kafkas(f"--execute {plan} --throttle 1000")
    wait_until(lambda: kafkas("--list").startswith("No partition"), "the move")
    assert "is completed" in tools.same(f"{REASSIGN} --verify {plan}")
