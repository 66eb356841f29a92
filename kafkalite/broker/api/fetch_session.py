"""Fetch sessions (KIP-227): a consumer names its partitions once, and then only what has changed.

The broker answers with only what has changed too. Each partition tells the sessions that want it
when it has news, so one that is idle costs a fetch nothing.

A session belongs to its connection. So nobody else can use it, and it ends when the consumer does.
"""

from collections.abc import Hashable

from kafkalite.broker.replication.partition import Partition, Reader
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.fetch import FetchPartition, FetchRequest

NO_SESSION = 0  # as an id
OPENING_EPOCH, CLOSING_EPOCH = 0, -1  # a request with either names all of its partitions

MAX_SESSION_PARTITIONS = 200_000  # in all of one broker's sessions
_MAX_TOPIC_NAME = 249
_MAX_INT32 = 2**31 - 1

TopicRef = tuple[str, bytes]  # a name or, from version 13 on, an id. The other one is empty


class Wanted:
    """One partition that a consumer fetches."""

    __slots__ = ("_partition", "_session", "asked", "told", "topic")

    def __init__(self, session: "FetchSession", topic: TopicRef, asked: FetchPartition) -> None:
        self.topic = topic
        self.asked = asked
        self.told: tuple[int, int, int] | None = None  # the offsets in the last answer
        self._session = session
        self._partition: Partition | None = None

    def watch(self, partition: Partition | None) -> None:
        if partition is not self._partition:
            if self._partition:
                del self._partition.readers[self]
            if partition:
                partition.readers[self] = None
            self._partition = partition

    def set(self) -> None:
        """The partition has new offsets, or a new role."""
        session = self._session
        session.due[self] = None
        if session.waiter:
            session.waiter.set()


class FetchSession:
    """A fetch without a session has one all the same, with no id, until it has been answered."""

    def __init__(self, request: FetchRequest, has_topic_ids: bool) -> None:
        self.id = NO_SESSION
        self.has_topic_ids = has_topic_ids
        self.next_epoch = 1
        self.wanted: dict[tuple[TopicRef, int], Wanted] = {}
        self.due: dict[Wanted, None] = {}  # to be looked at, in this order
        self.waiter: Reader | None = None
        self._terms: Hashable = None
        self.update(request)

    def update(self, request: FetchRequest) -> None:
        for topic in request.topics:
            ref = topic.topic, topic.topic_id
            for asked in topic.partitions:
                if wanted := self.wanted.get((ref, asked.partition)):
                    wanted.asked = asked
                else:
                    wanted = self.wanted[ref, asked.partition] = Wanted(self, ref, asked)
                self.due[wanted] = None
        for forgotten in request.forgotten_topics_data if self.id else ():
            for index in forgotten.partitions:
                if wanted := self.wanted.pop(((forgotten.topic, forgotten.topic_id), index), None):
                    wanted.watch(None)
                    self.due.pop(wanted, None)

    def take_due(self, terms: Hashable) -> dict[Wanted, None]:
        """`terms` is all else that answers depend on. If that changes, every partition is due."""
        due, self.due = self.due, {}
        if terms != self._terms and len(due) < len(self.wanted):
            due |= dict.fromkeys(self.wanted.values())
        self._terms = terms
        return due

    def close(self) -> None:
        for wanted in self.wanted.values():
            wanted.watch(None)
        self.wanted, self.due, self.id = {}, {}, NO_SESSION


class FetchSessions:
    """One broker's. A consumer for whose session there is no room goes on with full fetches."""

    def __init__(self) -> None:
        self.partition_count = 0
        self._by_connection: dict[Hashable, FetchSession] = {}
        self._last_id = NO_SESSION

    def open(self, connection: Hashable, request: FetchRequest, session: FetchSession) -> None:
        """Keep the session of a full fetch, if there is room."""
        self.close(connection)
        if self._has_room(request, len(session.wanted)):
            session.id = self._last_id = self._last_id % _MAX_INT32 + 1
            self._by_connection[connection] = session
            self.partition_count += len(session.wanted)

    def resume(
        self, connection: Hashable, request: FetchRequest, has_topic_ids: bool
    ) -> FetchSession:
        """Apply an incremental fetch. After an `ApiError`, the consumer sends a full one."""
        session = self._by_connection.get(connection)
        if session is None or session.id != request.session_id:
            raise ApiError(ErrorCode.FETCH_SESSION_ID_NOT_FOUND)
        if session.next_epoch != request.session_epoch:
            raise ApiError(ErrorCode.INVALID_FETCH_SESSION_EPOCH)
        if session.has_topic_ids != has_topic_ids:
            raise ApiError(ErrorCode.FETCH_SESSION_TOPIC_ID_ERROR)
        session.next_epoch = session.next_epoch % _MAX_INT32 + 1
        before = len(session.wanted)
        session.update(request)
        self.partition_count += len(session.wanted) - before
        if not self._has_room(request, 0):
            self.close(connection)
            raise ApiError(ErrorCode.FETCH_SESSION_ID_NOT_FOUND)
        if not session.wanted:
            self.close(connection)
        return session

    def close(self, connection: Hashable, session_id: int | None = None) -> None:
        """The connection's session, if it has one. With an id, only if it has that one."""
        session = self._by_connection.get(connection)
        if session and session_id in (None, session.id):
            del self._by_connection[connection]
            self.partition_count -= len(session.wanted)
            session.close()

    def _has_room(self, request: FetchRequest, more: int) -> bool:
        return self.partition_count + more <= MAX_SESSION_PARTITIONS and all(
            len(topic.topic) <= _MAX_TOPIC_NAME for topic in request.topics
        )
