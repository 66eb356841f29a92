"""SaslHandshake: a client names the mechanism that it will log in with.

After version 0 the tokens travel as bare frames. After version 1 they go in SaslAuthenticate.
"""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import STRING, array, int16, message, string


@message
class SaslHandshakeRequest:
    mechanism: str = string()


@message
class SaslHandshakeResponse:
    error_code: int = int16()
    mechanisms: list[str] = array(STRING)


SASL_HANDSHAKE = Api(
    17, SaslHandshakeRequest, SaslHandshakeResponse, versions=range(2), flexible_since=None
)
