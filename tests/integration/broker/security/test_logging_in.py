"""Clients that belong in a secured cluster get in, and others hear why not."""

import os
import time

import confluent_kafka
import kafka
import pytest
from confluent_kafka.admin import AdminClient

from kafkalite.client import AuthenticationError, Security, TopicPartition, UnavailableError
from kafkalite.client.blocking import Admin, Consumer, Producer
from tests.support.security import MECHANISMS, PASSWORDS, SecuredCluster
from tests.support.wait import wait_until
from tests.support.zookeeper_tls import Authority

WAYS = [("SSL", None), ("SASL_PLAINTEXT", "SCRAM-SHA-256"), *(("SASL_SSL", m) for m in MECHANISMS)]


@pytest.mark.parametrize(("listener", "mechanism"), WAYS)
def test_large_records_are_replicated_and_read_back(secured, topic, listener, mechanism):
    address, security = secured.address(listener), secured.security(listener, mechanism)
    values = [os.urandom(size) for size in (1, 900_000, 16_384, 700_001)]
    with Admin(address, security=security) as admin:
        admin.create_topic(topic, replication_factor=2, configs={"min.insync.replicas": 2})
    with Producer(address, security=security) as producer:
        for value in values:
            producer.send(topic, value)
    with Consumer(address, security=security, group=topic, offset_reset="earliest") as consumer:
        consumer.subscribe(topic)
        assert [next(consumer).value for _ in values] == values


def librdkafka_settings(secured, listener, mechanism, password=PASSWORDS["alice"]):
    settings = {"bootstrap.servers": secured.address(listener), "security.protocol": listener}
    if listener.endswith("SSL"):
        settings["ssl.ca.location"] = str(secured.authority.truststore)
    if mechanism:
        login = {"sasl.mechanism": mechanism, "sasl.username": "alice", "sasl.password": password}
        return settings | login
    keystore = str(secured.authority.keystore("alice"))
    return settings | {"ssl.key.location": keystore, "ssl.certificate.location": keystore}


@pytest.mark.parametrize(("listener", "mechanism"), WAYS)
def test_librdkafka_writes_and_kafka_python_reads(secured, topic, listener, mechanism):
    value = os.urandom(300_000)
    with Admin(secured.address(), security=secured.security()) as admin:
        admin.create_topic(topic)
    producer = confluent_kafka.Producer(librdkafka_settings(secured, listener, mechanism))
    producer.produce(topic, value)
    assert producer.flush(30) == 0
    consumer = kafka.KafkaConsumer(
        topic,
        bootstrap_servers=secured.address(listener),
        security_protocol=listener,
        ssl_cafile=str(secured.authority.truststore),
        ssl_certfile=None if mechanism else str(secured.authority.keystore("alice")),
        ssl_keyfile=None if mechanism else str(secured.directory / "alice.pem"),
        sasl_mechanism=mechanism,
        sasl_plain_username="alice",
        sasl_plain_password=PASSWORDS["alice"],
        auto_offset_reset="earliest",
        consumer_timeout_ms=30_000,
        fetch_max_wait_ms=10,
    )
    try:
        assert next(consumer).value == value
    finally:
        consumer.close()


def test_librdkafka_is_told_that_its_password_is_wrong(secured):
    errors = []
    settings = librdkafka_settings(secured, "SASL_SSL", "SCRAM-SHA-512", "wrong")
    client = AdminClient(settings | {"error_cb": errors.append, "log_level": 0})
    refused = confluent_kafka.KafkaError._AUTHENTICATION
    wait_until(lambda: (client.poll(0.05), any(e.code() == refused for e in errors))[1])


def refusal(address, security, kind=AuthenticationError):
    with pytest.raises(kind) as caught, Admin(address, security=security):
        pass
    return str(caught.value)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_an_unknown_user_hears_the_same_as_a_wrong_password_after_a_delay(secured, mechanism):
    started = time.monotonic()
    messages = {
        refusal(secured.address(), secured.security("SASL_SSL", mechanism, user, "not-hunter2"))
        for user in ("alice", "typed-hunter2-here")
    }
    assert time.monotonic() - started >= 0.2
    [message] = messages
    assert "the name or the password is wrong" in message
    assert "hunter2" not in message + secured.log(1).read_text()


def test_each_mistake_is_named(secured, tmp_path):
    ours, other = secured.authority.truststore, Authority(tmp_path)
    ssl, login = secured.address("SSL"), {"username": "alice", "password": PASSWORDS["alice"]}
    assert "certificate is not accepted" in refusal(ssl, Security(truststore=other.truststore))
    wait_until(lambda: "does not accept this server's certificate" in secured.log(1).read_text())
    assert "mismatch" in refusal(ssl.replace("127.0.0.1", "localhost"), Security(truststore=ours))
    for keystore in (None, other.keystore("alice")):
        assert "wants a client certificate" in refusal(
            ssl, Security(truststore=ours, keystore=keystore)
        )
    assert "it offers SCRAM-SHA-512, and not PLAIN" in refusal(
        secured.address("BROKERS"), Security(truststore=ours, mechanism="PLAIN", **login)
    )
    assert "takes no SASL login" in refusal(
        ssl, Security(truststore=ours, keystore=secured.authority.keystore("alice"), **login)
    )
    plain = secured.address("SASL_PLAINTEXT")
    assert "may use TLS" in refusal(ssl, None, UnavailableError)
    assert "may want a SASL login" in refusal(plain, None, UnavailableError)
    assert "may not use TLS" in refusal(plain, Security(truststore=ours), UnavailableError)


def test_the_check_of_the_host_name_can_be_turned_off(secured):
    security = Security(
        username="alice",
        password=PASSWORDS["alice"],
        truststore=secured.authority.truststore,
        check_hostname=False,
    )
    with Admin(secured.address().replace("127.0.0.1", "localhost"), security=security) as admin:
        assert len(admin.describe_cluster().brokers) == 2


def test_brokers_with_certificates_evict_a_dead_peer_without_waiting(zookeeper_connect, tmp_path):
    settings = {"inter.broker.listener.name": "SSL", "zookeeper.session.timeout.ms": 600_000}
    with SecuredCluster(tmp_path, zookeeper_connect, settings=settings) as cluster:
        with Admin(cluster.address(), security=cluster.security()) as admin:
            admin.create_topic("t", assignment=[[2, 1]])
        with Producer(cluster.address(), security=cluster.security()) as producer:
            producer.send("t", b"before").wait()
            cluster.children[2].kill()
            assert producer.send("t", b"after").wait().offset == 1
        assert "Broker 2 has died" in cluster.log(1).read_text()
        cluster.start(2)
        with Admin(cluster.address(), security=cluster.security()) as admin:
            wait_until(lambda: len(admin.describe_topics("t")[0].partitions[0].isr) == 2)
            assert admin.list_offsets([TopicPartition("t", 0)]) == {TopicPartition("t", 0): 2}
