"""Our worker beside Kafka Connect 3.9.2: its replies, its topics, and taking over from it.

One Java worker serves the whole module, and its last test stops it.
"""

import json
import subprocess
from pathlib import Path

import pytest

from kafkalite.client.blocking import Admin
from tests.support.apache_kafka import jvm
from tests.support.connect_workers import ConnectProcess
from tests.support.ecosystem.connect.java_process import JavaProcess, class_path
from tests.support.ecosystem.results import read_topic
from tests.support.wait import wait_until

SOURCE = "org.apache.kafka.connect.file.FileStreamSourceConnector"
SINK = "org.apache.kafka.connect.file.FileStreamSinkConnector"
STRINGS = {"value.converter": "org.apache.kafka.connect.storage.StringConverter"}
EXACTLY_ONCE = {"exactly.once.source.support": "enabled"}


@pytest.fixture(scope="module")
def java(bootstrap, tmp_path_factory):
    with JavaProcess(bootstrap, tmp_path_factory.mktemp("java"), EXACTLY_ONCE) as worker:
        yield worker


@pytest.fixture(scope="module")
def ours(bootstrap, tmp_path_factory):
    with ConnectProcess(bootstrap, tmp_path_factory.mktemp("ours")) as worker:
        yield worker


class Conversation:
    """Notes each reply, with what must differ between two workers replaced by a word."""

    def __init__(self, worker):
        self.worker, self.replies = worker, []
        self.directory = worker.file.parent

    def plain(self, text):
        worker = self.worker
        for own, word in (worker.id, "WORKER"), (str(self.directory), "DIR"), (worker.group, "G"):
            text = text.replace(own, word)
        return json.loads(text) if text else None

    def ask(self, method, path, body=None, keep=lambda reply: reply):
        self.reply = self.worker.request(method, path, body)
        kept = keep(self.plain(self.reply.text))
        self.replies.append((method, path, self.reply.status_code, kept))


def without_tasks(reply):
    """They may or may not be there yet."""
    return reply | {"tasks": None}


def code_only(reply):
    return reply["error_code"]


def source_offsets(reply):
    """Ours also says which file it was, to notice a new one of the same name."""
    return [(each["partition"], each["offset"]["position"]) for each in reply["offsets"]]


def converse(worker):
    talk, topic = Conversation(worker), f"{worker.group}-lines"
    ask, lines, copy = talk.ask, talk.directory / "in.txt", talk.directory / "out.txt"
    lines.write_text("one\ntwo\n")
    source = {"connector.class": SOURCE, "file": str(lines), "topic": topic}
    sink = {"connector.class": SINK, "file": str(copy), "topics": topic}
    sink["consumer.override.group.id"] = f"{worker.group}-sink"

    ask("GET", "/", keep=lambda reply: reply | {"commit": None})
    ask("GET", "/health")
    ask("GET", "/connectors")
    for path in "", "/config", "/status", "/tasks", "/tasks/0/status", "/topics", "/offsets":
        ask("GET", f"/connectors/none{path}")
    for path in "pause", "resume", "stop", "topics/reset":
        ask("PUT", f"/connectors/none/{path}")
    for path in "restart", "restart?includeTasks=true", "tasks/0/restart":
        ask("POST", f"/connectors/none/{path}")
    ask("DELETE", "/connectors/none")
    ask("PATCH", "/connectors/none/config", {})
    ask("DELETE", "/connectors")
    ask("GET", "/nothing", keep=code_only)
    ask("POST", "/connectors", {"name": "in", "config": source | {"name": "other"}})
    ask("POST", "/connectors", {"name": "in", "config": source | {"tasks.max": "0"}}, code_only)
    ask("POST", "/connectors", {"name": "", "config": source}, code_only)

    ask("POST", "/connectors", {"name": "in", "config": source | {"tasks.max": 1}}, without_tasks)
    talk.replies.append(talk.reply.headers["location"].removeprefix(worker.url))
    worker.wait_for("in")
    ask("POST", "/connectors", {"name": "in", "config": source})
    ask("PUT", "/connectors/out/config", sink, without_tasks)
    worker.wait_for("out")
    wait_until(lambda: worker.offsets("in") and worker.offsets("out"), "offsets", 60)
    for name in "in", "out":
        wait_until(lambda n=name: worker.ask("GET", f"/connectors/{n}/topics")[n]["topics"])
        for path in (
            "",
            "/config",
            "/status",
            "/tasks",
            "/tasks-config",
            "/tasks/0/status",
            "/topics",
        ):
            ask("GET", f"/connectors/{name}{path}")
    ask("GET", "/connectors", keep=sorted)
    ask("GET", "/connectors?expand=status&expand=info")
    ask("GET", "/connectors/in/offsets", keep=source_offsets)
    ask("GET", "/connectors/in/tasks/7/status")
    ask("POST", "/connectors/in/tasks/7/restart")
    ask("DELETE", "/connectors/in/offsets")
    ask("POST", "/connectors/in/restart?includeTasks=true&onlyFailed=true")
    ask("POST", "/connectors/in/restart?includeTasks=true")
    for path in "restart", "tasks/0/restart":
        ask("POST", f"/connectors/out/{path}")
    ask("PATCH", "/connectors/in/config", {"tasks.max": None, "batch.size": "5"})
    wait_until(lambda: '"batch.size":"5"' in worker.http.get("/connectors/in/tasks").text)
    worker.wait_for("in")
    for verb, state in ("pause", "PAUSED"), ("resume", "RUNNING"):
        ask("PUT", f"/connectors/out/{verb}")
        worker.wait_for("out", state)

    for name in "in", "out":
        ask("PUT", f"/connectors/{name}/stop")
        worker.wait_for(name, "STOPPED", tasks=0)
        ask("GET", f"/connectors/{name}/status")
        ask("PATCH", f"/connectors/{name}/offsets", {"offsets": []})
    place = {"kafka_topic": topic, "kafka_partition": 0}
    for wrong in {"partition": {}}, {"partition": place, "offset": {}}, {"offset": {}}:
        ask("PATCH", "/connectors/out/offsets", {"offsets": [wrong]})
    change = {"partition": place, "offset": {"kafka_offset": 1}}
    ask("PATCH", "/connectors/out/offsets", {"offsets": [change]}, sorted)
    ask("GET", "/connectors/out/offsets")
    change = {"partition": {"filename": str(lines)}, "offset": {"position": 4}}
    ask("PATCH", "/connectors/in/offsets", {"offsets": [change]})
    ask("GET", "/connectors/in/offsets")
    for name in "in", "out":
        ask("DELETE", f"/connectors/{name}/offsets", keep=sorted)
        ask("GET", f"/connectors/{name}/offsets")
    ask("PUT", "/connectors/in/topics/reset")
    ask("DELETE", "/connectors/out")
    created = {"name": "idle", "config": source, "initial_state": "STOPPED"}
    ask("POST", "/connectors", created)
    worker.wait_for("idle", "STOPPED", tasks=0)

    def verdict(reply):
        wrong = [each for each in reply["configs"] if each["value"]["errors"]]
        forms = [
            (sorted(it["definition"]), sorted(it["value"]), it["value"]["name"]) for it in wrong
        ]
        return sorted(reply), reply["name"], reply["error_count"], forms

    def file_plugins(reply):
        return [each | {"version": None} for each in reply if "FileStream" in each["class"]]

    checked = f"/connector-plugins/{SOURCE}/config/validate"
    ask("PUT", checked, source | {"name": "x"}, verdict)
    ask("PUT", checked, source | {"name": "x", "batch.size": "many"}, lambda it: verdict(it)[:2])
    ask("PUT", checked, source | {"name": "x", "errors.tolerance": "some"}, verdict)
    ask("PUT", checked, sink)
    ask("GET", "/connector-plugins", keep=file_plugins)
    ask("GET", "/connector-plugins/Nothing/config")
    ask("GET", f"/connector-plugins/{SOURCE}/config", keep=lambda it: {*map(frozenset, it)})
    ask("PUT", "/admin/loggers/some.name", {"level": "DEBUG"})
    ask("GET", "/admin/loggers/some.name", keep=lambda reply: (sorted(reply), reply["level"]))
    ask("PUT", "/admin/loggers/some.name?scope=cluster", {"level": "WARN"})
    ask("PUT", "/admin/loggers/some.name", {"level": "LOUD"})
    ask("PUT", "/admin/loggers/some.name", {})
    ask("GET", "/admin/loggers/no.name")
    return talk


def stored(talk, bootstrap, suffix):
    """The last value of each key of an internal topic."""
    records = read_topic(bootstrap, f"{talk.worker.group}-{suffix}")
    texts = {record.key().decode(): (record.value() or b"").decode() for record in records}
    return {talk.plain(json.dumps(key)): talk.plain(text) for key, text in texts.items()}


@pytest.fixture(scope="module")
def talks(java, ours):
    return converse(ours), converse(java)


def test_it_gives_the_same_replies(talks):
    ours, javas = talks
    assert len(javas.replies) > 80
    assert [
        pair for pair in zip(ours.replies, javas.replies, strict=True) if pair[0] != pair[1]
    ] == []


def test_it_stores_the_same_records(talks, bootstrap):
    ours, javas = (stored(talk, bootstrap, "configs") for talk in talks)
    del javas["session-key"], ours["restart-task-out-0"], ours["restart-connector-out"]
    for key in "task-in-0", "task-out-0":
        assert ours[key]["properties"].pop("kafkalite.task.format") == "1"
    # Java fences only when a task is about to start or offsets are changed, and so do their counts.
    assert ours.pop("tasks-fencing-in").keys() == javas.pop("tasks-fencing-in").keys()
    assert ours == javas
    assert stored(talks[0], bootstrap, "offsets") == stored(talks[1], bootstrap, "offsets") != {}

    def statuses(talk):
        found = stored(talk, bootstrap, "status")
        return {key: value | {"generation": None} for key, value in found.items() if value}

    wait_until(lambda: statuses(talks[0]) == statuses(talks[1]), "the same statuses")


def test_an_outside_client_drives_it(ours, topic):
    (lines := ours.file.with_name("driven.txt")).write_text("one\n")
    program = Path(__file__).with_name("Drive.java")
    command = jvm.command(class_path(), str(program), ours.url, lines, topic, logging="tool")
    done = subprocess.run(command, capture_output=True, text=True, timeout=150)
    assert done.stdout.splitlines() == [
        *(
            "version: 3.9.2",
            "plugin: true",
            "invalid: topic",
            "added: driven",
            f"topics: [{topic}]",
        ),
        *("listed: true", "keys: [connector.class, file, name, topic]", "type: source", "tasks: 1"),
        *("info: driven", "status: driven", "both: true", "updated: driven", "restarted: true"),
        *("reset: true", "deleted: true", "gone: Connector driven not found"),
    ], done.stderr


def test_it_takes_over_from_java_and_neither_joins_the_other(java, bootstrap, topic):
    directory = java.file.parent
    (lines := directory / "kept.txt").write_text("één\ntwee\n")
    copy = directory / "kept-copy.txt"
    java.put(
        f"{topic}-in", STRINGS | {"connector.class": SOURCE, "file": str(lines), "topic": topic}
    )
    java.wait_for(f"{topic}-in")
    java.put(
        f"{topic}-out", STRINGS | {"connector.class": SINK, "file": str(copy), "topics": topic}
    )
    wait_until(lambda: copy.exists() and copy.read_text() == "één\ntwee\n", "Java's copy", 60)

    heir = ConnectProcess(bootstrap, directory, group=java.group)
    with heir.launch().process as refused:
        assert refused.wait(60) == 1
    assert f"Group {java.group} has Java workers" in heir.log.read_text()

    wait_until(lambda: java.offsets(f"{topic}-out"), "Java's sink to commit", 60)
    java.stop()
    with Admin(bootstrap) as admin:
        wait_until(lambda: not admin.describe_group(java.group).members, "Java to be gone", 60)
    with lines.open("a") as file:
        file.write("drie\n")
    with heir:
        wait_until(lambda: "drie" in copy.read_text(), "the copy to go on", 60)
        assert copy.read_text() == "één\ntwee\ndrie\n"
        assert [m.value().decode() for m in read_topic(bootstrap, topic)] == ["één", "twee", "drie"]

        java.launch()
        wait_until(lambda: "InconsistentGroupProtocol" in java.log.read_text(), "a refusal", 150)
        heir.wait_for(f"{topic}-in", on=[heir])
