"""kl-connect and SQL against a real worker. tests/compat runs the same against Java's."""

import json

import pytest

from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.connect._remote.worker import ConnectWorker
from kafkalite.sql._syntax.text import quote_string
from kafkalite_cli.sql.display import Display
from tests.support.connect_tools import (  # noqa: F401
    PASSWORD,
    failing_sink,
    saved,
    shell,
    source_of,
)
from tests.support.connect_workers import ConnectProcess
from tests.support.sql_server import Refused, on_thread, service_id
from tests.support.wait import wait_until


@pytest.fixture(scope="module")
def worker(bootstrap, tmp_path_factory):
    with ConnectProcess(bootstrap, tmp_path_factory.getbasetemp()) as process:
        yield process


def test_a_connector_from_creation_to_deletion(shell, tmp_path, topic):  # noqa: F811
    lines = tmp_path / "lines.txt"
    lines.write_text("one\ntwo\n")
    file, name = saved(tmp_path / "a+b c.json", source_of(lines, topic)), "'a+b c'"

    def shown():
        return shell.json(f"kl-connect show {name}")

    assert shell.lines(f"kl-connect create '{file}'") == ["Created a+b c."]
    (row,) = (line for line in shell.lines("kl-connect list") if line.startswith("a+b c"))
    assert row.split()[2:] == ["source", "FileStreamSource", "RUNNING", "1", "of", "1", "running"]
    assert "add --replace" in shell.refusal(f"kl-connect create '{file}'")
    wait_until(lambda: shown()["topics"] == [topic], "its topic")

    shell.run(f"kl-connect pause {name}")
    assert [task["state"] for task in shown()["tasks"]] == ["PAUSED"]
    assert "stopped" in shell.refusal(f"kl-connect reset {name}").lower()
    shell.run(f"kl-connect resume {name}")
    assert shown()["state"] == "RUNNING"
    shell.run(f"kl-connect stop {name}")
    wait_until(lambda: shell.json(f"kl-connect offsets {name}"), "its offset")
    assert shell.json(f"kl-connect offsets {name}")[0]["offset"]["position"] == 8
    shell.run(f"kl-connect reset {name}")
    assert shell.json(f"kl-connect offsets {name}") == []

    updated = shell.json(f"kl-connect create '{file}' --replace --override batch.size=5")
    assert updated == [{"name": "a+b c", "outcome": "updated"}]
    wait_until(lambda: shown()["config"].get("batch.size") == "5", "the new setting")
    assert "Did you mean a+b c?" in shell.refusal(f"kl-connect delete {name} a+bc")
    assert shell.lines(f"kl-connect delete {name}") == ["Deleted a+b c."]
    assert "There is no connector" in shell.refusal(f"kl-connect show {name}")


def test_nothing_is_made_if_one_file_is_wrong(shell, worker, tmp_path, topic):  # noqa: F811
    good = saved(tmp_path / "good.json", source_of(tmp_path / "a", topic))
    bad = saved(tmp_path / "bad.json", source_of(tmp_path / "a", topic) | {"batch.size": "many"})
    assert f"{bad}: batch.size: " in shell.attempt(f"kl-connect create {good} {bad}").stderr
    assert "good" not in [each["name"] for each in shell.json("kl-connect list")]
    assert shell.lines(f"kl-connect check {good} --url {worker.url}") == ["good is valid."]
    unknown = f"kl-connect check {good} --url {worker.url} --override connector.class=Nothing"
    assert "connector.class: " in (refusal := shell.refusal(unknown))
    assert "Nothing" in refusal
    classes = [each["class"] for each in shell.json("kl-connect plugins")]
    assert "org.apache.kafka.connect.file.FileStreamSinkConnector" in classes


def test_a_failure_shows_its_cause_and_no_password(shell, bootstrap, tmp_path, topic):  # noqa: F811
    with Admin(bootstrap) as admin:
        admin.create_topic(topic)
    file = saved(tmp_path / "out.json", failing_sink(tmp_path / "out.txt", topic))
    shell.run(f"kl-connect create {file}")
    with Producer(bootstrap) as producer:
        producer.send(topic, b"not json")

    def having(command, words):
        return wait_until(lambda: words in (text := shell.run(command).stdout) and text, words)

    assert "json" in having("kl-connect list", "out: Task 0: ").lower().partition("task 0")[2]
    shown = having("kl-connect show out", "The error of the task 0")
    assert "[hidden]" in shown
    assert PASSWORD not in shown + shell.run("kl-connect list --json").stdout
    assert shell.lines("kl-connect restart out") == ["Restarting out."]
    shell.run("kl-connect delete out")


def test_sql_makes_connectors_and_keeps_no_password(worker, bootstrap, tmp_path, topic, caplog):
    def create(kind, config, name="`lines`"):
        pairs = ", ".join(f"'{key}' = {quote_string(value)}" for key, value in config.items())
        return f"CREATE {kind} CONNECTOR {name} WITH ({pairs});"

    def refusal(text):
        with pytest.raises(Refused) as caught:
            sql.run(text)
        replies.append(caught.value.body)
        return caught.value.body["error_code"], caught.value.body["message"]

    def one(text):
        replies.extend(sql.run(text))
        shown.append(Display().entity(replies[-1]))
        return replies[-1]

    config, replies, service = failing_sink(tmp_path / "out.txt", topic), [], service_id()
    shown = []  # by the shell
    stream = f"CREATE STREAM s (a INT) WITH (KAFKA_TOPIC='{topic}', PARTITIONS=1, FORMAT='JSON');"
    with on_thread(bootstrap, service, connect=ConnectWorker(worker.url)) as sql:
        wrong = create("SINK", config | {"tasks.max": "0"})
        assert "Validation error: tasks.max - " in refusal(stream + wrong)[1]
        assert one("SHOW STREAMS;")["streams"][1:] == []
        assert "Write CREATE SINK CONNECTOR" in refusal(create("SOURCE", config))[1]
        made = one(f"{stream} {create('SINK', config)} ")
        assert (made["@type"], made["info"]["name"]) == ("connector_info", "lines")
        assert refusal(create("SINK", config)) == (40900, "Connector lines already exists")
        assert one(create("SINK", config, "IF NOT EXISTS `lines`"))["@type"] == "warning_entity"

        one("INSERT INTO s VALUES (1); SHOW CONNECTOR PLUGINS;")
        summary = {"name": "lines", "type": "sink", "className": "FileStreamSink"}
        summary["state"] = "RUNNING (1/1 tasks RUNNING)"
        wait_until(lambda: summary in one("SHOW SINK CONNECTORS;")["connectors"], "it to run")
        assert summary not in one("SHOW SOURCE CONNECTORS;")["connectors"]
        wait_until(lambda: one("DESCRIBE CONNECTOR `lines`;")["topics"] == [topic], "its topic")
        assert [source["name"] for source in replies[-1]["sources"]] == ["S"]
        assert "| 0    | RUNNING |" in shown[-1]

        absent = "Connector 'LINES' does not exist. Did you mean `lines`?"
        assert refusal("DROP CONNECTOR lines;") == (40400, absent)
        assert one("DROP CONNECTOR `lines`;")["connectorName"] == "lines"
        assert shown[-1] == "Dropped connector lines\n"
        assert one("DROP CONNECTOR IF EXISTS `lines`;")["@type"] == "warning_entity"
    with Consumer(bootstrap) as consumer:
        commands = [record.value for record in consumer.read(f"_kl-sql-{service}-commands")]
    assert commands
    assert PASSWORD not in json.dumps(replies) + repr(commands) + caplog.text
