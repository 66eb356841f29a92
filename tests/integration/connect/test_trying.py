"""kl-connect check and dry-run, which need no worker."""

import json

from kafkalite.client.blocking import Admin, Producer
from tests.support.connect_tools import failing_sink, saved, source_of
from tests.support.in_process import Shell

HOIST = {
    "transforms": "wrap",
    "transforms.wrap.type": "org.apache.kafka.connect.transforms.HoistField$Value",
    "transforms.wrap.field": "line",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
}


def test_a_source_is_tried_with_no_broker(tmp_path):
    (lines := tmp_path / "lines.txt").write_text("é\n\x1b[2J\nthird\n")
    file, shell = saved(tmp_path / "in.json", source_of(lines, "t") | HOIST), Shell()
    assert shell.lines(f"kl-connect check {file}") == ["in is valid."]
    assert shell.lines("kl-connect dry-run - --override name=a --limit 2", file.read_text()) == [
        't  null  {"line":"é"}',
        't  null  {"line":"\\u001b[2J"}',
    ]
    assert shell.json(f"kl-connect dry-run {file}")[2]["value"] == {"line": "third"}

    wrong = shell.attempt(
        f"kl-connect check {file} --override tasks.max=0 --override tpic=a --json"
    )
    (report,) = json.loads(wrong.stdout)
    assert (wrong.exit_code, report["is_valid"]) == (1, False)
    assert {problem["key"] for problem in report["problems"]} == {"tasks.max", "tpic"}


def test_variables_come_from_the_workers_providers(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOPIC", "shop")
    (lines := tmp_path / "lines.txt").write_text("a\n")
    (worker := tmp_path / "worker.properties").write_text(
        "config.providers=env\nconfig.providers.env.class=EnvVarConfigProvider\n"
    )
    file = saved(tmp_path / "in.json", source_of(lines, "${env:SHOP_TOPIC}"))
    assert Shell().json(f"kl-connect dry-run {file} --worker-config {worker}")[0]["topic"] == "shop"
    assert "--worker-config" in Shell().attempt(f"kl-connect check {file}").stderr


def test_a_sinks_dry_run_shows_bad_records_and_changes_nothing(bootstrap, topic, tmp_path):
    with Producer(bootstrap) as producer:
        for value in b'{"id": 1}', b"not json":
            producer.send(topic, value, partition=0).wait()
    file = saved(tmp_path / f"{topic}.json", failing_sink(tmp_path / "out.txt", topic))
    result = Shell(bootstrap).attempt(f"kl-connect dry-run {file}")
    assert (result.exit_code, result.stdout) == (1, f'{topic}  null  {{"id":1}}\n')
    assert "offset 1" in result.stderr
    assert not (tmp_path / "out.txt").exists()
    with Admin(bootstrap) as admin:
        assert f"connect-{topic}" not in admin.list_groups()
