"""Tasks that are fed by hand, so that an input can lag and a task can fall behind or die."""

from collections import defaultdict

from kafkalite.client import Batch, Record, TopicPartition, partition_for_key
from kafkalite.streams._state.bytes import MemoryStore
from kafkalite.streams._task import Task


class Bench:
    def __init__(self, app, partitions, rerouted=()):
        self.topology, self.now = app.topology(partitions, rerouted), 0
        self.logs, self.positions = defaultdict(list), defaultdict(int)
        self.stores = defaultdict(MemoryStore)
        self.tasks = []
        self.restart()

    def restart(self):
        for task in self.tasks:
            self.positions |= task.offsets()
        self.tasks = [
            Task(self.topology, part, n, stores, now=self.now)
            for part in self.topology.subtopologies
            for n in range(part.tasks)
            for stores in [{spec.name: self.stores[spec.name, n] for spec in part.stores}]
        ]

    def write(self, topic, partition, key, value, time, headers=()):
        log = self.logs[TopicPartition(topic, partition)]
        log.append(Record(topic, partition, len(log), time, key, value, headers, "CreateTime"))

    def fetch(self, task, partition, most, unstable=0):
        log, start = self.logs[partition], self.positions[partition]
        stop = self.positions[partition] = min(len(log), start + most)
        batch = Batch(partition, log[start:stop], stop, len(log), len(log) + unstable, "committed")
        task.add(batch, self.now)

    def work(self, task):
        while task.process(self.now):
            pass
        task.flush(self.now)
        for out in task.take_output():
            count = self.topology.repartition_topics.get(out.topic, 1)
            for at, key in enumerate(out.keys):
                place = partition_for_key(key, count) if out.partition is None else out.partition
                headers = out.headers[at] if out.headers else ()
                self.write(out.topic, place, key, out.values[at], out.timestamps[at], headers)

    def run(self, seconds, pace=lambda partition: 1000):
        """`pace` gives the records for each fetch, or None if the partition's task is dead."""
        for _ in range(round(seconds * 4)):
            self.now += 250
            for task in self.tasks:
                if None not in map(pace, task.inputs):
                    for partition in task.inputs:
                        self.fetch(task, partition, pace(partition))
                    self.work(task)

    def results(self):
        return [int(record.value) for record in self.logs[TopicPartition("out", 0)]]

    def late(self):
        return sum(task.counts["late"] for task in self.tasks)
