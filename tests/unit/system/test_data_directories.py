"""No default is in a temporary directory, and data that is in one is not passed over."""

import re
import subprocess
from pathlib import Path

import pytest

from kafkalite.broker import config as broker
from kafkalite.system.data_directories import BROKER_DATA, ZOOKEEPER_DATA
from kafkalite.system.processes import StartError
from kafkalite_zk.server import config as zookeeper

SAMPLES = Path(__file__).parents[3] / "cli/config"


def with_sample_broker():
    return broker.read_config(str(SAMPLES / "server.properties")).log_dirs[0]


def with_bare_broker():
    return broker.make_config({"zookeeper.connect": "localhost:2181"}).log_dirs[0]


def with_sample_zookeeper():
    return zookeeper.read_config(SAMPLES / "zookeeper.properties").data_dir


@pytest.fixture(params=[with_sample_broker, with_bare_broker, with_sample_zookeeper])
def data_directory(request, tmp_path, monkeypatch):
    """Gives the directory that the server would use. `tmp_path / "tmp"` stands in for Kafka's."""
    monkeypatch.setenv("HOME", str(tmp_path / "my home"))
    old = str(tmp_path / "tmp")
    monkeypatch.setattr(broker, "BROKER_DATA", BROKER_DATA._replace(kafka_default=old))
    monkeypatch.setattr(zookeeper, "ZOOKEEPER_DATA", ZOOKEEPER_DATA._replace(kafka_default=old))
    return lambda: Path(request.param())


@pytest.fixture
def remedies(data_directory, tmp_path):
    (tmp_path / "tmp/version-2").mkdir(parents=True)
    (tmp_path / "tmp/meta.properties").write_text("mine")
    with pytest.raises((broker.ConfigError, StartError), match="there is data in") as refused:
        data_directory()
    return re.findall(r"run: (.*?)(?:\. To|$)", str(refused.value))


def test_data_is_kept_under_the_home_directory(data_directory, tmp_path):
    assert data_directory().parent == tmp_path / "my home/.kafkalite"


def test_the_first_remedy_brings_the_data_along(data_directory, remedies):
    subprocess.run(remedies[0].removesuffix(" && sync"), shell=True, check=True)
    assert (data_directory() / "meta.properties").read_text() == "mine"


def test_the_second_leaves_it_where_it_is(data_directory, remedies, tmp_path):
    subprocess.run(remedies[1], shell=True, check=True)
    assert list(data_directory().iterdir()) == []
    assert (tmp_path / "tmp/meta.properties").read_text() == "mine"
