"""A new connection to a secured listener: the TLS handshake, then the SASL exchange.

This runs before the connection has a pipeline, so no request can reach a handler any sooner.
"""

import contextlib
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import trio

from kafkalite.broker.api.api_versions import api_versions
from kafkalite.broker.api.context import ANONYMOUS, Context, Disconnect
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.network.connections import Channel
from kafkalite.broker.security.listeners import ListenerSecurity
from kafkalite.broker.security.mechanisms import (
    AuthenticationFailed,
    Mechanism,
    PlainServer,
    ScramServer,
)
from kafkalite.broker.security.principals import MAPPING_RULES, subject_of
from kafkalite.net.budget import Account
from kafkalite.net.connection import Connection, frame_cost
from kafkalite.net.network import Socket
from kafkalite.net.tls import TlsSocket
from kafkalite.net.tls_errors import explain_tls_failure
from kafkalite.protocol.api import Api, Request, RequestHeader, Response, read_request_header
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.api_versions import (
    API_VERSIONS,
    ApiVersionsRequest,
    ApiVersionsResponse,
)
from kafkalite.protocol.messages.sasl_authenticate import (
    SASL_AUTHENTICATE,
    SaslAuthenticateResponse,
)
from kafkalite.protocol.messages.sasl_handshake import SASL_HANDSHAKE, SaslHandshakeResponse
from kafkalite.protocol.parts import Part
from kafkalite.protocol.scram import SCRAMS, Scram

_MAX_GREETINGS = 3  # a client asks for the versions again only if it asked in too new a one
_WRONG = "Authentication failed: the name or the password is wrong"


@dataclass
class Arrival:
    """A connection that has yet to log in, and what its listener has for that."""

    socket: Socket
    connection: Connection
    versions: Callable[[RequestHeader, ApiVersionsRequest], Awaitable[ApiVersionsResponse]]
    new_scram: Callable[[Scram], ScramServer] | None = None
    account: Account | None = None
    failure_delay: float = 0.1
    proof: tuple[str, Mechanism] | None = None  # the mechanism that it has passed, by name


async def log_in(channel: Channel, security: ListenerSecurity, context: Context) -> str:
    """On a broker's listener. The sweep sets the time limit."""
    services = context.services

    def versions(
        header: RequestHeader, request: ApiVersionsRequest
    ) -> Awaitable[ApiVersionsResponse]:
        context.header = header
        return api_versions(context, request)

    def new_scram(scram: Scram) -> ScramServer:
        return ScramServer(scram, services.entities.configs, services.logins.decoys)

    delay = services.cache.settings[config_keys.FAILED_LOGIN_DELAY_MS] / 1000
    socket, account = channel.socket, channel.account
    arrival = Arrival(socket, channel.connection, versions, new_scram, account, delay)
    principal = await authenticate(arrival, security)
    name, mechanism = arrival.proof or ("", None)
    if isinstance(mechanism, ScramServer) and mechanism.user is not None:
        if mechanism.is_outdated():
            raise Disconnect("its password was changed or deleted while it logged in")
        context.login = services.logins.add(channel, mechanism.user, name)
    return principal


async def authenticate(arrival: Arrival, security: ListenerSecurity) -> str:
    """Returns the principal, or raises `Disconnect`."""
    socket = arrival.socket
    try:
        if isinstance(socket, TlsSocket):
            await _handshake(socket)
        if security.mechanisms:
            return f"User:{await _sasl(arrival, security)}"
    except AuthenticationFailed as failure:
        # This slows down guessing. Closing at once could also lose a TLS alert to a reset.
        await trio.sleep(arrival.failure_delay)
        with contextlib.suppress(OSError):
            await arrival.connection.send(failure.reply)
        raise Disconnect(str(failure)) from None
    if not (isinstance(socket, TlsSocket) and (certificate := socket.peer_certificate)):
        return ANONYMOUS
    try:
        subject = subject_of(certificate)
    except (ValueError, IndexError, TypeError):
        raise Disconnect("the subject of its certificate cannot be read") from None
    if (name := security.principal_rules.name_for(subject)) is None:
        raise Disconnect(f"nothing in {MAPPING_RULES} matches {subject[:200]!r}")
    return f"User:{name}"


async def _handshake(socket: TlsSocket) -> None:
    try:
        await socket.handshake()
    except ssl.SSLError as error:
        raise AuthenticationFailed(explain_tls_failure(error, as_server=True)) from None


async def _sasl(arrival: Arrival, security: ListenerSecurity) -> str:
    header, name = await _greet(arrival)
    offered = [each for each in security.mechanisms if each == "PLAIN" or arrival.new_scram]
    code = 0 if name in offered else ErrorCode.UNSUPPORTED_SASL_MECHANISM
    reply = _encode(SASL_HANDSHAKE, header, SaslHandshakeResponse(code, offered))
    if code:
        raise AuthenticationFailed("it asked for a SASL mechanism that is not enabled", reply)
    await arrival.connection.send(reply)
    mechanism = (
        arrival.new_scram(SCRAMS[name])
        if name != "PLAIN" and arrival.new_scram
        else PlainServer(security.plain_passwords)
    )
    answer = _answer_request if header.api_version else _answer_bare_token
    while mechanism.user is None:
        await arrival.connection.send(answer(mechanism, await _receive(arrival)))
    arrival.proof = name, mechanism
    return mechanism.user


async def _greet(arrival: Arrival) -> tuple[RequestHeader, str]:
    """Answer ApiVersions, until the client names its mechanism."""
    for _ in range(_MAX_GREETINGS):
        frame = await _receive(arrival)
        header = read_request_header(frame)
        if header.api_key != API_VERSIONS.key:
            return header, _expect(SASL_HANDSHAKE, frame, header).mechanism
        response = await arrival.versions(header, API_VERSIONS.decode_request(frame, header))
        await arrival.connection.send(_encode(API_VERSIONS, header, response))
    raise Disconnect("it keeps asking for versions, and does not log in")


def _answer_request(mechanism: Mechanism, frame: bytearray) -> list[Part]:
    header = read_request_header(frame)
    token = _expect(SASL_AUTHENTICATE, frame, header).auth_bytes
    try:
        response = SaslAuthenticateResponse(auth_bytes=_answer(mechanism, token))
    except AuthenticationFailed as failure:
        response = SaslAuthenticateResponse(ErrorCode.SASL_AUTHENTICATION_FAILED, _WRONG)
        reply = _encode(SASL_AUTHENTICATE, header, response)
        raise AuthenticationFailed(str(failure), reply) from None
    return _encode(SASL_AUTHENTICATE, header, response)


def _answer_bare_token(mechanism: Mechanism, frame: bytearray) -> list[Part]:
    """Here there is no way to tell the client of a failure but to close."""
    answer = _answer(mechanism, bytes(frame))
    return [len(answer).to_bytes(4) + answer]


async def _receive(arrival: Arrival) -> bytearray:
    frame = await arrival.connection.receive()
    if arrival.account:
        arrival.account.release(frame_cost(frame))
    return frame


def _encode(api: Api[Request, Response], header: RequestHeader, response: Response) -> list[Part]:
    return api.encode_response(response, header.api_version, header.correlation_id)


def _expect(api: Api[Request, Response], frame: bytearray, header: RequestHeader) -> Request:
    if header.api_key != api.key or header.api_version not in api.versions:
        raise Disconnect(f"it must log in, and sent API {header.api_key} instead of {api.name}")
    return api.decode_request(frame, header)


def _answer(mechanism: Mechanism, token: bytes) -> bytes:
    try:
        return mechanism.answer(token.decode()).encode()
    except ValueError:
        raise AuthenticationFailed("its SASL message is malformed") from None
