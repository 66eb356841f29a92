"""kl-records on clusters of its own, and the examples of its page."""

import json
import os
import re
import subprocess
from pathlib import Path

from kafkalite.client.blocking import Admin, Producer
from tests.support.commands import command_path
from tests.support.in_process import Shell

PAGE = Path(__file__).parents[3] / "docs/apps/records.md"


def test_a_partition_without_a_leader_fails_every_read_and_write(make_cluster):
    cluster = make_cluster(2, {"offsets.topic.replication.factor": 1})
    with Admin(cluster.bootstrap) as admin, Producer(cluster.bootstrap) as producer:
        admin.create_topic("t", assignment=[[1], [2]])
        for partition in 0, 1:
            producer.send("t", b"%d" % partition, partition=partition)
    shell = Shell(cluster.address(1))
    exported = shell.run("kl-records export --topic t").stdout
    cluster.kill(2)
    for action in "export", "copy --to-topic u":
        assert "t-1" in shell.refusal(f"kl-records {action} --topic t --timeout 1000")
    for action in "find", "tail":
        result = shell.attempt(f"kl-records {action} --topic t --json --timeout 1000")
        assert (result.exit_code, json.loads(result.stdout)["value"]) == (1, "0")
        assert "t-1" in result.stderr
    refusal = shell.refusal("kl-records import --topic t --timeout 1000", exported)
    assert "t-1" in refusal
    assert "1 record was written" in refusal


def test_the_examples_run(make_cluster, tmp_path):
    here, there = make_cluster(), make_cluster(1)
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL))
    path = os.pathsep.join([str(command_path("kl-records").parent), os.defpath])
    result = subprocess.run(
        ["sh", "-exc", script.replace("staging:9092", there.bootstrap)],
        env={**os.environ, "PATH": path, "KL_BOOTSTRAP_SERVER": here.bootstrap},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    original, copy = (
        sorted(Shell(cluster.bootstrap).lines("kl-records export --topic people"))
        for cluster in (here, there)
    )
    assert (len(copy), copy) == (2, original)
