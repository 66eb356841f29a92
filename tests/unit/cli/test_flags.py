"""What the commands refuse before they connect to anything."""

import os
import pty
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from kafkalite_cli.get_offsets import parse_rule
from kafkalite_cli.shared.flags import TopicFilter
from tests.support.commands import run
from tests.support.in_process import Shell

PROJECT = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]

shell = Shell()
RESET = "kl-consumer-groups --reset-offsets --group g --topic t"
PRODUCE = "kl-console-producer --bootstrap-server unused:1 --topic t"
CONSUME = "kl-console-consumer --bootstrap-server unused:1 --topic t"


@pytest.mark.parametrize("name", PROJECT["scripts"])
def test_help_is_quick_and_has_an_example(name):
    result = run(name, "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Example:\n  " in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"trio", "kazoo", "rich", "msgspec", "psutil"}


def test_completion_offers_only_what_works():
    words = {"COMP_WORDS": "kl-topics --del", "COMP_CWORD": "1"}
    result = run("kl-topics", env={"_KL_TOPICS_COMPLETE": "bash_complete", **words})
    assert result.stdout == "plain,--delete\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("kl-topics", "Give one of --create, --list, --describe, --alter or --delete."),
        ("kl-topics --list --create", "--create and --list do not go together"),
        ("kl-topics --list --partitions 3", "goes with --create or --alter, not with --list"),
        ("kl-topics --delete --topic a --topic b", "--topic is given twice"),
        ("kl-topics --create --topic --if-not-exists", "--topic needs a value"),
        ("kl-topics --alter --topic t", "one of --partitions or --repl"),
        ("kl-topics --alter --topic t --config a=b", "kl-configs --alter"),
        ("kl-topics --alter --topic t partitions 5", "Write --partitions"),
        ("kl-topics --create \N{EN DASH}topic t", "plain hyphens: --topic"),
        ("kl-topics --zookeeper localhost:2181 --list", "--bootstrap-server localhost:9092"),
        ("kl-topics --create --topic t --partitions 0", "from 1 to 2147483647, not '0'"),
        ("kl-topics --create --topic t --replication-factor 40000", "from 1 to 32767"),
        ("kl-topics --create --topic t --replica-assignment 0:x", "as in 0:1,1:2,2:0"),
        ("kl-topics --list", "$KL_BOOTSTRAP_SERVER: bootstrap.servers must be HOST:PORT"),
        ("kl-topics --list --bootstrap-server localhost", "must be HOST:PORT"),
        ("kl-topics --list --bootstrap-server http://localhost:9092", "with no http://"),
        (f"{PRODUCE} --message-send-max-retries 5", "not supported: sends are retried until"),
        (f"{PRODUCE} --request-required-acks 2", "acks must be one of 0, 1, all, -1, not '2'"),
        (f"{PRODUCE} --property parse.key", "--property takes KEY=VALUE"),
        (
            f"{PRODUCE} --timeout 60000 --producer-property delivery.timeout.ms=9",
            "delivery.timeout.ms must be above",
        ),
        (
            f"{PRODUCE} --producer-property acks=1 --producer-property enable.idempotence=true",
            "needs acks=all",
        ),
        (f"{CONSUME} --offset 3", "--offset needs --partition"),
        (f"{CONSUME} --partition 0 --offset -1", "earliest, latest or a number"),
        (f"{CONSUME} --partition 0 --group g", "Drop --partition, or the group"),
        (f"{CONSUME} --group g --consumer-property group.id=h", "is 'h', against --group"),
        (f"{CONSUME} --formatter com.example.Mine", "DefaultMessageFormatter"),
        ("kl-console-consumer --bootstrap-server unused:1 --include *", "Write .* for any text"),
        (RESET, "Give one of --to-earliest"),
        (f"{RESET} --to-earliest --dry-run --execute", "do not go together"),
        (f"{RESET} --to-datetime 31/01/2025", "such as 2025-01-31T09:30:00.000"),
        (f"{RESET} --by-duration 15m", "such as PT15M"),
        ("kl-consumer-groups --delete --group g --topic t", "--topic goes with --reset-offsets"),
        ("kl-configs --alter --topic t", "nothing to change"),
        ("kl-configs --alter --topic t --add-config cleanup.policy=compact,delete", "brackets"),
        ("kl-configs --alter --broker '' --add-config a=b", "--broker must not be empty"),
        ("kl-configs --describe --entity-type ips", "must be topics, brokers, users or clients"),
        ("kl-configs --describe --ip ::1", "--ip is not supported"),
        ("kl-configs --describe --topic a --zookeeper localhost:2181", "only for users"),
        ("kl-configs --describe --entity-type topics --entity-default", "--broker-defaults"),
        ("kl-configs --alter --user-defaults --add-config SCRAM-SHA-512", "no default password"),
        ("kl-acls --remove --force --topic t --operation Read", "--operation needs --allow-pr"),
        ("kl-acls --remove --force --topic t --producer", "--producer needs --allow-principal"),
        ("kl-get-offsets --topic a{99999999999999999999}", "nor a regular expression"),
        (f"kl-get-offsets --topic-partitions a:{'9' * 20}", "a list like a:1,b:0-3"),
        ("kl-log-dirs --describe --broker-list 1,x", "numbers as in 0,1,2"),
        ("kl-dump-log --files ,", "--files names no file"),
        (f"{PRODUCE} --batch-size {'9' * 19}", "batch_size must be at most"),
        (f"{CONSUME} --group \udcff", "not text in UTF-8"),
        ("kl-get-offsets --time yesterday", "milliseconds since 1970"),
        ("kl-get-offsets --topic-partitions a:b", "a list like a:1,b:0-3"),
        ("kl-leader-election --election-type PREFERRED --topic t", "--topic needs --partition"),
        ("kl-dump-log --files 0.index --index-sanity-check", "not supported"),
        ("kl-storage format -t id -c kraft.properties -r 4.0", "one format"),
    ],
)
def test_bad_usage_gets_one_line_that_names_the_fix(line, message):
    assert message in shell.refusal(line)


@pytest.mark.parametrize(
    "line",
    [
        "kl-topics --create --partitions 3",
        "kl-console-producer --bootstrap-server unused:1 --property 'key.separator= '",
        "kl-console-consumer --bootstrap-server unused:1 --group g",
    ],
)
def test_a_script_without_a_topic_gets_the_corrected_command(line):
    assert shell.refusal(line).endswith(f"Run: {line} --topic NAME")


@pytest.mark.parametrize(
    "line",
    [
        "kl-configs --alter --entity-type users --add-config SCRAM-SHA-512=[password=hush]",
        "kl-topics --create --config ssl.keystore.key=hush",
    ],
)
def test_a_command_with_a_secret_is_not_repeated(line):
    message = shell.refusal(line)
    assert "is missing" in message
    assert "hush" not in message


def test_a_person_is_asked_for_the_topic():
    script = "from kafkalite_cli.shared.flags import ask_for; print([ask_for('--topic')])"
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b" orders \n")
    printed = subprocess.check_output(
        [sys.executable, "-c", script], stdin=terminal, stderr=terminal
    )
    assert b"Topic:" in os.read(keyboard, 1000)
    assert printed.strip() == b"['orders']"
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    ("text", "matches"),
    [("a.b", ["a.b"]), ("a.*", ["a", "a.b", "a-b"]), ("a, b", ["a", "b"]), ("'a|b'", ["a", "b"])],
)
def test_topic_patterns(text, matches):
    wanted, topics = TopicFilter(text), ["a", "a.b", "a-b", "b"]
    assert list(filter(wanted.matches, topics)) == matches
    assert list(filter(wanted.pattern().fullmatch, topics)) == matches


@pytest.mark.parametrize(
    ("text", "indexes"),
    [("t", [0, 1, 2]), ("t:1", [1]), (":0-2", [0, 1]), ("t:1-", [1, 2]), ("t:-1", [0]), ("u", [])],
)
def test_partition_rules(text, indexes):
    assert [i for i in range(3) if parse_rule(text).matches(("t", i))] == indexes
