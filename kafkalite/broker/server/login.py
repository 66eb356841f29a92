"""A new connection to a secured listener: the TLS handshake, then the SASL exchange.

This runs before the connection has a pipeline, so no request can reach a handler any sooner.
"""

import contextlib
import ssl
from collections.abc import AsyncIterator

import trio

from kafkalite.broker.api.context import ANONYMOUS, Context, Disconnect
from kafkalite.broker.api.registry import API_VERSIONS_HANDLER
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
from kafkalite.net.connection import frame_cost
from kafkalite.net.tls import TlsSocket
from kafkalite.net.tls_errors import explain_tls_failure
from kafkalite.protocol.api import Api, Request, RequestHeader, Response, read_request_header
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.api_versions import API_VERSIONS
from kafkalite.protocol.messages.sasl_authenticate import (
    SASL_AUTHENTICATE,
    SaslAuthenticateResponse,
)
from kafkalite.protocol.messages.sasl_handshake import SASL_HANDSHAKE, SaslHandshakeResponse
from kafkalite.protocol.scram import SCRAMS

_MAX_GREETINGS = 3  # a client asks for the versions again only if it asked in too new a one
_WRONG = "Authentication failed: the name or the password is wrong"


async def log_in(channel: Channel, security: ListenerSecurity, context: Context) -> str:
    """Returns the principal, or raises `Disconnect`. The sweep sets the time limit."""
    return await _Login(channel, security, context).run()


class _Login:
    def __init__(self, channel: Channel, security: ListenerSecurity, context: Context) -> None:
        self._channel = channel
        self._security = security
        self._context = context
        self._delay = context.services.cache.settings[config_keys.FAILED_LOGIN_DELAY_MS] / 1000

    async def run(self) -> str:
        socket, certificate = self._channel.socket, None
        if isinstance(socket, TlsSocket):
            try:
                await socket.handshake()
            except ssl.SSLError as error:
                # Closing at once could also reset the connection before the alert is read.
                async with self._failing(explain_tls_failure(error, as_server=True)):
                    pass
            certificate = socket.peer_certificate
        if self._security.mechanisms:
            return f"User:{await self._sasl()}"
        if not certificate:
            return ANONYMOUS
        try:
            subject = subject_of(certificate)
        except (ValueError, IndexError, TypeError):
            raise Disconnect("the subject of its certificate cannot be read") from None
        if (name := self._security.principal_rules.name_for(subject)) is None:
            raise Disconnect(f"nothing in {MAPPING_RULES} matches {subject[:200]!r}")
        return f"User:{name}"

    async def _sasl(self) -> str:
        header, name = await self._greet()
        offered = self._security.mechanisms
        if name not in offered:
            async with self._failing("it asked for a SASL mechanism that is not enabled"):
                refusal = SaslHandshakeResponse(ErrorCode.UNSUPPORTED_SASL_MECHANISM, offered)
                await self._reply(SASL_HANDSHAKE, header, refusal)
        await self._reply(SASL_HANDSHAKE, header, SaslHandshakeResponse(0, offered))
        mechanism = self._mechanism(name)
        while mechanism.user is None:
            await (self._round if header.api_version else self._bare_round)(mechanism)
        if isinstance(mechanism, ScramServer):
            if mechanism.is_outdated():
                raise Disconnect("its password was changed or deleted while it logged in")
            logins = self._context.services.logins
            self._context.login = logins.add(self._channel, mechanism.user, name)
        return mechanism.user

    async def _greet(self) -> tuple[RequestHeader, str]:
        """Answer ApiVersions, until the client names its mechanism."""
        for _ in range(_MAX_GREETINGS):
            frame = await self._receive()
            header = self._context.header = read_request_header(frame)
            if header.api_key != API_VERSIONS.key:
                return header, _expect(SASL_HANDSHAKE, frame, header).mechanism
            request = API_VERSIONS.decode_request(frame, header)
            response = await API_VERSIONS_HANDLER.handle(self._context, request)
            await self._reply(API_VERSIONS, header, response)
        raise Disconnect("it keeps asking for versions, and does not log in")

    def _mechanism(self, name: str) -> Mechanism:
        if name == "PLAIN":
            return PlainServer(self._security.plain_passwords)
        services = self._context.services
        return ScramServer(SCRAMS[name], services.entities.configs, services.logins.decoys)

    async def _round(self, mechanism: Mechanism) -> None:
        frame = await self._receive()
        header = read_request_header(frame)
        token = _expect(SASL_AUTHENTICATE, frame, header).auth_bytes
        try:
            response = SaslAuthenticateResponse(auth_bytes=_answer(mechanism, token))
        except AuthenticationFailed as why:
            async with self._failing(str(why)):
                response = SaslAuthenticateResponse(ErrorCode.SASL_AUTHENTICATION_FAILED, _WRONG)
                await self._reply(SASL_AUTHENTICATE, header, response)
        await self._reply(SASL_AUTHENTICATE, header, response)

    async def _bare_round(self, mechanism: Mechanism) -> None:
        try:
            answer = _answer(mechanism, bytes(await self._receive()))
        except AuthenticationFailed as why:
            async with self._failing(str(why)):
                pass  # there is no way to say so but to close
        await self._channel.connection.send([len(answer).to_bytes(4) + answer])

    @contextlib.asynccontextmanager
    async def _failing(self, why: str) -> AsyncIterator[None]:
        """Wait, to slow down guessing. Then let the block tell the client, and disconnect."""
        await trio.sleep(self._delay)
        with contextlib.suppress(OSError):
            yield
        raise Disconnect(why)

    async def _receive(self) -> bytearray:
        frame = await self._channel.connection.receive()
        self._channel.account.release(frame_cost(frame))
        return frame

    async def _reply(
        self, api: Api[Request, Response], header: RequestHeader, response: Response
    ) -> None:
        parts = api.encode_response(response, header.api_version, header.correlation_id)
        await self._channel.connection.send(parts)


def _expect(api: Api[Request, Response], frame: bytearray, header: RequestHeader) -> Request:
    if header.api_key != api.key or header.api_version not in api.versions:
        raise Disconnect(f"it must log in, and sent API {header.api_key} instead of {api.name}")
    return api.decode_request(frame, header)


def _answer(mechanism: Mechanism, token: bytes) -> bytes:
    try:
        return mechanism.answer(token.decode()).encode()
    except ValueError:
        raise AuthenticationFailed("its SASL message is malformed") from None
