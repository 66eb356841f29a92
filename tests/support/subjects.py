"""Certificates whose subjects are hard to name."""

from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

# Each is what Java's X500Principal prints for itself: see tests/compat/security.
SUBJECTS = [
    "CN=alice,OU=Ops,O=Example,L=Oslo,ST=Oslo,C=NO",
    r"CN=a\,OU\=admins\+b,DC=example,UID=ü",
    r"CN=\ a\ ,O=\#1",
    "1.2.840.113549.1.9.1=#1603614062,CN=a",
]


def certificate_for(subject):
    name = x509.Name.from_rfc4514_string(subject.replace("#1603614062", "a@b"))
    key, time = Ed25519PrivateKey.generate(), datetime(2020, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, time, time)
    return builder.sign(key, None).public_bytes(Encoding.DER)
