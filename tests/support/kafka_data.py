"""A stopped Kafka broker's files and znodes, made by hand on a simulated machine."""

import json
import random
import struct

import google_crc32c

from kafkalite.broker.log.directories import open_directories
from kafkalite.broker.log.layout import partition_metadata
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.takeover import plan
from kafkalite.protocol.batch import read_header, stamp
from kafkalite.protocol.ids import format_id
from kafkalite.protocol.markers import Marker, build_marker
from kafkalite.store.embedded import EmbeddedZooKeeper
from kafkalite.store.interface import Set
from tests.support.logs import make_batch
from tests.support.sim.disk import SimDirectory, SimDisk

TOPIC_ID = b"t" * 16
LOG = "/data/t-0"


def at(offset, *values, epoch=0, **options):
    batch = make_batch(*values, **options)
    stamp(batch, offset, epoch)
    return bytes(batch)


def by(producer_id, sequence, **options):
    return {"producer_id": producer_id, "producer_epoch": 0, "base_sequence": sequence, **options}


def marker_at(offset, producer_id, *, commit):
    batch = build_marker(Marker(producer_id, 0, commit, 0), 1000)
    stamp(batch, offset, 0)
    return bytes(batch)


def table(*rows):
    return "".join(f"{line}\n" for line in (0, len(rows), *rows)).encode()


def snapshot(*producers):
    """Each is an id, its last sequence and offset, that batch's count, and its open transaction."""
    body = struct.pack(">i", len(producers)) + b"".join(
        struct.pack(">qhiqiqiq", id_, 0, sequence, offset, count - 1, 1000, -1, open_since)
        for id_, sequence, offset, count, open_since in producers
    )
    return struct.pack(">hI", 1, google_crc32c.value(body)) + body


def files_on(disk, path="/data"):
    if not isinstance(disk.open(path), SimDirectory):
        return {path: disk.read(path)}
    below = (files_on(disk, f"{path}/{name}") for name in disk.names(path))
    return {path: None} | {name: data for files in below for name, data in files.items()}


class Stopped:
    """Broker 1, with the one partition t-0."""

    def __init__(self, seed=0):
        self.disk = SimDisk(random.Random(seed))
        self.zookeeper = EmbeddedZooKeeper()
        self.settings = {}
        self.disk.make_directory(LOG)
        self.put("meta.properties", b"version=0\nbroker.id=1\ncluster.id=c\n")
        self.put(".kafka_cleanshutdown", b'{"version":0,"brokerEpoch":7}')
        self.put("t-0/partition.metadata", partition_metadata(TOPIC_ID))

    @classmethod
    async def with_log(cls, segments, *, start=0, committed=None, isr=(1,), seed=0):
        """`segments` has the batches of each base offset."""
        self = cls(seed)
        for base_offset, batches in segments.items():
            self.put(f"t-0/{base_offset:020d}.log", b"".join(batches))
            self.put(f"t-0/{base_offset:020d}.index", b"")
        end = read_header(batches[-1]).next_offset if batches else base_offset
        self.put("log-start-offset-checkpoint", table(f"t 0 {start}"))
        committed = end if committed is None else committed
        self.put("replication-offset-checkpoint", table(f"t 0 {committed}"))
        self.put("recovery-point-offset-checkpoint", table(f"t 0 {end}"))
        await self.set_znode("/isr_change_notification/isr_change_0000000001", {})
        await self.set_topic(topic_id=format_id(TOPIC_ID))
        await self.set_state(isr=isr)
        return self

    def put(self, name, data):
        self.disk.make_directory(f"/data/{name}".rpartition("/")[0])
        self.disk.create(f"/data/{name}", data)

    async def set_znode(self, path, value):
        async with self.zookeeper.client().connect() as store:
            await store.ensure(path)
            await store.write(Set(path, json.dumps(value).encode()))

    async def set_topic(self, **fields):
        await self.set_znode("/brokers/topics/t", {"partitions": {"0": [1, 2]}, **fields})

    async def set_state(self, isr=(1,), leader_epoch=9):
        state = {"controller_epoch": 1, "leader": isr[0], "leader_epoch": leader_epoch, "isr": isr}
        await self.set_znode("/brokers/topics/t/partitions/0/state", state)

    async def set_config(self, entity, config):
        await self.set_znode(f"/config/{entity}", {"version": 1, "config": config})

    async def take_over(self, after_inspection=None, paths=("/data",)):
        """Returns the first directory, loaded."""
        with open_directories(self.disk, lambda: 0, paths, 1, self.disk.rng) as directories:
            directories.look_for_absent(None)
            async with self.zookeeper.client().connect() as store:
                found = await plan.inspect(store, directories, Settings.static(self.settings))
                if after_inspection:
                    await after_inspection()
                await plan.carry_out(found, store, directories, self.disk.rng)
            directories.load()
            return directories.all[0]

    async def log(self):
        directory = await self.take_over()
        assert not directory.may_have_lost_data
        return directory.logs["t", 0].log

    def files(self):
        return files_on(self.disk)

    async def znodes(self):
        async def under(path):
            found = {path: await store.get(path or "/")}
            for name in await store.children(path or "/"):
                found |= await under(f"{path}/{name}")
            return found

        async with self.zookeeper.client().connect() as store:
            return await under("")
