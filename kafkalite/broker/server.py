"""Accepting connections, and passing each request on them to its handler."""

import logging

import trio

from kafkalite.broker.api import peer
from kafkalite.broker.api.context import Context, Disconnect, Services
from kafkalite.broker.api.registry import HANDLERS
from kafkalite.metadata import table
from kafkalite.net.connection import BadFrame, Connection
from kafkalite.net.network import Listener, Socket
from kafkalite.net.peer import PEER_API_KEY, PeerRequest
from kafkalite.net.pipeline import PendingReply, Pipeline, Reply
from kafkalite.protocol.api import read_request_header
from kafkalite.protocol.api_versions import API_VERSIONS
from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.produce import PRODUCE

logger = logging.getLogger(__name__)


async def accept_connections(listener: Listener, listener_name: str, services: Services) -> None:
    async with trio.open_nursery() as nursery:
        while True:
            nursery.start_soon(_serve, await listener.accept(), listener_name, services)


async def _serve(socket: Socket, listener_name: str, services: Services) -> None:
    """Whatever goes wrong on a connection ends that connection, and nothing else."""
    max_frame_bytes = services.cache.settings[table.SOCKET_REQUEST_MAX_BYTES]
    try:
        with Connection(socket, max_frame_bytes) as connection:
            context = Context(services, listener_name, socket.peer)
            pipeline = Pipeline(connection)
            await pipeline.run(lambda frame: _dispatch(frame, context, pipeline))
    except* (BadFrame, MalformedMessage, Disconnect) as group:
        logger.info("Closing the connection from %s: %s", socket.peer, group.exceptions[0])
    except* OSError:
        pass
    except* Exception:
        logger.exception("Closing the connection from %s after an unexpected error", socket.peer)


async def _dispatch(frame: bytearray, context: Context, pipeline: Pipeline) -> Reply | None:
    header = read_request_header(frame)
    key, version = header.api_key, header.api_version
    if key == PEER_API_KEY:
        return await peer.handle(context, PeerRequest.read(frame))
    handler = HANDLERS.get(key)
    if handler is None or (version not in handler.versions and key != API_VERSIONS.key):
        raise Disconnect(f"version {version} of API {key} is not served")
    if not context.services.has_joined:
        await context.services.wait_until_joined()
    if key != PRODUCE.key:
        await pipeline.drain()  # so that it sees all that came before it, as it would in Kafka

    context.header = header
    try:
        request = handler.api.decode_request(frame, header)
        if intercept := context.services.interceptor:
            response = await intercept(handler.handle, context, request)
        else:
            response = await handler.handle(context, request)
    except (Disconnect, MalformedMessage):
        await pipeline.drain()  # or the client would send again what has already been stored
        raise
    if response is None or isinstance(response, PendingReply):
        return response
    return handler.api.encode_response(response, version, header.correlation_id)
