"""Two brokers with the authorizer on. The user `broker` is a super user, and alice is not."""

import re
import uuid
from functools import partial

import pytest
import trio

from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.registry import HANDLERS
from kafkalite.broker.metadata.control import IDENTIFY
from kafkalite.client import Acl, BrokerError, TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.net.network import Address
from kafkalite.net.peer import Dialer, Empty
from kafkalite.net.tcp import TcpNetwork
from kafkalite.protocol.acls import CLUSTER_NAME
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import parse_id
from kafkalite.protocol.messages.consumer_group_describe import (
    CONSUMER_GROUP_DESCRIBE,
    ConsumerGroupDescribeRequest,
)
from kafkalite.protocol.messages.consumer_group_heartbeat import CONSUMER_GROUP_HEARTBEAT
from kafkalite.protocol.messages.create_acls import CREATE_ACLS
from kafkalite.protocol.messages.delete_topics import (
    DELETE_TOPICS,
    DeleteTopicsRequest,
    DeleteTopicState,
)
from kafkalite.protocol.messages.describe_groups import DESCRIBE_GROUPS, DescribeGroupsRequest
from kafkalite.protocol.messages.fetch import FETCH
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest, MetadataRequestTopic
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.authorization import AUTHORIZER, CASES, Names, denials_in, log_in
from tests.support.consumer_members import ConsumerMember
from tests.support.in_process import Shell
from tests.support.security import PASSWORDS, SecuredCluster
from tests.support.wait import wait_until
from tests.support.wire import batch_of, produce_request

ALICE = "User:alice"
DENIED = ErrorCode.TOPIC_AUTHORIZATION_FAILED


@pytest.fixture(scope="module")
def cluster(zookeeper, tmp_path_factory):
    settings = AUTHORIZER | {"super.users": "User:root; User:broker"}
    connect = f"{zookeeper}/test-{uuid.uuid4().hex}"
    with SecuredCluster(tmp_path_factory.mktemp("acls"), connect, settings=settings) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def root(cluster):
    with Admin(cluster.address(), security=cluster.security(user="broker")) as admin:
        wait_until(lambda: len(admin.describe_cluster().brokers) == 2, "both brokers")
        yield admin


@pytest.fixture(scope="module")
def home(root):
    """The broker that `root` changes ACLs through, where they are therefore in force at once."""
    return root.describe_cluster().controller


@pytest.fixture
def grant(root):
    def grant(*needs, name="x", **options):
        pairs = [need.split() for need in needs]
        root.create_acls(
            Acl(kind, CLUSTER_NAME, ALICE, operation, **options)
            if kind == "cluster"
            else Acl(kind, name, ALICE, operation, pattern_type="prefixed", **options)
            for kind, operation in pairs
        )

    yield grant
    root.delete_acls("any")


@pytest.fixture
def alice(cluster, home):
    with log_in(cluster.address("SASL_PLAINTEXT", home), "alice", PASSWORDS["alice"]) as wire:
        yield wire


@pytest.fixture(scope="module")
def names(root, home):
    for topic in "x", "y":
        root.create_topic(topic, assignment=[[home, 3 - home]])
        root.list_offsets([TopicPartition(topic, 0)])
    # Another group's errors would be only that this broker is not its coordinator.
    for group in (f"x{number}" for number in range(100)):
        root.alter_group_offsets(group, {TopicPartition("x", 0): 0})
        if root.describe_group(group).coordinator.id == home:
            break
    return Names({"x": parse_id(root.describe_topics("x")[0].id)}, group, "x")


def test_no_handler_can_be_registered_without_a_guard():
    with pytest.raises(TypeError, match="guard"):
        Handler(CREATE_ACLS, HANDLERS[CREATE_ACLS.key].handle)


@pytest.mark.parametrize("api", [each.api for each in HANDLERS.values()], ids=lambda api: api.name)
def test_every_api_needs_just_what_it_does_in_kafka(api, names, root, grant, alice):
    assert api in CASES, "say in tests/support/authorization.py what this API needs"
    needs, request = CASES[api]

    def denials():
        return [denials_in(alice.call(api, request(names), version)) for version in api.versions]

    assert all(denials()) if needs else not any(denials())
    grant(*needs)
    assert not any(denials())
    grant(*(f"{kind} all" for kind in ("topic", "group", "transactional_id", "cluster")))
    for need in needs:
        kind = need.split()[0]
        # Either of these would do instead of the other permission.
        grant(need, "cluster create", "cluster cluster_action", permission="deny")
        assert denials() == [{ErrorCode[f"{kind.upper()}_AUTHORIZATION_FAILED"]}] * len(
            api.versions
        )
        root.delete_acls("any", permission="deny")


@pytest.mark.parametrize(
    "api", [api for api in CASES if "topic" in str(CASES[api].needs)], ids=lambda api: api.name
)
def test_a_denial_does_not_tell_whether_the_topic_exists(api, names, grant, alice):
    grant("group all", "transactional_id all")
    version = 12 if api is FETCH else None  # later ones have no names
    there, missing = (
        repr(alice.call(api, CASES[api].request(names._replace(topics={name: None})), version))
        for name in ("y", "ghost")
    )
    assert re.sub("0x[0-9a-f]+", "", there.replace("'y", "'ghost")) == re.sub(
        "0x[0-9a-f]+", "", missing
    )


def test_what_is_denied_is_not_done_and_the_rest_is(names, root, grant, alice):
    grant("topic write")
    partitions = [TopicPartition(topic, 0) for topic in "xy"]
    before = root.list_offsets(partitions)
    request = CASES[PRODUCE].request(names._replace(topics=dict.fromkeys("yx")))
    results = {t.name: t.partition_responses[0] for t in alice.call(PRODUCE, request).responses}
    assert (results["x"].error_code, results["y"].error_code) == (0, DENIED)
    alice.send(PRODUCE, produce_request("y", batch_of(b"unheard"), acks=0))
    assert alice.frame() is None
    after = root.list_offsets(partitions)
    assert [after[each] - before[each] for each in partitions] == [1, 0]


@pytest.mark.parametrize("acks", [0, 1])
def test_a_denied_topic_without_partitions_does_not_fail_a_produce(acks, names, grant, alice):
    grant("topic write")
    request = produce_request("y", batch_of(b"unheard"), acks=acks)
    request.topic_data[0].partition_data = []
    if acks:
        assert not any(t.partition_responses for t in alice.call(PRODUCE, request).responses)
    else:
        alice.send(PRODUCE, request)
    assert [t.name for t in alice.call(METADATA, MetadataRequest(None)).topics] == ["x"]


def test_metadata_shows_and_creates_only_what_is_allowed(names, root, grant, alice):
    grant("topic read")
    for version, everything in (0, []), (12, None):
        topics = alice.call(METADATA, MetadataRequest(everything), version).topics
        assert [topic.name for topic in topics] == ["x"]
    (only,) = alice.call(METADATA, MetadataRequest([MetadataRequestTopic(name="y")]), 0).topics
    assert (only.error_code, only.partitions) == (DENIED, [])
    response = alice.call(METADATA, CASES[METADATA].request(names), 10)
    assert response.topics[0].topic_authorized_operations == 0b1_0000_1000  # Describe and Read
    assert response.cluster_authorized_operations == 0

    assert alice.describe("x-new", create=True).error_code == DENIED
    assert "x-new" not in root.list_topics()
    grant("topic create")
    wait_until(lambda: not alice.describe("x-new", create=True).error_code, "it to be created")
    root.delete_topic("x-new")


def test_an_id_does_not_give_a_name_away(names, root, grant, alice):
    grant("topic all", name="-")
    root.create_acls(Acl("topic", "*", ALICE, "delete"))
    grant("topic all", permission="deny")
    id_ = names.topics["x"]
    (found,) = alice.call(METADATA, MetadataRequest([MetadataRequestTopic(id_, None)])).topics
    assert (found.error_code, found.name, found.partitions) == (DENIED, None, [])
    for name, code in (None, DENIED), ("", ErrorCode.INVALID_REQUEST):
        request = DeleteTopicsRequest([DeleteTopicState(name, id_)])
        (result,) = alice.call(DELETE_TOPICS, request).responses
        assert (result.error_code, result.name) == (code, None)


def test_a_producer_and_a_consumer_get_by_on_their_roles(cluster, root, grant):
    root.create_topic("orders", replication_factor=2)
    acls = f"kl-acls --command-config {cluster.client_file(user='broker')}"
    shell, client = Shell(cluster.address()), {"security": cluster.security()}
    with (
        pytest.raises(BrokerError, match="denied"),
        Producer(cluster.address(), **client) as sender,
    ):
        sender.send("orders", b"no").wait()
    shell.run(
        f"{acls} --add --allow-principal {ALICE} --producer --consumer --topic orders "
        "--group billing --transactional-id till"
    )
    for broker_id in 1, 2:
        with log_in(cluster.address("SASL_PLAINTEXT", broker_id), "alice", PASSWORDS["alice"]) as w:
            request = CASES[INIT_PRODUCER_ID].request(Names({}, "", "till"))
            wait_until(lambda r=request: not denials_in(w.call(INIT_PRODUCER_ID, r)), "the ACLs")
    with (
        Producer(cluster.address(), transactional_id="till", **client) as sender,
        sender.transaction(),
    ):
        sender.send("orders", b"yes")
    with Consumer(cluster.address(), group="billing", offset_reset="earliest", **client) as reader:
        reader.subscribe("orders")
        assert next(reader).value == b"yes"
        reader.commit()

    with Admin(cluster.address(), **client) as admin:
        root.alter_group_offsets("hidden", {TopicPartition("orders", 0): 0})
        assert list(admin.list_groups()) == ["billing"]
        assert [each.id for each in admin.list_transactions()] == ["till"]

    assert shell.lines(f"{acls} --list --group billing") == [
        "Current ACLs for resource `ResourcePattern(resourceType=GROUP, name=billing, "
        "patternType=LITERAL)`: ",
        " \t(principal=User:alice, host=*, operation=READ, permissionType=ALLOW) ",
        "",
    ]
    assert "--force" in shell.refusal(f"{acls} --remove --topic orders")
    shell.run(f"{acls} --remove --topic orders", "n\n")
    assert "neither y nor n" in shell.refusal(f"{acls} --remove --topic orders", "ok\n")
    misspelt = f"{acls} --remove --force --producer --topic orders --allow-principal User:alcie"
    assert "No such ACL of User:alcie" in shell.refusal(misspelt)
    assert "No such ACL is on" in shell.refusal(f"{acls} --remove --force --topic odrers")
    shell.run(
        f"{acls} --remove --topic orders --consumer --group billing --allow-principal {ALICE}",
        "y\nn\n",
    )
    left = [(acl["name"], acl["operation"]) for acl in shell.json(f"{acls} --list")]
    assert left[:3] == [("billing", "read"), ("orders", "create"), ("orders", "write")]


@pytest.mark.parametrize("kind", ["literal", "prefixed", "any", "match"])
def test_several_resources_at_once_find_what_each_does_alone(cluster, root, kind):
    shell = Shell(cluster.address())
    acls = f"kl-acls --command-config {cluster.client_file('BROKERS', user='broker')}"
    names = {"literal": ["zab", "zcd", "zc", "*"], "prefixed": ["zab", "za", "zabc", "zcd"]}
    root.create_acls(
        Acl("group", name, "User:zed", "read", pattern_type=each)
        for each in names
        for name in names[each]
    )
    try:
        find = partial(root.describe_acls, "group", principal="User:zed", pattern_type=kind)
        expected = sorted({*find("zab"), *find("zcd")})
        chosen = f"--group zab --group zcd --resource-pattern-type {kind}"
        listed = shell.json(f"{acls} --list {chosen} --principal User:zed")
        assert [Acl(**each) for each in listed] == expected != []
        shell.run(f"{acls} --remove --force {chosen} --allow-principal User:zed --operation Read")
        assert len(root.describe_acls(principal="User:zed")) == 8 - len(expected)
    finally:
        root.delete_acls("any", principal="User:zed")


def test_brokers_calls_need_cluster_action(cluster, root, home, grant):
    cluster_id = root.describe_cluster().id
    dialer = Dialer(TcpNetwork(), cluster_id, "BROKERS", cluster.security()._credentials)

    async def identify():
        with await dialer.dial(
            {"BROKERS": Address.parse(cluster.address("BROKERS", home))}
        ) as peer:
            return (await peer.call(IDENTIFY, Empty())).broker_id

    grant("cluster alter", "topic all")
    with pytest.raises(ApiError, match="need ClusterAction"):
        trio.run(identify)
    grant("cluster cluster_action")
    assert trio.run(identify) == home


def test_denials_are_logged_within_bounds_and_on_one_line(cluster, home):
    other = 3 - home  # whose allowance of lines the other tests have hardly touched
    with log_in(cluster.address("SASL_PLAINTEXT", other), "alice", PASSWORDS["alice"]) as wire:
        groups = [f"g'\n\u2028[forged] {number}{'!' * 5000}" for number in range(100)]

        def logged():
            wire.call(DESCRIBE_GROUPS, DescribeGroupsRequest(groups))
            return [
                line for line in cluster.log(other).read_text().splitlines() if "forged" in line
            ]

        lines = wait_until(logged, "a denial to be logged")
    assert len(lines) <= 20
    for line in lines:
        assert "Denied Describe on Group \"g'\\n\\u2028[forged] " in line
        assert line.endswith("to 'User:alice' at 127.0.0.1, for DescribeGroups")
        assert len(line) < 500


def test_a_consumer_group_shows_only_the_topics_that_one_may_describe(names, root, grant, alice):
    def topics_after_a_heartbeat():
        assert not member.hear(alice.call(CONSUMER_GROUP_HEARTBEAT, member.request()))
        member.revoke()
        return {topic_id for topic_id, _ in member.owned}

    def describe():
        request = ConsumerGroupDescribeRequest([names.group])
        return alice.call(CONSUMER_GROUP_DESCRIBE, request).groups[0]

    member = ConsumerMember("a", [], names.group, pattern="x|y")
    grant("group read", "topic describe")
    assert topics_after_a_heartbeat() == {names.topics["x"]}
    assert len(describe().members) == 1
    root.delete_acls("topic")
    assert (describe().error_code, describe().members) == (DENIED, [])
    wait_until(lambda: not topics_after_a_heartbeat(), "the pattern to lose its topic")
    alice.call(CONSUMER_GROUP_HEARTBEAT, member.request(-1))
    root.delete_group(names.group)
    root.alter_group_offsets(names.group, {TopicPartition("x", 0): 0})  # as the others expect
