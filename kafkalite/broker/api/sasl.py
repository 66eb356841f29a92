"""SaslHandshake and SaslAuthenticate out of turn. A login itself is in `server/login.py`."""

from kafkalite.broker.api.authorization import anyone
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import code_and_message, code_only
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.sasl_authenticate import (
    SASL_AUTHENTICATE,
    SaslAuthenticateRequest,
    SaslAuthenticateResponse,
)
from kafkalite.protocol.messages.sasl_handshake import (
    SASL_HANDSHAKE,
    SaslHandshakeRequest,
    SaslHandshakeResponse,
)


async def sasl_handshake(context: Context, request: SaslHandshakeRequest) -> SaslHandshakeResponse:
    return SaslHandshakeResponse(ErrorCode.ILLEGAL_SASL_STATE)


async def sasl_authenticate(
    context: Context, request: SaslAuthenticateRequest
) -> SaslAuthenticateResponse:
    return SaslAuthenticateResponse(ErrorCode.ILLEGAL_SASL_STATE, "No login is under way.")


HANDLERS = (
    Handler(SASL_HANDSHAKE, sasl_handshake, anyone, code_only(SASL_HANDSHAKE)),
    Handler(SASL_AUTHENTICATE, sasl_authenticate, anyone, code_and_message(SASL_AUTHENTICATE)),
)
