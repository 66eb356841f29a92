"""The client's side of SASL. Brokers log in to each other the same way."""

import hmac
import math
from base64 import b64decode
from functools import partial

from kafkalite.net.connection import BadFrame, Connection
from kafkalite.net.threads import in_thread_if_possible
from kafkalite.protocol import scram
from kafkalite.protocol.api import Api, Request, Response
from kafkalite.protocol.errors import ErrorCode, MalformedMessage
from kafkalite.protocol.messages.sasl_authenticate import SASL_AUTHENTICATE, SaslAuthenticateRequest
from kafkalite.protocol.messages.sasl_handshake import SASL_HANDSHAKE, SaslHandshakeRequest

_VERSION = 1  # of both APIs, since Kafka 2.2
_MAX_ITERATIONS = 1_000_000  # the server chooses, and has not proved who it is yet


class LoginRefused(ConnectionError):
    """Trying again will not help. The message completes "Cannot log in: ..."."""


class Login:
    def __init__(self, mechanism: str, username: str, password: str) -> None:
        self.mechanism = mechanism
        self.username = username
        self._password = password
        self._salted = (b"", 0), b""  # kept, so that only the first connection is slow

    async def run(self, connection: Connection) -> float:
        """Returns how many seconds the login lasts. Running it again renews it (KIP-368)."""
        offer = await _call(connection, SASL_HANDSHAKE, SaslHandshakeRequest(self.mechanism))
        if offer.error_code == ErrorCode.UNSUPPORTED_SASL_MECHANISM:
            offered = _one_line(", ".join(offer.mechanisms))
            raise LoginRefused(f"it offers {offered}, and not {self.mechanism}")
        if offer.error_code:
            raise LoginRefused("that listener takes no SASL login")
        if self.mechanism == "PLAIN":
            _, lifetime = await _exchange(connection, f"\0{self.username}\0{self._password}")
            return lifetime
        try:
            return await self._scram(connection, scram.SCRAMS[self.mechanism])
        except (KeyError, ValueError):
            raise LoginRefused("its SCRAM message is malformed") from None

    async def salted_password(self, salt: bytes, iterations: int) -> bytes:
        key, salted = self._salted
        if key != (salt, iterations):
            work = scram.SCRAMS[self.mechanism].salted
            salted = await in_thread_if_possible(partial(work, self._password, salt, iterations))
            self._salted = (salt, iterations), salted
        return salted

    async def _scram(self, connection: Connection, mechanism: scram.Scram) -> float:
        nonce = scram.new_nonce()
        first = f"n={scram.escape_name(self.username)},r={nonce}"
        challenge, _ = await _exchange(connection, f"n,,{first}")
        fields = scram.attributes(challenge)
        salt, iterations = b64decode(fields["s"]), int(fields["i"])
        if not fields["r"].startswith(nonce):
            raise LoginRefused("it answered another login than this one")
        if not scram.MIN_ITERATIONS <= iterations <= _MAX_ITERATIONS:
            raise LoginRefused(f"it asks for {iterations} iterations")
        salted = await self.salted_password(salt, iterations)
        final = f"c={scram.base64(b'n,,')},r={fields['r']}"
        transcript = f"{first},{challenge},{final}"
        proof = scram.base64(mechanism.client_proof(salted, transcript))
        answer, lifetime = await _exchange(connection, f"{final},p={proof}")
        verdict = scram.attributes(answer)
        credential = mechanism.credential(salted, salt, iterations)
        expected = mechanism.server_proof(credential, transcript)
        if not hmac.compare_digest(b64decode(verdict["v"]), expected):
            raise LoginRefused("it does not know this user's password, so it may be an impostor")
        return lifetime


async def _exchange(connection: Connection, token: str) -> tuple[str, float]:
    """The broker's token, and with its last, the lifetime of the login."""
    response = await _call(connection, SASL_AUTHENTICATE, SaslAuthenticateRequest(token.encode()))
    if response.error_code:
        why = response.error_message or ErrorCode.from_wire(response.error_code).description
        raise LoginRefused(_one_line(why).removesuffix("."))
    lifetime = response.session_lifetime_ms / 1000 or math.inf
    return response.auth_bytes.decode(errors="replace"), lifetime


async def _call(connection: Connection, api: Api[Request, Response], request: Request) -> Response:
    await connection.send(api.encode_request(request, _VERSION, 0, "kafkalite"))
    try:
        return api.decode_response(await connection.receive(), _VERSION)
    except MalformedMessage as error:
        raise BadFrame(str(error)) from None


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text[:300])
