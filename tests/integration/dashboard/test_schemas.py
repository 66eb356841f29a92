import json
import os

import pytest

from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.local.cluster import LocalCluster
from kafkalite.registry import Reference, RegistryClient, Schema
from tests.support.dashboard import Dashboard, kl_ui, order_schema
from tests.support.wait import wait_until

NOTE = {"name": "note", "type": "string", "default": ""}
ORDERS = {
    "avro": order_schema(),
    "json-schema": Schema('{"type": "object", "properties": {"id": {"type": "integer"}}}', "JSON"),
    "protobuf": Schema(
        'syntax = "proto3"; message O { int32 id = 1; string item = 2; }', "PROTOBUF"
    ),
}


def create(cluster, dashboard, topic):
    with Admin(cluster.bootstrap) as admin:
        admin.create_topic(topic)
    wait_until(lambda: dashboard.get("partitions", name=topic)["total"], "the topic")


def stored(cluster, topic):
    with Consumer(cluster.bootstrap) as consumer:
        return list(consumer.read(topic))


def test_a_subject_has_its_versions_and_what_changed(full_dashboard, registry, topic):
    name = f"{topic}/a b?"
    first, second = (registry.register(name, order_schema(*more)) for more in ([], [NOTE]))
    assert full_dashboard.get("subjects", filter=topic)["rows"] == [
        {
            "name": name,
            "version": 2,
            "id": second,
            "type": "AVRO",
            "versions": 2,
            "level": "BACKWARD",
        }
    ]
    changes = full_dashboard.get("subject", name=name)["shown"]["changes"]
    assert '+      "name": "note",' in changes
    assert not any(line.startswith("-") for line in changes)
    assert full_dashboard.get("subject", name=name, version=1)["shown"]["id"] == first
    assert [name, 2] in full_dashboard.get("schema", id=second)["versions"]

    assert full_dashboard.get("subject", name=name, version=3)["shown"] is None
    assert full_dashboard.get("subject", name="no such subject") is None
    assert full_dashboard.get("schema", id=999_999) is None


def test_what_was_deleted_is_kept_apart(full_dashboard, registry, topic):
    def listed(deleted):
        rows = full_dashboard.get("subjects", filter=topic, deleted=deleted)["rows"]
        return [(row["version"], row["versions"]) for row in rows]

    for more in [], [NOTE]:
        registry.register(topic, order_schema(*more))
    registry.delete_version(topic, 2)
    subject = full_dashboard.get("subject", name=topic)
    assert (subject["deleted"], subject["shown"]["version"]) == ([2], 1)
    assert (listed("false"), listed("true")) == ([(1, 1)], [])
    registry.delete_subject(topic)
    assert (listed("false"), listed("true")) == ([], [(2, 2)])
    assert full_dashboard.get("subject", name=topic)["deleted"] == [1, 2]


def test_references_are_shown_both_ways(full_dashboard, registry, topic):
    registry.register(topic, order_schema())
    basket = '{"type": "array", "items": "Order"}'
    registry.register(f"{topic}s", Schema(basket, references=(Reference("Order", topic, 1),)))
    assert full_dashboard.get("subject", name=topic)["shown"]["referenced_by"] == [[f"{topic}s", 1]]
    assert full_dashboard.get("subject", name=f"{topic}s")["shown"]["references"] == [
        {"name": "Order", "subject": topic, "version": 1}
    ]


@pytest.mark.parametrize("kind", ORDERS)
def test_records_are_written_and_found_by_their_schema(
    platform, full_dashboard, registry, topic, kind
):
    create(platform, full_dashboard, topic)
    value_id = registry.register(f"{topic}-value", ORDERS[kind])
    key_id = registry.register(f"{topic}-ids", Schema('"long"'))
    orders = [{"id": 1, "item": "tea"}, {"id": 2, "item": "Café"}]
    for order in orders:
        key = {"key": str(order["id"]), "key_format": "schema", "key_subject": f"{topic}-ids"}
        value = {"value": json.dumps(order), "format": "schema"}
        full_dashboard.post("send-record", topic=topic, **key, **value)

    first, _ = stored(platform, topic)
    assert first.key == b"\0" + key_id.to_bytes(4) + b"\2"
    assert json.loads(registry.codec(value_id).to_json(first.value)) == orders[0]
    (found,) = full_dashboard.post("records", topic=topic, value='"item": "CAFÉ"')["records"]
    assert (found["key"]["text"], found["key"]["schema_id"]) == ("2", key_id)
    assert (found["value"]["format"], json.loads(found["value"]["text"])) == (kind, orders[1])


def test_a_record_that_does_not_fit_is_not_sent(platform, full_dashboard, registry, topic):
    def refusal(**fields):
        body = {"topic": topic, "format": "schema", **fields}
        status, answer = full_dashboard.attempt("send-record", body)
        assert 400 <= status < 500
        return answer["error"]

    create(platform, full_dashboard, topic)
    assert f"{topic}-value" in refusal(value="{}")
    registry.register(f"{topic}-value", order_schema())
    assert f"fit version 1 of {topic}-value" in refusal(value="{")
    assert "item" in refusal(value='{"id": 1, "item": 2}')
    assert stored(platform, topic) == []


def test_a_record_longer_than_a_list_shows_is_still_read(platform, full_dashboard, registry, topic):
    codec = registry.codec(registry.register(topic, order_schema()))
    with Producer(platform.bootstrap) as producer:
        producer.send(topic, codec.encode({"id": 1, "item": "x" * 200_000}))
    (found,) = full_dashboard.post("records", topic=topic)["records"]
    assert (found["value"]["format"], found["value"]["is_cut"]) == ("avro", True)


def test_without_a_registry_nothing_is_sent_by_a_schema(dashboard, make_topic, topic):
    make_topic()
    assert dashboard.get("summary")["has_registry"] is False
    body = {"topic": topic, "value": "1", "format": "schema"}
    assert dashboard.attempt("send-record", body) == (
        409,
        {"error": "The dashboard knows no schema registry."},
    )


def test_it_follows_a_registry_that_goes_and_comes_back_with_other_schemas(tmp_path):
    def text():
        response = dashboard.request("GET", "/api/schema?id=1")
        return json.loads(response.data).get("text")

    with LocalCluster(tmp_path) as cluster:
        cluster.up(brokers=1, port=0, embedded=True, services=["registry"])
        url = cluster.service_urls["registry"]
        with kl_ui(cluster.bootstrap, "--schema-registry", url) as dashboard:
            with RegistryClient(url) as registry:
                registry.register("a", Schema('"string"'))
            assert text() == '"string"'
            cluster.services["registry"].kill()
            response = dashboard.request("GET", "/api/subjects")
            assert (response.status, url.encode() in response.data) == (503, True)

            with Admin(cluster.bootstrap) as admin:
                admin.delete_topic("_schemas")
            cluster.down(abruptly=True)
            cluster.up()
            with RegistryClient(url) as registry:
                registry.register("a", Schema('"long"'))
            wait_until(lambda: text() == '"long"', "the new schema")


def test_a_login_to_the_registry_alone_needs_a_token(platform):
    url = platform.service_urls["registry"].replace("//", "//alice:hunter2@")
    with kl_ui(platform.bootstrap, env={"KL_SCHEMA_REGISTRY": url}) as dashboard:
        assert Dashboard(dashboard.url).request("GET", "/api/subjects").status == 401
        assert dashboard.request("GET", "/api/subjects").status == 200


def test_without_the_extras_avro_is_read_and_the_rest_says_how(platform, registry, topic, tmp_path):
    missing = "jsonschema", "grpc_tools", "google.protobuf", "lark", "prompt_toolkit", "regex"
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys; sys.modules |= dict.fromkeys({missing})"
    )
    with Producer(platform.bootstrap) as producer:
        for kind in "protobuf", "avro":
            codec = registry.codec(registry.register(f"{topic}-{kind}", ORDERS[kind]))
            producer.send(topic, codec.from_json('{"id": 1, "item": "tea"}'))
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    flags = "--schema-registry", registry.url, "--sql-server", platform.service_urls["sql"]
    with kl_ui(platform.bootstrap, *flags, env={"PYTHONPATH": path}) as dashboard:
        found = dashboard.post("records", topic=topic, oldest_first=True)
        assert [each["value"]["format"] for each in found["records"]] == ["binary", "avro"]
        assert "pip install" in found["unread"][0]
        body = {"topic": topic, "value": "{}", "format": "schema", "subject": f"{topic}-protobuf"}
        assert "pip install" in dashboard.attempt("send-record", body)[1]["error"]
        assert dashboard.sql("SHOW TOPICS;")
