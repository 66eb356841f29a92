"""The tools that work on partitions: offsets, deleting records, elections and segments."""

import json
import re
import shutil

from kafkalite.client.blocking import Producer
from tests.support.kafka_tools.comparison import Comparison, replacing, unordered
from tests.support.wait import wait_until

ELECT = "kl-leader-election --election-type"


def partitions_file(path, topic, offsets):
    entries = [{"topic": topic, "partition": p, "offset": offset} for p, offset in offsets.items()]
    path.write_text(json.dumps({"version": 1, "partitions": entries}))
    return path


def test_get_offsets(filled):
    for time in ("latest", "earliest", "max-timestamp", -1, -2, -3, 0, 99999999999999):
        filled.same(f"kl-get-offsets --topic NAME --time {time}")
    filled.same("kl-get-offsets --topic NAME.* --partitions 0,2 --exclude-internal-topics")
    for rules in ("NAME", "NAME:1", "NAME:1-", "NAME:-2", "NAME:0-1,NAME:2"):
        filled.same(f"kl-get-offsets --topic-partitions {rules}")
    filled.fail("kl-get-offsets --topic NAME-not", "match")


def test_delete_records(filled, tmp_path):
    line = f"kl-delete-records --offset-json-file {tmp_path}/file"
    partitions_file(tmp_path / "file", filled.name, {0: 2, 1: -1, 2: 0})
    assert "-1\tlow_watermark: 4" in filled.same(line, unordered)
    partitions_file(tmp_path / "file", filled.name, {0: 99})
    filled.fail(line, "OffsetOutOfRange", "outside the log", kafkas_status=0)
    (tmp_path / "file").write_text("{")
    filled.fail(line, "JSON")


def test_log_dirs(filled):
    line = "kl-log-dirs --describe --topic-list NAME --broker-list"
    # Kafka lists partitions in the order of a hash table.
    printed = filled.same(f"{line} 1,2", lambda text: sorted(re.split(r"[][{}]", text)))
    assert f'"partition":"{filled.name}-' in printed
    filled.fail(f"{line} 1,77", "77")


def test_an_election_that_is_not_needed(filled, tmp_path):
    for kind in ("preferred", "UNCLEAN"):
        filled.same(f"{ELECT} {kind} --topic NAME --partition 0")
    file = partitions_file(tmp_path / "file", filled.name, {0: 0, 1: 0})
    filled.same(f"{ELECT} preferred --path-to-json-file {file}", replacing(r"-[01]\b", ""))
    filled.fail(f"{ELECT} preferred --topic NAME --partition 7", f"{filled.name}-7")


def test_an_outage_and_the_election_after_it(make_cluster, kafka_tools):
    cluster = make_cluster(2, {"auto.leader.rebalance.enable": "false"})
    tools = Comparison(kafka_tools, cluster.address(1), "t")
    tools.prepare("kl-topics --create --topic NAME --replica-assignment 1,2")
    tools.prepare(
        "kl-topics --create --topic TWIN --replica-assignment 2:1 --config min.insync.replicas=2"
    )
    cluster.stop(2)
    describe = "kl-topics --describe --topic"
    tools.soon_same(f"{describe} NAME --unavailable-partitions", "Leader: none")
    tools.soon_same(f"{describe} NAME --under-min-isr-partitions", "Leader: none")
    for sick in ("under-replicated", "under-min-isr"):
        tools.soon_same(f"{describe} TWIN --{sick}-partitions", "Isr: 1\t")
    tools.fail(f"{ELECT} preferred --topic TWIN --partition 0", "t-twin-0")

    cluster.start(2)
    lagging = "kl-topics --describe --under-replicated-partitions"
    wait_until(lambda: tools.ours(lagging) == (0, "", ""), "full ISRs")
    assert "Successfully" in tools.same(f"{ELECT} preferred --topic TWIN --partition 0")


def test_dump_log(shared_cluster, kafka_tools, topic):
    tools = Comparison(kafka_tools, shared_cluster.bootstrap, topic)
    tools.prepare("kl-topics --create --topic NAME --replica-assignment 1")
    for codec in ("none", "gzip", "snappy", "lz4", "zstd"):
        with Producer(tools.bootstrap, compression=codec, idempotent=codec != "lz4") as producer:
            producer.send(topic, b"value" * 50, key=b"k", headers=[("a", b"1"), ("b", None)])
            producer.send(topic, None, key=b"gone")
            producer.send(topic, "ž".encode())
    [segment] = shared_cluster.directory.glob(f"**/{topic}-0/*.log")
    dump = f"kl-dump-log --files {segment}"
    for flags in ("", "--deep-iteration", "--print-data-log", "--max-bytes 500"):
        assert "baseOffset: 0" in tools.same(f"{dump} {flags}")
    barred = replacing(r"\n payload:", "\n| payload:")
    tools.same(f"{dump} --print-data-log --skip-record-metadata", barred)


def test_dump_log_decodes_commits_and_groups(shared_cluster, kafka_tools, topic, tmp_path):
    tools = Comparison(kafka_tools, shared_cluster.bootstrap, topic)
    tools.prepare("kl-console-producer --topic NAME", b"a\n")
    tools.prepare("kl-console-consumer --topic NAME --group NAME --from-beginning --max-messages 1")
    tools.prepare("kl-consumer-groups --delete --group NAME")
    segments = shared_cluster.directory.glob("**/__consumer_offsets-*/*.log")
    segment = max(segments, key=lambda path: path.read_bytes().count(topic.encode()))
    copy = shutil.copy(segment, tmp_path)  # The original may grow between the two dumps.
    assert topic in tools.same(f"kl-dump-log --offsets-decoder --files {copy}")
