"""The server's side of a connection: replies leave in the order that their requests came.

Kafka reads one request at a time, so each `acks=all` produce waits out a replication round before
the next is read. Here a request may leave a `PendingReply` behind and let the next one start.

Requests are read, handled and answered in `turns`. The connection's own tasks do only what has to
wait: a request that has left its turn, a reply that the socket has no room for, and deadlines.
"""

import math
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

import trio
from mypy_extensions import mypyc_attr

from kafkalite.net.budget import Account
from kafkalite.net.connection import Connection, frame_cost
from kafkalite.net.network import Callback
from kafkalite.net.pacer import Pacer
from kafkalite.net.suspension import TO_TASK, TurnWakeup, resume
from kafkalite.net.turns import Turns
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.parts import Part

# A client that sends and never reads is left waiting here instead of filling our memory.
_MAX_QUEUED_REPLIES = 256
_MAX_QUEUED_BYTES = 4 * 1024 * 1024


@mypyc_attr(allow_interpreted_subclasses=True)
class PendingReply:
    """It is sent once it is ready or its deadline has passed. It has no task or timer of its own,
    since either would cost about as much as the append that it waits for.
    """

    __slots__ = ("deadline", "is_ready", "on_ready", "size")

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self.size = 1024  # roughly the memory that it holds while it waits
        self.is_ready = False
        self.on_ready: Callback | None = None

    def set_ready(self) -> None:
        self.is_ready = True
        if self.on_ready:
            self.on_ready()

    def encode(self) -> list[Part]:
        raise NotImplementedError

    async def finish(self) -> list[Part]:
        """For a reply that no pipeline has been given."""
        wakeup = Wakeup()
        self.on_ready = wakeup.set
        if not self.is_ready:
            await wakeup.wait(self.deadline)
        return self.encode()


Reply = list[Part] | PendingReply
Handling = Coroutine[Any, Any, Reply | None]


class Pipeline:
    """Requests and replies are charged to `account` for as long as they are in memory."""

    def __init__(self, connection: Connection, account: Account, turns: Turns) -> None:
        self.pacer = Pacer(turns)
        self.has_progressed = False  # set by each request handled and each reply sent
        self.muted_until = 0.0  # a handler may set this, and no request is read until then
        self._connection = connection
        self._account = account
        self._turns = turns
        self._handle: Callable[[bytearray], Handling] | None = None  # until it is stopped
        self._failure: Exception | None = None

        self._is_watching = False
        self._is_held = False  # whether the next request has to wait
        self._request: Handling | None = None  # that has begun, and had to wait
        self._request_cost = 0
        self._paused_until: float | None = None  # while that waits for a `new_wakeup`
        self._task_is_needed = Wakeup()

        self._replies: deque[tuple[Reply, int]] = deque()  # each with what it was charged
        self._unsent_replies = 0
        self._unsent_bytes = 0
        self._stuck: tuple[Sequence[Part], int, int] | None = None  # parts, replies and bytes
        self._is_stuck = Wakeup()
        self._sent = Wakeup()
        self._alarm_at = math.inf
        self._alarm_moved = Wakeup()

    @property
    def is_sending(self) -> bool:
        """Whether we are waiting for the client to read."""
        return self._stuck is not None

    @property
    def is_working(self) -> bool:
        """Whether the client is waiting for us, and not we for the client."""
        return (self._request is not None or bool(self._replies)) and not self.is_sending

    async def run(self, handle: Callable[[bytearray], Handling]) -> None:
        """Hand each frame to `handle`, one at a time, until the connection ends or fails."""
        self._handle = handle
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._send_slowly)
                nursery.start_soon(self._watch_deadlines)
                self._go_on()
                self._turns.read_later(self._read)  # TLS may have read past its handshake
                await self._work()
                nursery.cancel_scope.cancel()
        finally:
            self.stop()
            if self._request:
                self._request.close()
            self._request = self._failure = self._stuck = None
            self._replies.clear()

    def stop(self) -> None:
        """Handle no more requests. Cancelling `run` takes effect only after this turn."""
        self._handle, self._paused_until, self._is_held = None, None, True
        self._unwatch()

    async def drain(self) -> None:
        """Wait until every earlier request has been answered."""
        while self._unsent_replies:
            await self._turns.leave()
            await self._sent.wait()

    def new_wakeup(self) -> Wakeup:
        """The one thing that a request can wait for without leaving the turns."""
        return TurnWakeup(self._turns, self._continue)

    # Requests

    def _read(self) -> None:
        if self._is_held:
            self._unwatch()  # only now, as most clients send nothing until they are answered
            return
        connection, turns = self._connection, self._turns
        self.pacer.turn_ends = turns.ends_at
        try:
            frame = connection.receive_now()
            while frame is not None and self._handle:
                self._request_cost = frame_cost(frame)
                self._step(self._handle(frame))
                if self._is_held or not connection.has_more:
                    return
                if trio.current_time() > turns.ends_at:
                    turns.read_later(self._read)
                    return
                frame = connection.receive_now()
        except Exception as error:
            self._fail(error)

    def _step(self, request: Handling) -> bool:
        """Run a request until it has to wait, or has its reply. Returns whether it has."""
        try:
            reason = request.send(None)
        except StopIteration as end:
            self._finish(end.value)
            return True
        self._request, self._is_held = request, True
        if reason == TO_TASK:
            self._task_is_needed.set()
        else:
            assert isinstance(reason, float), "a handler must leave its turn before it waits"
            self._paused_until = reason
            self._set_alarm(reason)
        return False

    def _continue(self) -> None:
        if self._request is None or self._paused_until is None:
            return
        self._paused_until = None
        self.pacer.turn_ends = self._turns.ends_at
        try:
            if self._step(self._request):
                self._send_due()
                if self._must_rest():  # perhaps only now that the replies have been encoded
                    self._task_is_needed.set()
                else:
                    self._go_on()
        except Exception as error:
            self._fail(error)

    def _finish(self, reply: Reply | None) -> None:
        self._request, self.has_progressed = None, True
        self._account.release(self._request_cost)
        if reply is not None:
            if isinstance(reply, PendingReply):
                reply.on_ready, size = self._send_soon, reply.size
            else:
                size = _size_of(reply)
            self._replies.append((reply, size))
            self._unsent_replies += 1
            self._unsent_bytes += size
            self._account.charge(size)
            if self._turns.is_running and self._is_due():
                self._send_soon()
        if self._turns.is_running and self._must_rest():
            self._is_held = True
            self._task_is_needed.set()

    def _must_rest(self) -> bool:
        return (
            self.muted_until > 0
            or self._unsent_replies >= _MAX_QUEUED_REPLIES
            or self._unsent_bytes >= _MAX_QUEUED_BYTES
        )

    def _go_on(self) -> None:
        if self._handle is None:
            return
        self._is_held = False
        if not self._is_watching:
            self._is_watching = True
            self._connection.watch(self._read)
        if self._connection.has_more:
            self._turns.read_later(self._read)

    def _unwatch(self) -> None:
        if self._is_watching:
            self._is_watching = False
            self._connection.unwatch()

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        self.stop()
        self._task_is_needed.set()

    async def _work(self) -> None:
        while True:
            await self._task_is_needed.wait()
            # An error that leaves a nursery ends up in a cycle, with all that its frames hold.
            if self._failure and not isinstance(self._failure, ConnectionResetError):
                raise self._failure
            if self._handle is None:
                return
            if self._request and self._paused_until is None:
                self._finish(await resume(self._request))
                self._send_due()
            if self.muted_until:
                await trio.sleep_until(self.muted_until)
                self.muted_until = 0.0
            while self._must_rest():
                await self._sent.wait()
            if self._request is None:
                self._go_on()

    # Replies

    def _send_soon(self) -> None:
        self._turns.reply_soon(self._send_due)

    def _is_due(self) -> bool:
        """Whether the oldest reply can go. If not, it or the alarm will call `_send_soon`."""
        if not self._replies:
            return False
        reply = self._replies[0][0]
        if isinstance(reply, list) or reply.is_ready:
            return True
        if reply.deadline < self._alarm_at:
            if reply.deadline <= trio.current_time():
                return True
            self._set_alarm(reply.deadline)
        return False

    def _send_due(self) -> None:
        """Send the oldest reply if it is due, together with those that are ready behind it."""
        if self._stuck is not None:
            return
        parts: list[Part] = []
        count = charged = encoded = 0
        try:
            while charged + encoded < _MAX_QUEUED_BYTES and self._is_due():
                reply, size = self._replies.popleft()
                if not isinstance(reply, list):
                    reply = reply.encode()
                    encoded += _size_of(reply)
                parts += reply
                count += 1
                charged += size
            if not count:
                return
            rest = self._connection.send_now(parts)
        except Exception as error:
            self._replies.clear()  # none may go in the place of one that is lost
            self._fail(error)
            self._is_stuck.set()
            return
        if rest is None:
            self._note_sent(count, charged)
        else:
            self._stuck = rest, count, charged + encoded
            self._unsent_bytes += encoded
            self._account.charge(encoded)
            self._is_stuck.set()

    def _note_sent(self, count: int, charged: int) -> None:
        self.has_progressed = True
        self._unsent_replies -= count
        self._unsent_bytes -= charged
        self._account.release(charged)
        self._sent.set()
        if self._is_due():
            self._send_soon()

    async def _send_slowly(self) -> None:
        while True:
            await self._is_stuck.wait()
            if self._stuck is None:  # the send failed, and `_work` may be waiting for it
                assert self._failure
                raise self._failure
            await self._connection.send(self._stuck[0])
            count, charged = self._stuck[1:]
            self._stuck = None
            self._note_sent(count, charged)

    # Deadlines

    def _set_alarm(self, deadline: float) -> None:
        """Deadlines mostly rise and are seldom reached, so the alarm is left where it was."""
        if deadline < self._alarm_at:
            self._alarm_at = deadline
            self._alarm_moved.set()

    async def _watch_deadlines(self) -> None:
        while True:
            if not await self._alarm_moved.wait(self._alarm_at):
                self._alarm_at = math.inf
                self._send_soon()
                self._turns.reply_soon(self._continue)


def _size_of(parts: list[Part]) -> int:
    size = 0
    for part in parts:
        size += len(part)
    return size
