"""The scripts in cli/bin that carry Kafka's names."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
SCRIPTS = sorted(
    path.name for prefix in ("kafka-", "zookeeper-") for path in ROOT.glob(f"cli/bin/{prefix}*.sh")
)
COMMANDS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "cli/bin", tmp_path / "my checkout/cli/bin")
    return tmp_path / "my checkout"


def install_commands(directory):
    """Stand-ins that print where they are and what they were given."""
    directory.mkdir(parents=True)
    for name in COMMANDS:
        (directory / name).write_text(f"#!/bin/sh\nprintf '%s\\n' '{directory / name}' \"$@\"\n")
        (directory / name).chmod(0o755)


def call(checkout, script, *args):
    path = os.pathsep.join([str(checkout / "cli/bin"), str(checkout / "on-path"), os.defpath])
    return subprocess.run([script, *args], env={"PATH": path}, capture_output=True, text=True)


@pytest.mark.parametrize("script", SCRIPTS)
def test_each_script_runs_its_command_from_the_checkout(checkout, script):
    install_commands(checkout / ".venv/bin")
    install_commands(checkout / "on-path")
    name = (
        script.removesuffix(".sh").removeprefix("kafka-").replace("zookeeper-server", "zookeeper")
    )
    printed = call(checkout, script, "two words", "").stdout.splitlines()
    assert printed == [str(checkout / f".venv/bin/kl-{name}"), "two words", ""]


def test_without_an_environment_the_command_comes_from_path(checkout):
    install_commands(checkout / "on-path")
    assert call(checkout, "kafka-topics.sh").stdout == f"{checkout}/on-path/kl-topics\n"


def test_a_missing_command_is_explained(checkout):
    result = call(checkout, "kafka-topics.sh")
    assert result.returncode == 127
    assert "kl-topics is not installed" in result.stderr
