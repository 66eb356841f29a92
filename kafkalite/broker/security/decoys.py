"""Made-up SCRAM credentials, so that a login does not tell which users exist.

SCRAM shows a user's salt and iterations before any proof. Each tool makes salts in its own style,
so a decoy takes one of the styles that real users have, or theirs would stand out.
"""

import hashlib
import hmac
import os
import re
from typing import Literal, NamedTuple

from kafkalite.broker.metadata.entities import EntityConfigs
from kafkalite.broker.security.users import credentials_in
from kafkalite.protocol.scram import MIN_ITERATIONS, Credential, Scram, as_salt

_BASE_36 = b"0123456789abcdefghijklmnopqrstuvwxyz"


class _Style(NamedTuple):
    tool: Literal["kafkalite", "java", "other"]
    iterations: int
    salt_bytes: int = 0  # of another tool, which is taken to use plain random bytes

    @classmethod
    def of(cls, credential: Credential) -> "_Style":
        if re.fullmatch(rb"[a-z2-7]{26}", credential.salt):
            return cls("kafkalite", credential.iterations)
        if re.fullmatch(rb"[a-z0-9]{20,26}", credential.salt):
            return cls("java", credential.iterations)
        return cls("other", credential.iterations, len(credential.salt))

    def salt(self, random: bytes) -> bytes:
        if self.tool == "kafkalite":
            return as_salt(random)
        if self.tool == "other":
            return hashlib.shake_256(random).digest(self.salt_bytes)
        number = int.from_bytes(random) % 2**130  # which Kafka's tools write in base 36
        return bytes(_BASE_36[number // 36**place % 36] for place in range(26))[::-1].lstrip(b"0")


class Decoys:
    def __init__(self, entities: EntityConfigs) -> None:
        self._entities = entities
        self._styles: dict[str, set[_Style]] = {}  # by mechanism, as last worked out
        entities.listeners.append(self._styles.clear)

    def credential(self, scram: Scram, user: str) -> Credential:
        """Like a real user's, its salt and iterations are the same each time, at every broker."""
        secret = self._entities.decoy_secret.encode()
        random = hmac.digest(secret, f"{scram.name} {user}".encode(), "sha256")
        # Ranked for each name, so that a style which comes or goes leaves most decoys as they were.
        style = min(
            self._styles_of(scram.name),
            key=lambda each: hmac.digest(secret, random + repr(each).encode(), "sha256"),
        )
        return scram.credential(os.urandom(32), style.salt(random), style.iterations)

    def _styles_of(self, mechanism: str) -> set[_Style]:
        if mechanism not in self._styles:
            real = (credentials_in(c).get(mechanism) for c in self._entities.configs.values())
            styles = {_Style.of(each) for each in real if each}
            self._styles[mechanism] = styles or {_Style("kafkalite", MIN_ITERATIONS)}
        return self._styles[mechanism]
