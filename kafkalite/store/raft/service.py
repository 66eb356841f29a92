"""A node's store: it applies the log and, while the node leads, serves the sessions. No I/O."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from kafkalite.store.checks import check_write
from kafkalite.store.interface import StoreError
from kafkalite.store.raft import wire
from kafkalite.store.raft.leader import Leader
from kafkalite.store.raft.node import Node, Output
from kafkalite.store.raft.state import Attach, Command, End, Multi, Open, Outcome, State
from kafkalite.store.raft.wire import Get, GetMany, Goodbye, Hello, Ping, Put, ToClient, ToLeader
from kafkalite.store.session import MAX_IN_FLIGHT
from kafkalite.store.watches import Watches


@dataclass(eq=False)
class Client:
    """One connection of a session.

    Its requests take effect in order. So at any time it has either writes or reads under way.
    """

    send: Callable[[ToClient], None]
    close: Callable[[], None]
    session_id: int = 0
    attachment: int = 0
    queue: deque[ToLeader] = field(default_factory=deque)
    writes: int = 0
    reads: deque[tuple[int, Get | GetMany]] = field(default_factory=deque)  # each with its ticket
    watches: Watches = field(default_factory=Watches)


class Service:
    def __init__(self, node: Node, founding: bytes) -> None:
        self.state = State()
        self.applied_index = 0
        self.heard_at: dict[int, float] = {}  # by session. Only a leader keeps these times.
        self._node = node
        self._founding = founding
        self._leader: Leader | None = None
        self._clients: dict[Client, None] = {}
        self._proposers: dict[int, tuple[Client, ToLeader]] = {}  # by index

    @property
    def is_serving(self) -> bool:
        return self._node.leader is self._leader is not None and self.state.is_founded

    @property
    def deadline(self) -> float:
        """When the next session expires."""
        return min(map(self._expires_at, self.heard_at), default=math.inf)

    def _expires_at(self, session_id: int) -> float:
        return self.heard_at[session_id] + self.state.sessions[session_id].timeout

    def connect(self, client: Client) -> None:
        if self.is_serving:
            self._clients[client] = None
        else:
            client.close()

    def disconnect(self, client: Client) -> None:
        self._clients.pop(client, None)
        client.close()

    def receive(self, client: Client, request: ToLeader, now: float) -> None:
        if not (client in self._clients and self.is_serving):
            return
        if client.session_id in self.heard_at:
            self.heard_at[client.session_id] = now
        if isinstance(request, Ping):
            client.send(Ping(tuple(each.address for each in self._node.log.members.values())))
        elif _is_valid(request) and len(client.queue) + len(client.reads) <= MAX_IN_FLIGHT:
            client.queue.append(request)
        else:
            self.disconnect(client)

    def start_work(self, now: float) -> bool:
        """Give the node whatever is due. Returns whether there was anything."""
        if not ((leader := self._leader) and self.is_serving) or leader.successor is not None:
            return False
        overdue = [each for each in self.heard_at if self._expires_at(each) <= now]
        for session_id in overdue:
            del self.heard_at[session_id]
            leader.propose(msgspec.msgpack.encode(End(session_id)))
        started = [self._start_requests(leader, client) for client in list(self._clients)]
        return bool(overdue) or any(started)

    def _start_requests(self, leader: Leader, client: Client) -> bool:
        count = len(client.queue)
        while client.queue and (client.attachment or not client.writes):
            request = client.queue[0]
            if isinstance(request, Hello) == bool(client.attachment):  # It comes first, and once.
                self.disconnect(client)
                break
            if isinstance(request, Get | GetMany):
                if client.writes:
                    break
                client.reads.append((leader.start_read(), request))
            elif client.reads:
                break
            else:
                index = leader.propose(msgspec.msgpack.encode(_command(client, request)))
                self._proposers[index] = client, request
                client.writes += 1
            client.queue.popleft()
        return len(client.queue) < count

    def apply(self, output: Output, now: float) -> None:
        if self._leader and self._leader is not self._node.leader:
            self._stop_serving()
        if output.restored:
            self.state, self.applied_index = State(output.restored.data), output.restored.index
        for self.applied_index, entry in output.committed:
            if entry.command:
                outcome = self.state.apply(self.applied_index, entry.command)
                if self._leader:
                    self._announce(self.applied_index, outcome, now)
        if (leader := self._node.leader) and not self._leader and leader.knows_all_commits:
            self._start_serving(leader, now)
        for client in self._clients:
            while leader and client.reads and leader.may_read(client.reads[0][0]):
                _, request = client.reads.popleft()
                reply = client.watches.read(self.state.tree, wire.to_read(request))
                client.send(wire.answer(reply, request))

    def _start_serving(self, leader: Leader, now: float) -> None:
        self._leader = leader
        # It cannot know when they were last heard, so each gets its whole timeout.
        self.heard_at = dict.fromkeys(self.state.sessions, now)
        if not self.state.is_founded:
            leader.propose(self._founding)

    def _stop_serving(self) -> None:
        for client in list(self._clients):
            self.disconnect(client)
        self._leader, self.heard_at, self._proposers = None, {}, {}

    def _announce(self, index: int, outcome: Outcome, now: float) -> None:
        """Events go first, so that none comes after a reply that shows its change."""
        for change, path in outcome.changes:
            for client in self._clients:
                if client.watches.fire(change, path):
                    client.send(wire.Event(change.name, path))
        if isinstance(command := outcome.command, Open):
            self.heard_at[index] = now
        elif isinstance(command, End):
            self.heard_at.pop(command.session_id, None)
            for client in self._clients:
                if client.session_id == command.session_id:
                    client.send(Goodbye())
        if (proposer := self._proposers.pop(index, None)) and proposer[0] in self._clients:
            self._answer(*proposer, index, outcome, now)

    def _answer(
        self, client: Client, request: ToLeader, index: int, outcome: Outcome, now: float
    ) -> None:
        client.writes -= 1
        if outcome.is_expired:
            client.send(Goodbye())
        elif isinstance(request, Put):
            client.send(outcome.failure or wire.Answer(True))
        elif isinstance(request, Hello):
            session_id = request.session_id or index
            for older in [each for each in self._clients if each.session_id == session_id]:
                self.disconnect(older)
            client.session_id, client.attachment = session_id, index
            if session_id in self.heard_at:  # or else its end has been proposed
                self.heard_at[session_id] = now
            client.send(wire.Welcome(session_id))


def _is_valid(request: ToLeader) -> bool:
    """An entry that could not be applied would stop every node, at every start."""
    if isinstance(request, Put):
        try:
            check_write([wire.to_op(op) for op in request.ops], chroot="")
        except StoreError:
            return False
    return not isinstance(request, Hello) or 0 < request.timeout < math.inf


def _command(client: Client, request: ToLeader) -> Command:
    if isinstance(request, Hello):
        is_new = not request.session_id
        return Open(request.owner, request.timeout) if is_new else Attach(request.session_id)
    if isinstance(request, Put):
        return Multi(client.session_id, client.attachment, request.ops)
    return End(client.session_id)
