"""A security setting is honoured or it stops the start, and no message holds a secret."""

import ssl

import pytest
from cryptography.hazmat.primitives import serialization

from kafkalite.broker.config import ConfigError, make_config, read_config
from kafkalite.client import Security
from kafkalite.net.security_settings import jaas_options
from tests.support.security import SecuredCluster, jaas
from tests.support.zookeeper_tls import Authority

OWN_LOGIN = "listener.name.brokers.scram-sha-512.sasl.jaas.config"
PLAIN_USERS = "listener.name.sasl_ssl.plain.sasl.jaas.config"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    return SecuredCluster(tmp_path_factory.mktemp("settings"), "localhost:2181")


def configure(cluster, changes):
    values = cluster.broker_settings(1) | changes
    return make_config({name: str(text) for name, text in values.items() if text is not None})


@pytest.mark.parametrize(
    ("name", "text", "remedy"),
    [
        ("ssl.keystore.type", "JKS", "keytool"),
        ("listener.name.ssl.ssl.truststore.type", "PKCS12", "keytool"),
        (
            "ssl.keystore.location",
            __file__.replace("test_security_settings", "absent"),
            "Cannot read",
        ),
        ("ssl.keystore.location", ssl.__file__.replace("ssl.py", "os.py"), "keytool"),
        ("ssl.keystore.location", "-----BEGIN PRIVATE KEY----- hunter2", "path of a file"),
        ("ssl.keystore.location", None, "A TLS listener needs it"),
        ("ssl.keystore.password", "hunter2", "set ssl.key.password"),
        ("ssl.keystore.key", "-----BEGIN PRIVATE KEY----- hunter2", "backslash"),
        ("ssl.truststore.location", None, "ssl.client.auth needs it"),
        ("ssl.client.auht", "required", "no such setting"),
        ("SSL.client.auth", "required", "no such setting"),
        ("sll.client.auth", "required", "Did you mean ssl.client.auth?"),
        ("sll.truststore.location", "ca.pem", "Did you mean ssl.truststore.location?"),
        ("listener.name.ssl.client.auth", "required", "no such setting"),
        ("listeners.name.ssl.ssl.client.auth", "required", "no such setting"),
        ("authorizer.class", "AclAuthorizer", "Did you mean authorizer.class.name?"),
        ("listener.name.ssl.authorizer.class.name", "AclAuthorizer", "no such setting"),
        ("zookeeper.set.acls", "true", "Did you mean zookeeper.set.acl?"),
        ("listener.name.ssl.ssl.client.auth", "", "none, requested or required"),
        ("listener.name.sssl.ssl.client.auth", "required", "no listener named SSSL"),
        ("listener.name.ssl.ssl.client.auth", "yes", "none, requested or required"),
        ("listener.name.sasl_plaintext.ssl.client.auth", "required", "does not use TLS"),
        ("ssl.enabled.protocols", "TLSv1.1", "List TLSv1.2"),
        ("ssl.cipher.suites", "TLS_RSA_WITH_NULL_MD5", "not offered"),
        ("ssl.cipher.suites", "TLS_AES_256_GCM_SHA384", "cannot choose"),
        ("ssl.principal.mapping.rules", "RULE:(/x/", "cannot read"),
        ("ssl.engine.factory.class", "x.Y", "No Java class"),
        ("principal.builder.class", "x.Y", "No Java class"),
        ("listener.name.sasl_ssl.plain.sasl.server.callback.handler.class", "x.Y", "No Java class"),
        ("sasl.kerberos.service.name", "kafka", "Kerberos"),
        ("sasl.enabled.mechanisms", "PLAIN,GSSAPI", "GSSAPI and OAUTHBEARER are not"),
        ("sasl.enabled.mechanisms", None, "needs some of PLAIN"),
        ("listener.name.sasl_ssl.oauthbearer.sasl.jaas.config", "hunter2", "are not spoken"),
        ("delegation.token.secret.key", "hunter2", "no delegation tokens"),
        ("connections.max.reauth.ms", "1000", "as long as its connection"),
        ("sasl.jaas.config", jaas("PLAIN", user_a="hunter2"), "LISTENER.MECHANISM."),
        ("sasl.mechanism.inter.broker.protocol", "PLAIN", "BROKERS enables: SCRAM-SHA-512"),
        ("security.inter.broker.protocol", "SSL", "which is SASL_SSL"),
        (OWN_LOGIN, None, "username="),
        (OWN_LOGIN, jaas("PLAIN", username="a", password="hunter2"), "ScramLoginModule"),
        (PLAIN_USERS, None, "user_NAME"),
        (
            "listener.name.brokers.plain.sasl.jaas.config",
            jaas("PLAIN", user_a="hunter2"),
            "BROKERS does not enable PLAIN",
        ),
        (PLAIN_USERS, 'PlainLoginModule required user_a="hunter2"', "must look like"),
        (PLAIN_USERS, jaas("PLAIN", hunter2="x"), "only options"),
    ],
)
def test_what_cannot_be_honoured_stops_the_start(cluster, caplog, name, text, remedy):
    with pytest.raises(ConfigError) as caught:
        configure(cluster, {name: text})
    message = str(caught.value)
    assert f"{name} cannot be used" in message
    assert remedy in message
    assert "hunter2" not in message + caplog.text


def test_a_setting_that_no_listener_uses_is_not_passed_over():
    with pytest.raises(ConfigError, match="No listener uses TLS"):
        make_config({"zookeeper.connect": "localhost:2181", "ssl.client.auth": "required"})


@pytest.mark.parametrize(
    "setting", [{"super.users": "User:a"}, {"allow.everyone.if.no.acl.found": "false"}]
)
def test_an_authorizers_setting_without_one_gets_a_warning(caplog, setting):
    make_config({"zookeeper.connect": "localhost:2181"} | setting)
    assert "everyone may do everything" in caplog.text


@pytest.mark.parametrize(
    "start", ["ssl.keystore.key=", "ssl.keystore.key=\n", "ssl.keystore.location="]
)
def test_a_key_that_is_pasted_without_backslashes_is_not_logged(cluster, tmp_path, caplog, start):
    pem = cluster.broker_settings(1)["ssl.keystore.location"].read_text()
    head = "zookeeper.connect=localhost:2181\nlisteners=SSL://:0\ninter.broker.listener.name=SSL\n"
    (tmp_path / "file").write_text(f"{head}log.retension.ms=1\n{start}{pem}")
    with pytest.raises(ConfigError) as caught:
        read_config(str(tmp_path / "file"))
    assert "'log.retension.ms' has no effect here. Did you mean log.retention.ms?" in caplog.text
    assert pem.splitlines()[1] not in f"{caught.value}{caplog.text}"


def test_a_broker_that_its_peers_would_not_trust_does_not_start(cluster, tmp_path):
    misnamed = {"ssl.keystore.location": cluster.authority.keystore("elsewhere.example")}
    for changes in misnamed, {"ssl.truststore.location": Authority(tmp_path).truststore}:
        with pytest.raises(ConfigError, match="Brokers could not connect to this one"):
            configure(cluster, changes)
    assert configure(
        cluster, misnamed | {"ssl.endpoint.identification.algorithm": ""}
    ).secured_listeners


def test_a_listeners_own_setting_wins(cluster):
    secured_listeners = configure(cluster, {"ssl.client.auth": "requested"}).secured_listeners
    assert secured_listeners["SSL"].tls.context().verify_mode == ssl.CERT_REQUIRED
    assert secured_listeners["SASL_SSL"].tls.context().verify_mode == ssl.CERT_NONE  # as in Kafka
    assert secured_listeners["BROKERS"].mechanisms == ["SCRAM-SHA-512"]
    assert "hunter2" not in repr(secured_listeners)


def test_cipher_suites_go_by_their_java_names(cluster):
    suites = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"
    context = (
        configure(cluster, {"ssl.cipher.suites": suites}).secured_listeners["SSL"].tls.context()
    )
    assert context.maximum_version == ssl.TLSVersion.TLSv1_2
    assert [c["name"] for c in context.get_ciphers() if c["protocol"] == "TLSv1.2"] == [
        "ECDHE-ECDSA-AES256-GCM-SHA384",
        "ECDHE-RSA-CHACHA20-POLY1305",
    ]


def test_an_encrypted_key_may_be_inline_and_on_one_line(cluster):
    pem = cluster.broker_settings(1)["ssl.keystore.location"].read_bytes()
    key = serialization.load_pem_private_key(pem, None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"spare-hunter2"),
    )
    inline = {
        "ssl.keystore.key": key.decode(),
        "ssl.keystore.certificate.chain": pem[pem.index(b"-----BEGIN CERT") :].decode(),
        "ssl.truststore.certificates": cluster.authority.truststore.read_text(),
    }
    changes = {name: text.replace("\n", " ") for name, text in inline.items()}
    changes |= {"ssl.keystore.location": None, "ssl.truststore.location": None}
    assert configure(cluster, changes).peer_credentials.tls  # so a handshake has been tried
    for password, remedy in (None, "Give ssl.key.password"), ("other", "password is wrong"):
        with pytest.raises(ConfigError, match=remedy):
            configure(cluster, changes | {"ssl.key.password": password})


@pytest.mark.parametrize(
    "name", ["ssl.key.password", "ssl.keystore.key", OWN_LOGIN, "zookeeper.ssl.keystore.password"]
)
def test_a_secret_may_not_be_an_argument(tmp_path, name):
    (tmp_path / "file").write_text("")
    with pytest.raises(ConfigError, match=f"^Put {name} in the file: [a-z ]+.$"):
        read_config(str(tmp_path / "file"), [f"{name}=hunter2"])


def test_jaas_is_read_as_java_reads_it():
    text = r"""a.b.PlainLoginModule REQUIRED username=al password = 'p;"=' "user_a b"="x\"\\y";"""
    assert jaas_options(text) == {"username": "al", "password": 'p;"=', "user_a b": 'x"\\y'}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Security(password="hunter2"), "needs a username"),
        (lambda: Security(tls=False, truststore="ca.pem"), "truststore needs tls=True"),
        (lambda: Security(keystore="/absent.pem"), "keystore cannot be used. Cannot read"),
        (lambda: Security.from_properties("/absent"), "Cannot read"),
        (lambda: Security.from_properties({"security.protocol": "TLS"}), "Use one of"),
        (lambda: Security.from_properties({"sasl.mechanism": "PLAIN"}), "It does nothing while"),
    ],
)
def test_a_clients_slip_fails_where_it_was_made(make, message):
    with pytest.raises(ValueError, match=message):
        make()
