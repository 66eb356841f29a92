import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kafkalite.broker.config import make_config

# Not imported, since `docker` is the name of Docker's own library.
PATH = Path(__file__).parents[3] / "docker/entrypoint.py"
entrypoint = runpy.run_path(PATH)
Refusal = entrypoint["Refusal"]


def settings(mounted=None, **variables):
    environment = {"KAFKA_ZOOKEEPER_CONNECT": "zookeeper:2181", **variables}
    return entrypoint["settings_from"](environment, mounted or {})


def test_bitnamis_variables(capsys):
    config = make_config(
        settings(
            KAFKA_BROKER_ID="1",
            KAFKA_CFG_LISTENERS="PLAINTEXT://:9092",
            KAFKA_CFG_ADVERTISED_LISTENERS="PLAINTEXT://127.0.0.1:9092",
            KAFKA_CFG_ZOOKEEPER_CONNECT="zk:2181",
            KAFKA_ENABLE_KRAFT="no",
            ALLOW_PLAINTEXT_LISTENER="yes",
        )
    )
    assert (config.broker_id, config.log_dirs) == (1, ("/bitnami/kafka/data",))
    assert config.advertised == {"PLAINTEXT": ("127.0.0.1", 9092)}
    assert capsys.readouterr().err == ""


def test_bitnamis_variables_listen_on_9092_whatever_port_is_published():
    found = settings(KAFKA_CFG_ADVERTISED_LISTENERS="PLAINTEXT://example.com:19092")
    assert found["listeners"] == "PLAINTEXT://:9092"


def test_confluents_variables_listen_on_what_they_advertise(capsys):
    config = make_config(
        settings(
            KAFKA_ADVERTISED_LISTENERS="PLAINTEXT://broker:29092,PLAINTEXT_HOST://[::1]:9092",
            KAFKA_LISTENER_SECURITY_PROTOCOL_MAP="PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT",
        )
    )
    assert config.listeners == {"PLAINTEXT": ("", 29092), "PLAINTEXT_HOST": ("", 9092)}
    assert "Warning: The listener PLAINTEXT lets anyone in" in capsys.readouterr().err


def test_names_and_precedence():
    found = settings(
        {"a": "file", "b": "file", "c": "file", "log.dir": "/data"},
        KAFKA_CFG_A="cfg",
        KAFKA_A="plain",
        KAFKA_B="plain",
        KAFKA_LISTENER_NAME_MY__OWN_SCRAM___SHA___256_X="1",
    )
    assert [found[name] for name in ("a", "b", "c", "log.dirs")] == [
        "cfg",
        "plain",
        "file",
        "/data",
    ]
    assert found["listener.name.my_own.scram-sha-256.x"] == "1"


def test_what_is_no_setting_is_left_out():
    names = "HOME HEAP_OPTS OPTS JMX_PORT LOG4J_LOGGERS PORT PORT_9092_TCP_ADDR SERVICE_HOST"
    assert settings(**{f"KAFKA_{name}": "x" for name in names.split()}) == settings()
    assert settings(KAFKA_TLS_SERVICE_HOST="x") == settings()
    assert settings(KAFKA_OPTS="-Djava.security.egd=file:/dev/urandom") == settings()


def test_data_goes_where_a_volume_is(monkeypatch):
    monkeypatch.setattr("os.path.ismount", lambda path: path == "/var/lib/kafka/data")
    assert settings()["log.dirs"] == "/var/lib/kafka/data"


@pytest.mark.parametrize(
    ("variable", "value", "remedy"),
    [
        ("KAFKA_ZOOKEEPER_CONNECT", "", "Set KAFKA_CFG_ZOOKEEPER_CONNECT"),
        ("KAFKA_ENABLE_KRAFT", "yes", "needs KAFKA_CFG_PROCESS_ROLES"),
        ("ALLOW_PLAINTEXT_LISTENER", "no", "Secure it"),
        ("KAFKA_CLIENT_PASSWORDS", "hunter2", "would not be set up"),
        ("KAFKA_ZOOKEEPER_PASSWORD_FILE", "/run/secrets/zookeeper", "would not be set up"),
        ("KAFKA_CFG_TLS_TYPE", "JKS", "would not be set up"),
        ("KAFKA_ZOOKEEPER_PROTOCOL", "SASL", "would not be set up"),
        ("KAFKA_SSL_KEYSTORE_FILENAME", "kafka.jks", "would not be set up"),
        ("KAFKA_OPTS", "-Djava.security.auth.login.config=/jaas", "would not be set up"),
    ],
)
def test_refusals(variable, value, remedy):
    with pytest.raises(Refusal, match=remedy) as caught:
        settings(**{variable: value})
    assert "hunter2" not in str(caught.value)


def test_apaches_variables():
    variables = {
        "KAFKA_NODE_ID": "2",
        "KAFKA_PROCESS_ROLES": "controller",
        "KAFKA_LISTENERS": "CONTROLLER://:9093",
        "KAFKA_CONTROLLER_LISTENER_NAMES": "CONTROLLER",
        "KAFKA_CONTROLLER_QUORUM_VOTERS": "1@one:9093,2@two:9093",
    }
    quorum = make_config(entrypoint["settings_from"](variables, {})).quorum
    assert (quorum.is_broker, quorum.advertised) == (False, ("two", 9093))


def test_with_no_settings_it_is_a_lone_node():
    config = make_config(entrypoint["settings_from"]({"KAFKA_HOME": "/opt/kafka"}, {}))
    assert config.advertised == {"PLAINTEXT": ("localhost", 9092)}
    assert config.quorum.listen_on == (("localhost", 9093),)


def test_a_secured_listener_needs_no_consent():
    assert settings(
        ALLOW_PLAINTEXT_LISTENER="no",
        KAFKA_CFG_LISTENERS="clients://:9093",
        KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP="CLIENTS:SASL_SSL",
    )["metrics.listener"]


def test_a_given_command_is_ended_by_a_closed_pipe():
    result = subprocess.run([sys.executable, PATH, "sh", "-c", "kill -PIPE $$"])
    assert result.returncode == -signal.SIGPIPE
