"""What the tests of kl-connect, of SQL's connectors and of the dashboard ask of any worker."""

import json

import pytest

from tests.support.in_process import Shell

PASSWORD = "hunter2-secret"
STRINGS = {"value.converter": "org.apache.kafka.connect.storage.StringConverter"}


def source_of(path, topic):
    return {"connector.class": "FileStreamSource", "file": str(path), "topic": topic, **STRINGS}


def sink_of(path, topic):
    return {"connector.class": "FileStreamSink", "file": str(path), "topics": topic, **STRINGS}


def failing_sink(path, topic):
    """It fails at a record that is not JSON. Its settings hold a password."""
    return sink_of(path, topic) | {
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter.schemas.enable": "false",
        "transforms": "origin",
        "transforms.origin.type": "org.apache.kafka.connect.transforms.InsertHeader",
        "transforms.origin.header": "origin",
        "transforms.origin.value.literal": f"db://ada:{PASSWORD}@shop",
    }


def saved(path, config):
    path.write_text(json.dumps(config))
    return path


@pytest.fixture
def shell(worker, bootstrap, monkeypatch):
    monkeypatch.setenv("KL_CONNECT_URL", worker.url)
    return Shell(bootstrap)
