"""Logs to test with, on the real disk or the simulated one."""

import random

from kafkalite.broker.log.flusher import Flusher
from kafkalite.broker.log.health import Health
from kafkalite.broker.log.layout import PARTITION_METADATA_FILE
from kafkalite.broker.log.log import Log, LogConfig, Storage
from kafkalite.protocol.batch import split_batches
from kafkalite.protocol.records import Record, build_batch, read_records
from tests.support.sim.disk import SimDisk


def make_batch(*values, key=None, timestamp=1000, **options):
    """Each value is bytes, or a pair of key and value."""
    pairs = [value if isinstance(value, tuple) else (key, value) for value in values]
    records = [Record(n, timestamp + n, *pair) for n, pair in enumerate(pairs)]
    return memoryview(build_batch(records, **options))


def append_as_leader(log, batch, epoch):
    header = log.stage(batch, epoch)
    log.write_staged()
    return header


def records_in(parts):
    return [r for _, batch in split_batches(b"".join(parts)) for r in read_records(batch)]


class Bench:
    """One log that can be closed and opened again, with a clock that the test sets."""

    def __init__(self, disk=None, root="/data", segment_bytes=2**30, seed=0):
        self.now_ms = 1000
        self.disk = disk or SimDisk(random.Random(seed), lambda: self.now_ms)
        self.root = str(root)
        self.directory = f"{root}/t-0"
        self.config = LogConfig(segment_bytes)
        self.flusher = Flusher()
        self.disk.make_directory(self.directory)
        self.disk.create(f"{self.directory}/{PARTITION_METADATA_FILE}")
        self.disk.sync_now("/")
        self.reopen()

    def reopen(self, *, after_power_loss=False):
        storage = Storage(self.disk, lambda: self.now_ms, Health(self.disk, self.root))
        self.log = Log(storage, self.directory, after_power_loss=after_power_loss)
        self.log.config = self.config
        return self.log

    def append(self, *values, epoch=0, **options):
        return append_as_leader(self.log, make_batch(*values, **options), epoch)

    async def commit(self):
        self.log.advance_high_watermark(self.log.end_offset)
        await self.flusher.checkpoint(self.log)

    def records(self):
        return records_in(batch for _, batch in self.log.batches(self.log.start_offset))

    def values(self):
        return [record.value for record in self.records()]

    def names(self):
        return self.disk.names(self.directory)

    def edit(self, path, change):
        data = bytearray(self.disk.read(path))
        change(data)
        self.disk.create(path, bytes(data))
