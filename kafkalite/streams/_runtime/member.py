"""A worker's part in its group: what it reports, and the replicas that it keeps by the plan."""

import socket
from collections.abc import Iterable

import msgspec

from kafkalite.client import KafkaError, Share, TopicPartition
from kafkalite.streams._runtime.assignor import TaskId
from kafkalite.streams._runtime.committer import transactional_id
from kafkalite.streams._runtime.context import Context
from kafkalite.streams._runtime.group import Peer, Plan, Report, Shape
from kafkalite.streams._runtime.replica import Replica
from kafkalite.streams._runtime.retries import logger


class Member:
    def __init__(self, context: Context, revision: int) -> None:
        self.replicas: dict[TaskId, Replica] = {}
        self.peers: dict[str, Peer] = {}
        self.is_joining = True
        self.is_outdated = self.is_closed = False
        self._context = context
        self._revision = revision
        self._subtopologies = {s.name: s for s in context.topology.subtopologies if not s.is_global}
        self._layout = {
            name: Shape(dict(each.topics), sorted(spec.name for spec in each.stores))
            for name, each in self._subtopologies.items()
        }
        self.readers = {
            topic: name for name, shape in self._layout.items() for topic in shape.topics
        }

    @property
    def duties(self) -> Peer:
        return self.peers.get(self._context.status.id) or Peer("", None, [], [], [])

    def tasks_of(self, partitions: Iterable[TopicPartition]) -> list[TaskId]:
        return sorted({TaskId(self.readers[topic], number) for topic, number in partitions})

    def report(self) -> bytes:
        context, self.is_joining = self._context, True
        progress = [
            (TaskId(name, number), total)
            for name, shape in self._layout.items()
            for number in range(shape.tasks)
            if (total := context.stores.progress((store, number) for store in shape.stores))
        ]
        report = Report(
            context.status.id,
            socket.gethostname(),
            context.options.endpoint,
            self._revision,
            self._layout,
            context.options.standbys,
            progress,
            [replica.id for replica in self.replicas.values() if replica.is_following],
        )
        return msgspec.json.encode(report)

    def on_share(self, share: Share) -> None:
        if self.is_closed:
            return
        context, status = self._context, self._context.status
        self.peers = msgspec.json.decode(share.user_data, type=Plan).peers
        self.is_joining, self.is_outdated = False, status.id not in self.peers
        status.rebalances += 1
        if not self.is_outdated:
            departed = [peer for peer in status.peers if peer not in self.peers]
            if departed and context.options.exactly_once:
                context.nursery.start_soon(self._fence, departed)
            status.peers = sorted(self.peers)
            context.slot.note_member(self.duties.member_id)
        self.follow_plan()
        context.alarm.ring()

    def follow_plan(self) -> None:
        """A task that is on its way here is a standby until its last owner has let go."""
        duties = self.duties
        wanted = {*duties.active, *duties.standby, *duties.warming}
        for task_id, replica in list(self.replicas.items()):
            if task_id not in wanted and not replica.is_active:
                self.replicas.pop(task_id).close()
        for task_id in sorted(wanted - self.replicas.keys()):
            self._add(task_id).stand_by()

    async def on_assign(self, partitions: list[TopicPartition]) -> None:
        """Workers with another layout may let go of a task's partitions one at a time."""
        consumer = self._context.consumer
        await consumer.pause(partitions)
        held = set(consumer.assignment)
        for task_id in self.tasks_of(partitions):
            replica = self.replicas.get(task_id) or self._add(task_id)
            if held.issuperset(replica.inputs):
                await replica.activate()
        active = [each for each in self.replicas.values() if each.is_active and each.changelogs]
        self._context.stateful_tasks = len(active)

    def let_go(self, partitions: list[TopicPartition]) -> None:
        for task_id in self.tasks_of(partitions):
            if replica := self.replicas.get(task_id):
                replica.stand_by()
        self.follow_plan()

    async def claim_warm_tasks(self) -> None:
        if not self.is_joining and any(self.replicas[t].is_following for t in self.duties.warming):
            self.is_joining = True
            await self._context.consumer.rejoin()

    def _add(self, task_id: TaskId) -> Replica:
        name, number = task_id
        inputs = self._layout[name].inputs(number)
        self.replicas[task_id] = Replica(self._context, self._subtopologies[name], task_id, inputs)
        return self.replicas[task_id]

    async def _fence(self, workers: list[str]) -> None:
        """A dead worker's open transaction would hold up its tasks until it timed out."""
        ids = [transactional_id(self._context.app_id, worker) for worker in workers]
        try:
            await self._context.admin.fence_producers(ids)
        except KafkaError as error:
            logger.warning("%s A transaction that was left open must time out instead.", error)
