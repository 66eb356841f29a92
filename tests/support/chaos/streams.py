"""Workers of the bank application as real processes, and the check of what they have written."""

import json
import sys
from pathlib import Path

from kafkalite.client import JSON, TEXT
from kafkalite.client.blocking import Admin, Consumer
from kafkalite.system.processes import spawn
from tests.support import bank
from tests.support.chaos.servers import Supervised

_RUN_WORKER = f"""
import json, logging, sys
sys.path.append({str(Path(__file__).parents[3])!r})
from kafkalite.client import KafkaError
from tests.support import bank

logging.basicConfig(level=logging.INFO, format="[%(asctime)s] %(message)s")
app_id, source, bootstrap, options = json.loads(sys.argv[1])
while True:
    try:
        sys.exit(bank.build(app_id, source).run(bootstrap, **options))
    except KafkaError as error:  # A worker cannot start while the cluster is away.
        if not error.retriable:
            raise
"""


class WorkerProcess(Supervised):
    def __init__(self, name, directory, *arguments, **options):
        super().__init__(name, directory / name / "worker.log")
        options = {"state_dir": str(directory / name)} | options
        self._arguments = json.dumps([*arguments, options])

    def _spawn(self):
        return spawn([sys.executable, "-P", "-c", _RUN_WORKER, self._arguments], log=self.log)


class Bank:
    """Two workers with standbys, for the length of a `with` block. `source` must exist."""

    def __init__(self, bootstrap, directory, app_id, source, **options):
        options = {"standbys": 1, "session_timeout": 6, "commit_interval": 0.3} | options
        self.workers = [
            WorkerProcess(f"worker-{n}", directory, app_id, source, bootstrap, **options)
            for n in (1, 2)
        ]
        self._bootstrap, self._app_id, self._source = bootstrap, app_id, source

    def __enter__(self):
        with Admin(self._bootstrap) as admin:
            for sink in bank.SINKS:
                admin.create_topic(f"{self._app_id}-{sink}", configs={"retention.ms": "-1"})
        for worker in self.workers:
            worker.start()
        return self

    def __exit__(self, *exc_info):
        for worker in self.workers:
            worker.kill()

    def check(self):
        for worker in self.workers:
            worker.check()

    def inputs(self):
        return [value for _, value in self._read(self._source, TEXT)]

    def find_difference(self, inputs):
        outputs = {sink: self._read(f"{self._app_id}-{sink}", JSON) for sink in bank.SINKS}
        return bank.find_difference(inputs, outputs)

    def count_entries(self):
        return len(bank.check_entries(self._read(f"{self._app_id}-entries", JSON)))

    def _read(self, topic, serializer):
        with Consumer(
            self._bootstrap, key_serializer=TEXT, value_serializer=serializer
        ) as consumer:
            ends = consumer.end_offsets(consumer.partitions(topic))
            records = consumer.read({partition: (None, end) for partition, end in ends.items()})
            return [(record.key, record.value) for record in records]
