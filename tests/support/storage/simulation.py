"""The real sink, on a log, a group and a store in memory, with uploads that land when told to."""

import json
import random
from concurrent.futures import Future
from dataclasses import dataclass

from kafkalite.client import TopicPartition
from kafkalite.connect import Fenced, Outage, SinkContext, SinkRecord
from kafkalite.connect._connectors.storage.settings import StorageSettings
from kafkalite.connect._connectors.storage.sink import StorageSink
from kafkalite.connect._connectors.storage.store import Stamp, Store

START_MS = 1_700_000_000_000  # 2023-11-14 22:13:20 UTC


class RangeSettings(StorageSettings):
    """Names as in HDFS."""

    names_last_offset = True


@dataclass
class Stored:
    data: bytes
    stamp: Stamp
    written: int


class MemoryStore(Store):
    def __init__(self, world, names):
        super().__init__("memory:", names)
        self.world = world

    def probe(self):
        pass

    def list(self, folder):
        files = self.world.files.items()
        return [(path, file.written) for path, file in files if path.startswith(f"{folder}/")]

    def read(self, path):
        return self.world.files[path].data

    def stamp(self, name, extension):
        file = self.world.files.get(self.names.path(name, extension))
        return file and Stamp(
            file.stamp.origin, name.last if self.names.has_last else file.stamp.last
        )

    def create(self, path, data, stamp, replace=False):
        self.world.maybe_fail()
        if is_new := replace or path not in self.world.files:
            self.world.files[path] = Stored(data, stamp, self.world.now)
        self.world.maybe_fail()  # Only the answer is lost.
        return is_new


class Killed(BaseException):
    pass


class World:
    """One topic, `t`. Each record's value says where it was in the log."""

    def __init__(self, seed=0, partitions=1, settings_class=StorageSettings):
        self.random = random.Random(seed)
        self.settings_class = settings_class
        self.now = START_MS
        self.partitions = [TopicPartition("t", number) for number in range(partitions)]
        self.files, self.uploads, self.rejected = {}, [], []
        self.generation = self.topic_id = 0
        self.failure_rate = self.kill_rate = 0
        self.is_fencing = True
        self.transforms = {}
        self.make_topic_again()

    def make_topic_again(self):
        self.topic_id += 1
        self.generation += 1
        self.logs = {partition: [] for partition in self.partitions}
        self.ends = dict.fromkeys(self.partitions, 0)
        self.committed = {}

    def append(self, value, number=0, **more):
        partition = self.partitions[number]
        more = {"topic": "t", "timestamp": self.now} | more
        place = {"offset": self.ends[partition], "original_partition": number}
        self.logs[partition].append(SinkRecord(value=value, original_topic="t", **place, **more))
        self.ends[partition] += 1

    def produce(self, count, number=0, folders=1):
        for _ in range(count):
            place = [self.topic_id, number, self.ends[self.partitions[number]]]
            self.append({"at": place, "k": self.random.randrange(folders)}, number)

    def maybe_fail(self):
        if self.random.random() < self.failure_rate:
            raise Outage("the store is down")

    def land(self, upload):
        self.uploads.remove(upload)
        future, job = upload
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    def land_all(self):
        while self.uploads:
            self.land(self.uploads[0])

    def start(self, settings):
        """A new task, which takes every partition from those before it."""
        self.generation += 1
        config = {"format.class": "JsonFormat", "flush.size": "1000"} | settings
        return Task(self, self.settings_class.parse({k: str(v) for k, v in config.items()}))

    def run(self, settings):
        """Until everything is committed."""
        task = self.start(settings)
        task.finish()
        return task

    def places(self):
        """Of every record in a JSON file, as often as it is there."""
        lines = (line for file in self.files.values() for line in file.data.splitlines())
        return sorted(tuple(json.loads(line)["at"]) for line in lines)

    def expected(self):
        return sorted(tuple(record.value["at"]) for log in self.logs.values() for record in log)


class _Sink(StorageSink[StorageSettings]):
    def connect(self):
        return MemoryStore(self.context.world, self.settings.names)

    def now(self):
        return self.context.world.now

    def start(self, job):
        self.context.world.uploads.append((future := Future(), job))
        return future

    def wait_for_any(self, futures):
        world = self.context.world
        if ours := [upload for upload in world.uploads if upload[0] in futures]:
            world.land(world.random.choice(ours))


class Task(SinkContext):
    def __init__(self, world, settings):
        super().__init__("test")
        self.world, self._generation = world, world.generation
        self._logs, self._ends, self._id = world.logs, world.ends, world.topic_id
        self._positions = {p: int(world.committed.get(p, 0)) for p in world.partitions}
        self.transforms = world.transforms
        self._sought, self.paused = set(), set()
        self.sink = _Sink(settings, self)
        self.sink.open()
        self.sink.assigned(world.partitions)

    def poll(self, most=10_000):
        records, reached = [], {}
        for partition, position in self._positions.items():
            if partition not in self.paused:
                end = reached[partition] = max(
                    position, min(position + most, self._ends[partition])
                )
                records += [r for r in self._logs[partition] if position <= r.offset < end]
        self._sought.clear()
        if records:
            self.sink.write(records)
        self._positions |= {p: end for p, end in reached.items() if p not in self._sought}
        self.sink.tick()

    def finish(self):
        world = self.world
        for _ in range(1000):
            if all(world.committed.get(p, 0) == end for p, end in world.ends.items()):
                return
            self.poll()
            world.land_all()
            world.now += 20_000
        raise AssertionError(f"stuck at {world.committed}, short of {world.ends}")

    def commit(self, offsets):
        world = self.world
        if self._generation != world.generation and world.is_fencing:
            raise Fenced("replaced")
        if world.random.random() < world.kill_rate:
            raise Killed
        assert all(len(offset.metadata) <= 4096 for offset in offsets.values())
        world.committed |= offsets
        if world.random.random() < world.kill_rate:
            raise Killed

    def committed(self, partitions):
        return dict(self.world.committed)

    def positions(self):
        return dict(self._positions)

    def topic_id(self, topic):
        return str(self._id)

    def seek(self, partition, offset):
        self._positions[partition] = int(offset)
        self._sought.add(partition)

    def reject(self, record, cause):
        self.world.rejected.append((record.offset, str(cause)))

    def pause(self, partitions):
        self.paused |= set(partitions)

    def resume(self, partitions):
        self.paused -= set(partitions)

    def wait(self, seconds, readable=None):
        return False
