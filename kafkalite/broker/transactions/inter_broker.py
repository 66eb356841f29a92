"""One connection to each other broker, for one kind of request. Those that pile up while a call
is under way go together in the next.
"""

import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import trio

from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.model import BrokerInfo
from kafkalite.net.peer import PEER_FAILURES, Dialer, Peer
from kafkalite.net.wakeup import Wakeup

Request = TypeVar("Request")
Response = TypeVar("Response")

_CALL_TIMEOUT = 15.0


@dataclass
class _Batch(Generic[Request, Response]):
    requests: list[Request] = field(default_factory=list)
    responses: list[Response] = field(default_factory=list)
    waiters: list[Wakeup] = field(default_factory=list)
    is_done: bool = False

    def finish(self) -> None:
        self.is_done = True
        for waiter in self.waiters:
            waiter.set()
        self.waiters.clear()


@dataclass(slots=True)
class Sent(Generic[Request, Response]):
    """A request that is on its way."""

    _batch: _Batch[Request, Response]
    _index: int

    async def response(self, wakeup: Wakeup) -> Response | None:
        """None if there was none, in which case the request may or may not have arrived."""
        batch = self._batch
        while not batch.is_done:
            batch.waiters.append(wakeup)
            await wakeup.wait()
        return batch.responses[self._index] if self._index < len(batch.responses) else None


@dataclass
class _Destination(Generic[Request, Response]):
    """It lasts until the other broker's epoch changes."""

    broker: BrokerInfo
    next_batch: _Batch[Request, Response] = field(default_factory=_Batch)
    has_requests: Wakeup = field(default_factory=Wakeup)


@dataclass(eq=False)
class InterBrokerSender(Generic[Request, Response]):
    """`_call` sends requests to a peer. It is given a number that rises with every call."""

    _cache: MetadataCache
    _dialer: Dialer
    _nursery: trio.Nursery
    _call: Callable[[Peer, int, list[Request]], Awaitable[list[Response]]]

    def __post_init__(self) -> None:
        self._numbers = itertools.count()
        self._destinations: dict[tuple[int, int], _Destination[Request, Response]] = {}

    def send(self, broker_id: int, request: Request) -> Sent[Request, Response]:
        if not (broker := self._cache.brokers.get(broker_id)):
            return Sent(_Batch(is_done=True), 0)
        if not (destination := self._destinations.get((broker.id, broker.epoch))):
            destination = self._destinations[broker.id, broker.epoch] = _Destination(broker)
            self._nursery.start_soon(self._serve_while_live, destination)
        batch = destination.next_batch
        batch.requests.append(request)
        destination.has_requests.set()
        return Sent(batch, len(batch.requests) - 1)

    async def _serve_while_live(self, destination: _Destination[Request, Response]) -> None:
        """A broker that is paused or cut off never closes the connection, but it does expire."""
        broker = destination.broker
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._serve, destination)
            while (live := self._cache.brokers.get(broker.id)) and live.epoch == broker.epoch:
                await self._cache.wait_for_change()
            del self._destinations[broker.id, broker.epoch]
            nursery.cancel_scope.cancel()
        destination.next_batch.finish()

    async def _serve(self, destination: _Destination[Request, Response]) -> None:
        while True:
            await self._wait_for_requests(destination)
            batch = destination.next_batch
            try:
                with await self._dialer.dial(destination.broker.endpoints) as peer:
                    while True:
                        batch, destination.next_batch = destination.next_batch, _Batch()
                        with trio.fail_after(_CALL_TIMEOUT):
                            number = next(self._numbers)
                            batch.responses = await self._call(peer, number, batch.requests)
                        batch.finish()
                        await self._wait_for_requests(destination)
            except PEER_FAILURES:
                if batch is destination.next_batch:
                    destination.next_batch = _Batch()
            finally:
                batch.finish()

    async def _wait_for_requests(self, destination: _Destination[Request, Response]) -> None:
        while not destination.next_batch.requests:
            await destination.has_requests.wait()
