"""Java's stores of keys and certificates, JKS and PKCS #12, as the PEM that Python's TLS takes."""

import hashlib
import hmac
import io
import ssl
from typing import NamedTuple

_JKS_MAGIC = b"\xfe\xed\xfe\xed"
_JKS_KEY_ENTRY = 1
_DER_SEQUENCE = b"\x30"
_SHA1_BYTES = 20
_SEVERAL_KEYS = "holds several keys. Use one that has only this client's"


class KeyStoreError(Exception):
    """The message completes "The store ...", and holds no password."""


class KeyStore(NamedTuple):
    trusted: list[str]  # As in Java, a key's own certificate is trusted too.
    keys: list[str]  # one at most
    chain: list[str]  # the key's certificates, each before its issuer's


def is_java_store(data: bytes) -> bool:
    return data.startswith((_JKS_MAGIC, _DER_SEQUENCE)) and b"-----BEGIN" not in data


def read_store(data: bytes, password: str, key_password: str | None) -> KeyStore:
    """Without a `key_password`, the keys are left out. Java too goes by the content."""
    if data.startswith(_JKS_MAGIC):
        return _read_jks(data, password, key_password)
    return _read_pkcs12(data, password, with_keys=key_password is not None)


def _read_jks(data: bytes, password: str, key_password: str | None) -> KeyStore:
    body, digest = data[:-_SHA1_BYTES], data[-_SHA1_BYTES:]
    expected = _sha1(password, b"Mighty Aphrodite" + body)  # The words are part of the format.
    if password and not hmac.compare_digest(digest, expected):
        raise KeyStoreError("is damaged, or its password is wrong")
    file = io.BytesIO(body[8:])  # past the magic and the version

    def take(size: int) -> bytes:
        if len(taken := file.read(size)) < size:
            raise KeyStoreError("is damaged")
        return taken

    def number(size: int = 4) -> int:
        return int.from_bytes(take(size))

    def certificate() -> str:
        take(number(2))  # its type, which is X.509
        return ssl.DER_cert_to_PEM_cert(take(number()))

    store = KeyStore([], [], [])
    for _ in range(number()):
        kind = number()
        take(number(2) + 8)  # its alias and its date
        if kind == _JKS_KEY_ENTRY:
            protected = take(number())
            chain = [certificate() for _ in range(number())]
            store.trusted.extend(chain[:1])
            if key_password is not None:
                store.keys.append(_recover_key(protected, key_password))
                store.chain.extend(chain)
        else:
            store.trusted.append(certificate())
    if len(store.keys) > 1:
        raise KeyStoreError(_SEVERAL_KEYS)
    return store


def _recover_key(protected: bytes, password: str) -> str:
    """JKS masks a key with a chain of SHA-1 digests, between their seed and a checksum."""
    from asn1crypto import pem
    from asn1crypto.keys import EncryptedPrivateKeyInfo

    try:
        octets = EncryptedPrivateKeyInfo.load(protected)["encrypted_data"].native
    except ValueError:
        raise KeyStoreError("is damaged") from None
    digest, masked = octets[:_SHA1_BYTES], octets[_SHA1_BYTES:-_SHA1_BYTES]
    mask = b""
    while len(mask) < len(masked):
        mask += (digest := _sha1(password, digest))
    key = bytes(a ^ b for a, b in zip(masked, mask, strict=False))
    if not hmac.compare_digest(_sha1(password, key), octets[-_SHA1_BYTES:]):
        raise KeyStoreError("holds a key that has another password. Set ssl.key.password to that")
    return str(pem.armor("PRIVATE KEY", key), "ascii")


def _sha1(password: str, data: bytes) -> bytes:
    return hashlib.sha1(password.encode("utf-16-be") + data).digest()


def _read_pkcs12(data: bytes, password: str, *, with_keys: bool) -> KeyStore:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import (
        Encoding,
        NoEncryption,
        PrivateFormat,
        pkcs12,
    )

    from kafkalite.broker.security.principals import subject_of

    try:
        loaded = pkcs12.load_pkcs12(data, password.encode() or None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise KeyStoreError("is damaged, or its password is wrong") from None
    # Java trusts the entries, which have an alias, and not the issuers in a key's chain. It names
    # those by their subject, and openssl leaves them without a name.
    entries = [
        each.certificate
        for each in loaded.additional_certs
        if each.friendly_name
        not in (None, subject_of(each.certificate.public_bytes(Encoding.DER)).encode())
    ]
    own = [loaded.cert.certificate] if loaded.cert else []
    chain = list(own)
    issuers = {each.certificate.subject: each.certificate for each in loaded.additional_certs}
    while chain and (issuer := issuers.pop(chain[-1].issuer, None)):
        chain.append(issuer)
    store = KeyStore(
        trusted=[each.public_bytes(Encoding.PEM).decode() for each in own + entries],
        keys=[],
        chain=[each.public_bytes(Encoding.PEM).decode() for each in chain],
    )
    if with_keys and loaded.key:
        if _count_keys(data) > 1:
            raise KeyStoreError(_SEVERAL_KEYS)
        key = loaded.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        store.keys.append(key.decode())
    return store


def _count_keys(data: bytes) -> int:
    """cryptography returns the first key, and does not tell of any others."""
    from asn1crypto.pkcs12 import Pfx, SafeContents

    return sum(
        bag["bag_id"].native in ("key_bag", "pkcs8_shrouded_key_bag")
        for part in Pfx.load(data).authenticated_safe
        if part["content_type"].native == "data"
        for bag in SafeContents.load(part["content"].native)
    )
