import contextlib
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest
from kazoo.client import KazooClient

from kafkalite.system.processes import Process, StartError
from kafkalite.system.properties import read_properties
from kafkalite_zk.server import launch, read_config, start_server
from kafkalite_zk.server.probe import grants_session, status
from tests.support.commands import refusal, run, running
from tests.support.ports import free_port, free_ports
from tests.support.wait import wait_until
from tests.support.zookeeper import write_config

pytestmark = pytest.mark.needs_java


def start(config, **options):
    """Return the server's process, and what the command printed."""
    printed = run("kl-zookeeper-start", "-daemon", config, **options).stdout
    return Process.of(int(re.search(r"pid (\d+)", printed)[1])), printed


def serves(config):
    return grants_session("127.0.0.1", read_config(config).port)


@contextlib.contextmanager
def connected(config):
    client = KazooClient(read_config(config).address)
    client.start()
    try:
        yield client
    finally:
        client.stop()
        client.close()


def write_ensemble(directory, **settings):
    members = {f"server.{n}": "127.0.0.1:{}:{}".format(*free_ports(2)) for n in (1, 2, 3)}
    settings |= {"initLimit": 100, "syncLimit": 50, **members}
    configs = [write_config(directory / str(n), **settings) for n in (1, 2, 3)]
    for n, config in enumerate(configs, start=1):
        (config.parent / "data").mkdir()
        (config.parent / "data/myid").write_text(f"\ufeff{n} \r\n")  # As Notepad may leave it.
    return configs


def test_a_daemon_is_ready_on_return_and_keeps_its_data_over_a_restart(tmp_path):
    config = write_config(tmp_path)
    process, printed = start(config)
    assert serves(config)
    assert "binding to port" in Path(printed.partition("Log: ")[2].strip()).read_text()
    sockets = psutil.Process(process.pid).net_connections()
    listening = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
    assert [address.ip.removeprefix("::ffff:") for address in listening] == ["127.0.0.1"]
    with connected(config) as client:
        client.create("/kept", b"yes")

    run("kl-zookeeper-stop", config.name, cwd=tmp_path)
    assert not process.is_running()
    start(config)
    with connected(config) as client:
        assert client.get("/kept")[0] == b"yes"


def test_stop_takes_the_named_server_or_else_all_that_were_recorded(tmp_path):
    configs = [write_config(tmp_path / name) for name in "abc"]
    a, b = (start(config)[0] for config in configs[:2])
    with start_server(read_config(configs[2]), log=tmp_path / "log").child as unrecorded:
        assert str(configs[0]) in refusal("kl-zookeeper-stop", configs[2])
        run("kl-zookeeper-stop", configs[0])
        assert (a.is_running(), b.is_running()) == (False, True)
        run("kl-zookeeper-stop")
        assert (b.is_running(), unrecorded.process.is_running()) == (False, True)
        assert "No ZooKeeper server to stop" in refusal("kl-zookeeper-stop")


@pytest.mark.parametrize("how", ["stop command", signal.SIGINT, signal.SIGKILL])
def test_a_foreground_server_leaves_nothing_behind(tmp_path, how):
    config = write_config(tmp_path)
    with running("kl-zookeeper-start", config, stderr=subprocess.DEVNULL) as foreground:
        wait_until(lambda: serves(config), "ZooKeeper")
        if how == "stop command":
            run("kl-zookeeper-stop")
        else:
            foreground.send_signal(how)
        foreground.wait(timeout=30)
    start(config)  # The port and the directory are free again.


def test_a_file_from_windows_with_a_thai_path_works_in_the_c_locale(tmp_path):
    config = tmp_path / "zookeeper.properties"
    text = f"dataDir= {tmp_path}/ข้อมูล ığ \r\nclientPort : {free_port()}\r\n"
    config.write_text(text, encoding="utf-8-sig")
    start(config, env={"LC_ALL": "C"})
    assert (tmp_path / "ข้อมูล ığ/version-2").is_dir()


def test_an_ensemble_starts_one_by_one_and_survives_its_leader(tmp_path):
    configs = write_ensemble(tmp_path)
    first, printed = start(configs[0])
    assert "waiting for a majority" in printed
    processes = {configs[0]: first}
    for config in configs[1:]:
        processes[config], printed = start(config)
        assert "is ready" in printed
        assert serves(config)
    with connected(configs[0]) as client:
        client.create("/replicated", b"yes")

    [leader] = [c for c in configs if "Mode: leader" in status("127.0.0.1", read_config(c).port)]
    processes.pop(leader).kill()
    for survivor in processes:
        with connected(survivor) as client:
            client.sync("/")
            assert client.get("/replicated")[0] == b"yes"
    assert "is ready" in start(leader)[1]


def test_with_the_samples_setting_an_empty_member_elects_none_that_is_behind(tmp_path):
    sample = read_properties(Path(__file__).parents[3] / "deploy/zookeeper.properties")
    configs = write_ensemble(tmp_path, **{"db.autocreate": sample["db.autocreate"].value})
    for config in configs:
        (config.parent / "data/initialize").touch()
    replaced, behind, complete = configs
    processes = {config: start(config)[0] for config in configs}
    processes.pop(behind).kill()
    with connected(complete) as client:
        client.create("/latest", b"yes")
    for process in processes.values():
        process.kill()
    shutil.rmtree(replaced.parent / "data/version-2")

    start(behind)
    log = tmp_path / "replaced.log"
    with log.open("w") as output, running("kl-zookeeper-start", replaced, stderr=output):
        # An election that hears from a majority ends within its first round, of 200 ms.
        wait_until(
            lambda: serves(behind) or "Notification time out: 1600" in log.read_text(),
            "an election to succeed, or to fail three times",
        )
        assert not serves(behind)
        assert "This member has no data, so it waits" in log.read_text()
        start(complete)
        wait_until(lambda: serves(replaced), "the empty member to copy the tree", timeout_s=60)
        with connected(replaced) as client:
            assert client.get("/latest")[0] == b"yes"


def test_other_users_cannot_read_its_znodes_from_the_disk(tmp_path):
    (tmp_path / "data/version-2").mkdir(parents=True)
    (tmp_path / "data/version-2").chmod(0o755)
    start(write_config(tmp_path, dataLogDir=tmp_path / "transactions"))
    for name in "data", "transactions":
        assert any((tmp_path / name / "version-2").iterdir())
        assert (tmp_path / name / "version-2").stat().st_mode & 0o777 == 0o700


def test_a_member_without_myid_is_refused(tmp_path):
    config = write_ensemble(tmp_path)[0]
    (config.parent / "data/myid").unlink()
    assert "myid is missing" in refusal("kl-zookeeper-start", "-daemon", config)


@pytest.mark.parametrize("flags", [["-daemon"], []], ids=["daemon", "foreground"])
def test_a_taken_port_is_refused(tmp_path, flags):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        message = refusal("kl-zookeeper-start", *flags, write_config(tmp_path, clientPort=port))
    assert f"Port {port} is already in use" in message


def test_another_zookeeper_that_wins_the_port_is_not_taken_for_ours(tmp_path, monkeypatch):
    theirs = write_config(tmp_path / "theirs")
    start(theirs)
    ours = write_config(tmp_path / "ours", clientPort=read_config(theirs).port)
    monkeypatch.setattr(launch, "_check_free", lambda *args: None)
    with pytest.raises(StartError, match="Address already in use"):
        start_server(read_config(ours), log=tmp_path / "log")


def test_a_data_directory_in_use_is_refused_and_its_server_stays_stoppable(tmp_path):
    config = write_config(tmp_path)
    process, _ = start(config)
    write_config(tmp_path)  # The same file and directory, with another port.
    assert "Another ZooKeeper is using" in refusal("kl-zookeeper-start", config)
    run("kl-zookeeper-stop", config)
    assert not process.is_running()


def test_zookeepers_own_complaint_is_passed_on(tmp_path):
    message = refusal("kl-zookeeper-start", "-daemon", write_config(tmp_path, peerType="bystander"))
    assert "Unrecognised peertype: bystander" in message


def test_java_options_reach_the_server(tmp_path):
    process, _ = start(write_config(tmp_path), env={"KL_ZOOKEEPER_JAVA_OPTS": "-Xmx99m '-Da=b c'"})
    assert {"-Xmx99m", "-Da=b c"} <= set(psutil.Process(process.pid).cmdline())


def test_the_shared_fixture_serves_many_clients_from_one_address(zookeeper):
    host, _, port = zookeeper.rpartition(":")
    with contextlib.ExitStack() as stack:
        for _ in range(70):  # ZooKeeper's default cap is 60.
            stack.enter_context(socket.create_connection((host, int(port))))
        wait_until(lambda: grants_session(host, int(port)), "one more session", timeout_s=5)
