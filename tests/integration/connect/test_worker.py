"""Real workers, driven over REST. tests/compat/connect has the kills, and Java to compare with."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from kafkalite.client.blocking import Consumer
from tests.support.connect_plugins import COUNTER, with_counter
from tests.support.connect_workers import ConnectProcess
from tests.support.wait import wait_until

MASK = "[hidden]"
WORD, PROVIDED = "open-sesame", "provided-sesame"
INSERTING = {
    "transforms": "password",
    "transforms.password.type": "org.apache.kafka.connect.transforms.InsertField$Value",
    "transforms.password.static.field": "copy",
}


@pytest.fixture(scope="module")
def workers(bootstrap, tmp_path_factory):
    directory, secrets = tmp_path_factory.mktemp("workers"), tmp_path_factory.mktemp("secrets")
    (secrets / "db").write_text(f"word={PROVIDED}\ntarget=db://provided\n")
    settings = {
        "config.providers": "file,env",
        "config.providers.file.class": "FileConfigProvider",
        "config.providers.file.param.allowed.paths": secrets,
        "config.providers.env.class": "EnvVarConfigProvider",
        "config.providers.allowed.addresses": "db://known/*",
    }
    env = with_counter(directory) | {"KL_LOG_LEVEL": "debug"}
    first = ConnectProcess(bootstrap, directory, settings, env=env)
    second = ConnectProcess(bootstrap, directory, settings, env=env, group=first.group)
    first.secrets = secrets / "db"
    with first, second:
        yield first, second


def values(bootstrap, topic):
    with Consumer(bootstrap) as consumer:
        return [record.value for record in consumer.read(topic)]


def refusal(worker, method, path, body):
    reply = worker.http.request(method, path, json=body)
    assert reply.status_code == reply.json()["error_code"] == 400, reply.text
    return reply.json()["message"]


def test_two_workers_share_a_connector_and_either_answers(workers, bootstrap, topic):
    first, second = workers
    path = f"/connectors/{topic}"
    first.put(topic, COUNTER | {"topic": topic, "counters": 2, "count": 3, "tasks.max": 2})
    assert second.ask("GET", f"{path}/config")["tasks.max"] == "2"

    def is_shared():
        tasks = second.wait_for(topic, tasks=2)["tasks"]
        return {task["worker_id"] for task in tasks} == {first.id, second.id}

    wait_until(is_shared, "a task on each worker")

    def has_finished():
        return [each["offset"] for each in second.offsets(topic)] == [{"next": 3}] * 2

    wait_until(has_finished, "the offsets")
    wait_until(lambda: first.ask("GET", f"{path}/topics") == {topic: {"topics": [topic]}})
    second.ask("PUT", f"{path}/pause")
    first.wait_for(topic, "PAUSED", tasks=2)
    second.ask("PUT", f"{path}/stop")
    rewind = {"partition": {"counter": "1"}, "offset": {"next": 2}}
    first.ask("PATCH", f"{path}/offsets", {"offsets": [rewind]})
    second.ask("PUT", f"{path}/resume")
    wait_until(has_finished, "the offsets")
    assert sorted(values(bootstrap, topic)) == b"0:0 0:1 0:2 1:0 1:1 1:2 1:2".split()
    first.delete(topic)
    assert topic not in second.ask("GET", "/connectors")


@pytest.mark.parametrize("is_provided", [False, True])
def test_a_failed_task_shows_its_cause_but_no_secret_and_restarts(
    workers, bootstrap, topic, is_provided
):
    first, second = workers
    (broken := first.file.with_name(topic)).touch()
    word = f"${{file:{first.secrets}:word}}" if is_provided else WORD
    config = {"topic": topic, "count": 1, "word": word, "fail.while": str(broken)}
    target = "db://known/a" if is_provided else f"db://me:url-{WORD}@known/a"
    replies = [first.put(topic, COUNTER | config | {"target": target})]
    for worker in workers:
        (task,) = worker.wait_for(topic, "FAILED")["tasks"]
        assert task["trace"].splitlines()[0].endswith(f"known/a refuses the word {MASK}")
    for path in "?expand=info&expand=status", f"/{topic}/tasks", f"/{topic}/tasks-config":
        replies.append(second.ask("GET", f"/connectors{path}"))
    shown = second.ask("GET", f"/connectors/{topic}/config")
    assert shown["word"] == (word if is_provided else MASK)
    replies.append(second.ask("PUT", "/connector-plugins/Counter/config/validate", shown))
    assert replies[-1]["error_count"] == 0
    broken.unlink()
    second.wait_for(topic)
    first.delete(topic)
    statuses = values(bootstrap, f"{first.group}-status")
    assert "sesame" not in f"{replies} {statuses} {first.log.read_text()} {second.log.read_text()}"
    assert PROVIDED not in str(values(bootstrap, f"{first.group}-configs"))


def test_the_mask_keeps_a_secret_unless_it_could_go_elsewhere(workers, bootstrap, topic):
    first, second = workers
    config = COUNTER | {"topic": topic, "word": WORD, "target": "db://known/a"}
    first.ask("POST", "/connectors", {"name": topic, "config": config, "initial_state": "STOPPED"})
    path = f"/connectors/{topic}/config"
    shown = second.put(topic, first.ask("GET", path) | {"count": "5"})["config"]
    first.ask("PATCH", path, {"count": "6"})
    assert WORD.encode() in [v for v in values(bootstrap, f"{first.group}-configs") if v][-1]

    elsewhere = {"target": "elsewhere"}
    assert "word: Give it again: target" in refusal(first, "PUT", path, shown | elsewhere)
    assert "word: Give it again: target" in refusal(first, "PATCH", path, elsewhere)
    assert "topic: [hidden] stands only" in refusal(first, "PATCH", path, {"topic": MASK})
    copy = {"name": "copy", "config": shown | {"name": "copy"}}
    assert "word: [hidden] stands only" in refusal(first, "POST", "/connectors", copy)
    first.ask("PATCH", path, elsewhere | {"word": "another"})
    first.delete(topic)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"tasks.max": "none"}, "tasks.max: 'none' is not allowed. Use a whole number"),
        ({"tpoic": "a"}, "tpoic: There is no such setting. Did you mean topic?"),
        ({"connector.class": "os.system"}, "No connector called 'os.system' is installed"),
        (
            {"word": "${file:SECRETS:word}", "count": PROVIDED.upper()},
            f"'{PROVIDED.upper()}' is not",
        ),
        ({"port": "${file:SECRETS:word}"}, "port: The value that the config provider gives"),
        (INSERTING | {"transforms.password.static.value": "${file:SECRETS:word}"}, "only for a"),
        ({"topic": ["a"]}, "topic must be text"),
        ({"topic": "a" * 300_000}, "256 KiB at most"),
        ({"word": "${env:HOME}"}, "needs the worker to set config.providers.env.param.allowlist"),
        ({"word": "${file:SECRETS/../../other:word}"}, "allowed.paths allows only"),
        ({"word": "${file:SECRETS:lacking}"}, "It is not set."),
        ({"topic": "${file:SECRETS:word}"}, "only for a password, a login or an address"),
        ({"word": "${file:SECRETS:word}", "target": "db://other"}, "target: A config provider's"),
    ],
)
def test_a_bad_config_is_refused_with_its_key(workers, config, words):
    first, _ = workers
    for key, text in config.items():
        if "SECRETS" in text:
            config = config | {key: text.replace("SECRETS", str(first.secrets))}
    message = refusal(first, "PUT", "/connectors/bad/config", COUNTER | {"topic": "a"} | config)
    assert words in message
    assert "sesame" not in message
    assert "bad" not in first.ask("GET", "/connectors")


def test_of_two_workers_that_create_one_connector_at_once_one_succeeds(workers, topic):
    def create(worker):
        config = COUNTER | {"topic": worker.id.replace(":", "-")}
        body = {"name": topic, "config": config, "initial_state": "STOPPED"}
        return worker.http.post("/connectors", json=body)

    with ThreadPoolExecutor() as pool:
        won, lost = sorted(pool.map(create, workers), key=lambda reply: reply.status_code)
    assert (won.status_code, lost.status_code) == (201, 409)
    for worker in workers:
        assert worker.ask("GET", f"/connectors/{topic}/config") == won.json()["config"]
    workers[0].delete(topic)


def test_a_name_may_hold_any_printable_text(workers):
    first, second = workers
    name, config = "a/b c?%é-1", COUNTER | {"topic": "unused", "count": 0}
    created = first.http.post("/connectors", json={"name": name, "config": config})
    assert first.ask("GET", created.headers["location"])["name"] == name
    second.wait_for(name)
    assert (
        "kafkalite_connect_tasks{"
        in first.http.get("/metrics").text + second.http.get("/metrics").text
    )
    second.delete(name)
