import os
import pty
import shutil
import signal
import socket
from pathlib import Path

import pytest
from kazoo.client import KazooClient

from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.protocol.messages.describe_configs import ResourceType
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from tests.support.brokers import connect, start
from tests.support.commands import refusal, run, running
from tests.support.ports import free_port
from tests.support.wait import wait_until
from tests.support.wire import batch_of, create_topic, values_in, wait_for_leader


@pytest.fixture
def write_config(tmp_path, zookeeper_connect):
    def write(broker_id, port=None):
        path = tmp_path / f"server-{broker_id}.properties"
        path.write_text(
            f"broker.id={broker_id}\n"
            f"listeners=PLAINTEXT://127.0.0.1:{port or free_port()}\n"
            f"log.dirs={tmp_path}/data-{broker_id}\n"
            f"zookeeper.connect={zookeeper_connect}\n"
        )
        return path

    return write


def overrides(settings):
    return [word for item in settings.items() for word in ("--override", "=".join(map(str, item)))]


def refused(config, settings):
    return refusal("kl-server-start", "-daemon", config, *overrides(settings))


def broker_ids(process):
    with connect(process) as wire:
        return sorted(b.node_id for b in wire.call(METADATA, MetadataRequest([])).brokers)


def write_record(process):
    with connect(process) as wire:
        assert wire.create("t").error_code == 0
        wait_until(lambda: wire.bounds("t") == (0, 0), "the topic")
        wire.write("t", batch_of(b"kept"))


def assert_record_is_kept(process):
    with connect(process) as wire:
        assert values_in(wait_until(lambda: wire.fetch("t").records, "the record")) == [b"kept"]


def test_a_daemon_is_ready_on_return_and_overrides_beat_the_file(write_config):
    port = free_port()
    settings = {"broker.id": 7, "listeners": f"PLAINTEXT://127.0.0.1:{port}"}
    process, log = start(write_config(1), *overrides(settings))
    assert "[KafkaServer id=7] started" in log.read_text()
    assert process.listening_ports() == {port}


def test_stop_takes_the_named_broker_or_else_all(write_config):
    configs = [write_config(broker_id) for broker_id in range(3)]
    processes = [start(config)[0] for config in configs]
    assert run("kl-server-stop", configs[0]).stdout.startswith("Stopped")
    assert [process.is_running() for process in processes] == [False, True, True]
    assert run("kl-server-stop").stdout.count("Stopped") == 2
    assert not any(process.is_running() for process in processes)
    assert "No broker to stop" in refusal("kl-server-stop")


@pytest.mark.parametrize("how", ["stop command", "Ctrl-C"])
def test_a_foreground_broker_ends_cleanly(write_config, tmp_path, how):
    log = tmp_path / "stderr"
    with (
        log.open("w") as stderr,
        running("kl-server-start", write_config(1), stderr=stderr) as broker,
    ):
        wait_until(lambda: "[KafkaServer id=1] started" in log.read_text(), "the broker")
        if how == "Ctrl-C":
            broker.send_signal(signal.SIGINT)
        else:
            run("kl-server-stop")
        assert broker.wait(timeout=30) == 0
    assert "Traceback" not in log.read_text()


def test_a_taken_port_is_named(write_config):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        assert str(port) in refusal("kl-server-start", "-daemon", write_config(1, port))


def test_a_second_start_from_one_file_is_refused_and_the_first_stays_stoppable(write_config):
    config = write_config(1)
    process, _ = start(config)
    assert "in use" in refusal("kl-server-start", "-daemon", config)
    assert process.is_running()
    run("kl-server-stop", config)
    assert not process.is_running()


def test_a_missing_file_is_named(tmp_path):
    assert "absent.properties" in refusal(
        "kl-server-start", "-daemon", tmp_path / "absent.properties"
    )


def test_an_override_needs_a_value(write_config):
    assert "KEY=VALUE" in refusal("kl-server-start", write_config(1), "--override", "broker.id")


def test_zookeeper_is_not_running(write_config):
    address = f"127.0.0.1:{free_port()}"
    settings = {"zookeeper.connect": address, "zookeeper.connection.timeout.ms": 200}
    message = refused(write_config(1), settings)
    assert address in message
    assert "kl-zookeeper-start" in message


def test_a_second_broker_needs_its_own_id_and_directory(write_config, tmp_path):
    first, _ = start(write_config(1))
    write_record(first)
    second = write_config(2)
    assert "already registered with broker.id 1" in refused(second, {"broker.id": 1})
    assert "data-1 is in use" in refused(second, {"log.dirs": tmp_path / "data-1"})
    copy = shutil.copytree(tmp_path / "data-1", tmp_path / "copy")
    assert "already registered" in refused(second, {"broker.id": 1, "log.dirs": copy})
    # The refusals have disturbed neither the first broker nor the second's directory.
    assert broker_ids(start(second)[0]) == [1, 2]
    assert_record_is_kept(first)


def test_a_directory_serves_only_its_own_broker_and_cluster(write_config, zookeeper_connect):
    config = write_config(1)
    process, _ = start(config)
    write_record(process)
    process.stop()
    assert "is from cluster" in refused(config, {"zookeeper.connect": f"{zookeeper_connect}-other"})
    assert "belongs to broker 1" in refused(config, {"broker.id": 2})
    assert_record_is_kept(start(config)[0])


def test_an_unusable_directory_is_named(write_config):
    config = write_config(1)
    assert f"Cannot use {config} as a data directory" in refused(config, {"log.dirs": config})


def test_a_bad_value_is_placed_in_its_file(write_config):
    config = write_config(1)
    config.write_text(config.read_text() + "num.partitions=three\n")
    assert f"{config}, line 5: Invalid value 'three'" in refusal("kl-server-start", config)


def test_a_slow_start_names_its_log_on_a_terminal(write_config):
    screen, terminal = pty.openpty()
    with socket.create_server(("127.0.0.1", 0)) as silent, open(screen, "rb", 0) as shown:
        settings = {
            "zookeeper.connect": f"127.0.0.1:{silent.getsockname()[1]}",
            "zookeeper.connection.timeout.ms": 60_000,
        }
        arguments = "-daemon", write_config(1), *overrides(settings)
        with running("kl-server-start", *arguments, stderr=terminal) as command:
            os.close(terminal)
            line = shown.readline().decode().strip()
            command.send_signal(signal.SIGINT)
            assert command.wait() == 130
    assert Path(line.removeprefix("The broker is still starting. See ")).is_file()


def test_brokers_and_clients_meet_over_ipv6(write_config):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    ipv6 = overrides({"listeners": "PLAINTEXT://[::1]:0"})
    first, _ = (start(write_config(number), *ipv6)[0] for number in (1, 2))
    [port] = first.listening_ports()
    address = f"[::1]:{port}"
    with Admin(address) as admin:
        wait_until(lambda: [b.host for b in admin.describe_cluster().brokers] == ["::1"] * 2)
        admin.create_topic("t", assignment=[[2, 1]], configs={"min.insync.replicas": 2})
    with Producer(address) as producer:
        producer.send("t", b"copied")
    with Consumer(address, group="g", offset_reset="earliest") as consumer:
        consumer.subscribe("t")
        assert next(consumer).value == b"copied"


def test_the_settings_that_kafka_ships_start_a_broker(tmp_path, zookeeper_connect):
    local = {
        "listeners": "PLAINTEXT://127.0.0.1:0",
        "log.dirs": tmp_path,
        "zookeeper.connect": zookeeper_connect,
    }
    process, log = start(
        Path(__file__).parents[2] / "support/stock_server.properties", *overrides(local)
    )
    write_record(process)
    with connect(process) as wire:
        assert wire.settings("0", ResourceType.BROKER)["num.io.threads"].value == "8"
        assert wire.settings("t")["retention.ms"].value == str(168 * 3_600_000)
    [warning] = [line for line in log.read_text().splitlines() if "WARNING" in line]
    assert "these settings have no effect here: num.network.threads, num.io.threads" in warning


def test_generated_ids_count_up_and_stay_with_the_directory(write_config):
    configs = [write_config(number) for number in (1, 2)]
    for config in configs:
        config.write_text(config.read_text().partition("\n")[2])
    first, second = (start(config)[0] for config in configs)
    assert broker_ids(second) == [1001, 1002]
    first.stop()
    assert broker_ids(start(configs[0])[0]) == [1001, 1002]


def test_a_killed_broker_restarts_without_waiting_for_its_old_session(write_config):
    config, long_session = write_config(1), overrides({"zookeeper.session.timeout.ms": 60_000})
    process, _ = start(config, *long_session)
    write_record(process)
    process.kill()
    assert_record_is_kept(start(config, *long_session, timeout_s=30)[0])


@pytest.mark.parametrize("role", ["controller", "other"])
def test_sigterm_hands_leadership_over_before_leaving(make_cluster, role):
    cluster = make_cluster(2)
    leaving = cluster.controller() if role == "controller" else 3 - cluster.controller()
    staying = 3 - leaving
    create_topic(cluster, "t", [[leaving, staying]])
    zk = KazooClient(cluster.zookeeper)
    zk.start()
    try:
        cluster.stop(leaving)
        wait_for_leader(cluster, staying, "t")
        # ZooKeeper numbers its writes. The list of brokers last changed when this one left.
        moved_at = zk.exists("/brokers/topics/t/partitions/0/state").mzxid
        assert zk.get_children("/brokers/ids") == [str(staying)]
        assert moved_at < zk.exists("/brokers/ids").pzxid
    finally:
        zk.stop()
        zk.close()
