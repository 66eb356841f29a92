"""Kafka Connect copies a file through a topic."""

import pytest

from tests.support.ecosystem.connect.worker import Worker
from tests.support.ecosystem.results import read_topic, wait_on

pytestmark = pytest.mark.timeout(600)

STRINGS = {"value.converter": "org.apache.kafka.connect.storage.StringConverter"}
LINES = [f"line {number}\n" for number in range(3000)]


@pytest.mark.parametrize("exactly_once", ["disabled", "enabled"])
def test_a_restarted_worker_resumes_from_its_offsets(shared_cluster, topic, tmp_path, exactly_once):
    # With it, offsets and configurations are written in transactions, and old tasks are fenced.
    settings = {"exactly.once.source.support": exactly_once}
    source, sink = tmp_path / "source.txt", tmp_path / "sink.txt"
    source.write_text("".join(LINES[:1000]))
    sink.touch()
    sink_name = f"{topic}-out"  # It names the sink's consumer group, in a cluster that is shared.

    def wait_for_copy():
        size = source.stat().st_size
        wait_on(worker.child, lambda: sink.stat().st_size >= size, "the copy")
        assert sink.read_text().splitlines() == source.read_text().splitlines()
        wait_on(worker.child, lambda: worker.offsets("in") == [{"position": size}], "its position")
        stored = [{"kafka_offset": read_topic(shared_cluster.bootstrap, topic)[-1].offset() + 1}]
        wait_on(worker.child, lambda: worker.offsets(sink_name) == stored, "the sink's commit")

    def append(lines):
        with source.open("a") as file:
            file.writelines(lines)

    with Worker(tmp_path, shared_cluster.bootstrap, topic, settings) as worker:
        reading = {
            "connector.class": "FileStreamSource",
            "file": str(source),
            "topic": topic,
            "topic.creation.default.partitions": 1,
            "topic.creation.default.replication.factor": 3,
        }
        writing = {"connector.class": "FileStreamSink", "file": str(sink), "topics": topic}
        worker.add_connector("in", reading | STRINGS)
        wait_on(worker.child, lambda: worker.offsets("in"), "the source to create its topic")
        worker.add_connector(sink_name, writing | STRINGS)
        wait_for_copy()
        append(LINES[1000:2000])
        wait_for_copy()

        worker.child.stop()
        append(LINES[2000:])
        worker.start()
        # Either connector would repeat lines if it had lost its offset.
        wait_for_copy()
        assert worker.task_states("in") == worker.task_states(sink_name) == ["RUNNING"]

    stored = [f"{each.value().decode()}\n" for each in read_topic(shared_cluster.bootstrap, topic)]
    assert stored == LINES
