"""An `EmbeddedZooKeeper` on a thread of its own, for clients that each have their own trio loop."""

import contextlib
import math
import threading
from collections.abc import AsyncIterator, Callable
from functools import partial

import trio

from kafkalite.store.embedded import EmbeddedZooKeeper
from kafkalite.store.interface import Store, Unreachable
from kafkalite.store.session import Change, Reply, Request, Session
from kafkalite.store.tree import Tree


def _post(loop: trio.lowlevel.TrioToken, action: Callable[[], object]) -> None:
    with contextlib.suppress(trio.RunFinishedError):
        loop.run_sync_soon(action)


class ThreadedZooKeeper:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._server = EmbeddedZooKeeper(tree=tree)
        started = threading.Event()
        self._thread = threading.Thread(
            target=trio.run, args=(self._run, started), name="kafkalite-store", daemon=True
        )
        self._thread.start()
        started.wait()

    @property
    def is_running(self) -> bool:
        """It ends by itself if a durable tree cannot be written."""
        return self._thread.is_alive()

    def close(self) -> None:
        _post(self._loop, self._nursery.cancel_scope.cancel)
        self._thread.join()

    def znodes(self, root: str) -> dict[str, bytes]:
        return trio.from_thread.run_sync(self._tree.walk, root, trio_token=self._loop)

    async def _run(self, started: threading.Event) -> None:
        self._loop = trio.lowlevel.current_trio_token()
        async with trio.open_nursery() as self._nursery:
            started.set()
            await trio.sleep_forever()


class ThreadedClient:
    """One machine's link to a `ThreadedZooKeeper`. Any thread may break it."""

    def __init__(
        self, server: ThreadedZooKeeper, session_timeout: float, connection_timeout: float
    ) -> None:
        self._server = server
        self._post = partial(_post, server._loop)
        self._client = server._server.client(session_timeout, connection_timeout=math.inf)
        self._connection_timeout = connection_timeout
        self._cut_for: set[str] = set()
        self._is_dead = False

    @contextlib.asynccontextmanager
    async def __call__(self) -> AsyncIterator[Store]:
        """A `Connector`."""
        session = Session()
        relay, holding = _Relay(session, self._post), trio.CancelScope()

        async def hold() -> None:
            with holding:
                async with self._client.connect(relay):
                    await trio.sleep_forever()

        self._post(partial(self._server._nursery.start_soon, hold))
        try:
            with trio.move_on_after(self._connection_timeout) as opening:
                await session.wait_connected()
            if opening.cancelled_caught:
                raise Unreachable(
                    f"cannot reach the embedded store within {self._connection_timeout:g} s"
                )
            yield session
        finally:
            session.close()
            if not self._is_dead:  # a crashed machine closes no session
                self._post(holding.cancel)

    def cut(self, reason: str) -> None:
        """The link stays cut until it has been healed for every reason."""
        self._post(partial(self._cut_for.add, reason))
        self._post(self._client.cut)

    def heal(self, reason: str) -> None:
        def heal() -> None:
            self._cut_for.discard(reason)
            if not self._cut_for:
                self._client.heal()

        self._post(heal)

    def crash(self, linger: float) -> None:
        """The machine has died. Its session starts to time out only after `linger` seconds."""

        async def crash() -> None:
            await trio.sleep(linger)
            self._client.crash()

        self._is_dead = True
        self._post(partial(self._server._nursery.start_soon, crash))


class _Relay(Session):
    """Stands in on the server's loop for a session on the client's, and passes on each event."""

    def __init__(self, owner: Session, to_server: Callable[[Callable[[], object]], None]) -> None:
        super().__init__()
        self._owner = owner
        self._to_owner = partial(_post, trio.lowlevel.current_trio_token())
        self._to_server = to_server

    def on_connected(
        self, session_id: int, timeout: float, send: Callable[[Request], None]
    ) -> None:
        def send_across(request: Request) -> None:
            self._to_server(partial(send, request))

        super().on_connected(session_id, timeout, send)
        self._to_owner(partial(self._owner.on_connected, session_id, timeout, send_across))

    def on_reply(self, reply: Reply) -> None:
        self._to_owner(partial(self._owner.on_reply, reply))

    def on_change(self, change: Change, path: str) -> None:
        self._to_owner(partial(self._owner.on_change, change, path))

    def on_disconnected(self) -> None:
        self._to_owner(self._owner.on_disconnected)

    def on_expired(self) -> None:
        super().on_expired()
        self._to_owner(self._owner.on_expired)
