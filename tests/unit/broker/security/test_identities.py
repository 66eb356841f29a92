"""Who a certificate or a SCRAM exchange says that a client is."""

from base64 import b64decode

import pytest

from kafkalite.broker.metadata.entities import EntityConfigs
from kafkalite.broker.security import users
from kafkalite.broker.security.decoys import Decoys
from kafkalite.broker.security.mechanisms import AuthenticationFailed, ScramServer
from kafkalite.broker.security.principals import PrincipalRules, subject_of
from kafkalite.protocol import scram
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.alter_user_scram_credentials import (
    ScramCredentialDeletion,
    ScramCredentialUpsertion,
)
from tests.support.subjects import SUBJECTS, certificate_for


@pytest.mark.parametrize("subject", SUBJECTS)
def test_a_subject_is_spelt_as_java_spells_it(subject):
    assert subject_of(certificate_for(subject)) == subject


def test_the_first_rule_that_matches_names_the_user():
    rules = PrincipalRules(r"RULE:^CN=(.*?),OU=Apps$/$1/L, RULE:^CN=(.*?),O=(a\/b)$/$1@$2/U")
    assert rules.name_for("CN=Billing,OU=Apps") == "billing"
    assert rules.name_for("CN=x,O=a/b") == "X@A/B"
    assert rules.name_for("CN=x,OU=Apps,O=Other") is None
    assert PrincipalRules("RULE:CN=a/b/,DEFAULT").name_for("CN=ab") == "CN=ab"


# The example in RFC 7677.
SHA_256 = scram.SCRAMS["SCRAM-SHA-256"]
SALT = b64decode("W22ZaJ0SNY7soEsUEjb6gQ==")
OURS, THEIRS = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0", "rOprNGfwEbeRWgbNEkqO"
FINAL = f"c=biws,r={THEIRS}{OURS},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="


def entities_with(credentials, secret="secret"):
    entities = EntityConfigs()
    entities.decoy_secret = secret
    for index, credential in enumerate(credentials):
        entities.configs[f"users/user{index or ''}"] = {SHA_256.name: credential.format()}
    return entities


def server(secret="secret"):
    credential = SHA_256.credential(SHA_256.salted("pencil", SALT, 4096), SALT, 4096)
    entities = entities_with([credential], secret)
    return ScramServer(SHA_256, entities.configs, Decoys(entities))


def test_the_exchange_of_the_rfc(monkeypatch):
    monkeypatch.setattr(scram, "new_nonce", lambda: OURS)
    exchange = server()
    exchange.answer(f"n,,n=user,r={THEIRS}")
    assert exchange.user is None
    assert exchange.answer(FINAL) == "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="
    assert exchange.user == "user"


def test_an_exchange_cannot_be_replayed():
    exchange = server()
    exchange.answer(f"n,,n=user,r={THEIRS}")
    with pytest.raises(AuthenticationFailed, match="another login"):
        exchange.answer(FINAL)


def test_an_unknown_user_has_a_steady_salt_of_its_own():
    def salt(name, *secret):
        return scram.attributes(server(*secret).answer(f"n,,n={name},r=x"))["s"]

    assert salt("nobody") == salt("nobody") != salt("..")
    assert salt("nobody") != salt("nobody", "another cluster's")
    assert len(b64decode(salt("nobody"))) == len(SALT)


def test_no_tools_users_stand_out_from_unknown_ones():
    def decoys(credentials):
        made = Decoys(entities_with(credentials))
        return [made.credential(SHA_256, f"nobody{n}") for n in range(100)]

    ours, javas = SHA_256.upsertion("a", "b", 1).salt, b"1x9zq08k3m5v7c2b4n6h8j0d1f"
    real = [SHA_256.credential(b"p", *each) for each in ((ours, 4096), (javas, 8192), (SALT, 5000))]
    salts = {each.iterations: [] for each in real}
    for decoy in decoys(real):
        salts[decoy.iterations].append(decoy.salt)
    assert set(b"".join(salts[4096])) == set(b"abcdefghijklmnopqrstuvwxyz234567")
    assert set(b"".join(salts[8192])) == set(b"abcdefghijklmnopqrstuvwxyz0123456789")
    assert {len(salt) for salt in salts[5000]} == {len(SALT)}
    # Brokers learn of users in any order.
    assert [each.salt for each in decoys(real)] == [each.salt for each in decoys(real[::-1])]


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ([ScramCredentialDeletion("a", 3)], ErrorCode.UNSUPPORTED_SASL_MECHANISM),
        ([ScramCredentialDeletion("a", 1)] * 2, ErrorCode.DUPLICATE_RESOURCE),
        ([ScramCredentialUpsertion("a", 1, 4095, b"s", b"p")], ErrorCode.UNACCEPTABLE_CREDENTIAL),
        ([ScramCredentialUpsertion("a", 1, 16385, b"s", b"p")], ErrorCode.UNACCEPTABLE_CREDENTIAL),
    ],
)
def test_a_bad_change_is_refused_with_kafkas_code(changes, code):
    with pytest.raises(ApiError) as caught:
        users.check_changes("a", changes)
    assert caught.value.code == code


def test_a_users_other_settings_outlast_its_password():
    config = {"producer_byte_rate": "1", SHA_256.name: "x"}
    assert users.with_changes([ScramCredentialDeletion("a", 1)], config) == {
        "producer_byte_rate": "1"
    }
