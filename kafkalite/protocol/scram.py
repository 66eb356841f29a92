"""The arithmetic of SCRAM (RFC 5802), by which each side proves that it knows a password.

Kafka takes names and passwords as they are. SCRAM libraries normalise them first, as the RFC asks,
and would then disagree with Kafka's stored credentials about any password that this changes.
"""

import hashlib
import hmac
import os
from base64 import b32encode, b64decode, b64encode
from dataclasses import dataclass, field

from kafkalite.protocol.messages.alter_user_scram_credentials import ScramCredentialUpsertion

MIN_ITERATIONS = 4096
MAX_ITERATIONS = 16384


@dataclass(frozen=True)
class Credential:
    """What a broker keeps. It is enough to check a login, and not enough to make one."""

    salt: bytes
    stored_key: bytes = field(repr=False)
    server_key: bytes = field(repr=False)
    iterations: int

    @classmethod
    def parse(cls, text: str) -> "Credential":
        """Read Kafka's form of it in ZooKeeper. Raises `ValueError`."""
        try:
            parts = attributes(text)
            stored, server = b64decode(parts["stored_key"]), b64decode(parts["server_key"])
            return cls(b64decode(parts["salt"]), stored, server, int(parts["iterations"]))
        except (KeyError, ValueError):
            raise ValueError("it is no SCRAM credential") from None

    def format(self) -> str:
        return (
            f"salt={base64(self.salt)},stored_key={base64(self.stored_key)},"
            f"server_key={base64(self.server_key)},iterations={self.iterations}"
        )


@dataclass(frozen=True)
class Scram:
    name: str
    number: int  # in the APIs that manage credentials
    hash: str

    def salted(self, password: str, salt: bytes, iterations: int) -> bytes:
        """Slow by design, so call it in a thread."""
        return hashlib.pbkdf2_hmac(self.hash, password.encode(), salt, iterations)

    def upsertion(self, user: str, password: str, iterations: int) -> ScramCredentialUpsertion:
        """As slow as `salted`."""
        salt = as_salt(os.urandom(16))
        salted = self.salted(password, salt, iterations)
        return ScramCredentialUpsertion(user, self.number, iterations, salt, salted)

    def credential(self, salted: bytes, salt: bytes, iterations: int) -> Credential:
        stored_key = self._digest(self._sign(salted, "Client Key"))
        return Credential(salt, stored_key, self._sign(salted, "Server Key"), iterations)

    def client_proof(self, salted: bytes, transcript: str) -> bytes:
        client_key = self._sign(salted, "Client Key")
        return _xor(client_key, self._sign(self._digest(client_key), transcript))

    def is_proof(self, proof: bytes, credential: Credential, transcript: str) -> bool:
        signature = self._sign(credential.stored_key, transcript)
        return len(proof) == len(signature) and hmac.compare_digest(
            self._digest(_xor(proof, signature)), credential.stored_key
        )

    def server_proof(self, credential: Credential, transcript: str) -> bytes:
        return self._sign(credential.server_key, transcript)

    def _sign(self, key: bytes, text: str) -> bytes:
        return hmac.digest(key, text.encode(), self.hash)

    def _digest(self, data: bytes) -> bytes:
        return hashlib.new(self.hash, data).digest()


SCRAMS = {
    scram.name: scram
    for scram in (Scram("SCRAM-SHA-256", 1, "sha256"), Scram("SCRAM-SHA-512", 2, "sha512"))
}
SCRAMS_BY_NUMBER = {scram.number: scram for scram in SCRAMS.values()}


def attributes(message: str) -> dict[str, str]:
    """`a=1,b=2` as a dict. Raises `ValueError`."""
    return dict(part.split("=", 1) for part in message.split(","))


def base64(data: bytes) -> str:
    return b64encode(data).decode()


def as_salt(random: bytes) -> bytes:
    """Letters and digits, like the salts of Kafka's tools."""
    return b32encode(random[:16]).rstrip(b"=").lower()


def new_nonce() -> str:
    return os.urandom(18).hex()


def escape_name(name: str) -> str:
    return name.replace("=", "=3D").replace(",", "=2C")


def unescape_name(text: str) -> str:
    return text.replace("=2C", ",").replace("=3D", "=")


def _xor(left: bytes, right: bytes) -> bytes:
    return (int.from_bytes(left) ^ int.from_bytes(right)).to_bytes(len(left))
