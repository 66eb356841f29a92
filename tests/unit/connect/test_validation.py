"""What a submission is told about its configuration."""

import os
import subprocess
import sys
from typing import Literal

import pytest

from kafkalite.connect import ConfigError, Settings, Source, setting
from kafkalite.connect._plugins import UnknownPlugin, find, installed
from kafkalite.connect._task.configured import Configured
from kafkalite.connect._task.runtime import Runtime
from kafkalite.connect._task.validation import validate

SOURCE = {"name": "n", "connector.class": "FileStreamSource", "topic": "t"}
SINK = {"name": "n", "connector.class": "FileStreamSink", "topics": "t"}
CAST = {"transforms": "c", "transforms.c.type": "Cast$Value", "transforms.c.spec": "string"}


class Example(Settings):
    host: str
    batch_size: int = setting(default=10, at_least=1, aliases=["batch.rows"])
    mode: Literal["bulk", "query"] = "bulk"
    tables: tuple[str, ...] = ()
    is_on: bool = setting(default=True, key="enabled")
    pin: str | None = setting(default=None, secret=True)
    extra: dict[str, str] = setting()

    ignored = ("jvm.*",)
    refused = {"hive.*": "There is no Hive."}  # noqa: RUF012


def problems(config, worker=None, trusted=True, **more):
    found = validate(config, Runtime(worker or {}, "localhost:1"), trusted=trusted, **more).problems
    return {one.key: "warning: " * one.is_warning + one.message for one in found}


def test_settings_as_people_type_them():
    config = {"host": " h ", "batch.rows": "5 ", "mode": "QUERY", "tables": "a, b,", "jvm.x": "1"}
    settings = Example.parse(config | {"enabled": "False", "pin": "1234", "extra.a.b": "c"})
    assert settings == Example(
        host="h",
        batch_size=5,
        mode="query",
        tables=("a", "b"),
        is_on=False,
        pin="1234",
        extra={"a.b": "c"},
    )
    assert "1234" not in repr(settings)


def test_every_problem_is_told_at_once():
    with pytest.raises(ConfigError) as caught:
        Example.parse({"batch.size": "0", "mode": "blk", "tabels": "a", "hive.uri": "x"})
    assert str(caught.value).splitlines() == [
        "tabels: There is no such setting. Did you mean tables?",
        "hive.uri: There is no Hive.",
        "host: This setting is required.",
        "batch.size: '0' is not allowed. Use a whole number that is at least 1.",
        "mode: 'blk' is not allowed. Use one of: bulk, query.",
    ]


@pytest.mark.parametrize(
    ("config", "key", "message"),
    [
        (SOURCE | {"task.max": "2"}, "task.max", "Did you mean tasks.max?"),
        (SOURCE | {"topic": "a b"}, "topic", "not a topic's name"),
        (SOURCE | {"connector.class": "FileStreamSorce"}, "connector.class", "FileStreamSource"),
        (SOURCE | {"value.converter": "Jsn"}, "value.converter", "JsonConverter"),
        (
            SOURCE | {"value.converter.schemas.enable": "no"},
            "value.converter.schemas.enable",
            "true",
        ),
        (SOURCE | {"transforms": "c"}, "transforms.c.type", "required"),
        (SOURCE | CAST | {"transforms.c.spce": "x"}, "transforms.c.spce", "Did you mean spec?"),
        (SOURCE | CAST | {"transforms.c.predicate": "p"}, "transforms.c.predicate", "(none)"),
        (SOURCE | CAST | {"transforms": ""}, "transforms.c.spec", "warning: It has no effect"),
        (SOURCE | {"exactly.once.support": "required"}, "exactly.once.support", "not enabled"),
        (SOURCE | {"producer.override.acks": "2"}, "producer.override.acks", "0, 1, all, -1"),
        (SOURCE | {"producer.override.ack": "1"}, "producer.override.ack", "Did you mean acks?"),
        (
            SINK | {"consumer.override.enable.auto.commit": "true"},
            "consumer.override.enable.auto.commit",
            "Use false",
        ),
        (
            SOURCE | {"producer.override.bootstrap.servers": "localhost:2"},
            "producer.override.bootstrap.servers",
            "worker's cluster",
        ),
        (
            SOURCE | {"topic.creation.default.partitions": "0"},
            "topic.creation.default.partitions",
            "at least 1",
        ),
        (SINK | {"topics.regex": "t.*"}, "topics", "either"),
        (SINK | {"topics": "", "topics.regex": "("}, "topics.regex", "not a regular expression"),
        (
            SINK | {"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "t"},
            "errors.deadletterqueue.topic.name",
            "reads t",
        ),
    ],
)
def test_a_problem_names_its_key_and_what_is_allowed(config, key, message):
    assert message in problems(config)[key]


@pytest.mark.parametrize(
    ("config", "key", "message"),
    [
        (SINK | {"topics": "t,c"}, "topics", "passwords"),
        (SINK | {"topics": "", "topics.regex": ".*"}, "topics.regex", "warning: No sink gets"),
        (SINK | {"name": "cluster"}, "name", "connect-cluster, which is the workers'"),
        (SOURCE | {"topic": "o"}, "topic", "their state"),
        (SOURCE | {"offsets.storage.topic": "c"}, "offsets.storage.topic", "their state"),
    ],
)
def test_the_workers_own_topics_and_group_are_not_a_connectors(config, key, message):
    worker = {"config.storage.topic": "c", "offset.storage.topic": "o"}
    assert message in problems(config, worker)[key]
    assert problems(SOURCE | {"offsets.storage.topic": "o"}, worker) == {}


def test_a_tutorials_habits_are_no_problem():
    habits = {"key.converter": "StringConverter", "key.converter.schemas.enable": "false"}
    assert problems(SOURCE | CAST | habits | {"producer.override.retries": "3"}) == {}


def test_a_connectors_client_settings_join_the_workers():
    worker = {"producer.linger.ms": "250", "producer.acks": "1", "consumer.group.instance.id": "i"}
    overrides = {"producer.override.acks": "0", "consumer.override.max.poll.records": "7"}
    clients = Configured(SINK | overrides, Runtime(worker, "localhost:1"), trusted=True).clients
    assert clients.settings["producer"].arguments.items() >= {"linger": 0.25, "acks": 0}.items()
    assert clients.settings["consumer"].others.max_poll_records == 7
    clients.producer("p", "transactional")  # It would refuse acks=0.
    clients.member("g", "c", 0)


def test_a_sinks_group_is_its_own_or_else_the_one_that_the_worker_sets():
    runtime = Runtime({"consumer.group.id": "shared"}, "localhost:1")
    assert runtime.sink_group("n", SINK) == "shared"
    assert runtime.sink_group("n", SINK | {"consumer.override.group.id": "own"}) == "own"


def test_the_worker_may_forbid_overrides():
    worker = {"connector.client.config.override.policy": "None"}
    found = problems(SINK | {"consumer.override.group.id": "g"}, worker)
    assert "policy is None" in found["consumer.override.group.id"]


def test_the_workers_login_does_not_follow_a_connector_to_another_registry():
    worker = {
        "value.converter": "AvroConverter",
        "value.converter.schema.registry.url": "http://localhost:1",
        "value.converter.basic.auth.user.info": "me:hunter22",
    }

    def settings(config):
        configured = Configured(config, Runtime(worker, "localhost:1"), trusted=False)
        return vars(configured.converters["value.converter"].settings).values()

    assert "me:hunter22" in settings(SINK)
    elsewhere = {"value.converter.schema.registry.url": "http://localhost:2"}
    assert "me:hunter22" not in settings(SINK | elsewhere)


@pytest.mark.parametrize("config", [SOURCE, SINK])
def test_rest_reaches_only_allowed_directories(tmp_path, config):
    (allowed := tmp_path / "data").mkdir()
    (tmp_path / "data2").mkdir()
    (allowed / "file").touch()
    (allowed / "link").symlink_to(tmp_path / "private")
    (allowed / "door").symlink_to(tmp_path)
    os.mkfifo(allowed / "pipe")

    def refusal(name, directories=str(allowed)):
        worker = {"file.allowed.directories": directories}
        return problems(config | {"file": f"{allowed}/{name}"}, worker, trusted=False).get("file")

    assert refusal("file") is None
    assert "file.allowed.directories" in refusal("file", directories="")
    for name in "link", "door/private", "../private", "../data2/file":
        assert "outside the directories" in refusal(name)
    assert "not a regular file" in refusal("pipe")
    assert "required" in problems(config, trusted=False)["file"]


def test_a_live_check_that_fails_shows_no_secret():
    class Leaky(Source[Example]):
        read = None

        def check(self):
            raise OSError(f"cannot log in with {self.settings.pin!r} to {self.settings.host}")

    config = {"name": "n", "connector.class": "L", "host": "db://me:s3cret@h", "pin": "a\\b'\"cdef"}
    assert problems(config, connector=Leaky) == {
        "connector.class": "OSError: cannot log in with '[hidden]' to db://me:[hidden]@h"
    }


@pytest.mark.parametrize(
    "name", ["os:system", "os.system", "kafkalite.connect._connectors.file:FileSource", ""]
)
def test_an_import_path_is_no_plugins_name(name):
    with pytest.raises(UnknownPlugin, match="No connector called"):
        find(name, "source", "sink")


def test_every_converter_transform_and_predicate_loads():
    for plugin in installed():
        if plugin.kind not in ("source", "sink"):
            assert find(plugin.name, plugin.kind) == plugin
            assert issubclass(plugin.settings_class(), Settings)


def test_listing_plugins_imports_no_connectors_library():
    code = (
        "import sys, kafkalite.connect._plugins as p; p.installed();"
        "p.find('FileStreamSink').load();"
        "print({'sqlalchemy', 'psycopg', 'pyarrow', 'obstore'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
