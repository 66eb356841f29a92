"""Reads the PEM files that hold TLS keys and certificates, for brokers, clients and ZooKeeper."""

import ssl
from pathlib import Path
from typing import NoReturn

_FROM_JAVA = (
    "Convert a Java store with `keytool -importkeystore -srckeystore FILE -destkeystore FILE.p12 "
    "-deststoretype PKCS12`, then `openssl pkcs12 -noenc -in FILE.p12 -out FILE.pem`."
)
ONLY_PEM = f"Only PEM files are read. {_FROM_JAVA}"


class AccessError(Exception):
    """Credentials that cannot be used. The message has the remedy, and never a secret."""


def read_pem(path: Path) -> bytes:
    if b"-----BEGIN CERTIFICATE-----" not in (data := read_file(path)):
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


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: OSError) -> AccessError:
    return AccessError(f"Cannot read {path}: {error.strerror}. Check the path.")
