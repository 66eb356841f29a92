"""The settings of KRaft mode, checked."""

import logging
import os
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.settings import Setting, Settings
from kafkalite.net.network import Address, is_loopback

if TYPE_CHECKING:
    from kafkalite.broker.security.listeners import ListenerSecurity
    from kafkalite.net.credentials import Credentials

logger = logging.getLogger(__name__)

Complaint = Callable[[Setting[object], str], Exception]

_EVERY_INTERFACE = "", "0.0.0.0", "::"


@dataclass(frozen=True)
class QuorumConfig:
    node_id: int
    is_broker: bool
    is_voter: bool  # `process.roles` has "controller"
    listener_name: str
    listen_on: tuple[Address, ...]
    advertised: Address
    static_voters: dict[int, Address]
    addresses: tuple[Address, ...]  # where to ask for the leader
    directory: str
    election_timeout: float
    session_timeout: float
    patience: float
    snapshot_bytes: int
    security: "ListenerSecurity | None" = None
    credentials: "Credentials | None" = None
    allowed_principals: tuple[str, ...] | None = None  # None lets in whoever can log in


def controller_listener_name(settings: Settings, error: Complaint) -> str | None:
    """None in ZooKeeper mode."""
    names = settings[config_keys.CONTROLLER_LISTENERS]
    if not settings[config_keys.PROCESS_ROLES]:
        for setting in config_keys.QUORUM_VOTERS, config_keys.QUORUM_BOOTSTRAP:
            if settings[setting]:
                raise error(setting, "is for KRaft mode. Set process.roles too, or remove it.")
        return None
    if settings[config_keys.ZOOKEEPER_CONNECT]:
        problem = "does not go with process.roles, which turns on KRaft mode. Remove one of them."
        raise error(config_keys.ZOOKEEPER_CONNECT, problem)
    for name, each in config_keys.BY_BROKER_NAME.items():
        if name.startswith("zookeeper.") and settings.given(each):
            logger.warning("%s has no effect in KRaft mode.", name)
    if len(names) != 1:
        raise error(config_keys.CONTROLLER_LISTENERS, "must name one listener, such as CONTROLLER.")
    return names[0].upper()


def read_quorum(
    settings: Settings,
    name: str,
    listeners: Mapping[str, Address],
    advertised: Mapping[str, Address],
    log_dir: str,
    parse_address: Callable[[str], Address],
    error: Complaint,
) -> QuorumConfig:
    roles, node_id = settings[config_keys.PROCESS_ROLES], settings[config_keys.BROKER_ID]
    is_broker, is_voter = "broker" in roles, "controller" in roles
    if node_id < 0:
        raise error(config_keys.PROCESS_ROLES, "is set, so node.id must be too.")
    if (name in listeners) != is_voter:
        problem = f"must have {name} if, and only if, process.roles has controller."
        raise error(config_keys.LISTENERS, problem)
    if not is_broker and len(listeners) > 1:
        raise error(config_keys.LISTENERS, f"may have only {name}, since this node is no broker.")
    if not is_broker and settings[config_keys.METRICS_LISTENER]:
        raise error(config_keys.METRICS_LISTENER, "is served only by a broker. Remove it.")

    voters, bootstrap = _static_voters(settings, parse_address, error), []
    try:
        bootstrap = [parse_address(text) for text in settings[config_keys.QUORUM_BOOTSTRAP]]
    except ValueError:
        raise error(config_keys.QUORUM_BOOTSTRAP, "must look like host:9093,host:9093.") from None
    if voters and (node_id in voters) != is_voter:
        problem = f"must have node {node_id} if, and only if, process.roles has controller."
        raise error(config_keys.QUORUM_VOTERS, problem)
    if not (voters or bootstrap):
        problem = "or controller.quorum.voters is required, for example localhost:9093."
        raise error(config_keys.QUORUM_BOOTSTRAP, problem)

    others = [*voters.values(), *bootstrap]
    own = voters.get(node_id) or advertised.get(name) or listeners.get(name, others[0])
    if own.host in _EVERY_INTERFACE:
        is_local = all(is_loopback(each.host) for each in others)
        own = own._replace(host="localhost" if is_local else socket.getfqdn())
    if is_voter and not (own.port and listeners[name].port):
        raise error(config_keys.LISTENERS, f"must give {name} a port, for the others to find it.")
    listen_on = listeners.get(name, own)
    # Kafka's samples leave the host out. That opens no more than the quorum's addresses need.
    if not listen_on.host and all(is_loopback(each.host) for each in (own, *others)):
        listen_on = listen_on._replace(host=own.host)
    directory = settings[config_keys.METADATA_LOG_DIR]
    return QuorumConfig(
        node_id=node_id,
        is_broker=is_broker,
        is_voter=is_voter,
        listener_name=name,
        listen_on=(listen_on,) if is_voter else (),
        advertised=own,
        static_voters=voters,
        addresses=tuple(dict.fromkeys([*others, own])),
        directory=os.path.abspath(os.path.expanduser(directory)) if directory else log_dir,
        election_timeout=settings[config_keys.ELECTION_TIMEOUT_MS] / 1000,
        session_timeout=settings[config_keys.QUORUM_SESSION_TIMEOUT_MS] / 1000,
        patience=settings[config_keys.REGISTRATION_TIMEOUT_MS] / 1000,
        snapshot_bytes=settings[config_keys.SNAPSHOT_BYTES],
    )


def _static_voters(
    settings: Settings, parse_address: Callable[[str], Address], error: Complaint
) -> dict[int, Address]:
    voters: dict[int, Address] = {}
    for text in settings[config_keys.QUORUM_VOTERS]:
        node, _, rest = text.partition("@")
        try:
            number, address = int(node), parse_address(rest)
        except ValueError:
            problem = f"must look like 1@host:9093,2@host:9093, not {text!r}."
            raise error(config_keys.QUORUM_VOTERS, problem) from None
        if number in voters or address in voters.values():
            raise error(config_keys.QUORUM_VOTERS, f"has the id or the address of {text!r} twice.")
        voters[number] = address
    return voters


def with_security(
    quorum: QuorumConfig,
    settings: Settings,
    secured: "Mapping[str, ListenerSecurity]",
    credentials: "Credentials | None",
    super_users: tuple[str, ...],
    error: Complaint,
) -> QuorumConfig:
    """Whoever gets into the controller listener can read and change every user and ACL."""
    name, security = quorum.listener_name, secured.get(quorum.listener_name)
    has_authorizer = bool(settings[config_keys.AUTHORIZER])
    has_login = bool(security and security.identifies_callers)
    requires_login = config_keys.CONTROLLER_REQUIRES_LOGIN
    # A node that is only a broker cannot see what the voters ask, but only what it brings them.
    is_open = not (has_login if quorum.is_voter else credentials)
    if is_open and settings.given(requires_login) is not False:
        if settings.is_set(requires_login) or any(s.identifies_callers for s in secured.values()):
            raise error(
                config_keys.LISTENER_PROTOCOLS,
                f"gives {name} no login, so whoever reaches it could add users and ACLs. Make it "
                "SASL_SSL, or SSL with ssl.client.auth=required. To leave it open, set "
                f"{requires_login.name}=false.",
            )
        if quorum.is_voter and not is_loopback(quorum.listen_on[0].host):
            logger.warning(
                "%s has no login, so whoever reaches port %d can change the cluster's metadata",
                *(name, quorum.listen_on[0].port),
            )
    if has_login and has_authorizer and not super_users:
        raise error(config_keys.SUPER_USERS, f"must have the principals that log in to {name}.")
    allowed = super_users if has_login and has_authorizer else None
    return replace(quorum, security=security, credentials=credentials, allowed_principals=allowed)
