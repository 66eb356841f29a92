"""kl-demo, from an installed wheel, as a new user meets it."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.clusters import processes_in
from tests.support.commands import running

ROOT = Path(__file__).parents[2]


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def scratch(tmp_path):
    """Stands in for the system's temporary directory."""
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.mark.timeout(400)  # The dependencies may have to be downloaded.
def test_the_failover_demo_passes_from_a_wheel(tmp_path, scratch):
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    call(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("kafkalite-*.whl")
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    pins = ROOT / "constraints.txt"
    call(*pip, "--python", python, "install", "--no-compile", "--constraint", pins, wheel)

    env = {**os.environ, "TMPDIR": str(scratch), "PYTHONPATH": ""}
    output = call(python.with_name("kl-demo"), "failover", cwd=scratch, env=env)

    counts = dict(re.findall(r"^ +(acknowledged|read|lost|duplicated) +(\d+)$", output, re.M))
    assert int(counts["acknowledged"]) == int(counts["read"]) >= 5000
    assert counts["lost"] == counts["duplicated"] == "0"
    assert len(re.findall(r"outage, (?:leader|controller) killed +[1-9]\d* ms", output)) == 2

    steps = re.split(r"^\d\. ", output, flags=re.M)
    leader, controller = (step for step in steps if step.startswith("Kill"))
    assert "/state" in leader
    assert "/controller" not in leader
    assert re.search(r"/controller +broker \d", controller)
    assert processes_in(scratch) == list(scratch.iterdir()) == []


def test_ctrl_c_leaves_neither_process_nor_file(scratch):
    env = {**os.environ, "TMPDIR": str(scratch)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running("kl-demo", "failover", env=env, **pipes) as demo:
        assert any(b"Restart broker" in line for line in demo.stdout), demo.stderr.read()
        demo.send_signal(signal.SIGINT)
        assert demo.communicate(timeout=60)[1] == b""
        assert demo.returncode == 130
    assert processes_in(scratch) == list(scratch.iterdir()) == []
