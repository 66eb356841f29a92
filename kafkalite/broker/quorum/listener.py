"""The controller listener: other voters, brokers' sessions, and Kafka's tools."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import msgspec
import trio

from kafkalite.broker.api.context import Disconnect
from kafkalite.broker.host import Host
from kafkalite.broker.log_throttle import LogThrottle
from kafkalite.broker.quorum.links import PING_INTERVAL
from kafkalite.broker.quorum.membership import change_voter
from kafkalite.broker.quorum.voter import Voter
from kafkalite.broker.quorum_config import QuorumConfig
from kafkalite.net.calls import Empty
from kafkalite.net.connection import BadFrame, Connection
from kafkalite.net.network import Listener, Socket
from kafkalite.net.peer import PEER_API_KEY, PeerRequest
from kafkalite.protocol.api import Api, read_request_header
from kafkalite.protocol.errors import ApiError, ErrorCode, MalformedMessage
from kafkalite.protocol.messages.add_raft_voter import ADD_RAFT_VOTER
from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersion, ApiVersionsResponse
from kafkalite.protocol.messages.describe_cluster import DESCRIBE_CLUSTER
from kafkalite.protocol.messages.describe_quorum import DESCRIBE_QUORUM
from kafkalite.protocol.messages.remove_raft_voter import REMOVE_RAFT_VOTER
from kafkalite.protocol.messages.sasl_authenticate import SASL_AUTHENTICATE
from kafkalite.protocol.messages.sasl_handshake import SASL_HANDSHAKE
from kafkalite.store.raft import admin, wire
from kafkalite.store.raft.link import QuorumClient
from kafkalite.store.raft.messages import Message
from kafkalite.store.raft.service import Client
from kafkalite.store.raft.wire import Stream

logger = logging.getLogger(__name__)

_MAX_STRANGERS = 128  # Past so many connections that have not logged in, the oldest is closed.
_MAX_CONNECTIONS = 4096
_LOGIN_TIMEOUT = 10.0
_IDLE_TIMEOUT = 600.0
_MAX_CALL_BYTES = 64 * 1024
_MAX_SESSION_FRAME_BYTES = 4 * 1024 * 1024
_MAX_RAFT_FRAME_BYTES = 512 * 1024 * 1024  # One entry holds all that a migration brings.
_MAX_UNSENT_BYTES = 256 * 1024 * 1024
_RAFT_DECODER = msgspec.msgpack.Decoder(Message)
_SESSION_DECODER = msgspec.msgpack.Decoder(wire.ToLeader)


class ControllerListener:
    def __init__(
        self, config: QuorumConfig, host: Host, voter: Voter, client: QuorumClient
    ) -> None:
        self._config, self._voter, self._client = config, voter, client
        self._strangers: dict[trio.CancelScope, None] = {}
        self._count = 0
        self._refusals = LogThrottle(logger, logging.WARNING)
        self._apis: dict[Api[Any, Any], Callable[[Any], Awaitable[Any]]] = {
            API_VERSIONS: self._versions,
            DESCRIBE_QUORUM: lambda request: admin.describe_quorum(client, request, host.now_ms()),
            DESCRIBE_CLUSTER: partial(admin.describe_controllers, client),
            ADD_RAFT_VOTER: partial(admin.add_voter, client),
            REMOVE_RAFT_VOTER: partial(admin.remove_voter, client),
        }

    async def accept(self, listener: Listener) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                nursery.start_soon(self._serve, await listener.accept())

    async def _serve(self, socket: Socket) -> None:
        security = self._config.security
        socket = security.wrap(socket) if security else socket
        self._count += 1
        try:
            with Connection(socket, _MAX_CALL_BYTES) as connection, trio.CancelScope() as scope:
                if self._count > _MAX_CONNECTIONS:
                    raise Disconnect("there is no room for it")
                if security:
                    await self._log_in(socket, connection, scope)
                while True:
                    scope.relative_deadline = _IDLE_TIMEOUT
                    await self._answer(await connection.receive(), connection, scope)
        except* (BadFrame, MalformedMessage, Disconnect) as group:
            message = "Closing the controller listener's connection from %s: %s"
            self._refusals.log(message, socket.peer, group.exceptions[0])
        except* OSError:
            pass
        except* Exception:
            message = "Closing the controller listener's connection from %s after an error"
            self._refusals.log(message, socket.peer, exc_info=True)
        finally:
            self._count -= 1

    async def _log_in(
        self, socket: Socket, connection: Connection, scope: trio.CancelScope
    ) -> None:
        from kafkalite.broker.server.login import Arrival, authenticate

        assert self._config.security
        if len(self._strangers) >= _MAX_STRANGERS:
            oldest = next(iter(self._strangers))
            del self._strangers[oldest]
            oldest.cancel()
        self._strangers[scope], scope.relative_deadline = None, _LOGIN_TIMEOUT
        try:
            arrival = Arrival(socket, connection, lambda _, request: self._versions(request))
            principal = await authenticate(arrival, self._config.security)
        finally:
            self._strangers.pop(scope, None)
        if (allowed := self._config.allowed_principals) is not None and principal not in allowed:
            raise Disconnect(f"{principal[:200]!r} is not in super.users")

    async def _versions(self, request: object) -> ApiVersionsResponse:
        has_sasl = self._config.security and self._config.security.mechanisms
        apis = list(self._apis)
        if has_sasl:
            apis += SASL_HANDSHAKE, SASL_AUTHENTICATE
        versions = [ApiVersion(api.key, api.versions[0], api.versions[-1]) for api in apis]
        return admin.with_features(ApiVersionsResponse(api_keys=versions))

    async def _answer(
        self, frame: bytearray, connection: Connection, scope: trio.CancelScope
    ) -> None:
        header = read_request_header(frame)
        if header.api_key == PEER_API_KEY:
            call = PeerRequest.read(frame)
            try:
                await self._answer_call(call, connection, scope)
            except ApiError as error:
                await connection.send(call.refuse(error))
            return
        key, version = header.api_key, header.api_version
        api = {each.key: each for each in self._apis}.get(key)
        if api is None or (version not in api.versions and key != API_VERSIONS.key):
            raise Disconnect(f"version {version} of API {key} is not served here, but by brokers")
        response = await self._apis[api](api.decode_request(frame, header))
        await connection.send(api.encode_response(response, version, header.correlation_id))

    async def _answer_call(
        self, call: PeerRequest, connection: Connection, scope: trio.CancelScope
    ) -> None:
        voter, cluster_id = self._voter, self._client.dialer.cluster_id
        if call.cluster_id != cluster_id:
            message = f"it is of cluster {cluster_id}, not {call.cluster_id}"
            raise ApiError(ErrorCode.INCONSISTENT_CLUSTER_ID, message)
        result: object = Empty()
        if call.name == wire.FIND_LEADER.name:
            result = voter.whereabouts()
        elif call.name == wire.DESCRIBE.name:
            result = voter.status()
        elif call.name == wire.CHANGE_VOTER.name:
            await change_voter(voter, self._client, call.arguments(wire.CHANGE_VOTER))
        elif call.name == wire.STREAM_RAFT.name:
            voter.meet(call.arguments(wire.STREAM_RAFT))
            connection.max_frame_bytes = _MAX_RAFT_FRAME_BYTES
            await connection.send(call.reply(result))
            await self._hear_voter(Stream(connection, _RAFT_DECODER), scope)
        elif call.name == wire.STREAM_SESSION.name:
            connection.max_frame_bytes = _MAX_SESSION_FRAME_BYTES
            await connection.send(call.reply(result))
            await self._hear_session(Stream(connection, _SESSION_DECODER), scope)
        else:
            raise ApiError(ErrorCode.UNSUPPORTED_VERSION, "it is a controller, and not a broker")
        await connection.send(call.reply(result))

    async def _hear_voter(self, stream: Stream, scope: trio.CancelScope) -> None:
        async def keep_pinging() -> None:
            while True:
                await trio.sleep(PING_INTERVAL)
                stream.put(wire.Ping())

        scope.deadline = float("inf")  # If the other end has gone, the pings fail.
        async with trio.open_nursery() as nursery:
            nursery.start_soon(stream.keep_sending)
            nursery.start_soon(keep_pinging)
            while True:
                self._voter.post(partial(self._voter.receive, await stream.receive()))

    async def _hear_session(self, stream: Stream, scope: trio.CancelScope) -> None:
        def send(message: wire.ToClient) -> None:
            stream.put(message)
            if stream.unsent_bytes > _MAX_UNSENT_BYTES:
                scope.cancel()

        voter, client = self._voter, Client(send, scope.cancel)
        voter.post(lambda _: voter.service.connect(client))
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(stream.keep_sending)
                while True:
                    voter.post(partial(voter.service.receive, client, await stream.receive()))
                    scope.relative_deadline = _IDLE_TIMEOUT
        finally:
            voter.post(lambda _: voter.service.disconnect(client))
