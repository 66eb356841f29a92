"""Settings in the broker's file that change what its APIs do."""

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.delete_topics import DELETE_TOPICS, DeleteTopicsRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.ports import free_port
from tests.support.wire import Wire, batch_of, create_topic, produce_request, values_in


def test_topics_may_be_kept_from_coming_and_going(make_cluster, connect):
    cluster = make_cluster(1, {"auto.create.topics.enable": False, "delete.topic.enable": False})
    wire = connect(cluster)
    assert wire.describe("t", create=True).error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    create_topic(cluster, "t", [[1]])
    request = DeleteTopicsRequest(topic_names=["t"], timeout_ms=20_000)
    for version, code in ((2, ErrorCode.INVALID_REQUEST), (3, ErrorCode.TOPIC_DELETION_DISABLED)):
        assert wire.call(DELETE_TOPICS, request, version).responses[0].error_code == code
    assert wire.write("t", batch_of(b"still here")) == 0


def test_size_limits(make_cluster, connect):
    cluster = make_cluster(1, {"fetch.max.bytes": 2500, "socket.request.max.bytes": 50_000})
    wire = connect(cluster)
    create_topic(cluster, "t", [[1]])
    for _ in range(5):
        wire.write("t", batch_of(bytes(1000)))
    assert len(values_in(wire.fetch("t").records)) == 2
    wire.send(PRODUCE, produce_request("t", batch_of(bytes(50_000))))
    assert wire.frame() is None


def test_a_client_is_given_the_addresses_of_the_listener_it_came_to(make_cluster):
    cluster = make_cluster(1)
    inside, outside = cluster.address(1), f"127.0.0.1:{free_port()}"
    cluster.stop(1)
    with cluster.broker(1).config.open("a") as config:
        config.write(
            f"listeners=IN://{inside},OUT://{outside}\n"
            f"advertised.listeners=IN://{inside},OUT://localhost:19092\n"
            "listener.security.protocol.map=IN:PLAINTEXT,OUT:PLAINTEXT\n"
            "inter.broker.listener.name=IN\n"
        )
    cluster.start(1)
    for address, advertised in ((inside, inside), (outside, "localhost:19092")):
        with Wire(address) as wire:
            [broker] = wire.call(METADATA, MetadataRequest([])).brokers
        assert f"{broker.host}:{broker.port}" == advertised
