"""SCRAM users are made, described and deleted, and a login is tried where none is wanted."""

from kafkalite.protocol.messages import alter_user_scram_credentials as altering
from kafkalite.protocol.messages import describe_user_scram_credentials as describing
from kafkalite.protocol.messages.sasl_authenticate import SASL_AUTHENTICATE, SaslAuthenticateRequest
from kafkalite.protocol.messages.sasl_handshake import SASL_HANDSHAKE, SaslHandshakeRequest
from tests.support.differential.sequences.base import Sequence, step
from tests.support.differential.side import controller

_LOGIN = SASL_HANDSHAKE, SASL_AUTHENTICATE


class Users(Sequence):
    apis = (
        *_LOGIN,
        altering.ALTER_USER_SCRAM_CREDENTIALS,
        describing.DESCRIBE_USER_SCRAM_CREDENTIALS,
    )
    steps = 150

    def set_up(self):
        self.users = [self.name(), self.name(), f"{self.name()} é/*~"]

    def tear_down(self):
        for user in self.users:
            for mechanism in 1, 2:
                self.alter([altering.ScramCredentialDeletion(user, mechanism)], [])

    def possible_outcomes(self, api, version):
        return {"refused"} if api in _LOGIN else {"served", "refused"}

    def alter(self, deletions, upsertions):
        request = altering.AlterUserScramCredentialsRequest(deletions, upsertions)
        self.call(altering.ALTER_USER_SCRAM_CREDENTIALS, request, controller)

    def user(self):
        return self.mostly(self.pick(*self.users), "")

    @step(4)
    def change(self):
        deletions = [
            altering.ScramCredentialDeletion(self.user(), self.pick(1, 2))
            for _ in range(self.pick(0, 0, 1, 2))
        ]
        upsertions = []
        for user in dict.fromkeys(self.user() for _ in range(self.pick(0, 1, 1, 2))):
            mechanism = self.mostly(self.pick(1, 2), 0, 3)
            iterations = self.mostly(self.pick(4096, 16384), 4095, 16385)
            upsertions.append(
                altering.ScramCredentialUpsertion(user, mechanism, iterations, b"salt", bytes(32))
            )
        self.alter(deletions, upsertions)

    @step(3)
    def describe(self):
        named = [describing.UserName(self.user()) for _ in range(self.pick(1, 1, 2, 3))]
        request = describing.DescribeUserScramCredentialsRequest(self.mostly(named, [], None))
        self.call(describing.DESCRIBE_USER_SCRAM_CREDENTIALS, request, controller)

    @step(1)
    def log_in(self):
        self.call(SASL_HANDSHAKE, SaslHandshakeRequest("PLAIN"))
        self.call(SASL_AUTHENTICATE, SaslAuthenticateRequest(b"\0a\0b"))
