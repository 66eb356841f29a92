"""Real workers are killed or frozen at each step of an upload, and a broker is killed too."""

import json

import pytest

from kafkalite.client.blocking import Consumer
from tests.support.connect_workers import ConnectProcess
from tests.support.storage.readers import read_all
from tests.support.storage.traps import trap_before
from tests.support.wait import wait_until

# On a new machine, the first test also waits for the servers to be fetched.
pytestmark = pytest.mark.timeout(900)

WORKER = {"consumer.session.timeout.ms": 1500}
COMPACTED = {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0}


class Pipeline:
    def __init__(self, kafka, store, trap, topic, directory):
        self.kafka, self.store, self.trap, self.topic = kafka, store, trap, topic
        self.directory, self.count = directory, 0

    def worker(self, flush_size, number=0):
        config = self.trap.settings | {
            "name": self.topic,
            "topics": self.topic,
            "format.class": "JsonFormat",
            "flush.size": flush_size,
            "rotate.schedule.interval.ms": 300,
            "partitioner.class": "FieldPartitioner",
            "partition.field.name": "shop",
        }
        (directory := self.directory / str(number)).mkdir(exist_ok=True)
        (path := directory / "sink.json").write_text(json.dumps(config))
        return ConnectProcess(self.kafka.bootstrap_servers, directory, WORKER, connectors=[path])

    def produce(self, count, padding=0, keys=None):
        numbers = range(self.count, self.count + count)
        values = [json.dumps({"n": n, "shop": n % 3, "pad": "x" * padding}) for n in numbers]
        self.kafka.seed(self.topic, list(zip(map(str, keys or numbers), values, strict=True)))
        self.count += count

    def catch_up(self):
        def is_done():
            return self.kafka.committed(f"connect-{self.topic}", self.topic) == {0: self.count}

        wait_until(is_done, "every offset to be committed", 90)

    def noted_cut(self):
        """The offsets of the cut under way, as a successor would find them."""
        with Consumer(self.kafka.bootstrap_servers, group=f"connect-{self.topic}") as consumer:
            [offset] = consumer.committed(consumer.partitions(self.topic)).values()
        assert offset.metadata, "the commit has no note"
        return range(offset, json.loads(offset.metadata)["end"])

    def stored(self):
        """Reading fails on a partial file."""
        return sorted(row["n"] for rows in read_all(self.store.files()).values() for row in rows)


@pytest.fixture
def pipeline(kafka, store, topic, tmp_path):
    with trap_before(store) as trap:
        yield Pipeline(kafka, store, trap, topic, tmp_path)


def steps(pipeline):
    """For each: what a request holds, whether it gets through, and the records' padding."""
    if "hdfs.url" in pipeline.trap.settings:
        return [(b"create", False, 0), (b"complete", False, 0), (b"rename", True, 0)]
    return [(b"PUT /", False, 0), (b"x" * 1000, False, 200_000), (b'""}\n', True, 0)]


def test_kills_before_during_and_after_an_upload_and_of_a_broker(pipeline, kafka):
    pipeline.produce(2)
    for (marker, delivered, padding), flush_size in zip(steps(pipeline), [7, 4, 100], strict=True):
        with pipeline.worker(flush_size) as worker:
            pipeline.catch_up()
            sprung = pipeline.trap.set(marker, worker.pause, delivered=delivered)
            before = len(pipeline.store.names())
            pipeline.produce(9, padding)
            assert sprung.wait(60)
            if delivered:
                wait_until(lambda: len(pipeline.store.names()) > before, "the file")  # noqa: B023
        assert set(pipeline.stored()) <= set(range(pipeline.count))
        pipeline.produce(2)
    with pipeline.worker(5):
        pipeline.catch_up()
        coordinator = kafka.coordinator(f"connect-{pipeline.topic}")
        sprung = pipeline.trap.set(steps(pipeline)[0][0], lambda: None, delivered=False)
        pipeline.produce(12)
        assert sprung.wait(60)
        kafka.kill(coordinator)
        try:
            pipeline.produce(3)
            pipeline.catch_up()
        finally:
            kafka.start(coordinator)
    assert pipeline.stored() == list(range(pipeline.count))


def test_an_old_task_that_wakes_after_compaction_repeats_nothing(pipeline, kafka):
    kafka.create_topic(pipeline.topic, configs=COMPACTED)
    pipeline.produce(1)
    with pipeline.worker(100) as old:
        pipeline.catch_up()
        sprung = pipeline.trap.set(steps(pipeline)[0][0], old.pause, delivered=False)
        pipeline.produce(9)
        assert sprung.wait(60)
        # With no note, whether records are repeated would depend on which uploads had got out.
        assert 1 in pipeline.noted_cut()

        def has_lost_the_cuts_first_record():
            pipeline.produce(1, keys=[1])
            return 1 not in {record.offset for record in kafka.read(pipeline.topic)}

        wait_until(has_lost_the_cuts_first_record, "compaction", 60)
        with pipeline.worker(4, number=1) as new:
            pipeline.catch_up()
            new.stop()
        old.resume()
        pipeline.produce(3)
        pipeline.catch_up()
    stored = pipeline.stored()
    assert len(stored) == len(set(stored))
    assert set(stored) >= {record.offset for record in kafka.read(pipeline.topic)} >= {0, 2, 9}
