"""kl-demo groups."""

import os
import re
import signal
import subprocess

import psutil

from tests.support.clusters import processes_in
from tests.support.commands import run, running


def test_partitions_move_and_no_record_is_skipped(tmp_path):
    output = run("kl-demo", "groups", env={"TMPDIR": str(tmp_path)}).stdout

    steps = re.split(r"^\d\. ", output, flags=re.M)
    shares = [dict(re.findall(r"(\w) holds ((?:\d ?)+)", step)) for step in steps]
    shares = [share for share in shares if share]
    assert ["".join(share) for share in shares] == ["A", "AB", "ABC", "AC", "A"]
    for share in shares:
        assert sorted(" ".join(share.values()).split()) == list("012345")
    assert re.search(r"kill -9 \d+\n.*\n.*A holds .* takes 3 4 5 from C", output)

    counts = {
        name: int(count) for name, count in re.findall(r"^ +([a-z ]+?) +(\d+)$", output, re.M)
    }
    assert counts["skipped"] == 0
    assert counts["read"] - counts["read twice"] == counts["written"] > 1000
    assert processes_in(tmp_path) == list(tmp_path.iterdir()) == []


def test_ctrl_c_leaves_no_consumer_behind(tmp_path):
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running("kl-demo", "groups", env=env, **pipes) as demo:
        assert any(b"B holds" in line for line in demo.stdout), demo.stderr.read()
        children = psutil.Process(demo.pid).children()
        assert sum("kl-console-consumer" in child.cmdline() for child in children) >= 2
        demo.send_signal(signal.SIGINT)
        assert demo.communicate(timeout=60)[1] == b""
        assert demo.returncode == 130
    assert [child for child in children if child.is_running()] == list(tmp_path.iterdir()) == []
