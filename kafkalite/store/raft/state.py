"""What the quorum's log adds up to: the tree of znodes, and the sessions.

Every node applies the same commands in the same order, so nothing here may depend on a clock.
"""

from typing import NamedTuple

import msgspec
from msgspec import Struct

from kafkalite.store.interface import StoreError
from kafkalite.store.raft.wire import Failure, WireOp, failure, to_op
from kafkalite.store.tree import Changes, Tree, TreeImage


class Found(Struct, frozen=True, tag=True):
    """The first znodes. Nodes are formatted apart, so even these must go through the log."""

    image: TreeImage


class Open(Struct, frozen=True, tag=True):
    """The entry's index becomes the session's id, so no id is ever used twice."""

    owner: int
    timeout: float


class Attach(Struct, frozen=True, tag=True):
    """A new connection of a session. From here on, writes from its older ones are refused.

    So a write whose reply was lost has applied or never will, even if it is still on its way.
    """

    session_id: int


class End(Struct, frozen=True, tag=True):
    session_id: int


class Multi(Struct, frozen=True, tag=True):
    session_id: int
    attachment: int
    ops: list[WireOp]


Command = Found | Open | Attach | End | Multi
_decode = msgspec.msgpack.Decoder(Command).decode


class SessionRecord(Struct):
    owner: int  # the id of the broker
    timeout: float
    attachment: int  # the index of the entry that opened or last attached it


class Outcome(NamedTuple):
    command: Command
    changes: Changes
    failure: Failure | None = None
    is_expired: bool = False  # The session has ended, or has a newer connection.


class _Image(Struct):
    is_founded: bool
    sessions: dict[int, SessionRecord]
    tree: TreeImage


class State:
    def __init__(self, snapshot: bytes = b"") -> None:
        self.is_founded = False
        self.sessions: dict[int, SessionRecord] = {}
        self.tree = Tree()
        if snapshot:
            image = msgspec.msgpack.decode(snapshot, type=_Image)
            self.is_founded, self.sessions = image.is_founded, image.sessions
            self.tree.add_image(image.tree)

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(_Image(self.is_founded, self.sessions, self.tree.image()))

    def apply(self, index: int, data: bytes) -> Outcome:
        command: Command = _decode(data)
        match command:
            case Found(image):
                if not self.is_founded:
                    self.tree.add_image(image)
                self.is_founded = True
            case Open(owner, timeout):
                self.sessions[index] = SessionRecord(owner, timeout, attachment=index)
            case _ if command.session_id not in self.sessions:
                return Outcome(command, [], is_expired=True)
            case Attach(session_id):
                self.sessions[session_id].attachment = index
            case End(session_id):
                del self.sessions[session_id]
                return Outcome(command, self.tree.remove_ephemerals(session_id))
            case Multi():
                return self._write(command)
        return Outcome(command, [])

    def _write(self, multi: Multi) -> Outcome:
        if multi.attachment != self.sessions[multi.session_id].attachment:
            return Outcome(multi, [], is_expired=True)
        ops = tuple(map(to_op, multi.ops))
        try:
            return Outcome(multi, self.tree.apply(ops, multi.session_id))
        except StoreError as error:
            return Outcome(multi, [], failure(error, ops))
