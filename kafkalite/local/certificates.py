"""A certificate authority, and the certificate for loopback that it gives to the brokers."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from kafkalite.local.ports import HOST

_AUTHORITY = x509.Name.from_rfc4514_string("CN=kafkalite-local-authority")
_BROKER = x509.Name.from_rfc4514_string("CN=localhost")
_LIFETIME = timedelta(days=3650)


class Certificates(NamedTuple):
    """As PEM."""

    authority: str
    keystore: str  # the brokers' key, and then their certificate


def make_certificates() -> Certificates:
    """The authority's key is thrown away, so whoever trusts it trusts only this certificate."""
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    authority = _draft(_AUTHORITY, ca_key.public_key(), is_ca=True).sign(ca_key, SHA256())
    extensions = (
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
        x509.SubjectAlternativeName([x509.IPAddress(ip_address(HOST)), x509.DNSName("localhost")]),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
    )
    broker = _draft(_BROKER, key.public_key(), is_ca=False)
    for extension in extensions:
        broker = broker.add_extension(extension, critical=False)
    keystore = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    keystore += broker.sign(ca_key, SHA256()).public_bytes(Encoding.PEM)
    return Certificates(authority.public_bytes(Encoding.PEM).decode(), keystore.decode())


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePublicKey, *, is_ca: bool
) -> x509.CertificateBuilder:
    """With the extensions that strict checks, such as Python 3.13's, demand."""
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=not is_ca,
        key_cert_sign=is_ca,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .issuer_name(_AUTHORITY)
        .subject_name(subject)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.BasicConstraints(is_ca, 0 if is_ca else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )
