"""Says in plain words why a TLS handshake failed."""

import ssl


def explain_tls_failure(error: ssl.SSLError, *, as_server: bool = False) -> str:
    """In these words, "it" is the other side."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not accepted ({error.verify_message.rstrip('.')})"
    reason = (error.reason or "no reason given").lower().replace("_", " ")
    if refuses_certificate(error) and as_server:
        return f"it does not accept this server's certificate ({reason})"
    if refuses_certificate(error):
        return f"it wants a client certificate that it trusts ({reason})"
    return f"the TLS handshake failed ({reason})"


def refuses_certificate(error: BaseException | None) -> bool:
    reason = (error.reason or "") if isinstance(error, ssl.SSLError) else ""
    return "ALERT" in reason and ("CERTIFICATE" in reason or "UNKNOWN_CA" in reason)
