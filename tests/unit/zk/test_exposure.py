"""No port that strangers could use leaves loopback, unless the file says so."""

import re
from pathlib import Path

import pytest

from kafkalite.system.processes import StartError
from kafkalite_zk.server import read_config
from tests.support.zookeeper import write_config
from tests.support.zookeeper_tls import Authority

REPOSITORY = Path(__file__).parents[3]
LOCAL = {f"server.{n}": f"127.0.0.{n}:2888:3888" for n in (1, 2, 3)}
REMOTE = {f"server.{n}": f"zk{n}.example.com:2888:3888" for n in (1, 2, 3)}
CLIENT_TLS = {
    "clientPort": "",
    "secureClientPort": 2281,
    "ssl.keyStore.location": "host.pem",
    "ssl.trustStore.location": "ca.pem",
}
QUORUM_TLS = {
    "sslQuorum": "true",
    "ssl.quorum.keyStore.location": "host.pem",
    "ssl.quorum.trustStore.location": "ca.pem",
}
SECURED = REMOTE | CLIENT_TLS | QUORUM_TLS


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Authority(tmp_path).keystore("host")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/myid").write_text("1")
    (tmp_path / "data/initialize").touch()
    return lambda settings: read_config(write_config(tmp_path, **settings))


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        (REMOTE, "set clientPortAddress"),
        (REMOTE | QUORUM_TLS | {"server.1": "zk1.example.com:2888:3888;2181"}, "clientPortAddress"),
        (SECURED | {"clientPort": 2181}, "set clientPortAddress"),
        (SECURED | {"clientPort": 2181, "secureClientPortAddress": "::"}, "set clientPortAddress"),
        (SECURED | {"ssl.clientAuth": "want"}, "set secureClientPortAddress"),
        (REMOTE | CLIENT_TLS, "Set sslQuorum=true"),
        (REMOTE | {"clientPortAddress": "0.0.0.0"}, "Set sslQuorum=true"),
        (REMOTE | CLIENT_TLS | {"sslQuorum": "yes"}, "Use true or false"),
        (LOCAL | {"quorumListenOnAllIPs": "true"}, "Set sslQuorum=true"),
        (LOCAL | CLIENT_TLS | {"server.1": "0.0.0.0:2888:3888"}, "Set sslQuorum=true"),
    ],
)
def test_an_open_port_that_nobody_asked_for_stops_the_start(read, settings, remedy):
    with pytest.raises(StartError, match=rf"line \d+: .*{remedy}"):
        read(settings)


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"clientPort": 2181, "clientPortAddress": "0.0.0.0"}, "reaches port 2181"),
        (SECURED | {"server.1": "zk1.example.com:2888:3888;[::]:2181"}, "reaches port 2181"),
        (SECURED | {"ssl.clientAuth": "none", "secureClientPortAddress": "::"}, "port 2281"),
        (REMOTE | CLIENT_TLS | {"sslQuorum": "false"}, "pose as a member"),
        (SECURED | {"portUnification": "true"}, "pose as a member"),
        (SECURED | {"ssl.quorum.clientAuth": "want"}, "pose as a member"),
    ],
)
def test_one_that_was_asked_for_gets_a_warning(read, settings, warning):
    [given] = read(settings).warnings
    assert warning in given


def test_a_plain_port_may_stay_on_loopback_beside_a_secure_one(read):
    addresses = {"clientPortAddress": "127.0.0.1", "secureClientPortAddress": "0.0.0.0"}
    config = read(SECURED | {"clientPort": 2181} | addresses)
    assert config.client_ports["clientPort"] == ("127.0.0.1", 2181)
    assert config.warnings == []


def test_the_admin_server_stays_on_loopback(read):
    assert read({"admin.enableServer": "true"}).settings["admin.serverAddress"] == "127.0.0.1"


@pytest.mark.parametrize("sample", ["deploy", "cli/config"])
def test_a_samples_ensemble_is_open_to_no_stranger(read, sample):
    text = (REPOSITORY / sample / "zookeeper.properties").read_text()
    lines = re.findall(r"^#?([\w.]+)=(?:/etc/kafkalite/)?(.*)", text, re.MULTILINE)
    settings = {key: value for key, value in lines if not key.startswith(("dataDir", "clientPort"))}
    config = read(settings | {"clientPort": ""})
    assert len(config.members) == 3
    assert (config.client_ports, config.warnings) == ({"secureClientPort": ("0.0.0.0", 2281)}, [])
