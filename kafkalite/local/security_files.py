"""The certificates and passwords of a secured local cluster, and the settings that use them.

Users log in with SCRAM. The brokers, and the code that looks after them, use PLAIN with a password
from their own files. So they need nothing in the store to start, and nothing that is done to the
users can lock them out.
"""

import secrets
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from kafkalite.local.errors import ClusterError
from kafkalite.local.ports import HOST
from kafkalite.local.readiness import CLIENT_ID, ask_broker, poll
from kafkalite.local.server import zookeeper_files
from kafkalite.local.user import PROTOCOL, User, jaas
from kafkalite.system.private_files import make_private_directory, write_private
from kafkalite.system.properties import format_properties
from kafkalite_zk.connect_string import parse_connect_string

_TIMEOUT_S = 30.0
_BROKER, _ADMIN = "broker", "admin"
_LISTENER = f"listener.name.{PROTOCOL.lower()}."
_PEER_LOGIN = f"{_LISTENER}plain.sasl.jaas.config"
_KEYSTORE, _TRUSTSTORE = "ssl.keystore.location", "ssl.truststore.location"
_DIGEST_FILE, _SET_ACL = "zookeeper.digest.file", "zookeeper.set.acl"
_FIXED = {
    "inter.broker.listener.name": PROTOCOL,
    "sasl.enabled.mechanisms": "SCRAM-SHA-512,SCRAM-SHA-256,PLAIN",
    "sasl.mechanism.inter.broker.protocol": "PLAIN",
    "authorizer.class.name": "kafka.security.authorizer.AclAuthorizer",
}


class SecurityFiles:
    def __init__(self, cluster_directory: Path) -> None:
        self.directory = cluster_directory / "security"
        self.ca_file = self.directory / "ca.pem"
        self.java_file = self.directory / "client.properties"
        self.librdkafka_file = self.directory / "librdkafka.properties"
        # Beside the znodes that it owns, so that all else can be deleted and made anew.
        self.zookeeper_login = zookeeper_files(cluster_directory).directory / "login"
        self._keystore = self.directory / "broker.pem"

    @cached_property
    def broker(self) -> User:
        return User(_BROKER, self._password(_BROKER), str(self.ca_file), "PLAIN")

    @cached_property
    def admin(self) -> User:
        return User(_ADMIN, self._password(_ADMIN), str(self.ca_file))

    def create_missing(self, *, has_zookeeper: bool) -> None:
        """Make what is missing. The clients' files are rewritten, since the directory may move."""
        make_private_directory(self.directory)
        if not (self.ca_file.exists() and self._keystore.exists()):
            from kafkalite.local.certificates import make_certificates  # slow to import

            self._keystore.unlink(missing_ok=True)  # or an interruption could leave a mismatch
            certificates = make_certificates()
            write_private(self.ca_file, certificates.authority)
            write_private(self._keystore, certificates.keystore)
        for name in _BROKER, _ADMIN:
            _make_password(self._password_file(name))
        if has_zookeeper:
            make_private_directory(self.zookeeper_login.parent)
            _make_password(self.zookeeper_login, prefix=f"{_BROKER}:")
        write_private(self.java_file, format_properties(self.admin.java_settings))
        # These clients' files know no escapes.
        lines = (f"{name}={value}\n" for name, value in self.admin.librdkafka_settings.items())
        write_private(self.librdkafka_file, "".join(lines))

    def broker_settings(self, given: Mapping[str, str], *, has_zookeeper: bool) -> dict[str, str]:
        password, super_users = self.broker.password, given.get("super.users", "")
        settings = _FIXED | {
            _PEER_LOGIN: jaas("PLAIN", username=_BROKER, password=password, user_broker=password),
            _KEYSTORE: str(self._keystore),
            _TRUSTSTORE: str(self.ca_file),
            "super.users": f"User:{_BROKER};User:{_ADMIN};{super_users}".rstrip(";"),
        }
        if has_zookeeper:
            settings[_DIGEST_FILE] = given.get(_DIGEST_FILE, str(self.zookeeper_login))
            settings[_SET_ACL] = given.get(_SET_ACL, "true")
        return settings

    def quorum_settings(self, listener: str) -> dict[str, str]:
        password = self.broker.password
        login = jaas("PLAIN", username=_BROKER, password=password, user_broker=password)
        name = f"listener.name.{listener.lower()}.plain.sasl.jaas.config"
        return {name: login, "sasl.mechanism.controller.protocol": "PLAIN"}

    def add_user(self, user: User, ports: Iterable[int]) -> None:
        """Set the user's password, and return once the brokers on these ports all take it."""
        from kafkalite.client import KafkaError  # slow to import
        from kafkalite.client.blocking import Admin

        addresses = {port: f"{HOST}:{port}" for port in ports}
        security = self.broker.security
        try:
            with Admin(addresses.values(), client_id=CLIENT_ID, security=security) as admin:
                admin.set_password(user.name, user.password, mechanism=user.mechanism)
        except KafkaError as error:
            raise ClusterError(str(error)) from None

        def find_refusing_broker() -> str | None:
            refusing = (a for p, a in addresses.items() if not ask_broker(p, user.security, ()))
            return next(refusing, None)

        if address := poll(find_refusing_broker, _TIMEOUT_S):
            raise ClusterError(f"After {_TIMEOUT_S:g} s, {address} did not let {user.name} in.")

    def _password_file(self, name: str) -> Path:
        return self.directory / f"{name}.password"

    def _password(self, name: str) -> str:
        file = self._password_file(name)
        try:
            return file.read_text().strip()
        except FileNotFoundError:
            raise ClusterError(f"{file} is gone. Take the cluster down, then up again.") from None


def check_secured_settings(settings: Mapping[str, str], *, owns_zookeeper: bool) -> None:
    """Refuse what `broker_settings` would overrule, and what would keep our own logins out."""
    own = {*_FIXED, _PEER_LOGIN, _KEYSTORE, _TRUSTSTORE}
    if owns_zookeeper:
        own |= {_DIGEST_FILE, _SET_ACL}
    for name, value in settings.items():
        if name in own or name.removeprefix(_LISTENER) in own:
            raise ClusterError(f"A secured cluster sets {name} itself. Leave it out.")
        if name == f"{_LISTENER}ssl.client.auth" and value.lower() == "required":
            raise ClusterError(f"A secured cluster's users have no certificates. Leave out {name}.")


def check_shared_zookeeper(connect: str, settings: Mapping[str, str]) -> None:
    """Protecting the znodes takes over their root, which other programs may need."""
    if not (parse_connect_string(connect).chroot or _SET_ACL in settings):
        raise ClusterError(
            "A secured cluster locks its znodes' root. Give a new one a chroot, as in --zookeeper "
            f"{connect.rstrip('/')}/secured. Or add --set {_SET_ACL}=true to lock all of this "
            "ZooKeeper, or =false to leave the users and ACLs open to anyone."
        )


def new_password() -> str:
    return secrets.token_hex(24)


def _make_password(file: Path, prefix: str = "") -> None:
    if not (file.exists() and file.read_text().strip()):  # A power cut can leave it empty.
        write_private(file, f"{prefix}{new_password()}\n")
