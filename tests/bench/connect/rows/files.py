"""The file source and sink against Java's, with JsonConverter's envelopes."""

import filecmp
import json
import os

from kafkalite.client.blocking import Consumer
from tests.bench import results, usage
from tests.bench.connect.stage import Stage, memory_row, speed_row
from tests.support.history import Violation

_LINES = 1_000_000


def _lines(count):
    return (f"{index:09} GET /orders/{index % 977} 200 {'x' * 64}\n" for index in range(count))


def _workers(stage):
    return stage.both(ours={"file.allowed.directories": str(stage.cluster.directory)})


def _file(stage, count):
    path = stage.cluster.directory / f"{count}.txt"
    if not path.exists():
        with path.open("w") as file:
            file.writelines(_lines(count))
    return path


def _load(stage, worker, count):
    """Returns a new topic with `count` lines, and the round in which the worker wrote it."""
    path = _file(stage, count)
    topic = stage.cluster.create(1)
    config = {"connector.class": "FileStreamSource", "file": str(path), "topic": topic}
    with worker.connector(config) as name:
        outcome = worker.follow(name, lambda: stage.written(topic), count)
        worker.wait("to commit", lambda: _position(worker, name) == path.stat().st_size, name)
    return topic, outcome


def _position(worker, name):
    offsets = worker.ask("GET", f"/connectors/{name}/offsets")["offsets"]
    return offsets and offsets[0]["offset"]["position"]


def _source_round(stage, worker, count):
    topic, outcome = _load(stage, worker, count)
    stage.admin.delete_topic(topic)
    return outcome


def _sink_round(stage, worker, topic, count):
    path = stage.cluster.directory / "out.txt"
    size = _file(stage, count).stat().st_size
    path.write_bytes(b"")
    config = {"connector.class": "FileStreamSink", "file": str(path), "topics": topic}
    with worker.connector(config) as name:
        outcome = worker.follow(name, lambda: os.path.getsize(path) * count // size, count)
    with path.open() as file:
        if any(got != line for got, line in zip(file, _lines(count), strict=True)):
            raise Violation(f"{worker.label} wrote other lines than the topic has")
    return outcome


def source(arena):
    with Stage(arena) as stage:
        workers, count = _workers(stage), stage.size(_LINES)
        played = stage.race(workers, lambda worker: _source_round(stage, worker, count), 30)
        topic, _ = _load(stage, workers[0], count)
        with Consumer(stage.cluster.bootstrap) as consumer:
            got = (json.loads(record.value)["payload"] + "\n" for record in consumer.read(topic))
            if any(a != b for a, b in zip(got, _lines(count), strict=True)):
                raise Violation("the topic has other lines than the file")
    yield speed_row(f"file source, {count:,} lines", played, at_least=1)
    yield memory_row("file source", played)


def sink(arena):
    with Stage(arena) as stage:
        workers, count = _workers(stage), stage.size(_LINES)
        topic, _ = _load(stage, workers[0], count)
        played = stage.race(workers, lambda worker: _sink_round(stage, worker, topic, count), 30)
    yield speed_row(f"file sink, {count:,} lines", played, at_least=1)
    yield memory_row("file sink", played)


def _peak_of_copy(stage, count):
    """A new worker's peak memory, as it copies a file through a topic to another."""
    path, copy = _file(stage, count), stage.cluster.directory / "copy.txt"
    topic = stage.cluster.create(1)
    copy.write_bytes(b"")
    worker = stage.worker({"file.allowed.directories": str(stage.cluster.directory)})
    processes = worker.processes()
    with (
        usage.sampling(lambda: usage.resident_mb(processes)) as memory,
        worker.connector({"connector.class": "FileStreamSink", "file": str(copy), "topics": topic}),
        worker.connector(
            {"connector.class": "FileStreamSource", "file": str(path), "topic": topic}
        ),
    ):
        for tenth in range(1, 11):  # Each wait has a time limit.
            size = path.stat().st_size * tenth // 10
            worker.wait("to copy", lambda size=size: copy.stat().st_size >= size)
    if not filecmp.cmp(path, copy, shallow=False):
        raise Violation("the copy differs from the file")
    return results.summary(f"{count:,} lines", [{"mb": max(memory)}], "mb")


def memory(arena):
    with Stage(arena) as stage:
        few, many = (_peak_of_copy(stage, count) for count in (100_000, stage.size(10 * _LINES)))
    yield results.ratio("Connect: files, memory as they grow", "MB", many, few, at_most=1.3)


SCENARIOS = {"file-source": source, "file-sink": sink, "file-memory": memory}
