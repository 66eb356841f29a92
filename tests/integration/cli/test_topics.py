import re
import subprocess
import sys

import pytest

from tests.support.commands import run
from tests.support.in_process import Shell
from tests.support.ports import free_port
from tests.support.wait import wait_until


def test_a_topic_is_created_described_grown_and_deleted(shell, topic):
    named = f"kl-topics --topic {topic}"
    created = shell.lines(
        f"{named} --create --replica-assignment 2:1 --config retention.ms=7200000 "
        "--config min.insync.replicas=2"
    )
    assert created == [f"Created topic {topic}."]
    assert topic in shell.lines("kl-topics --list")

    heading, partition = shell.lines(f"{named} --describe")
    found = re.fullmatch(
        rf"Topic: {topic}\tTopicId: (\S{{22}})\tPartitionCount: 1\tReplicationFactor: 2"
        r"\tConfigs: \S*retention.ms=7200000\S*",
        heading,
    )
    assert partition == (
        f"\tTopic: {topic}\tPartition: 0\tLeader: 2\tReplicas: 2,1\tIsr: 2,1"
        "\tElr: N/A\tLastKnownElr: N/A"
    )
    by_id = f"kl-topics --describe --topic-id={found[1]}"
    assert shell.lines(f"{by_id} --topics-with-overrides") == [heading]
    assert shell.lines(f"{by_id} --under-replicated-partitions") == []
    assert shell.lines(f"{by_id} --at-min-isr-partitions") == [partition]

    assert shell.lines(f"{named} --alter --partitions 2 --replica-assignment 2:1,3:2") == []
    [described] = shell.json(f"{named} --describe")
    assert [p["replicas"] for p in described["partitions"]] == [[2, 1], [3, 2]]

    assert shell.lines(f"{named} --delete") == []
    assert shell.json(f"{named} --list") == []


def test_each_broker_leads_one_of_three_partitions(shell, topic):
    shell.run(f"kl-topics --create --topic {topic} --partitions 3 --replication-factor 3")
    [described] = shell.json(f"kl-topics --describe --topic {topic}")
    assert len({partition["leader"] for partition in described["partitions"]}) == 3


def test_a_pattern_deletes_what_it_matches_and_a_name_only_itself(shell, topic):
    for suffix in (".a", "-a", "-b"):
        shell.run(f"kl-topics --create --topic {topic}{suffix}")
    shell.run(f"kl-topics --delete --topic {topic}.a")
    assert shell.lines(f"kl-topics --list --topic {topic}.*") == [f"{topic}-a", f"{topic}-b"]
    shell.run(f"kl-topics --delete --topic {topic}-.*")
    assert shell.lines(f"kl-topics --list --topic {topic}.*") == []


def test_existence_matters_unless_a_flag_says_otherwise(shell, topic):
    for action in ("--describe", "--delete", "--alter --partitions 2"):
        assert "does not exist" in shell.refusal(f"kl-topics {action} --topic {topic}")
        assert shell.lines(f"kl-topics {action} --topic {topic} --if-exists") == []
    shell.run(f"kl-topics --create --topic {topic}")
    assert "already exists" in shell.refusal(f"kl-topics --create --topic {topic}")
    assert shell.lines(f"kl-topics --create --topic {topic} --if-not-exists") == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--topic ..", "Topic name is invalid"),
        ("--topic a/b", "Topic name is invalid"),
        ("--topic refused --replication-factor 4", "larger than available brokers: 3"),
        ("--topic refused --config retention.ms=soon", "retention.ms"),
    ],
)
def test_a_topic_that_cannot_be_is_refused(shell, flags, cause):
    message = shell.refusal(f"kl-topics --create --if-not-exists {flags}")
    assert message.startswith("Error while executing topic command : ")
    assert cause in message


@pytest.mark.parametrize(
    "line", ["kl-topics --list", "kl-console-producer --topic t", "kl-console-consumer --topic t"]
)
def test_no_broker_at_the_address(line):
    address = f"127.0.0.1:{free_port()}"
    assert address in Shell(address).refusal(line)


def test_listing_loads_no_event_loop_unless_the_first_broker_fails(bootstrap, topic):
    def list_at(addresses):
        command = [sys.executable, "-X", "importtime", "-m", "kafkalite_cli", "kl-topics", "--list"]
        ran = subprocess.run([*command, "--bootstrap-server", addresses], capture_output=True)
        assert ran.returncode == 0, ran.stderr[-500:]
        return topic.encode() in ran.stdout.split(), b" trio\n" in ran.stderr

    run("kl-topics", "--bootstrap-server", bootstrap, "--create", "--topic", topic)
    wait_until(lambda: list_at(bootstrap) == (True, False), "a listing without trio")
    assert list_at(f"127.0.0.1:{free_port()},{bootstrap}") == (True, True)


def test_growing_a_compacted_topic_warns_that_keys_move(shell, topic):
    shell.run(f"kl-topics --create --topic {topic}-plain")
    shell.run(f"kl-topics --create --topic {topic} --config cleanup.policy=compact,delete")
    [warning] = shell.run(f"kl-topics --alter --topic {topic}.* --partitions 9").stderr.splitlines()
    assert f"Topic {topic!r} is compacted, and many of its keys now map to other" in warning


def test_one_topics_refusal_does_not_stop_the_others(shell, topic):
    for name, count in ("a", 3), ("b", 1):
        shell.run(f"kl-topics --create --topic {topic}-{name} --partitions {count}")
    assert f"{topic}-a" in shell.refusal(f"kl-topics --alter --topic {topic}-[ab] --partitions 2")
    described = shell.json(f"kl-topics --describe --topic {topic}-[ab]")
    assert [each["partition_count"] for each in described] == [3, 2]


def test_a_misspelt_name_in_a_list_is_not_passed_over(shell, filled):
    missing = f"Topic '{filled}x' does not exist"
    for line in (
        "kl-topics --delete --topic",
        "kl-topics --describe --topic",
        "kl-get-offsets --topic",
        "kl-get-offsets --topic-partitions",
        "kl-log-dirs --describe --topic-list",
    ):
        assert missing in shell.refusal(f"{line} {filled},{filled}x"), line
    assert "no partition 3" in shell.refusal(f"kl-get-offsets --topic {filled} --partitions 0,3")
    shell.run(f"kl-topics --delete --if-exists --topic {filled},{filled}x")
    assert shell.lines(f"kl-topics --list --topic {filled}") == []
