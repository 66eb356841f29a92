"""kl-demo and the pytest plugin, from an installed wheel, as a new user meets it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.clusters import processes_in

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


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The bin directory of a new environment that holds the wheel, built with no compiler."""
    tmp_path = tmp_path_factory.mktemp("wheel")
    # On PYTHONPATH, pip would find the compiled copy, and take kafkalite for installed.
    pip = ["env", "PYTHONPATH=", sys.executable, "-m", "pip", "--disable-pip-version-check"]
    no_compiler = "env", "KL_COMPILE=", "CC=missing-cc"
    call(*no_compiler, *pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("kafkalite-*-py3-none-any.whl")
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    pins = ROOT / "constraints.txt"
    wanted = wheel, "pytest", "confluent-kafka"
    call(*pip, "--python", python, "install", "--no-compile", "--constraint", pins, *wanted)
    return python.parent


def without_java(installed, scratch):
    return {"PATH": str(installed), "TMPDIR": str(scratch), "HOME": str(installed.parent)}


@pytest.mark.timeout(400)  # The dependencies may have to be downloaded.
def test_the_first_documented_test_passes_from_a_wheel_without_java(installed, tmp_path, scratch):
    page = (ROOT / "docs/apps/testing.md").read_text()
    (tmp_path / "test_it.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    env = without_java(installed, scratch)
    assert "1 passed" in call(installed / "pytest", "test_it.py", cwd=tmp_path, env=env)
    assert list(scratch.iterdir()) == []
    assert list(installed.parent.glob("lib/*/site-packages/kafkalite/py.typed"))


@pytest.mark.needs_java
@pytest.mark.timeout(400)
@pytest.mark.parametrize("java", [True, False], ids=["java", "no-java"])
def test_the_failover_demo_passes_from_a_wheel(installed, scratch, java):
    usual = {**os.environ, "TMPDIR": str(scratch), "PYTHONPATH": ""}
    env = usual if java else without_java(installed, scratch)
    output = call(installed / "kl-demo", "failover", cwd=scratch, env=env)

    assert ("kill -9" in output) != ("Running embedded" in output)
    if java or sys.platform == "linux":  # Homebrew's Java is found even when it is not on PATH.
        assert ("kill -9" in output) == java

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
