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
    "pair",
    [
        "security.protocol=SASL_SSL",
        "sasl.jaas.config=hunter2",
        "ssl.key.password=hunter2",
        "transactional.id=x",
    ],
)
def test_a_promise_that_cannot_be_kept_is_refused_without_showing_secrets(pair):
    with pytest.raises(click.ClickException, match=pair.partition("=")[0]) as refusal:
        arguments(client_keys.PRODUCER, pair)
    assert "hunter2" not in refusal.value.message


def test_a_bad_value_names_its_file_and_line(tmp_path):
    path = tmp_path / "producer.properties"
    path.write_bytes(b"\xef\xbb\xbf# tuned\r\nacks : ALL \r\nlinger.ms = soon\r\n")
    with pytest.raises(click.ClickException) as refusal:
        client_keys.client_arguments(entries.from_file(path), client_keys.PRODUCER)
    assert refusal.value.message == (
        f"{path}, line 3: linger.ms must be a whole number from 0 up, not 'soon'."
    )


def test_the_address_comes_from_the_flag_then_the_file_then_the_environment(monkeypatch):
    def address(flag, *pairs):
        settings = entries.from_flag("file", pairs)
        return connecting.client_arguments(flag, settings, client_keys.ADMIN)["bootstrap"]

    monkeypatch.delenv("KL_BOOTSTRAP_SERVER", raising=False)
    assert address(None) == "localhost:9092"
    monkeypatch.setenv("KL_BOOTSTRAP_SERVER", "variable:1")
    assert address(None) == "variable:1"
    assert address(None, "bootstrap.servers=file:1") == "file:1"
    assert address("flag:1", "bootstrap.servers=file:1") == "flag:1"


def test_brackets_keep_a_list_together():
    added = parse_additions(["a=1, b = [x,y],c=", "d=k=v"])
    assert {key: e.value for key, e in added.items()} == {"a": "1", "b": "x,y", "c": "", "d": "k=v"}
