"""One broker on each side, with the authorizer on. KL_SEEDS chooses the seeds here too."""

import contextlib
import json
import os
import uuid

import pytest

from kafkalite.protocol.acls import Operation, PatternType, Permission, Resource
from kafkalite.protocol.errors import ErrorCode as Code
from kafkalite.protocol.messages.create_acls import CREATE_ACLS, AclCreation, CreateAclsRequest
from kafkalite.protocol.messages.describe_log_dirs import DESCRIBE_LOG_DIRS
from kafkalite.protocol.messages.fetch import FETCH
from tests.support.apache_kafka.cluster import LIKE_KAFKALITE, KafkaCluster
from tests.support.authorization import AUTHORIZER, log_in
from tests.support.differential.comparison import values_of
from tests.support.differential.pair import Pair
from tests.support.differential.seeds import seeds
from tests.support.differential.sequences.authorization import Authorization
from tests.support.differential.sequences.base import Sequence
from tests.support.differential.side import Side
from tests.support.security import jaas
from tests.support.takeover.remains import zookeeper_client
from tests.support.twin import TwinCluster
from tests.support.wire import fetch_request

PASSWORD = "secret"
SETTINGS = {
    **LIKE_KAFKALITE,
    **AUTHORIZER,
    "super.users": "User:admin",
    "zookeeper.set.acl": "false",
    "listener.security.protocol.map": "PLAINTEXT:SASL_PLAINTEXT",
    "inter.broker.listener.name": "PLAINTEXT",
    "sasl.enabled.mechanisms": "PLAIN",
    "sasl.mechanism.inter.broker.protocol": "PLAIN",
    "listener.name.plaintext.plain.sasl.jaas.config": jaas(
        "PLAIN", username="admin", password=PASSWORD, user_admin=PASSWORD, user_alice=PASSWORD
    ),
}


class SideWithUsers(Side):
    """A line is named after its user. The usual one is a super user's."""

    def wire(self, to, line=None):
        self._connect = lambda address: log_in(address, line or "admin", PASSWORD)
        return super().wire(to, line)


class PairWithAcls(Pair):
    """ACLs come in no order, and no one field tells them apart."""

    def judge(self, exchange, kafkas, ours):
        for name in "acls", "resources", "matching_acls":
            for found in values_of([kafkas, ours], name):
                found.sort(key=repr)
        if exchange.api is DESCRIBE_LOG_DIRS:  # whose paths and sizes are each side's own
            for tree in kafkas, ours:
                tree["results"] = len(tree["results"])
        super().judge(exchange, kafkas, ours)


@pytest.fixture(scope="module")
def clusters(zookeeper, tmp_path_factory):
    with contextlib.ExitStack() as stack:

        def start(kind):
            directory, connect = tmp_path_factory.mktemp("acls"), f"{zookeeper}/{uuid.uuid4().hex}"
            return stack.enter_context(kind(directory, connect, 1, SETTINGS))

        yield start(KafkaCluster), start(TwinCluster)


@pytest.fixture
def pair(clusters):
    return PairWithAcls(*(SideWithUsers(cluster.bootstrap) for cluster in clusters))


@pytest.mark.parametrize("seed", seeds(os.environ.get("KL_SEEDS", "0")))
def test_both_allow_and_deny_alike(pair, seed):
    with pair:
        Authorization(pair, seed).run()


def test_a_client_cannot_fetch_as_a_follower(pair):
    with pair:
        request = fetch_request(Sequence(pair).create_topic([[1]]).name, {0: 0}, replica_id=2)
        (topic,) = pair.call(FETCH, request, 12, line="alice").responses
        assert topic.partitions[0].error_code == Code.TOPIC_AUTHORIZATION_FAILED


@pytest.mark.parametrize(("principal", "operation"), [("alice", 3), ("User:alice", Operation.ANY)])
def test_an_acl_that_makes_no_sense_is_an_invalid_request(pair, principal, operation):
    kind = Resource.TOPIC, "t", PatternType.LITERAL
    acl = AclCreation(*kind, principal, "*", operation, Permission.ALLOW)
    with pair:
        pair.call(CREATE_ACLS, CreateAclsRequest([acl]), 3)
        expected = "error_code", Code.UNKNOWN_SERVER_ERROR, Code.INVALID_REQUEST
        assert pair.take_differences() == [expected]


def test_both_write_the_same_znodes(pair, clusters):
    """So each can read the other's, after a takeover or on the way back."""
    acls = [
        AclCreation(Resource.TRANSACTIONAL_ID, "é x", type_, "User:CN=a,O=b", "*", 4, 2)
        for type_ in (PatternType.LITERAL, PatternType.PREFIXED)
    ]

    def stored(cluster):
        with zookeeper_client(cluster.zookeeper) as client:

            def last_notice(parent):
                return client.get(f"{parent}/{max(client.get_children(parent))}")[0]

            return (
                json.loads(client.get("/kafka-acl/TransactionalId/é x")[0]),
                json.loads(client.get("/kafka-acl-extended/prefixed/TransactionalId/é x")[0]),
                last_notice("/kafka-acl-changes"),
                json.loads(last_notice("/kafka-acl-extended-changes")),
            )

    with pair:
        pair.call(CREATE_ACLS, CreateAclsRequest(acls), 3)
        kafkas, ours = map(stored, clusters)
        assert ours == kafkas
