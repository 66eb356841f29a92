"""What a node does while it leads: replicate, commit, confirm reads, and change the members."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from kafkalite.store.raft.log import Log
from kafkalite.store.raft.messages import (
    Append,
    AppendReply,
    Body,
    Entry,
    Member,
    PieceReply,
    SnapshotPiece,
    TimeoutNow,
)

MAX_MESSAGE_BYTES = 512 * 1024  # but for one entry that is larger
_MAX_MESSAGE_ENTRIES = 1000

T = TypeVar("T", int, float)


@dataclass
class Progress:
    """What the leader knows of another member."""

    next_index: int
    heard_at: float
    caught_up_at: float | None = None
    match_index: int = 0
    answered: int = 0  # the newest serial that it has replied to
    awaited: int = 0  # the serial of the last entries sent. No more follow until they are answered
    snapshot_position: int = 0


class Leader:
    def __init__(
        self, own_id: int, term: int, log: Log, send: Callable[[int, Body], None], now: float
    ) -> None:
        self.id, self.term, self.log, self._send = own_id, term, log, send
        self.followers: dict[int, Progress] = {}
        self.successor: int | None = None  # While there is one, nothing is proposed.
        self._serial = 0
        self._wants_heartbeat = True
        self._meet_members(now)

    def _meet_members(self, now: float) -> None:
        self.followers = {
            node: self.followers.get(node) or Progress(self.log.last_index + 1, now)
            for node in self.log.members
            if node != self.id
        }

    def _reached_by_majority(self, own: T, of: Callable[[Progress], T]) -> T:
        values = [own if node == self.id else of(self.followers[node]) for node in self.log.voters]
        return sorted(values)[(len(values) - 1) // 2]

    def last_heard_majority(self, now: float) -> float:
        return self._reached_by_majority(now, lambda follower: follower.heard_at)

    # Replication

    def propose(self, command: bytes) -> int:
        """Returns the entry's index. It may yet be lost, if this node stops leading."""
        return self.log.append(Entry(self.term, command))

    def request_heartbeat(self) -> None:
        self._wants_heartbeat = True

    def flush(self) -> None:
        """Commit and send what has piled up, so that many proposals share one sync."""
        self._commit()
        for node, follower in self.followers.items():
            if follower.answered >= follower.awaited and follower.next_index <= self.log.last_index:
                self._send(node, self._next_message(follower))
                follower.awaited = self._serial
            elif self._wants_heartbeat:
                self._send(node, self._append(max(follower.next_index, self._first_index), []))
        self._wants_heartbeat = False

    def _commit(self) -> None:
        log = self.log
        index = self._reached_by_majority(log.last_index, lambda follower: follower.match_index)
        # An earlier term's entry may still be replaced, though a majority has it (the paper's
        # figure 8). It is committed only along with one of this term.
        if index > log.commit_index and self._is_of_this_term(index):
            log.commit_index = index

    def _is_of_this_term(self, index: int) -> bool:
        return self.log.term_at(index) == self.term

    @property
    def _first_index(self) -> int:
        return self.log.snapshot.index + 1

    def _next_message(self, follower: Progress) -> Body:
        first = follower.next_index
        if first < self._first_index:
            whole, position = self.log.snapshot, follower.snapshot_position
            end = position + MAX_MESSAGE_BYTES
            self._serial += 1
            piece = replace(whole, data=whole.data[position:end])
            return SnapshotPiece(self._serial, piece, position, end >= len(whole.data))
        entries, size = list[Entry](), 0
        for entry in self.log.between(first, first + _MAX_MESSAGE_ENTRIES - 1):
            size += len(entry.command)
            if entries and size > MAX_MESSAGE_BYTES:
                break
            entries.append(entry)
        return self._append(first, entries)

    def _append(self, first: int, entries: list[Entry]) -> Append:
        previous_term = self.log.term_at(first - 1)
        assert previous_term is not None
        self._serial += 1
        return Append(self._serial, first - 1, previous_term, entries, self.log.commit_index)

    def on_reply(self, node: int, reply: AppendReply | PieceReply, now: float) -> None:
        follower = self.followers[node]
        is_newest = reply.serial >= max(follower.awaited, follower.answered)
        follower.heard_at, follower.answered = now, max(follower.answered, reply.serial)
        if isinstance(reply, PieceReply):
            follower.snapshot_position = reply.position
        elif reply.is_match:
            follower.match_index = max(follower.match_index, reply.index)
            follower.next_index = max(follower.next_index, follower.match_index + 1)
            self._on_progress(node, follower, now)
        elif is_newest:
            follower.match_index = min(follower.match_index, reply.index)
            follower.next_index = reply.index + 1

    def _on_progress(self, node: int, follower: Progress, now: float) -> None:
        if follower.match_index < self.log.commit_index:
            return
        follower.caught_up_at = now
        if node == self.successor:
            self.hand_over(node)
        if not (member := self.log.members[node]).is_voter and self.may_change_members:
            self.change_member(node, replace(member, is_voter=True), now)

    # Reads (ReadIndex)

    @property
    def knows_all_commits(self) -> bool:
        """A new leader has every committed entry, but cannot tell which until it commits one."""
        return self._is_of_this_term(self.log.commit_index)

    def start_read(self) -> int:
        """Returns a ticket. Another may lead by now, so a majority must first deny that."""
        self._wants_heartbeat = True
        return self._serial + 1

    def may_read(self, ticket: int) -> bool:
        """Then the committed entries hold every write that was answered before the read began."""
        answered = self._reached_by_majority(ticket, lambda follower: follower.answered)
        return answered >= ticket and self.knows_all_commits

    # Members

    @property
    def may_change_members(self) -> bool:
        """One change at a time, so that any old majority and any new one have a voter in common."""
        is_settled = self.log.members_index <= self.log.commit_index and self.knows_all_commits
        return is_settled and self.successor is None

    def change_member(self, node: int, member: Member | None, now: float) -> int:
        """Add, replace or remove one. A learner is made a voter once it has caught up."""
        assert self.may_change_members
        members = {each: kept for each, kept in self.log.members.items() if each != node}
        if member:
            members = dict(sorted((members | {node: member}).items()))
        if not (member and member.is_voter):
            self.followers.pop(node, None)  # It may be another incarnation, with another log.
        index = self.log.append(Entry(self.term, members=members))
        self._meet_members(now)
        return index

    def on_stranger(self, node: int, incarnation: str, now: float) -> None:
        """A member's address is answered by a node whose disk is new. It starts as a learner."""
        if self.may_change_members:
            member = replace(self.log.members[node], incarnation=incarnation, is_voter=False)
            self.change_member(node, member, now)

    # Handing over

    def hand_over(self, successor: int) -> None:
        """Once its log is complete, the successor calls an election that it is sure to win."""
        self.successor = successor
        if self.followers[successor].match_index == self.log.last_index:
            self._send(successor, TimeoutNow())

    def best_successor(self) -> int | None:
        others = [node for node in self.log.voters if node != self.id]
        followers = self.followers
        return max(
            others, key=lambda n: (followers[n].match_index, followers[n].heard_at), default=None
        )
