"""What only HTTP shows. The rules are in tests/unit/registry."""

import json
import select
import socket
import ssl

import httpx
import pytest
import trustme

from kafkalite.registry import RegistryClient, RegistryError, Schema
from kafkalite.testing import Cluster
from tests.support.commands import refusal
from tests.support.registry import RegistryProcess
from tests.support.schemas import json_schema, proto

TYPE = "application/vnd.schemaregistry.v1+json"


@pytest.fixture
def http(registry_url):
    with httpx.Client(base_url=registry_url, trust_env=False, timeout=60) as client:
        yield client


@pytest.mark.parametrize("kind", [TYPE, "application/json", "application/octet-stream"])
def test_a_schema_by_each_route(http, topic, kind):
    text = f'{{"type":"fixed","name":"F","doc":"{topic}","size":1}}'
    body, headers = json.dumps({"schema": text}), {"content-type": kind}
    reply = http.post(f"/subjects/{topic}/versions?normalize=False", content=body, headers=headers)
    assert reply.headers["content-type"] == TYPE
    id, guid = reply.json()["id"], reply.json()["guid"]
    for path in f"/schemas/ids/{id}", f"/schemas/guids/{guid}", f"/subjects/{topic}/versions/-1":
        assert http.get(path).json()["schema"] == text
    for path in f"/schemas/ids/{id}/schema", f"/subjects/{topic}/versions/latest/schema":
        assert http.get(path).text == text
    assert http.get(f"/schemas/ids/{id}/versions").json() == [{"subject": topic, "version": 1}]
    assert http.get(f"/subjects/?subjectPrefix={topic}").json() == [topic]


@pytest.mark.parametrize("name", ["a/b.proto", "..", "é ?#%2F", "versions"])
def test_any_text_is_a_subject(registry, name):
    registry.register(name, Schema('"int"'))
    assert registry.version(name).subject == name
    assert registry.delete_subject(name) == registry.delete_subject(name, permanent=True)


@pytest.mark.parametrize(
    ("method", "path", "body", "code"),
    [
        ("GET", "/associations/resources/-/t", b"", 404),
        ("GET", "/subjects/none/versions", b"", 40401),
        ("GET", "/schemas/ids/99999999999999999999", b"", 40403),
        ("POST", "/subjects/s/versions", b"{", 400),
        ("POST", "/subjects/s/versions", b"[" * 100_000, 422),
        ("POST", "/subjects/s/versions", b'{"schema": "%s"}' % (b"[" * 100_000), 42201),
        ("POST", "/subjects/s/versions", b'{"schema": "%s"}' % (b"x" * 1_000_001), 42209),
        ("PUT", "/config/s", b'{"compatibility": "SIDEWAYS"}', 42203),
    ],
    ids=range(8),
)
def test_a_refusal_has_confluents_form(http, method, path, body, code):
    reply = http.request(method, path, content=body, headers={"content-type": TYPE})
    assert (reply.status_code, reply.json()["error_code"]) == (int(str(code)[:3]), code)
    assert reply.json()["message"]


def test_a_schema_makes_the_server_read_and_reach_nothing(registry, topic, tmp_path):
    (document := tmp_path / "a.json").write_text("{}")
    (source := tmp_path / "a.proto").write_text('syntax = "proto3";')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.json"
        for schema in (
            *(json_schema({"$ref": each}) for each in (url, document.as_uri(), str(document))),
            json_schema({"$id": url, "$ref": "b.json"}),
            *(proto(f'import "{each}";') for each in (url, source, f"../../../..{source}")),
        ):
            with pytest.raises(RegistryError, match="Invalid schema"):
                registry.register(topic, schema)
        registry.register(topic, json_schema({"$schema": url}))
        assert select.select([listener], [], [], 0)[0] == []


@pytest.mark.parametrize("header", [{"origin": "http://a.example"}, {"host": "a.example"}])
def test_a_foreign_web_page_changes_nothing(http, topic, header):
    reply = http.post(f"/subjects/{topic}/versions", json={"schema": '"int"'}, headers=header)
    assert reply.is_client_error
    assert topic not in http.get("/subjects").json()


def test_other_machines_need_a_login(bootstrap):
    flags = "--bootstrap-server", bootstrap, "--override", "listeners=http://192.0.2.1:8081"
    assert "needs a login" in refusal("kl-schema-registry", *flags)


def test_a_secured_clusters_registry_needs_its_login():
    with Cluster(1, secure=True, services=["registry"]) as cluster:
        url, user = cluster.url("registry"), cluster.super_user
        with RegistryClient(url, (user.name, user.password)) as registry:
            assert registry.register("s", Schema('"int"')) == 1
        with RegistryClient(url) as registry, pytest.raises(RegistryError) as raised:
            registry.subjects()
        assert raised.value.status == 401


def test_https_with_a_certificate_as_the_login(bootstrap, shell, topic, tmp_path):
    authority, ca, key = trustme.CA(), tmp_path / "ca.pem", tmp_path / "key.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(key)
    stores = f"ssl.keystore.location={key}", f"ssl.truststore.location={ca}"
    settings = *stores, "ssl.client.authentication=REQUIRED"
    with RegistryProcess(bootstrap, f"_{topic}", *settings, scheme="https") as server:
        with RegistryClient(server.url) as wary, pytest.raises(RegistryError, match="CERTIFICATE"):
            wary.subjects()
        flags = " ".join(
            f"--property schema.registry.{each}" for each in (f"url={server.url}", *stores)
        )
        shell.run(
            f"""kl-console-producer --topic {topic} {flags} --property 'value.schema="int"'""",
            "1\n",
        )
        (tls := ssl.create_default_context(cafile=ca)).load_cert_chain(key)
        with RegistryClient(server.url, tls=tls) as registry:
            assert registry.subjects() == [f"{topic}-value"]
