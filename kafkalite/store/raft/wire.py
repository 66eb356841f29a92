"""What is said on the controller listener.

A connection starts with calls, as between brokers. After one of the two calls that open a stream,
each frame is one message in msgpack, and has no reply of its own.
"""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from kafkalite.net.calls import Call, Empty
from kafkalite.net.connection import BadFrame, Connection
from kafkalite.net.network import Address
from kafkalite.net.wakeup import Wakeup
from kafkalite.store import interface
from kafkalite.store.interface import Check, Create, Delete, Node, Op, Rejected, Set, StoreError
from kafkalite.store.raft.journal import Journal
from kafkalite.store.raft.messages import Member, Members
from kafkalite.store.session import Read, ReadMany, Reply, Request, View, Write


class Whereabouts(Struct, frozen=True):
    node_id: int
    incarnation: str
    is_serving: bool  # Only a leader is.
    members: Members


class Caller(Struct, frozen=True):
    node_id: int
    address: Address  # for the replies, since a new member does not know the others yet
    migrated_zxid: int | None  # as in its journal, unless it knows the quorum to be founded


class Replica(Struct, frozen=True):
    id: int
    end_index: int
    silent_for: float  # seconds
    behind_for: float | None  # None if it has not caught up with this leader yet


class Status(Struct, frozen=True):
    """As one node sees it. Only a leader knows of others' logs, and of the brokers."""

    node_id: int
    role: str
    term: int
    voted_for: int | None
    leader_id: int | None
    commit_index: int
    last_index: int
    last_terms: list[int]  # of its newest entries
    members: Members
    replicas: list[Replica]
    brokers: list[Replica]


class VoterChange(Struct, frozen=True):
    node_id: int
    directory_id: str
    address: Address | None  # None to remove it
    timeout: float


FIND_LEADER = Call("FindLeader", Empty, Whereabouts)
DESCRIBE = Call("DescribeQuorum", Empty, Status)
CHANGE_VOTER = Call("ChangeVoter", VoterChange, Empty)
STREAM_RAFT = Call("StreamRaft", Caller, Empty)
STREAM_SESSION = Call("StreamSession", Empty, Empty)


def directory_of(member: Member | Whereabouts | Journal) -> str:
    """An incarnation is the directory's id, which an operator may choose, then a random part."""
    return member.incarnation.partition("/")[0]


# A session's stream


class WireOp(Struct, frozen=True, array_like=True):
    kind: Literal["create", "set", "delete", "check"]
    path: str
    version: int = interface.ANY_VERSION
    data: bytes = b""
    ephemeral: bool = False
    sequential: bool = False


class Hello(Struct, frozen=True, tag=True):
    session_id: int  # 0 for a new one
    owner: int
    timeout: float


class Get(Struct, frozen=True, tag=True):
    view: View
    path: str
    watch: bool


class GetMany(Struct, frozen=True, tag=True):
    paths: list[str]


class Put(Struct, frozen=True, tag=True):
    ops: list[WireOp]


class Ping(Struct, frozen=True, tag=True):
    """The leader sends it back, with where to look for the next leader."""

    members: tuple[Address, ...] = ()


class Goodbye(Struct, frozen=True, tag=True):
    """From the client it ends the session. From the leader it says that the session has ended."""


class Welcome(Struct, frozen=True, tag=True):
    session_id: int


class Answer(Struct, frozen=True, tag=True, omit_defaults=True):
    value: Node | bool | None = None
    nodes: list[Node | None] | None = None
    names: list[str] | None = None


class Failure(Struct, frozen=True, tag=True):
    kind: str
    message: str
    culprit: int  # the place of the operation that was rejected


class Event(Struct, frozen=True, tag=True):
    change: str  # the name of a `Change`
    path: str


ToLeader = Hello | Get | GetMany | Put | Ping | Goodbye
ToClient = Welcome | Answer | Failure | Event | Ping | Goodbye

_REJECTIONS = {kind.__name__: kind for kind in Rejected.__subclasses__()}


def from_op(op: Op) -> WireOp:
    if isinstance(op, Create):
        return WireOp("create", op.path, 0, op.data, op.ephemeral, op.sequential)
    if isinstance(op, Set):
        return WireOp("set", op.path, op.version, op.data)
    return WireOp("delete" if isinstance(op, Delete) else "check", op.path, op.version)


def to_op(op: WireOp) -> Op:
    if op.kind == "create":
        return Create(op.path, op.data, op.ephemeral, op.sequential)
    if op.kind == "set":
        return Set(op.path, op.data, op.version)
    return (Delete if op.kind == "delete" else Check)(op.path, op.version)


def from_request(request: Request) -> Get | GetMany | Put:
    if isinstance(request, Write):
        return Put([from_op(op) for op in request.ops])
    if isinstance(request, ReadMany):
        return GetMany(list(request.paths))
    assert isinstance(request, Read)  # The quorum has no ACLs: its listener decides who gets in.
    return Get(request.view, request.path, request.watch)


def to_read(request: Get | GetMany) -> Read | ReadMany:
    if isinstance(request, GetMany):
        return ReadMany(request.paths)
    return Read(request.view, request.path, request.watch)


def answer(reply: Any, request: Get | GetMany) -> Answer:
    if isinstance(request, GetMany):
        return Answer(nodes=reply)
    return Answer(names=reply) if isinstance(reply, list) else Answer(reply)


def failure(error: StoreError, ops: Sequence[Op]) -> Failure:
    culprit = error.op if isinstance(error, Rejected) else None
    place = next((place for place, op in enumerate(ops) if op is culprit), 0)
    return Failure(type(error).__name__, str(error), place)


def to_reply(message: Answer | Failure, request: Request) -> Reply:
    if isinstance(message, Failure):
        if (rejection := _REJECTIONS.get(message.kind)) and isinstance(request, Write):
            return rejection(request.ops[message.culprit])
        return StoreError(message.message)
    if message.nodes is not None:
        return message.nodes
    return message.value if message.names is None else message.names


class Stream:
    """Messages over a connection. Code that cannot wait may `put` them, and a task sends them."""

    def __init__(self, connection: Connection, decoder: msgspec.msgpack.Decoder[Any]) -> None:
        self.connection = connection
        self.unsent_bytes = 0
        self._decoder = decoder
        self._frames: list[bytes] = []
        self._has_frames = Wakeup()

    def put(self, message: Struct) -> None:
        body = msgspec.msgpack.encode(message)
        self._frames.append(len(body).to_bytes(4) + body)
        self.unsent_bytes += 4 + len(body)
        self._has_frames.set()

    async def keep_sending(self) -> None:
        while True:
            await self._has_frames.wait()
            data, self._frames = b"".join(self._frames), []
            await self.connection.send([data])
            self.unsent_bytes -= len(data)

    async def receive(self) -> Any:
        try:
            return self._decoder.decode(await self.connection.receive())
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise BadFrame(f"malformed quorum message: {error}") from None
