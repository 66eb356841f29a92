"""Real brokers on real files that are torn, damaged, gone, or cannot grow."""

import json
import re
import resource
import shutil
import sys

import pytest

from kafkalite.local.cluster import LocalCluster
from kafkalite.protocol.errors import ErrorCode
from tests.support.brokers import connect, start
from tests.support.commands import refusal, run
from tests.support.in_process import Shell
from tests.support.wait import wait_until
from tests.support.wire import (
    Wire,
    batch_of,
    create_topic,
    segment_files,
    stored_bytes,
    values_in,
    wait_for_leader,
)

VALUES = [b"%03d" % number * 1000 for number in range(100)]


def filled(make_cluster, replicas, settings=None):
    cluster = make_cluster(brokers=len(replicas), settings=settings)
    create_topic(cluster, "t", on=[replicas])
    with Wire(cluster.address(1)) as wire:
        for value in VALUES:
            wire.write("t", batch_of(value))
    return cluster


def flip_a_bit_halfway(cluster):
    (path,) = segment_files(cluster, 1, "t")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 + 100] ^= 1
    path.write_bytes(data)
    return data


def test_a_torn_tail_is_cut_and_writing_goes_on(make_cluster):
    # Once the record is noted as committed, its loss is no torn write.
    cluster = filled(make_cluster, (1,), {"replica.high.watermark.checkpoint.interval.ms": 600_000})
    cluster.kill(1)
    (path,) = segment_files(cluster, 1, "t")
    path.write_bytes(path.read_bytes()[:-7])
    cluster.start(1)
    with Wire(cluster.address(1)) as wire:
        assert wire.write("t", batch_of(b"next")) == 99
        assert values_in(wire.fetch("t").records) == [*VALUES[:99], b"next"]


def test_damage_is_set_aside_and_refetched(make_cluster):
    cluster = filled(make_cluster, (1, 2, 3))
    cluster.stop(1)
    damaged = flip_a_bit_halfway(cluster)
    cluster.start(1)
    (stray,) = wait_until(lambda: list(cluster.broker(1).data.glob("t-0.*-stray/*.log")))
    wait_until(lambda: stored_bytes(cluster, 1, "t") == stored_bytes(cluster, 2, "t"))
    assert stray.read_bytes() == damaged
    assert "has no valid record batch at byte" in cluster.broker(1).log.read_text()


def test_the_only_copy_serves_what_is_whole_on_both_sides_of_its_damage(make_cluster):
    cluster = filled(make_cluster, (1,))
    cluster.stop(1)
    damaged = flip_a_bit_halfway(cluster)
    cluster.start(1)
    with Wire(cluster.address(1)) as wire:
        assert values_in(wire.fetch("t").records) == VALUES[:50]
        assert wire.fetch("t", 50).error_code == ErrorCode.KAFKA_STORAGE_ERROR
        assert values_in(wire.fetch("t", 51).records) == VALUES[51:]
    assert stored_bytes(cluster, 1, "t") == damaged


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a running process")
def test_a_leader_that_cannot_write_hands_over_and_catches_up_later(make_cluster):
    cluster = filled(make_cluster, (1, 2, 3))
    pid, unlimited = cluster.process(1).pid, resource.RLIM_INFINITY
    resource.prlimit(
        pid, resource.RLIMIT_FSIZE, (len(stored_bytes(cluster, 1, "t")) + 10, unlimited)
    )
    with Wire(cluster.address(1)) as wire:
        assert wire.produce("t", batch_of(b"refused")).error_code == ErrorCode.KAFKA_STORAGE_ERROR
    wait_for_leader(cluster, 2, "t")
    with Wire(cluster.address(2)) as wire:
        assert wire.write("t", batch_of(b"stored")) == 100
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        wait_until(lambda: stored_bytes(cluster, 1, "t") == stored_bytes(cluster, 2, "t"))
        wait_until(lambda: len(wire.describe("t").partitions[0].isr_nodes) == 3)
    assert values_in(stored_bytes(cluster, 1, "t")) == [*VALUES, b"stored"]


def test_a_directory_that_goes_away_takes_only_its_own_logs(tmp_path, zookeeper_connect):
    config, first, second = tmp_path / "server.properties", tmp_path / "a", tmp_path / "b"
    config.write_text(
        f"broker.id=1\nlisteners=PLAINTEXT://127.0.0.1:0\nzookeeper.connect={zookeeper_connect}\n"
        f"log.dirs={first},{second}\nreplica.high.watermark.checkpoint.interval.ms=100\n"
    )
    assert "nothing to take over" in refusal("kl-server-start", config, "--check")
    process, _ = start(config)
    with connect(process) as wire:
        for topic in "tu":
            assert wire.create(topic).error_code == 0
            wait_until(lambda topic=topic: wire.bounds(topic) == (0, 0), "the topic")
            wire.write(topic, batch_of(b"kept"))
        first.rename(tmp_path / "unmounted")
        wait_until(lambda: wire.describe("t").partitions[0].offline_replicas == [1])
        assert wire.produce("t", batch_of(b"no")).error_code == ErrorCode.KAFKA_STORAGE_ERROR
        assert wire.write("u", batch_of(b"more")) == 1
    address = f"127.0.0.1:{min(process.listening_ports())}"
    printed = Shell().attempt(f"kl-log-dirs --bootstrap-server {address} --describe").stdout
    offline, online = json.loads(printed.splitlines()[-1])["brokers"][0]["logDirs"]
    assert (offline["logDir"], offline["partitions"]) == (str(first), [])
    assert offline["error"].endswith("KafkaStorageException")
    size = (second / "u-0" / f"{0:020d}.log").stat().st_size
    assert [(p["partition"], p["size"]) for p in online["partitions"]] == [("u-0", size)]

    run("kl-server-stop", config)
    (tmp_path / "unmounted").rename(first)
    with connect(start(config)[0]) as wire:
        assert values_in(wait_until(lambda: wire.fetch("t").records, "the record")) == [b"kept"]


def test_kl_cluster_says_which_partitions_are_offline_for_want_of_a_log(tmp_path):
    up = "kl-cluster", "up", "--embedded", "--brokers", "1", "--port", "0", "--detach"
    cluster, data = LocalCluster(tmp_path), tmp_path / "broker-1" / "data"
    try:
        run(*up, "--dir", tmp_path)
        for topic in "tu":
            create_topic(cluster, topic, on=[(1,)])
            with Wire(cluster.address(1)) as wire:
                wire.write(topic, batch_of(b"kept"))
        cluster.down()
        (data / "u-0" / "partition.metadata").unlink()
        shutil.rmtree(data / "t-0")
        result = run(*up, "--dir", tmp_path, check=False)
        assert result.returncode == 1
        assert "partitions are offline: 1" in result.stdout
        remedy = re.search("t-0 stays offline.* accept the loss: (.*)", result.stderr)[1]
        run(*remedy.split(), "--bootstrap-server", cluster.bootstrap)
        with Wire(cluster.address(1)) as wire:
            assert [wire.write(topic, batch_of(b"next")) for topic in "tu"] == [0, 1]
    finally:
        cluster.down()
