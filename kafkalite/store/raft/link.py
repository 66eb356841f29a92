"""A broker's side of the quorum: finding its leader, and keeping a session there."""

import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable

import msgspec
import trio

from kafkalite.net.calls import PEER_FAILURES, Empty, failure_of
from kafkalite.net.connection import BadFrame
from kafkalite.net.network import Address
from kafkalite.net.peer import Dialer, Peer
from kafkalite.store.interface import NoQuorum, Store
from kafkalite.store.raft import wire
from kafkalite.store.raft.wire import FIND_LEADER, STREAM_SESSION, Goodbye, Hello, Ping, Stream
from kafkalite.store.session import Change, Request, Session

_FIRST_RETRY_DELAY = 0.01
_MAX_RETRY_DELAY = 0.5
_CALL_TIMEOUT = 5.0
_CLOSE_TIMEOUT = 1.0
_PINGS_PER_SESSION = 6
_SILENT = "it does not answer"
_DECODER = msgspec.msgpack.Decoder(wire.ToClient)


class QuorumClient:
    def __init__(
        self, dialer: Dialer, addresses: Iterable[Address], owner: int, nursery: trio.Nursery
    ) -> None:
        self.addresses = dict.fromkeys(addresses, _SILENT)  # with what each last said
        self.dialer = dialer
        self._owner = owner
        self._nursery = nursery

    def learn_of(self, addresses: Iterable[Address]) -> None:
        for address in addresses:
            self.addresses.setdefault(address, _SILENT)

    async def dial(self, address: Address) -> Peer:
        return await self.dialer.dial({self.dialer.listener_name: address})

    async def dial_leader(self) -> Peer:
        """It asks every server at once, so that one which is silent costs no time."""
        found: list[Peer] = []
        asked: set[Address] = set()

        def ask_all() -> None:
            for address in self.addresses:
                if address not in asked:
                    asked.add(address)
                    nursery.start_soon(ask, address)

        async def ask(address: Address) -> None:
            found.append(await self._wait_until_serving(address, ask_all))
            nursery.cancel_scope.cancel()

        try:
            async with trio.open_nursery() as nursery:
                ask_all()
            return found.pop()
        finally:
            for peer in found:
                peer.connection.close()

    async def _wait_until_serving(self, address: Address, on_news: Callable[[], None]) -> Peer:
        started = trio.current_time()

        async def pause() -> None:
            delay = (trio.current_time() - started) / 4
            await trio.sleep(min(max(delay, _FIRST_RETRY_DELAY), _MAX_RETRY_DELAY))

        while True:
            try:
                with contextlib.ExitStack() as unless_found:
                    peer = unless_found.enter_context(await self.dial(address))
                    while not await self._is_serving(address, peer):
                        on_news()
                        await pause()
                    unless_found.pop_all()
                    return peer
            except PEER_FAILURES as error:
                self.addresses[address] = str(error) or _SILENT
            await pause()

    async def _is_serving(self, address: Address, peer: Peer) -> bool:
        with trio.fail_after(_CALL_TIMEOUT):
            answer = await peer.call(FIND_LEADER, Empty())
        self.learn_of(member.address for member in answer.members.values())
        is_founding = not all(member.incarnation for member in answer.members.values())
        waiting = "it waits for every voter's first start" if is_founding else "it does not lead"
        self.addresses[address] = "it leads" if answer.is_serving else waiting
        return answer.is_serving

    def explain(self, waited: float) -> str:
        said = "; ".join(f"{address}: {what}" for address, what in self.addresses.items())
        return f"The quorum had no leader to be reached within {waited:g} s ({said})"

    @contextlib.asynccontextmanager
    async def connect(self, timeout: float, patience: float) -> AsyncIterator[Store]:
        """A `Connector`, once it has its arguments."""
        link = _Link(self, Hello(0, self._owner, timeout))
        self._nursery.start_soon(link.run)
        try:
            with trio.move_on_after(patience) as opening:
                await link.session.wait_connected()
            if opening.cancelled_caught:
                raise NoQuorum(self.explain(patience))
            yield link.session
        finally:
            await link.close()


class _Link:
    def __init__(self, client: QuorumClient, hello: Hello) -> None:
        self.session = Session()
        self.session.name = "KRaft"
        self._client = client
        self._hello = hello
        self._unanswered: deque[Request] = deque()
        self._stream: Stream | None = None
        self._scope, self._ended = trio.CancelScope(), trio.Event()

    async def run(self) -> None:
        try:
            with self._scope:
                while not self.session.ended:
                    with await self._client.dial_leader() as peer:
                        await failure_of(self._converse(peer))
                    self._stream = None
                    if self.session.is_connected:
                        self.session.on_disconnected()
                    else:
                        await trio.sleep(_FIRST_RETRY_DELAY)
        finally:
            self._ended.set()

    async def close(self) -> None:
        """Over a dead link the leader never hears of it, and waits out the timeout."""
        self.session.close()
        if self._stream:
            self._stream.put(Goodbye())
            with trio.move_on_after(_CLOSE_TIMEOUT, shield=True):
                await self._ended.wait()
        self._scope.cancel()

    async def _converse(self, peer: Peer) -> None:
        hello = self._hello
        # A silent leader is left in time to reach the next before the session expires.
        patience = hello.timeout / 2
        with trio.fail_after(patience) as silence:
            await peer.call(STREAM_SESSION, Empty())
            self._stream = stream = Stream(peer.connection, _DECODER)
            stream.put(Hello(self.session.session_id, hello.owner, hello.timeout))
            async with trio.open_nursery() as nursery:
                nursery.start_soon(stream.keep_sending)
                nursery.start_soon(self._keep_pinging, stream)
                while not isinstance(message := await stream.receive(), Goodbye):
                    silence.relative_deadline = patience
                    self._on_message(message, stream)
                self.session.on_expired()
                nursery.cancel_scope.cancel()

    async def _keep_pinging(self, stream: Stream) -> None:
        while True:
            await trio.sleep(self._hello.timeout / _PINGS_PER_SESSION)
            stream.put(Ping())

    def _on_message(self, message: wire.ToClient, stream: Stream) -> None:
        def send(request: Request) -> None:
            self._unanswered.append(request)
            stream.put(wire.from_request(request))

        if isinstance(message, wire.Welcome):
            self._unanswered.clear()
            self.session.on_connected(message.session_id, self._hello.timeout, send)
        elif isinstance(message, wire.Answer | wire.Failure):
            self.session.on_reply(wire.to_reply(message, self._unanswered.popleft()))
        elif isinstance(message, Ping):
            self._client.learn_of(message.members)
        elif isinstance(message, wire.Event):
            if message.change not in Change.__members__:
                raise BadFrame(f"the quorum tells of an unknown change, {message.change!r}")
            self.session.on_change(Change[message.change], message.path)
