import re
import uuid

import pytest

from tests.support.apache_kafka.cluster import LIKE_KAFKALITE, KafkaCluster
from tests.support.authorization import AUTHORIZER
from tests.support.kafka_tools.comparison import Comparison
from tests.support.twin import TwinCluster

SETTINGS = LIKE_KAFKALITE | AUTHORIZER | {"super.users": "User:ANONYMOUS"}
ALICE, BOB = "--allow-principal User:alice", "--deny-principal User:bob"


def in_any_order(text):
    """An entry's line has a space before it if it comes first, and after it if it comes last."""
    text = re.sub("-(java|ours)", "-twin", text)
    blocks = [sorted(map(str.strip, block.splitlines())) for block in text.split("\n\n")]
    return repr(sorted(blocks))


@pytest.fixture(
    scope="module", params=[KafkaCluster, TwinCluster], ids=["on-kafka", "on-kafkalite"]
)
def secured_bootstrap(request, zookeeper, tmp_path_factory):
    connect = f"{zookeeper}/{uuid.uuid4().hex}"
    with request.param(tmp_path_factory.mktemp("acls"), connect, 1, SETTINGS) as cluster:
        yield cluster.bootstrap


@pytest.fixture
def tools(kafka_tools, secured_bootstrap):
    return Comparison(kafka_tools, secured_bootstrap, f"t{uuid.uuid4().hex[:8]}")


def acls_of_twins(tools):
    listing = "kl-acls --list --topic TWIN --group TWIN --transactional-id TWIN"
    kafkas, ours = tools.prepare(f"{listing} --resource-pattern-type any --json")
    assert kafkas == ours
    return ours.count("principal")


def test_one_acl_is_printed_alike(tools):
    for line in f"--add {ALICE}", "--list", "--list --principal User:alice":
        assert "operation=ALL" in tools.same(f"kl-acls {line} --topic TWIN")
    for flags in ALICE, "":
        # Scala keeps the first standard input that it saw, so Kafka's tool gets no answer here.
        kafkas, ours = tools.both(f"kl-acls --remove {flags} --topic TWIN", b"n\n")
        assert ours.stdout.endswith("? (y/n)\n")
        assert kafkas.stdout.startswith(ours.stdout)
    assert acls_of_twins(tools) == 1


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        (f"{ALICE} --producer --topic TWIN --transactional-id TWIN --idempotent", 5),
        (f"{ALICE} --consumer --topic TWIN --group TWIN --resource-pattern-type prefixed", 3),
        (f"{ALICE} --consumer --producer --topic TWIN --group TWIN --cluster", 5),
        (f"{ALICE} {BOB} --operation Read --operation describe --topic TWIN --group TWIN", 8),
        (f"{BOB} --deny-host 192.0.2.1 --deny-host 192.0.2.2 --topic TWIN --cluster", 2),
        (f"{ALICE} --user-principal TWIN --delegation-token TWIN", 0),
    ],
)
def test_both_add_and_remove_the_same(tools, flags, count):
    tools.same(f"kl-acls --add {flags}", in_any_order)
    assert acls_of_twins(tools) == count
    tools.same("kl-acls --list", in_any_order)
    removal = f"kl-acls --remove --force {flags}"
    assert tools.kafkas(removal) == (0, "", "")
    # The twins share the cluster's ACLs, which Kafka's tool has just removed.
    assert tools.ours(f"kl-acls --add {flags}").status == 0
    assert tools.ours(removal) == (0, "", "")
    assert acls_of_twins(tools) == 0
    assert [outcome.status for outcome in tools.both(removal)] == [0, 1]


def test_patterns_as_filters(tools):
    tools.prepare(f"kl-acls --add {ALICE} --topic TWIN --topic TWIN-1")
    tools.prepare(f"kl-acls --add {BOB} --topic TWIN --resource-pattern-type PREFIXED")
    for kind, name, count in ("any", "TWIN", 2), ("match", "TWIN-1", 2), ("prefixed", "TWIN-1", 0):
        line = f"kl-acls --list --topic {name} --resource-pattern-type {kind}"
        assert tools.same(line, in_any_order).count("Current ACLs") == count
    tools.same("kl-acls --remove --force --topic TWIN-2 --resource-pattern-type match")
    assert acls_of_twins(tools) == 1


def test_both_refuse_the_same_flags(tools):
    for flags in [
        "--topic t",
        "--add --list --topic t",
        "--add --topic t",
        f"--add {ALICE}",
        f"--add {ALICE} --topic t --resource-pattern-type match",
        f"--add {ALICE} --group g --operation Write",
        f"--add {ALICE} --producer --group g",
        f"--add {ALICE} --producer --topic t --operation Read",
        f"--add {BOB} --producer --topic t",
        f"--add {ALICE} --consumer --topic t",
        f"--add {ALICE} --consumer --topic t --group g --cluster",
        f"--add {ALICE} --idempotent --topic t",
        f"--add {ALICE} --topic t --principal User:alice",
        "--add --allow-principal alice --topic t",
        f"--list {ALICE}",
    ]:
        tools.misuse(f"kl-acls {flags}")
