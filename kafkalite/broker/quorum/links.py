"""A voter's connections to the others. Each carries Raft's messages one way, and may lose them."""

import logging
from collections import deque
from collections.abc import Callable

import msgspec
import trio

from kafkalite.net.calls import PEER_FAILURES
from kafkalite.net.network import Address
from kafkalite.net.wakeup import Wakeup
from kafkalite.store.raft.link import QuorumClient
from kafkalite.store.raft.messages import Message
from kafkalite.store.raft.wire import STREAM_RAFT, Caller, Ping, Stream

logger = logging.getLogger(__name__)

PING_INTERVAL = 1.0  # The other end sends them. TCP alone can take minutes to recover.

_SILENT_AFTER = 3 * PING_INTERVAL
_FIRST_RETRY_DELAY = 0.005
_MAX_RETRY_DELAY = 0.25
_MAX_UNSENT_BYTES = 4 * 1024 * 1024
_MAX_WAITING = 8
_DECODER = msgspec.msgpack.Decoder(Ping)


class Link:
    def __init__(
        self,
        client: QuorumClient,
        own: Callable[[], Caller],
        address: Address,
        on_death: Callable[[], None],
    ) -> None:
        self.address = address
        self.scope = trio.CancelScope()
        self.should_retry = Wakeup()
        self._client, self._own, self._on_death = client, own, on_death
        self._stream: Stream | None = None
        self._waiting = deque[Message](maxlen=_MAX_WAITING)
        self._delay = _FIRST_RETRY_DELAY
        self._used_at = trio.current_time()
        self._problem: str | None = None

    @property
    def is_busy(self) -> bool:
        return trio.current_time() - self._used_at < _SILENT_AFTER

    def send(self, message: Message) -> None:
        self._used_at = trio.current_time()
        if not self._stream:
            self._waiting.append(message)
        elif self._stream.unsent_bytes < _MAX_UNSENT_BYTES:
            self._stream.put(message)

    async def run(self) -> None:
        with self.scope:
            while True:
                try:
                    await self._converse()
                except* PEER_FAILURES as group:
                    self._note(group.exceptions[0])
                self._stream = None
                await self.should_retry.wait(trio.current_time() + self._delay)
                self._delay = min(self._delay * 2, _MAX_RETRY_DELAY)

    def _note(self, error: Exception) -> None:
        if isinstance(error, ConnectionRefusedError):
            self._on_death()
        if not self._stream and (problem := str(error) or "it is silent") != self._problem:
            logger.info("Cannot reach the voter at %s: %s", self.address, problem)
            self._problem = problem

    async def _converse(self) -> None:
        with await self._client.dial(self.address) as peer, trio.fail_after(_SILENT_AFTER) as quiet:
            await peer.call(STREAM_RAFT, self._own())
            self._stream = stream = Stream(peer.connection, _DECODER)
            self._delay, self._problem = _FIRST_RETRY_DELAY, None
            while self._waiting:
                stream.put(self._waiting.popleft())
            async with trio.open_nursery() as nursery:
                nursery.start_soon(stream.keep_sending)
                while True:
                    await stream.receive()
                    quiet.relative_deadline = _SILENT_AFTER
