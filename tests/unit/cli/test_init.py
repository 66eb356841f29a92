import os
import subprocess
import sys

import pytest

from kafkalite import __version__
from tests.support.in_process import Shell


@pytest.fixture
def home(tmp_path):
    return tmp_path / "my café"


def init(home):
    return Shell().run(f"kl-init '{home}'").stdout


def call(home, *words):
    path = os.pathsep.join([str(home / "bin"), os.defpath])
    return subprocess.run(words, env={"PATH": path}, cwd=home, capture_output=True, text=True)


@pytest.mark.parametrize("name", ["kafka-topics.sh", "zookeeper-shell.sh", "kl-cluster"])
def test_scripts_run_with_only_bin_on_the_path(home, name):
    init(home)
    (home / "click.py").write_text("raise SystemExit('imported from the working directory')")
    assert call(home, name, "--version").stdout == f"kafkalite {__version__}\n"


def test_edited_files_are_kept_and_deleted_ones_return(home):
    init(home)
    edited, deleted = home / "config/server.properties", home / "config/zookeeper.properties"
    edited.write_text("broker.id=7\n")
    deleted.unlink()
    for _ in range(2):
        assert f"Kept your {edited}." in init(home)
    assert edited.read_text() == "broker.id=7\n"
    assert "clientPort=" in deleted.read_text()


def test_files_that_were_there_first_are_kept(home):
    (home / "bin").mkdir(parents=True)
    (home / "bin/kafka-topics.sh").write_text("Apache Kafka's own")
    assert "Kept your" in init(home)
    assert (home / "bin/kafka-topics.sh").read_text() == "Apache Kafka's own"


def test_running_it_again_follows_a_moved_installation(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "/moved/bin/python")
        init(home)
    assert "run kl-init on this directory again" in call(home, "kafka-topics.sh").stderr
    assert "Kept" not in init(home)
    assert call(home, "kafka-topics.sh", "--version").returncode == 0
