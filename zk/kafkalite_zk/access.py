"""What a client needs to be let into a secured ZooKeeper: a digest login, TLS, or both.

Brokers and their clients read their own PEM files with these functions too.
"""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

_FROM_JAVA = (
    "Convert a Java store with `keytool -importkeystore -srckeystore FILE -destkeystore FILE.p12 "
    "-deststoretype PKCS12`, then `openssl pkcs12 -noenc -in FILE.p12 -out FILE.pem`."
)
ONLY_PEM = f"Only PEM files are read. {_FROM_JAVA}"


class AccessError(Exception):
    """Credentials that cannot be used. The message has the remedy, and never a secret."""


@dataclass(frozen=True, slots=True)
class Access:
    digest: str | None = field(default=None, repr=False)  # user:password
    tls: ssl.SSLContext | None = None

    @property
    def auth_data(self) -> list[tuple[str, str]]:
        """As kazoo takes it."""
        return [("digest", self.digest)] if self.digest else []


ANONYMOUS = Access()


def read_digest(path: Path) -> str:
    login = _read(path).decode("utf-8-sig", errors="replace").strip()
    # ZooKeeper hashes it in its JVM's default encoding, so only ASCII means the same everywhere.
    if not re.fullmatch(r"[!-9;-~]+:[ -~]+", login):
        raise AccessError(f"{path} must hold one line of ASCII, like kafka:PASSWORD.")
    return login


def read_pem(path: Path) -> bytes:
    if b"-----BEGIN CERTIFICATE-----" not in (data := _read(path)):
        raise AccessError(f"{path} holds no certificate. {ONLY_PEM}")
    return data


def load_truststore(context: ssl.SSLContext, path: Path) -> None:
    read_pem(path)
    try:
        context.load_verify_locations(path)
    except ssl.SSLError:
        raise AccessError(f"{path} holds a damaged certificate. Replace it.") from None
    except OSError as error:  # it is being renewed, and was there a moment ago
        raise _unreadable(path, error) from None


def load_keystore(context: ssl.SSLContext, path: Path, password: str | None = None) -> None:
    """A keystore is one file, with a private key and its chain of certificates."""

    def refuse() -> NoReturn:  # OpenSSL would ask at the terminal
        raise AccessError(f"The key in {path} is encrypted. Give the keystore's password.")

    if b"PRIVATE KEY-----" not in read_pem(path):
        raise AccessError(f"{path} holds no private key. Put it in the file with its certificate.")
    try:
        context.load_cert_chain(path, password=password or refuse)
    except ssl.SSLError as error:
        if error.reason == "KEY_VALUES_MISMATCH":
            raise AccessError(f"The key in {path} is not that of its first certificate.") from None
        raise AccessError(f"Cannot load {path}: it is damaged, or the password is wrong.") from None
    except OSError as error:
        raise _unreadable(path, error) from None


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


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: OSError) -> AccessError:
    return AccessError(f"Cannot read {path}: {error.strerror}. Check the path.")
