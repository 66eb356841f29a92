"""Wrote the files beside this one. They are never made again: a new format gets a new directory.

It runs at commit 9863f7c, as `python -m tests.formats.release-1.make DIRECTORY`.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from kafkalite.cluster.plan import EMBEDDED, Plan
from kafkalite.metadata import znodes
from kafkalite.protocol.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite_zk.durable_tree import DurableTree
from kafkalite_zk.store import Set
from tests.formats.kept import ALICE, DATA, DUMP, PASSING, STORE, KeptBroker
from tests.sim.scenes import end_in_order, restart_in_order
from tests.sim.world import SECOND_DIRECTORY, TWO_DIRECTORIES, eventually, simulate

from kafkalite.client import Acl, TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.testing._records import Endpoint, read
from tests.support.wait import wait_until
from tests.support.wire import Wire, now_ms


def write_settings(admin):
    admin.create_topic("orders", partitions=2, configs={"retention.ms": -1})
    compacted = {"cleanup.policy": "compact", "segment.bytes": 100, "min.cleanable.dirty.ratio": 0}
    admin.create_topic("prices", configs=compacted)
    admin.create_topic("payments")
    admin.create_topic("Payments")
    admin.alter_configs("broker", "1", {"message.max.bytes": 500_000})
    admin.set_password(ALICE["username"], ALICE["password"])
    admin.create_acls(Acl("topic", "ord", "User:alice", "read", pattern_type="prefixed"))
    admin.create_acls(Acl("topic", "prices", "User:alice", "all", "deny"))
    admin.alter_quotas({"producer_byte_rate": 1_000_000}, user="alice")
    admin.alter_quotas({"consumer_byte_rate": 2_000_000}, client_id="reports")


def write_records(broker, admin):
    with Producer(broker.address) as producer:
        for number in range(20):  # enough bytes for an index
            value, headers = b"%04d" % number * 250, [("number", b"%d" % number)]
            producer.send("orders", value, key=b"k", headers=headers, partition=0).wait()
        for key, value in (b"tea", b"1"), (b"jam", b"2"), (b"tea", b"3"), (b"oil", b"4"):
            producer.send("prices", value, key=key).wait()
        producer.send("Payments", b"capital")
    with Producer(broker.address, compression="gzip") as producer:
        producer.send("orders", b"packed" * 100, partition=1)
    admin.delete_records(TopicPartition("orders", 0), before=5)
    wait_until(lambda: len(read(Endpoint(broker.address, None), "prices", True)) == 3, "compaction")
    with Consumer(broker.address, group="billing", offset_reset="earliest") as consumer:
        consumer.subscribe(["orders"])
        wait_until(lambda: consumer.poll(timeout=1), "a record")
    admin.alter_group_offsets(
        "billing", {TopicPartition("orders", i): 1 + 6 * (i == 0) for i in (0, 1)}
    )


def write_ended_transactions(producer):
    with producer.transaction():
        producer.send("payments", b"committed")
    try:
        with producer.transaction():
            producer.send("payments", b"aborted").wait()
            raise InterruptedError
    except InterruptedError:
        pass


def raise_an_epoch(broker):
    """The coordinator then remembers the producer that asked."""
    with Wire(broker.address) as wire:
        first = wire.call(INIT_PRODUCER_ID, InitProducerIdRequest("drawer", 60_000))
        again = InitProducerIdRequest("drawer", 60_000, first.producer_id, first.producer_epoch)
        assert wire.call(INIT_PRODUCER_ID, again).producer_epoch == 1


async def get_into_trouble(world):
    """Returns the znodes of a simulated cluster with all its kinds of unfinished business."""
    a, b, c, controller = world.machines.values()
    async with world.admin() as admin:
        for name, replicas in ("t", (1, 2, 3)), ("moved", (1, 3)), ("moving", (1,)), ("gone", (3,)):
            await admin.create_topic(name, assignment=[replicas])
        await end_in_order(c, b)
        await admin.delete_topic("gone")
        await admin.reassign_partitions({TopicPartition("moved", 0): (1, 4)})
        await eventually(lambda: world.state("moved").removed, "the move is over")
        await a.stop()
        await admin.reassign_partitions({TopicPartition("moving", 0): (4,)})
    a.disk.remove(f"{SECOND_DIRECTORY}/moved-0")
    controller.pause()  # or it would act on the unclean restart at once
    await restart_in_order(a)
    return dump(world.zookeeper._tree)


def dump(tree):
    nodes = {
        path: {"version": tree.get(path).version, "data": data.decode()}
        for path, data in tree.walk("/").items()
    }
    return json.dumps({"time_ms": now_ms(), "znodes": nodes}, indent=1) + "\n"


def keep(scratch, target):
    shutil.copytree(scratch / DATA, target / DATA)
    (target / STORE).parent.mkdir(parents=True)
    shutil.copy(scratch / STORE, target / STORE)
    tree, path = DurableTree(target / STORE), znodes.registration_path(1)
    elsewhere = tree.get(path).data.replace(bytes(scratch / DATA), b"/var/lib/kafkalite")
    tree.apply((Set(path, elsewhere),), 1)
    tree = DurableTree(target / STORE)  # Opening it drops its history.
    (target / DUMP).write_text(dump(tree))
    Plan([9092], EMBEDDED, None, {"num.partitions": "2"}, True).save(target / "cluster.json")


def main(target):
    with tempfile.TemporaryDirectory() as name, KeptBroker(Path(name), now_ms()) as broker:
        with Admin(broker.address) as admin:
            write_settings(admin)
            write_records(broker, admin)
        with Producer(broker.address, transactional_id="till", transaction_timeout=900) as producer:
            write_ended_transactions(producer)
            raise_an_epoch(broker)
            with producer.transaction():
                producer.send("payments", b"open").wait()
                with Producer(broker.address) as another:
                    another.send("payments", b"behind it")
                broker.stop()
                keep(Path(name), target)
                broker.start()  # only so that the producer can finish
    settings = {"log.dirs": TWO_DIRECTORIES}
    passing = simulate(0, get_into_trouble, brokers=4, first=4, settings=settings)
    (target / PASSING).write_text(passing)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
