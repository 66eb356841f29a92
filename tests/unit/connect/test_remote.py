"""Connectors' files, and what is made of a worker's answers."""

import codecs
import json

import pytest

from kafkalite.connect import ConnectError
from kafkalite.connect._remote.files import parse_connector
from kafkalite.connect._remote.secrets import masked, scrubbed
from kafkalite.connect._remote.status import read_status
from tests.support.in_process import Shell

CONFIG = {"name": "é", "connector.class": "X", "tasks.max": "2", "a": "true", "r": "0.50"}
TYPED = '"connector.class": "X", "tasks.max": 2, "a": true, "r": 0.50, "b": null, "_comment": "x"'
JAVA_TRACE = "a.Outer: Tolerance exceeded\n\tat a.b\nCaused by: a.Inner: no table\n\t... 3 more\n"
PYTHON_TRACE = 'Traceback (most recent call last):\n  File "a.py"\n    f()\nKeyError: 3\n'


@pytest.mark.parametrize(
    "data",
    [
        "# a\r\nname = é \r\nconnector.class:X\r\ntasks.max=2\r\na=true\r\nr=0.50".encode(),
        codecs.BOM_UTF8 + json.dumps(CONFIG).encode(),
        f'\n {{"name": "é", "config": {{{TYPED}, "_comment": "y"}}}}'.encode(),
        json.dumps({"name": "é", "config": CONFIG, "tasks": [], "type": "sink"}).encode(),
    ],
    ids=["properties", "flat", "typed", "a reply"],
)
def test_each_form_of_a_file_gives_the_same(data):
    assert parse_connector(data, "file").config == CONFIG


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"connector.class": "X",\n}', "Remove the comma"),
        ('{\n// old\n"a": "b"}', "line 2, column 1: this is not JSON. It allows no comments."),
        ("{\u201ca\u201d: 1}", "plain double quotes"),
        ('{"a": "1", "a": "2"}', "a is given twice"),
        ('{"topics": ["a", "b"]}', 'topics must be text. Write a list as "a,b"'),
        ('{"topics": "a", "config": {}}', 'topics belongs inside "config"'),
        ('{"name": "a", "config": {"name": "b"}}', "two names"),
        ('{"config": {}, "initial_state": "off"}', "initial_state must be one of"),
        ("[{}]", "must hold one object"),
        ("[" * 100_000, "nested too deeply"),
        ('connector.class="X"\ntopic="a"', "quotes would be a part of the values"),
        ("bootstrap.servers=a:1", "a worker's file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_file_is_refused_with_the_cause(text, words):
    with pytest.raises(ConnectError, match=words):
        parse_connector(text.encode(), "file")


def test_passwords_are_hidden_and_other_settings_are_not():
    plain = {"key.converter": "a", "pk.mode": "record_key", "database.password": "${env:PW}"}
    secret = {
        "aws.secret.access.key": "s3cr3t/key",
        "connection.url": "jdbc:mysql://ada:p@ss@db/shop?password=hunter2&ssl=true",
    }
    assert masked(plain | secret) == plain | {
        "aws.secret.access.key": "[hidden]",
        "connection.url": "jdbc:mysql://ada:[hidden]@db/shop?password=[hidden]&ssl=true",
    }
    assert scrubbed("s3cr3t/key, hunter2 or p@ss?", secret) == "[hidden], [hidden] or [hidden]?"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("ada:hunter2@registry:8081", "ada:[hidden]@registry:8081"),
        ("http://ada:open sesame@registry", "http://ada:[hidden]@registry"),
        ("jdbc:postgresql://db/shop?user=ada@corp", "jdbc:postgresql://db/shop?user=ada@corp"),
    ],
)
def test_a_login_is_hidden_in_every_address_that_is_accepted(url, shown):
    assert masked({"url": url}) == {"url": shown}


@pytest.mark.parametrize(
    ("trace", "cause"), [(JAVA_TRACE, "a.Inner: no table"), (PYTHON_TRACE, "KeyError: 3")]
)
def test_a_connector_with_a_failed_task_has_failed(trace, cause):
    tasks = [{"id": 1, "state": "FAILED", "trace": trace}, {"id": 0, "state": "RUNNING"}]
    info = {"name": "a", "config": {}}
    status = read_status(info, {"connector": {"state": "RUNNING"}, "tasks": tasks})
    assert (status.state, list(status.causes())) == ("FAILED", [f"Task 1: {cause}"])


def test_a_misspelt_password_is_hidden_too():
    assert masked({"pasword": "hunter2"}) == {"pasword": "[hidden]"}


def test_a_login_on_the_command_line_is_refused_unshown():
    refusal = Shell().refusal("kl-connect list --url http://ada:hunter2@127.0.0.1:1")
    assert "KL_CONNECT_URL" in refusal
    assert "hunter2" not in refusal
