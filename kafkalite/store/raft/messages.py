"""What Raft's nodes store, and what they say to each other."""

from msgspec import Struct, field

from kafkalite.net.network import Address


class Member(Struct, frozen=True):
    address: Address
    # Each formatting of a disk makes a new one, so a node that has forgotten its votes and its log
    # is not taken for the node that it was. It is empty until the quorum's first election.
    incarnation: str = ""
    is_voter: bool = True  # A learner only gets the log.


Members = dict[int, Member]


class Entry(Struct, frozen=True, array_like=True):
    term: int
    command: bytes = b""  # for the state machine
    members: Members | None = None  # in force as soon as a node has the entry


class Snapshot(Struct, frozen=True):
    """Stands for the log up to and including `index`."""

    index: int = 0
    term: int = 0
    members: Members = field(default_factory=dict)
    data: bytes = b""


class Ballot(Struct, frozen=True):
    """The newest term that a node has seen, and whom it voted for in that term."""

    term: int = 0
    voted_for: int | None = None


class VoteRequest(Struct, frozen=True, tag=True):
    """A trial, which Raft calls a pre-vote, asks about the next term and changes nothing."""

    last_index: int
    last_term: int
    is_trial: bool
    is_handover: bool = False  # The leader has asked for this election.


class VoteReply(Struct, frozen=True, tag=True):
    is_granted: bool
    is_trial: bool


class Append(Struct, frozen=True, tag=True):
    """With no entries, it is a heartbeat."""

    serial: int  # counts all that a leader sends, so a reply shows how recent it is
    previous_index: int
    previous_term: int
    entries: list[Entry]
    commit_index: int


class SnapshotPiece(Struct, frozen=True, tag=True):
    serial: int
    snapshot: Snapshot  # with only this piece of the data
    position: int
    is_last: bool


class AppendReply(Struct, frozen=True, tag=True):
    serial: int
    is_match: bool
    index: int  # where the logs now match, or else where the leader should try next


class PieceReply(Struct, frozen=True, tag=True):
    serial: int
    position: int  # of the piece that is wanted next


class TimeoutNow(Struct, frozen=True, tag=True):
    """From a leader that hands over, to the voter that it has chosen."""


Body = VoteRequest | VoteReply | Append | SnapshotPiece | AppendReply | PieceReply | TimeoutNow


class Message(Struct, frozen=True):
    sender: int
    incarnation: str
    term: int
    body: Body
