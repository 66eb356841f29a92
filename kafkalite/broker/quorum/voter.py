"""The loop around a Raft node: take what has arrived, save, send, apply."""

import logging
from collections import deque
from collections.abc import Callable
from functools import partial

import trio
from msgspec.structs import replace

from kafkalite.broker.host import BrokerError, Host
from kafkalite.broker.quorum.links import Link
from kafkalite.broker.quorum.storage import JournalFile
from kafkalite.broker.quorum_config import QuorumConfig
from kafkalite.net.network import Address
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.store.raft.journal import Change, Journal
from kafkalite.store.raft.link import QuorumClient
from kafkalite.store.raft.log import Log
from kafkalite.store.raft.messages import Message
from kafkalite.store.raft.node import Node, Output
from kafkalite.store.raft.service import Service
from kafkalite.store.raft.wire import Caller, Replica, Status, Whereabouts

logger = logging.getLogger(__name__)

# Something that has happened, to be told to the node or the service along with the time.
Event = Callable[[float], object]

_SHOWN_ENTRIES = 20


class Voter:
    def __init__(
        self, config: QuorumConfig, host: Host, file: JournalFile, journal: Journal
    ) -> None:
        log = Log(journal.snapshot, journal.entries)
        timeout, now = config.election_timeout, trio.current_time()
        identity = journal.node_id, journal.incarnation
        self.node = Node(*identity, journal.ballot, log, timeout, host.rng, now)
        self.service = Service(self.node, journal.founding)
        self._config, self._file, self._journal = config, file, journal
        self._events: deque[Event] = deque()
        self._has_events = Wakeup()
        self._step_done = trio.Event()
        self._links: dict[int, Link] = {}
        self._callers: dict[int, Address] = {}
        self._applied_bytes = 0  # since the snapshot
        self._announced: object = None

    def post(self, event: Event) -> None:
        """The node must hear of nothing while its output is being saved, so events wait here."""
        self._events.append(event)
        self._has_events.set()

    async def next_step(self) -> None:
        await self._step_done.wait()

    def meet(self, caller: Caller) -> None:
        """It may be new to this node, or have moved."""
        if self.node.is_founding and caller.migrated_zxid not in (
            None,
            self._journal.migrated_zxid,
        ):
            message = (
                f"node {self.node.id} was not moved from the same state of ZooKeeper as node "
                f"{caller.node_id}. Run kl-storage migrate for every voter, with no broker running"
            )
            raise ApiError(ErrorCode.INCONSISTENT_VOTER_SET, message)
        self._callers[caller.node_id] = caller.address
        if link := self._links.get(caller.node_id):
            link.should_retry.set()
        self._has_events.set()

    def receive(self, message: Message, now: float) -> None:
        if self.node.is_from_rival(message):
            raise BrokerError(
                f"Node {self.node.id} has founded a quorum of its own, but node {message.sender} "
                f"leads the cluster's. Move {self._file.path} away, name the other voters in the "
                "controller.quorum.* settings, and format again with --no-initial-controllers "
                "--ignore-formatted."
            )
        self.node.receive(message, now)

    async def run(self, client: QuorumClient) -> None:
        node, service = self.node, self.service
        async with trio.open_nursery() as nursery:
            await self._save(None)
            node.tick(trio.current_time())  # A lone voter leads before it hears of any rival.
            while True:
                now = trio.current_time()
                while self._events:
                    self._events.popleft()(now)
                node.tick(now)
                service.start_work(now)
                output = node.take_output()
                await self._save(output)
                self._send(output, client, nursery)
                service.apply(output, trio.current_time())
                self._compact_if_due(output)
                self._announce()
                self._step_done.set()
                self._step_done = trio.Event()
                if service.start_work(trio.current_time()) or node.log.has_unsaved:
                    self._has_events.set()
                await self._has_events.wait(min(node.deadline, service.deadline))

    async def _save(self, output: Output | None) -> None:
        try:
            if not output or (output.log_change and output.log_change.snapshot):
                await self._file.replace(self._whole_journal())
            elif output.ballot or output.log_change:
                await self._file.append(Change(output.ballot, output.log_change))
        except OSError as error:  # After a failed sync, nothing says what is on the disk.
            raise BrokerError(f"Cannot write {self._file.path}: {error.strerror}.") from None

    def _whole_journal(self) -> Journal:
        log = self.node.log
        entries = log.between(log.snapshot.index + 1, log.last_index)
        whole = replace(self._journal, snapshot=log.snapshot, ballot=self.node.ballot)
        return replace(whole, entries=entries)

    def _compact_if_due(self, output: Output) -> None:
        """A snapshot costs as much as the state is large, so at least that much log comes first."""
        log, service = self.node.log, self.service
        self._applied_bytes += sum(len(entry.command) for _, entry in output.committed)
        is_due = self._applied_bytes > max(self._config.snapshot_bytes, len(log.snapshot.data))
        if is_due and service.state.is_founded:
            log.compact(service.applied_index, service.state.snapshot())
            self._applied_bytes, self._journal.founding = 0, b""

    def _send(self, output: Output, client: QuorumClient, nursery: trio.Nursery) -> None:
        """Idle links stay open too, to notice a death and to be ready for an election."""
        node, wanted = self.node, {}
        needed = [*node.log.members, node.leader_id, *(target for target, _ in output.messages)]
        for other in needed:
            if other is not None and other != node.id and (address := self._address_of(other)):
                wanted[other] = address
        for other, link in list(self._links.items()):
            if link.address != wanted.get(other, link.address if link.is_busy else None):
                self._links.pop(other).scope.cancel()
        for other, address in wanted.items():
            if other not in self._links:
                on_death = partial(self.post, partial(node.on_death, other))
                self._links[other] = Link(client, self._introduction, address, on_death)
                nursery.start_soon(self._links[other].run)
        for target, message in output.messages:
            if target in self._links:
                self._links[target].send(message)

    def _introduction(self) -> Caller:
        zxid = self._journal.migrated_zxid if self.node.is_founding else None
        return Caller(self.node.id, self._config.advertised, zxid)

    def _address_of(self, other: int) -> Address | None:
        member = self.node.log.members.get(other)
        given = self._config.static_voters.get(other) or self._callers.get(other)
        return given or (member.address if member else None)

    def _announce(self) -> None:
        node = self.node
        voters = ", ".join(map(str, node.log.voters)) or "unknown"
        if node.leader_id is not None and (news := (node.term, voters)) != self._announced:
            self._announced = news
            logger.info("Node %d leads the quorum in term %d. Voters: %s", node.leader_id, *news)

    def whereabouts(self) -> Whereabouts:
        node = self.node
        return Whereabouts(node.id, node.incarnation, self.service.is_serving, node.log.members)

    def status(self) -> Status:
        node, log, now = self.node, self.node.log, trio.current_time()
        replicas = [Replica(node.id, log.last_index, 0, 0)] if node.id in log.members else []
        for other, each in node.leader.followers.items() if node.leader else ():
            behind_for = None if each.caught_up_at is None else now - each.caught_up_at
            replicas.append(Replica(other, each.match_index, now - each.heard_at, behind_for))
        # A broker reads from the leader, so it is never behind.
        sessions = self.service.state.sessions
        ages = {sessions[each].owner: now - at for each, at in self.service.heard_at.items()}
        brokers = [Replica(owner, log.commit_index, age, age) for owner, age in ages.items()]
        shown = log.between(max(log.snapshot.index, log.last_index - _SHOWN_ENTRIES) + 1, 2**62)
        return Status(
            node_id=node.id,
            role=node.role.value,
            term=node.term,
            voted_for=node.ballot.voted_for,
            leader_id=node.leader_id,
            commit_index=log.commit_index,
            last_index=log.last_index,
            last_terms=[entry.term for entry in shown],
            members=log.members,
            replicas=replicas,
            brokers=brokers,
        )

    async def hand_over(self) -> None:
        """So that a clean stop costs the quorum no election timeout."""

        def start(now: float) -> None:
            if (leader := self.node.leader) and (successor := leader.best_successor()) is not None:
                self.node.hand_over(successor, now)

        if self.node.leader and len(self.node.log.voters) > 1:
            self.post(start)
            with trio.move_on_after(self._config.election_timeout):
                while self.node.leader_id in (self.node.id, None):
                    await self.next_step()
