"""Checks on the brokers' insides, made all through a simulation."""

import contextlib

import trio

from kafkalite.broker.log.segment import DamagedSegment
from kafkalite.broker.metadata import znodes
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.records import read_records
from tests.support.history import Violation


class Invariants:
    def __init__(self):
        self._leaders = {}  # (topic id, partition, leader epoch) -> broker
        self._committed = {}  # (topic id, partition, offset) -> (leader epoch, key, value)
        self._checked_to = {}  # log -> offset
        self._states = {}  # (topic id, partition) -> the newest state that any broker has had
        self._violation = None

    def watch(self, machine):
        """Call when a broker starts."""
        replicas = machine.broker.services.replicas
        replicas.role_listeners.append(lambda partition: self._note_role(machine, partition))
        for partition in replicas.partitions.values():
            self._note_role(machine, partition)
        apply = replicas.apply

        def check_and_apply(update):
            for topic in update.topics:
                for index, state in topic.partitions.items():
                    self._note_state(topic, index, state)
            return apply(update)

        replicas.apply = check_and_apply

    def _note_state(self, topic, index, state):
        """A step that drops a complete replica must leave enough others, in a new leader epoch."""
        before = self._states.get((topic.id, index), state)
        if state.partition_epoch < before.partition_epoch:
            return
        self._states[topic.id, index] = state
        complete = set(before.isr + before.eligible)
        dropped = set(before.replicas) - set(state.replicas)
        is_next = state.partition_epoch == before.partition_epoch + 1
        # In the same step it may have died, and left an ISR that is large enough without it.
        if is_next and dropped & complete and len(state.isr) < state.required_isr(2):
            self._violation = Violation(f"{topic.name}-{index} went from {before} to {state}")
        if dropped and state.leader_epoch == before.leader_epoch:
            self._violation = Violation(f"{topic.name}-{index} dropped {dropped} within an epoch")

    def _note_role(self, machine, partition):
        term = partition.topic_id, partition.key[1], partition.state.leader_epoch
        if partition.leadership and self._leaders.setdefault(term, machine) is not machine:
            self._violation = Violation(
                f"{self._leaders[term]} and {machine} both led {partition} in epoch {term[2]}"
            )

    async def watch_store(self, world):
        """No partition's state may be written by a controller that has been succeeded."""
        changed = Wakeup()
        async with world.zookeeper.client().connect() as store:
            while True:
                paths = [
                    znodes.state_path((name, 0))
                    for name in await store.children(znodes.TOPICS, changed.set)
                ]
                epoch, *nodes = await store.get_many(
                    [znodes.CONTROLLER_EPOCH, *paths], lambda _: changed.set
                )
                for path, node in zip(paths, nodes, strict=True):
                    if node and node.mzxid > epoch.mzxid:
                        writer = znodes.decode(path, node, znodes.StateZnode).controller_epoch
                        if writer < int(epoch.data):
                            raise Violation(
                                f"controller {writer} wrote {path} in epoch {int(epoch.data)}"
                            )
                await changed.wait()

    async def run(self, world):
        world.nursery.start_soon(self.watch_store, world)
        while True:
            self.check(world)
            await trio.sleep(0.5)

    def check(self, world):
        if self._violation:
            raise self._violation
        for machine in filter(can_be_read, world.machines.values()):
            if world.settings.get("unclean.leader.election.enable") != "true":
                for partition in machine.broker.services.replicas.partitions.values():
                    self._check_agreement(machine, partition)

    def check_everything_again(self, world):
        self._checked_to.clear()
        self.check(world)

    def _check_agreement(self, machine, partition):
        log = partition.log
        start = max(self._checked_to.get(log, 0), log.start_offset)
        self._checked_to[log] = log.high_watermark
        for header, batch in readable_batches(log, start) if start < log.high_watermark else ():
            if header.next_offset > log.high_watermark:
                break
            for record in read_records(batch):
                place = partition.topic_id, partition.key[1], record.offset
                found = header.leader_epoch, record.key, record.value
                if self._committed.setdefault(place, found) != found:
                    raise Violation(
                        f"{machine} has committed {found} at offset {record.offset} of "
                        f"{partition}, where a replica had committed {self._committed[place]}"
                    )


def can_be_read(machine):
    """A flipped offset would pass for a disagreement. Readers check what such a broker serves."""
    return machine.broker and not (machine.disk.has_damage() or machine.disk.failed_directory)


def readable_batches(log, offset):
    """Not `log.batches`, which would tell the broker of damage that it must find by itself."""
    for segment in log.segments_from(offset):
        with contextlib.suppress(DamagedSegment):
            yield from segment.batches(0, offset)
