"""The server's side of a connection: replies leave in the order that their requests came.

Kafka reads one request at a time, so each `acks=all` produce waits out a replication round before
the next is read. Here a request may leave a `PendingReply` behind and let the next one start.
"""

import contextlib
import math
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


class PendingReply:
    """It is sent once it is ready or its deadline has passed. It has no task or timer of its own,
    since either would cost about as much as the append that it waits for.
    """

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self.size = 1024  # roughly the memory that it holds while it waits
        self.is_ready = False
        self.waiter: Wakeup | None = None

    def set_ready(self) -> None:
        self.is_ready = True
        if self.waiter:
            self.waiter.set()

    def encode(self) -> list[Part]:
        raise NotImplementedError

    async def finish(self) -> list[Part]:
        """For a reply that no pipeline has been given."""
        self.waiter = Wakeup()
        if not self.is_ready:
            await self.waiter.wait(self.deadline)
        return self.encode()


Reply = list[Part] | PendingReply


class Pipeline:
    """Requests and replies are charged to `account` for as long as they are in memory."""

    def __init__(self, connection: Connection, account: Account) -> None:
        self.pacer = Pacer()
        self.has_progressed = False  # set by each request handled and each reply sent
        self.is_sending = False
        self.muted_until = 0.0  # a handler may set this, and no request is read until then
        self._connection = connection
        self._account = account
        self._replies: deque[tuple[Reply, int]] = deque()
        self._unsent_replies = 0
        self._unsent_bytes = 0
        self._is_handling = False
        self._due = Wakeup()
        self._alarm_at = math.inf
        self._alarm_moved = Wakeup()
        self._sent = Wakeup()

    @property
    def is_working(self) -> bool:
        """Whether the client is waiting for us, and not we for the client."""
        return (self._is_handling or bool(self._replies)) and not self.is_sending

    async def run(self, handle: Callable[[bytearray], Awaitable[Reply | None]]) -> None:
        """Hand each frame to `handle`, one at a time, until the connection ends or fails."""
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._send_replies)
                nursery.start_soon(self._watch_deadlines)
                # An error that leaves a nursery ends up in a cycle, with all that its frames hold.
                with contextlib.suppress(ConnectionResetError):
                    await self._handle_all(handle)
                nursery.cancel_scope.cancel()
        finally:
            self._replies.clear()

    async def _handle_all(self, handle: Callable[[bytearray], Awaitable[Reply | None]]) -> None:
        while True:
            await self._handle_next(handle)
            if self.muted_until:
                await trio.sleep_until(self.muted_until)
                self.muted_until = 0.0
            while (
                self._unsent_replies >= _MAX_QUEUED_REPLIES
                or self._unsent_bytes >= _MAX_QUEUED_BYTES
            ):
                await self._sent.wait()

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
        if reply is None:
            return
        if isinstance(reply, PendingReply):
            reply.waiter = self._due
        self._unsent_replies += 1
        self._replies.append((reply, self._charge(reply)))
        if self._unsent_replies == 1 and self._is_due():
            if self._connection.has_frame:
                self._due.set()  # so that it shares a send with the replies to those
            else:
                await self._send_due()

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

    def _is_due(self) -> bool:
        """Whether the oldest reply can go. If not, `_due` is set when that may have changed."""
        if not self._replies:
            return False
        reply = self._replies[0][0]
        if isinstance(reply, list) or reply.is_ready:
            return True
        if reply.deadline < self._alarm_at:
            if reply.deadline <= trio.current_time():
                return True
            self._alarm_at = reply.deadline
            self._alarm_moved.set()
        return False

    async def _watch_deadlines(self) -> None:
        """Deadlines mostly rise and are seldom reached, so the alarm is left where it was."""
        while True:
            if not await self._alarm_moved.wait(self._alarm_at):
                self._alarm_at = math.inf
                self._due.set()

    async def _send_replies(self) -> None:
        while True:
            await self._due.wait()
            while self._is_due():
                await self._send_due()
                self._sent.set()

    async def _send_due(self) -> None:
        """Send the oldest reply, together with those that are ready behind it."""
        replies, account = self._replies, self._account
        parts: list[Part] = []
        count = total = 0
        while total < _MAX_QUEUED_BYTES and (not count or self._is_due()):
            reply, size = replies.popleft()
            if not isinstance(reply, list):
                reply = reply.encode()
                size += self._charge(reply)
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
