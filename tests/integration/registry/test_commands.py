import json

import pytest

from kafkalite.registry import RegistryClient, Schema
from tests.support.commands import refusal, run
from tests.support.ports import free_port
from tests.support.schemas import avro, json_schema, proto, record

PROPERTIES = {"id": {"type": "integer"}, "name": {"type": "string"}}
CASES = {
    "Avro": ("a.avsc", avro(record(id="int", name="string"))),
    "JsonSchema": ("a.json", json_schema({"type": "object", "properties": PROPERTIES})),
    "Protobuf": ("a.proto", proto("message Person { int32 id = 1; string name = 2; }")),
}


@pytest.fixture(params=CASES)
def kind(request, registry_url, monkeypatch):
    monkeypatch.setenv("KL_SCHEMA_REGISTRY", registry_url)
    return request.param


@pytest.fixture
def file(kind, tmp_path):
    name, schema = CASES[kind]
    (tmp_path / name).write_text(schema.text, "utf-8-sig")
    return tmp_path / name


def test_the_console_tools(shell, topic, kind, file):
    produce = f"kl-console-producer --topic {topic} --line-reader {kind}MessageReader"
    shell.run(f"{produce} --property value.schema.file={file}", '{"id": 1, "name": "é"}\n')
    assert "Line 1" in shell.refusal(produce, '{"id": "x", "name": ""}\n').title()
    consume = f"kl-console-consumer --topic {topic} --from-beginning --max-messages 1"
    assert shell.lines(f"{consume} --formatter {kind}MessageFormatter") == ['{"id":1,"name":"é"}']


def test_keys_references_and_ids_by_confluents_properties(shell, registry, topic):
    registry.register(topic, avro({"type": "enum", "name": "Size", "symbols": ["S", "L"]}))
    properties = {
        "schema.registry.url": registry.url,
        "parse.key": "true",
        "key.schema": '"long"',
        "value.schema": '["null", "Size"]',
        "value.refs": json.dumps([{"name": "Size", "subject": topic, "version": 1}]),
    }
    flags = " ".join(f"--property '{key}={value}'" for key, value in properties.items())
    shell.run(f"kl-console-producer --topic {topic} {flags}", '7\t{"Size": "L"}\n')
    key, value = (registry.version(f"{topic}-{part}").id for part in ("key", "value"))
    assert shell.lines(
        f"kl-console-consumer --topic {topic} --from-beginning --max-messages 1 "
        f"--property schema.registry.url={registry.url} "
        "--property print.key=true --property print.schema.ids=true"
    ) == [f'7\t{key}\t{{"Size":"L"}}\t{value}']


def test_a_table_is_imported_by_a_schema_and_found_by_its_values(shell, topic, file):
    command = f"kl-records import --topic {topic} --format csv --value-schema {file}"
    assert "line 3" in shell.refusal(command, "id,name\n1,Ada\nx,Bo\n").lower()
    shell.run(command, "id,name\n1,007\n2,Bo\n")
    (found,) = shell.lines(f"kl-records find --topic {topic} --value 007")[-1:]
    assert '{"id":1,"name":"007"}' in found.replace(" ", "")


MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}


def test_a_cell_is_never_taken_for_the_bytes_of_a_decimal(shell, registry, topic):
    registry.register(f"{topic}-value", avro(record(price=["null", MONEY])))
    command = f"kl-records import --topic {topic} --format csv --value-schema latest"
    flag = f" --schema-registry {registry.url}"
    assert "'$3' is not a decimal" in shell.refusal(command + flag, "price\n$3\n")
    shell.run(command + flag, "price\n+012.5\n")
    assert '{"price":12.50}' in shell.lines(f"kl-records find --topic {topic} {flag} --value 12")[
        -1
    ].replace(" ", "")


def test_a_cells_type_is_found_through_a_reference_and_a_choice(shell, registry, topic):
    row = {"properties": {"id": {"oneOf": [{"type": "null"}, {"type": "integer"}]}}}
    registry.register(f"{topic}-value", json_schema({"$ref": "#/$defs/row", "$defs": {"row": row}}))
    flags = f"--topic {topic} --schema-registry {registry.url}"
    shell.run(f"kl-records import {flags} --format csv --value-schema latest", "id\n77\n")
    assert '{"id":77}' in shell.lines(f"kl-records find {flags} --value 77")[-1].replace(" ", "")


def test_a_local_cluster_keeps_its_registry_and_its_schemas(tmp_path):
    def cluster(*words):
        return run("kl-cluster", *words, "--dir", tmp_path).stdout

    flags = "--detach", "--embedded", "--brokers", 1, "--port", 0
    try:
        cluster("up", *flags, "--with", "registry")
        with RegistryClient(json.loads(cluster("status", "--json"))["registry"]) as registry:
            registry.register("kept", Schema('"int"'))
        cluster("down")
        cluster("up", *flags)
        with RegistryClient(json.loads(cluster("status", "--json"))["registry"]) as registry:
            assert registry.subjects() == ["kept"]
    finally:
        cluster("down")


def test_confluents_file_starts_a_daemon_on_loopback(bootstrap, topic, tmp_path):
    port, file = free_port(), tmp_path / "schema-registry.properties"
    file.write_text(
        f"listeners=http://0.0.0.0:{port}\nkafkastore.bootstrap.servers=PLAINTEXT://{bootstrap}\n"
        f"kafkastore.topic={topic}\nschema.compatibility.level=full\ndebug=false\n"
    )
    started = run("kl-schema-registry", "-daemon", file)
    try:
        assert f"is at http://127.0.0.1:{port}" in started.stdout
        with RegistryClient(f"127.0.0.1:{port}") as registry:
            assert registry.level() == "FULL"
    finally:
        run("kl-schema-registry", "--stop", file)


def test_a_topic_whose_schemas_would_expire_stops_the_start(bootstrap, shell, topic):
    shell.run(f"kl-topics --create --topic {topic}")
    settings = f"kafkastore.topic={topic}", "listeners=http://127.0.0.1:0"
    flags = "--bootstrap-server", bootstrap, *(f"--override={each}" for each in settings)
    assert "Set cleanup.policy=compact" in refusal("kl-schema-registry", *flags)
