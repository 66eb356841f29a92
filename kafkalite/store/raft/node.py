"""One node of a Raft quorum, with no I/O: it is told the time and its messages, and gives `Output`.

Its driver must save each output before it sends that output's messages or applies its entries, and
must tell the node nothing in between.
"""

import random
from dataclasses import dataclass
from enum import Enum

from msgspec.structs import replace

from kafkalite.store.raft.leader import Leader
from kafkalite.store.raft.log import Log, LogChange
from kafkalite.store.raft.messages import (
    Append,
    AppendReply,
    Ballot,
    Body,
    Entry,
    Message,
    PieceReply,
    Snapshot,
    SnapshotPiece,
    TimeoutNow,
    VoteReply,
    VoteRequest,
)

_HEARTBEATS_PER_TIMEOUT = 4
_HASTE = 20  # Once the leader is known to be dead, an election waits this many times less.


class Role(Enum):
    FOLLOWER = "follower"
    PROSPECTIVE = "prospective"  # holding a trial election
    CANDIDATE = "candidate"
    LEADER = "leader"


@dataclass(frozen=True)
class Output:
    ballot: Ballot | None  # to save, if it has changed
    log_change: LogChange | None  # to save
    messages: list[tuple[int, Message]]  # to send, each to the node that is named
    restored: Snapshot | None  # to replace the state machine with
    committed: list[tuple[int, Entry]]  # to apply, each with its index


class Node:
    def __init__(
        self,
        own_id: int,
        incarnation: str,
        ballot: Ballot,
        log: Log,
        election_timeout: float,
        rng: random.Random,
        now: float,
    ) -> None:
        self.id, self.incarnation, self.ballot, self.log = own_id, incarnation, ballot, log
        self.role = Role.FOLLOWER
        self.leader_id: int | None = None
        self.leader: Leader | None = None  # while that is this node
        self.votes: dict[int, str] = {}  # those granted to this node, with each one's incarnation
        self._refusals: set[int] = set()
        self._timeout, self._rng = election_timeout, rng
        self._heard_leader_at = self._handover_ends_at = now
        self._pieces = Snapshot(), bytearray()
        self._outbox: list[tuple[int, Message]] = []
        self._saved_ballot, self._applied_index = ballot, -1
        self.deadline = now  # when `tick` is next due
        if log.voters != [own_id]:
            self._reset_timer(now, _HASTE)

    @property
    def term(self) -> int:
        return self.ballot.term

    @property
    def is_voter(self) -> bool:
        return self.id in self.log.voters and self._is_member(self.id, self.incarnation)

    @property
    def is_founding(self) -> bool:
        """Whether, as far as this node knows, the quorum has never had a leader."""
        return any(not member.incarnation for member in self.log.members.values())

    def _is_member(self, node: int, incarnation: str) -> bool:
        member = self.log.members.get(node)
        return member is not None and member.incarnation in ("", incarnation)

    def _send(self, node: int, body: Body, term: int | None = None) -> None:
        self._outbox.append((node, Message(self.id, self.incarnation, term or self.term, body)))

    def take_output(self) -> Output:
        if self.leader:
            self.leader.flush()
        log, messages, self._outbox = self.log, self._outbox, []
        ballot = self.ballot if self.ballot != self._saved_ballot else None
        restored = log.snapshot if log.snapshot.index > self._applied_index else None
        first = max(self._applied_index, log.snapshot.index) + 1
        committed = list(enumerate(log.between(first, log.commit_index), first))
        self._saved_ballot, self._applied_index = self.ballot, log.commit_index
        return Output(ballot, log.take_unsaved(), messages, restored, committed)

    # Time

    def tick(self, now: float) -> None:
        if now < self.deadline:
            return
        if not (leader := self.leader):
            self.campaign(now)
            return
        is_removed = not self.is_voter and self.log.members_index <= self.log.commit_index
        # One that is cut off steps down, so that its clients look for the next (check-quorum).
        if is_removed or now - leader.last_heard_majority(now) > self._timeout:
            self._follow(None, now)
            return
        if now >= self._handover_ends_at:
            leader.successor = None
        leader.request_heartbeat()
        self.deadline = now + self._timeout / _HEARTBEATS_PER_TIMEOUT

    def _reset_timer(self, now: float, haste: float = 1) -> None:
        """The wait is random, so that one node usually asks before the others."""
        self.deadline = now + self._timeout * self._rng.uniform(1, 2) / haste

    def on_death(self, node: int, now: float) -> None:
        """That node's host refuses connections. If that is a mistake, the trial election fails."""
        if node == self.leader_id and not self.leader:
            self.leader_id = None
            self._reset_timer(now, _HASTE)

    def hand_over(self, successor: int, now: float) -> None:
        assert self.leader
        self._handover_ends_at = now + self._timeout
        self.leader.hand_over(successor)
        self.leader.request_heartbeat()

    # Elections

    def campaign(self, now: float, *, is_trial: bool = True, is_handover: bool = False) -> None:
        """A trial comes first, so that a node which cannot win does not depose a good leader."""
        self.leader_id = None
        self._reset_timer(now)
        # One whose removal is not yet committed may be the only one with a log that can win.
        if not (self.is_voter or self._may_be_needed()):
            return
        if not is_trial:
            self.ballot = Ballot(self.term + 1, voted_for=self.id)
        self.role = Role.PROSPECTIVE if is_trial else Role.CANDIDATE
        self.votes, self._refusals = {self.id: self.incarnation}, set()
        request = VoteRequest(self.log.last_index, self.log.last_term, is_trial, is_handover)
        for node in self.log.voters:
            if node != self.id:
                self._send(node, request, self.term + 1 if is_trial else self.term)
        self._count_votes(now)

    def _may_be_needed(self) -> bool:
        log = self.log
        before = log.members_at(log.members_index - 1)[1].get(self.id)
        was_voter = before and before.is_voter and before.incarnation == self.incarnation
        return bool(was_voter) and log.members_index > log.commit_index

    def _on_vote_request(self, message: Message, request: VoteRequest, now: float) -> None:
        sender, log = message.sender, self.log
        is_up_to_date = (request.last_term, request.last_index) >= (log.last_term, log.last_index)
        is_free = message.term > self.term or (
            self.ballot.voted_for in (None, sender) and self.leader_id is None
        )
        is_granted = is_up_to_date and is_free
        if is_granted and not request.is_trial:
            self.ballot = Ballot(self.term, voted_for=sender)
        if is_granted:
            self._reset_timer(now)
        self._send(sender, VoteReply(is_granted, request.is_trial), is_granted * message.term)

    def _on_vote_reply(self, message: Message, reply: VoteReply, now: float) -> None:
        if self.role is not (Role.PROSPECTIVE if reply.is_trial else Role.CANDIDATE):
            return
        if not (reply.is_granted and self._is_member(message.sender, message.incarnation)):
            self._refusals.add(message.sender)
            if self.role is Role.CANDIDATE:  # The vote may be split, so the next try comes soon.
                self._reset_timer(now, _HASTE / 4)
        elif message.term == self.term + reply.is_trial:
            self.votes[message.sender] = message.incarnation
        self._count_votes(now)

    def _count_votes(self, now: float) -> None:
        voters = self.log.voters
        # An empty log cannot tell a new quorum from a wiped disk. So the first election takes every
        # vote, and any voter that has a log can stop a second founding.
        needed = len(voters) if self.is_founding else len(voters) // 2 + 1
        if len(self.votes.keys() & voters) >= needed:
            if self.role is Role.PROSPECTIVE:
                self.campaign(now, is_trial=False)
            else:
                self._lead(now)
        elif len(self._refusals.intersection(voters)) > len(voters) - needed:
            self.role = Role.FOLLOWER

    def _lead(self, now: float) -> None:
        self.role, self.leader_id, self.deadline = Role.LEADER, self.id, now
        self.leader = Leader(self.id, self.term, self.log, self._send, now)
        founders = None
        if self.is_founding:
            members = self.log.members.items()
            founders = {node: replace(m, incarnation=self.votes[node]) for node, m in members}
        # An entry of its own term lets it commit those of earlier ones.
        self.log.append(Entry(self.term, members=founders))

    def _follow(self, leader_id: int | None, now: float) -> None:
        if leader_id is not None or self.leader:
            self._reset_timer(now)
        self.role, self.leader, self.leader_id = Role.FOLLOWER, None, leader_id
        self._heard_leader_at = now

    # Messages

    def receive(self, message: Message, now: float) -> None:
        body = message.body
        if message.term < self.term:
            self._tell_of_newer_term(message)
            return
        is_challenge = isinstance(body, VoteRequest) and not body.is_handover
        if is_challenge and message.term > self.term and self._has_leader(now):
            return
        is_trial = (isinstance(body, VoteRequest) and body.is_trial) or (
            isinstance(body, VoteReply) and body.is_trial and body.is_granted
        )
        if message.term > self.term and not is_trial:
            self.ballot = Ballot(message.term)
            self._follow(None, now)
        match body:
            case VoteRequest():
                self._on_vote_request(message, body, now)
            case VoteReply():
                self._on_vote_reply(message, body, now)
            case Append() | SnapshotPiece():
                self._follow(message.sender, now)
                reply = self._append(body) if isinstance(body, Append) else self._add_piece(body)
                self._send(message.sender, reply)
            case TimeoutNow():
                self.campaign(now, is_trial=False, is_handover=True)
            case _ if self.leader and message.sender in self.leader.followers:
                if self._is_member(message.sender, message.incarnation):
                    self.leader.on_reply(message.sender, body, now)
                else:
                    self.leader.on_stranger(message.sender, message.incarnation, now)

    def is_from_rival(self, message: Message) -> bool:
        """Nobody can lead without the only voter's vote, unless it leads another quorum."""
        is_alone = self.is_voter and self.log.voters == [self.id] and not self.is_founding
        is_unvoted = message.term > self.term or (message.term == self.term and bool(self.leader))
        return is_alone and is_unvoted and isinstance(message.body, Append | SnapshotPiece)

    def _has_leader(self, now: float) -> bool:
        is_recent = now - self._heard_leader_at < self._timeout
        return self.leader is not None or (self.leader_id is not None and is_recent)

    def _tell_of_newer_term(self, message: Message) -> None:
        body = message.body
        if isinstance(body, Append | SnapshotPiece):
            self._send(message.sender, AppendReply(0, is_match=False, index=0))
        elif isinstance(body, VoteRequest) and body.is_trial:
            self._send(message.sender, VoteReply(is_granted=False, is_trial=True))

    # Following

    def _append(self, append: Append) -> AppendReply:
        log, previous = self.log, append.previous_index
        if previous < log.commit_index:  # What is committed matches, and may be in a snapshot.
            return AppendReply(append.serial, True, log.commit_index)
        if log.term_at(previous) != append.previous_term:
            retry_after = log.last_index if previous > log.last_index else log.commit_index
            return AppendReply(append.serial, False, retry_after)
        log.merge(previous, append.entries)
        matched = previous + len(append.entries)
        log.commit_index = max(log.commit_index, min(append.commit_index, matched))
        return AppendReply(append.serial, True, matched)

    def _add_piece(self, piece: SnapshotPiece) -> AppendReply | PieceReply:
        # Two leaders' snapshots of one index need not be the same bytes, hence the term.
        name = Snapshot(piece.snapshot.index, self.term)
        if name.index > self.log.commit_index:
            if self._pieces[0] != name:
                self._pieces = name, bytearray()
            data = self._pieces[1]
            if is_next := piece.position == len(data):
                data += piece.snapshot.data
            if not (is_next and piece.is_last):
                return PieceReply(piece.serial, len(data))
            self.log.install(replace(piece.snapshot, data=bytes(data)))
            self._pieces = Snapshot(), bytearray()
        return AppendReply(piece.serial, True, self.log.commit_index)
