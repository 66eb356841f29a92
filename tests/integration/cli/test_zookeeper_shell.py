import pytest
from kazoo.client import KazooClient

from kafkalite_cli.zookeeper_shell import znodes
from tests.support.in_process import Shell
from tests.support.ports import free_port

shell = Shell()


@pytest.fixture
def zk(zookeeper, zookeeper_connect):
    """The command, aimed at a chroot with a few znodes in it."""
    root = zookeeper_connect.removeprefix(zookeeper)
    client = KazooClient(zookeeper)
    client.start()
    client.create(f"{root}/ids/1", b"one\xff", makepath=True, ephemeral=True)
    client.create(f"{root}/ids/0", None)
    yield f"kl-zookeeper-shell {zookeeper_connect}"
    client.stop()
    client.close()


def test_one_command_at_a_time(zk):
    assert shell.lines(f"{zk} ls /ids/") == ["[0, 1]"]
    assert shell.lines(f"{zk} ls -R /") == ["/", "/ids", "/ids/0", "/ids/1"]
    assert shell.run(f"{zk} get /ids/1").stdout_bytes == b"one\xff\n"
    assert shell.json(f"{zk} ls /ids") == {"path": "/ids", "children": ["0", "1"]}

    stat = dict(line.split(" = ") for line in shell.lines(f"{zk} stat /ids/1"))
    assert (stat["dataLength"], stat["dataVersion"], stat["numChildren"]) == ("4", "0", "0")
    assert int(stat["ephemeralOwner"], 16) > 0
    assert shell.lines(f"{zk} get -s /ids/0") == ["null", *shell.lines(f"{zk} stat /ids/0")]


def test_a_session_goes_on_after_a_mistake(zk):
    result = shell.attempt(zk, "get /nope\n\nget 'open\nls /ids\nquit\nls /\n")
    assert (result.exit_code, result.stdout) == (1, "[0, 1]\n")
    assert result.stderr.splitlines()[0] == "Error: Node does not exist: /nope"


def test_mistakes_are_explained(zk):
    assert "only reads" in shell.refusal(f"{zk} deleteall /ids")
    assert "starts with a slash: /ids" in shell.refusal(f"{zk} ls ids")


def test_paths_are_completed(zk, zookeeper_connect):
    browser = znodes.Browser(zookeeper_connect, as_json=False)
    assert browser.completions("/i") == ["/ids"]
    assert browser.completions("/ids/") == ["/ids/0", "/ids/1"]
    assert browser.completions("/nope/") == []


def test_no_zookeeper_at_the_address(monkeypatch):
    monkeypatch.setattr(znodes, "_TIMEOUT", 0.2)
    address = f"127.0.0.1:{free_port()}"
    assert f"No ZooKeeper answers at {address}" in shell.refusal(
        f"kl-zookeeper-shell {address} ls /"
    )
