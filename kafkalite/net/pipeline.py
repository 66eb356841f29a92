"""The server's side of a connection: replies leave in the order that their requests came.

Kafka reads one request at a time, so each `acks=all` produce waits out a replication round before
the next is read. Here a request may leave a `PendingReply` behind and let the next one start.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable

import trio

from kafkalite.net.connection import Connection
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.parts import Part

# A client that sends and never reads is left waiting here instead of filling our memory.
_MAX_QUEUED_REPLIES = 256


class PendingReply(ABC):
    @abstractmethod
    def is_ready(self) -> bool:
        """Whether `finish` can return without waiting."""

    @abstractmethod
    async def finish(self) -> list[Part]: ...


Reply = list[Part] | PendingReply


class Pipeline:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._replies: deque[Reply] = deque()
        self._sending = False
        self._queued = Wakeup()
        self._sent = Wakeup()

    async def run(self, handle: Callable[[bytearray], Awaitable[Reply | None]]) -> None:
        """Hand each frame to `handle`, one at a time, until the connection fails."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._send_replies)
            while True:
                reply = await handle(await self._connection.receive())
                if reply is not None:
                    self._replies.append(reply)
                    self._queued.set()
                while len(self._replies) >= _MAX_QUEUED_REPLIES:
                    await self._sent.wait()

    async def drain(self) -> None:
        """Wait until every earlier request has been answered."""
        while self._replies or self._sending:
            await self._sent.wait()

    async def _send_replies(self) -> None:
        replies = self._replies
        while True:
            while not replies:
                await self._queued.wait()
            self._sending = True
            parts: list[Part] = []
            # Wait for the oldest reply, then send it together with those that are ready behind it.
            while replies and (not parts or isinstance(replies[0], list) or replies[0].is_ready()):
                reply = replies[0]
                parts += reply if isinstance(reply, list) else await reply.finish()
                replies.popleft()
            await self._connection.send(parts)
            self._sending = False
            self._sent.set()
