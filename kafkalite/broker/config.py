"""A broker's `server.properties`, checked and turned into what the broker needs to start."""

import itertools
import logging
import os
import re
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kafkalite.broker.metadata import config_keys, zookeeper_access
from kafkalite.broker.metadata.settings import Setting, Settings
from kafkalite.broker.metadata.validation import nearest_name, suggestion, value_problem
from kafkalite.broker.quorum_config import (
    QuorumConfig,
    controller_listener_name,
    read_quorum,
    with_security,
)
from kafkalite.net import security_settings
from kafkalite.net.network import Address
from kafkalite.net.security_settings import PROTOCOLS, BadSetting, is_security_setting
from kafkalite.store.interface import Unreachable
from kafkalite.system.data_directories import BROKER_DATA
from kafkalite.system.properties import read_properties
from kafkalite_zk.access import Access
from kafkalite_zk.connect_string import parse_connect_string

if TYPE_CHECKING:
    from kafkalite.broker.security.listeners import ListenerSecurity
    from kafkalite.net.credentials import Credentials

logger = logging.getLogger(__name__)

_INTER_BROKER_PROTOCOL = "security.inter.broker.protocol"
_ZOOKEEPER_KEYS = {"dataDir", "clientPort", "secureClientPort"}
_HOST = re.compile(r"[\w.%-]*|[\w.%-]*(:[\w.%-]*){2,}")  # a name, or an IPv6 address

_PROTECTION = r"(?i)authori[sz]er|client.?auth$|^(ssl|sasl|zookeeper\.ssl|zookeeper\.set)\."

_INSECURE = "kafkalite does not offer that protection, and will not run as if it did. Remove it."

# Unless empty or false, these stop a start, since going on without them would mislead.
_REFUSED = {
    "zookeeper.metadata.migration.enable": "only kl-storage migrate moves a cluster.",
    "authorizer.zookeeper.url": "ACLs are read only from zookeeper.connect. Move them there.",
    "create.topic.policy.class.name": _INSECURE,
    "alter.config.policy.class.name": _INSECURE,
    "remote.log.storage.system.enable": "kafkalite has no tiered storage. Remove it.",
}


class ConfigError(Exception):
    """The message is one line: where the fault is, what it is, and what is allowed."""


@dataclass(frozen=True)
class BrokerConfig:
    settings: Settings
    broker_id: int | None
    listeners: dict[str, Address]
    advertised: dict[str, Address]  # port 0 stands for the port that was bound
    inter_broker_listener: str
    metrics_listener: Address | None
    log_dirs: tuple[str, ...]
    zookeeper_access: Access
    protocols: dict[str, str]  # by listener
    secured_listeners: "dict[str, ListenerSecurity]"  # those that are not PLAINTEXT
    peer_credentials: "Credentials | None"
    super_users: tuple[str, ...]
    quorum: QuorumConfig | None  # in KRaft mode


def read_config(path: str, overrides: Sequence[str] = ()) -> BrokerConfig:
    properties = read_properties(path)
    values = {name: entry.value for name, entry in properties.items()}
    places = {name: f"{path}, line {entry.line}" for name, entry in properties.items()}
    for override in overrides:
        name, equals, value = (part.strip() for part in override.partition("="))
        if not (name and equals):
            raise ConfigError(f"--override takes name=value, not {override!r}.")
        if security_settings.is_secret(name):
            raise ConfigError(f"Put {name} in the file: every user can see a command line.")
        values[name], places[name] = value, "--override"
    return make_config(values, places, path)


def make_config(
    values: Mapping[str, str], places: Mapping[str, str] | None = None, source: str = "settings"
) -> BrokerConfig:
    """`places` says where each value was written, for error messages."""
    try:
        return _Checker(values, places or {}, source).config()
    except BadSetting as error:
        raise ConfigError(f"{(places or {}).get(error.name, source)}: {error}") from None


def _parse_address(text: str) -> Address:
    """Raises `ValueError`."""
    address = Address.parse(text)
    if not _HOST.fullmatch(address.host):
        raise ValueError(address.host)
    address.host.encode("idna")
    return address


def _check_unknown(place: str, name: str, text: str) -> None:
    """A misspelt protection must not leave the broker open, so that is more than a warning."""
    hint = suggestion(name)
    meant = nearest_name(name, config_keys.BY_BROKER_NAME) or name
    if text and any(re.search(_PROTECTION, each) for each in (name, meant)):
        raise BadSetting(name, f"{security_settings.NO_SUCH_SETTING}{hint}")
    # Any other line may be a piece of a key or a password that has lost its backslash.
    is_name = hint or re.fullmatch(r"[\w-]+(\.[\w-]+)+", name)
    what = f"the setting {name!r}" if is_name else "this entry"
    logger.warning("%s: %s has no effect here.%s", place, what, hint)


class _Checker:
    def __init__(self, values: Mapping[str, str], places: Mapping[str, str], source: str) -> None:
        self._values = values
        self._places = places
        self._source = source
        self._controller_listener: str | None = None
        if values.keys() & _ZOOKEEPER_KEYS and config_keys.ZOOKEEPER_CONNECT.name not in values:
            raise ConfigError(
                f"{source} is ZooKeeper's file. Give a broker server.properties, and start "
                "ZooKeeper with kl-zookeeper-start."
            )
        self._settings = Settings.static(values)
        self._zookeeper_access = zookeeper_access.make_access(values)
        for name, text in values.items():
            is_blank = name in config_keys.BY_BROKER_NAME and not text  # `make_access` skips these
            if is_blank or not zookeeper_access.is_access_setting(name):
                self._check_value(name, text)
        if inert := [n for n in values if (s := config_keys.BY_BROKER_NAME.get(n)) and not s.doc]:
            logger.warning("%s: these settings have no effect here: %s.", source, ", ".join(inert))

    def _check_value(self, name: str, text: str) -> None:
        place = self._places.get(name, self._source)
        if name in _REFUSED and text.lower() not in ("", "false"):
            raise ConfigError(f"{place}: {name} is set, but {_REFUSED[name]}")
        if setting := config_keys.BY_BROKER_NAME.get(name):
            if problem := value_problem(setting, name, text):
                raise ConfigError(f"{place}: {problem}")
        elif (meant := config_keys.BY_TOPIC_NAME.get(name)) and meant.name:
            logger.warning("%s: %s is a topic's setting. Did you mean %s?", place, name, meant.name)
        elif not is_security_setting(name):  # which is refused later
            _check_unknown(place, name, text)

    def _error(self, setting: Setting[object], problem: str) -> ConfigError:
        name = next(self._settings.origins(setting)).name
        return ConfigError(f"{self._places.get(name, self._source)}: {name} {problem}")

    def config(self) -> BrokerConfig:
        settings = self._settings
        self._controller_listener = controller = controller_listener_name(settings, self._error)
        if not controller:
            self._check_zookeeper()
        log_dirs = self._log_dirs()
        listeners = self._endpoints(config_keys.LISTENERS)
        if len(set(fixed := [a for a in listeners.values() if a.port])) < len(fixed):
            problem = "names a port twice. Give each listener its own."
            raise self._error(config_keys.LISTENERS, problem)
        explicit, quorum = self._endpoints(config_keys.ADVERTISED_LISTENERS), None
        if controller:
            quorum = read_quorum(
                settings, controller, listeners, explicit, log_dirs[0], _parse_address, self._error
            )
            listeners.pop(controller, None)
            explicit.pop(controller, None)
        is_broker = not quorum or quorum.is_broker
        advertised = self._advertised(listeners, explicit) if is_broker else {}
        inter_broker = settings[config_keys.INTER_BROKER_LISTENER].upper()
        if is_broker and inter_broker not in advertised:
            problem = f"must be one of {', '.join(advertised)}."
            raise self._error(config_keys.INTER_BROKER_LISTENER, problem)
        protocols = {name: self._protocols()[name] for name in listeners}
        wanted = self._values.get(_INTER_BROKER_PROTOCOL, "").upper()
        if is_broker and wanted not in ("", in_use := protocols[inter_broker]):
            problem = f"Brokers use the listener {inter_broker}, which is {in_use}."
            raise BadSetting(_INTER_BROKER_PROTOCOL, problem)
        secured, peer_credentials, controller_credentials = self._security(
            protocols, inter_broker, advertised, quorum
        )
        super_users = self._super_users()
        if quorum:
            quorum = with_security(
                quorum, settings, secured, controller_credentials, super_users, self._error
            )
            secured.pop(quorum.listener_name, None)
        return BrokerConfig(
            settings,
            self._broker_id(),
            listeners,
            advertised,
            inter_broker,
            self._metrics_listener(),
            log_dirs,
            self._zookeeper_access,
            protocols,
            secured,
            peer_credentials,
            super_users,
            quorum,
        )

    def _security(
        self,
        protocols: dict[str, str],
        inter_broker: str,
        advertised: dict[str, Address],
        quorum: QuorumConfig | None,
    ) -> "tuple[dict[str, ListenerSecurity], Credentials | None, Credentials | None]":
        """What each listener asks, and how this node gets into other brokers and into voters."""
        served = [*protocols, *([quorum.listener_name] if quorum and quorum.is_voter else [])]
        if quorum:
            protocols = protocols | {quorum.listener_name: self._protocols()[quorum.listener_name]}
        is_plain = set(protocols.values()) == {"PLAINTEXT"}
        if is_plain and not any(map(is_security_setting, self._values)):
            return {}, None, None
        from kafkalite.broker.security.listeners import SecuritySettings

        settings = SecuritySettings(self._values, protocols)
        secured = {name: each for name in served if (each := settings.listener_security(name))}
        to_brokers = to_voters = None
        if inter_broker in secured and inter_broker in advertised:
            own_host = advertised[inter_broker].host
            to_brokers = settings.peer_credentials(inter_broker, secured[inter_broker], own_host)
        if quorum and protocols[name := quorum.listener_name] != "PLAINTEXT":
            to_voters = settings.voter_credentials(name, secured.get(name), quorum.advertised.host)
        return secured, to_brokers, to_voters

    def _super_users(self) -> tuple[str, ...]:
        settings = self._settings
        users = tuple(filter(None, map(str.strip, settings[config_keys.SUPER_USERS].split(";"))))
        # A certificate's subject has commas too, but no second principal after one.
        if any(":" not in user or re.search(r",\s*User:", user) for user in users):
            raise self._error(config_keys.SUPER_USERS, "must look like User:admin;User:broker.")
        needs_authorizer = users or settings.is_set(config_keys.ALLOW_WITHOUT_ACLS)
        if needs_authorizer and not settings[config_keys.AUTHORIZER]:
            name = (config_keys.SUPER_USERS if users else config_keys.ALLOW_WITHOUT_ACLS).name
            logger.warning("%s is set, but with no authorizer everyone may do everything.", name)
        return users

    def _log_dirs(self) -> tuple[str, ...]:
        setting = config_keys.LOG_DIRS
        if not (given := self._settings[setting]):
            raise self._error(setting, "must name a directory.")
        if not all(text and text[0] not in "\"'" and text.isprintable() for text in given):
            raise self._error(setting, "must be a plain path, with no quotes and with /.")
        paths = tuple(os.path.abspath(os.path.expanduser(p)).replace("//", "/") for p in given)
        for outer, inner in itertools.permutations(map(os.path.realpath, paths), 2):
            if f"{inner}/".startswith(f"{outer}/"):
                problem = f"{inner} twice" if inner == outer else f"{inner}, which is in {outer}"
                raise self._error(setting, f"names {problem}. Remove one of them.")
        for path in paths:
            if refusal := BROKER_DATA.left_behind(path):
                raise ConfigError(f"{self._source}: {refusal}")
        return paths

    def _check_zookeeper(self) -> None:
        setting = config_keys.ZOOKEEPER_CONNECT
        if not (text := self._settings[setting]):
            raise self._error(setting, "is required, for example localhost:2181.")
        try:
            parse_connect_string(text)
        except Unreachable as error:
            raise self._error(setting, f"is a {error}.") from None

    def _metrics_listener(self) -> Address | None:
        text = self._settings[config_keys.METRICS_LISTENER]
        try:
            return _parse_address(text) if text else None
        except ValueError:
            problem = f"must look like localhost:9404, not {text!r}."
            raise self._error(config_keys.METRICS_LISTENER, problem) from None

    def _broker_id(self) -> int | None:
        settings, setting = self._settings, config_keys.BROKER_ID
        broker_id, reserved = settings[setting], settings[config_keys.RESERVED_BROKER_MAX_ID]
        *given, _default = settings.origins(setting)
        if any(int(origin.text) != broker_id for origin in given):
            raise self._error(setting, "differs from node.id, its other name. Remove one of them.")
        if self._controller_listener:  # No id is generated there.
            return broker_id
        if not settings[config_keys.BROKER_ID_GENERATION]:
            if broker_id < 0:
                raise self._error(setting, "must be set, as broker.id.generation.enable is false.")
        elif broker_id > reserved:
            raise self._error(
                setting,
                f"must be at most {reserved}, as higher ids are given to brokers that have none. "
                "Remove it, raise reserved.broker.max.id or set broker.id.generation.enable=false.",
            )
        return broker_id if broker_id >= 0 else None

    def _advertised(
        self, listeners: dict[str, Address], explicit: dict[str, Address]
    ) -> dict[str, Address]:
        advertised = explicit or dict(listeners)
        if not advertised:
            raise self._error(config_keys.LISTENERS, "is empty. Try PLAINTEXT://localhost:9092.")
        for name, (host, port) in advertised.items():
            if name not in listeners:
                problem = f"names {name}, which is no listener."
                raise self._error(config_keys.ADVERTISED_LISTENERS, problem)
            if host in ("0.0.0.0", "::"):
                raise self._error(
                    config_keys.ADVERTISED_LISTENERS if explicit else config_keys.LISTENERS,
                    f"would tell clients to connect to {host}. Set advertised.listeners to an "
                    f"address that they can reach, such as {name}://localhost:{port}.",
                )
            advertised[name] = Address(host or socket.getfqdn(), port)
        return advertised

    def _protocols(self) -> dict[str, str]:
        given = self._settings[config_keys.LISTENER_PROTOCOLS]
        pairs = (pair.upper().partition(":") for pair in given)
        found = {p: p for p in PROTOCOLS} | {n.strip(): p.strip() for n, _, p in pairs}
        if (name := self._controller_listener) and found.get(name) not in PROTOCOLS:
            if self._settings.is_set(config_keys.LISTENER_PROTOCOLS):
                problem = f"must give {name} a protocol, such as {name}:PLAINTEXT."
                raise self._error(config_keys.LISTENER_PROTOCOLS, problem)
            found[name] = "PLAINTEXT"
        return found

    def _endpoints(self, setting: Setting[tuple[str, ...]]) -> dict[str, Address]:
        protocols = self._protocols()
        endpoints: dict[str, Address] = {}
        for text in self._settings[setting]:
            name, _, rest = text.partition("://")
            name = name.upper()
            try:
                address = _parse_address(rest)
            except ValueError:
                problem = f"must look like PLAINTEXT://localhost:9092, not {text!r}."
                raise self._error(setting, problem) from None
            if protocols.get(name) not in PROTOCOLS:
                raise self._error(
                    setting,
                    f"names {name}, which has no protocol. Add {name}:PROTOCOL to "
                    f"listener.security.protocol.map, with one of {', '.join(PROTOCOLS)}.",
                )
            if name in endpoints:
                raise self._error(setting, f"names {name} twice. Give each listener its own name.")
            endpoints[name] = address
        return endpoints
