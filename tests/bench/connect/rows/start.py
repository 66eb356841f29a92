"""A new worker in a new group: the time until it is healthy, and its memory with one connector."""

from tests.bench import usage
from tests.bench.connect.stage import Stage, memory_row, row
from tests.bench.connect.workers import JavaWorker, Worker

_SOURCE = "org.apache.kafka.connect.file.FileStreamSourceConnector"


def start(arena):
    with Stage(arena) as stage:
        cluster = stage.cluster
        (lines := cluster.directory / "one-line.txt").write_text("a line\n")

        def play(kind):
            topic = cluster.create(1)
            config = {"connector.class": _SOURCE, "file": str(lines), "topic": topic}
            settings = {"file.allowed.directories": str(cluster.directory)}
            usage.wait_quiet(cluster.brokers())
            with kind(cluster, settings) as worker, worker.connector(config) as name:
                worker.wait("to write a line", lambda: stage.written(topic), name)
                return {"s": worker.start_s, "mb": usage.resident_mb(worker.processes())}

        play(Worker)  # The broker makes its own topics for the first group and transaction.
        played = arena.alternate([Worker, JavaWorker] if arena.with_peers else [Worker], play)
    yield row("start of a worker", "s", played, "s", at_most=0.2)
    yield memory_row("an idle worker with one connector", played)


SCENARIOS = {"start": start}
