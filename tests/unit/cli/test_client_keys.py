"""Java's client settings, from files and flags."""

import inspect

import click
import pytest

from kafkalite.client import Admin, Consumer, Producer
from kafkalite_cli.configs import parse_additions
from kafkalite_cli.shared import client_keys, connecting, entries


def arguments(keys, *pairs):
    return client_keys.client_arguments(entries.from_flag("--flag", pairs), keys)


@pytest.mark.parametrize(
    ("client", "keys"),
    [
        (Admin, client_keys.ADMIN),
        (Producer, client_keys.PRODUCER),
        (Consumer, client_keys.CONSUMER),
    ],
)
def test_every_key_reaches_an_argument_of_the_client(client, keys):
    wanted = {argument for argument, _ in keys.values()} - {"partitioner"}
    assert wanted <= inspect.signature(client).parameters.keys()


def test_values_are_translated(capsys):
    pairs = "acks=-1", "linger.ms=250", "enable.idempotence=TRUE", "security.protocol=plaintext"
    assert arguments(client_keys.PRODUCER, *pairs) == {
        "acks": "all",
        "linger": 0.25,
        "idempotent": True,
    }
    strategy = "org.apache.kafka.clients.consumer.CooperativeStickyAssignor, RangeAssignor"
    pairs = "auto.offset.reset=none", f"partition.assignment.strategy={strategy}"
    assert arguments(client_keys.CONSUMER, *pairs) == {
        "offset_reset": "error",
        "assignors": ["cooperative-sticky", "range"],
    }
    assert capsys.readouterr().err == ""


def test_a_key_without_effect_gets_a_warning(capsys):
    assert arguments(client_keys.PRODUCER, "linger.sm=5", "retries=3") == {}
    assert capsys.readouterr().err.splitlines() == [
        "Warning: --flag: linger.sm has no effect on this command. Did you mean linger.ms?",
        "Warning: --flag: retries has no effect on this command.",
    ]


@pytest.mark.parametrize(
    "pairs",
    [
        "sasl.mechanism=GSSAPI security.protocol=SASL_SSL",
        "security.protocol=TLS ssl.key.password=hunter2",
        "security.protocl=SSL",
        "ssl.truststore.locaton=ca.pem security.protocol=SSL",
        "sasl.jaas.config=hunter2 security.protocol=SASL_SSL sasl.mechanism=PLAIN",
        "ssl.engine.factory.class=com.example.Pinning security.protocol=SSL",
        "ssl.keystore.type=PKCS11 security.protocol=SSL",
        "ssl.cipher.suites=TLS_RSA_WITH_NULL_SHA security.protocol=SSL",
        "transactional.id=x",
    ],
)
def test_a_promise_that_cannot_be_kept_is_refused_without_showing_secrets(pairs):
    with pytest.raises(click.ClickException, match=pairs.partition("=")[0]) as refusal:
        arguments(client_keys.PRODUCER, *pairs.split())
    assert "hunter2" not in refusal.value.message


@pytest.mark.parametrize(
    ("pairs", "is_secured", "warning"),
    [
        ("ssl.truststore.location=gone.jks", False, "The connection is not encrypted"),
        ("sasl.jaas.config=hunter2 security.protocol=SSL", True, "There is no login"),
        ("ssl.keymanager.algorithm=SunX509 security.protocol=SSL", True, "no effect on this"),
        ("ssl.client.auth=required security.protocol=SSL", True, "no effect on this"),
        ("ssl.protocol=SSL security.protocol=SSL", True, "TLS 1.2 or 1.3 is used"),
        ("sasl.mechanisms=PLAIN sasl.mechanism=PLAIN", False, "sasl.mechanisms has no effect"),
        ("transactional.id=x", False, "no effect on this"),
    ],
)
def test_what_kafkas_client_passes_over_gets_a_warning(pairs, is_secured, warning, capsys):
    assert ("security" in arguments(client_keys.ADMIN, *pairs.split())) == is_secured
    printed = capsys.readouterr().err
    assert warning in printed
    assert "hunter2" not in printed


def test_variables_come_from_files_and_the_environment(tmp_path, monkeypatch):
    (tmp_path / "secrets").write_text("who=ada\n")
    (tmp_path / "where").write_text("london")
    monkeypatch.setenv("WHEN", "1843")
    classes = {"f": "File", "d": "Directory", "e": "EnvVar"}
    providers = [f"config.providers.{n}.class=a.b.{c}ConfigProvider" for n, c in classes.items()]
    providers.append("config.providers=f, d,e")
    value = f"${{f:{tmp_path}/secrets:who}}-${{d:{tmp_path}:where}}-${{e:WHEN}}-${{other:x}}"
    assert arguments(client_keys.ADMIN, *providers, f"client.id={value}") == {
        "client_id": "ada-london-1843-${other:x}"
    }
    with pytest.raises(click.ClickException, match="which is not set"):
        arguments(client_keys.ADMIN, *providers, "client.id=${e:NO_SUCH_VARIABLE}")


def test_a_bad_value_names_its_file_and_line(tmp_path):
    path = tmp_path / "producer.properties"
    path.write_bytes(b"\xef\xbb\xbf# tuned\r\nacks : ALL \r\nlinger.ms = soon\r\n")
    with pytest.raises(click.ClickException) as refusal:
        client_keys.client_arguments(entries.from_file(path), client_keys.PRODUCER)
    assert refusal.value.message == (
        f"{path}, line 3: linger.ms must be a whole number from 0 up, not 'soon'."
    )


def test_the_address_comes_from_the_flag_then_the_file_then_the_environment(monkeypatch, tmp_path):
    @click.command()
    @connecting.bootstrap_option()
    @connecting.config_option()
    def main():
        return connecting.arguments(client_keys.ADMIN)["bootstrap"]

    def address(flag, content=""):
        (tmp_path / "file").write_text(content)
        given = [f"--bootstrap-server={flag}"] if flag else []
        return main([*given, f"--command-config={tmp_path / 'file'}"], standalone_mode=False)

    monkeypatch.delenv("KL_BOOTSTRAP_SERVER", raising=False)
    assert address(None) == "localhost:9092"
    monkeypatch.setenv("KL_BOOTSTRAP_SERVER", "variable:1")
    assert address(None) == "variable:1"
    assert address(None, "bootstrap.servers=file:1") == "file:1"
    assert address("flag:1", "bootstrap.servers=file:1") == "flag:1"


def test_brackets_keep_a_list_together():
    added = parse_additions(["a=1, b = [x,y],c=", "d=k=v"])
    assert {key: e.value for key, e in added.items()} == {"a": "1", "b": "x,y", "c": "", "d": "k=v"}
