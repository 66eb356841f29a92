"""How the controller writes to ZooKeeper: in multis that check that it is still in charge."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import trio
from msgspec import Struct

from kafkalite.broker.controller.decisions import Changes
from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.model import Cluster, Config, PartitionKey, PartitionState, Topic
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import format_id
from kafkalite.protocol.messages.common import by_topic
from kafkalite.store.interface import Check, Create, Delete, Node, Op, Set, Store
from kafkalite.store.multis import fits, pack

_PRODUCER_IDS_PER_BLOCK = 1000
# A topic's znode shares a multi with the states of the partitions whose replicas it changes.
_MOVES_PER_WRITE = 200
_MAX_MOVING_TOPIC_BYTES = 700_000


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
        for ops in pack(groups):
            await self.write(*ops)

    async def store_states(self, cluster: Cluster, changes: Changes) -> None:
        new = by_topic(key for key, state in changes.items() if state.partition_epoch < 0)
        creations: list[list[Op]] = [[Create(path)] for path in await self._missing_parents(new)]
        groups = self._change_groups(cluster, changes)
        if new or any(_is_moved(cluster, key, state) for key, state in changes.items()):
            await self.write_groups([*creations, *groups])
            return
        # Each stands alone, so ZooKeeper can store one multi while the next is being made.
        async with trio.open_nursery() as nursery:
            for ops in pack(groups):
                nursery.start_soon(self.write, *ops)
                await trio.lowlevel.checkpoint()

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
            if _is_moved(cluster, key, state):
                moved.append(key)
            else:
                yield self._state_ops(cluster.topics[key[0]], key[1], state)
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
        if state.eligible or state.last_known_eligible:
            eligible = znodes.EligibleZnode(
                partition_epoch=version + 1,
                replicas=state.eligible,
                last_known_eligible=state.last_known_eligible,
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
        await self.write_groups(map(creation_ops, topics, await self._store.get_many(paths)))

    async def store_assignments(self, topics: Iterable[Topic]) -> None:
        await self.write_groups(map(assignment_ops, topics))

    async def store_configs(self, configs: Mapping[tuple[str, str], Config]) -> None:
        """By the type and the name of whatever has them."""
        nodes = await self._store.get_many([znodes.config_path(*entity) for entity in configs])
        await self.write_groups(map(config_ops, configs, configs.values(), nodes))

    async def request_deletions(self, names: Iterable[str]) -> None:
        paths = [f"{znodes.DELETE_TOPICS}/{name}" for name in names]
        nodes = await self._store.get_many(paths)
        await self.write_groups(
            [Create(path)] for path, node in zip(paths, nodes, strict=True) if not node
        )

    async def record_deletions(self, topics: Iterable[Topic]) -> dict[bytes, tuple[int, ...]]:
        """Note which brokers must remove each topic's logs, and return them by its id."""
        holders, groups = {}, list[list[Op]]()
        for topic in topics:
            states = topic.partitions.values()
            brokers = tuple(sorted({b for state in states for b in state.replicas + state.removed}))
            data = znodes.encode(znodes.DeletedTopicZnode(name=topic.name, brokers=brokers))
            groups.append([Create(f"{znodes.DELETED_TOPICS}/{format_id(topic.id)}", data)])
            holders[topic.id] = brokers
        await self.write_groups(groups)
        return holders

    async def plan_erasure(self, topic_ids: Mapping[str, bytes]) -> list[list[str]]:
        """The topics' znodes, in groups. A request goes last, so that a successor would finish."""
        parents = [znodes.partitions_path(name) for name in topic_ids]
        listings = await self._store.children_of_many(parents)
        groups = []
        for (name, topic_id), parent, indexes in zip(
            topic_ids.items(), parents, listings, strict=True
        ):
            for index in indexes:
                notes = self._notes_on(topic_id, int(index)) if index.isdecimal() else []
                groups.append([*notes, f"{parent}/{index}/state", f"{parent}/{index}"])
            own = znodes.topic_path(name), znodes.config_path("topics", name)
            groups.append([parent, *own, f"{znodes.DELETE_TOPICS}/{name}"])
        return groups

    def _notes_on(self, topic_id: bytes, index: int) -> list[str]:
        if not self._notes:
            return []
        paths = znodes.eligible_path(topic_id, index), znodes.removed_path(topic_id, index)
        return [path for path in paths if path in self._notes]

    async def erase(self, groups: list[list[str]]) -> None:
        """Delete those of these znodes that exist."""
        paths = [path for group in groups for path in group]
        nodes = dict(zip(paths, await self._store.get_many(paths), strict=True))
        self._notes.difference_update(paths)
        await self.write_groups([Delete(path) for path in group if nodes[path]] for group in groups)

    async def allocate_producer_ids(self) -> range:
        path = znodes.PRODUCER_ID_BLOCK
        node = await self._store.get(path)
        start = 0
        if node and node.data:
            start = int(znodes.decode(path, node, znodes.ProducerIdBlockZnode).block_end) + 1
        block = range(start, start + _PRODUCER_IDS_PER_BLOCK)
        znode = znodes.ProducerIdBlockZnode(
            broker=self._term.broker_id, block_start=str(block[0]), block_end=str(block[-1])
        )
        data = znodes.encode(znode)
        await self.write(Set(path, data, node.version) if node else Create(path, data))
        return block


def _is_moved(cluster: Cluster, key: PartitionKey, state: PartitionState) -> bool:
    return cluster.topics[key[0]].partitions[key[1]].assignment != state.assignment


def check_fits(ops: list[Op]) -> None:
    """Refuse a change now, rather than let it fail a write that it shares with others."""
    if not fits(ops):
        raise ApiError(ErrorCode.INVALID_REQUEST, "That does not fit in a 1 MB znode.")


def has_room_for_moves(topic: Topic, moved: Mapping[int, PartitionState]) -> bool:
    return len(_assignment(topic.id, {**topic.partitions, **moved})) <= _MAX_MOVING_TOPIC_BYTES


def creation_ops(topic: Topic, old_config: Node | None = None) -> list[Op]:
    return [
        _config_op(znodes.config_path("topics", topic.name), old_config, topic.config),
        Create(znodes.topic_path(topic.name), _assignment(topic.id, topic.partitions)),
    ]


def assignment_ops(topic: Topic) -> list[Op]:
    return [Set(znodes.topic_path(topic.name), _assignment(topic.id, topic.partitions))]


def config_ops(entity: tuple[str, str], config: Config, old_config: Node | None = None) -> list[Op]:
    notice = znodes.encode(znodes.ConfigChangeZnode(entity_path="/".join(entity)))
    return [
        _config_op(znodes.config_path(*entity), old_config, config),
        Create(znodes.CONFIG_CHANGE_PREFIX, notice, sequential=True),
    ]


def _config_op(path: str, node: Node | None, config: Config) -> Op:
    data = znodes.encode(znodes.ConfigZnode(config=config))
    return Set(path, data) if node else Create(path, data)


def _assignment(topic_id: bytes, partitions: Mapping[int, PartitionState]) -> bytes:
    znode = znodes.TopicZnode(
        topic_id=format_id(topic_id),
        partitions={index: state.replicas for index, state in partitions.items()},
        adding_replicas={index: s.adding for index, s in partitions.items() if s.adding},
        removing_replicas={index: s.removing for index, s in partitions.items() if s.removing},
    )
    return znodes.encode(znode)
