"""The server's side of a connection: replies leave in the order that their requests came.

Kafka reads one request at a time, so each `acks=all` produce waits out a replication round before
the next is read. Here a request may leave a `PendingReply` behind and let the next one start.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable

import trio

from kafkalite.net.budget import Account
from kafkalite.net.connection import Connection, frame_cost
from kafkalite.net.pacer import Pacer
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.parts import Deferred, Part

# A client that sends and never reads is left waiting here instead of filling our memory.
_MAX_QUEUED_REPLIES = 256
_MAX_QUEUED_BYTES = 4 * 1024 * 1024


class PendingReply(ABC):
    size = 1024  # roughly the memory that it holds while it waits

    @abstractmethod
    def is_ready(self) -> bool:
        """Whether `finish` can return without waiting."""

    @abstractmethod
    async def finish(self) -> list[Part]: ...


Reply = list[Part] | PendingReply


class Pipeline:
    """Requests and replies are charged to `account` for as long as they are in memory."""

    def __init__(self, connection: Connection, account: Account) -> None:
        self.pacer = Pacer()
        self.has_progressed = False  # set by each request handled and each reply sent
        self.is_sending = False
        self._connection = connection
        self._account = account
        self._replies: deque[tuple[Reply, int]] = deque()
        self._unsent_replies = 0
        self._unsent_bytes = 0
        self._is_handling = False
        self._queued = Wakeup()
        self._sent = Wakeup()

    @property
    def is_working(self) -> bool:
        """Whether the client is waiting for us, and not we for the client."""
        return (self._is_handling or bool(self._replies)) and not self.is_sending

    async def run(self, handle: Callable[[bytearray], Awaitable[Reply | None]]) -> None:
        """Hand each frame to `handle`, one at a time, until the connection fails."""
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._send_replies)
                while True:
                    await self._handle_next(handle)
                    while (
                        self._unsent_replies >= _MAX_QUEUED_REPLIES
                        or self._unsent_bytes >= _MAX_QUEUED_BYTES
                    ):
                        await self._sent.wait()
        finally:
            self._replies.clear()

    async def drain(self) -> None:
        """Wait until every earlier request has been answered."""
        while self._unsent_replies:
            await self._sent.wait()

    async def _handle_next(self, handle: Callable[[bytearray], Awaitable[Reply | None]]) -> None:
        if self._connection.has_frame:
            await self.pacer.share()
            frame = await self._connection.receive()
        else:
            frame = await self._connection.receive()
            self.pacer.start_turn()
        self._is_handling = True
        reply = await handle(frame)
        self._is_handling, self.has_progressed = False, True
        self._account.release(frame_cost(frame))
        if reply is not None:
            self._unsent_replies += 1
            size = self._charge(reply)
            self._replies.append((reply, size))
            self._queued.set()

    def _charge(self, reply: Reply) -> int:
        size = 0
        if isinstance(reply, list):
            for part in reply:
                if isinstance(part, (bytes, bytearray, memoryview)):
                    size += len(part)
                else:
                    self._account.count_files(1)
        else:
            size = reply.size
        self._unsent_bytes += size
        self._account.charge(size)
        return size

    async def _send_replies(self) -> None:
        while True:
            while not self._replies:
                await self._queued.wait()
            await self._send_next()
            self._sent.set()

    async def _send_next(self) -> None:
        """Wait for the oldest reply, then send it together with those that are ready behind it."""
        replies, account = self._replies, self._account
        parts: list[Part] = []
        count = total = 0
        while replies and total < _MAX_QUEUED_BYTES:
            reply, size = replies[0]
            if not isinstance(reply, list):
                if parts and not reply.is_ready():
                    break
                reply = await reply.finish()
                size += self._charge(reply)
            replies.popleft()
            parts += reply
            count += 1
            total += size
        self.is_sending = True
        await self._connection.send(parts)
        self.is_sending, self.has_progressed = False, True
        self._unsent_replies -= count
        self._unsent_bytes -= total
        account.release(total)
        if account.open_files:
            account.count_files(-sum(isinstance(part, Deferred) for part in parts))
