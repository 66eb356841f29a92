"""The worker's readers of its topics and its requests, and what keeps its secrets."""

import contextlib
import json
import logging

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kafkalite.connect._errors import ConfigError
from kafkalite.connect._worker import config_state
from kafkalite.connect._worker.config_state import ConfigState
from kafkalite.connect._worker.providers import Providers, fill_in, put_back
from kafkalite.connect._worker.rest import bodies
from kafkalite.connect._worker.secrets import Redactor, masked
from kafkalite.connect._worker.statuses import Statuses
from kafkalite.web.errors import HttpError
from kafkalite_cli.shared.connect_serving import _take_http_settings
from kafkalite_cli.shared.entries import Entry

KEYS = ["connector-a", "task-a-0", "task-a", "commit-a", "target-state-a", "tasks-fencing-a"]
KEYS += ["restart-task-a", "logger-cluster-a", "status-task-a-0", "status-topic-t", "session-key"]
FIELDS = st.sampled_from(["properties", "tasks", "state", "task-count", "config", "offsets"])
DOCUMENTS = st.recursive(
    st.none() | st.integers(-1, 2**63) | st.sampled_from(["", "PAUSED"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=2),
    max_leaves=4,
).map(lambda document: json.dumps(document).encode())


def state_of(*records):
    state = ConfigState()
    for offset, (key, value) in enumerate(records):
        state.apply(key, value, offset)
    return state


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sampled_from(KEYS), st.none() | st.binary(max_size=4) | DOCUMENTS)
def test_no_record_or_body_breaks_its_reader(key, value):
    state = state_of(config_state.config_record("a", {}), (key.encode(), value))
    assert state.position == 2
    Statuses().apply(key.encode(), value)
    for read in bodies.config, bodies.patch, bodies.creation, bodies.offsets:
        with contextlib.suppress(HttpError, msgspec.DecodeError, UnicodeDecodeError):  # all 400
            read(value or b"")


def test_tasks_count_only_once_all_of_them_are_committed():
    connector = config_state.config_record("a-1", {"k": "v"})
    *tasks, commit = config_state.task_records("a-1", [{"n": "0"}, {"n": "1"}])
    assert state_of(connector, *tasks, commit).task_counts() == {"a-1": 2}
    assert state_of(connector, *tasks).task_counts() == {"a-1": 0}
    # What compaction may leave: a commit that lacks a task, or that comes before its connector.
    assert state_of(connector, tasks[1], commit).task_counts() == {"a-1": 0}
    assert state_of(*tasks, commit, connector).task_counts() == {"a-1": 0}


def test_a_deleted_connectors_producers_are_still_fenced_for_its_namesake():
    made = config_state.config_record("a", {}), *config_state.task_records("a", [{}] * 3)
    state = state_of(
        *made, config_state.fencing_record("a", 3), *config_state.removal_records("a"), *made
    )
    assert (state.connectors["a"].is_fenced, state.producer_counts) == (False, {"a": 3})


def test_passwords_are_masked_wherever_they_stand():
    config = {
        "connection.url": "jdbc:postgresql://me:p/w@db/shop?password=x&ssl=true",
        "producer.override.sasl.jaas.config": 'PlainLoginModule required password="x";',
        "connection.password": "x",
        "database.password": "${file:/secrets:password}",
    }
    assert masked(config | {"copy": "x"}, config) == {
        "connection.url": "jdbc:postgresql://me:[hidden]@db/shop?password=[hidden]&ssl=true",
        "producer.override.sasl.jaas.config": "[hidden]",
        "connection.password": "[hidden]",
        "database.password": "${file:/secrets:password}",
        "copy": "[hidden]",
    }


def test_no_librarys_log_or_traceback_shows_a_secret(caplog):
    redactor = Redactor()
    redactor.learn({"password": "it's secret"}, {"${env:A}": "first,Second"})
    with redactor.watching_the_log():
        logging.getLogger("library").error("%r, host %s", "it's secret", "second")
        logging.getLogger("library").error("failed", exc_info=OSError("it%27s%20secret"))
    assert caplog.text.count("[hidden]") == 3
    assert "sec" not in caplog.text


def test_a_provider_reads_nothing_outside_its_paths(tmp_path):
    (allowed := tmp_path / "allowed").mkdir()
    (allowed / "inside").write_text("fine")
    (tmp_path / "outside").write_text("not for callers")
    (allowed / "link").symlink_to(tmp_path / "outside")
    own = {"d.class": "DirectoryConfigProvider", "d.param.allowed.paths": str(allowed)}
    providers = Providers(
        {"config.providers": "d"} | {f"config.providers.{k}": own[k] for k in own}
    )
    config = {"a": f"is ${{d:{allowed}:inside}} in ${{topic}} and ${{other:x}}"}
    filled = fill_in(config, values := providers.values(config))
    assert filled == {"a": "is fine in ${topic} and ${other:x}"}
    assert put_back(filled, values) == config
    for key in "../outside", "link", tmp_path / "outside":
        with pytest.raises(ConfigError, match="allows only"):
            providers.values({"a": f"${{d:{allowed}:{key}}}"})


def test_rest_has_its_own_tls_settings_or_else_the_clients():
    def http(values):
        return _take_http_settings({key: Entry(key, text, "") for key, text in values.items()})

    given = {"listeners": "HTTPS://:8443", "ssl.keystore.location": "kafka.pem"}
    assert http(given) == given | {"listeners": "https://0.0.0.0:8443"}
    own = {"ssl.keystore.location": "rest.pem", "ssl.client.auth": "required"}
    assert http(given | {f"listeners.https.{key}": text for key, text in own.items()}) == {
        "listeners": "https://0.0.0.0:8443",
        "ssl.keystore.location": "rest.pem",
        "ssl.client.authentication": "required",
    }
