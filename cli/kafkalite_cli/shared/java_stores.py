"""Java's stores of keys and certificates, JKS and PKCS #12, as the PEM that Python's TLS takes."""

import base64
import hashlib
import hmac
import io
import os
import re
import subprocess
from typing import NamedTuple

_JKS_MAGIC = b"\xfe\xed\xfe\xed"
_JKS_KEY_ENTRY = 1
_DER_SEQUENCE = b"\x30"
_SHA1_BYTES = 20
# What openssl prints before each PEM block, and the block.
_BAG = re.compile(r"(.*?)(-----BEGIN ([A-Z ]+)-----.*?-----END \3-----\n)", re.DOTALL)
_TRUSTED_BY_JAVA = ("2.16.840.1.113894.746875.1.1", "Trusted key usage")
_HAS_A_KEY = "localKeyID"


class StoreError(Exception):
    """The message completes "The store ...", and holds no password."""


class Store(NamedTuple):
    trusted: list[str]  # As in Java, a key's own certificate is trusted too.
    keys: list[str]
    chain: list[str]  # the keys' certificates, each before its issuer's


def is_java_store(data: bytes) -> bool:
    return data.startswith((_JKS_MAGIC, _DER_SEQUENCE)) and b"-----BEGIN" not in data


def read_store(data: bytes, password: str, key_password: str | None) -> Store:
    """Without a `key_password`, the keys are left out. Java too goes by the content."""
    if data.startswith(_JKS_MAGIC):
        return _read_jks(data, password, key_password)
    return _read_pkcs12(data, password, with_keys=key_password is not None)


def _read_jks(data: bytes, password: str, key_password: str | None) -> Store:
    body, digest = data[:-_SHA1_BYTES], data[-_SHA1_BYTES:]
    expected = _sha1(password, b"Mighty Aphrodite" + body)  # The words are part of the format.
    if password and not hmac.compare_digest(digest, expected):
        raise StoreError("is damaged, or its password is wrong")
    file = io.BytesIO(body[8:])  # past the magic and the version

    def take(size: int) -> bytes:
        if len(taken := file.read(size)) < size:
            raise StoreError("is damaged")
        return taken

    def number(size: int = 4) -> int:
        return int.from_bytes(take(size))

    def certificate() -> str:
        take(number(2))  # its type, which is X.509
        return _pem("CERTIFICATE", take(number()))

    store = Store([], [], [])
    for _ in range(number()):
        kind = number()
        take(number(2) + 8)  # its alias and its date
        if kind == _JKS_KEY_ENTRY:
            sealed = take(number())
            chain = [certificate() for _ in range(number())]
            store.trusted.extend(chain[:1])
            if key_password is not None:
                store.keys.append(_unseal(sealed, key_password))
                store.chain.extend(chain)
        else:
            store.trusted.append(certificate())
    return store


def _unseal(sealed: bytes, password: str) -> str:
    """JKS masks a key with a chain of SHA-1 digests, between their seed and a checksum."""
    content, _ = _der_value(sealed)
    _algorithm, rest = _der_value(content)
    octets, _ = _der_value(rest)
    digest, masked = octets[:_SHA1_BYTES], octets[_SHA1_BYTES:-_SHA1_BYTES]
    mask = b""
    while len(mask) < len(masked):
        mask += (digest := _sha1(password, digest))
    key = bytes(a ^ b for a, b in zip(masked, mask, strict=False))
    if not hmac.compare_digest(_sha1(password, key), octets[-_SHA1_BYTES:]):
        raise StoreError("holds a key that has another password. Set ssl.key.password to that")
    return _pem("PRIVATE KEY", key)


def _der_value(data: bytes) -> tuple[bytes, bytes]:
    """The content of the first DER value, and what follows it."""
    size, start = int.from_bytes(data[1:2]), 2
    if size > 0x80:  # Then it gives the number of bytes that hold the size.
        start += size - 0x80
        size = int.from_bytes(data[2:start])
    return data[start : start + size], data[start + size :]


def _sha1(password: str, data: bytes) -> bytes:
    return hashlib.sha1(password.encode("utf-16-be") + data).digest()


def _pem(kind: str, der: bytes) -> str:
    return f"-----BEGIN {kind}-----\n{base64.encodebytes(der).decode()}-----END {kind}-----\n"


def _read_pkcs12(data: bytes, password: str, *, with_keys: bool) -> Store:
    store = Store([], [], [])
    for attributes, block, kind in _BAG.findall(_openssl(data, password, with_keys)):
        if kind != "CERTIFICATE":
            store.keys.append(block)
        elif any(mark in attributes for mark in _TRUSTED_BY_JAVA):
            store.trusted.append(block)
        elif _HAS_A_KEY in attributes:
            store.trusted.append(block)
            store.chain.insert(0, block)
        else:
            store.chain.append(block)
    return store


def _openssl(data: bytes, password: str, with_keys: bool) -> str:
    # Other users can see a command line, but not an environment.
    command = ["openssl", "pkcs12", "-passin", "env:KL_STORE_PASSWORD"]
    command.append("-nodes" if with_keys else "-nokeys")
    environment = {**os.environ, "KL_STORE_PASSWORD": password}
    for ciphers in [], ["-legacy"]:  # OpenSSL 3 must be asked for those that Java 8 used.
        try:
            run = subprocess.run(
                command + ciphers, input=data, env=environment, capture_output=True
            )
        except FileNotFoundError:
            raise StoreError(
                "is in PKCS #12, which needs the openssl program. Install it"
            ) from None
        if run.returncode == 0:
            return run.stdout.decode(errors="replace")
    raise StoreError("is damaged, or its password is wrong")
