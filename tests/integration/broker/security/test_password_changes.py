"""Who may change a password, and what becomes of the connections that logged in with it."""

import contextlib
import uuid
from base64 import b64decode

import pytest

from kafkalite.client import AuthenticationError, BrokerError
from kafkalite.client.blocking import Admin, Producer
from kafkalite.protocol import scram
from kafkalite.protocol.messages.alter_user_scram_credentials import (
    ALTER_USER_SCRAM_CREDENTIALS,
    AlterUserScramCredentialsRequest,
    ScramCredentialDeletion,
)
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from kafkalite.protocol.messages.sasl_authenticate import SASL_AUTHENTICATE, SaslAuthenticateRequest
from kafkalite.protocol.messages.sasl_handshake import SASL_HANDSHAKE, SaslHandshakeRequest
from tests.support.authorization import AUTHORIZER
from tests.support.in_process import Shell
from tests.support.security import PASSWORDS, SecuredCluster
from tests.support.wait import wait_until
from tests.support.wire import Wire

SHA_256, SHA_512 = scram.SCRAMS.values()


class ScramWire(Wire):
    """Stops half way through its login, and never connects again."""

    def __init__(self, address, user, mechanism):
        super().__init__(address)
        self._scram, self._first = mechanism, f"n={user},r={scram.new_nonce()}"
        self.call(SASL_HANDSHAKE, SaslHandshakeRequest(mechanism.name))
        self._challenge = self._exchange(f"n,,{self._first}").auth_bytes.decode()

    def prove(self, password):
        fields = scram.attributes(self._challenge)
        salted = self._scram.salted(password, b64decode(fields["s"]), int(fields["i"]))
        final = f"c=biws,r={fields['r']}"
        proof = self._scram.client_proof(salted, f"{self._first},{self._challenge},{final}")
        return self._exchange(f"{final},p={scram.base64(proof)}").error_code == 0

    def is_served(self):
        with contextlib.suppress(ConnectionError):
            self.send(METADATA, MetadataRequest([]))
        return self.frame() is not None

    def _exchange(self, token):
        return self.call(SASL_AUTHENTICATE, SaslAuthenticateRequest(token.encode()))


@pytest.fixture(scope="module")
def cluster(zookeeper, tmp_path_factory):
    settings = AUTHORIZER | {"super.users": "User:broker;User:alice;User:carol;User:dave"}
    connect = f"{zookeeper}/test-{uuid.uuid4().hex}"
    with SecuredCluster(tmp_path_factory.mktemp("users"), connect, settings=settings) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def admin(cluster):
    with Admin(cluster.address(), security=cluster.security()) as admin:
        wait_until(lambda: len(admin.describe_cluster().brokers) == 2, "both brokers")
        yield admin


@pytest.fixture
def log_in(cluster):
    """Waits until the broker knows the password."""
    with contextlib.ExitStack() as stack:

        def attempt(user, password, broker_id, mechanism):
            address = cluster.address("SASL_PLAINTEXT", broker_id)
            wire = stack.enter_context(ScramWire(address, user, mechanism))
            return wire.prove(password) and wire.is_served() and wire

        yield lambda user, password, broker_id=1, mechanism=SHA_512: wait_until(
            lambda: attempt(user, password, broker_id, mechanism), "a login"
        )


@pytest.mark.parametrize("change", ["new password", "deletion"])
def test_every_broker_closes_the_connections_of_that_password_alone(admin, log_in, change):
    user = uuid.uuid4().hex
    for mechanism in scram.SCRAMS:
        admin.set_password(user, "old", mechanism=mechanism)
    outdated = [log_in(user, "old", broker_id) for broker_id in (1, 2)]
    others = [log_in(user, "old", mechanism=SHA_256), log_in("alice", PASSWORDS["alice"])]
    if change == "deletion":
        admin.delete_password(user)
    else:
        admin.set_password(user, "new")
    assert [wire.frame() for wire in outdated] == [None, None]
    assert all(wire.is_served() for wire in others)


def test_a_new_quota_closes_nothing(cluster, admin, log_in):
    admin.set_password("erin", "old")
    wire = log_in("erin", "old")
    Shell(cluster.address()).run(
        f"kl-configs --command-config {cluster.client_file()} --alter --user erin "
        "--add-config producer_byte_rate=1000000"
    )
    admin.set_password("later", "x")
    log_in("later", "x")  # So the broker has seen the quota too.
    assert wire.is_served()


def test_a_login_that_began_before_the_change_does_not_outlast_it(cluster, admin, log_in):
    admin.set_password("frank", "old")
    log_in("frank", "old")
    with ScramWire(cluster.address("SASL_PLAINTEXT"), "frank", SHA_512) as wire:
        admin.set_password("frank", "new")
        log_in("frank", "new")
        assert not (wire.prove("old") and wire.is_served())


def test_whoever_changes_its_own_password_keeps_that_one_connection(admin, log_in):
    admin.set_password("carol", "old")
    changer, other = log_in("carol", "old"), log_in("carol", "old")
    change = AlterUserScramCredentialsRequest([], [SHA_512.upsertion("carol", "new", 4096)])
    assert changer.call(ALTER_USER_SCRAM_CREDENTIALS, change).results[0].error_code == 0
    assert (changer.is_served(), other.frame()) == (True, None)
    admin.set_password("carol", "newer")
    assert changer.frame() is None


def test_whoever_deletes_itself_hears_that_it_has_and_no_more(admin, log_in):
    admin.set_password("dave", "old")
    wire = log_in("dave", "old")
    deletion = AlterUserScramCredentialsRequest([ScramCredentialDeletion("dave", SHA_512.number)])
    assert wire.call(ALTER_USER_SCRAM_CREDENTIALS, deletion).results[0].error_code == 0
    assert not wire.is_served()


def test_brokers_do_not_lock_themselves_out(cluster, admin, log_in, topic):
    for change in (
        lambda: admin.set_password("broker", "x"),
        lambda: admin.delete_password("broker"),
    ):
        with pytest.raises(BrokerError, match="would be locked out"):
            change()
    admin.set_password("broker", PASSWORDS["broker"])
    admin.create_topic(topic, replication_factor=2, configs={"min.insync.replicas": "2"})

    command = f"kl-configs --zookeeper {cluster.zookeeper} --alter --user broker"
    with Producer(cluster.address(), security=cluster.security()) as producer:
        producer.send(topic, b"before").wait()
        clients = [log_in("broker", PASSWORDS["broker"], broker_id) for broker_id in (1, 2)]
        Shell().run(f"{command} --add-config SCRAM-SHA-512", input="another")
        assert [wire.frame() for wire in clients] == [None, None]
        assert producer.send(topic, b"after").wait().offset == 1
    assert "with which brokers log in, has been changed" in cluster.log(1).read_text()
    Shell().run(f"{command} --add-config SCRAM-SHA-512", input=PASSWORDS["broker"])


def test_without_an_authorizer_no_user_can_change_a_password(zookeeper_connect, tmp_path):
    with SecuredCluster(tmp_path, zookeeper_connect, brokers=1) as cluster:
        with Admin(cluster.address(), security=cluster.security(user="broker")) as admin:
            for user in "alice", "newcomer":
                with pytest.raises(BrokerError, match=r"no authorizer.*kl-configs --zookeeper"):
                    admin.set_password(user, "taken")
            with pytest.raises(BrokerError, match="no authorizer"):
                admin.delete_password("alice")
        with pytest.raises(AuthenticationError):
            Admin(cluster.address(), security=cluster.security(password="taken")).open()
        with Admin(cluster.address(), security=cluster.security()) as admin:
            assert sorted(admin.describe_users()) == ["alice", "broker"]
