"""SaslAuthenticate: one round of a login, with room for the reason if it fails."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import blob, int16, int64, message, string


@message
class SaslAuthenticateRequest:
    auth_bytes: bytes = blob()


@message
class SaslAuthenticateResponse:
    error_code: int = int16()
    error_message: str | None = string(None)
    auth_bytes: bytes = blob()
    session_lifetime_ms: int = int64(since=1)  # 0 is for as long as the connection lasts


SASL_AUTHENTICATE = Api(
    36, SaslAuthenticateRequest, SaslAuthenticateResponse, versions=range(3), flexible_since=2
)
