import pytest

from kafkalite.broker.config import ConfigError, make_config

# As Kafka's own sample has it.
STOCK = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.quorum.bootstrap.servers": "localhost:9093",
    "listeners": "PLAINTEXT://:9092,CONTROLLER://:9093",
    "advertised.listeners": "PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
    "log.dirs": "/data",
}
JAAS = (
    "org.apache.kafka.common.security.plain.PlainLoginModule required "
    'username="node" password="pw" user_node="pw";'
)
CLIENTS_LOG_IN = {
    "listeners": "PLAINTEXT://:9092,OUTER://:9094,CONTROLLER://:9093",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,OUTER:SASL_PLAINTEXT",
    "sasl.enabled.mechanisms": "SCRAM-SHA-256",
}
VOTERS_LOG_IN = {
    "listener.security.protocol.map": "CONTROLLER:SASL_PLAINTEXT",
    "sasl.enabled.mechanisms": "PLAIN",
    "sasl.mechanism.controller.protocol": "PLAIN",
    "listener.name.controller.plain.sasl.jaas.config": JAAS,
}
AUTHORIZER = {"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer"}


def test_the_stock_controller_listener_stays_on_loopback(caplog):
    config = make_config(STOCK)
    assert config.quorum.listen_on == (("localhost", 9093),)
    assert list(config.listeners) == list(config.advertised) == ["PLAINTEXT"]
    assert not caplog.text


def test_voters_on_other_hosts_open_it_with_a_warning(caplog):
    config = make_config(STOCK | {"controller.quorum.voters": "1@one:9093,2@two:9093"})
    assert (config.quorum.listen_on, config.quorum.advertised) == ((("", 9093),), ("one", 9093))
    assert "CONTROLLER has no login" in caplog.text


def test_an_open_controller_listener_beside_logins_must_be_asked_for():
    with pytest.raises(ConfigError, match="could add users and ACLs"):
        make_config(STOCK | CLIENTS_LOG_IN)
    assert make_config(STOCK | CLIENTS_LOG_IN | {"controller.listener.requires.login": "false"})


def test_a_broker_with_logins_refuses_controllers_that_have_none():
    broker = STOCK | CLIENTS_LOG_IN | {"process.roles": "broker"}
    broker["listeners"] = "PLAINTEXT://:9092,OUTER://:9094"
    with pytest.raises(ConfigError, match="could add users and ACLs"):
        make_config(broker)
    assert make_config(broker | {"controller.listener.requires.login": "false"})
    protocols = {"listener.security.protocol.map": "CONTROLLER:SASL_PLAINTEXT,OUTER:SASL_PLAINTEXT"}
    assert make_config(
        broker | VOTERS_LOG_IN | protocols | {"sasl.enabled.mechanisms": "SCRAM-SHA-256"}
    )


def test_with_acls_only_super_users_get_into_the_quorum():
    assert make_config(STOCK | VOTERS_LOG_IN).quorum.allowed_principals is None
    config = make_config(STOCK | VOTERS_LOG_IN | AUTHORIZER | {"super.users": "User:node"})
    assert config.quorum.allowed_principals == ("User:node",)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"zookeeper.connect": "zk:2181"}, "zookeeper.connect does not go with process.roles"),
        ({"process.roles": "worker"}, "broker and controller"),
        ({"node.id": "-1"}, "so node.id must be too"),
        ({"controller.listener.names": ""}, "must name one listener"),
        ({"process.roles": "broker"}, "must have CONTROLLER if, and only if"),
        ({"process.roles": "controller"}, "may have only CONTROLLER"),
        ({"controller.quorum.bootstrap.servers": ""}, "or controller.quorum.voters is required"),
        ({"controller.quorum.bootstrap.servers": "localhost"}, "host:9093"),
        ({"controller.quorum.voters": "localhost:9093"}, "1@host:9093"),
        ({"controller.quorum.voters": "2@localhost:9093"}, "must have node 1"),
        ({"controller.quorum.voters": "1@a:1,1@b:1"}, "twice"),
        ({"listener.security.protocol.map": "A:SSL"}, "must give CONTROLLER a protocol"),
        ({"inter.broker.listener.name": "CONTROLLER"}, "must be one of PLAINTEXT"),
        ({"controller.listener.requires.login": "true"}, "gives CONTROLLER no login"),
        (VOTERS_LOG_IN | {"sasl.mechanism.controller.protocol": "SCRAM-SHA-256"}, "to PLAIN"),
        (VOTERS_LOG_IN | AUTHORIZER, "super.users must have the principals"),
    ],
)
def test_a_bad_setting_is_named_with_its_remedy(settings, words):
    with pytest.raises(ConfigError, match=words):
        make_config(STOCK | settings)
