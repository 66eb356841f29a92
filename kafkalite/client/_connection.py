"""A connection to one broker, which speaks each API at the newest version that both sides know."""

import math
import os
import socket
import ssl
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import trio

from kafkalite import __version__
from kafkalite.client._errors import (
    AuthenticationError,
    KafkaError,
    UnavailableError,
    check,
    refusal,
)
from kafkalite.client._security import Security
from kafkalite.net.connection import BadFrame, Connection
from kafkalite.net.network import Address, Buffer, Network, Socket
from kafkalite.protocol.api import Api, Request, Response, read_correlation_id
from kafkalite.protocol.errors import ErrorCode, MalformedMessage
from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest

_CONNECT_TIMEOUT = 5.0
_LOGIN_TIMEOUT = 10.0
_RENEW_LOGIN_AFTER = 0.8  # of its lifetime
# Text read as a length is above this, so a web server on the port is found out at once.
_MAX_RESPONSE_BYTES = 2**30

# Where the client cannot use every version. The older lack something that it relies on, and the
# newer name their subjects in another way. Kafka has had all of these since 2.4.
_OLDEST = {
    "Produce": 3,
    "Fetch": 4,
    "ListOffsets": 2,
    "Metadata": 4,
    "OffsetCommit": 2,
    "OffsetFetch": 2,
    "JoinGroup": 5,
    "LeaveGroup": 3,
    "CreateTopics": 4,
    "DescribeConfigs": 1,
    "ElectLeaders": 1,
}
_NEWEST = {"Fetch": 13, "OffsetFetch": 7, "FindCoordinator": 3, "DeleteTopics": 5}


class _Unanswered(NamedTuple):
    correlation_id: int
    version: int
    due_at: float


class BrokerConnection:
    """Requests may be pipelined. After a failure or a cancellation, close the connection."""

    def __init__(self, address: Address, client_id: str, security: Security | None) -> None:
        self.address = address
        self._client_id = client_id
        self._credentials = security._credentials if security else None
        self._connection: Connection | None = None
        self._plain: Socket | None = None  # the socket, if no TLS lies between
        self._versions = {API_VERSIONS.key: API_VERSIONS.versions}
        self._unanswered: deque[_Unanswered] = deque()
        self._sent = 0
        self._renew_login_at = math.inf
        self._muted_until = 0.0  # a broker that throttles us reads nothing until then (KIP-219)
        self._is_new = True
        self._has_served = False
        self._abandoned = False

    @property
    def due_at(self) -> float:
        """When a healthy broker would have answered the oldest request."""
        return max(self._unanswered[0].due_at, self._muted_until) if self._unanswered else math.inf

    @property
    def must_renew_login(self) -> bool:
        """A broker hangs up on the first request after a login's lifetime."""
        return self._renew_login_at < math.inf and trio.current_time() >= self._renew_login_at

    async def open(self, network: Network) -> None:
        try:
            with trio.fail_after(_CONNECT_TIMEOUT):
                stream = await network.connect(self.address)
        except (OSError, UnicodeError, trio.TooSlowError) as error:
            raise UnavailableError(f"{self.address} {_why_unreachable(error)}") from None
        except Exception as error:  # such as from a test library that forbids sockets
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            raise KafkaError(f"Cannot connect to {self.address}: {cause!r}.") from error
        await self._enter(stream)
        self._plain = None if self._credentials and self._credentials.tls else stream
        # A broker that finds the first request too new replies with the versions to try instead.
        for _ in range(2):
            response = await self.call(API_VERSIONS, ApiVersionsRequest("kafkalite", __version__))
            for api in response.api_keys:
                self._versions[api.api_key] = range(api.min_version, api.max_version + 1)
            if response.error_code != ErrorCode.UNSUPPORTED_VERSION:
                break
        self._is_new = False
        check(response.error_code, f"agree on versions with {self.address}")

    async def _enter(self, stream: Socket) -> None:
        if not self._credentials:
            self._connection = Connection(stream, _MAX_RESPONSE_BYTES)
            return
        from kafkalite.net.login import LoginRefused

        try:
            with trio.fail_after(_LOGIN_TIMEOUT):
                tls_only = replace(self._credentials, login=None)
                self._connection = await tls_only.present(stream, _MAX_RESPONSE_BYTES)
                await self._log_in()
        except LoginRefused as error:
            raise AuthenticationError(f"Cannot log in to {self.address}: {error}.") from None
        except trio.TooSlowError:
            raise UnavailableError(f"{self.address} did not answer") from None
        except OSError as error:
            raise self._broken(error) from None

    async def _log_in(self) -> None:
        if self._connection and self._credentials and (login := self._credentials.login):
            began_at = trio.current_time()
            self._renew_login_at = began_at + await login.run(self._connection) * _RENEW_LOGIN_AFTER

    async def renew_login(self) -> None:
        """No request may be under way."""
        try:
            with trio.fail_after(_LOGIN_TIMEOUT):
                await self._log_in()
        except (OSError, trio.TooSlowError):
            # If the password is no longer good, the next connection will say so.
            raise UnavailableError(f"{self.address} did not renew the login") from None

    async def call(self, api: Api[Request, Response], request: Request) -> Response:
        await self.send(api, request)
        return await self.receive(api)

    async def send(
        self,
        api: Api[Request, Response],
        request: Request,
        *,
        wait: float = 0,
        oldest: int = 0,
        newest: int | None = None,
        is_answered: bool = True,
    ) -> None:
        """`wait` is how long the request allows the broker to hold it."""
        version = self._choose_version(api, oldest, newest)
        await self.write(self._encode(api, request, version, trio.current_time() + wait))
        if not is_answered:
            self._unanswered.pop()

    def can_send_now(self, now: float) -> bool:
        return self._plain is not None and now < self._renew_login_at

    def send_now(
        self, api: Api[Request, Response], request: Request, now: float
    ) -> Sequence[Buffer] | None:
        """As `send`, without trio. What it returns has not gone, and must be given to `write`."""
        assert self._plain
        buffers = self._encode(api, request, self._choose_version(api, 0, None), now)
        try:
            return self._plain.send_now(buffers)
        except OSError:
            return buffers  # `write` will fail in the same way, and say why.

    async def write(self, buffers: Sequence[Buffer]) -> None:
        assert self._connection
        try:
            await self._connection.send(buffers)
        except OSError as error:
            raise self._broken(error) from None

    def _encode(
        self, api: Api[Request, Response], request: Request, version: int, due_at: float
    ) -> list[Buffer]:
        self._sent = (self._sent + 1) % 2**31
        parts = api.encode_request(request, version, self._sent, self._client_id)
        self._unanswered.append(_Unanswered(self._sent, version, due_at))
        return parts

    async def receive(self, api: Api[Request, Response]) -> Response:
        """The response to the oldest unanswered request."""
        assert self._connection
        try:
            frame = await self._connection.receive()
            asked = self._unanswered.popleft() if self._unanswered else None
            if not asked or asked.correlation_id != read_correlation_id(frame):
                raise BadFrame("the response answers no request")
            self._has_served |= api is not API_VERSIONS
            response = api.decode_response(frame, asked.version)
            if throttle_ms := getattr(response, "throttle_time_ms", 0):
                self._muted_until = trio.current_time() + throttle_ms / 1000
            return response
        except (OSError, MalformedMessage) as error:
            raise self._broken(error) from None

    def abandon(self) -> None:
        """Give up on a silent broker, which fails whatever is waiting for it."""
        self._abandoned = True
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _choose_version(self, api: Api[Request, Response], oldest: int, newest: int | None) -> int:
        theirs = self._versions.get(api.key, range(0))
        version = min(theirs.stop - 1, _NEWEST.get(api.name, api.versions[-1]))
        if newest is not None:
            version = min(version, newest)
        if version < max(theirs.start, oldest, _OLDEST.get(api.name, 0)):
            raise refusal(
                ErrorCode.UNSUPPORTED_VERSION,
                f"use {api.name}",
                f"The broker at {self.address} serves no version of it that this client can use",
            )
        return version

    def _broken(self, error: Exception) -> KafkaError:
        if self._abandoned:
            return UnavailableError(f"{self.address} stopped answering")
        if isinstance(error, ssl.SSLError) and self._is_new:
            from kafkalite.net.tls_errors import explain_tls_failure

            return AuthenticationError(f"Cannot use {self.address}: {explain_tls_failure(error)}.")
        if isinstance(error, BadFrame | MalformedMessage):
            return UnavailableError(f"{self.address} does not speak Kafka's protocol")
        return UnavailableError(f"{self.address} closed the connection{self._hint()}")

    def _hint(self) -> str:
        """A broker that is spoken to in the wrong way can only hang up."""
        credentials = self._credentials
        if self._is_new and credentials and credentials.tls:
            return " at once (it may not use TLS, or may want a client certificate)"
        if self._is_new:
            return " at once (it may use TLS, or it may be ZooKeeper's port, not a broker's)"
        if self._has_served or (credentials and credentials.login):
            return ""
        return " (it may want a SASL login)"


def _why_unreachable(error: Exception) -> str:
    if isinstance(error, ConnectionRefusedError):
        return "refused the connection"
    if isinstance(error, socket.gaierror | UnicodeError):
        return "has a host name that does not resolve"
    if isinstance(error, OSError) and error.errno:
        return f"cannot be reached ({os.strerror(error.errno)})"
    return "did not answer"
