"""A cluster with one listener of each secured kind, and the settings that get a client into it."""

import contextlib
import uuid
from dataclasses import dataclass

import pytest

from kafkalite.client import Security
from kafkalite.local.broker_process import spawn_broker
from kafkalite.local.ports import HOST
from kafkalite.local.user import jaas
from kafkalite.net.security_settings import MECHANISMS
from kafkalite.system.properties import format_properties
from tests.support.authorization import AUTHORIZER
from tests.support.in_process import Shell
from tests.support.ports import free_port
from tests.support.zookeeper_tls import Authority

PROTOCOLS = {"BROKERS": "SASL_SSL"} | {name: name for name in ("SASL_SSL", "SASL_PLAINTEXT", "SSL")}
PASSWORDS = {"broker": "broker-hunter2", "alice": "alice-hunter2"}  # a leak shows as hunter2


def write_properties(path, values):
    path.write_text(format_properties({name: str(value) for name, value in values.items()}))
    return path


@dataclass
class SecuredCluster:
    """Brokers reach each other on BROKERS with SCRAM. SSL wants a certificate, and takes its CN.

    alice can log in with every mechanism. `settings` are added to every broker's.
    """

    directory: object
    zookeeper: str
    brokers: int = 2
    settings: dict | None = None

    def __post_init__(self):
        self.authority = Authority(self.directory)
        self.children = {}
        self._ids = range(1, self.brokers + 1)
        self._ports = {(id_, name): free_port() for id_ in self._ids for name in PROTOCOLS}
        self._keystore = self.authority.keystore(HOST)

    def __enter__(self):
        self.add_users()
        self.start(*self._ids)
        return self

    def add_users(self):
        for user, password in PASSWORDS.items():
            Shell().run(
                f"kl-configs --zookeeper {self.zookeeper} --alter --user {user} "
                "--add-config SCRAM-SHA-256,SCRAM-SHA-512",
                input=password,
            )

    def __exit__(self, *exc_info):
        for child in self.children.values():
            child.kill()

    def start(self, *broker_ids):
        with contextlib.ExitStack() as stack:
            starting = {}
            for id_ in broker_ids:
                file = write_properties(
                    self.directory / f"{id_}.properties", self.broker_settings(id_)
                )
                starting[id_] = stack.enter_context(spawn_broker(file, log=self.log(id_)))
            self.children |= {id_: each.wait_ready() for id_, each in starting.items()}

    def log(self, broker_id):
        return self.directory / f"broker-{broker_id}.log"

    def address(self, listener="SASL_SSL", broker_id=1):
        return f"{HOST}:{self._ports[broker_id, listener]}"

    def broker_settings(self, broker_id):
        plain = jaas("PLAIN", user_alice=PASSWORDS["alice"])
        own = jaas("SCRAM-SHA-512", username="broker", password=PASSWORDS["broker"])
        return {
            "broker.id": broker_id,
            "log.dirs": self.directory / f"data-{broker_id}",
            "zookeeper.connect": self.zookeeper,
            "zookeeper.set.acl": "false",  # Kafka's brokers and tools have no login to share.
            "listeners": ",".join(f"{n}://{self.address(n, broker_id)}" for n in PROTOCOLS),
            "listener.security.protocol.map": ",".join(map(":".join, PROTOCOLS.items())),
            "inter.broker.listener.name": "BROKERS",
            "ssl.keystore.location": self._keystore,
            "ssl.key.password": "spare-hunter2",
            "ssl.truststore.location": self.authority.truststore,
            "listener.name.ssl.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^CN=([^,]+).*$/$1/,DEFAULT",
            "sasl.enabled.mechanisms": ",".join(MECHANISMS),
            "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-512",
            "listener.name.brokers.sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.brokers.scram-sha-512.sasl.jaas.config": own,
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": plain,
            **(self.settings or {}),
        }

    def client_settings(
        self, listener="SASL_SSL", mechanism="SCRAM-SHA-512", user="alice", password=None
    ):
        """Under the Java client's names."""
        protocol = PROTOCOLS[listener]
        values = {"security.protocol": protocol}
        if protocol.endswith("SSL"):
            values["ssl.truststore.type"] = "PEM"
            values["ssl.truststore.location"] = str(self.authority.truststore)
        if protocol == "SSL":
            keystore = str(self.authority.keystore(user))
            return values | {"ssl.keystore.type": "PEM", "ssl.keystore.location": keystore}
        login = jaas(mechanism, username=user, password=password or PASSWORDS[user])
        return values | {"sasl.mechanism": mechanism, "sasl.jaas.config": login}

    def client_file(self, *args, **options):
        path = self.directory / f"client-{uuid.uuid4().hex[:8]}.properties"
        return write_properties(path, self.client_settings(*args, **options))

    def security(self, *args, **options):
        return Security.from_properties(self.client_settings(*args, **options))


@pytest.fixture(scope="session")
def secured(zookeeper, tmp_path_factory):
    """For tests that break nothing. alice may do everything."""
    connect = f"{zookeeper}/test-{uuid.uuid4().hex}"
    settings = AUTHORIZER | {"super.users": "User:broker;User:alice"}
    with SecuredCluster(tmp_path_factory.mktemp("secured"), connect, settings=settings) as cluster:
        yield cluster
