"""What is refused before a broker or a ZooKeeper server starts."""

import ssl

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from kafkalite.broker.config import ConfigError, make_config
from kafkalite.broker.metadata import znodes
from kafkalite.broker.store_access import SUBTREES
from kafkalite.system.processes import StartError
from kafkalite_zk.server import read_config
from tests.support.zookeeper import write_config
from tests.support.zookeeper_tls import Authority

SECRET = "hunter2"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Authority(tmp_path).keystore("host")
    (tmp_path / "store.jks").write_bytes(b"\xfe\xed\xfe\xed\0\0\0\2")
    (tmp_path / "login").write_text(f"kafka:{SECRET}\n")
    (tmp_path / "bare").write_text(SECRET)
    issued = trustme.CA().issue_cert("host")
    issued.private_key_and_cert_chain_pem.write_to_path(tmp_path / "traditional.pem")
    encrypted = serialization.load_pem_private_key(
        issued.private_key_pem.bytes(), None
    ).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(SECRET.encode()),
    )
    (tmp_path / "encrypted.pem").write_bytes(encrypted + issued.cert_chain_pems[0].bytes())


def access(words):
    values = dict(f"zookeeper.{word}".split("=") for word in ["connect=zk", *words.split()])
    return make_config(values).zookeeper_access


TLS = "ssl.client.enable=true ssl.truststore.location=ca.pem"


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("set.acl=true", "Nobody could own.*zookeeper.digest.file"),
        ("set.acl=yes", "true or false"),
        ("sasl.client=true", "Kerberos"),
        ("digest.file=missing", "Cannot read missing"),
        ("digest.file=bare", "like kafka:PASSWORD"),
        (f"digest.file=kafka:{SECRET}", "path of a file"),
        ("ssl.truststore.location=ca.pem", "needs zookeeper.ssl.client.enable=true"),
        (f"{TLS} ssl.keystore.type=JKS", "keytool"),
        (f"{TLS} ssl.keystore.location=store.jks", "keytool"),
        (f"{TLS} ssl.truststore.password={SECRET}", "keytool"),
        (f"{TLS} ssl.keyStore.location=host.pem", "no such setting"),
        (f"{TLS} ssl.keystore.location=ca.pem", "no private key"),
        (f"{TLS} ssl.keystore.location=encrypted.pem", "Give zookeeper.ssl.keystore.password"),
        (f"{TLS} ssl.keystore.location=encrypted.pem ssl.keystore.password={SECRET}x", "is wrong"),
        (f"{TLS} ssl.keystore.location=-----BEGIN{SECRET}", "path of a file"),
        (f"{TLS} ssl.keystore.location=~nobody-here/a", "zookeeper.ssl.keystore.location cannot"),
        ("digest.file=~nobody-here/a", "Cannot read"),
        ("digest.file=a\0", "path of a file"),
        (f"{TLS} ssl.ocsp.enable=true", "Revocation"),
        (f"{TLS} ssl.enabled.protocols=TLSv1", "TLSv1.2"),
    ],
)
def test_a_broker_refuses(words, remedy):
    with pytest.raises(ConfigError, match=remedy) as caught:
        access(words)
    assert SECRET not in str(caught.value)


def test_what_a_broker_accepts(caplog):
    found = access(
        f"{TLS} ssl.keystore.location=encrypted.pem ssl.keystore.password={SECRET} set.acl=true "
        "digest.file=login ssl.enabled.protocols=TLSv1.3 "
        "clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty"
    )
    assert found.digest == f"kafka:{SECRET}"
    assert found.tls.check_hostname
    assert found.tls.minimum_version == ssl.TLSVersion.TLSv1_3
    assert len(found.tls.get_ca_certs()) == 1  # and none of the system's
    assert SECRET not in repr(found) + caplog.text
    assert "no effect" not in caplog.text


def test_every_znode_is_in_a_protected_subtree():
    paths = [v for k, v in vars(znodes).items() if k.isupper() and str(v).startswith("/")]
    tops = {"/" + path.split("/")[1] for path in [*paths, *znodes.PERSISTENT_PATHS]}
    assert {"/brokers", "/kafkalite"} < tops <= set(SUBTREES)


def server(directory, changes):
    settings = {
        "clientPort": "",
        "secureClientPort": 2281,
        "ssl.keyStore.location": "host.pem",
        "ssl.trustStore.location": "ca.pem",
    }
    return read_config(write_config(directory, **settings | changes))


def test_a_secure_port_opens_no_plain_one(tmp_path):
    assert server(tmp_path, {}).client_ports == {"secureClientPort": ("127.0.0.1", 2281)}
    both = server(tmp_path, {"clientPort": 2181, "clientPortAddress": "::1"})
    assert both.client_ports == {"clientPort": ("::1", 2181), "secureClientPort": ("::1", 2281)}


@pytest.mark.parametrize(
    ("key", "value", "remedy"),
    [
        ("ssl.keyStore.location", "store.jks", "keytool"),
        ("ssl.keyStore.location", "traditional.pem", "openssl pkcs8"),
        ("ssl.keyStore.location", "~nobody-here/a", "Cannot read"),
        ("ssl.trustStore.type", "JKS", "keytool"),
        ("ssl.trustStore.location", "", "Add ssl.trustStore.location"),
        ("ssl.clientAuth", "required", "need, want or none"),
        ("secureClientPort", "", "no effect without secureClientPort"),
        ("sslQuorum", "true", "Add ssl.quorum.keyStore.location"),
        ("ssl.quorum.keyStore.location", "host.pem", "no effect without sslQuorum"),
        ("kerberos.removeHostFromPrincipal", "true", "Kerberos"),
    ],
)
def test_a_server_refuses(tmp_path, key, value, remedy):
    with pytest.raises(StartError, match=rf"line \d+: .*{remedy}"):
        server(tmp_path, {key: value})
