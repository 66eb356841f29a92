"""A client's open connections.

A broker serves a connection's requests in order, so a waiting fetch or join would hold up a
heartbeat behind it. Each call therefore has a connection to itself, and returns it for reuse.
Clients that share their connections share those that are idle, and each watches over its own calls.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

import trio

from kafkalite.client._connection import BrokerConnection
from kafkalite.client._errors import UnavailableError
from kafkalite.client._security import Security
from kafkalite.net.network import Address, Network
from kafkalite.protocol.api import Api, Request, Response

_MAX_IDLE_PER_BROKER = 4


@dataclass
class _Shared:
    """Each idle connection comes with its number, which says how old it is."""

    idle: dict[Address, list[tuple[int, BrokerConnection]]] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=itertools.count)
    users: set["Pool"] = field(default_factory=set)
    loop: object = None

    def admit(self, user: "Pool") -> None:
        if user not in self.users:
            loop = trio.lowlevel.current_trio_token()
            if self.users and loop is not self.loop:
                raise RuntimeError("clients share connections only in the trio form, on one loop")
            self.users.add(user)
            self.loop = loop


class Pool:
    def __init__(self, network: Network, client_id: str, security: Security | None) -> None:
        self._network = network
        self._client_id = client_id
        self._security = security
        self._in_use: dict[BrokerConnection, int] = {}  # with their numbers
        self._kept: dict[Address, BrokerConnection] = {}
        self._shared = _Shared()

    def on(self, network: Network) -> "Pool":
        """Another, which logs in as this one does."""
        return Pool(network, self._client_id, self._security)

    def share(self) -> "Pool":
        """For another client on the same loop."""
        other = self.on(self._network)
        other._shared = self._shared
        return other

    async def call(
        self,
        address: Address,
        api: Api[Request, Response],
        request: Request,
        *,
        wait: float = 0,
        oldest: int = 0,
        newest: int | None = None,
        is_in_session: bool = False,
    ) -> Response:
        """Calls in a fetch session keep their connection, since a broker may tie the two."""
        self._shared.admit(self)
        idle = self._shared.idle.setdefault(address, [])
        if is_in_session and address in self._kept:
            connection = self._kept.pop(address)
        elif idle:
            number, connection = idle.pop(0 if is_in_session else -1)
            self._in_use[connection] = number
        else:
            connection = await self.connect(address)
        try:
            if connection.must_renew_login:
                await connection.renew_login()
            await connection.send(api, request, wait=wait, oldest=oldest, newest=newest)
            response = await connection.receive(api)
        except BaseException as error:
            self.discard(connection)
            # The others most likely broke with it, and each would cost an attempt to find out.
            if isinstance(error, UnavailableError):
                self.discard_idle(address)
            raise
        if is_in_session:
            self._kept[address] = connection
            return response
        # The newest goes first: a coordinator takes a request on an older one for a delayed copy.
        idle.append((self._in_use.pop(connection), connection))
        idle.sort()
        if len(idle) > _MAX_IDLE_PER_BROKER:
            idle.pop(0)[1].close()
        return response

    async def connect(self, address: Address) -> BrokerConnection:
        """A new connection, which the caller must `discard`."""
        connection = BrokerConnection(address, self._client_id, self._security)
        self._in_use[connection] = next(self._shared.numbers)
        try:
            await connection.open(self._network)
        except BaseException:
            self.discard(connection)
            raise
        return connection

    def discard(self, connection: BrokerConnection) -> None:
        connection.close()
        del self._in_use[connection]

    def discard_idle(self, address: Address) -> None:
        if kept := self._kept.pop(address, None):
            self.discard(kept)
        while idle := self._shared.idle.get(address):
            idle.pop()[1].close()

    def due_before(self, time: float) -> list[BrokerConnection]:
        """The connections that still owe a response that was due by then."""
        return [connection for connection in self._in_use if connection.due_at < time]

    def close(self) -> None:
        for connection in self._in_use:
            connection.close()
        self._shared.users.discard(self)
        if not self._shared.users:
            for address in self._shared.idle:
                self.discard_idle(address)
