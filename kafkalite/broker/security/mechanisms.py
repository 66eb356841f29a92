"""The broker's side of SASL's mechanisms, with no I/O.

An unknown user gets the same answers as one with a wrong password, after the same work.
"""

import hashlib
import hmac
import re
from base64 import b64decode
from collections.abc import Mapping, Sequence

from kafkalite.broker.metadata.entities import Entity
from kafkalite.broker.metadata.model import Config
from kafkalite.broker.security.decoys import Decoys
from kafkalite.broker.security.users import credentials_of
from kafkalite.protocol import scram
from kafkalite.protocol.parts import Part
from kafkalite.protocol.scram import Credential, Scram

_CLIENT_FIRST = re.compile(r"([ny],(?:a=([^,]+))?,)(n=([^,]+),r=([!-+\--~]+)(?:,.*)?)")
_CLIENT_FINAL = re.compile(r"(c=([^,]+),r=([^,]+)(?:,.*)?),p=([A-Za-z0-9+/=]+)")


class AuthenticationFailed(Exception):
    """The message is for the log, and holds nothing that the client sent.

    Not even its name: people type passwords there.
    """

    def __init__(self, message: str, reply: Sequence[Part] = ()) -> None:
        super().__init__(message)
        self.reply = reply  # for the client, before it is disconnected


class PlainServer:
    def __init__(self, passwords: Mapping[str, str]) -> None:
        self.user: str | None = None  # once it is proved
        self._passwords = passwords

    def answer(self, token: str) -> str:
        if token.count("\0") != 2:
            raise AuthenticationFailed("its PLAIN message is malformed")
        acting_as, user, password = token.split("\0")
        expected = self._passwords.get(user, "")
        # Hashed first, so that the time taken does not tell the length either.
        given, wanted = (hashlib.sha256(text.encode()).digest() for text in (password, expected))
        if not (hmac.compare_digest(given, wanted) and expected):
            raise AuthenticationFailed("its PLAIN name or password is wrong")
        _check_acting_as(acting_as, user)
        self.user = user
        return ""


class ScramServer:
    def __init__(self, mechanism: Scram, configs: Mapping[Entity, Config], decoys: Decoys) -> None:
        self.user: str | None = None  # once it is proved
        self._scram = mechanism
        self._configs = configs
        self._decoys = decoys
        self._credential: Credential | None = None
        self._claimed = self._header = self._nonce = self._transcript = ""

    def answer(self, token: str) -> str:
        return self._verify(token, self._credential) if self._credential else self._challenge(token)

    def _challenge(self, token: str) -> str:
        if not (match := _CLIENT_FIRST.fullmatch(token)):
            raise AuthenticationFailed("its first SCRAM message is malformed")
        self._header, acting_as, first, name, nonce = match.groups("")
        self._claimed = scram.unescape_name(name)
        _check_acting_as(scram.unescape_name(acting_as), self._claimed)
        decoy = self._decoys.credential(self._scram, self._claimed)
        credential = credentials_of(self._configs, self._claimed).get(self._scram.name, decoy)
        self._credential, self._nonce = credential, nonce + scram.new_nonce()
        challenge = f"r={self._nonce},s={scram.base64(credential.salt)},i={credential.iterations}"
        self._transcript = f"{first},{challenge}"
        return challenge

    def _verify(self, token: str, credential: Credential) -> str:
        match = _CLIENT_FINAL.fullmatch(token)
        if not match or len(match[4]) % 4:
            raise AuthenticationFailed("its last SCRAM message is malformed")
        final, header, nonce, proof = match.groups()
        # librdkafka before 2.6.1 puts its own nonce in front a second time.
        if header != scram.base64(self._header.encode()) or not nonce.endswith(self._nonce):
            raise AuthenticationFailed("its last SCRAM message belongs to another login")
        transcript = f"{self._transcript},{final}"
        if not self._scram.is_proof(b64decode(proof), credential, transcript):
            raise AuthenticationFailed(f"its {self._scram.name} name or password is wrong")
        self.user = self._claimed
        return f"v={scram.base64(self._scram.server_proof(credential, transcript))}"

    def is_outdated(self) -> bool:
        """Whether the password has been changed or deleted since the exchange began."""
        present = credentials_of(self._configs, self._claimed).get(self._scram.name)
        return present != self._credential


# `answer` takes each of the client's messages, and raises `AuthenticationFailed`.
Mechanism = PlainServer | ScramServer


def _check_acting_as(acting_as: str, user: str) -> None:
    if acting_as not in ("", user):
        raise AuthenticationFailed("it asked to act as another user")
