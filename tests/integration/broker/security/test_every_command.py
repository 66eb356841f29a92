"""Every command that talks to brokers, against `kl-cluster up --secure`."""

import json
import tomllib
from importlib import import_module
from pathlib import Path
from subprocess import PIPE

import pytest

from kafkalite.client.blocking import Admin, Producer
from tests.support.commands import run, running
from tests.support.dashboard import kl_ui
from tests.support.in_process import Shell
from tests.support.security import write_properties
from tests.support.sql_server import service_id
from tests.support.wait import wait_until

SCRIPTS = tomllib.loads((Path(__file__).parents[4] / "pyproject.toml").read_text())["project"][
    "scripts"
]

# A command line, and a part of what it must print. The topic has one record, "hello".
USES = {
    "kl-acls": (
        "--command-config {login} --add --allow-principal User:x --topic {topic}",
        "User:x",
    ),
    "kl-configs": ("--command-config {login} --describe --entity-type users", "'admin'"),
    "kl-connect": ("dry-run {sink} --command-config {login}", "hello"),
    "kl-console-consumer": (
        "--consumer.config {login} --topic {topic} --from-beginning --max-messages 1",
        "hello",
    ),
    "kl-console-producer": ("--producer.config {login} --topic {topic}", ""),
    "kl-consumer-groups": (
        "--command-config {login} --reset-offsets --group g --topic {topic} --to-latest --execute",
        "{topic}",
    ),
    "kl-consumer-perf-test": ("--consumer.config {login} --topic {topic} --messages 1", "nMsg"),
    "kl-delete-records": (
        "--command-config {login} --offset-json-file {offsets}",
        "low_watermark: 1",
    ),
    "kl-features": ("--command-config {login} describe", ""),
    "kl-get-offsets": ("--command-config {login} --topic {topic}", "{topic}:0:1"),
    "kl-leader-election": (
        "--admin.config {login} --election-type preferred --topic {topic} --partition 0",
        "{topic}-0",
    ),
    "kl-log-dirs": ("--command-config {login} --describe --topic-list {topic}", "{topic}-0"),
    "kl-metadata-quorum": ("--command-config {login} describe --status", "not in KRaft mode"),
    "kl-producer-perf-test": (
        "--producer.config {login} --topic {topic} --num-records 3 --record-size 9 --throughput -1",
        "3 records sent",
    ),
    "kl-reassign-partitions": ("--command-config {login} --list", "No partition reassignments"),
    "kl-records": ("export --command-config {login} --topic {topic}", "hello"),
    "kl-sql": ("--command-config {login} -f {script}", "{topic}"),
    "kl-streams": ("list --json --command-config {login}", "[]"),
    "kl-topics": ("--command-config {login} --list", "{topic}"),
    "kl-transactions": ("--command-config {login} list", "TransactionalId"),
}
# Servers, each with the setting that keeps its topics apart from other tests'.
SERVERS = {
    "kl-connect-distributed": "group.id",
    "kl-connect-standalone": "offset.storage.file.filename",
    "kl-schema-registry": "kafkastore.topic",
    "kl-sql-server": "ksql.service.id",
}


def takes_a_broker(name):
    """The command or its subcommands, if they do."""
    main = import_module(SCRIPTS[name].partition(":")[0]).main
    commands = [main, *getattr(main, "commands", {}).values()]
    return [c for c in commands if any("--bootstrap-server" in flag.opts for flag in c.params)]


@pytest.mark.parametrize("name", list(filter(takes_a_broker, SCRIPTS)))
def test_it_takes_command_config(name):
    for each in takes_a_broker(name):
        names = [flag.name for flag in each.params if "--command-config" in flag.opts]
        assert names == ["config_file"]


@pytest.mark.parametrize("name", list(filter(takes_a_broker, SCRIPTS)))
def test_it_works_with_the_login_and_not_with_a_wrong_one(name, tried, topic, tmp_path):
    files = tried.security_files
    wrong = {
        k: v.replace(files.admin.password, "hunter2") for k, v in files.admin.java_settings.items()
    }
    wrong_file = write_properties(tmp_path / "wrong.properties", wrong)
    if name == "kl-ui":
        with kl_ui(tried.bootstrap, "--command-config", files.java_file) as dashboard:
            wait_until(lambda: dashboard.get("summary")["seen_at"], "a look at the cluster")
        with kl_ui(tried.bootstrap, "--command-config", wrong_file) as dashboard:
            wait_until(lambda: "log in" in (dashboard.get("summary")["problem"] or ""), "a refusal")
        return
    if own := SERVERS.get(name):
        value = tmp_path / "offsets" if own.endswith("filename") else service_id()
        settings = "listeners=http://127.0.0.1:0", f"{own}={value}"
        words = name, "--bootstrap-server", tried.bootstrap, *(f"--override={s}" for s in settings)
        with running(*words, "--command-config", files.java_file, stdout=PIPE) as server:
            assert b"http://127.0.0.1" in server.stdout.readline()
        result = run(*words, "--command-config", wrong_file, check=False)
        assert (result.returncode, "log in" in result.stderr) == (1, True), result.stderr
        assert "hunter2" not in result.stdout + result.stderr
        return

    assert name in USES, f"Add {name} to USES."
    with Admin(tried.bootstrap, security=tried.security) as admin:
        admin.create_topic(topic)
    with Producer(tried.bootstrap, security=tried.security) as producer:
        producer.send(topic, b"hello")
    offsets = tmp_path / "offsets.json"
    offsets.write_text(json.dumps({"partitions": [{"topic": topic, "partition": 0, "offset": 1}]}))
    (script := tmp_path / "topics.sql").write_text("SHOW TOPICS;")
    connector = {"name": "out", "connector.class": "FileStreamSink", "topics": topic}
    connector |= {"file": str(tmp_path / "out.txt"), "value.converter": "StringConverter"}
    paths = {"sink": write_properties(tmp_path / "sink.properties", connector), "script": script}
    flags, expected = USES[name]

    def line(login):
        return f"{name} " + flags.format(login=login, topic=topic, offsets=offsets, **paths)

    if name.startswith("kl-console") or name == "kl-sql":  # They use the real standard streams.

        def attempt(login):
            words = *line(login).split(), "--bootstrap-server", tried.bootstrap
            result = run(*words, input="a line\n", check=False)
            return result.returncode, result.stdout + result.stderr
    else:

        def attempt(login):
            result = Shell(tried.bootstrap).attempt(line(login))
            return result.exit_code, result.output

    code, output = attempt(files.java_file)
    status = int(name == "kl-metadata-quorum")  # It gets in, and finds no quorum.
    assert (code, expected.format(topic=topic) in output) == (status, True), output
    code, output = attempt(wrong_file)
    assert (code, "log in" in output, "hunter2" in output) == (1, True, False), output
