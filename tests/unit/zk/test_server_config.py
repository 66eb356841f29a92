from pathlib import Path

import pytest

from kafkalite.system.processes import StartError
from kafkalite_zk.server import read_config

LOCAL = "server.1=localhost:2888:3888\nserver.2=127.0.0.2:2888:3888\nserver.3=[::1]:2888:3888\n"
REMOTE = LOCAL.replace("127.0.0.2", "zk2.example.com")


@pytest.fixture
def read(tmp_path):
    def read(text, my_id="1\n"):
        if my_id is not None:
            (tmp_path / "myid").write_text(my_id)
        path = tmp_path / "zookeeper.properties"
        path.write_text(f"dataDir= {tmp_path}\n{text}")
        return read_config(path)

    return read


@pytest.mark.parametrize(
    ("text", "listens"),
    [
        ("", ("127.0.0.1", 2181)),
        ("clientPort=2200\nclientPortAddress=0.0.0.0", ("0.0.0.0", 2200)),
        (LOCAL, ("127.0.0.1", 2181)),
        (REMOTE + "sslQuorum=false\nclientPortAddress=0.0.0.0", ("0.0.0.0", 2181)),
        (REMOTE + "sslQuorum=false\nclientPortAddress=127.0.0.1", ("127.0.0.1", 2181)),
        (LOCAL + "server.1=localhost:2888:3888;2200", ("127.0.0.1", 2200)),
        (LOCAL + "server.1=localhost:2888:3888:participant;[::1]:2200", ("::1", 2200)),
    ],
)
def test_only_loopback_is_bound_unless_the_file_asks_for_more(read, text, listens):
    config = read(text)
    assert (config.bind_host, config.port) == listens


def test_a_single_member_runs_alone_and_needs_no_myid(read):
    config = read("server.1=localhost:2888:3888;2200", my_id=None)
    assert (config.members, config.port) == ({}, 2200)


def test_an_observer_does_not_vote(read):
    members = read(LOCAL + "server.4=localhost:2889:3889:observer").members
    assert [member.votes for member in members.values()] == [True, True, True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clientPort=70000", "line 2: clientPort cannot be '70000'.* from 1 to 65535"),
        ("tickTime=500 # short", "line 2: tickTime cannot be '500 # short'"),
        ("server.1=localhost:2888", r"line 2: server\.1 .* like server\.1=host:2888:3888"),
        ("server.one=localhost:2888:3888", r"line 2: server\.one"),
        ("server.1=localhost:2888:99999", r"line 2: server\.1"),
        ("server.1=zk..example:2888:3888", r"line 2: server\.1"),
        ("dataDir=~nobody-here/data", "line 2: dataDir .* no such user"),
        (r"dataDir=C:\temp\new", "line 2: dataDir .* write /"),
        ("reconfigEnabled=TRUE", "line 2: reconfigEnabled"),
        ('dataDir="/tmp/my data"', "line 2: dataDir .* Remove the quotes"),
        ("dataDir=", "has no dataDir. Add a line like dataDir=~/"),
        ("dataDir=\nlog.dirs=/tmp/kafka-logs", "is a broker's file"),
    ],
)
def test_a_bad_value_is_named_with_its_line_and_what_is_allowed(read, text, message):
    with pytest.raises(StartError, match=message):
        read(text)


@pytest.mark.parametrize(("my_id", "message"), [(None, "is missing"), ("4", "holds '4'")])
def test_a_member_must_know_which_it_is(read, my_id, message):
    with pytest.raises(StartError, match=f"myid {message}.*one of 1, 2, 3"):
        read(LOCAL, my_id)


def test_the_sample_file_is_valid():
    config = read_config(Path(__file__).parents[3] / "cli/config/zookeeper.properties")
    assert config.address == "127.0.0.1:2181"
