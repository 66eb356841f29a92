"""A client's open connections.

A broker serves a connection's requests in order, so a waiting fetch or join would hold up a
heartbeat behind it. Each call therefore has a connection to itself, and returns it for reuse.
"""

from kafkalite.client._connection import BrokerConnection
from kafkalite.client._errors import UnavailableError
from kafkalite.client._security import Security
from kafkalite.net.network import Address, Network
from kafkalite.protocol.api import Api, Request, Response

_MAX_IDLE_PER_BROKER = 4


class Pool:
    def __init__(self, network: Network, client_id: str, security: Security | None) -> None:
        self._network = network
        self._client_id = client_id
        self._security = security
        self._open: list[BrokerConnection] = []
        self._idle: dict[Address, list[BrokerConnection]] = {}

    async def call(
        self,
        address: Address,
        api: Api[Request, Response],
        request: Request,
        *,
        wait: float = 0,
        oldest: int = 0,
        newest: int | None = None,
    ) -> Response:
        idle = self._idle.setdefault(address, [])
        connection = idle.pop() if idle else await self.connect(address)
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
        # The newest goes first: a coordinator takes a request on an older one for a delayed copy.
        idle.append(connection)
        idle.sort(key=self._open.index)
        if len(idle) > _MAX_IDLE_PER_BROKER:
            self.discard(idle.pop(0))
        return response

    async def connect(self, address: Address) -> BrokerConnection:
        """A new connection, which the caller must `discard`."""
        connection = BrokerConnection(address, self._client_id, self._security)
        self._open.append(connection)
        try:
            await connection.open(self._network)
        except BaseException:
            self.discard(connection)
            raise
        return connection

    def discard(self, connection: BrokerConnection) -> None:
        connection.close()
        self._open.remove(connection)

    def discard_idle(self, address: Address) -> None:
        while idle := self._idle.get(address):
            self.discard(idle.pop())

    def due_before(self, time: float) -> list[BrokerConnection]:
        """The connections that still owe a response that was due by then."""
        return [connection for connection in self._open if connection.due_at < time]

    def close(self) -> None:
        for connection in self._open:
            connection.close()
