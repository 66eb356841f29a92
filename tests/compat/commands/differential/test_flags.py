import re
from importlib import import_module

import pytest

from tests.support.kafka_tools.comparison import Comparison
from tests.support.kafka_tools.tools import MAIN_CLASSES

MISUSES = {
    "kl-topics": [
        "--topic t",
        "--list --describe",
        "--create",
        "--create --topic t --partitions 0",
        "--create --topic t --partitions many",
        "--create --topic t --replication-factor 0",
        "--create --topic t --config retention.ms",
        "--create --topic t --replica-assignment 1 --partitions 1",
        "--create --topic t --if-exists",
        "--alter --topic t",
        "--alter --topic t --config a=b",
        "--list --topic *",
        "--list --under-replicated-partitions",
        "--list --nope",
    ],
    "kl-configs": [
        "--describe",
        "--describe --alter --topic t",
        "--describe --entity-type nope",
        "--describe --entity-type topics --entity-default",
        "--alter --topic t",
        "--alter --entity-type topics --add-config a=b",
        "--alter --topic t --add-config retention.ms",
    ],
    "kl-consumer-groups": [
        "--group g",
        "--describe",
        "--describe --group g --members --state",
        "--describe --group g --state Stable",
        "--delete",
        "--delete --group g --topic t",
        "--delete-offsets --group g",
        "--reset-offsets --group g --to-latest",
        "--reset-offsets --group g --all-topics --to-latest --to-earliest",
        "--reset-offsets --group g --all-topics --to-latest --dry-run --execute",
    ],
    "kl-console-producer": [
        "--sync",
        "--topic t --property parse.headers=true --property headers.separator=:",
    ],
    "kl-console-consumer": [
        "--from-beginning",
        "--topic t --include t",
        "--topic t --offset 1",
        "--topic t --partition 0 --group g",
        "--topic t --partition 0 --offset 1 --from-beginning",
    ],
    "kl-get-offsets": ["--time soon", "--topic t --topic-partitions t:0", "--partitions a"],
    "kl-leader-election": [
        "--all-topic-partitions",
        "--election-type nope --all-topic-partitions",
        "--election-type preferred --topic t",
    ],
    "kl-delete-records": ["--nope"],
    "kl-log-dirs": ["--topic-list t"],
}


@pytest.mark.parametrize("name", MISUSES)
def test_both_refuse_the_same_flags(kafka_tools, bootstrap, name):
    for flags in MISUSES[name]:
        Comparison(kafka_tools, bootstrap, "unused").misuse(f"{name} {flags}")


@pytest.mark.parametrize("name", MAIN_CLASSES)
def test_each_of_kafkas_flags_is_honoured_or_refused_by_name(kafka_tools, name):
    _, *streams = kafka_tools(f"{name} --help", b"")
    # Not those inside a description, which is indented further.
    kafkas = set(re.findall(r"^ {0,2}(--[\w.-]+\w)(?=\s|,)", "".join(streams), re.MULTILINE))
    assert len(kafkas) >= 3
    module = import_module(f"kafkalite_cli.{name.removeprefix('kl-').replace('-', '_')}")
    ours = {spelling for param in module.main.params for spelling in param.opts}
    # Every tool of Kafka's knows --zookeeper for a mistake, and so does `typos`.
    assert kafkas - ours - {"--help", "--zookeeper"} == set()
