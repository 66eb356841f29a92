"""How the controller writes to ZooKeeper: in multis that check that it is still in charge."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec import Struct

from kafkalite.controller.decisions import Changes
from kafkalite.metadata import znodes
from kafkalite.metadata.model import Cluster, Config, PartitionState, Topic
from kafkalite.protocol.common import by_topic
from kafkalite.protocol.ids import format_id
from kafkalite_zk.store import (
    MAX_REQUEST_BYTES,
    Check,
    Create,
    Delete,
    Node,
    Op,
    RequestTooLarge,
    Set,
    Store,
)

_PRODUCER_IDS_PER_BLOCK = 1000
# A topic's znode shares a multi with the states of the partitions whose replicas it changes.
_MOVES_PER_WRITE = 200
_MAX_MOVING_TOPIC_BYTES = 700_000
_OP_OVERHEAD = 100  # bytes of framing, the ACL and a chroot, generously


@dataclass(frozen=True, slots=True)
class Term:
    """One broker's time as controller."""

    broker_id: int
    epoch: int
    epoch_version: int  # of the /controller_epoch znode, which the next election raises


class Writer:
    def __init__(self, store: Store, term: Term) -> None:
        self._store = store
        self._term = term
        self._notes: set[str] = set()  # the paths of our own znodes about single partitions

    async def load(self) -> None:
        for parent in (znodes.ELIGIBLE_LEADERS, znodes.REMOVED_REPLICAS):
            self._notes.update(f"{parent}/{name}" for name in await self._store.children(parent))

    async def write(self, *ops: Op) -> None:
        await self._store.write(Check(znodes.CONTROLLER_EPOCH, self._term.epoch_version), *ops)

    async def write_groups(self, groups: Iterable[list[Op]]) -> None:
        """Write in order, in as few multis as fit. No group is split."""
        batch: list[Op] = []
        size = 0
        for group in groups:
            cost = _cost(group)
            if batch and size + cost > MAX_REQUEST_BYTES // 2:
                await self.write(*batch)
                batch, size = [], 0
            batch += group
            size += cost
        if batch:
            await self.write(*batch)

    async def store_states(self, cluster: Cluster, changes: Changes) -> None:
        new = by_topic(key for key, state in changes.items() if state.partition_epoch < 0)
        creations: list[list[Op]] = [[Create(path)] for path in await self._missing_parents(new)]
        await self.write_groups([*creations, *self._change_groups(cluster, changes)])

    async def _missing_parents(self, new: dict[str, list[int]]) -> list[str]:
        """Of the new partitions' states. An earlier controller may have made some."""
        if not new:
            return []
        missing, unsure = [], []
        nodes = await self._store.get_many([znodes.partitions_path(name) for name in new])
        for (name, indexes), node in zip(new.items(), nodes, strict=True):
            paths = [znodes.partition_path((name, index)) for index in indexes]
            if node:
                unsure += paths
            else:
                missing += [znodes.partitions_path(name), *paths]
        nodes = await self._store.get_many(unsure)
        return missing + [path for path, node in zip(unsure, nodes, strict=True) if not node]

    def _change_groups(self, cluster: Cluster, changes: Changes) -> Iterator[list[Op]]:
        """A step of a move is one multi, so a new controller never finds half of one."""
        moved = []
        for key, state in changes.items():
            topic = cluster.topics[key[0]]
            old = topic.partitions[key[1]]
            if old.assignment == state.assignment:
                yield self._state_ops(topic, key[1], state)
            else:
                moved.append(key)
        for name, indexes in by_topic(moved).items():
            topic = cluster.topics[name]
            partitions = dict(topic.partitions)
            for start in range(0, len(indexes), _MOVES_PER_WRITE):
                ops = []
                for index in indexes[start : start + _MOVES_PER_WRITE]:
                    partitions[index] = changes[name, index]
                    ops += self._state_ops(topic, index, partitions[index])
                yield [Set(znodes.topic_path(name), _assignment(topic.id, partitions)), *ops]

    def _state_ops(self, topic: Topic, index: int, state: PartitionState) -> list[Op]:
        path, version = znodes.state_path((topic.name, index)), state.partition_epoch
        data = znodes.encode(znodes.StateZnode.of(state, self._term.epoch))
        ops: list[Op] = [Create(path, data) if version < 0 else Set(path, data, version)]
        eligible = removed = None
        if state.eligible or state.suspects:
            eligible = znodes.EligibleZnode(
                partition_epoch=version + 1, replicas=state.eligible, suspects=state.suspects
            )
        if state.removed:
            removed = znodes.RemovedZnode(brokers=state.removed)
        if eligible or removed or self._notes:
            ops += self._note_ops(znodes.eligible_path(topic.id, index), eligible)
            ops += self._note_ops(znodes.removed_path(topic.id, index), removed)
        return ops

    def _note_ops(self, path: str, note: Struct | None) -> list[Op]:
        exists = path in self._notes
        if note is None:
            self._notes.discard(path)
            return [Delete(path)] if exists else []
        self._notes.add(path)
        return [Set(path, znodes.encode(note)) if exists else Create(path, znodes.encode(note))]

    async def create_topics(self, topics: Sequence[Topic]) -> None:
        paths = [znodes.config_path("topics", topic.name) for topic in topics]
        await self.write_groups(map(_creation, topics, await self._store.get_many(paths)))

    async def store_assignment(
        self, topic: Topic, partitions: Mapping[int, PartitionState]
    ) -> None:
        await self.write(Set(znodes.topic_path(topic.name), _assignment(topic.id, partitions)))

    async def store_config(self, entity_type: str, name: str, config: Config) -> None:
        notice = znodes.encode(znodes.ConfigChangeZnode(entity_path=f"{entity_type}/{name}"))
        path = znodes.config_path(entity_type, name)
        await self.write(
            _config_op(path, await self._store.get(path), config),
            Create(znodes.CONFIG_CHANGE_PREFIX, notice, sequential=True),
        )

    async def record_deletion(self, topic: Topic) -> tuple[int, ...]:
        """Note which brokers must remove the topic's logs, and return them."""
        states = topic.partitions.values()
        brokers = tuple(sorted({b for state in states for b in state.replicas + state.removed}))
        data = znodes.encode(znodes.DeletedTopicZnode(name=topic.name, brokers=brokers))
        await self.write(Create(f"{znodes.DELETED_TOPICS}/{format_id(topic.id)}", data))
        return brokers

    async def erase_topic(self, name: str, topic_id: bytes) -> None:
        """Remove a topic's znodes. The request goes last, so that a successor would finish."""
        indexes = await self._store.children(znodes.partitions_path(name))
        parents = [f"{znodes.partitions_path(name)}/{index}" for index in indexes]
        inner = [*(f"{parent}/state" for parent in parents), znodes.partitions_path(name)]
        last = [
            znodes.topic_path(name),
            znodes.config_path("topics", name),
            f"{znodes.DELETE_TOPICS}/{name}",
        ]
        nodes = await self._store.get_many(inner + last)
        absent = {path for path, node in zip(inner + last, nodes, strict=True) if node is None}
        notes = sorted(path for path in self._notes if f"/{format_id(topic_id)}." in path)
        self._notes.difference_update(notes)
        groups = [*([path] for path in notes + inner[:-1] + parents + inner[-1:]), last]
        await self.write_groups([Delete(p) for p in group if p not in absent] for group in groups)

    async def allocate_producer_ids(self) -> range:
        path = znodes.PRODUCER_ID_BLOCK
        node = await self._store.get(path)
        start = 0
        if node and node.data:
            start = int(znodes.decode(path, node, znodes.ProducerIdBlockZnode).block_end) + 1
        block = range(start, start + _PRODUCER_IDS_PER_BLOCK)
        data = znodes.encode(
            znodes.ProducerIdBlockZnode(
                broker=self._term.broker_id, block_start=str(block[0]), block_end=str(block[-1])
            )
        )
        await self.write(Set(path, data, node.version) if node else Create(path, data))
        return block


def check_fits(topic: Topic) -> None:
    """Refuse a topic now, rather than let it fail a write that it shares with others."""
    if _cost(_creation(topic, None)) + _OP_OVERHEAD > MAX_REQUEST_BYTES:
        raise RequestTooLarge(topic.name)


def has_room_for_moves(topic: Topic, moved: Mapping[int, PartitionState]) -> bool:
    return len(_assignment(topic.id, {**topic.partitions, **moved})) <= _MAX_MOVING_TOPIC_BYTES


def _cost(ops: list[Op]) -> int:
    return sum(len(op.path) + len(getattr(op, "data", b"")) + _OP_OVERHEAD for op in ops)


def _creation(topic: Topic, old_config: Node | None) -> list[Op]:
    return [
        _config_op(znodes.config_path("topics", topic.name), old_config, topic.config),
        Create(znodes.topic_path(topic.name), _assignment(topic.id, topic.partitions)),
    ]


def _config_op(path: str, node: Node | None, config: Config) -> Op:
    data = znodes.encode(znodes.ConfigZnode(config=config))
    return Set(path, data) if node else Create(path, data)


def _assignment(topic_id: bytes, partitions: Mapping[int, PartitionState]) -> bytes:
    return znodes.encode(
        znodes.TopicZnode(
            topic_id=format_id(topic_id),
            partitions={index: state.replicas for index, state in partitions.items()},
            adding_replicas={index: s.adding for index, s in partitions.items() if s.adding},
            removing_replicas={i: s.removing for i, s in partitions.items() if s.removing},
        )
    )
