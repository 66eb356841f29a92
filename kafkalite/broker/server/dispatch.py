"""Accepting connections, and passing each request on them to its handler."""

from functools import partial
from typing import TYPE_CHECKING

import trio

from kafkalite.broker.api import peer
from kafkalite.broker.api.authorization import Caller
from kafkalite.broker.api.context import Context, Disconnect, Services
from kafkalite.broker.network.connections import Channel
from kafkalite.net.connection import BadFrame
from kafkalite.net.network import Listener
from kafkalite.net.peer import PEER_API_KEY, PeerRequest
from kafkalite.net.pipeline import Reply
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.api import read_request_header
from kafkalite.protocol.errors import ApiError, MalformedMessage
from kafkalite.protocol.messages.api_versions import API_VERSIONS
from kafkalite.protocol.messages.produce import PRODUCE

if TYPE_CHECKING:
    from kafkalite.broker.security.listeners import ListenerSecurity

# Only records need more, and the other requests' strings are copied and often echoed.
MAX_OTHER_REQUEST_BYTES = 16 * 1024 * 1024


async def accept_connections(
    listener: Listener, listener_name: str, security: "ListenerSecurity | None", services: Services
) -> None:
    connections = services.connections
    async with trio.open_nursery() as nursery:
        while True:
            socket = await listener.accept()
            if security:
                channel = connections.accept_unauthenticated(security.wrap(socket))
            else:
                channel = connections.accept(socket)
            nursery.start_soon(_serve, channel, listener_name, security, services)


async def _serve(
    channel: Channel, listener_name: str, security: "ListenerSecurity | None", services: Services
) -> None:
    """Whatever goes wrong on a connection ends that connection, and nothing else."""
    connections, address = services.connections, channel.socket.peer
    context = Context(
        services,
        listener_name,
        address,
        turns=connections.turns,
        new_wakeup=channel.pipeline.new_wakeup,
        pacer=channel.pipeline.pacer,
        has_hung_up=channel.socket.has_hung_up,
        opened_at=trio.current_time(),
    )
    try:
        with channel.scope, channel.connection:
            if security:
                from kafkalite.broker.server.login import log_in

                context.principal = await log_in(channel, security, context)
                if not connections.admit(channel):
                    return
            await channel.pipeline.run(partial(_dispatch, context, channel))
    except* (BadFrame, MalformedMessage, Disconnect) as group:
        connections.close(channel, str(group.exceptions[0]))
    except* OSError:
        pass
    except* Exception:
        message = "Closing the connection from %s after an unexpected error"
        connections.failures.log(message, address, exc_info=True)
    finally:
        connections.remove(channel)
        channel.account.close()
        services.fetch_sessions.close(context)
        if context.login:
            services.logins.remove(context.login)


async def _dispatch(context: Context, channel: Channel, frame: bytearray) -> Reply | None:
    services = context.services
    header = read_request_header(frame)
    key, version = header.api_key, header.api_version
    if key == PEER_API_KEY:
        if context.listener_name != services.dialer.listener_name:
            raise Disconnect("brokers' calls are served only on the inter-broker listener")
        call = PeerRequest.read(frame)
        if services.acls and (refusal := _unless_a_broker(call, context, channel)):
            return refusal
        if call.cluster_id == services.cache.cluster_id:
            services.connections.place_broker(channel)
        return await peer.handle(context, call)
    if not (channel.is_placed or services.connections.place_client(channel)):
        raise Disconnect("there is no room for it")
    handler = services.handlers.get(key)
    if handler is None or (version not in handler.api.versions and key != API_VERSIONS.key):
        raise Disconnect(f"version {version} of API {key} is not served")
    if not services.has_joined:
        await context.turns.leave()
        await services.wait_until_joined()
    if key != PRODUCE.key:
        await channel.pipeline.drain()  # so that it sees all that came before it, as in Kafka
        if len(frame) > MAX_OTHER_REQUEST_BYTES:
            raise Disconnect(f"only Produce may have over {MAX_OTHER_REQUEST_BYTES} bytes")

    context.header = header
    try:
        return await handler.serve(frame, context, channel)
    except (Disconnect, MalformedMessage):
        await channel.pipeline.drain()  # or the client would send again what has been stored
        raise


def _unless_a_broker(call: PeerRequest, context: Context, channel: Channel) -> Reply | None:
    """Whoever lacks ClusterAction stays a client, within the limits on clients."""
    code = Caller(context, "a broker's call").denial(Operation.CLUSTER_ACTION, Resource.CLUSTER)
    if not code:
        return None
    if not (channel.is_placed or context.services.connections.place_client(channel)):
        raise Disconnect("there is no room for it")
    return call.refuse(ApiError(code, "Brokers' calls need ClusterAction on the cluster."))
