import json

import pytest

from kafkalite.dashboard.redaction import redact


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SCRAM-SHA-512", "sesame"),
        ("ssl.truststore.password", "sesame"),
        ("listener.name.a.plain.sasl.jaas.config", "sesame"),
        ("ssl.keystore.key", "sesame"),
        ("password.encoder.secret", "sesame"),
        ("credentials", {"alice": ["sesame"]}),
        ("plugin.options", ['user="a" password="sesame";']),
        ("plugin.url", "https://alice:sesame@host.test/"),
        ("plugin.json", '{"password":"sesame"}'),
        ("plugin.json", '{"a": {"credentials": ["sesame"]}}'),
        ("basic.auth.user.info", "alice:sesame"),
        ("x.pwd", "sesame"),
        ("db.pass", "sesame"),
        ("plugin.pem", "-----BEGIN PRIVATE KEY----- sesame"),
    ],
)
def test_a_secret_is_hidden_and_its_neighbours_are_not(name, value):
    plain = {"retention.ms": "1000", "endpoints": ["PLAINTEXT://localhost:9092"]}
    text = redact(json.dumps({"config": {name: value, **plain}}).encode())
    assert "sesame" not in text
    assert json.loads(text)["config"].items() > plain.items()


@pytest.mark.parametrize("data", [b"sesame", b'{"password": "sesame"', b"\xffsesame"])
def test_what_is_not_json_is_hidden_whole(data):
    assert redact(data) == f"[hidden] ({len(data)} bytes that are not JSON)"
